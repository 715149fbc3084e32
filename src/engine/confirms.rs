//! Publisher confirms: in order, and for a kept message only after the sync that covers it.

use std::collections::VecDeque;

use super::enqueue::Arrival;
use super::event::EventKind;
use super::ids::MessageId;
use super::notice::Notice;
use super::refusal::Refusal;
use super::{ChannelId, Engine};
use crate::store::{Address, Ticket};

#[derive(Clone, Debug, Default)]
pub(super) struct Confirms {
    published: u64,
    answered: u64,
    owed: VecDeque<Run>,
    followed: VecDeque<(u64, MessageId)>,
}

/// Consecutive publishes that get the same answer at the same time.
#[derive(Clone, Copy, Debug)]
struct Run {
    last: u64,
    after: Ticket,
    ack: bool,
}

impl Confirms {
    pub fn unanswered(&self) -> u64 {
        self.published - self.answered
    }
}

impl Engine {
    pub(crate) fn select_confirms(&mut self, id: ChannelId) -> Result<(), Refusal> {
        let channel = &mut self.channels[id];
        if channel.transaction.is_some() {
            return Err(Refusal::precondition(
                "cannot switch from tx to confirm mode",
            ));
        }
        channel.confirms.get_or_insert_default();
        Ok(())
    }

    #[inline]
    pub(super) fn owe_confirm(&mut self, id: ChannelId, arrival: &Arrival, ack: bool) {
        let Some(confirms) = &mut self.channels[id].confirms else {
            return;
        };
        confirms.published += 1;
        if arrival.followed {
            confirms
                .followed
                .push_back((confirms.published, arrival.message.id()));
        }
        let after = if arrival.address == Address::NONE {
            Ticket::default()
        } else {
            self.store.sync()
        };
        let run = Run {
            last: confirms.published,
            after,
            ack,
        };
        match confirms.owed.back_mut() {
            Some(last) if last.ack == ack && last.after >= after => last.last = run.last,
            Some(_) => confirms.owed.push_back(run),
            None => {
                confirms.owed.push_back(run);
                self.confirming.push(id);
            }
        }
    }

    /// Sends the confirms that are due. With `all`, also on channels that were waiting for a sync.
    #[inline]
    pub(crate) fn send_confirms(&mut self, all: bool) {
        if all {
            self.confirming.append(&mut self.awaiting_sync);
        }
        for index in 0..self.confirming.len() {
            let id = self.confirming[index];
            while self.send_confirm(id) {}
            let confirms = self
                .channels
                .get(id)
                .and_then(|channel| channel.confirms.as_ref());
            self.awaiting_sync.extend(
                confirms
                    .filter(|confirms| !confirms.owed.is_empty())
                    .map(|_| id),
            );
        }
        self.confirming.clear();
    }

    fn send_confirm(&mut self, id: ChannelId) -> bool {
        let Some(channel) = self.channels.get_mut(id) else {
            return false;
        };
        let (to, vhost) = (channel.at, channel.actor.vhost);
        let confirms = channel
            .confirms
            .as_mut()
            .expect("confirm mode is never left");
        let Some(Run { last, ack, .. }) = confirms
            .owed
            .pop_front_if(|run| self.store.is_synced(run.after))
        else {
            return false;
        };
        let count = last - std::mem::replace(&mut confirms.answered, last);
        self.totals.confirmed += count;
        self.notices.push(Notice::Confirm {
            to,
            sequence: last,
            multiple: count > 1,
            ack,
        });
        let followed = confirms
            .followed
            .partition_point(|&(sequence, _)| sequence <= last);
        for (sequence, message) in confirms.followed.drain(..followed).collect::<Vec<_>>() {
            self.report(vhost, |_| EventKind::Confirmed {
                message,
                to,
                sequence,
                ack,
            });
        }
        true
    }
}
