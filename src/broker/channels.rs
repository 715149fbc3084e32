//! A connection's channels, as far as framing is concerned.

use crate::engine::{ChannelId, Draft, Name};

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Content {
    #[default]
    None,
    AwaitingHeader,
    AwaitingBody {
        remaining: u64,
    },
}

#[derive(Clone, Debug, Default)]
pub(super) struct Channel {
    /// `None` once the broker has sent `channel.close`.
    pub id: Option<ChannelId>,
    pub content: Content,
    pub mandatory: bool,
    pub draft: Draft,
    /// What an empty queue name stands for.
    pub last_queue: Option<Name>,
}

/// Sorted by number. Every frame looks one up, and there are seldom more than a few.
#[derive(Clone, Debug, Default)]
pub(super) struct Channels(Vec<(u16, Channel)>);

impl Channels {
    #[inline]
    fn find(&self, number: u16) -> Result<usize, usize> {
        self.0.binary_search_by_key(&number, |(number, _)| *number)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, number: u16) -> Option<&Channel> {
        self.find(number).ok().map(|index| &self.0[index].1)
    }

    #[inline]
    pub fn get_mut(&mut self, number: u16) -> Option<&mut Channel> {
        self.find(number).ok().map(|index| &mut self.0[index].1)
    }

    pub fn open(&mut self, number: u16, id: ChannelId) {
        let index = self.find(number).expect_err("a channel is opened once");
        self.0.insert(
            index,
            (
                number,
                Channel {
                    id: Some(id),
                    ..Channel::default()
                },
            ),
        );
    }

    pub fn remove(&mut self, number: u16) {
        if let Ok(index) = self.find(number) {
            self.0.remove(index);
        }
    }
}
