//! Transactions. A commit is one operation, and so one block of the log. A large one first writes
//! its messages in slices; they mean nothing until that block puts them in their queues.

use super::acks::Verdict;
use super::enqueue::Arrival;
use super::event::{Event, EventKind};
use super::refusal::{Refusal, Stop};
use super::routing::Target;
use super::timers::Timer;
use super::unacked::Delivery;
use super::{ChannelId, Engine};
use crate::store::Address;

#[derive(Clone, Debug, Default)]
pub(super) struct Transaction {
    pub publishes: Vec<Publish>,
    pub answers: Vec<(Delivery, Verdict)>,
    bytes: u64,
    /// How many of the publishes have been written ahead.
    written: usize,
}

/// As in RabbitMQ, it was routed when it was published.
#[derive(Clone, Debug)]
pub(super) struct Publish {
    arrival: Arrival,
    targets: Vec<Target>,
    mandatory: bool,
    events: Vec<Event>,
}

/// What each queue's copy will cost at the commit, in memory and in the log.
const BYTES_PER_TARGET: usize = 96;
/// A transaction that is larger than one of the log's segments is written ahead, in such slices.
const SLICES_PER_SEGMENT: u32 = 16;

impl Engine {
    pub(crate) fn select_transactions(&mut self, id: ChannelId) -> Result<(), Refusal> {
        let channel = &mut self.channels[id];
        if channel.confirms.is_some() {
            return Err(Refusal::precondition(
                "cannot switch from confirm to tx mode",
            ));
        }
        channel.transaction.get_or_insert_default();
        Ok(())
    }

    fn transaction(&mut self, id: ChannelId) -> Result<&mut Transaction, Refusal> {
        self.channels[id]
            .transaction
            .as_mut()
            .ok_or_else(|| Refusal::precondition("channel is not transactional"))
    }

    pub(super) fn defer_publish(
        &mut self,
        id: ChannelId,
        arrival: Arrival,
        mandatory: bool,
        events: Vec<Event>,
    ) -> Result<(), Refusal> {
        let (targets, most) = (
            self.router.targets.clone(),
            self.config.max_transaction_bytes,
        );
        let transaction = self.transaction(id)?;
        transaction.bytes +=
            (arrival.message.0.len() + (targets.len() + 1) * BYTES_PER_TARGET) as u64;
        if transaction.bytes > most {
            return Err(Refusal::precondition(format!(
                "the open transaction is larger than {most} bytes; commit more often"
            )));
        }
        transaction.publishes.push(Publish {
            arrival,
            targets,
            mandatory,
            events,
        });
        Ok(())
    }

    fn end_transaction(&mut self, id: ChannelId, committed: bool) -> Result<Transaction, Refusal> {
        let ended = std::mem::take(self.transaction(id)?);
        for Publish { arrival, .. } in &ended.publishes[..ended.written] {
            if arrival.address != Address::NONE {
                self.store.unpin(arrival.address, &arrival.message.0);
            }
        }
        let (publishes, settlements) = (ended.publishes.len() as u64, ended.answers.len() as u64);
        let (vhost, channel) = (self.channels[id].actor.vhost, self.channels[id].at);
        self.report(vhost, |_| EventKind::TransactionEnded {
            channel,
            committed,
            publishes,
            settlements,
        });
        Ok(ended)
    }

    #[cold]
    fn write_ahead(&mut self, id: ChannelId) -> Result<(), Stop> {
        let mut open = std::mem::take(self.transaction(id)?);
        let mut room = i64::from(self.config.store.segment_bytes / SLICES_PER_SEGMENT);
        while let Some(publish) = open.publishes.get_mut(open.written)
            && room > 0
            && !self.store.is_congested()
        {
            let arrival = &mut publish.arrival;
            let queues = publish.targets.iter().filter_map(|&target| match target {
                Target::Queue(queue) => self.queues.contains_key(queue).then_some(queue),
                Target::Requester(_) => None,
            });
            if let Some(kept) = queues.map(|queue| self.keeps(queue, arrival)).max() {
                self.reserve_message_ids();
                arrival.address = self.store.pin(&arrival.message.0, kept);
            }
            room -= (arrival.message.0.len() + publish.targets.len()) as i64;
            open.written += 1;
        }
        let is_done = open.written == open.publishes.len();
        *self.transaction(id)? = open;
        match (is_done, room) {
            (true, _) => Ok(()),
            (false, ..=0) => Err(self.give_way()),
            (false, _) => Err(Stop::NotYet),
        }
    }

    pub(crate) fn commit(&mut self, id: ChannelId) -> Result<(), Stop> {
        if self.transaction(id)?.bytes > self.config.store.segment_bytes.into() {
            self.write_ahead(id)?;
        }
        let Transaction {
            publishes, answers, ..
        } = self.end_transaction(id, true)?;
        let (channel, mark) = (self.channels[id].at, self.store.change_mark());
        let mut whole = true;
        for Publish {
            mut arrival,
            targets,
            mandatory,
            events,
        } in publishes
        {
            self.report_later(events);
            whole &= self.accept(&mut arrival, &targets, mandatory.then_some(channel));
            self.run();
        }
        for (delivery, verdict) in answers {
            self.apply_verdict(id, delivery, verdict);
            self.run();
        }
        if self.store.change_mark() != mark {
            self.reply_after = Some(self.store.sync());
        }
        // What it acked may have gone with a queue whose deletion is not on disk yet.
        self.await_definitions(true);
        if whole {
            Ok(())
        } else {
            Err(Refusal::precondition("partial tx completion").into())
        }
    }

    pub(crate) fn roll_back(&mut self, id: ChannelId) -> Result<(), Refusal> {
        let answers = self.end_transaction(id, false)?.answers;
        let channel = &mut self.channels[id];
        if !answers.is_empty() {
            self.timers.arm(
                &mut channel.ack_timer,
                self.now.monotonic,
                Timer::AckTimeout(id),
            );
        }
        channel
            .unacked
            .restore(answers.into_iter().map(|(delivery, _)| delivery));
        Ok(())
    }

    /// For a channel that is closing.
    pub(super) fn abandon_transaction(&mut self, id: ChannelId) {
        if self
            .transaction(id)
            .is_ok_and(|open| !open.publishes.is_empty() || !open.answers.is_empty())
        {
            self.roll_back(id).expect("the channel is transactional");
        }
    }
}
