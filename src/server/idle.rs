//! Waiting for sockets. A processor that has gone to sleep takes longer to wake than a quick client
//! takes to answer, so while answers keep coming that quickly the loop looks again instead.

use std::io;
use std::time::{Duration, Instant};

use mio::{Events, Poll};

const SPIN: Duration = Duration::from_micros(60);
const MAX_BACKOFF: u32 = 256;

#[derive(Default)]
pub(super) struct Idler {
    /// How many waits are still to sleep at once. Each spin in vain doubles it, so slow traffic,
    /// or a client that needs this very processor, costs next to nothing.
    sleeps_left: u32,
    backoff: u32,
}

impl Idler {
    pub fn wait(
        &mut self,
        poll: &mut Poll,
        events: &mut Events,
        timeout: Option<Duration>,
        may_spin: bool,
    ) -> io::Result<()> {
        if timeout == Some(Duration::ZERO) || !may_spin {
            return poll.poll(events, timeout);
        }
        if self.sleeps_left > 0 {
            self.sleeps_left -= 1;
            return poll.poll(events, timeout);
        }
        let start = Instant::now();
        while start.elapsed() < SPIN {
            poll.poll(events, Some(Duration::ZERO))?;
            if !events.is_empty() {
                self.backoff /= 2;
                return Ok(());
            }
        }
        self.sleeps_left = self.backoff;
        self.backoff = (2 * self.backoff + 1).min(MAX_BACKOFF);
        poll.poll(events, timeout)
    }
}
