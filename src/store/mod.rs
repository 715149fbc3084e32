//! The log, the lists' indexes, recovery and compaction, over opaque records. The store asks for
//! disk work and never does it.
//!
//! Everything changed between two calls of `poll_disk` goes into one block, so whatever one call
//! of the engine does survives a crash whole or not at all.

mod checkpoint;
mod compaction;
mod disk;
mod error;
mod format;
mod gapped;
mod limits;
mod list;
mod lists;
mod log;
mod reads;
mod recovery;
mod salvage;
mod segment_reader;
mod sim_disk;
mod snapshot;
mod window;
mod writes;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use disk::{Disk, DiskCompletion, DiskRequest, Extent, FailedStep, FileName, Step};
pub use error::StoreError;
pub(crate) use format::Address;
pub use format::FORMAT_VERSION;
pub(crate) use gapped::{Gapped, Numbered};
pub use limits::Limits;
pub(crate) use list::{Amount, Entry, ListId, ListKey, Payload};
pub(crate) use salvage::Salvage;
pub use sim_disk::SimDisk;
pub use writes::Ticket;

use format::Op;

type Catalog = BTreeMap<Rc<[u8]>, Rc<[u8]>>;

#[derive(Clone, Debug)]
pub(crate) struct Store {
    limits: Limits,
    logs: log::Logs,
    /// Small durable values under keys of the owner's choosing.
    catalog: Catalog,
    lists: Vec<Option<list::List>>,
    free_lists: Vec<ListId>,
    window: window::Window,
    reads: reads::Reads,
    writes: writes::Writes,
    checkpoints: checkpoint::Checkpoints,
    compaction: compaction::Compaction,
    failure: Option<StoreError>,
}

impl Store {
    /// A copy that shares the bytes, for an owner that changes the store while it reads.
    pub fn definitions_snapshot(&self) -> Catalog {
        self.catalog.clone()
    }

    /// Gives whether anything changed.
    pub fn define(&mut self, key: &[u8], value: &[u8]) -> bool {
        let changed = self.catalog.get(key).is_none_or(|old| **old != *value);
        if changed {
            self.logs.durable.append(&Op::Define { key, value });
            self.catalog.insert(key.into(), value.into());
        }
        changed
    }

    pub fn undefine(&mut self, key: &[u8]) -> bool {
        let removed = self.catalog.remove(key).is_some();
        if removed {
            self.logs.durable.append(&Op::Undefine { key });
        }
        removed
    }

    /// Grows with each durable change, until the next call of [`Self::poll_disk`].
    pub fn change_mark(&self) -> usize {
        self.logs.durable.unwritten_bytes()
    }

    /// Call between operations, and after using what a completion has loaded.
    #[inline]
    pub fn tidy(&mut self, now_ms: u64) {
        self.trim_if_due();
        self.start_sync_timer(now_ms);
    }

    pub fn poll_disk(&mut self, now_ms: u64) -> Option<DiskRequest> {
        if self.failure.is_some() {
            return None;
        }
        self.next_read()
            .or_else(|| self.next_change(now_ms))
            .or_else(|| self.next_compaction_read())
    }

    /// Gives the list, if any, whose owner should look at it again.
    pub fn handle_disk(&mut self, now_ms: u64, done: DiskCompletion) -> Option<ListKey> {
        let outcome = match done {
            DiskCompletion::Change { durable, failure } => {
                self.finish_change(now_ms, durable, failure).map(|()| None)
            }
            DiskCompletion::Read {
                id,
                buffer,
                failure,
            } => self.finish_read(id, buffer, failure),
        };
        outcome.unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            None
        })
    }

    /// Once this is set, the store does no more disk work and syncs nothing.
    pub fn failure(&self) -> Option<&StoreError> {
        self.failure.as_ref()
    }
}
