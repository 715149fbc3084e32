//! The `warren serve` binary on real sockets and files, used hard.

mod data_folder;
mod endurance;
#[cfg(target_os = "linux")]
mod size;
mod unruly;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use warren::wire::Method;

use crate::amqp::{Frames, Inbox, Reply, persistent};

/// Far longer than anything takes, also on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Dropping it is a `kill -9`.
struct Process {
    child: Child,
    address: SocketAddr,
    log: PathBuf,
}

impl Process {
    /// Keeps its data in `home/data`.
    fn start(home: &Path, args: &[&str]) -> Self {
        Self::start_after("true", home, args)
    }

    fn start_after(shell_command: &str, home: &Path, args: &[&str]) -> Self {
        let log = home.join("log");
        let mut child = Command::new("sh")
            .args([
                "-c",
                &format!("{shell_command} && exec \"$@\""),
                "sh",
                env!("CARGO_BIN_EXE_warren"),
            ])
            .args(["serve", "--port", "0", "--data-dir"])
            .arg(home.join("data"))
            .args(args)
            .stdout(Stdio::piped())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .map(Result::unwrap);
        let address =
            lines.find_map(|line| line.strip_prefix("Listening on amqp://")?.parse().ok());
        let address =
            address.unwrap_or_else(|| panic!("no start: {}", fs::read_to_string(&log).unwrap()));
        Self {
            child,
            address,
            log,
        }
    }

    fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    fn await_log(&self, text: &str) {
        await_that(text, || self.log().contains(text));
    }

    fn stop(&mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        assert!(self.child.wait().unwrap().success(), "{}", self.log());
    }

    fn connect(&self, frames: Frames) -> Link {
        Link::open(self.address, frames).unwrap()
    }

    /// A newcomer gets a persistent message through.
    fn assert_serving(&self) {
        self.connect(
            Frames::hello()
                .queue("newcomer", true, &[])
                .consume("newcomer", true)
                .confirms(),
        )
        .assert_served();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn await_that(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "waited in vain for: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

struct Link {
    stream: TcpStream,
    inbox: Inbox,
}

impl Link {
    fn open(address: SocketAddr, frames: Frames) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_nodelay(true)?;
        let mut link = Self {
            stream,
            inbox: Inbox::default(),
        };
        link.send(frames)?;
        Ok(link)
    }

    fn send(&mut self, frames: Frames) -> io::Result<()> {
        self.stream.write_all(&frames.0)
    }

    fn receive(&mut self) -> io::Result<Reply> {
        loop {
            if let Some(reply) = self.inbox.take() {
                return Ok(reply);
            }
            let mut buffer = [0; 16 << 10];
            match self.stream.read(&mut buffer)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => self.inbox.add(&buffer[..count]),
            }
        }
    }

    /// Skips replies up to the first with this method.
    fn expect(&mut self, name: &str) -> Reply {
        loop {
            let reply = self
                .receive()
                .unwrap_or_else(|error| panic!("no {name}: {error}"));
            match reply.method() {
                method if method.name() == name => return reply,
                Method::ChannelClose { reply_text, .. } => panic!("no {name}: {reply_text}"),
                _ => {}
            }
        }
    }

    /// For a link that consumes from the queue `newcomer`.
    fn assert_served(&mut self) {
        self.send(Frames::new().publish("", "newcomer", persistent(), b"hello"))
            .unwrap();
        assert_eq!(self.expect("basic.deliver").body, b"hello");
        self.send(Frames::new().delete_queue("newcomer")).unwrap();
        self.expect("queue.delete-ok");
    }
}
