//! Notices a publisher that is outrunning consumers who are doing their best, or the expiry of its
//! messages. Making it wait a moment keeps them in memory, where they are several times cheaper.

use super::ids::{ConnectionId, Millis};
use super::{Engine, QueueId};

/// What the backlogs of all consumed queues may come to, and the bounds on each one's share.
const BACKLOG_BYTES: u64 = 2 << 20;
const BACKLOG_BYTES_EACH: (u64, u64) = (32 << 10, 512 << 10);
const BYTES_PER_MESSAGE: u64 = 128;
const SAMPLE_TIME: Millis = 10;

/// A queue that was filling faster than it drained.
#[derive(Clone, Copy, Debug)]
pub struct Flood(QueueId);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Drain {
    sampled_at: Millis,
    left: u64,
    /// It was losing a thousand messages a second or more. Waiting for less would be in vain.
    brisk: bool,
}

impl Engine {
    /// Whether the backlog is still over its share, or dead messages are still waiting to go.
    pub fn is_flooded(&self, Flood(id): Flood) -> bool {
        let share = BACKLOG_BYTES / self.consumer_count.max(1) as u64;
        self.queues.get(id).is_some_and(|queue| {
            let backlog = queue.ready.size + queue.ready.count * BYTES_PER_MESSAGE;
            match queue.consumers.is_empty() {
                true => queue.stalled,
                false => backlog > share.clamp(BACKLOG_BYTES_EACH.0, BACKLOG_BYTES_EACH.1),
            }
        })
    }

    /// The flood, if any, that the bytes just handled from this connection have added to.
    pub(crate) fn take_flood(&mut self, publisher: ConnectionId) -> Option<Flood> {
        let flood = self
            .last_backlogged
            .take()
            .map(Flood)
            .filter(|&flood| self.is_flooded(flood))?;
        let queue = &mut self.queues[flood.0];
        let left = queue.counts.delivered + queue.counts.died.iter().sum::<u64>();
        let drain = &mut queue.drain;
        let elapsed = self.now.monotonic - drain.sampled_at;
        if elapsed >= SAMPLE_TIME {
            *drain = Drain {
                sampled_at: self.now.monotonic,
                left,
                brisk: left - drain.left >= elapsed,
            };
        }
        // Its own acks would wait behind its publishes.
        let channels = &self.clients[*self.client_ids.get(&publisher)?].channels;
        let consumes = channels
            .values()
            .any(|&id| !self.channels[id].consumers.is_empty());
        (drain.brisk && !consumes).then_some(flood)
    }
}
