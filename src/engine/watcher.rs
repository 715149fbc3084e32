//! Collects events while somebody is watching.

use std::collections::BTreeMap;

use super::event::{Event, EventKind, Queued, Watch};
use super::ids::{MessageId, Millis, Name, Place};
use super::message::Message;
use super::queue::Slot;
use super::stamp::Stamp;
use super::{Engine, QueueId, VhostId};
use crate::store::Entry;

/// A sampling watcher holds no more events, and remembers no more queued messages, than this.
const MAX_SAMPLED: usize = 20_000;
/// Sampling is spread over the second in this many slices.
const SLICES_PER_SECOND: u64 = 10;

#[derive(Clone, Debug, Default)]
pub(super) struct Watcher {
    watch: Watch,
    events: Vec<Event>,
    /// Who each followed copy is, and its lane, for when its body is on disk.
    copies: BTreeMap<(QueueId, u64), (MessageId, u8)>,
    slice: u64,
    sampled_in_slice: u64,
}

impl Watcher {
    #[inline]
    fn is_on(&self) -> bool {
        self.watch != Watch::Nothing
    }

    fn has_room(&self, used: usize) -> bool {
        self.watch == Watch::Everything || used < MAX_SAMPLED
    }

    /// Whether to follow a message that is being published; `None` if nobody is watching.
    #[inline]
    pub fn samples(&mut self, now: Millis) -> Option<bool> {
        let per_second = match self.watch {
            Watch::Nothing => return None,
            Watch::Everything => return Some(true),
            Watch::Sample { per_second } => u64::from(per_second),
        };
        let slice = now / (1000 / SLICES_PER_SECOND);
        if slice != self.slice {
            // Credit builds up for a second, so a small burst is followed whole.
            let earned =
                (slice - self.slice).saturating_mul(per_second.div_ceil(SLICES_PER_SECOND));
            (self.slice, self.sampled_in_slice) =
                (slice, self.sampled_in_slice.saturating_sub(earned));
        }
        let follow = self.sampled_in_slice < per_second;
        self.sampled_in_slice += u64::from(follow);
        Some(follow)
    }

    #[inline]
    pub fn identify(&self, queue: QueueId, entry: &Entry) -> Option<MessageId> {
        if !self.is_on() || !(Stamp(entry.stamp).is_followed() || self.watch == Watch::Everything) {
            return None;
        }
        let remembered = || {
            self.copies
                .get(&(queue, entry.seq))
                .map(|&(message, _)| message)
        };
        entry
            .payload
            .as_deref()
            .map(Message::id_of)
            .or_else(remembered)
    }

    /// Identifies a copy that is leaving its queue.
    #[inline]
    pub fn leave(&mut self, queue: QueueId, entry: &Entry) -> Option<MessageId> {
        let message = self.is_on().then(|| self.identify(queue, entry))??;
        self.forget(queue, entry.seq);
        Some(message)
    }

    pub fn forget(&mut self, queue: QueueId, seq: u64) {
        self.copies.remove(&(queue, seq));
    }

    pub fn forget_from(&mut self, queue: QueueId, seq: u64, lane: Option<u8>) {
        let in_lane = |_: &_, copy: &mut (MessageId, u8)| lane.is_none_or(|lane| lane == copy.1);
        self.copies
            .extract_if((queue, seq)..=(queue, u64::MAX), in_lane)
            .for_each(drop);
    }
}

impl Engine {
    pub(crate) fn watch(&mut self, watch: Watch) {
        self.watcher.watch = watch;
        match watch {
            Watch::Nothing => self.watcher = Watcher::default(),
            // After a restart, a watcher of everything wants to see what the queues hold.
            Watch::Everything => {
                let lanes = self.queues.values().flat_map(|queue| &queue.lanes);
                lanes.for_each(|&(_, list)| self.store.load_front(list, true));
            }
            Watch::Sample { .. } => {}
        }
    }

    pub(crate) fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.watcher.events)
    }

    #[inline]
    pub(super) fn report(&mut self, vhost: VhostId, kind: impl FnOnce(&Self) -> EventKind) {
        if self.watcher.is_on() {
            let name = self.vhosts.get(vhost).map(|vhost| vhost.name.clone());
            self.record(name.unwrap_or_default(), kind(self));
        }
    }

    fn record(&mut self, vhost: Name, kind: EventKind) {
        if self.watcher.has_room(self.watcher.events.len()) {
            self.watcher.events.push(Event {
                at: self.now.monotonic,
                vhost,
                kind,
            });
        }
    }

    /// Takes back the events that `work` reports, for [`Self::report_later`].
    pub(super) fn withhold(&mut self, work: impl FnOnce(&mut Self)) -> Vec<Event> {
        let before = self.watcher.events.len();
        work(self);
        self.watcher.events.split_off(before)
    }

    pub(super) fn report_later(&mut self, events: Vec<Event>) {
        for event in events {
            if self.watcher.is_on() {
                self.record(event.vhost, event.kind);
            }
        }
    }

    pub(super) fn queued(&self, queue: QueueId, seq: u64, message: MessageId) -> Queued {
        Queued {
            message,
            queue: self.queues[queue].name.clone(),
            place: Place(seq),
        }
    }

    pub(super) fn follow(
        &mut self,
        queue: QueueId,
        lane: u8,
        seq: u64,
        message: MessageId,
    ) -> Queued {
        if self.watcher.is_on() && self.watcher.has_room(self.watcher.copies.len()) {
            self.watcher.copies.insert((queue, seq), (message, lane));
        }
        self.queued(queue, seq, message)
    }

    /// Reports on a copy that is in the store, if it is being followed.
    #[inline]
    pub(super) fn report_copy(
        &mut self,
        queue: QueueId,
        slot: Slot,
        kind: impl FnOnce(&Self, Queued) -> EventKind,
    ) {
        if self.watcher.is_on()
            && let Some(message) = self
                .watcher
                .identify(queue, self.store.taken(slot.list, slot.seq))
        {
            let copy = self.queued(queue, slot.seq, message);
            self.report(self.queues[queue].vhost, |engine| kind(engine, copy));
        }
    }
}
