//! When to write and when to sync. Each log has one change in flight, and whatever arrives
//! meanwhile shares the next.

use std::io::ErrorKind;

use super::disk::{DiskRequest, FailedStep, FileName, Step};
use super::format::{Address, BlockHeader, SegmentId};
use super::log::Spare;
use super::{Store, StoreError};

/// How long what nobody is waiting for may stay unsynced.
const SYNC_DELAY_MS: u64 = 100;
const FULL_DISK_RETRY_MS: u64 = 500;

/// Stands for everything that was changed before it was issued.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

#[derive(Clone, Debug, Default)]
pub(super) struct Writes {
    /// The spill log's change, then the durable log's.
    changes: [Option<Change>; 2],
    /// How many durable changes have been started.
    started: u64,
    synced: Ticket,
    synced_to: Address,
    sync_wanted: bool,
    sync_at_ms: Option<u64>,
    unsynced_files: Vec<SegmentId>,
    unsynced_folder: bool,
    unsynced_bytes: usize,
    /// Operations were written, and no later block says that they were synced.
    unattested: bool,
    reserve: Reserve,
    /// How large the logs were when the disk was found full.
    bytes_when_full: u64,
    disk_low: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Reserve {
    #[default]
    NotYetMade,
    Held,
    /// The disk has been full. Making the reserve again is the test of whether it still is.
    Spent {
        retry_at_ms: u64,
    },
}

#[derive(Clone, Debug, Default)]
struct Change {
    steps: Vec<Step>,
    /// Set while it waits for room on the disk.
    retry_at_ms: Option<u64>,
    syncs: Option<(Ticket, Address)>,
    /// Set if it writes a checkpoint: the segments that are then no longer needed.
    frees: Option<Vec<Spare>>,
    /// It was asked for during a stop, which must not wait for room for ever.
    is_last_try: bool,
}

impl Writes {
    /// Starts with the checkpoint that names the new segment: a recovery would not look there
    /// without it, so nothing may be written before.
    pub fn starting_with(
        checkpoint: Vec<Step>,
        frees: Option<Vec<Spare>>,
        synced_to: Address,
    ) -> Self {
        let change = Change {
            steps: checkpoint,
            retry_at_ms: Some(0),
            frees,
            ..Change::default()
        };
        Self {
            changes: [None, Some(change)],
            synced_to,
            ..Self::default()
        }
    }

    pub fn is_short_of_space(&self) -> bool {
        self.disk_low || matches!(self.reserve, Reserve::Spent { .. })
    }
}

impl Store {
    /// Asks for a sync of everything changed so far.
    #[inline]
    pub fn sync(&mut self) -> Ticket {
        self.writes.sync_wanted = true;
        Ticket(self.writes.started + 1)
    }

    #[inline]
    pub fn is_synced(&self, ticket: Ticket) -> bool {
        ticket <= self.writes.synced
    }

    #[inline]
    pub fn is_unsynced(&self, address: Address) -> bool {
        address.is_durable() && address >= self.writes.synced_to
    }

    /// Whether publishers should wait for the disk to catch up.
    #[inline]
    pub fn is_congested(&self) -> bool {
        self.logs.unwritten_bytes() > self.limits.unwritten_bytes
    }

    /// Whether the owner may keep a payload that no publisher is being held back for. On a full
    /// disk these get part of the reserve; the rest is for what gives space back.
    #[inline]
    pub fn has_room(&self) -> bool {
        let unwritten = self.logs.unwritten_bytes();
        unwritten <= 2 * self.limits.unwritten_bytes
            && (!matches!(self.writes.reserve, Reserve::Spent { .. })
                || self.logs.bytes() + (unwritten as u64)
                    < self.writes.bytes_when_full + self.limits.reserve_bytes / 8 * 3)
    }

    pub fn is_short_of_space(&self) -> bool {
        self.writes.is_short_of_space()
    }

    /// While the disk is low, space is given back as soon as it can be.
    pub fn set_disk_low(&mut self, low: bool) {
        self.writes.disk_low = low;
        self.logs.segment_died |= low;
    }

    /// When [`Self::poll_disk`] will next have work, if nothing else happens.
    pub fn deadline_ms(&self) -> Option<u64> {
        let writes = &self.writes;
        let retries = writes
            .changes
            .iter()
            .flatten()
            .filter_map(|change| change.retry_at_ms);
        let reserve = match writes.reserve {
            Reserve::Spent { retry_at_ms } => Some(retry_at_ms),
            _ => None,
        };
        let checkpoint = self.checkpoints.is_under_way().then_some(0);
        let idle = [writes.sync_at_ms, reserve, checkpoint]
            .into_iter()
            .flatten();
        retries
            .chain(idle.filter(|_| writes.changes[1].is_none()))
            .chain(self.compaction.paused.then_some(0))
            .min()
            .filter(|_| self.failure.is_none() && !self.is_closed())
    }

    #[inline]
    pub(super) fn start_sync_timer(&mut self, now_ms: u64) {
        if self.logs.durable.unwritten_bytes() > 0 || self.writes.unattested {
            self.writes.sync_at_ms.get_or_insert(now_ms + SYNC_DELAY_MS);
        }
    }

    pub(super) fn next_change(&mut self, now_ms: u64) -> Option<DiskRequest> {
        if std::mem::take(&mut self.logs.segment_died) {
            let dead = self.logs.spill.take_dead();
            self.logs.spill.spares.extend(dead);
            self.checkpoints.dead_bytes = self.logs.durable.dead_bytes();
            self.consider_compaction(true);
            self.consider_compaction(false);
        }
        self.advance_snapshot();
        for durable in [true, false] {
            let slot = usize::from(durable);
            let change = match self.writes.changes[slot].take_if(|change| {
                change
                    .retry_at_ms
                    .take_if(|retry_at| *retry_at <= now_ms)
                    .is_some()
            }) {
                None if self.writes.changes[slot].is_some() => None,
                None if durable => self.durable_change(now_ms),
                None => self.spill_change(),
                retry => retry,
            };
            if let Some(mut change) = change {
                change.is_last_try = self.checkpoints.is_closing();
                let steps = change.steps.clone();
                self.writes.changes[slot] = Some(change);
                return Some(DiskRequest::Change { durable, steps });
            }
        }
        None
    }

    /// A write smaller than this waits for more, unless a sync is due.
    fn batch_bytes(&self) -> usize {
        (self.limits.unwritten_bytes / 8).min(self.limits.segment_bytes as usize / 4)
    }

    fn remove_extra_spares(&mut self, durable: bool) -> Vec<Step> {
        let keep = if self.is_short_of_space() {
            0
        } else {
            self.limits.spare_segments
        };
        let spares = &mut self.logs.get_mut(durable).spares;
        // A few at a time, as a sync may be waiting behind them.
        let extra = spares.len().saturating_sub(keep).min(4);
        spares
            .drain(..extra)
            .map(|spare| Step::Remove(spare.file))
            .collect()
    }

    fn spill_change(&mut self) -> Option<Change> {
        let mut steps = self.remove_extra_spares(false);
        if self.logs.spill.unwritten_bytes() >= self.batch_bytes() {
            self.logs
                .spill
                .write_block(Address::NONE, &self.limits, &mut steps);
        }
        (!steps.is_empty()).then(|| Change {
            steps,
            ..Change::default()
        })
    }

    fn durable_change(&mut self, now_ms: u64) -> Option<Change> {
        if self.checkpoints.is_closed() {
            return None;
        }
        let checkpoint = self.checkpoint_is_ready();
        let timer = self.writes.sync_at_ms.is_some_and(|at| at <= now_ms);
        let sync = checkpoint
            || timer
            || self.writes.sync_wanted
            || self.writes.unsynced_bytes >= self.limits.segment_bytes as usize;
        if !sync && self.logs.durable.unwritten_bytes() < self.batch_bytes() {
            return self.housekeeping(now_ms);
        }
        let mut change = Change {
            steps: self.remove_extra_spares(true),
            ..Change::default()
        };
        self.write_durable_block(timer, &mut change.steps);
        let writes = &mut self.writes;
        if sync {
            change.steps.extend(
                writes
                    .unsynced_files
                    .drain(..)
                    .map(|id| Step::Sync(id.file())),
            );
            change
                .steps
                .extend(std::mem::take(&mut writes.unsynced_folder).then_some(Step::SyncFolder));
            writes.started += 1;
            change.syncs = Some((Ticket(writes.started), self.logs.durable.head));
            (writes.sync_wanted, writes.sync_at_ms, writes.unsynced_bytes) = (false, None, 0);
        }
        if checkpoint {
            // The next sync of the log waits for this much of it.
            let most = self.limits.segment_bytes / 4;
            change.frees = self.write_checkpoint(&mut change.steps, most.into());
        }
        Some(change)
    }

    fn write_durable_block(&mut self, timer: bool, steps: &mut Vec<Step>) {
        let (writes, log) = (&mut self.writes, &mut self.logs.durable);
        if timer && writes.unattested {
            // Even an empty block will do to tell damage in the last one from a torn write.
            log.open_block();
        }
        let (at, len) = (log.head, log.unwritten_bytes());
        if len == 0 {
            return;
        }
        writes.unattested = len > BlockHeader::LEN || writes.synced_to < at;
        writes.unsynced_bytes += len;
        writes.unsynced_folder |= at.offset() == 0;
        if writes.unsynced_files.last() != Some(&at.segment()) {
            writes.unsynced_files.push(at.segment());
        }
        self.checkpoints.logged_bytes += len as u64;
        log.write_block(writes.synced_to, &self.limits, steps);
        // Segments can also grow sparse without any dying, which the timer is the occasion to see.
        self.logs.segment_died |= log.head.offset() == 0 || timer;
    }

    fn housekeeping(&mut self, now_ms: u64) -> Option<Change> {
        let mut steps = self.remove_extra_spares(true);
        let reserve_due = match &mut self.writes.reserve {
            Reserve::NotYetMade => self.limits.reserve_bytes > 0,
            Reserve::Held => false,
            Reserve::Spent { retry_at_ms } => *retry_at_ms <= now_ms,
        };
        if reserve_due {
            steps.push(Step::Reserve {
                bytes: self.limits.reserve_bytes,
            });
        }
        (!steps.is_empty()).then(|| Change {
            steps,
            ..Change::default()
        })
    }

    pub(super) fn finish_change(
        &mut self,
        now_ms: u64,
        durable: bool,
        failure: Option<FailedStep>,
    ) -> Result<(), StoreError> {
        let change = self.writes.changes[usize::from(durable)].take();
        let change = change.expect("each change completes once");
        if let Some(failure) = failure {
            return self.recover_space(now_ms, durable, change, failure);
        }
        let other_waits = self
            .writes
            .changes
            .iter()
            .flatten()
            .any(|other| other.retry_at_ms.is_some());
        if matches!(change.steps.last(), Some(Step::Reserve { .. })) {
            let spent = Reserve::Spent {
                retry_at_ms: now_ms + FULL_DISK_RETRY_MS,
            };
            self.writes.reserve = if other_waits { spent } else { Reserve::Held };
        }
        drop(change.steps);
        self.logs.get_mut(durable).finish_write(&self.limits);
        self.logs.segment_died |= !durable && self.logs.spill.head.offset() == 0;
        if let Some((ticket, to)) = change.syncs {
            (self.writes.synced, self.writes.synced_to) = (ticket, to);
        }
        if let Some(freed) = change.frees {
            self.logs.durable.spares.extend(freed);
            self.checkpoints.finish();
            self.logs.segment_died = true;
        }
        Ok(())
    }

    /// A write that found the disk full can be made again. Nothing else can: after a failed sync,
    /// the system may have dropped the data and yet report the next sync as done.
    fn recover_space(
        &mut self,
        now_ms: u64,
        durable: bool,
        mut change: Change,
        failure: FailedStep,
    ) -> Result<(), StoreError> {
        let step = &change.steps[failure.index];
        let full = matches!(
            failure.kind,
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
        );
        if !full || matches!(step, Step::Sync(_) | Step::SyncFolder) {
            return Err(StoreError::Disk(failure.message));
        }
        let later = now_ms + FULL_DISK_RETRY_MS;
        let before = std::mem::replace(
            &mut self.writes.reserve,
            Reserve::Spent { retry_at_ms: later },
        );
        self.logs.segment_died = true;
        let was_spent = matches!(before, Reserve::Spent { .. });
        if !was_spent {
            self.writes.bytes_when_full = self.logs.bytes();
        }
        if matches!(step, Step::Reserve { .. }) {
            return Ok(());
        }
        let spares = self
            .logs
            .durable
            .spares
            .drain(..)
            .chain(self.logs.spill.spares.drain(..));
        let mut files: Vec<FileName> = spares.map(|spare| spare.file).collect();
        let helps = !files.is_empty() || !was_spent;
        if !helps && durable && change.is_last_try {
            return Err(StoreError::Disk(
                "it is too full for a clean stop; what was confirmed is safe".into(),
            ));
        }
        files.push(FileName::Reserve);
        change
            .steps
            .splice(..failure.index, files.into_iter().map(Step::Remove));
        change.retry_at_ms = Some(if helps { now_ms } else { later });
        self.writes.changes[usize::from(durable)] = Some(change);
        Ok(())
    }
}
