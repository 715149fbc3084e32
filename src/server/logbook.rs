//! Writes to the log what the broker has to tell its operator.

use std::fmt::Display;

use crate::broker::Broker;
use crate::engine::Millis;

const THROTTLE_INTERVAL: Millis = 10_000;

/// For what may go wrong thousands of times a second.
#[derive(Default)]
pub(super) struct Throttle {
    quiet_until: Option<Millis>,
}

impl Throttle {
    /// Asks for the line only if one may be written.
    pub fn warn<T: Display>(&mut self, now: Millis, line: impl FnOnce() -> Option<T>) {
        if self.quiet_until.is_none_or(|until| until <= now) {
            let written = line().inspect(|line| tracing::warn!("{line}"));
            self.quiet_until = written.map(|_| now + THROTTLE_INTERVAL);
        }
    }
}

#[derive(Default)]
pub(super) struct Logbook {
    alarm_logged: bool,
    dropped_dead_letters: Throttle,
}

impl Logbook {
    /// When something that was held back may be due.
    pub fn deadline(&self) -> Option<Millis> {
        self.dropped_dead_letters.quiet_until
    }

    pub fn write(&mut self, broker: &mut Broker, now: Millis) {
        for note in broker.take_notes() {
            if note.is_problem {
                tracing::warn!("{note}")
            } else {
                tracing::debug!("{note}")
            }
        }
        if broker.is_stopped() {
            self.dropped_dead_letters = Throttle::default();
        }
        self.dropped_dead_letters
            .warn(now, || broker.take_dropped_dead_letters());
        let alarm = broker.alarm();
        match (
            alarm,
            std::mem::replace(&mut self.alarm_logged, alarm.is_some()),
        ) {
            (Some(reason), false) => tracing::warn!("publishers are blocked: {reason}"),
            (None, true) => tracing::info!("publishers may go on"),
            _ => {}
        }
    }
}
