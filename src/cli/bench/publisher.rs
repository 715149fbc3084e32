//! Publishes from frames that were encoded once: only a message's stamp is written anew.

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::ledger::{STAMP_BYTES, first_stamp};
use super::link::{CHANNEL, Link, moved, unexpected};
use crate::wire::{FRAME_OVERHEAD, Frame, FrameKind, Method, write_content};

const LARGEST_WRITE: usize = 128 * 1024;
const LARGEST_RING: usize = 1 << 30;

/// One way to publish. A publisher takes its routes in turn.
#[derive(Clone)]
pub struct Route {
    pub exchange: String,
    pub key: String,
    pub properties: Vec<u8>,
    pub stream: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Receipt {
    None,
    Confirms { in_flight: u64 },
    Transactions { of: u64 },
}

#[derive(Clone, Copy)]
pub struct Publishing {
    pub body_bytes: usize,
    pub receipt: Receipt,
    /// Makes a system call of each frame, as pika and php-amqplib do.
    pub frame_by_frame: bool,
}

/// A message's place in the ring.
struct Slot {
    frames: Range<usize>,
    stamp_at: usize,
    stamp: u64,
    /// How many slots of the ring its stream has.
    step: u64,
}

pub struct Publisher {
    pub link: Link,
    style: Publishing,
    ring: Vec<u8>,
    slots: Vec<Slot>,
    unwritten: Range<usize>,
    /// The socket took no more, and has not been ready since.
    pub is_stalled: bool,
    pub published: u64,
    confirmed_through: u64,
    confirmed_early: BTreeSet<u64>,
}

impl Publisher {
    pub fn new(mut link: Link, routes: &[Route], style: Publishing) -> Result<Self> {
        match style.receipt {
            Receipt::None => {}
            Receipt::Confirms { .. } => drop(link.call(&Method::ConfirmSelect { no_wait: false })?),
            Receipt::Transactions { .. } => drop(link.call(&Method::TxSelect {})?),
        }
        let (ring, slots) = encode(routes, style, link.frame_max)?;
        Ok(Self {
            link,
            style,
            ring,
            slots,
            unwritten: 0..0,
            is_stalled: false,
            published: 0,
            confirmed_through: 0,
            confirmed_early: BTreeSet::new(),
        })
    }

    /// How many the broker has confirmed or committed; all, if it was not asked to.
    pub fn accepted(&self) -> u64 {
        match self.style.receipt {
            Receipt::None => self.published,
            _ => self.confirmed_through + self.confirmed_early.len() as u64,
        }
    }

    /// The first count at which it can stop without leaving a transaction open.
    pub fn stopping_point(&self) -> u64 {
        self.published.next_multiple_of(self.style.batch())
    }

    /// Writes once, staying within `total` messages. True if there may be more to write at once.
    pub fn publish(&mut self, total: u64) -> Result<bool> {
        if self.is_stalled {
            return Ok(false);
        }
        let total = total.min(match self.style.receipt {
            Receipt::None => u64::MAX,
            Receipt::Confirms { in_flight: most } | Receipt::Transactions { of: most } => {
                self.accepted() + most
            }
        });
        if self.unwritten.is_empty() {
            self.stamp(total.saturating_sub(self.published));
        }
        while !self.unwritten.is_empty() {
            let bytes = &self.ring[self.unwritten.clone()];
            let piece = match self.style.frame_by_frame {
                true => self.rest_of_frame()?,
                false => bytes.len(),
            };
            let Some(count) = moved(self.link.socket.write(&bytes[..piece]))? else {
                self.is_stalled = true;
                return Ok(false);
            };
            self.unwritten.start += count;
        }
        Ok(self.published < total)
    }

    fn rest_of_frame(&self) -> Result<usize> {
        let at = self.unwritten.start;
        let slot = self.slots.partition_point(|slot| slot.frames.end <= at);
        let mut end = self.slots[slot].frames.start;
        while end <= at {
            let frame = Frame::parse(&self.ring[end..], usize::MAX)?;
            end += frame.expect("the ring holds whole frames").wire_len();
        }
        Ok(end - at)
    }

    fn stamp(&mut self, most: u64) {
        let first = (self.published % self.slots.len() as u64) as usize;
        let start = self.slots[first].frames.start;
        self.unwritten = start..start;
        for slot in self.slots[first..].iter_mut().take(most as usize) {
            self.ring[slot.stamp_at..][..STAMP_BYTES].copy_from_slice(&slot.stamp.to_le_bytes());
            slot.stamp += slot.step;
            self.published += 1;
            self.unwritten.end = slot.frames.end;
            if self.unwritten.len() >= LARGEST_WRITE {
                break;
            }
        }
    }

    pub fn read_receipts(&mut self) -> Result<()> {
        while let Some(frame) = self.link.inbox.next_frame()? {
            if frame.kind == FrameKind::Heartbeat {
                continue;
            }
            match Method::decode(frame.payload)? {
                Method::BasicAck {
                    delivery_tag: tag,
                    multiple,
                } => {
                    ensure!(tag <= self.published, "message {tag} was confirmed unsent");
                    if multiple || tag == self.confirmed_through + 1 {
                        self.confirmed_through = self.confirmed_through.max(tag);
                    } else {
                        self.confirmed_early.insert(tag);
                    }
                    while let Some(&early) = self.confirmed_early.first()
                        && early <= self.confirmed_through + 1
                    {
                        self.confirmed_through = self.confirmed_through.max(early);
                        self.confirmed_early.pop_first();
                    }
                }
                Method::TxCommitOk {} => self.confirmed_through += self.style.batch(),
                Method::BasicNack { .. } => bail!("the broker refused a message with basic.nack"),
                other => return Err(unexpected(&other)),
            }
        }
        Ok(())
    }
}

impl Publishing {
    fn batch(self) -> u64 {
        match self.receipt {
            Receipt::Transactions { of } => of,
            _ => 1,
        }
    }
}

/// Encodes whole rounds of the routes, and whole transactions, to fill at least one write.
fn encode(routes: &[Route], style: Publishing, frame_max: usize) -> Result<(Vec<u8>, Vec<Slot>)> {
    let batch = style.batch() as usize;
    ensure!(
        style.body_bytes.saturating_mul(routes.len() * batch) <= LARGEST_RING,
        "bodies of this size need over 1 GiB for this workload; choose a smaller --size"
    );
    let body: Vec<u8> = (b'a'..=b'z').cycle().take(style.body_bytes).collect();
    let body_frames = body.len().div_ceil(frame_max - FRAME_OVERHEAD);
    let body_on_wire = body.len() + body_frames * FRAME_OVERHEAD;
    let (mut ring, mut slots) = (Vec::new(), Vec::new());
    let mut per_stream = foldhash::HashMap::<usize, u64>::default();
    while ring.len() < LARGEST_WRITE || slots.len() % batch != 0 {
        for route in routes {
            let start = ring.len();
            let publish = Method::BasicPublish {
                exchange: route.exchange.as_bytes(),
                routing_key: route.key.as_bytes(),
                mandatory: false,
                immediate: false,
            };
            publish.write(CHANNEL, &mut ring);
            write_content(&mut ring, CHANNEL, &route.properties, &body, frame_max);
            // All of a frame's overhead but its end marker comes before the payload.
            let stamp_at = ring.len() - body_on_wire + FRAME_OVERHEAD - 1;
            if matches!(style.receipt, Receipt::Transactions { .. })
                && (slots.len() + 1) % batch == 0
            {
                Method::TxCommit {}.write(CHANNEL, &mut ring);
            }
            let earlier = per_stream.entry(route.stream).or_default();
            slots.push(Slot {
                frames: start..ring.len(),
                stamp_at,
                stamp: first_stamp(route.stream) + *earlier,
                step: 0,
            });
            *earlier += 1;
        }
    }
    for (slot, route) in slots.iter_mut().zip(routes.iter().cycle()) {
        slot.step = per_stream[&route.stream];
    }
    Ok((ring, slots))
}
