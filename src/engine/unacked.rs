//! A channel's unacked deliveries, at 16 bytes each.

use std::collections::VecDeque;

use super::ids::Millis;
use crate::store::{Gapped, Numbered};

const HOLDER_BITS: u32 = 20;
pub(super) const MAX_HOLDERS: usize = (1 << HOLDER_BITS) - 1;
const GAP: usize = MAX_HOLDERS;
const SEQ_SHIFT: u32 = HOLDER_BITS + 8;
/// Enough for seven years at five million messages a second.
const NUMBER_BITS: u32 = 50;
const NUMBER_MASK: u128 = (1 << NUMBER_BITS) - 1;
/// Times of delivery are kept only this finely; a timeout may be this much late, and never early.
const TIME_GRAIN: Millis = 250;

/// From the top: the delivery tag, the message's `seq`, its lane, and its holder in the channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Delivery(u128);

impl Delivery {
    #[inline]
    pub fn new(tag: u64, seq: u64, lane: u8, holder: usize) -> Self {
        Self(
            (u128::from(tag) << NUMBER_BITS | u128::from(seq)) << SEQ_SHIFT
                | u128::from(lane) << HOLDER_BITS
                | holder as u128,
        )
    }

    #[inline]
    pub fn tag(self) -> u64 {
        (self.0 >> (SEQ_SHIFT + NUMBER_BITS)) as u64
    }

    #[inline]
    pub fn seq(self) -> u64 {
        (self.0 >> SEQ_SHIFT & NUMBER_MASK) as u64
    }

    #[inline]
    pub fn lane(self) -> u8 {
        (self.0 >> HOLDER_BITS) as u8
    }

    #[inline]
    pub fn holder(self) -> usize {
        self.0 as usize & MAX_HOLDERS
    }
}

impl Numbered for Delivery {
    #[inline]
    fn number(&self) -> u64 {
        self.tag()
    }

    #[inline]
    fn is_gap(&self) -> bool {
        self.holder() == GAP
    }

    fn gap(&self) -> Self {
        Self::new(self.tag(), 0, 0, GAP)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Unacked {
    deliveries: Gapped<Delivery>,
    /// The last tag of each stretch of time, and when it was delivered.
    times: VecDeque<(u64, Millis)>,
}

impl Unacked {
    pub fn len(&self) -> usize {
        self.deliveries.len() - self.deliveries.gaps()
    }

    pub fn iter(&self) -> impl Iterator<Item = Delivery> {
        self.deliveries
            .iter()
            .copied()
            .filter(|delivery| !delivery.is_gap())
    }

    #[inline]
    pub fn push(&mut self, delivery: Delivery, now: Millis) {
        self.deliveries.push_back(delivery);
        match self.times.back_mut() {
            Some(last) if last.1 / TIME_GRAIN == now / TIME_GRAIN => *last = (delivery.tag(), now),
            _ => {
                // What a rollback restores may then count as delivered later than it was.
                let oldest = self.deliveries[0].tag();
                self.times.drain(
                    ..self
                        .times
                        .partition_point(|(last_tag, _)| *last_tag < oldest),
                );
                self.times.push_back((delivery.tag(), now));
            }
        }
    }

    /// The oldest delivery, and no earlier a time than when it was made.
    pub fn oldest(&self) -> Option<(Delivery, Millis)> {
        let oldest = *self.deliveries.front()?;
        let (_, at) = self
            .times
            .iter()
            .find(|(last_tag, _)| *last_tag >= oldest.tag())?;
        Some((oldest, *at))
    }

    #[inline]
    pub fn contains(&self, tag: u64) -> bool {
        self.deliveries.find(tag).is_some()
    }

    #[inline]
    pub fn pop_up_to(&mut self, tag: u64) -> Option<Delivery> {
        (self.deliveries.front()?.tag() <= tag).then(|| self.deliveries.remove_at(0))
    }

    #[inline]
    pub fn remove(&mut self, tag: u64) -> Option<Delivery> {
        let index = self.deliveries.find(tag)?;
        Some(self.deliveries.remove_at(index))
    }

    /// Takes back what a transaction had settled.
    pub fn restore(&mut self, deliveries: impl ExactSizeIterator<Item = Delivery>) {
        if deliveries.len() > 0 {
            self.deliveries.drop_gaps();
            self.deliveries.extend(deliveries);
            self.deliveries.make_contiguous().sort();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_kept_only_for_what_is_unacked() {
        let mut unacked = Unacked::default();
        for tag in 1..=1000 {
            unacked.push(Delivery::new(tag, tag, 0, 0), tag * 1000);
            unacked.remove(tag - 1);
        }
        assert_eq!(unacked.times.len(), 2);
        assert_eq!(
            unacked.oldest().map(|(delivery, at)| (delivery.tag(), at)),
            Some((1000, 1_000_000))
        );
    }
}
