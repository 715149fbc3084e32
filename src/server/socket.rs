//! One client's socket, and what is known of its readiness.

use std::io::{self, ErrorKind, Read, Write};

use mio::net::TcpStream;

use crate::engine::Peer;

pub(super) struct Socket {
    pub stream: TcpStream,
    /// There may be something to read. Readiness is reported only when it changes.
    pub readable: bool,
    pub writable: bool,
    /// The peer has sent all that it will, so reading goes on until that end is seen.
    pub ending: bool,
    /// It is on the loop's list of sockets to read.
    pub listed: bool,
}

impl Socket {
    pub fn new(stream: TcpStream) -> io::Result<(Self, Peer)> {
        stream.set_nodelay(true)?;
        let (remote, local) = (stream.peer_addr()?, stream.local_addr()?);
        let loopback = remote.ip().to_canonical().is_loopback();
        let peer = Peer {
            remote: remote.to_string(),
            local: local.to_string(),
            loopback,
            tls: false,
        };
        Ok((
            Self {
                stream,
                readable: false,
                writable: true,
                ending: false,
                listed: false,
            },
            peer,
        ))
    }

    /// Gives 0 if there is nothing just now, and an error at the end of the stream.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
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
        while self.writable && written < bytes.len() {
            match self.stream.write(&bytes[written..]) {
                Ok(count) => written += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.writable = false,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(written)
    }
}
