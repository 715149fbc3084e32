//! The broker on real sockets, files and clocks.
//!
//! One thread runs the event loop and the broker. Two more do its disk work, and one serves HTTP.

mod clock;
mod disk_threads;
mod event_loop;
mod folder;
mod http;
mod idle;
mod resources;
mod socket;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::{Context, anyhow};

use crate::broker::{Broker, Config};
use crate::engine::Now;
use crate::store::{DiskCompletion, Limits};
use event_loop::EventLoop;
pub use folder::Folder;
use http::Http;
pub use http::HttpOptions;

#[derive(Clone, Debug)]
pub struct Options {
    /// Port 0 takes any free port.
    pub address: SocketAddr,
    /// `None` serves no page, management API or metrics.
    pub http: Option<HttpOptions>,
    pub data_dir: PathBuf,
    /// Publishers are blocked while the process is larger than this. `None` is 60% of what the
    /// machine or the cgroup allows.
    pub memory_limit: Option<u64>,
    /// Publishers are blocked while the disk has less than this free.
    pub disk_free_limit: u64,
    /// Its seed is replaced by a random one.
    pub config: Config,
}

impl Options {
    /// Listens on free ports of this machine.
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        Self {
            address: ([127, 0, 0, 1], 0).into(),
            http: Some(HttpOptions::default()),
            data_dir: data_dir.into(),
            memory_limit: None,
            disk_free_limit: 50_000_000,
            config: Config {
                store: Limits::server(),
                clock_slack: 1,
                ..Config::default()
            },
        }
    }
}

/// Runs on the broker's thread after each turn of its loop, until it gives `true`.
type Job = Box<dyn FnMut(&mut Broker, Now) -> bool + Send>;

enum Input {
    Disk(DiskCompletion),
    Job(Job),
    Stop,
}

/// Reaches a running broker from any thread.
#[derive(Clone)]
pub struct Handle {
    inputs: mpsc::Sender<Input>,
    waker: Arc<mio::Waker>,
}

impl Handle {
    /// A broker that has stopped drops what it is sent.
    fn send(&self, input: Input) {
        if self.inputs.send(input).is_ok() {
            self.waker
                .wake()
                .expect("an event counter can always be signalled");
        }
    }

    /// Runs `job` on the broker's thread, and again after each turn until it gives `true`. No
    /// client is served meanwhile, so it must be quick.
    pub fn submit(&self, job: impl FnMut(&mut Broker, Now) -> bool + Send + 'static) {
        self.send(Input::Job(Box::new(job)));
    }

    /// Asks for a clean stop.
    pub fn stop(&self) {
        self.send(Input::Stop);
    }
}

/// A running broker. Dropping it stops it cleanly.
pub struct Server {
    address: SocketAddr,
    handle: Handle,
    http: Option<Http>,
    thread: Option<JoinHandle<anyhow::Result<()>>>,
}

impl Server {
    /// Returns once the data folder has been recovered and clients are being accepted.
    pub fn start(options: Options) -> anyhow::Result<Self> {
        let http = options.http.clone();
        let (ready, started) = mpsc::channel();
        let run = move || {
            let event_loop = EventLoop::open(options)?;
            ready
                .send((event_loop.address()?, event_loop.handle()))
                .context("nobody is waiting for the broker")?;
            event_loop.run()
        };
        let thread = std::thread::Builder::new()
            .name("broker".into())
            .spawn(run)?;
        let Ok((address, handle)) = started.recv() else {
            return Err(join(thread).expect_err("the thread ends early only on an error"));
        };
        let mut server = Self {
            address,
            handle,
            http: None,
            thread: Some(thread),
        };
        server.http = http
            .map(|http| Http::start(&http, server.handle()))
            .transpose()?;
        Ok(server)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where the page and the management API are served.
    pub fn http_address(&self) -> Option<SocketAddr> {
        self.http.as_ref().map(|http| http.address)
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Waits until it has been stopped, or has stopped because its disk failed.
    pub fn wait(mut self) -> anyhow::Result<()> {
        self.thread.take().map_or(Ok(()), join)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.handle.stop();
        if let Some(Err(error)) = self.thread.take().map(join) {
            tracing::error!("{error:#}");
        }
    }
}

fn join(thread: JoinHandle<anyhow::Result<()>>) -> anyhow::Result<()> {
    thread
        .join()
        .unwrap_or_else(|_| Err(anyhow!("the broker's thread panicked")))
}
