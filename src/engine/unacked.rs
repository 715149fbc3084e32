//! A channel's unacked deliveries, at 16 bytes each.

use std::collections::VecDeque;

use super::ids::Millis;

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

    #[inline]
    fn is_gap(self) -> bool {
        self.holder() == GAP
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Unacked {
    /// By tag. The first is never a gap.
    deliveries: VecDeque<Delivery>,
    gaps: usize,
    /// The last tag of each stretch of time, and when it was delivered.
    times: VecDeque<(u64, Millis)>,
}

impl Unacked {
    pub fn len(&self) -> usize {
        self.deliveries.len() - self.gaps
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
    fn find(&self, tag: u64) -> Option<usize> {
        let guess = usize::try_from(tag.checked_sub(self.deliveries.front()?.tag())?).ok()?;
        let holds = |index| {
            self.deliveries
                .get(index)
                .is_some_and(|found: &Delivery| found.tag() == tag && !found.is_gap())
        };
        if holds(guess) {
            return Some(guess);
        }
        Some(
            self.deliveries
                .partition_point(|delivery| delivery.tag() < tag),
        )
        .filter(|&index| holds(index))
    }

    #[inline]
    pub fn contains(&self, tag: u64) -> bool {
        self.find(tag).is_some()
    }

    #[inline]
    pub fn pop_up_to(&mut self, tag: u64) -> Option<Delivery> {
        let delivery = self.deliveries.pop_front_if(|first| first.tag() <= tag)?;
        while self.gaps > 0
            && self
                .deliveries
                .pop_front_if(|first| first.is_gap())
                .is_some()
        {
            self.gaps -= 1;
        }
        if self.deliveries.is_empty() && self.deliveries.capacity() > 8192 {
            self.deliveries = VecDeque::new();
        }
        Some(delivery)
    }

    #[inline]
    pub fn remove(&mut self, tag: u64) -> Option<Delivery> {
        let index = self.find(tag)?;
        if index == 0 {
            return self.pop_up_to(tag);
        }
        let delivery =
            std::mem::replace(&mut self.deliveries[index], Delivery::new(tag, 0, 0, GAP));
        self.gaps += 1;
        if self.gaps > 64 && self.gaps > self.deliveries.len() / 2 {
            self.drop_gaps();
        }
        Some(delivery)
    }

    fn drop_gaps(&mut self) {
        self.deliveries.retain(|delivery| !delivery.is_gap());
        self.gaps = 0;
    }

    /// Takes back what a transaction had settled.
    pub fn restore(&mut self, deliveries: impl ExactSizeIterator<Item = Delivery>) {
        if deliveries.len() > 0 {
            self.drop_gaps();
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
