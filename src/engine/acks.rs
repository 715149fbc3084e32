//! Acks, rejections, requeues, and the timeout for none of them.

use super::consumers::{ConsumerRef, Turn};
use super::event::{Death, EventKind, Hold, RequeueCause};
use super::notice::Notice;
use super::queue::Slot;
use super::refusal::Refusal;
use super::stamp::Stamp;
use super::timers::Timer;
use super::unacked::Delivery;
use super::{ChannelId, Engine, QueueId};
use crate::store::Amount;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Ack,
    Reject,
    Requeue(RequeueCause),
}

impl Verdict {
    /// To ask for a requeue is not to fail.
    fn is_failure(self) -> bool {
        use RequeueCause::{ChannelClosed, ConnectionClosed};
        matches!(
            self,
            Self::Reject | Self::Requeue(ChannelClosed | ConnectionClosed)
        )
    }

    pub fn refusing(requeue: bool) -> Self {
        if requeue {
            Self::Requeue(RequeueCause::Rejected)
        } else {
            Self::Reject
        }
    }
}

impl Engine {
    /// With `multiple`, every delivery up to the tag; tag 0 then means all of them.
    #[inline]
    pub(crate) fn answer(
        &mut self,
        id: ChannelId,
        tag: u64,
        multiple: bool,
        verdict: Verdict,
    ) -> Result<(), Refusal> {
        let unknown = || Refusal::precondition(format!("unknown delivery tag {tag}"));
        let unacked = &mut self.channels[id].unacked;
        if !multiple {
            let delivery = unacked.remove(tag).ok_or_else(unknown)?;
            self.answer_one(id, delivery, verdict);
            return Ok(());
        }
        if tag != 0 && !unacked.contains(tag) {
            return Err(unknown());
        }
        while let Some(delivery) =
            self.channels[id]
                .unacked
                .pop_up_to(if tag == 0 { u64::MAX } else { tag })
        {
            self.answer_one(id, delivery, verdict);
        }
        Ok(())
    }

    #[inline]
    fn answer_one(&mut self, id: ChannelId, delivery: Delivery, verdict: Verdict) {
        match &mut self.channels[id].transaction {
            Some(transaction) => transaction.answers.push((delivery, verdict)),
            None => self.apply_verdict(id, delivery, verdict),
        }
    }

    pub(crate) fn requeue_all(&mut self, id: ChannelId, cause: RequeueCause) {
        while let Some(delivery) = self.channels[id].unacked.pop_up_to(u64::MAX) {
            self.apply_verdict(id, delivery, Verdict::Requeue(cause));
        }
    }

    #[inline]
    pub(super) fn apply_verdict(
        &mut self,
        channel: ChannelId,
        delivery: Delivery,
        verdict: Verdict,
    ) {
        let by = ConsumerRef {
            channel,
            index: delivery.holder(),
        };
        let id = self.consumer(by).queue;
        if let Some(queue) = self.queues.get_mut(id).filter(|queue| !queue.deleted) {
            let (lane, seq) = (delivery.lane(), delivery.seq());
            let slot = Slot {
                lane,
                seq,
                list: queue
                    .list_of(lane)
                    .expect("a lane stays as long as its queue"),
            };
            if verdict == Verdict::Ack {
                let entry = self.store.remove(slot.list, seq);
                queue.unacked -= Amount::one(entry.size);
                queue.counts.acked += 1;
                queue.take_failures(seq);
                if let Some(message) = self.watcher.leave(id, &entry) {
                    let (vhost, copy) = (self.queues[id].vhost, self.queued(id, seq, message));
                    self.report(vhost, |engine| EventKind::Acked {
                        copy,
                        by: engine.receiver(by),
                    });
                }
            } else {
                self.refuse(id, slot, by, verdict);
            }
        }
        self.release(by);
    }

    fn refuse(&mut self, id: QueueId, slot: Slot, by: ConsumerRef, verdict: Verdict) {
        let entry = self.store.taken(slot.list, slot.seq);
        let (size, stamp) = (entry.size, Stamp(entry.stamp));
        let queue = &mut self.queues[id];
        queue.unacked -= Amount::one(size);
        if queue.is_quorum() && verdict.is_failure() {
            let failures = queue.failures.entry(slot.seq).or_default();
            *failures = failures.saturating_add(1);
        }
        let Verdict::Requeue(cause) = verdict else {
            return self.kill(
                id,
                slot,
                Death::Rejected {
                    by: self.receiver(by),
                },
            );
        };
        if let Some(limit) = queue
            .settings
            .delivery_limit
            .filter(|&limit| stamp.deliveries() > limit)
        {
            return self.kill(id, slot, Death::DeliveryLimit { limit });
        }
        if stamp.deliveries() == 0 {
            // After a crash, all of a queue that has been read from counts as redelivered anyway.
            self.store
                .restamp_unlogged(slot.list, slot.seq, stamp.delivered_again().0);
        }
        queue.put_back(slot, size);
        queue.trim_first = !queue.is_quorum();
        self.report_copy(id, slot, |engine, copy| EventKind::Requeued {
            copy,
            by: engine.receiver(by),
            cause,
        });
        self.schedule(id);
    }

    /// The holder has one delivery fewer.
    #[inline]
    fn release(&mut self, at: ConsumerRef) {
        let channel = &mut self.channels[at.channel];
        let holder = &mut channel.consumers[at.index];
        holder.unacked -= 1;
        channel.consumer_unacked -= u64::from(holder.tag.is_some());
        let queue = holder.queue;
        if holder.turn == Turn::Gone
            && (holder.tag.is_none() || holder.unacked == 0)
            && let Some(queue) = self.queues.get_mut(queue)
        {
            queue.unsubscribed_holders -= 1;
        }
        match (holder.turn, holder.unacked) {
            (Turn::Held(Hold::Prefetch(_)), _) => self.rejoin(at),
            (Turn::Held(Hold::Standby), 0) => self.choose_active_consumer(queue),
            (Turn::Gone, 0) => {
                let gone = channel.consumers.remove(at.index);
                if gone.tag.is_none() {
                    channel.getters.remove(&queue);
                }
            }
            _ => {}
        }
        self.release_channel(at.channel);
    }

    /// As in RabbitMQ, only the channel's oldest delivery is looked at.
    pub(super) fn check_ack_timeout(&mut self, id: ChannelId) {
        let channel = &mut self.channels[id];
        channel.ack_timer = None;
        let Some((oldest, delivered_at)) = channel.unacked.oldest() else {
            return;
        };
        let timeout = channel.consumers[oldest.holder()].ack_timeout;
        let timeout_at = delivered_at.saturating_add(timeout);
        if timeout_at > self.now.monotonic {
            return self
                .timers
                .arm(&mut channel.ack_timer, timeout_at, Timer::AckTimeout(id));
        }
        let refusal = Refusal::precondition(format!(
            "delivery acknowledgement on channel {} timed out. Timeout value used: {timeout} ms. This timeout \
             value can be configured, see consumers doc guide to learn more",
            channel.at.number
        ));
        self.notices.push(Notice::ChannelClosed {
            channel: channel.at,
            refusal: refusal.clone(),
        });
        self.close_channel(id, Some(refusal));
    }
}
