//! The real clocks.

use std::time::{Instant, SystemTime};

use crate::engine::Now;

pub(super) struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn now(&self) -> Now {
        let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Now {
            monotonic: self.0.elapsed().as_millis() as u64,
            wall: wall.as_millis() as u64,
        }
    }
}
