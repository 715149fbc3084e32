//! Which of a queue's consumers gets the next message, and what holds the others back.

use std::collections::VecDeque;

use super::consumers::{ConsumerRef, Turn};
use super::event::{Hold, Wait};
use super::{ChannelId, Engine, QueueId};

const MAX_EXPLAINED: usize = 16;

impl Engine {
    pub(super) fn leave_rotation(&mut self, at: ConsumerRef, turn: Turn) {
        fn remove<T>(items: &mut VecDeque<T>, is_it: impl Fn(&T) -> bool) {
            items
                .iter()
                .position(is_it)
                .and_then(|index| items.remove(index));
        }
        let channel = &mut self.channels[at.channel];
        let consumer = &mut channel.consumers[at.index];
        match std::mem::replace(&mut consumer.turn, turn) {
            Turn::InRotation => remove(&mut self.queues[consumer.queue].rotation, |other| {
                other.1 == at
            }),
            Turn::Held(Hold::ChannelPrefetch(_)) => remove(&mut channel.held, |other| *other == at),
            Turn::Held(Hold::Socket) => {
                remove(&mut self.clients[channel.client].held, |other| *other == at)
            }
            Turn::Held(Hold::Prefetch(_) | Hold::Standby) | Turn::Gone => {}
        }
    }

    /// Puts a held consumer behind the others of its priority.
    #[inline]
    pub(super) fn rejoin(&mut self, at: ConsumerRef) {
        let consumer = self.consumer_mut(at);
        consumer.turn = Turn::InRotation;
        let (id, priority) = (consumer.queue, consumer.priority);
        let rotation = &mut self.queues[id].rotation;
        rotation.insert(
            rotation.partition_point(|other| other.0 >= priority),
            (priority, at),
        );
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

    #[inline]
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
    #[inline]
    pub(super) fn next_consumer(&mut self, id: QueueId) -> Option<ConsumerRef> {
        loop {
            let &(_, at) = self.queues[id].rotation.front()?;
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
    #[inline]
    pub(super) fn advance_rotation(&mut self, id: QueueId) {
        let rotation = &mut self.queues[id].rotation;
        if rotation.len() > 1
            && let Some(served) = rotation.pop_front()
        {
            rotation.insert(
                rotation.partition_point(|other| other.0 >= served.0),
                served,
            );
        }
    }

    pub(super) fn why_waiting(&self, id: QueueId) -> Wait {
        let queue = &self.queues[id];
        if queue.consumers.is_empty() {
            return Wait::NoConsumers;
        }
        if queue
            .rotation
            .iter()
            .any(|&(_, at)| self.hold_on(at).is_none())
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
