//! The ports on which AMQP clients arrive.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::anyhow;
use mio::net::TcpListener;
use mio::{Interest, Registry, Token};
use rustls::ServerConfig;

use super::Options;
use super::folder::is_out_of_descriptors;
use super::logbook::Throttle;
use super::socket::Socket;
use crate::engine::{Millis, Peer};

pub(super) const LISTENER: Token = Token(usize::MAX - 1);
const ACCEPTS_PER_TURN: usize = 64;
const ACCEPT_RETRY: Millis = 100;
const LISTEN_BACKLOG: i32 = 4096;

pub(super) struct Listeners {
    /// The plain one, and then the one for TLS.
    ports: Vec<(TcpListener, Option<Arc<ServerConfig>>)>,
    /// When to accept next, if clients may be waiting.
    accept_at: Option<Millis>,
    complaints: Throttle,
}

fn listen(address: SocketAddr, flag: &str, registry: &Registry) -> anyhow::Result<TcpListener> {
    let mut listener = TcpListener::bind(address).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!(
            "port {} on {} is already in use, perhaps by RabbitMQ or another Warren: stop that, or choose another with {flag}",
            address.port(),
            address.ip()
        ),
        _ => anyhow!("cannot listen on {address}: {error}"),
    })?;
    rustix::net::listen(&listener, LISTEN_BACKLOG)?;
    registry.register(&mut listener, LISTENER, Interest::READABLE)?;
    Ok(listener)
}

impl Listeners {
    pub fn bind(
        options: &Options,
        tls: Option<Arc<ServerConfig>>,
        registry: &Registry,
    ) -> anyhow::Result<Self> {
        let mut ports = vec![(listen(options.address, "--port", registry)?, None)];
        if let Some(secure) = &options.tls {
            ports.push((listen(secure.amqp_address, "--tls-port", registry)?, tls));
        }
        Ok(Self {
            ports,
            accept_at: None,
            complaints: Throttle::default(),
        })
    }

    pub fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        let listeners = self.ports.iter().map(|(listener, _)| listener);
        listeners.map(TcpListener::local_addr).collect()
    }

    pub fn note_ready(&mut self) {
        self.accept_at.get_or_insert(0);
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.accept_at
    }

    pub fn accept(&mut self, now: Millis) -> Vec<(Socket, Peer)> {
        let mut arrivals = Vec::new();
        let next =
            (0..self.ports.len()).filter_map(|port| self.accept_on(port, now, &mut arrivals));
        self.accept_at = next.max();
        arrivals
    }

    /// Gives when to go on, if clients may still be waiting.
    fn accept_on(
        &mut self,
        port: usize,
        now: Millis,
        arrivals: &mut Vec<(Socket, Peer)>,
    ) -> Option<Millis> {
        let (listener, tls) = &self.ports[port];
        for _ in 0..ACCEPTS_PER_TURN {
            match listener.accept() {
                // A client that is already gone is no trouble.
                Ok((stream, _)) => arrivals.extend(Socket::new(stream, tls.clone())),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    let hint = match is_out_of_descriptors(&error) {
                        true => "; raise the limit on open files",
                        false => "",
                    };
                    self.complaints.warn(now, || {
                        Some(format!("new clients must wait: {error}{hint}"))
                    });
                    return Some(now + ACCEPT_RETRY);
                }
            }
        }
        Some(now)
    }
}
