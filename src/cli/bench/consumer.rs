//! A connection's consumers: they check each delivery, then settle it.

use std::ops::Range;

use anyhow::{Context, Result};

use super::ledger::{Content, Ledger};
use super::link::{CHANNEL, Link, unexpected};
use crate::wire::{FrameKind, Method, Table};

/// A queue to consume, and what should come out of it.
#[derive(Clone)]
pub struct Source {
    pub queue: String,
    pub streams: Range<usize>,
    pub publisher: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Acking {
    Auto,
    Each,
    /// Acks all that one read brought, newest first.
    Backwards,
    /// Requeues each message once, and acks it when it returns.
    SecondTime,
}

#[derive(Clone, Copy)]
pub struct Consuming {
    pub acking: Acking,
    pub prefetch: u16,
}

pub struct Consumers {
    pub link: Link,
    acking: Acking,
    /// By consumer tag: the queue's ledger, and its publisher.
    ledgers: Vec<(Ledger, usize)>,
    content: Content,
    /// The consumer of the message that is arriving.
    consumer: usize,
    delivery_tag: u64,
    unacked: Vec<u64>,
    requeued: foldhash::HashSet<u64>,
}

impl Consumers {
    /// The consumers start when the link is first flushed.
    pub fn new(
        mut link: Link,
        sources: &[Source],
        style: Consuming,
        body_bytes: usize,
    ) -> Result<Self> {
        link.set_prefetch(style.prefetch)?;
        for (tag, source) in sources.iter().enumerate() {
            link.send(&Method::BasicConsume {
                queue: &source.queue,
                consumer_tag: &tag.to_string(),
                no_local: false,
                no_ack: style.acking == Acking::Auto,
                exclusive: false,
                no_wait: true,
                arguments: Table::default(),
            });
        }
        let ledger = |source: &Source| (Ledger::new(source.streams.clone()), source.publisher);
        Ok(Self {
            link,
            acking: style.acking,
            ledgers: sources.iter().map(ledger).collect(),
            content: Content::new(body_bytes),
            consumer: 0,
            delivery_tag: 0,
            unacked: Vec::new(),
            requeued: foldhash::HashSet::default(),
        })
    }

    /// Handles what has been read, counting each finished message for its publisher.
    pub fn read_deliveries(&mut self, delivered: &mut [u64]) -> Result<()> {
        while let Some(frame) = self.link.inbox.next_frame()? {
            match frame.kind {
                FrameKind::Heartbeat => {}
                FrameKind::Method => match Method::decode(frame.payload)? {
                    Method::BasicDeliver {
                        consumer_tag,
                        delivery_tag,
                        ..
                    } => (self.consumer, self.delivery_tag) = (number(consumer_tag), delivery_tag),
                    other => return Err(unexpected(&other)),
                },
                FrameKind::Header | FrameKind::Body => {
                    if let Some(stamp) = self.content.take(frame)? {
                        self.settle(stamp, delivered)?;
                    }
                }
            }
        }
        while let Some(delivery_tag) = self.unacked.pop() {
            ack(delivery_tag, &mut self.link.outbox);
        }
        Ok(())
    }

    #[inline(always)]
    fn settle(&mut self, stamp: u64, delivered: &mut [u64]) -> Result<()> {
        let entry = self.ledgers.get_mut(self.consumer);
        let (ledger, publisher) = entry.context("a message came for an unknown consumer")?;
        let has_returned = self.acking == Acking::SecondTime && self.requeued.remove(&stamp);
        if !has_returned {
            ledger.enter(stamp)?;
        }
        match self.acking {
            Acking::Auto => {}
            Acking::Backwards => self.unacked.push(self.delivery_tag),
            Acking::SecondTime if !has_returned => {
                self.requeued.insert(stamp);
                self.link.send(&Method::BasicReject {
                    delivery_tag: self.delivery_tag,
                    requeue: true,
                });
                return Ok(());
            }
            Acking::Each | Acking::SecondTime => ack(self.delivery_tag, &mut self.link.outbox),
        }
        delivered[*publisher] += 1;
        Ok(())
    }
}

#[inline(always)]
fn number(digits: &[u8]) -> usize {
    digits.iter().fold(0, |number: usize, digit| {
        number.wrapping_mul(10).wrapping_add((digit & 0xF).into())
    })
}

#[inline(always)]
fn ack(delivery_tag: u64, out: &mut Vec<u8>) {
    let ack = Method::BasicAck {
        delivery_tag,
        multiple: false,
    };
    ack.write_inline(CHANNEL, out);
}
