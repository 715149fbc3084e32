//! The HTTP thread and its sockets.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, anyhow};
use axum::Router;
use axum::http::Extensions;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};

use super::{Api, HttpOptions, router};
use crate::server::Handle;

const MAX_CONNECTIONS: usize = 1024;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long a client may take to send a request's head, or to start the next request.
const HEAD_TIMEOUT: Duration = Duration::from_secs(60);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// The other end of a request's socket.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub remote: SocketAddr,
}

impl Caller {
    pub fn of(extensions: &Extensions) -> Self {
        *extensions.get().expect("every request is given its caller")
    }

    pub fn is_loopback(self) -> bool {
        self.remote.ip().to_canonical().is_loopback()
    }
}

/// The running HTTP server. Dropping it closes its sockets.
pub(in crate::server) struct Http {
    pub address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

fn listen(options: &HttpOptions) -> anyhow::Result<std::net::TcpListener> {
    let address = options.address;
    match std::net::TcpListener::bind(address) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            let taken = format!(
                "HTTP port {} on {} is already in use, perhaps by RabbitMQ or another Warren",
                address.port(),
                address.ip()
            );
            if !options.or_any_port {
                return Err(anyhow!(
                    "{taken}: stop that, or choose another with --http-port"
                ));
            }
            let listener = std::net::TcpListener::bind((address.ip(), 0))?;
            let port = listener.local_addr()?.port();
            tracing::warn!(
                "{taken}, so this run uses {port}: choose a lasting one with --http-port"
            );
            Ok(listener)
        }
        outcome => outcome.with_context(|| format!("cannot listen on {address}")),
    }
}

impl Http {
    pub fn start(options: &HttpOptions, broker: Handle) -> anyhow::Result<Self> {
        let listener = listen(options)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let machine = rustix::system::uname().nodename().to_string_lossy().into();
        let api = Api {
            broker,
            hosts: options.hosts.iter().cloned().chain([machine]).collect(),
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listener = {
            let _inside = runtime.enter();
            TcpListener::from_std(listener)?
        };
        let (stop, stopped) = oneshot::channel();
        let run = move || {
            runtime.spawn(accept(listener, router(api)));
            drop(runtime.block_on(stopped));
        };
        let thread = std::thread::Builder::new().name("http".into()).spawn(run)?;
        Ok(Self {
            address,
            running: Some((stop, thread)),
        })
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            drop(thread.join());
        }
    }
}

async fn accept(listener: TcpListener, router: Router) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let Ok((stream, remote)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let Ok(place) = places.clone().try_acquire_owned() else {
            tracing::warn!("HTTP client {remote} refused: {MAX_CONNECTIONS} are connected");
            continue;
        };
        let router = router.clone();
        tokio::spawn(async move {
            converse(stream, Caller { remote }, router).await;
            drop(place);
        });
    }
}

async fn converse(stream: TcpStream, caller: Caller, router: Router) {
    drop(stream.set_nodelay(true));
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request| {
        request.extensions_mut().insert(caller);
        router.call(request)
    });
    let outcome = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_header_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .await;
    if let Err(error) = outcome {
        tracing::debug!("HTTP client {}: {error}", caller.remote);
    }
}
