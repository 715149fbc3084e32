//! A checkpoint is the whole durable state but for bodies and pages, and says where in the log a
//! recovery goes on. Segments are only ever freed by one.

use std::sync::Arc;

use super::disk::{FileName, Step};
use super::format::{CHECKSUM_LEN, FORMAT_VERSION, Op, verified};
use super::log::Spare;
use super::segment_reader::SegmentReader;
use super::{Store, StoreError};

const MAGIC: &[u8; 8] = b"WARREN\0\0";
const HEADER_LEN: usize = CHECKSUM_LEN + MAGIC.len() + 4;

#[derive(Clone, Debug, Default)]
pub(super) struct Checkpoints {
    pub logged_bytes: u64,
    /// What a checkpoint would free.
    pub dead_bytes: u64,
    last_len: u64,
    phase: Phase,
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

    pub(super) fn checkpoint_is_due(&self) -> bool {
        let checkpoints = &self.checkpoints;
        // The larger a checkpoint, the rarer, so that they stay a fixed share of the work.
        let interval = self.limits.checkpoint_bytes.max(8 * checkpoints.last_len);
        checkpoints.phase == Phase::Closing
            || checkpoints.logged_bytes.max(checkpoints.dead_bytes) >= interval
            || (checkpoints.dead_bytes > 0 && self.is_short_of_space())
    }

    /// Must follow steps that write and sync the whole log. Gives the segments that it frees.
    pub(super) fn write_checkpoint(&mut self, steps: &mut Vec<Step>) -> Vec<Spare> {
        let freed = self.logs.durable.take_dead();
        let clean = self.checkpoints.phase == Phase::Closing;
        let bytes = Arc::new(self.encode_checkpoint(clean));
        let last_len = bytes.len() as u64;
        let phase = if clean {
            Phase::WritingLast
        } else {
            Phase::Running
        };
        self.checkpoints = Checkpoints {
            logged_bytes: 0,
            dead_bytes: 0,
            last_len,
            phase,
        };
        let file = FileName::NextCheckpoint;
        steps.extend([
            Step::Create(file),
            // Twice, because nothing else could tell a repair what the queues were.
            Step::Write {
                file,
                offset: 0,
                bytes: bytes.clone(),
                streamed: false,
            },
            Step::Write {
                file,
                offset: last_len,
                bytes,
                streamed: false,
            },
            Step::Sync(file),
            Step::Rename {
                from: file,
                to: FileName::Checkpoint,
            },
            Step::SyncFolder,
        ]);
        freed
    }

    fn encode_checkpoint(&self, clean: bool) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.checkpoints.last_len as usize + 1024);
        out.extend_from_slice(&[0; CHECKSUM_LEN]);
        out.extend_from_slice(MAGIC);
        out.extend_from_slice(&FORMAT_VERSION.to_le_bytes());
        for (key, value) in self.definitions() {
            Op::Define { key, value }.write(&mut out);
        }
        for list in self.lists.iter().flatten().filter(|list| list.durable) {
            for entry in list
                .entries
                .iter()
                .filter(|e| e.address.is_durable() && !e.is_gap())
            {
                Op::Push(list.key, entry.without_payload()).write(&mut out);
            }
            for page in list.pages.iter().filter(|page| page.address.is_durable()) {
                Op::Seal(list.key, page.clone()).write(&mut out);
            }
            if list.doubt_below > 0 {
                Op::Doubt {
                    list: list.key,
                    below_seq: list.doubt_below,
                }
                .write(&mut out);
            }
            if list.exposed {
                Op::Expose(list.key).write(&mut out);
            }
        }
        for (&id, segment) in &self.logs.durable.segments {
            Op::Segment {
                id,
                size: segment.size,
            }
            .write(&mut out);
        }
        Op::Resume {
            at: self.logs.durable.head,
            clean,
        }
        .write(&mut out);
        let checksum = crc32fast::hash(&out[CHECKSUM_LEN..]);
        out[..CHECKSUM_LEN].copy_from_slice(&checksum.to_le_bytes());
        out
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
