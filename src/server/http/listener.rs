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
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};
use tokio_rustls::TlsAcceptor;

use super::{Api, HttpOptions, Node, api, router};
use crate::broker::HANDSHAKE_TIMEOUT;
use crate::server::control::{Control, Published};
use crate::server::{Options, Server};

const MAX_CONNECTIONS: usize = 1024;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long a client may take to send a request's head, to start the next request, or to read on.
const PATIENCE: Duration = Duration::from_secs(60);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// The other end of a request's socket.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub remote: SocketAddr,
    pub tls: bool,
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
    pub tls_address: Option<SocketAddr>,
    _control: Published,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

fn listen(address: SocketAddr, or_any_port: bool, flag: &str) -> anyhow::Result<TcpListener> {
    let listener = match std::net::TcpListener::bind(address) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            let taken = format!(
                "HTTP port {} on {} is already in use, perhaps by RabbitMQ or another Warren",
                address.port(),
                address.ip()
            );
            if !or_any_port {
                return Err(anyhow!("{taken}: stop that, or choose another with {flag}"));
            }
            let listener = std::net::TcpListener::bind((address.ip(), 0))?;
            let port = listener.local_addr()?.port();
            tracing::warn!("{taken}, so this run uses {port}: choose a lasting one with {flag}");
            listener
        }
        outcome => outcome.with_context(|| format!("cannot listen on {address}"))?,
    };
    listener.set_nonblocking(true)?;
    Ok(TcpListener::from_std(listener)?)
}

impl Http {
    pub fn start(
        http: &HttpOptions,
        options: &Options,
        tls: Option<Arc<ServerConfig>>,
        server: &Server,
    ) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let inside = runtime.enter();
        let plain = listen(http.address, http.or_any_port, "--http-port")?;
        let secure = options
            .tls
            .as_ref()
            .map(|it| listen(it.http_address, false, "--https-port"))
            .transpose()?;
        drop(inside);
        let address = plain.local_addr()?;
        let tls_address = secure.as_ref().map(TcpListener::local_addr).transpose()?;
        let listeners = [
            ("amqp", Some(server.address())),
            ("amqp/ssl", server.tls_address()),
            ("http", Some(address)),
            ("https", tls_address),
        ];
        let listeners = listeners
            .into_iter()
            .filter_map(|(name, at)| Some((name, at?)));
        let (node, control) = (
            Node::new(options, listeners.collect())?,
            Control::new(address)?,
        );
        let published = control
            .publish(&options.data_dir)
            .context("cannot write to the data folder")?;
        let api = Api {
            broker: server.handle(),
            hosts: http.hosts.iter().chain([&node.machine]).cloned().collect(),
            token: control.token.into(),
            node: Arc::new(node),
            rates: Arc::default(),
            importing: Arc::default(),
            explaining: Arc::default(),
            large_bodies: Semaphore::new(api::MAX_LARGE_BODIES).into(),
        };
        let (stop, stopped) = oneshot::channel();
        let run = move || {
            let router = router(api);
            if let Some(listener) = secure {
                runtime.spawn(accept(listener, tls.map(TlsAcceptor::from), router.clone()));
            }
            runtime.spawn(accept(plain, None, router));
            drop(runtime.block_on(stopped));
        };
        let thread = std::thread::Builder::new().name("http".into()).spawn(run)?;
        Ok(Self {
            address,
            tls_address,
            _control: published,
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

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router) {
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
        let (tls, router) = (tls.clone(), router.clone());
        tokio::spawn(async move {
            greet(stream, remote, tls, router).await;
            drop(place);
        });
    }
}

async fn greet(stream: TcpStream, remote: SocketAddr, tls: Option<TlsAcceptor>, router: Router) {
    drop(stream.set_nodelay(true));
    // Or else a client that never reads would keep its place and its answer for ever.
    #[cfg(target_os = "linux")]
    rustix::net::sockopt::set_tcp_user_timeout(&stream, PATIENCE.as_millis() as u32).ok();
    let caller = Caller {
        remote,
        tls: tls.is_some(),
    };
    let Some(tls) = tls else {
        return converse(stream, caller, router).await;
    };
    match tokio::time::timeout(Duration::from_millis(HANDSHAKE_TIMEOUT), tls.accept(stream)).await {
        Ok(Ok(stream)) => converse(stream, caller, router).await,
        Ok(Err(error)) => tracing::warn!("TLS with {remote} failed: {error}"),
        Err(_) => tracing::debug!("HTTP client {remote} did not finish its TLS handshake"),
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, caller: Caller, router: Router) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: hyper::Request<_>| {
        if let Some(uri) = api::tidy(request.uri()) {
            *request.uri_mut() = uri;
        }
        request.extensions_mut().insert(caller);
        router.call(request)
    });
    let outcome = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_header_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .await;
    if let Err(error) = outcome {
        tracing::debug!("HTTP client {}: {error}", caller.remote);
    }
}
