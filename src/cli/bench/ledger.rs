//! Checks that a queue gives each message once, in order.
//!
//! A stream is a series of messages whose order the broker must keep. Each body begins with a stamp
//! that holds its stream and its number in that stream.

use std::cmp::Ordering;
use std::ops::Range;

use anyhow::{Error, Result, anyhow, ensure};

use crate::wire::{ContentHeader, Frame, FrameKind};

pub const STAMP_BYTES: usize = size_of::<u64>();
const NUMBER_BITS: u32 = 40;

/// The stamp of a stream's first message. Each later one is greater by one.
pub fn first_stamp(stream: usize) -> u64 {
    (stream as u64) << NUMBER_BITS
}

pub struct Ledger {
    first_stream: usize,
    /// The stamp that each stream must bring next.
    due: Vec<u64>,
}

impl Ledger {
    pub fn new(streams: Range<usize>) -> Self {
        Self {
            first_stream: streams.start,
            due: streams.map(first_stamp).collect(),
        }
    }

    #[inline]
    pub fn enter(&mut self, stamp: u64) -> Result<()> {
        let index = ((stamp >> NUMBER_BITS) as usize).wrapping_sub(self.first_stream);
        match self.due.get_mut(index) {
            Some(due) if *due == stamp => *due += 1,
            due => return Err(fault(stamp, due.copied())),
        }
        Ok(())
    }
}

#[cold]
fn fault(stamp: u64, due: Option<u64>) -> Error {
    let number = |stamp: u64| stamp % (1 << NUMBER_BITS) + 1;
    match due.map(|due| (number(due), number(stamp))) {
        None => anyhow!("a message reached a queue that it was not routed to"),
        Some((due, got)) => match got.cmp(&due) {
            Ordering::Less => anyhow!("message {got} was delivered twice"),
            _ => anyhow!("message {due} was lost or overtaken: {got} came in its place"),
        },
    }
}

/// Follows one message's header and body frames, keeping only the stamp.
pub struct Content {
    body_bytes: usize,
    missing: usize,
    stamp: u64,
}

impl Content {
    pub fn new(body_bytes: usize) -> Self {
        Self {
            body_bytes,
            missing: 0,
            stamp: 0,
        }
    }

    /// Gives the stamp when `frame` completes the message.
    #[inline(always)]
    pub fn take(&mut self, frame: Frame<'_>) -> Result<Option<u64>> {
        if frame.kind == FrameKind::Header {
            let size = ContentHeader::decode(frame.payload)?.body_size;
            ensure!(
                size == self.body_bytes as u64 && self.missing == 0,
                "a body changed its size on the way"
            );
            self.missing = self.body_bytes;
            return Ok(None);
        }
        ensure!(
            frame.kind == FrameKind::Body && frame.payload.len() <= self.missing,
            "the broker sent a frame that belongs to no message"
        );
        if self.missing == self.body_bytes {
            let stamp = frame.payload.first_chunk();
            self.stamp = stamp.map_or(u64::MAX, |bytes| u64::from_le_bytes(*bytes));
        }
        self.missing -= frame.payload.len();
        Ok((self.missing == 0).then_some(self.stamp))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(messages: &[(usize, u64)]) -> String {
        let mut ledger = Ledger::new(3..5);
        let mut stamps = messages.iter().map(|(stream, n)| first_stamp(*stream) + n);
        match stamps.try_for_each(|stamp| ledger.enter(stamp)) {
            Ok(()) => "ok".into(),
            Err(fault) => fault.to_string(),
        }
    }

    #[test]
    fn streams_may_interleave() {
        assert_eq!(verdict(&[(4, 0), (3, 0), (4, 1), (3, 1)]), "ok");
    }

    #[test]
    fn each_kind_of_fault_is_named() {
        assert_eq!(verdict(&[(3, 0), (3, 0)]), "message 1 was delivered twice");
        assert_eq!(
            verdict(&[(3, 0), (3, 2)]),
            "message 2 was lost or overtaken: 3 came in its place"
        );
        for stream in [2, 5] {
            assert!(verdict(&[(stream, 0)]).contains("not routed to"));
        }
    }
}
