//! One client's socket, and what is known of its readiness.

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::sync::Arc;

use mio::net::TcpStream;
use rustix::net::sockopt;
use rustls::{ServerConfig, ServerConnection};

use super::tls::Session;
use crate::engine::Peer;

pub(super) struct Socket {
    pub stream: TcpStream,
    tls: Option<Box<Session>>,
    /// There may be something to read. Readiness is reported only when it changes.
    pub readable: bool,
    pub writable: bool,
    /// The peer has sent all that it will, so reading goes on until that end is seen.
    pub ending: bool,
    /// It is on the loop's list of sockets to read.
    pub listed: bool,
}

pub(crate) fn tune(stream: impl AsFd, remote: SocketAddr) -> io::Result<()> {
    // Loopback has no link to spare, and where the default is BBR its pacing timers take a sixth of the time.
    #[cfg(target_os = "linux")]
    if remote.ip().to_canonical().is_loopback() {
        sockopt::set_tcp_congestion(&stream, "reno").ok();
    }
    Ok(sockopt::set_tcp_nodelay(&stream, true)?)
}

impl Socket {
    pub fn new(stream: TcpStream, tls: Option<Arc<ServerConfig>>) -> io::Result<(Self, Peer)> {
        let (remote, local) = (stream.peer_addr()?, stream.local_addr()?);
        tune(&stream, remote)?;
        let loopback = remote.ip().to_canonical().is_loopback();
        let peer = Peer {
            remote: remote.to_string(),
            local: local.to_string(),
            loopback,
            tls: tls.is_some(),
        };
        let records = tls
            .map(ServerConnection::new)
            .transpose()
            .map_err(io::Error::other)?;
        Ok((
            Self {
                stream,
                tls: records.map(|records| Box::new(Session::new(records))),
                readable: false,
                writable: true,
                ending: false,
                listed: false,
            },
            peer,
        ))
    }

    /// Takes at most `share` bytes from the socket. Gives 0 if there is nothing just now, and an
    /// error at the end of the stream.
    pub fn read(&mut self, buffer: &mut [u8], share: usize) -> io::Result<usize> {
        let Some(mut session) = self.tls.take() else {
            return self.read_plain(&mut buffer[..share]);
        };
        let outcome = self.read_records(&mut session, buffer, share);
        self.tls = Some(session);
        outcome
    }

    fn read_records(
        &mut self,
        session: &mut Session,
        buffer: &mut [u8],
        share: usize,
    ) -> io::Result<usize> {
        let (plain, cipher) = Session::split(buffer);
        let share = share.min(cipher.len());
        let count = self.read_plain(&mut cipher[..share])?;
        let (filled, is_last) = session
            .decrypt(&cipher[..count], plain)
            .inspect_err(|error| {
                if let Ok(remote) = self.stream.peer_addr() {
                    tracing::warn!("TLS with {remote} failed: {error}");
                }
            })?;
        if is_last && filled == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.readable |= is_last;
        // The handshake's answers. A socket that has failed says so again at the next read.
        self.writable &= session.flush(&mut self.stream).is_ok();
        Ok(filled)
    }

    fn read_plain(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.stream.read(buffer) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(0),
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            outcome => outcome?,
        };
        // A short read has emptied the socket, which saves the call that would say so.
        self.readable = count == buffer.len() || (self.ending && count > 0);
        Ok(count)
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut written = 0;
        while self.writable
            && (written < bytes.len() || self.tls.as_ref().is_some_and(|tls| tls.has_output()))
        {
            let outcome = match &mut self.tls {
                None => self.stream.write(&bytes[written..]),
                Some(session) => session.write(&mut self.stream, &bytes[written..]),
            };
            match outcome {
                Ok(count) => written += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.writable = false,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(written)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if let Some(session) = &mut self.tls {
            session.close(&mut self.stream);
        }
    }
}
