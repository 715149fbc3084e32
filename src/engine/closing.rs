//! Stops the consumers of channels that are closing: in slices, if there are many.

use super::consumers::{ConsumerRef, Turn};
use super::event::{Hold, StopCause};
use super::ids::ConnectionId;
use super::refusal::Stop;
use super::{ChannelId, Engine};

const CONSUMERS_PER_TURN: usize = 2048;

impl Engine {
    /// Succeeds once the channels have few enough consumers left to be closed in one step.
    pub(crate) fn shed_consumers(&mut self, channels: &[ChannelId]) -> Result<(), Stop> {
        let count = |&id: &ChannelId| self.channels[id].tags.len();
        if channels.iter().map(count).sum::<usize>() <= CONSUMERS_PER_TURN {
            return Ok(());
        }
        for &id in channels {
            self.channels[id].is_closing = true;
        }
        self.stop_consumers(channels, CONSUMERS_PER_TURN);
        Err(self.give_way())
    }

    pub(crate) fn shed_consumers_of(&mut self, id: ConnectionId) -> Result<(), Stop> {
        let channels = self.client_of(id).map(|it| it.channels.values().copied());
        let channels: Vec<_> = channels.into_iter().flatten().collect();
        self.shed_consumers(&channels)
    }

    pub(super) fn stop_consumers(&mut self, channels: &[ChannelId], most: usize) {
        let subscribed = channels.iter().flat_map(|&channel| {
            let consumers = self.channels[channel].consumers.iter();
            let subscribed = consumers.filter(|(_, it)| it.is_subscribed());
            subscribed.map(move |(index, _)| ConsumerRef { channel, index })
        });
        let chosen: Vec<_> = subscribed.take(most).collect();
        let mut were_held = false;
        for &at in &chosen {
            let turn = &mut self.consumer_mut(at).turn;
            if matches!(turn, Turn::Held(Hold::Socket | Hold::ChannelPrefetch(_))) {
                (*turn, were_held) = (Turn::Held(Hold::Standby), true);
            }
        }
        if were_held {
            self.forget_holds(channels);
        }
        for at in chosen {
            self.stop_consumer(at, StopCause::ChannelClosed);
        }
    }

    /// In one pass, or each consumer would be looked for among all that are held.
    fn forget_holds(&mut self, channels: &[ChannelId]) {
        let is_held = |engine: &Self, at| engine.consumer(at).turn != Turn::Held(Hold::Standby);
        for &id in channels {
            let mut held = std::mem::take(&mut self.channels[id].held);
            held.retain(|&at| is_held(self, at));
            self.channels[id].held = held;
        }
        let client = self.channels[channels[0]].client;
        let mut held = std::mem::take(&mut self.clients[client].held);
        held.retain(|&at| is_held(self, at));
        self.clients[client].held = held;
    }
}
