//! The broker on real sockets, files and clocks.
//!
//! One thread runs the event loop and the broker. Two more do its disk work, and one serves HTTP.

mod clock;
pub(crate) mod control;
mod disk_threads;
mod event_loop;
mod folder;
mod http;
mod idle;
mod listeners;
mod logbook;
mod page_cache;
mod politeness;
pub(crate) mod preload;
mod resources;
pub(crate) mod socket;
pub(crate) mod text_file;
pub(crate) mod tls;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::{Context, anyhow};

use crate::broker::Broker;
#[doc(inline)]
pub use crate::broker::Config;
use crate::engine::Now;
use crate::store::{DiskCompletion, Limits};
use event_loop::EventLoop;
#[doc(hidden)]
pub use folder::Folder;
use http::Http;
pub use http::HttpOptions;
pub use preload::Preload;
pub use tls::TlsOptions;

/// What a [`Server`] is started with. Begin with [`Options::new`], and change what you need.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where AMQP is served. Port 0 takes any free port.
    pub address: SocketAddr,
    /// `None` serves no page, management API or metrics.
    pub http: Option<HttpOptions>,
    /// `None` opens no ports for TLS.
    pub tls: Option<TlsOptions>,
    /// A file to import before the first client is served.
    pub definitions: Option<Preload>,
    /// Where all that is durable is kept. It is made if it is missing.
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
            tls: None,
            definitions: None,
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
    #[doc(hidden)]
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
    /// The plain one, and then the one for TLS.
    addresses: Vec<SocketAddr>,
    handle: Handle,
    http: Option<Http>,
    thread: Option<JoinHandle<anyhow::Result<()>>>,
}

impl Server {
    /// Returns once the data folder has been recovered and clients are being accepted.
    pub fn start(options: Options) -> anyhow::Result<Self> {
        let tls = options.tls.as_ref().map(TlsOptions::load).transpose()?;
        let for_broker = (options.clone(), tls.clone());
        let (ready, started) = mpsc::channel();
        let run = move || {
            let event_loop = EventLoop::open(for_broker.0, for_broker.1)?;
            ready
                .send((event_loop.addresses()?, event_loop.handle()))
                .context("nobody is waiting for the broker")?;
            event_loop.run()
        };
        let thread = std::thread::Builder::new()
            .name("broker".into())
            .spawn(run)?;
        let Ok((addresses, handle)) = started.recv() else {
            return Err(join(thread).expect_err("the thread ends early only on an error"));
        };
        let mut server = Self {
            addresses,
            handle,
            http: None,
            thread: Some(thread),
        };
        if let Some(http) = &options.http {
            server.http = Some(Http::start(http, &options, tls, &server)?);
        }
        Ok(server)
    }

    /// Where AMQP is served.
    pub fn address(&self) -> SocketAddr {
        self.addresses[0]
    }

    /// Where AMQP is served over TLS.
    pub fn tls_address(&self) -> Option<SocketAddr> {
        self.addresses.get(1).copied()
    }

    /// Where the page and the management API are served over TLS.
    pub fn https_address(&self) -> Option<SocketAddr> {
        self.http.as_ref()?.tls_address
    }

    /// Where the page and the management API are served.
    pub fn http_address(&self) -> Option<SocketAddr> {
        self.http.as_ref().map(|http| http.address)
    }

    /// For stopping it from another thread.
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

/// Where this machine's own clients reach a listener.
fn reachable(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}

fn join(thread: JoinHandle<anyhow::Result<()>>) -> anyhow::Result<()> {
    thread
        .join()
        .unwrap_or_else(|_| Err(anyhow!("the broker's thread panicked")))
}
