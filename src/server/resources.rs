//! Watches memory and free disk space.

use std::fs;
use std::path::Path;

use super::{Folder, Options};
use crate::broker::Shortage;
use crate::engine::Millis;

const CHECK_INTERVAL: Millis = 100;
/// Below this size the process is left as it is.
const TRIM_FLOOR: u64 = 26 << 20;
/// A trim walks all that is free, so above this size it would hold clients up, and waits for a pause.
const BUSY_TRIM_CEILING: u64 = 128 << 20;
const PAUSE: Millis = 1500;

pub(super) struct Resources {
    memory_limit: u64,
    disk_free_limit: u64,
    shortage: Shortage,
    next_check: Millis,
    trim_above: u64,
    awaits_pause: bool,
    last_turn: Millis,
}

/// The least of the machine's memory and the limits of this process's cgroup and those above it.
fn available_memory() -> Option<u64> {
    let machine = fs::read_to_string("/proc/meminfo").ok()?;
    let machine: u64 = machine
        .strip_prefix("MemTotal:")?
        .split_whitespace()
        .next()?
        .parse()
        .ok()?;
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let paths = groups
        .lines()
        .filter_map(|line| line.splitn(3, ':').nth(2)?.strip_prefix('/'));
    let limits = paths
        .flat_map(|path| Path::new(path).ancestors())
        .flat_map(|group| {
            let files = [
                ("/sys/fs/cgroup", "memory.max"),
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            ];
            files.map(|(root, file)| {
                fs::read_to_string(Path::new(root).join(group).join(file))
                    .ok()?
                    .trim()
                    .parse()
                    .ok()
            })
        });
    limits.flatten().chain([machine * 1024]).min()
}

pub(super) fn memory_limit(options: &Options) -> u64 {
    options
        .memory_limit
        .or_else(|| Some(available_memory()? / 10 * 6))
        .unwrap_or(u64::MAX)
}

/// glibc keeps freed memory that lies below any in use, so without this a burst would leave the
/// process large, and an alarm might never lift.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn give_back_memory() {
    // SAFETY: `malloc_trim` takes no pointer, and may be called at any time from any thread.
    unsafe { libc::malloc_trim(0) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn give_back_memory() {}

/// glibc merges small freed blocks only when a large one is asked for. After a mass delete, doing
/// them all at once would hold clients up.
fn merge_freed_blocks() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(4096)));
}

impl Resources {
    pub fn new(options: &Options) -> Self {
        Self {
            memory_limit: memory_limit(options),
            disk_free_limit: options.disk_free_limit,
            shortage: Shortage::default(),
            next_check: 0,
            trim_above: TRIM_FLOOR,
            awaits_pause: false,
            last_turn: 0,
        }
    }

    /// An idle broker is woken for a check only while something is short, or once for a trim.
    pub fn deadline(&self) -> Option<Millis> {
        let short = (self.shortage != Shortage::default()).then_some(self.next_check);
        short.or(self.awaits_pause.then_some(self.last_turn + PAUSE))
    }

    /// Gives the shortage if it has changed.
    pub fn check(&mut self, now: Millis, folder: &Folder) -> Option<Shortage> {
        let has_paused = now >= std::mem::replace(&mut self.last_turn, now) + PAUSE;
        if now < self.next_check {
            return None;
        }
        self.next_check = now + CHECK_INTERVAL;
        merge_freed_blocks();
        let resident = || memory_stats::memory_stats().map(|stats| stats.physical_mem as u64);
        let mut size = resident();
        let exceeds = |bytes: u64| size.is_some_and(|size| size > bytes);
        let is_due = exceeds(self.trim_above.min(self.memory_limit));
        let can_wait = exceeds(BUSY_TRIM_CEILING) && !exceeds(self.memory_limit);
        self.awaits_pause = is_due && can_wait && !(self.awaits_pause && has_paused);
        if is_due && !self.awaits_pause {
            give_back_memory();
            size = resident();
            self.trim_above = size.map_or(0, |size| size + size / 8).max(TRIM_FLOOR);
        }
        // What was needed once must not excuse waste for ever.
        self.trim_above = (self.trim_above - self.trim_above / 64).max(TRIM_FLOOR);
        let shortage = Shortage {
            memory: size.map_or(self.shortage.memory, |size| size > self.memory_limit),
            disk: folder
                .free_bytes()
                .is_ok_and(|free| free < self.disk_free_limit),
        };
        (std::mem::replace(&mut self.shortage, shortage) != shortage).then_some(shortage)
    }
}
