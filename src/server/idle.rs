//! Waiting for sockets. A processor that has gone to sleep takes longer to wake than a quick client
//! takes to answer, so while answers keep coming that quickly the loop looks again instead.

use std::io;
use std::time::{Duration, Instant};

use mio::{Events, Poll};

use super::disk_threads::DiskLoad;

const SPIN_FOR_CLIENT: Duration = Duration::from_micros(80);
/// A quick disk syncs within this time, and would wake the processor twice for that.
const SPIN_FOR_SYNC: Duration = Duration::from_micros(300);
const MAX_BACKOFF: u32 = 256;

#[derive(Default)]
struct Backoff {
    /// How many waits are still to sleep at once. Each spin in vain doubles it, so slow traffic, a
    /// slow disk or a client that needs this very processor costs next to nothing.
    sleeps_left: u32,
    next: u32,
}

#[derive(Default)]
pub(super) struct Idler {
    for_client: Backoff,
    for_sync: Backoff,
    /// It has had nothing to do during the last brief sync.
    has_idled: bool,
}

impl Idler {
    /// Whether the loop is likely to spend the next brief sync looking for its end.
    pub fn polls_for_syncs(&mut self) -> bool {
        std::mem::take(&mut self.has_idled) && self.for_sync.sleeps_left == 0
    }

    pub fn wait(
        &mut self,
        poll: &mut Poll,
        events: &mut Events,
        timeout: Option<Duration>,
        disk: DiskLoad,
    ) -> io::Result<()> {
        let (backoff, spin) = match disk {
            _ if timeout == Some(Duration::ZERO) => return poll.poll(events, timeout),
            DiskLoad::Other => return poll.poll(events, timeout),
            DiskLoad::None => (&mut self.for_client, SPIN_FOR_CLIENT),
            DiskLoad::BriefSync => (&mut self.for_sync, SPIN_FOR_SYNC),
        };
        if backoff.sleeps_left > 0 {
            backoff.sleeps_left -= 1;
            return poll.poll(events, timeout);
        }
        let start = Instant::now();
        events.clear();
        while start.elapsed() < spin {
            if disk == DiskLoad::BriefSync {
                // The disk's thread may be waiting for this processor.
                std::thread::yield_now();
            }
            poll.poll(events, Some(Duration::ZERO))?;
            if !events.is_empty() {
                break;
            }
            self.has_idled |= disk == DiskLoad::BriefSync;
        }
        // Giving way may have cost more than the whole spin.
        if !events.is_empty() && start.elapsed() < spin {
            backoff.next /= 2;
            return Ok(());
        }
        backoff.sleeps_left = backoff.next;
        backoff.next = (2 * backoff.next + 1).min(MAX_BACKOFF);
        match events.is_empty() {
            true => poll.poll(events, timeout),
            false => Ok(()),
        }
    }
}
