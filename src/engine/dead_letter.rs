//! What becomes of a message that dies.

use std::fmt;

use super::death_record::{self, DeathRecord};
use super::enqueue::Arrival;
use super::event::{Death, Discard, EventKind};
use super::ids::{MessageId, Name};
use super::message::Message;
use super::queue::Slot;
use super::routing::Target;
use super::spec::DeathReason;
use super::stamp::Stamp;
use super::view::MessageView;
use super::{Engine, QueueId};
use crate::store::Address;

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
        let (stamp, loaded) = (Stamp(entry.stamp), entry.payload.is_some());
        self.report_copy(id, slot, |_, copy| EventKind::Died { copy, death });
        let queue = &mut self.queues[id];
        queue.counts.died[reason as usize] += 1;
        let at_once = loaded && queue.dying.is_empty() && self.store.has_room();
        if at_once || queue.settings.dead_letter_exchange.is_none() {
            self.bury(id, slot, reason);
        } else {
            // Noted on disk, so that a commit that rejected it stays whole across a crash.
            self.store
                .restamp(slot.list, slot.seq, stamp.doomed(reason).0);
            queue.dying.push_back((slot, reason));
            self.schedule(id);
        }
    }

    /// The removal and the new copies go into one block of the log.
    pub(super) fn bury(&mut self, id: QueueId, slot: Slot, reason: DeathReason) {
        let entry = self.store.remove(slot.list, slot.seq);
        let followed = self.watcher.leave(id, &entry);
        let failures = self.queues[id].take_failures(slot.seq);
        let queue = &self.queues[id];
        let (vhost, name) = (queue.vhost, &queue.name);
        let exchange_name = queue.settings.dead_letter_exchange.as_deref();
        let exchange = exchange_name.and_then(|name| self.exchange_named(vhost, name.as_bytes()));
        let (Some(exchange), Some(payload)) = (exchange, entry.payload) else {
            let why = exchange_name.map(|name| Discard::MissingExchange {
                exchange: Name::from(name),
            });
            if why.is_some() {
                self.count_drop(id, "its dead-letter exchange does not exist");
            }
            return self.report_discard(
                id,
                followed,
                reason,
                why.unwrap_or(Discard::NoDeadLetterExchange),
            );
        };

        let dead = Message(payload);
        let record = DeathRecord {
            queue: name,
            reason,
            wall_seconds: self.now.wall / 1000,
            failures,
            exchange: &self.exchanges[exchange].name,
            routing_key: queue.settings.dead_letter_routing_key.as_deref(),
        };
        record.rewrite(&dead.parts(), &mut self.draft, &mut self.death_scratch);
        let message = self.draft.finish(dead.id());
        let (parts, properties) = (message.parts(), dead.parts().decoded_properties());
        if followed.is_some() {
            let (message, queue) = (message.view(MessageView::PREVIEW_BYTES), name.clone());
            self.report(vhost, |_| EventKind::DeadLettered {
                message,
                queue,
                reason,
            });
        }
        self.route(exchange, &parts, followed);
        let mut targets = std::mem::take(&mut self.router.targets);
        if let Some(message) = followed.filter(|_| targets.is_empty()) {
            let exchange = self.exchanges[exchange].name.clone();
            self.report(vhost, |_| EventKind::Unroutable {
                message,
                exchange,
                returned: false,
            });
        }
        targets.retain(|&target| {
            let Target::Queue(target) = target else {
                return true;
            };
            let target = &self.queues[target].name;
            let first_death = !dead.parts().has_died;
            let cycle = reason != DeathReason::Rejected
                && (*target == self.queues[id].name
                    || (!first_death && death_record::is_cycle(&parts, target)));
            if cycle {
                self.report_discard(
                    id,
                    followed,
                    reason,
                    Discard::Cycle {
                        target: target.clone(),
                    },
                );
            }
            !cycle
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
        let refusals = self.distribute(&mut arrival, &targets);
        match targets.len() {
            0 => self.count_drop(
                id,
                "its dead-letter exchange routes to no queue, or only round in a circle",
            ),
            all if all == refusals => self.count_drop(id, "its dead-letter queue is full"),
            _ => {}
        }
        self.router.targets = targets;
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
