//! Handing a message to a consumer, or to `basic.get`.

use super::consumers::{ConsumeRequest, ConsumerRef, Turn};
use super::enqueue::Arrival;
use super::event::{EventKind, Hold};
use super::ids::MessageId;
use super::message::Message;
use super::notice::Notice;
use super::queue::{Front, Head};
use super::refusal::{Refusal, Stop};
use super::spec::Access;
use super::timers::Timer;
use super::unacked::Delivery;
use super::{ChannelId, Engine, QueueId};
use crate::store::{Amount, Ticket};
use crate::wire::{ReplyCode, Value};

/// About what the frames around a message take, beyond its own bytes.
const FRAMING_BYTES: i64 = 64;

pub(crate) struct Handed {
    pub tag: u64,
    pub redelivered: bool,
    pub message: Message,
}

impl Engine {
    /// To an auto-ack consumer that was waiting, so the message need never be stored.
    #[inline]
    pub(super) fn deliver_passing(
        &mut self,
        id: QueueId,
        to: ConsumerRef,
        seq: u64,
        arrival: &Arrival,
    ) {
        let followed = arrival.followed.then(|| arrival.message.id());
        if followed.is_some() {
            self.watcher.forget(id, seq);
        }
        if arrival.message.has_died() && self.keeps(id, arrival) {
            self.await_hop(to);
        }
        self.hold_delivery(to, self.queues[id].shipped_by);
        let (message, redelivered) = self.with_delivery_count(id, arrival.message.clone(), 0);
        let tag = self.count_delivery(id, to, seq, redelivered, followed);
        self.send(
            id,
            to,
            Handed {
                tag,
                redelivered,
                message,
            },
        );
    }

    /// A dead letter goes out only once its hop is synced. Otherwise a crash could undo the hop, and
    /// the message would die and be delivered again without being marked as redelivered.
    fn await_hop(&mut self, to: ConsumerRef) {
        let until = self.store.sync();
        self.hold_delivery(to, until);
    }

    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    fn hold_delivery(&mut self, to: ConsumerRef, until: Ticket) {
        if self.store.is_synced(until) {
            return;
        }
        let connection = self.channels[to.channel].at.connection;
        match self.consumer(to).tag {
            Some(_) => self.notices.push(Notice::Hold { connection, until }),
            None => self.reply_after = self.reply_after.max(Some(until)),
        }
    }

    #[inline]
    pub(super) fn deliver_stored(&mut self, id: QueueId, to: ConsumerRef, head: &Head) {
        let handed = self.hand_over(id, to, head);
        self.work_left -= handed.message.sending_work() as i64;
        self.send(id, to, handed);
    }

    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    fn send(&mut self, id: QueueId, to: ConsumerRef, handed: Handed) {
        let channel = &self.channels[to.channel];
        let holder = &channel.consumers[to.index];
        let consumer = holder.tag.clone().expect("only a get has no tag");
        // Unlike a classic queue, a quorum queue does not keep a full consumer's place.
        let spent = (holder.is_full() && self.queues[id].is_quorum()).then_some(holder.prefetch);
        self.notify_delivery(to.channel, consumer, handed);
        match spent {
            Some(prefetch) => self.leave_rotation(to, Turn::Held(Hold::Prefetch(prefetch))),
            None => self.advance_rotation(id),
        }
    }

    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    pub(super) fn notify_delivery(
        &mut self,
        id: ChannelId,
        consumer: std::rc::Rc<str>,
        handed: Handed,
    ) {
        let (
            channel,
            Handed {
                tag,
                redelivered,
                message,
            },
        ) = (&self.channels[id], handed);
        self.clients[channel.client].room -= message.0.len() as i64 + FRAMING_BYTES;
        // Made in place, because `push` would stall on copying it from the stack.
        self.notices
            .extend(std::iter::once_with(|| Notice::Deliver {
                to: channel.at,
                consumer,
                tag,
                redelivered,
                message,
            }));
    }

    /// Gives the delivery tag.
    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    fn count_delivery(
        &mut self,
        id: QueueId,
        to: ConsumerRef,
        seq: u64,
        redelivered: bool,
        followed: Option<MessageId>,
    ) -> u64 {
        let channel = &mut self.channels[to.channel];
        channel.last_tag += 1;
        let (delivery_tag, auto_ack) = (channel.last_tag, channel.consumers[to.index].auto_ack);
        let counts = &mut self.queues[id].counts;
        counts.delivered += 1;
        counts.auto_acked += u64::from(auto_ack);
        counts.redelivered += u64::from(redelivered);
        if let Some(message) = followed {
            self.report(self.queues[id].vhost, |engine| EventKind::Delivered {
                copy: engine.queued(id, seq, message),
                to: engine.receiver(to),
                delivery_tag,
                redelivered,
                auto_ack,
            });
        }
        delivery_tag
    }

    /// Also gives whether it counts as redelivered. The first time a quorum queue delivers a dead
    /// letter, it shows the failures that the message had in other quorum queues.
    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    fn with_delivery_count(
        &mut self,
        id: QueueId,
        message: Message,
        deliveries: u64,
    ) -> (Message, bool) {
        if !self.queues[id].is_quorum() {
            return (message, deliveries > 0);
        }
        let count = match deliveries {
            0 => message.parts().failures.into(),
            _ => deliveries as i64,
        };
        if count == 0 {
            return (message, false);
        }
        let count = Value::I64(count);
        (
            message.with_header("x-delivery-count", count, &mut self.draft),
            true,
        )
    }

    /// The head has been taken, and its body is in memory.
    #[inline]
    fn hand_over(&mut self, id: QueueId, to: ConsumerRef, head: &Head) -> Handed {
        let (slot, deliveries) = (head.slot, head.stamp.deliveries());
        let is_doubted = self.store.is_doubted(slot.list, slot.seq);
        let (auto_ack, quorum) = (self.consumer(to).auto_ack, self.queues[id].is_quorum());
        let (followed, address, payload) = if auto_ack {
            let entry = self.store.remove(slot.list, slot.seq);
            self.queues[id].take_failures(slot.seq);
            (self.watcher.leave(id, &entry), entry.address, entry.payload)
        } else {
            let entry = self.store.taken(slot.list, slot.seq);
            (
                self.watcher.identify(id, entry),
                entry.address,
                entry.payload.clone(),
            )
        };
        let message = Message(payload.expect("only a loaded head is delivered"));
        if message.has_died() && self.store.is_unsynced(address) {
            self.await_hop(to);
        }
        self.hold_delivery(to, self.queues[id].shipped_by);
        let (message, has_been_out) = self.with_delivery_count(id, message, deliveries);
        let redelivered = has_been_out || is_doubted;
        let tag = self.count_delivery(id, to, slot.seq, redelivered, followed);
        if !auto_ack {
            if quorum {
                self.store
                    .restamp(slot.list, slot.seq, head.stamp.delivered_again().0);
            }
            self.queues[id].unacked += Amount::one(head.size);
            let (channel, now) = (&mut self.channels[to.channel], self.now.monotonic);
            let holder = &mut channel.consumers[to.index];
            holder.unacked += 1;
            channel.consumer_unacked += u64::from(holder.tag.is_some());
            channel
                .unacked
                .push(Delivery::new(tag, slot.seq, slot.lane, to.index), now);
            let timeout_at = now.saturating_add(holder.ack_timeout);
            self.timers.arm(
                &mut channel.ack_timer,
                timeout_at,
                Timer::AckTimeout(to.channel),
            );
        }
        Handed {
            tag,
            redelivered,
            message,
        }
    }

    /// Gives the message, and how many are left.
    pub(crate) fn get(
        &mut self,
        channel: ChannelId,
        name: &str,
        auto_ack: bool,
    ) -> Result<Option<(Handed, u64)>, Stop> {
        let actor = &self.channels[channel].actor;
        self.check_access(actor, Access::Read, "queue", name)?;
        let id = self.find_queue(actor, name)?;
        let queue = &mut self.queues[id];
        if queue.is_quorum() && queue.settings.single_active_consumer {
            let text = format!(
                "cannot obtain access to locked {}. basic.get operations are not supported by <<\"quorum\">> \
                 queues with single active consumer",
                queue.spec.resource()
            );
            return Err(Refusal::new(ReplyCode::ResourceLocked, text).into());
        }
        queue.last_used = self.now.monotonic;
        self.settle(id);
        let queue = &self.queues[id];
        let head = match queue.front(&self.store) {
            Front::Empty if queue.requeuers == 0 => return Ok(None),
            Front::Head(head) if head.loaded && !queue.stalled => head,
            Front::Head(head) if !queue.stalled => {
                queue.load(&head, &mut self.store);
                return Err(Stop::NotYet);
            }
            _ => return Err(Stop::NotYet),
        };
        let shared = self.channels[channel]
            .getters
            .get(&id)
            .filter(|_| !auto_ack);
        let to = match shared {
            Some(&index) => ConsumerRef { channel, index },
            None => self.add_holder(
                channel,
                id,
                None,
                ConsumeRequest {
                    auto_ack,
                    ..Default::default()
                },
            )?,
        };
        self.expose(id);
        let queue = &mut self.queues[id];
        queue.take(&head, &mut self.store);
        queue.counts.got += 1;
        queue.unsubscribed_holders += u64::from(!auto_ack);
        let handed = self.hand_over(id, to, &head);
        let owner = &mut self.channels[channel];
        if auto_ack {
            owner.consumers.remove(to.index);
        } else {
            owner.getters.insert(id, to.index);
        }
        // What has expired behind it is not counted.
        self.settle(id);
        Ok(Some((handed, self.queues[id].ready.count)))
    }
}
