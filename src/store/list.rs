//! One queue's (or one priority's) index: entries in memory, and pages of entries on disk.

use std::collections::VecDeque;
use std::ops::{AddAssign, Range, SubAssign};
use std::rc::Rc;

use super::format::{Address, CHECKSUM_LEN, SegmentId};
use super::gapped::{Gapped, Numbered};

/// An opaque record, shared by every list that holds it. Never empty.
pub type Payload = Rc<[u8]>;

/// The owner's name for a list. It outlives a restart, and is not reused while the store is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListKey(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListId(pub(super) u32);

/// A number of entries, and the sum of their sizes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub count: u64,
    pub size: u64,
}

impl Amount {
    #[inline]
    pub fn one(size: u32) -> Self {
        Self {
            count: 1,
            size: size.into(),
        }
    }
}

impl AddAssign for Amount {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.size += other.size;
    }
}

impl SubAssign for Amount {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        self.count -= other.count;
        self.size -= other.size;
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// Rises along the list, not always by one.
    pub seq: u64,
    pub address: Address,
    /// The payload's length; 0 marks the gap that a removed entry leaves.
    pub(super) len: u32,
    /// What the owner counts towards its limits.
    pub size: u32,
    /// The owner's own notes, readable without the payload.
    pub stamp: u64,
    /// `None` while it is only on disk.
    pub payload: Option<Payload>,
}

/// The size of an entry that was parked and not pushed.
pub(super) const PARKED: u32 = u32::MAX;

/// With a channel's 16, this is what an unacked delivery costs.
pub(super) const ENTRY_BYTES: usize = 48;
const _: () = assert!(size_of::<Entry>() <= ENTRY_BYTES);

impl Entry {
    #[inline]
    pub(super) fn is_gap(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub(super) fn stored_len(&self) -> usize {
        self.len as usize + CHECKSUM_LEN
    }

    /// The memory that its payload takes when loaded, with the allocation's overhead.
    #[inline]
    pub(super) fn loaded_bytes(&self) -> usize {
        self.len as usize + 32
    }

    #[inline]
    pub(super) fn cached_bytes(&self) -> usize {
        if self.payload.is_some() {
            self.loaded_bytes()
        } else {
            0
        }
    }

    #[inline]
    pub(super) fn without_payload(&self) -> Self {
        Self {
            payload: None,
            ..*self
        }
    }
}

impl Numbered for Entry {
    #[inline]
    fn number(&self) -> u64 {
        self.seq
    }

    #[inline]
    fn is_gap(&self) -> bool {
        Entry::is_gap(self)
    }

    fn gap(&self) -> Self {
        Self {
            len: 0,
            ..self.without_payload()
        }
    }
}

/// What is remembered of a run of entries that has gone to disk.
#[derive(Clone, Debug)]
pub(super) struct Page {
    pub first_seq: u64,
    pub last_seq: u64,
    pub address: Address,
    pub len: u32,
    pub all: Amount,
    pub durable: Amount,
    /// The bytes that it and its entries keep alive in each segment, so a purge need not read it.
    pub usage: Box<[(SegmentId, u64)]>,
}

impl Page {
    pub fn stored_len(&self) -> usize {
        self.len as usize + CHECKSUM_LEN
    }
}

/// What a list's owner is waiting for.
#[derive(Clone, Debug, Default)]
pub(super) struct Wanted {
    pub front_entries: bool,
    pub front_payloads: bool,
    pub taken: Vec<u64>,
    pub queued: bool,
    pub reading: bool,
}

#[derive(Clone, Debug)]
pub(super) struct List {
    pub key: ListKey,
    pub durable: bool,
    /// In order of `seq`: first those that were taken, then the fresh ones that are in no page.
    pub entries: Gapped<Entry>,
    /// How many of `entries` were taken, gaps included.
    pub taken: usize,
    pub pages: VecDeque<Page>,
    /// Not yet taken, in memory or in pages.
    pub fresh: Amount,
    pub cached_bytes: usize,
    pub exposed: bool,
    /// Entries before this may have been taken before a crash.
    pub doubt_below: u64,
    /// Something was taken or read since memory was last trimmed.
    pub active: bool,
    /// Taking this entry starts the next read, so that the reader need not wait for it.
    pub read_again_at: u64,
    pub wanted: Wanted,
}

impl List {
    pub fn new(key: ListKey, durable: bool) -> Self {
        Self {
            key,
            durable,
            entries: Gapped::default(),
            taken: 0,
            pages: VecDeque::new(),
            fresh: Amount::default(),
            cached_bytes: 0,
            exposed: false,
            doubt_below: 0,
            active: false,
            read_again_at: u64::MAX,
            wanted: Wanted::default(),
        }
    }

    /// The memory that trimming could give back.
    pub fn weight(&self) -> usize {
        self.cached_bytes + (self.entries.len() - self.taken) * ENTRY_BYTES
    }

    #[inline]
    pub fn front(&self) -> Option<&Entry> {
        let entry = self.entries.get(self.taken)?;
        self.pages
            .front()
            .is_none_or(|page| entry.seq < page.first_seq)
            .then_some(entry)
    }

    pub fn unused_seq(&self) -> u64 {
        let last_entry = self.entries.back().map(|entry| entry.seq);
        let last = last_entry.max(self.pages.back().map(|page| page.last_seq));
        last.map_or(0, |seq| seq + 1).max(self.doubt_below)
    }

    pub fn index_from(&self, seq: u64) -> usize {
        self.entries.index_from(seq)
    }

    /// The fresh entries that come before any page.
    pub fn front_run(&self) -> Range<usize> {
        let page = self.pages.front();
        self.taken..page.map_or(self.entries.len(), |page| self.index_from(page.first_seq))
    }

    #[inline]
    pub fn find(&self, seq: u64) -> Option<usize> {
        self.entries.find(seq)
    }

    pub fn find_page(&self, first_seq: u64) -> Option<usize> {
        self.pages
            .binary_search_by_key(&first_seq, |page| page.first_seq)
            .ok()
    }

    #[inline]
    pub fn remove_taken(&mut self, index: usize) -> Entry {
        debug_assert!(index < self.taken);
        let fresh = self.entries.len() - self.taken;
        let entry = self.entries.remove_at(index);
        self.taken = self.entries.len() - fresh;
        entry
    }

    /// Puts a page's entries where they belong, moving the shorter side of the deque.
    pub fn insert_run(&mut self, run: Vec<Entry>) {
        let Some(first) = run.first() else { return };
        let after = self.entries.len() - self.index_from(first.seq);
        self.entries.rotate_right(after);
        self.entries.extend(run);
        self.entries.rotate_left(after);
    }
}
