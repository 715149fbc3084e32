//! What becomes of a message that dies.

use std::fmt;

use super::death_record::{self, DeathRecord};
use super::dispatch::DEATH_WORK;
use super::enqueue::Arrival;
use super::event::{Death, Discard, EventKind};
use super::ids::{MessageId, Name};
use super::message::{Message, Parts};
use super::queue::Slot;
use super::routing::Target;
use super::shipments::{Publish, Shipment, Shipper, copies_weight};
use super::spec::DeathReason;
use super::stamp::Stamp;
use super::view::MessageView;
use super::{Engine, ExchangeId, QueueId};
use crate::store::{Address, Amount};

/// A line for the log, on dead letters that had a dead-letter exchange and reached no queue.
#[derive(Clone, Debug)]
pub struct DroppedDeadLetters {
    count: u64,
    /// Of the first of them.
    vhost: Name,
    queue: Name,
    why: &'static str,
}

impl fmt::Display for DroppedDeadLetters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            count,
            vhost,
            queue,
            why,
        } = self;
        write!(
            f,
            "dead letters dropped: {count}, the first from queue {queue:?} in vhost {vhost:?}: {why}"
        )
    }
}

impl Engine {
    /// Ends a taken message's stay in its queue, now or once its body has been read back.
    pub(super) fn kill(&mut self, id: QueueId, slot: Slot, death: Death) {
        let reason = death.reason();
        let entry = self.store.taken(slot.list, slot.seq);
        let (stamp, size, loaded) = (Stamp(entry.stamp), entry.size, entry.payload.is_some());
        self.report_copy(id, slot, |_, copy| EventKind::Died { copy, death });
        let queue = &mut self.queues[id];
        queue.counts.died[reason as usize] += 1;
        let at_once = loaded
            && queue.dead.count == 0
            && !queue.settings.holds_dead_letters
            && !queue.is_shipping
            && self.work_left > 0
            && self.store.has_room();
        if at_once || queue.settings.dead_letter_exchange.is_none() {
            self.bury(id, slot, reason, &[]);
        } else {
            // Noted on disk, so that a commit that rejected it stays whole across a crash.
            self.store
                .restamp(slot.list, slot.seq, stamp.doomed(reason).0);
            queue.add_dying(slot, reason, size);
            self.schedule(id);
        }
    }

    /// Buries one of those that its queue counts as dead.
    pub(super) fn bury_dying(
        &mut self,
        id: QueueId,
        slot: Slot,
        reason: DeathReason,
        skipped: &[QueueId],
    ) {
        self.queues[id].dead -= Amount::one(self.store.taken(slot.list, slot.seq).size);
        self.bury(id, slot, reason, skipped);
    }

    /// The removal and the new copies go into one block of the log.
    fn bury(&mut self, id: QueueId, slot: Slot, reason: DeathReason, skipped: &[QueueId]) {
        self.work_left -= DEATH_WORK;
        let entry = self.store.remove(slot.list, slot.seq);
        let followed = self.watcher.leave(id, &entry);
        let queue = &mut self.queues[id];
        let failures = queue.take_failures(slot.seq);
        match (&queue.settings.dead_letter_exchange, entry.payload) {
            (Some(_), Some(payload)) => {
                self.send_dead_letter(id, &Message(payload), reason, failures, followed, skipped)
            }
            _ => self.report_discard(id, followed, reason, Discard::NoDeadLetterExchange),
        }
    }

    #[inline]
    pub(super) fn dead_letter_exchange(&self, id: QueueId) -> Option<ExchangeId> {
        let queue = &self.queues[id];
        let name = queue.settings.dead_letter_exchange.as_ref()?;
        self.exchange_named(queue.vhost, name.as_bytes())
    }

    /// The message as the dead-letter exchange gets it.
    #[inline]
    pub(super) fn dead_letter_of(
        &mut self,
        id: QueueId,
        exchange: ExchangeId,
        dead: &Message,
        reason: DeathReason,
        failures: u8,
    ) -> Message {
        let queue = &self.queues[id];
        let record = DeathRecord {
            queue: &queue.name,
            reason,
            wall_seconds: self.now.wall / 1000,
            failures,
            exchange: &self.exchanges[exchange].name,
            routing_key: queue.settings.dead_letter_routing_key.as_deref(),
        };
        record.rewrite(&dead.parts(), &mut self.draft, &mut self.death_scratch);
        self.draft.finish(dead.id())
    }

    /// Whether `letter`, made of `dead`, has died in the target with no rejection since.
    #[inline]
    pub(super) fn is_cycle(
        &self,
        from: QueueId,
        target: QueueId,
        dead: &Message,
        letter: &Parts<'_>,
        reason: DeathReason,
    ) -> bool {
        let target = &self.queues[target].name;
        reason != DeathReason::Rejected
            && (*target == self.queues[from].name
                || (dead.has_died() && death_record::is_cycle(letter, target)))
    }

    pub(super) fn send_dead_letter(
        &mut self,
        id: QueueId,
        dead: &Message,
        reason: DeathReason,
        failures: u8,
        followed: Option<MessageId>,
        skipped: &[QueueId],
    ) {
        let Some(exchange) = self.dead_letter_exchange(id) else {
            self.count_drop(id, "its dead-letter exchange does not exist");
            let exchange = self.queues[id].settings.dead_letter_exchange.as_deref();
            let exchange = exchange.unwrap_or_default().into();
            return self.report_discard(
                id,
                followed,
                reason,
                Discard::MissingExchange { exchange },
            );
        };
        let message = self.dead_letter_of(id, exchange, dead, reason, failures);
        let (parts, properties) = (message.parts(), dead.parts().decoded_properties());
        if followed.is_some() {
            self.report(self.queues[id].vhost, |engine| EventKind::DeadLettered {
                message: message.view(MessageView::PREVIEW_BYTES),
                queue: engine.queues[id].name.clone(),
                reason,
            });
        }
        self.route(exchange, &parts, followed, false);
        let mut targets = std::mem::take(&mut self.router.targets);
        targets.retain(|&target| {
            let Target::Queue(target) = target else {
                return true;
            };
            let cycle = self.is_cycle(id, target, dead, &parts, reason);
            if cycle {
                let target = self.queues[target].name.clone();
                self.report_discard(id, followed, reason, Discard::Cycle { target });
            }
            !(cycle || skipped.contains(&target))
        });
        let mut arrival = Arrival {
            size: parts.body.len() as u32,
            message,
            expiration: None,
            priority: properties.priority.unwrap_or(0),
            persistent: properties.is_persistent(),
            followed: followed.is_some(),
            sender: None,
            address: Address::NONE,
        };
        // One that is held must enter the very queues that were found to have room.
        if self.needs_shipping(copies_weight(&arrival.message, targets.len()))
            && !self.queues[id].settings.holds_dead_letters
        {
            let publishes = vec![Publish::new(arrival, &targets)];
            self.ship(Shipment::new(
                Shipper::DeadLettering(id),
                publishes,
                Vec::new(),
            ));
        } else {
            let refusals = self.distribute(&mut arrival, &targets);
            if skipped.is_empty() {
                self.count_if_dropped(id, targets.len(), refusals);
            }
        }
        self.router.targets = targets;
    }

    #[inline]
    pub(super) fn count_if_dropped(&mut self, id: QueueId, targets: usize, refusals: usize) {
        if targets == refusals {
            let why = match refusals {
                0 => "its dead-letter exchange routes to no queue, or only round in a circle",
                _ => "its dead-letter queue is full",
            };
            self.count_drop(id, why);
        }
    }

    #[cold]
    fn count_drop(&mut self, id: QueueId, why: &'static str) {
        let queue = &mut self.queues[id];
        queue.counts.dead_letters_lost += 1;
        let dropped = self
            .dropped_dead_letters
            .get_or_insert_with(|| DroppedDeadLetters {
                count: 0,
                vhost: self.vhosts[queue.vhost].name.clone(),
                queue: queue.name.clone(),
                why,
            });
        dropped.count += 1;
    }

    pub(crate) fn take_dropped_dead_letters(&mut self) -> Option<DroppedDeadLetters> {
        self.dropped_dead_letters.take()
    }

    fn report_discard(
        &mut self,
        id: QueueId,
        message: Option<MessageId>,
        reason: DeathReason,
        why: Discard,
    ) {
        if let Some(message) = message {
            let (vhost, queue) = (self.queues[id].vhost, self.queues[id].name.clone());
            self.report(vhost, |_| EventKind::Discarded {
                message,
                queue,
                reason,
                why,
            });
        }
    }
}
