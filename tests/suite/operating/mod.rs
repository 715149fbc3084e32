//! Running the broker for real: `warren serve`, its management API, and `warren ctl`.

mod access;
mod api;
mod ctl;
mod moving;
mod serve;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use base64::Engine;
use serde_json::Value;
use tempfile::TempDir;

use crate::command::{Finished, warren};

/// A management API, as one user.
#[derive(Clone)]
struct Http {
    url: String,
    headers: Vec<(&'static str, String)>,
}

impl Http {
    fn new(url: &str) -> Self {
        let (url, headers) = (url.into(), Vec::new());
        Self { url, headers }.user("guest", "guest")
    }

    fn user(&self, name: &str, password: &str) -> Self {
        let pair = base64::engine::general_purpose::STANDARD.encode(format!("{name}:{password}"));
        self.anonymous()
            .header("authorization", &format!("Basic {pair}"))
    }

    fn anonymous(&self) -> Self {
        let (url, headers) = (self.url.clone(), Vec::new());
        Self { url, headers }
    }

    fn header(&self, name: &'static str, value: &str) -> Self {
        let mut http = self.clone();
        http.headers.push((name, value.into()));
        http
    }

    /// `line` is a method, a path, and perhaps a body.
    fn text(&self, line: &str) -> (u16, String) {
        let mut words = line.splitn(3, ' ');
        let mut request = ureq::http::Request::builder()
            .method(words.next().unwrap())
            .uri(format!("{}{}", self.url, words.next().unwrap()))
            .header("content-type", "application/json");
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None);
        let request = request.body(words.next().unwrap_or_default()).unwrap();
        let mut response = config.build().new_agent().run(request).unwrap();
        (
            response.status().as_u16(),
            String::from_utf8_lossy(&response.body_mut().read_to_vec().unwrap()).into(),
        )
    }

    fn status(&self, line: &str) -> u16 {
        self.text(line).0
    }

    #[track_caller]
    fn ok(&self, line: &str) -> Value {
        let (status, text) = self.text(line);
        assert!(status < 300, "{line}: {status} {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }
}

/// `warren serve`, killed when dropped.
struct Served {
    process: Child,
    folder: TempDir,
    banner: String,
    http: Http,
}

impl Served {
    fn start(args: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (process, banner) = spawn(&folder, args);
        let http = Http::new(&address_in(&banner, "http://"));
        Self {
            process,
            folder,
            banner,
            http,
        }
    }

    fn crash(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    fn crash_and_restart(&mut self, args: &[&str]) {
        self.crash();
        (self.process, self.banner) = spawn(&self.folder, args);
        self.http = Http::new(&self.url("http://"));
    }

    fn url(&self, scheme: &str) -> String {
        address_in(&self.banner, scheme)
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// Words are separated by spaces.
    fn try_ctl(&self, line: &str) -> Finished {
        let data = self.data();
        warren(
            ["ctl", "--data-dir", data.to_str().unwrap()]
                .into_iter()
                .chain(line.split(' ')),
        )
    }

    #[track_caller]
    fn ctl(&self, line: &str) -> String {
        let finished = self.try_ctl(line);
        assert_eq!(finished.code, 0, "{line}: {}", finished.stderr);
        finished.stdout
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.crash();
    }
}

fn spawn(folder: &TempDir, args: &[&str]) -> (Child, String) {
    let log = folder.path().join("log");
    let mut process = Command::new(env!("CARGO_BIN_EXE_warren"))
        .arg("serve")
        .args(args)
        .env("WARREN_PORT", "0")
        .env("WARREN_DATA_DIR", folder.path().join("data"))
        .stdout(Stdio::piped())
        .stderr(std::fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    let (mut output, mut banner) = (
        BufReader::new(process.stdout.take().unwrap()),
        String::new(),
    );
    while !banner.contains("Listening on") && output.read_line(&mut banner).unwrap() > 0 {}
    assert!(
        banner.contains("Listening on"),
        "{}",
        std::fs::read_to_string(log).unwrap()
    );
    (process, banner)
}

fn address_in(banner: &str, scheme: &str) -> String {
    let mut words = banner.split_whitespace();
    words.find(|word| word.starts_with(scheme)).unwrap().into()
}

const CLIENTS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/suite/operating/clients.py"
);

/// A client that consumes a queue until it is dropped.
struct Consumer(Child);

impl Consumer {
    fn start(url: &str, vhost: &str, queue: &str) -> Self {
        let mut command = Command::new("python3");
        command.args([CLIENTS, "consume", &format!("{url}/{vhost}"), queue]);
        let mut consumer = Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let mut lines = BufReader::new(consumer.0.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "consuming");
        consumer
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

/// Runs a function of `clients.py`, and gives what it printed.
#[track_caller]
fn python(args: &[&str]) -> String {
    let output = Command::new("python3")
        .arg(CLIENTS)
        .args(args)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The AMQP address and the management API of the broker at `RABBITMQ_URL`.
fn rabbitmq() -> (String, Http) {
    let url = std::env::var("RABBITMQ_URL").expect("RABBITMQ_URL names a broker to spare");
    let uri: ureq::http::Uri = url.parse().unwrap();
    let (host, port) = (uri.host().unwrap(), uri.port_u16().unwrap());
    (
        format!("amqp://{host}:{port}"),
        Http::new(&format!("http://{host}:{}", port + 1)),
    )
}
