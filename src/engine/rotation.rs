//! Which of a queue's consumers gets the next message, and what holds the others back.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::consumers::{ConsumerRef, Turn};
use super::event::{Hold, Wait};
use super::{ChannelId, Engine, QueueId};

const MAX_EXPLAINED: usize = 16;

/// A consumer's priority, and how late it sat down.
pub(super) type Seat = (Reverse<i64>, u64);

impl Engine {
    pub(super) fn leave_rotation(&mut self, at: ConsumerRef, turn: Turn) {
        let remove = |held: &mut VecDeque<ConsumerRef>| {
            let index = held.iter().position(|&other| other == at);
            index.and_then(|index| held.remove(index));
        };
        let channel = &mut self.channels[at.channel];
        let consumer = &mut channel.consumers[at.index];
        match std::mem::replace(&mut consumer.turn, turn) {
            Turn::InRotation { since } => {
                let seat = (Reverse(consumer.priority), since);
                self.queues[consumer.queue].rotation.remove(&seat);
            }
            Turn::Held(Hold::ChannelPrefetch(_)) => remove(&mut channel.held),
            Turn::Held(Hold::Socket) => remove(&mut self.clients[channel.client].held),
            Turn::Held(Hold::Prefetch(_) | Hold::Standby) | Turn::Gone => {}
        }
    }

    /// Puts it behind the others of its priority. Gives its queue.
    #[inline]
    fn seat(&mut self, at: ConsumerRef) -> QueueId {
        self.seats_taken += 1;
        let since = self.seats_taken;
        let consumer = self.consumer_mut(at);
        consumer.turn = Turn::InRotation { since };
        let (id, seat) = (consumer.queue, (Reverse(consumer.priority), since));
        self.queues[id].rotation.insert(seat, at);
        id
    }

    /// For a consumer that was held.
    #[inline]
    pub(super) fn rejoin(&mut self, at: ConsumerRef) {
        let id = self.seat(at);
        self.schedule(id);
    }

    /// Lets go of the consumers that the channel's shared limit was holding, if it has room.
    #[inline]
    pub(super) fn release_channel(&mut self, id: ChannelId) {
        let channel = &mut self.channels[id];
        if !channel.held.is_empty()
            && (channel.shared_prefetch == 0
                || channel.consumer_unacked < channel.shared_prefetch.into())
        {
            // The first to wake usually takes all the room, so it must not always be the same one.
            channel.held.rotate_left(1);
            std::mem::take(&mut channel.held)
                .into_iter()
                .for_each(|at| self.rejoin(at));
        }
    }

    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    pub(super) fn hold_on(&self, at: ConsumerRef) -> Option<Hold> {
        let channel = &self.channels[at.channel];
        let consumer = &channel.consumers[at.index];
        let shared = channel.shared_prefetch;
        if consumer.turn == Turn::Held(Hold::Standby) || channel.is_closing {
            Some(Hold::Standby)
        } else if consumer.is_full() {
            Some(Hold::Prefetch(consumer.prefetch))
        } else if shared > 0 && !consumer.auto_ack && channel.consumer_unacked >= shared.into() {
            Some(Hold::ChannelPrefetch(shared))
        } else {
            (self.clients[channel.client].room <= 0).then_some(Hold::Socket)
        }
    }

    /// Whose turn it is. As in RabbitMQ, a busy consumer loses its place only when its turn comes.
    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    pub(super) fn next_consumer(&mut self, id: QueueId) -> Option<ConsumerRef> {
        loop {
            let (_, &at) = self.queues[id].rotation.first_key_value()?;
            let Some(hold) = self.hold_on(at) else {
                return Some(at);
            };
            self.leave_rotation(at, Turn::Held(hold));
            let channel = &mut self.channels[at.channel];
            match hold {
                Hold::ChannelPrefetch(_) => channel.held.push_back(at),
                Hold::Socket => self.clients[channel.client].held.push_back(at),
                Hold::Prefetch(_) | Hold::Standby => {}
            }
        }
    }

    /// The consumer at the front has had its turn.
    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    pub(super) fn advance_rotation(&mut self, id: QueueId) {
        let rotation = &mut self.queues[id].rotation;
        if rotation.len() > 1
            && let Some((_, served)) = rotation.pop_first()
        {
            self.seat(served);
        }
    }

    pub(super) fn why_waiting(&self, id: QueueId) -> Wait {
        let queue = &self.queues[id];
        if queue.consumers.is_empty() {
            return Wait::NoConsumers;
        }
        if queue
            .rotation
            .values()
            .any(|&at| self.hold_on(at).is_none())
        {
            return Wait::Loading;
        }
        let holds = queue
            .consumers
            .iter()
            .filter_map(|&(_, at)| Some((self.receiver(at), self.hold_on(at)?)));
        Wait::ConsumersBusy(holds.take(MAX_EXPLAINED).collect())
    }
}
