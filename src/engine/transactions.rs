//! Transactions. A commit is one operation, and so one block of the log, or else a shipment.

use super::acks::Verdict;
use super::chores::Chore;
use super::enqueue::Arrival;
use super::event::{Event, EventKind};
use super::refusal::{Refusal, Stop};
use super::shipments::{Publish, Shipment, Shipper};
use super::timers::Timer;
use super::unacked::Delivery;
use super::{ChannelId, Engine};

#[derive(Clone, Debug, Default)]
pub(super) struct Transaction {
    /// As in RabbitMQ, each was routed when it was published.
    pub publishes: Vec<Publish>,
    pub answers: Vec<(Delivery, Verdict)>,
    bytes: u64,
    weight: usize,
    /// The last commit has been shipped and not yet answered: whether every queue took everything.
    shipped: Option<bool>,
}

/// What each queue's copy will cost at the commit, in memory and in the log.
const BYTES_PER_TARGET: usize = 96;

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
        let publish = Publish {
            mandatory,
            events,
            ..Publish::new(arrival, &self.router.targets)
        };
        let most = self.config.max_transaction_bytes;
        let transaction = self.transaction(id)?;
        let copies = publish.targets.len() + 1;
        transaction.bytes += (publish.arrival.message.0.len() + copies * BYTES_PER_TARGET) as u64;
        if transaction.bytes > most {
            return Err(Refusal::precondition(format!(
                "the open transaction is larger than {most} bytes; commit more often"
            )));
        }
        transaction.weight += publish.weight();
        transaction.publishes.push(publish);
        Ok(())
    }

    fn end_transaction(&mut self, id: ChannelId, committed: bool) -> Result<Transaction, Refusal> {
        let ended = std::mem::take(self.transaction(id)?);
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

    pub(super) fn note_committed(&mut self, id: ChannelId, whole: bool) {
        let channel = self.channels.get_mut(id);
        if let Some(next) = channel.and_then(|channel| channel.transaction.as_mut()) {
            next.shipped = Some(whole);
        }
    }

    /// A large one is asked for again once it has been shipped.
    pub(crate) fn commit(&mut self, id: ChannelId) -> Result<(), Stop> {
        let (mark, shipped) = (
            self.store.change_mark(),
            self.transaction(id)?.shipped.take(),
        );
        let whole = match shipped {
            Some(whole) => whole,
            None => {
                let ended = self.end_transaction(id, true)?;
                let weight = ended.weight + ended.answers.len();
                let all = Shipment::new(Shipper::Committer(id), ended.publishes, ended.answers);
                if self.needs_shipping(weight) {
                    self.ship(all);
                    return Err(Stop::NotYet);
                }
                self.unload_at_once(all)
            }
        };
        if shipped.is_some() || self.store.change_mark() != mark {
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
        let Transaction {
            publishes, answers, ..
        } = self.end_transaction(id, false)?;
        self.advance(Chore::Undone(publishes));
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
