//! What each connection has yet to send.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::engine::{ConnectionId, Message, Notice, Refusal};
use crate::store::Ticket;
use crate::wire::{Method, ReplyCode, write_content};

/// A client with this much unread, not counting deliveries, must read before it may ask for more.
const MAX_UNREAD_REPLY_BYTES: usize = 8 << 20;
/// An idle connection keeps a buffer only up to this size; larger ones are shared.
const OWN_BUFFER_BYTES: usize = 1 << 10;
const POOL_BYTES: usize = 4 << 20;
const SCATTERED_CONNECTIONS: usize = 16;
const SCATTERED_BYTES_EACH: usize = 12 << 10;

#[derive(Clone, Debug, Default)]
pub(super) struct Output {
    bytes: Vec<u8>,
    sent: usize,
    /// From each offset on, nothing goes out before that sync.
    holds: VecDeque<(usize, Ticket)>,
    delivery_bytes: usize,
    listed: bool,
    pub frame_max: usize,
    pub wants_cancels: bool,
}

impl Output {
    pub fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    #[inline(always)]
    pub fn write_message<'a>(
        &mut self,
        channel: u16,
        message: &'a Message,
        method: impl FnOnce(&'a [u8], &'a [u8]) -> Method<'a>,
    ) {
        let parts = message.parts();
        self.bytes
            .reserve(parts.properties.len() + parts.body.len() + 1024);
        method(parts.exchange, parts.routing_key).write_inline(channel, &mut self.bytes);
        write_content(
            &mut self.bytes,
            channel,
            parts.properties,
            parts.body,
            self.frame_max,
        );
    }

    #[inline]
    fn write_notice(&mut self, notice: &Notice) {
        match *notice {
            Notice::Deliver {
                to,
                ref consumer,
                tag,
                redelivered,
                ref message,
            } => {
                let before = self.bytes.len();
                self.write_message(to.number, message, |exchange, routing_key| {
                    Method::BasicDeliver {
                        consumer_tag: consumer.as_bytes(),
                        delivery_tag: tag,
                        redelivered,
                        exchange,
                        routing_key,
                    }
                });
                self.delivery_bytes += self.bytes.len() - before;
            }
            Notice::Return { to, ref message } => {
                let (reply_code, reply_text) =
                    (ReplyCode::NoRoute.number(), ReplyCode::NoRoute.name());
                self.write_message(to.number, message, |exchange, routing_key| {
                    Method::BasicReturn {
                        reply_code,
                        reply_text,
                        exchange,
                        routing_key,
                    }
                });
            }
            Notice::Confirm {
                to,
                sequence: delivery_tag,
                multiple,
                ack: true,
            } => {
                Method::BasicAck {
                    delivery_tag,
                    multiple,
                }
                .write(to.number, &mut self.bytes);
            }
            Notice::Confirm {
                to,
                sequence: delivery_tag,
                multiple,
                ack: false,
            } => {
                Method::BasicNack {
                    delivery_tag,
                    multiple,
                    requeue: false,
                }
                .write(to.number, &mut self.bytes);
            }
            Notice::Cancelled { to, ref consumer } if self.wants_cancels => {
                Method::BasicCancel {
                    consumer_tag: consumer,
                    no_wait: true,
                }
                .write(to.number, &mut self.bytes);
            }
            _ => {}
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Outputs {
    by_id: HashMap<ConnectionId, Output>,
    writable: VecDeque<ConnectionId>,
    holding: Vec<ConnectionId>,
    /// Empty buffers, each with the capacity that it is counted for, which a clone does not keep.
    pool: Vec<(Vec<u8>, usize)>,
    pooled_bytes: usize,
    /// Connections, or with a number channels, that the engine has closed.
    pub closures: Vec<(ConnectionId, Option<u16>, Refusal)>,
}

impl Outputs {
    pub fn open(&mut self, id: ConnectionId) {
        self.by_id.insert(id, Output::default());
    }

    pub fn close(&mut self, id: ConnectionId) {
        self.by_id.remove(&id);
    }

    /// For writing to. The connection is listed as writable.
    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    pub fn touch(&mut self, id: ConnectionId) -> Option<&mut Output> {
        let output = self.by_id.get_mut(&id)?;
        if !output.listed {
            output.listed = true;
            self.writable.push_back(id);
            if output.bytes.is_empty()
                && let Some((buffer, capacity)) = self.pool.pop()
            {
                self.pooled_bytes -= capacity;
                output.bytes = buffer;
            }
        }
        Some(output)
    }

    #[inline]
    pub fn pass_on(&mut self, notices: &mut Vec<Notice>) {
        for notice in notices.iter() {
            match notice {
                Notice::Deliver { to, .. }
                | Notice::Return { to, .. }
                | Notice::Confirm { to, .. }
                | Notice::Cancelled { to, .. } => {
                    if let Some(output) = self.touch(to.connection) {
                        output.write_notice(notice);
                    }
                }
                Notice::Hold { connection, until } => self.hold(*connection, *until),
                Notice::ChannelClosed { channel, refusal } => {
                    self.closures
                        .push((channel.connection, Some(channel.number), refusal.clone()))
                }
                Notice::ConnectionClosed {
                    connection,
                    refusal,
                } => self.closures.push((*connection, None, refusal.clone())),
            }
        }
        notices.clear();
    }

    /// Whatever is written from now on waits for the sync.
    pub fn hold(&mut self, id: ConnectionId, ticket: Ticket) {
        let Some(output) = self.by_id.get_mut(&id) else {
            return;
        };
        match output.holds.back() {
            Some(&(_, last)) if last >= ticket => return,
            Some(_) => {}
            None => self.holding.push(id),
        }
        output.holds.push_back((output.bytes.len(), ticket));
    }

    pub fn release(&mut self, is_synced: impl Fn(Ticket) -> bool) {
        for id in std::mem::take(&mut self.holding) {
            let Some(output) = self.by_id.get_mut(&id) else {
                continue;
            };
            let released = output
                .holds
                .partition_point(|&(_, ticket)| is_synced(ticket));
            output.holds.drain(..released);
            self.holding
                .extend((!output.holds.is_empty()).then_some(id));
            if released > 0 {
                self.touch(id);
            }
        }
    }

    /// For when the syncs will never come.
    pub fn drop_held(&mut self) {
        for output in self.by_id.values_mut() {
            if let Some((offset, _)) = std::mem::take(&mut output.holds).pop_front() {
                output.bytes.truncate(offset);
            }
        }
    }

    /// For a client that is past hope of reading it.
    pub fn discard(&mut self, id: ConnectionId) {
        if let Some(output) = self.touch(id) {
            *output = Output {
                listed: true,
                ..Output::default()
            };
        }
    }

    pub fn next_writable(&mut self) -> Option<ConnectionId> {
        loop {
            let id = self.writable.pop_front()?;
            if let Some(output) = self.by_id.get_mut(&id) {
                output.listed = false;
                if output.bytes.is_empty() {
                    self.consume(id, 0);
                }
                return Some(id);
            }
        }
    }

    pub fn is_scattered(&self) -> bool {
        let sample = self.writable.iter().take(SCATTERED_CONNECTIONS);
        let bytes: usize = sample.map(|&id| self.sendable(id).len()).sum();
        self.writable.len() >= SCATTERED_CONNECTIONS
            && bytes < SCATTERED_CONNECTIONS * SCATTERED_BYTES_EACH
    }

    pub fn sendable(&self, id: ConnectionId) -> &[u8] {
        self.by_id.get(&id).map_or(&[], |output| {
            &output.bytes[output.sent
                ..output
                    .holds
                    .front()
                    .map_or(output.bytes.len(), |&(offset, _)| offset)]
        })
    }

    pub fn is_empty(&self, id: ConnectionId) -> bool {
        self.by_id
            .get(&id)
            .is_none_or(|output| output.bytes.is_empty())
    }

    pub fn is_backed_up(&self, id: ConnectionId) -> bool {
        let unread = |output: &Output| {
            (output.bytes.len() - output.sent).saturating_sub(output.delivery_bytes)
        };
        self.by_id
            .get(&id)
            .is_some_and(|output| unread(output) > MAX_UNREAD_REPLY_BYTES)
    }

    /// Gives how much is left.
    pub fn consume(&mut self, id: ConnectionId, count: usize) -> Option<usize> {
        let output = self.by_id.get_mut(&id)?;
        output.sent += count;
        let left = output.bytes.len() - output.sent;
        output.delivery_bytes = output.delivery_bytes.min(left);
        if output.sent >= left {
            let sent = std::mem::take(&mut output.sent);
            output.bytes.drain(..sent);
            output
                .holds
                .iter_mut()
                .for_each(|(offset, _)| *offset -= sent);
        }
        if left == 0 && output.bytes.capacity() > OWN_BUFFER_BYTES {
            let buffer = std::mem::take(&mut output.bytes);
            let capacity = buffer.capacity();
            if self.pooled_bytes + capacity <= POOL_BYTES {
                self.pooled_bytes += capacity;
                self.pool.push((buffer, capacity));
            }
        }
        Some(left)
    }
}
