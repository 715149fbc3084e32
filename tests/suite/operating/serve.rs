//! The settings of `warren serve`.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use warren::server::{HttpOptions, Options, Server};

use super::{Http, Served, python};
use crate::command::{Finished, warren};

fn fail_to_start(args: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let start = [
        "serve",
        "--port",
        "0",
        "--data-dir",
        folder.path().to_str().unwrap(),
    ];
    let Finished { code, stderr, .. } = warren(start.iter().chain(args));
    assert_eq!(code, 2, "{stderr}");
    stderr
}

#[test]
fn every_setting_is_a_flag_and_a_variable() {
    let help = warren(["serve", "--help"]).stdout;
    let flags = help
        .lines()
        .filter_map(|line| line.trim().strip_prefix("--")?.split(' ').next());
    let manual = include_str!("../../../docs/running.md");
    let flags: Vec<_> = flags.collect();
    assert!(flags.len() > 10, "{help}");
    for flag in flags {
        let variable = format!("env: WARREN_{}", flag.to_uppercase().replace('-', "_"));
        assert!(
            help.contains(&variable) && manual.contains(&format!("`--{flag}")),
            "{flag}"
        );
    }
}

#[test]
fn a_taken_http_port_is_an_error_only_if_it_was_asked_for() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let message = fail_to_start(&["--http-port", &address.port().to_string()]);
    assert!(
        message.contains("already in use") && message.contains("--http-port"),
        "{message}"
    );

    let folder = tempfile::tempdir().unwrap();
    let http = Some(HttpOptions {
        address,
        or_any_port: true,
        ..HttpOptions::default()
    });
    let server = Server::start(Options {
        http,
        ..Options::new(folder.path())
    })
    .unwrap();
    Http::new(&format!("http://{}", server.http_address().unwrap())).ok("GET /api/whoami");
}

#[test]
fn definitions_at_start_never_reset_a_changed_password() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let args = ["--definitions", file.path().to_str().unwrap()];
    let users = r#""users": [{"name": "guest", "password": "filed", "tags": "administrator"}]"#;
    std::fs::write(
        &file,
        format!(r#"{{{users}, "queues": [{{"name": "q", "vhost": "/"}}]}}"#),
    )
    .unwrap();
    let mut served = Served::start(&args);
    assert_eq!(served.http.status("GET /api/whoami"), 401);
    served
        .http
        .user("guest", "filed")
        .ok("DELETE /api/queues/%2F/q");
    served.ctl("change_password guest changed");
    served.crash_and_restart(&args);
    served
        .http
        .user("guest", "changed")
        .ok("GET /api/queues/%2F/q");

    std::fs::write(
        &file,
        r#"{"exchanges": [{"name": "late", "vhost": "/", "type": "x-delayed-message"}]}"#,
    )
    .unwrap();
    let message = fail_to_start(&args);
    assert!(
        message.contains("x-delayed-message") && message.contains("--skip-unsupported"),
        "{message}"
    );
    served.crash_and_restart(&[args[0], args[1], "--skip-unsupported"]);
    assert!(served.log().contains("exchange late"));
}

/// Gives the paths of a new certificate for this machine, and of its key.
fn certify(folder: &Path, name: &str) -> [String; 2] {
    let paths = ["crt", "key"].map(|end| format!("{}/{name}.{end}", folder.display()));
    let settings = "req -x509 -days 30 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test \
        -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let mut openssl = Command::new("openssl");
    openssl
        .args(settings.split_whitespace())
        .args(["-out", &paths[0], "-keyout", &paths[1]]);
    assert!(openssl.output().unwrap().status.success());
    paths
}

#[test]
fn tls_carries_amqp_and_http() {
    let folder = tempfile::tempdir().unwrap();
    let ([certificate, key], [other, other_key]) =
        (certify(folder.path(), "a"), certify(folder.path(), "b"));
    let served = Served::start(&[
        "--tls-cert",
        &certificate,
        "--tls-key",
        &key,
        "--tls-port",
        "0",
        "--https-port",
        "0",
    ]);
    python(&["echo_over_tls", &served.url("amqps://"), &certificate]);
    let bench = |authority| {
        let brief = "bench acked,get,large --seconds=0.01 --runs=1 --cacert".split(' ');
        warren(brief.chain([authority, "--url", &served.url("amqps://")]))
    };
    assert_eq!(bench(&certificate).code, 0);
    assert!(bench(&other).stderr.contains("certificate"));
    let expiry = |within| {
        served.http.status(&format!(
            "GET /api/health/checks/certificate-expiration/{within}"
        ))
    };
    assert_eq!((expiry("4/weeks"), expiry("5/weeks")), (200, 503));
    let url = served.url("https://").replace("//", "//guest:guest@");
    let list = |authority| {
        warren([
            "ctl",
            "--url",
            &url,
            "--cacert",
            authority,
            "list_queues",
            "-s",
        ])
    };
    assert_eq!(list(&certificate).stdout, "echo\t0\n");
    assert!(list(&other).stderr.contains("certificate"));

    for (certificate, key, cause) in [
        (&certificate, &other_key, "as the key of"),
        (&key, &key, "holds no PEM certificate"),
        (&certificate, &certificate, "private key"),
    ] {
        let message = fail_to_start(&["--tls-cert", certificate, "--tls-key", key]);
        assert!(message.contains(cause), "{message}");
    }
}
