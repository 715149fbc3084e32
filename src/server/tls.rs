//! TLS from PEM files, and its record layer over a socket that never blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Connection, RootCertStore, ServerConfig};

/// The most that one record can hold, with room to spare.
const RECORD_BYTES: usize = 18 << 10;

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds far more quickly than aws-lc"
)]
pub(crate) fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Ports that speak TLS, beside the plain ones.
#[derive(Clone, Debug)]
pub struct TlsOptions {
    /// The server's certificate, followed by any intermediate ones.
    pub certificate: PathBuf,
    /// Its private key, unencrypted. Both are PEM files.
    pub key: PathBuf,
    /// Where AMQP is served over TLS.
    pub amqp_address: SocketAddr,
    /// Where HTTPS is served.
    pub http_address: SocketAddr,
}

/// The list is never empty.
pub(crate) fn read_certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let file = path.display();
    let chain: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read the certificate in {file}"))?;
    anyhow::ensure!(!chain.is_empty(), "{file} holds no PEM certificate");
    Ok(chain)
}

impl TlsOptions {
    pub(super) fn chain(&self) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        read_certificates(&self.certificate)
    }

    pub(super) fn load(&self) -> anyhow::Result<Arc<ServerConfig>> {
        let (certificate, key) = (self.certificate.display(), self.key.display());
        let chain = self.chain()?;
        let secret = PrivateKeyDer::from_pem_file(&self.key)
            .with_context(|| format!("cannot read an unencrypted PEM private key from {key}"))?;
        let config = ServerConfig::builder_with_provider(Arc::new(cryptography()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, secret)
            .with_context(|| format!("cannot use {key} as the key of {certificate}"))?;
        Ok(Arc::new(config))
    }
}

pub(super) fn expires_within(certificate: &CertificateDer<'_>, period: Duration) -> bool {
    let then = Duration::from_secs(UnixTime::now().as_secs()).saturating_add(period);
    // Dates are checked before the issuer, so no authority is needed to learn of them.
    let verdict = ParsedCertificate::try_from(certificate).and_then(|parsed| {
        let (nobody, then) = (RootCertStore::empty(), UnixTime::since_unix_epoch(then));
        verify_server_cert_signed_by_trust_anchor(&parsed, &nobody, &[], then, &[])
    });
    matches!(
        verdict,
        Err(rustls::Error::InvalidCertificate(
            CertificateError::ExpiredContext { .. }
        ))
    )
}

/// Bytes in and out of one TLS session.
pub(crate) struct Session {
    records: Connection,
    /// Bytes that are encrypted and not yet sent. They count as written only once they are, so that
    /// no socket is closed on its last frame.
    in_flight: usize,
}

impl Session {
    pub fn new(records: impl Into<Connection>) -> Self {
        Self {
            records: records.into(),
            in_flight: 0,
        }
    }

    /// Reads from `cipher` once, and decrypts the records that this completes.
    pub fn feed(&mut self, cipher: &mut impl Read) -> io::Result<()> {
        self.records.read_tls(cipher)?;
        self.records
            .process_new_packets()
            .map(drop)
            .map_err(io::Error::other)
    }

    /// Fails with `WouldBlock` until more is fed, and gives 0 once the peer has said that no more will come.
    pub fn take_plain(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.records.reader().read(buffer)
    }

    /// Splits a buffer so that the first part can hold whatever the second decrypts to.
    pub fn split(buffer: &mut [u8]) -> (&mut [u8], &mut [u8]) {
        buffer.split_at_mut(buffer.len() / 2 + RECORD_BYTES)
    }

    /// Gives how much of `plain` was filled, and whether the client has said that no more will come.
    pub fn decrypt(&mut self, mut cipher: &[u8], plain: &mut [u8]) -> io::Result<(usize, bool)> {
        let mut filled = 0;
        loop {
            match self.take_plain(&mut plain[filled..]) {
                Ok(0) => return Ok((filled, true)),
                Ok(count) => filled += count,
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                Err(_) if cipher.is_empty() => return Ok((filled, false)),
                Err(_) => self.feed(&mut cipher)?,
            }
        }
    }

    pub fn has_output(&self) -> bool {
        self.records.wants_write()
    }

    /// Sends what the session has to say.
    pub fn flush(&mut self, socket: &mut impl Write) -> io::Result<()> {
        while self.records.wants_write() {
            self.records.write_tls(socket)?;
        }
        Ok(())
    }

    /// After an error of the kind that is tried again, `bytes` must start as they did before.
    pub fn write(&mut self, socket: &mut impl Write, bytes: &[u8]) -> io::Result<usize> {
        self.flush(socket)?;
        if self.in_flight == 0 {
            self.in_flight = self.records.writer().write(bytes)?;
            self.flush(socket)?;
        }
        Ok(std::mem::take(&mut self.in_flight))
    }

    pub fn close(&mut self, socket: &mut impl Write) {
        self.records.send_close_notify();
        // A courtesy, which a client that has gone does not need.
        drop(self.flush(socket));
    }
}
