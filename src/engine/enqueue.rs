//! A routed message enters its queues.

use super::event::{EventKind, Expiry, Limit};
use super::ids::Millis;
use super::message::Message;
use super::publish::parse_expiration;
use super::queue::{Head, REFUSED_LANE, Slot};
use super::routing::Target;
use super::spec::{DeathReason, Overflow};
use super::stamp::Stamp;
use super::{ChannelId, Engine, QueueId};
use crate::store::{Address, Amount, ListId};

#[derive(Clone, Debug)]
pub(super) struct Arrival {
    pub message: Message,
    /// Of the body.
    pub size: u32,
    pub expiration: Option<Millis>,
    pub priority: u8,
    pub persistent: bool,
    pub followed: bool,
    pub sender: Option<ChannelId>,
    /// Where it stands in the durable log, once any queue has needed it there.
    pub address: Address,
}

impl Arrival {
    pub fn stored(message: Message, address: Address) -> Self {
        let parts = message.parts();
        let properties = parts.decoded_properties();
        Self {
            size: parts.body.len() as u32,
            expiration: (properties.expiration).and_then(|text| parse_expiration(text).ok()),
            priority: properties.priority.unwrap_or(0),
            persistent: properties.is_persistent(),
            followed: false,
            sender: None,
            address,
            message,
        }
    }
}

impl Engine {
    /// Gives how many of the targets turned the message away.
    #[inline]
    pub(super) fn distribute(&mut self, arrival: &mut Arrival, targets: &[Target]) -> usize {
        self.work_left -= targets.len() as i64;
        let refusing = targets.iter().filter(|&&target| match target {
            Target::Queue(id) => !self.enqueue(id, arrival),
            Target::Requester(channel) => {
                self.deliver_reply(channel, arrival);
                false
            }
        });
        refusing.count()
    }

    #[inline]
    fn enqueue(&mut self, id: QueueId, arrival: &mut Arrival) -> bool {
        // A transaction's queues were chosen when it published.
        let Some(queue) = self.queues.get_mut(id).filter(|queue| !queue.deleted) else {
            return true;
        };
        // A quorum queue refuses through the publisher's channel, and a dead letter has none.
        if queue.settings.overflow != Overflow::DropHead
            && !(queue.is_quorum() && arrival.message.has_died())
        {
            let channel = arrival.sender.and_then(|id| self.channels.get_mut(id));
            let first_seen = channel.filter(|_| queue.is_quorum()).map(|channel| {
                *channel
                    .quorum_overflows
                    .entry(id)
                    .or_insert(queue.past_overflows())
            });
            if let Some(limit) = queue.refuses(arrival.size, first_seen) {
                self.turn_away(id, arrival, limit);
                return false;
            }
        }
        let ttl = [arrival.expiration, queue.settings.message_ttl]
            .into_iter()
            .flatten()
            .min();
        let expires_at = ttl.map(|ttl| self.now.monotonic + ttl + self.config.clock_slack.min(ttl));
        let stamp = Stamp::new(
            expires_at.map(|at| self.calendar.date_of(at)),
            arrival.followed,
        );
        let (lane, seq) = (queue.lane_for(arrival.priority), queue.next_seq);
        queue.next_seq += 1;
        queue.counts.enqueued += 1;
        let was_empty = queue.ready.count == 0;
        if arrival.followed {
            let own = ttl != queue.settings.message_ttl;
            let (expiry, kept) = (
                expires_at.map(|at| Expiry { at, own }),
                self.keeps(id, arrival),
            );
            let copy = self.follow(id, lane, seq, arrival.message.id());
            self.report(self.queues[id].vhost, |_| EventKind::Enqueued {
                copy,
                priority: lane,
                expiry,
                kept,
            });
        }

        // A consumer that is waiting gets it before any TTL or length limit can apply.
        let consumer = if was_empty && !self.stopping {
            self.next_consumer(id)
        } else {
            None
        };
        if let Some(consumer) = consumer.filter(|&consumer| self.consumer(consumer).auto_ack) {
            self.queues[id].pass_turn();
            self.deliver_passing(id, consumer, seq, arrival);
            return true;
        }
        let slot = Slot {
            lane,
            list: self.store_copy(id, lane.into(), seq, arrival, stamp),
            seq,
        };
        let queue = &mut self.queues[id];
        queue.ready += Amount::one(arrival.size);
        if let Some(consumer) = consumer {
            let head = Head {
                slot,
                stamp,
                size: arrival.size,
                loaded: true,
                returned: false,
            };
            queue.take(&head, &mut self.store);
            self.deliver_stored(id, consumer, &head);
            return true;
        }
        if !queue.consumers.is_empty() || queue.stalled {
            self.last_backlogged = Some(id);
        }
        queue.trim_first |= was_empty && ttl == Some(0) && !queue.is_quorum();
        // Behind other messages of its own priority, it changes nothing unless there is a limit.
        if was_empty || queue.lanes.len() > 1 || queue.limit().is_some() {
            if queue.is_quorum() && queue.settings.overflow != Overflow::DropHead {
                queue.update_quorum_full();
            }
            self.schedule(id);
        }
        if arrival.followed {
            let copy = self.queued(id, seq, arrival.message.id());
            self.report(self.queues[id].vhost, |engine| EventKind::Waiting {
                copy,
                why: engine.why_waiting(id),
            });
        }
        true
    }

    /// A quorum queue keeps every message, whatever its delivery mode.
    #[inline]
    pub(super) fn keeps(&self, id: QueueId, arrival: &Arrival) -> bool {
        let queue = &self.queues[id];
        (arrival.persistent || queue.is_quorum()) && queue.spec.durable
    }

    /// The target, if it is a queue that is still there and would keep the message.
    pub(super) fn keeper(&self, target: Target, arrival: &Arrival) -> Option<QueueId> {
        (target.queue()).filter(|&id| self.queues.contains_key(id) && self.keeps(id, arrival))
    }

    #[inline]
    fn store_copy(
        &mut self,
        id: QueueId,
        lane: u16,
        seq: u64,
        arrival: &mut Arrival,
        stamp: Stamp,
    ) -> ListId {
        let kept = self.keeps(id, arrival);
        let list = self.queues[id].open_lane(lane, &mut self.store);
        if kept && arrival.address == Address::NONE {
            self.reserve_message_ids();
            arrival.address = self.store.keep(&arrival.message.0);
        }
        let address = if kept { arrival.address } else { Address::NONE };
        self.store.push(
            list,
            seq,
            arrival.message.0.clone(),
            address,
            arrival.size,
            stamp.0,
        );
        list
    }

    fn turn_away(&mut self, id: QueueId, arrival: &mut Arrival, limit: Limit) {
        let queue = &mut self.queues[id];
        queue.counts.turned_away += 1;
        let (vhost, overflow, seq) = (queue.vhost, queue.settings.overflow, queue.next_seq);
        let (message, name) = (arrival.message.id(), queue.name.clone());
        if overflow == Overflow::RejectPublishDlx {
            queue.next_seq += 1;
            queue.counts.died[DeathReason::MaxLength as usize] += 1;
            // Queued rather than sent on at once, so that a chain of full queues is done in slices.
            self.store_copy(
                id,
                REFUSED_LANE,
                seq,
                arrival,
                Stamp::new(None, arrival.followed),
            );
            self.schedule(id);
        }
        if arrival.followed {
            self.report(vhost, |_| EventKind::TurnedAway {
                message,
                queue: name,
                limit,
                overflow,
            });
        }
    }
}
