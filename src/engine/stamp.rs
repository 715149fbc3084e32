//! What a queue knows of a message without its body, in the 64 bits that the store keeps for it.

use super::spec::DeathReason;

const DEADLINE_BITS: u32 = 43;
const DELIVERY_BITS: u32 = 17;
const DOOM_SHIFT: u32 = DEADLINE_BITS + DELIVERY_BITS;
const DEADLINE_MASK: u64 = (1 << DEADLINE_BITS) - 1;
const MAX_DELIVERIES: u64 = (1 << DELIVERY_BITS) - 1;
const FOLLOWED: u64 = 1 << 63;

#[derive(Clone, Copy, Debug)]
pub(super) struct Stamp(pub u64);

impl Stamp {
    /// `deadline` is on the engine's calendar, which runs to the year 2248 in these bits.
    #[inline]
    pub fn new(deadline: Option<u64>, followed: bool) -> Self {
        let deadline = deadline.map_or(0, |deadline| (deadline + 1).min(DEADLINE_MASK));
        Self(deadline | if followed { FOLLOWED } else { 0 })
    }

    #[inline]
    pub fn deadline(self) -> Option<u64> {
        (self.0 & DEADLINE_MASK).checked_sub(1)
    }

    /// Exact in a quorum queue. A classic queue notes only the first requeue.
    #[inline]
    pub fn deliveries(self) -> u64 {
        self.0 >> DEADLINE_BITS & MAX_DELIVERIES
    }

    pub fn delivered_again(self) -> Self {
        Self(self.0 + (u64::from(self.deliveries() < MAX_DELIVERIES) << DEADLINE_BITS))
    }

    /// Set on a message that has died and is waiting for its body, to be dead-lettered.
    #[inline]
    pub fn doom(self) -> Option<DeathReason> {
        let index = (self.0 >> DOOM_SHIFT & 7).checked_sub(1)?;
        DeathReason::ALL.get(index as usize).copied()
    }

    pub fn doomed(self, reason: DeathReason) -> Self {
        Self(self.0 & !(7 << DOOM_SHIFT) | (reason as u64 + 1) << DOOM_SHIFT)
    }

    /// Somebody was watching when it was published.
    #[inline]
    pub fn is_followed(self) -> bool {
        self.0 & FOLLOWED != 0
    }
}
