//! A client's connection with one open channel: blocking for requests, polled for traffic.

use std::io::{self, ErrorKind, Read, Write};

use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail};
use mio::unix::SourceFd;
use mio::{Interest, Poll, Token};

use super::transport::{PATIENCE, Target, Transport};
use crate::wire::{Frame, FrameKind, Method, PROTOCOL_HEADER, Table, Value};

pub const CHANNEL: u16 = 1;
const FRAME_MAX: usize = 128 * 1024;
const LARGEST_READ: usize = 4 * FRAME_MAX;

pub struct Link {
    pub socket: Transport,
    pub inbox: Inbox,
    /// Frames that have not been written yet.
    pub outbox: Vec<u8>,
    pub frame_max: usize,
    pub product: String,
    /// The time spent waiting for replies.
    pub waited: Duration,
}

/// Bytes read and not yet handled. It grows with the traffic, as most of 10,000 links see little.
pub struct Inbox {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
}

impl Inbox {
    #[inline(always)]
    pub fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        let frame = Frame::parse(&self.bytes[self.start..self.end], FRAME_MAX)?;
        self.start += frame.map_or(0, |frame| frame.wire_len());
        Ok(frame)
    }

    fn has_frame(&self) -> Result<bool> {
        Ok(Frame::parse(&self.bytes[self.start..self.end], FRAME_MAX)?.is_some())
    }

    fn read_from(&mut self, socket: &mut impl Read) -> io::Result<usize> {
        if self.is_full() && self.bytes.len() < LARGEST_READ {
            self.bytes.resize(self.bytes.len() * 2, 0);
        }
        self.bytes.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let count = socket.read(&mut self.bytes[self.end..])?;
        self.end += count;
        Ok(count)
    }

    fn is_full(&self) -> bool {
        self.end == self.bytes.len()
    }
}

/// What it means that the broker sent this out of turn.
pub fn unexpected(method: &Method<'_>) -> Error {
    match method {
        Method::ChannelClose { reply_text, .. } | Method::ConnectionClose { reply_text, .. } => {
            anyhow!("the broker refused: {reply_text}")
        }
        Method::BasicDeliver { .. } => anyhow!("a message arrived after the last one"),
        other => anyhow!("the broker sent an unexpected {}", other.name()),
    }
}

fn product(properties: &Table) -> String {
    // Warren's `version` is that of the RabbitMQ it stands in for.
    let version = properties
        .get("warren_version")
        .or(properties.get("version"));
    let words = properties.get("product").into_iter().chain(version);
    words.map(Value::to_string).collect::<Vec<_>>().join(" ")
}

/// The bytes moved, or `None` if the socket is not ready (or, when it blocks, timed out).
pub fn moved(outcome: io::Result<usize>) -> Result<Option<usize>> {
    match outcome {
        Ok(0) => bail!("the broker closed the connection"),
        Ok(count) => Ok(Some(count)),
        Err(error) => match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => Ok(None),
            ErrorKind::Interrupted => Ok(Some(0)),
            _ => Err(error.into()),
        },
    }
}

impl Link {
    pub fn send(&mut self, method: &Method<'_>) {
        let is_about_connection = method.ids().0 == 10;
        let channel = if is_about_connection { 0 } else { CHANNEL };
        method.write(channel, &mut self.outbox);
    }

    /// Reads once; false if there was nothing to read.
    pub fn read(&mut self) -> Result<bool> {
        Ok(moved(self.inbox.read_from(&mut self.socket))?.is_some())
    }

    /// Writes what the socket takes; false if some is left.
    pub fn flush(&mut self) -> Result<bool> {
        while !self.outbox.is_empty() {
            match moved(self.socket.write(&self.outbox))? {
                Some(count) => self.outbox.drain(..count),
                None => return Ok(false),
            };
        }
        Ok(true)
    }

    /// Whether another read may find more, after one that found something.
    pub fn may_have_more(&self) -> bool {
        self.inbox.is_full() || self.socket.reads_in_records()
    }

    pub fn open(target: &Target) -> Result<Self> {
        Self::log_in(target).with_context(|| format!("cannot open a connection to {}", target.url))
    }

    fn log_in(target: &Target) -> Result<Self> {
        let (url, socket) = (&target.url, target.connect()?);
        let mut link = Self {
            socket,
            inbox: Inbox {
                bytes: vec![0; 4096],
                start: 0,
                end: 0,
            },
            outbox: PROTOCOL_HEADER.to_vec(),
            frame_max: FRAME_MAX,
            product: String::new(),
            waited: Duration::ZERO,
        };
        link.product = match link.reply()? {
            Method::ConnectionStart {
                server_properties, ..
            } => product(&server_properties),
            other => return Err(unexpected(&other)),
        };
        let capabilities = Table::from_iter([("authentication_failure_close", true.into())]);
        link.send(&Method::ConnectionStartOk {
            client_properties: Table::from_iter([
                ("product", "warren bench".into()),
                ("capabilities", Value::Table(capabilities)),
            ]),
            mechanism: "PLAIN",
            response: format!("\0{}\0{}", url.user, url.password).into_bytes(),
            locale: "en_US",
        });
        link.frame_max = match link.reply()? {
            Method::ConnectionTune { frame_max: 0, .. } => FRAME_MAX,
            Method::ConnectionTune { frame_max, .. } => (frame_max as usize).clamp(4096, FRAME_MAX),
            other => return Err(unexpected(&other)),
        };
        link.send(&Method::ConnectionTuneOk {
            channel_max: CHANNEL,
            frame_max: link.frame_max as u32,
            heartbeat: 0,
        });
        link.call(&Method::ConnectionOpen {
            vhost: &url.vhost,
            capabilities: "",
            insist: false,
        })?;
        link.call(&Method::ChannelOpen {})?;
        Ok(link)
    }

    /// Writes what was sent, and waits for a frame.
    pub fn frame(&mut self) -> Result<Frame<'_>> {
        while !self.inbox.has_frame()? {
            let flushed = self.flush()?;
            let start = Instant::now();
            if !(flushed && self.read()?) {
                bail!("the broker did not answer in {} s", PATIENCE.as_secs());
            }
            self.waited += start.elapsed();
        }
        Ok(self.inbox.next_frame()?.expect("a whole frame is there"))
    }

    pub fn reply(&mut self) -> Result<Method<'_>> {
        match self.frame()? {
            frame if frame.kind == FrameKind::Method => Ok(Method::decode(frame.payload)?),
            frame => bail!("the broker sent an unexpected {:?} frame", frame.kind),
        }
    }

    /// Sends a method and waits for its `-ok`.
    pub fn call(&mut self, method: &Method<'_>) -> Result<Method<'_>> {
        self.send(method);
        let (class_id, method_id) = method.ids();
        match self.reply()? {
            reply if reply.ids() == (class_id, method_id + 1) => Ok(reply),
            other => Err(unexpected(&other)),
        }
    }

    /// Its reply also shows that the broker has handled everything sent before it.
    pub fn set_prefetch(&mut self, prefetch_count: u16) -> Result<()> {
        let qos = Method::BasicQos {
            prefetch_size: 0,
            prefetch_count,
            global: false,
        };
        self.call(&qos).map(drop)
    }

    pub fn close(mut self) -> Result<()> {
        self.socket.tcp.set_nonblocking(false)?;
        let close = Method::ConnectionClose {
            reply_code: 200,
            reply_text: "",
            class_id: 0,
            method_id: 0,
        };
        self.call(&close).map(drop)
    }

    /// From now on it does not block.
    pub fn register(&mut self, poll: &Poll, token: usize) -> io::Result<()> {
        self.socket.tcp.set_nonblocking(true)?;
        let source = &mut SourceFd(&self.socket.tcp.as_raw_fd());
        poll.registry().register(
            source,
            Token(token),
            Interest::READABLE | Interest::WRITABLE,
        )
    }
}
