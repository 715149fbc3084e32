//! Keeps a long backlog out of the system's cache where that is dear. A virtual machine that has
//! given its free memory back can take several times as long to find pages as to write them to the
//! disk. Dropping those that are done with lets it use the same few again.

use std::collections::BTreeSet;
use std::fs::File;
use std::num::NonZeroU64;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::store::FileName;

/// Pages at hand are filled three to ten times as quickly.
const SLOW_BYTES_PER_SECOND: f64 = 700e6;
/// How much passes the cache by before it is tried again.
const BYTES_BETWEEN_TRIES: usize = 32 << 20;

#[derive(Debug, Default)]
pub(super) struct PageCache {
    bytes_until_try: usize,
    passed_by: BTreeSet<FileName>,
}

/// Unlike the time that passes, this leaves out other threads' turns.
pub(super) fn thread_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

impl PageCache {
    pub fn note_streamed(&mut self, name: FileName, len: usize, took: Duration) {
        if len as f64 / took.as_secs_f64() < SLOW_BYTES_PER_SECOND {
            self.bytes_until_try = BYTES_BETWEEN_TRIES;
        }
        self.bytes_until_try = self.bytes_until_try.saturating_sub(len);
        if self.bytes_until_try > 0 {
            self.passed_by.insert(name);
        }
    }

    pub fn forget(&mut self, name: FileName) {
        self.passed_by.remove(&name);
    }

    pub fn is_passed_by(&self, name: FileName) -> bool {
        self.passed_by.contains(&name)
    }
}

/// Drops the file's first `len` bytes, or all of it, as far as they are on the disk.
pub(super) fn drop_pages(file: &File, len: Option<NonZeroU64>) {
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(file, 0, len, rustix::fs::Advice::DontNeed).ok();
}
