//! Deadlines, and the calendar that carries them over a restart.

use std::collections::BTreeSet;

use super::ids::Millis;
use super::{ChannelId, QueueId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    Expiry(QueueId),
    Idle(QueueId),
    AckTimeout(ChannelId),
    /// For all stranded dead letters.
    Retry,
    /// Only brings on a turn, for an operation that is being done in slices.
    NextTurn,
}

/// A timer's owner remembers when it is set for. One that has become too early is left alone: it
/// fires, finds nothing to do and is set again, which is cheaper than moving it for each message.
#[derive(Clone, Debug)]
pub(crate) struct Timers<T>(BTreeSet<(Millis, T)>);

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<T: Copy + Ord> Timers<T> {
    #[inline]
    pub fn arm(&mut self, set_for: &mut Option<Millis>, at: Millis, timer: T) {
        if set_for.is_none_or(|earlier| at < earlier) {
            self.disarm(set_for, timer);
            self.0.insert((at, timer));
            *set_for = Some(at);
        }
    }

    pub fn disarm(&mut self, set_for: &mut Option<Millis>, timer: T) {
        if let Some(at) = set_for.take() {
            self.0.remove(&(at, timer));
        }
    }

    pub fn next(&self) -> Option<Millis> {
        self.0.first().map(|&(at, _)| at)
    }

    /// The owner must then clear what it remembers.
    pub fn pop_due(&mut self, now: Millis) -> Option<T> {
        self.next().filter(|&at| at <= now)?;
        self.0.pop_first().map(|(_, timer)| timer)
    }
}

/// Stored deadlines are dates on this calendar: wall-clock time as it was at the start, advanced by
/// the monotonic clock. If the wall clock jumps, only `skew` changes, and that is stored too.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Calendar {
    ahead_of_monotonic: i64,
    /// How far the wall clock is ahead of the calendar.
    pub skew: i64,
}

impl Calendar {
    pub fn starting(now: super::Now, skew: i64) -> Self {
        // No clock is thirty thousand years out, and within that nothing overflows.
        let skew = skew.clamp(-1 << 50, 1 << 50);
        Self {
            ahead_of_monotonic: now.wall as i64 - skew - now.monotonic as i64,
            skew,
        }
    }

    /// One on which this moment has that date.
    pub fn showing(self, date: u64, moment: Millis) -> Self {
        Self {
            ahead_of_monotonic: (date as i64).saturating_sub(moment as i64),
            ..self
        }
    }

    #[inline]
    pub fn date_of(self, moment: Millis) -> u64 {
        moment.saturating_add_signed(self.ahead_of_monotonic)
    }

    #[inline]
    pub fn moment_of(self, date: u64) -> Millis {
        date.saturating_add_signed(-self.ahead_of_monotonic)
    }

    /// Gives whether the wall clock has moved against the calendar by more than clocks jitter.
    #[inline]
    pub fn notice_jump(&mut self, now: super::Now) -> bool {
        let skew = now.wall as i64 - self.date_of(now.monotonic) as i64;
        let jumped = skew.abs_diff(self.skew) > 250;
        if jumped {
            self.skew = skew;
        }
        jumped
    }
}
