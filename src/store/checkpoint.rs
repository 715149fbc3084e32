//! A checkpoint is the whole durable state but for bodies and pages, and says where in the log a
//! recovery goes on. Segments are only ever freed by one.

use std::collections::VecDeque;
use std::sync::Arc;

use super::disk::{FileName, Step};
use super::format::{CHECKSUM_LEN, FORMAT_VERSION, verified};
use super::log::Spare;
use super::segment_reader::SegmentReader;
use super::snapshot::{MAGIC, Snapshot};
use super::{Store, StoreError};

const HEADER_LEN: usize = CHECKSUM_LEN + MAGIC.len() + 4;
/// A slice of a snapshot covers one entry for so many bytes of a segment.
const SEGMENT_BYTES_PER_ENTRY: u32 = 512;

#[derive(Clone, Debug, Default)]
pub(super) struct Checkpoints {
    pub logged_bytes: u64,
    /// What a checkpoint would free.
    pub dead_bytes: u64,
    last_len: u64,
    phase: Phase,
    snapshot: Option<Snapshot>,
    /// The pieces of a finished snapshot that are still to be written, and where the next one goes.
    unwritten: VecDeque<Arc<Vec<u8>>>,
    written_bytes: u64,
    /// What was dead when the snapshot began. What has died since, it may still refer to.
    freed: Vec<Spare>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Running,
    Closing,
    WritingLast,
    Closed,
}

impl Checkpoints {
    pub fn is_closing(&self) -> bool {
        self.phase != Phase::Running
    }

    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    pub fn is_under_way(&self) -> bool {
        self.snapshot.is_some() || !self.unwritten.is_empty()
    }

    pub fn finish(&mut self) {
        if self.phase == Phase::WritingLast {
            self.phase = Phase::Closed;
        }
    }
}

impl Store {
    /// Asks for a last checkpoint, which says that the stop was clean.
    pub fn close(&mut self) {
        if self.checkpoints.phase == Phase::Running {
            self.checkpoints.phase = Phase::Closing;
        }
    }

    pub fn is_closed(&self) -> bool {
        self.checkpoints.is_closed()
    }

    /// Begins a checkpoint if one is due. Gives whether there is one to write.
    pub(super) fn checkpoint_is_ready(&mut self) -> bool {
        let checkpoints = &self.checkpoints;
        // The larger a checkpoint, the rarer, so that they stay a fixed share of the work.
        let interval = self.limits.checkpoint_bytes.max(8 * checkpoints.last_len);
        let is_due = checkpoints.logged_bytes.max(checkpoints.dead_bytes) >= interval
            || (checkpoints.dead_bytes > 0 && self.is_short_of_space());
        if checkpoints.is_closing() {
            self.take_snapshot();
        } else if is_due && !checkpoints.is_under_way() {
            self.start_snapshot();
            self.advance_snapshot();
        }
        let checkpoints = &self.checkpoints;
        (checkpoints.snapshot.as_ref()).is_some_and(Snapshot::is_whole)
            || !checkpoints.unwritten.is_empty()
    }

    fn start_snapshot(&mut self) {
        let log = &mut self.logs.durable;
        self.checkpoints.freed.extend(log.take_dead());
        self.checkpoints.snapshot = Some(Snapshot::start(log));
    }

    /// Afresh and in one step, so that it also has the changes that are not logged.
    pub(super) fn take_snapshot(&mut self) {
        self.start_snapshot();
        self.advance_snapshot_by(usize::MAX);
    }

    pub(super) fn advance_snapshot(&mut self) {
        let room = self.limits.segment_bytes / SEGMENT_BYTES_PER_ENTRY;
        self.advance_snapshot_by(room.max(4) as usize);
    }

    fn advance_snapshot_by(&mut self, room: usize) {
        if let Some(mut snapshot) = self.checkpoints.snapshot.take() {
            snapshot.advance(self, room);
            self.checkpoints.snapshot = Some(snapshot);
        }
    }

    /// Adds the steps that write about `most` more bytes of it. They must follow steps that write
    /// and sync the whole log. With the last of them, gives the segments that it frees.
    pub(super) fn write_checkpoint(
        &mut self,
        steps: &mut Vec<Step>,
        most: u64,
    ) -> Option<Vec<Spare>> {
        let (checkpoints, file) = (&mut self.checkpoints, FileName::NextCheckpoint);
        let clean = checkpoints.phase == Phase::Closing;
        if let Some(snapshot) = checkpoints.snapshot.take() {
            let pieces = snapshot.finish(&mut self.logs.durable, clean);
            checkpoints.last_len = pieces.iter().map(|piece| piece.len() as u64).sum();
            // Twice, because nothing else could tell a repair what the queues were.
            checkpoints.unwritten = pieces.iter().chain(&pieces).cloned().collect();
            (checkpoints.written_bytes, checkpoints.logged_bytes) = (0, 0);
            steps.push(Step::Create(file));
        }
        let start = checkpoints.written_bytes;
        while (clean || checkpoints.written_bytes - start < most)
            && let Some(bytes) = checkpoints.unwritten.pop_front()
        {
            let offset = checkpoints.written_bytes;
            checkpoints.written_bytes += bytes.len() as u64;
            steps.push(Step::Write {
                file,
                offset,
                bytes,
                streamed: false,
            });
        }
        steps.push(Step::Sync(file));
        if !checkpoints.unwritten.is_empty() {
            return None;
        }
        if clean {
            checkpoints.phase = Phase::WritingLast;
        }
        let to = FileName::Checkpoint;
        steps.extend([Step::Rename { from: file, to }, Step::SyncFolder]);
        checkpoints.dead_bytes = 0;
        Some(std::mem::take(&mut checkpoints.freed))
    }
}

/// The operations in one of the checkpoint's two copies.
pub(super) fn read_copy(reader: &mut SegmentReader<'_>, copy: u64) -> Result<Vec<u8>, StoreError> {
    let file = FileName::Checkpoint;
    let damaged = |offset, problem: &str| StoreError::Damaged {
        file,
        offset,
        problem: problem.into(),
    };
    let len = reader
        .files
        .get(&file)
        .ok_or_else(|| damaged(0, "the file is missing"))?
        / 2;
    let (offset, mut bytes) = (len * copy, vec![0; len as usize]);
    reader
        .disk
        .read(file, offset, &mut bytes)
        .map_err(|error| damaged(offset, &error.to_string()))?;
    let header = bytes
        .get_mut(CHECKSUM_LEN..)
        .filter(|rest| rest.starts_with(MAGIC));
    let field = header.and_then(|rest| rest[MAGIC.len()..].first_chunk_mut());
    let version = field
        .map(|field| u32::from_le_bytes(std::mem::replace(field, FORMAT_VERSION.to_le_bytes())));
    // If it passes its checksum with this version put in, another number there is only damage.
    match (version, verified(&bytes)) {
        (Some(FORMAT_VERSION), Some(_)) => Ok(bytes.split_off(HEADER_LEN)),
        (Some(version), None) if version > FORMAT_VERSION => {
            Err(StoreError::NewerFormat { version })
        }
        _ => Err(damaged(offset, "it fails its checksum")),
    }
}
