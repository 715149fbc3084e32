//! The clients' sockets. A thread reads each, so that writing never waits for reading.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use super::PATIENCE;
use crate::scenario::clients::{Io, LinkId};

/// Bytes, or `None` for the end of a socket.
type Arrival = (LinkId, Option<Vec<u8>>);

pub(super) struct Sockets {
    address: String,
    open: BTreeMap<LinkId, TcpStream>,
    /// Closed on our side, while the broker has not yet closed its own.
    closing: BTreeSet<LinkId>,
    arrivals: (Sender<Arrival>, Receiver<Arrival>),
}

impl Sockets {
    pub fn new(address: &str) -> Self {
        Self {
            address: address.to_owned(),
            open: BTreeMap::new(),
            closing: BTreeSet::new(),
            arrivals: mpsc::channel(),
        }
    }

    pub fn perform(&mut self, link: LinkId, io: Io) -> io::Result<()> {
        match (io, self.open.get(&link)) {
            (Io::Open, _) => {
                let cannot = |error| {
                    io::Error::other(format!("cannot connect to {}: {error}", self.address))
                };
                let stream = self.connect(link).map_err(cannot)?;
                self.open.insert(link, stream);
            }
            (Io::Write(bytes), Some(mut stream)) => {
                // The reader reports the end, after whatever reason the broker gave.
                if stream.write_all(&bytes).is_err() {
                    stream.shutdown(Shutdown::Read).ok();
                }
            }
            (Io::Close, Some(stream)) => {
                stream.shutdown(Shutdown::Write).ok();
                self.closing.insert(link);
            }
            (_, None) => {}
        }
        Ok(())
    }

    fn connect(&self, link: LinkId) -> io::Result<TcpStream> {
        let mut attempt = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in self.address.to_socket_addrs()? {
            attempt = attempt.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
        }
        let stream = attempt?;
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(3 * PATIENCE))?;
        let (mut reader, arrivals) = (stream.try_clone()?, self.arrivals.0.clone());
        std::thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                arrivals.send((link, Some(buffer[..count].to_vec()))).ok();
            }
            arrivals.send((link, None)).ok();
        })?;
        Ok(stream)
    }

    pub fn receive(&mut self, wait: Duration) -> Option<Arrival> {
        let arrival = self.arrivals.1.recv_timeout(wait).ok()?;
        if let (link, None) = arrival {
            self.open.remove(&link);
            self.closing.remove(&link);
        }
        Some(arrival)
    }

    pub fn are_closing(&self) -> bool {
        !self.closing.is_empty()
    }

    /// Drops every socket, and whatever is still to arrive from them.
    pub fn close_all(&mut self) {
        *self = Self::new(&self.address);
    }
}

impl Drop for Sockets {
    fn drop(&mut self) {
        for stream in self.open.values() {
            stream.shutdown(Shutdown::Both).ok();
        }
    }
}
