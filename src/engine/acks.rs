//! Acks, rejections, requeues, and the timeout for none of them.

use std::collections::VecDeque;

use super::chores::Chore;
use super::consumers::{ConsumerRef, Turn};
use super::event::{Death, EventKind, Hold, RequeueCause};
use super::notice::Notice;
use super::queue::Slot;
use super::refusal::{Refusal, Stop};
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

/// Answers that each cover more deliveries than one turn could settle.
#[derive(Clone, Debug, Default)]
pub(super) struct Debt {
    /// Each is for what is left up to its tag.
    answers: VecDeque<(u64, Verdict)>,
    /// The queues that count this channel among their `requeuers`.
    waiting: Vec<QueueId>,
    /// The channel has closed, and stays only for this.
    pub is_last: bool,
}

impl Debt {
    pub fn is_owed(&self) -> bool {
        !self.answers.is_empty()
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
        let channel = &mut self.channels[id];
        if !multiple {
            let delivery = channel.unacked.remove(tag).ok_or_else(unknown)?;
            match &mut channel.transaction {
                Some(transaction) => transaction.answers.push((delivery, verdict)),
                None => self.apply_verdict(id, delivery, verdict),
            }
            return Ok(());
        }
        let last = match tag {
            0 => channel.last_tag,
            _ if channel.unacked.contains(tag) => tag,
            _ => return Err(unknown()),
        };
        match &mut channel.transaction {
            Some(transaction) => {
                let deliveries = std::iter::from_fn(|| channel.unacked.pop_up_to(last));
                (transaction.answers).extend(deliveries.map(|delivery| (delivery, verdict)));
            }
            None => self.answer_all(id, last, verdict),
        }
        Ok(())
    }

    pub(crate) fn requeue_all(&mut self, id: ChannelId, cause: RequeueCause) {
        self.answer_all(id, self.channels[id].last_tag, Verdict::Requeue(cause));
    }

    /// What this turn has no time for becomes the channel's debt.
    #[inline]
    fn answer_all(&mut self, id: ChannelId, last: u64, verdict: Verdict) {
        if self.channels[id].debt.is_owed() || self.answer_some(id, last, verdict).is_err() {
            self.owe(id, last, verdict);
        }
    }

    #[inline]
    fn answer_some(&mut self, id: ChannelId, last: u64, verdict: Verdict) -> Result<(), Stop> {
        while let Some(delivery) = self.channels[id].unacked.pop_up_to(last) {
            self.apply_verdict(id, delivery, verdict);
            self.work_left -= 1;
            if self.is_tired() {
                return Err(Stop::NotYet);
            }
        }
        Ok(())
    }

    #[cold]
    fn owe(&mut self, id: ChannelId, last: u64, verdict: Verdict) {
        let channel = &mut self.channels[id];
        if !channel.debt.is_owed() {
            self.chores.push_back(Chore::Answers(id));
        }
        channel.debt.answers.push_back((last, verdict));
        if let Verdict::Requeue(_) = verdict {
            for (_, holder) in channel.consumers.iter().filter(|(_, it)| it.unacked > 0) {
                if let Some(queue) = self.queues.get_mut(holder.queue) {
                    queue.requeuers += 1;
                    channel.debt.waiting.push(holder.queue);
                }
            }
        }
    }

    pub(super) fn pay_debt(&mut self, id: ChannelId) -> Result<(), Stop> {
        if !self.channels.contains_key(id) {
            return Ok(());
        }
        while let Some(&(last, verdict)) = self.channels[id].debt.answers.front() {
            self.answer_some(id, last, verdict)?;
            self.channels[id].debt.answers.pop_front();
        }
        let debt = std::mem::take(&mut self.channels[id].debt);
        for waiting in debt.waiting {
            if let Some(queue) = self.queues.get_mut(waiting) {
                queue.requeuers -= 1;
                self.schedule(waiting);
            }
        }
        if debt.is_last {
            self.channels.remove(id);
        }
        Ok(())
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
        let mut timeout_at = delivered_at.saturating_add(timeout);
        if channel.debt.is_owed() {
            // It may have been answered.
            timeout_at = timeout_at.max(self.now.monotonic + 1);
        }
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
