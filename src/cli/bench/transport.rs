//! The bytes to and from a broker, with or without TLS.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use crate::cli::amqp_url::AmqpUrl;
use crate::server::socket::tune;
use crate::server::tls::{Session, cryptography, read_certificates};

/// How long a broker may do nothing before it is taken to have lost something.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A broker to measure.
pub struct Target {
    pub url: AmqpUrl,
    tls: Option<Arc<ClientConfig>>,
}

fn trusting(authorities: Option<&Path>) -> Result<Arc<ClientConfig>> {
    let mut roots = RootCertStore::empty();
    match authorities {
        Some(file) => (read_certificates(file)?.into_iter())
            .try_for_each(|certificate| roots.add(certificate))?,
        None => roots.roots = webpki_roots::TLS_SERVER_ROOTS.into(),
    }
    let config = ClientConfig::builder_with_provider(Arc::new(cryptography()))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config))
}

impl Target {
    pub fn new(url: &str, authorities: Option<&Path>) -> Result<Self> {
        let url: AmqpUrl = url.parse().map_err(|error| anyhow!("--url: {error}"))?;
        let tls = url.tls.then(|| trusting(authorities)).transpose()?;
        Ok(Self { url, tls })
    }

    pub fn connect(&self) -> Result<Transport> {
        let mut tcp = TcpStream::connect((self.url.host.as_str(), self.url.port))?;
        tune(&tcp, tcp.peer_addr()?)?;
        tcp.set_read_timeout(Some(PATIENCE))?;
        tcp.set_write_timeout(Some(PATIENCE))?;
        let mut tls = None;
        if let Some(config) = &self.tls {
            let name = ServerName::try_from(self.url.host.clone())?;
            let mut records = ClientConnection::new(config.clone(), name)?;
            records.complete_io(&mut tcp).context("TLS failed")?;
            tls = Some(Box::new(Session::new(records)));
        }
        Ok(Transport { tcp, tls })
    }
}

pub struct Transport {
    pub tcp: TcpStream,
    tls: Option<Box<Session>>,
}

impl Transport {
    /// Otherwise a read that leaves room in its buffer has emptied the socket.
    pub fn reads_in_records(&self) -> bool {
        self.tls.is_some()
    }
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(session) = &mut self.tls else {
            return self.tcp.read(buffer);
        };
        loop {
            match session.take_plain(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    session.feed(&mut self.tcp)?
                }
                outcome => return outcome,
            }
        }
    }
}

impl Write for Transport {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(session) => session.write(&mut self.tcp, bytes),
            None => self.tcp.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
