//! Reads a data folder that may be damaged, and writes what is intact to a new one.
//!
//! The segments are copied as they are, so bodies stay shared. A new checkpoint leaves out what was
//! lost, and each damaged stretch gets a header that lets a start step over it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::checkpoint::read_copy;
use super::disk::{Disk, DiskRequest, Step};
use super::format::{Address, BlockHeader, Op, SegmentId, verified};
use super::list::{Entry, ListKey, PARKED};
use super::recovery::{Recovered, RecoveredList, read_page};
use super::segment_reader::SegmentReader;
use super::{Catalog, Limits, Store, StoreError};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Survivors {
    pub intact: u64,
    pub lost: u64,
}

pub(crate) struct Salvage<'a> {
    reader: SegmentReader<'a>,
    state: Recovered,
    /// Where the blocks fail their checksums: for each start, the end.
    damaged: BTreeMap<Address, u32>,
    pub problems: Vec<StoreError>,
    /// Some changes could not be read, so there is no telling what they were.
    pub changes_lost: bool,
    pub lists: BTreeMap<ListKey, Survivors>,
}

impl<'a> Salvage<'a> {
    /// Changes nothing on the disk.
    pub fn read(disk: &'a mut dyn Disk) -> Result<Self, StoreError> {
        let mut salvage = Self {
            reader: SegmentReader::new(disk)?,
            state: Recovered::default(),
            damaged: BTreeMap::new(),
            problems: Vec::new(),
            changes_lost: false,
            lists: BTreeMap::new(),
        };
        salvage.read_checkpoint()?;
        for (id, size) in salvage.state.sizes.clone() {
            salvage.verify(id, size)?;
        }
        salvage.replay()?;
        for (key, mut list) in std::mem::take(&mut salvage.state.lists) {
            let survivors = salvage.sift(&mut list)?;
            salvage.lists.insert(key, survivors);
            salvage.state.lists.insert(key, list);
        }
        Ok(salvage)
    }

    pub fn catalog(&mut self) -> &mut Catalog {
        &mut self.state.catalog
    }

    fn read_checkpoint(&mut self) -> Result<(), StoreError> {
        let mut intact = None;
        for copy in [0, 1] {
            match read_copy(&mut self.reader, copy) {
                Ok(ops) => intact = Some(ops),
                Err(newer @ StoreError::NewerFormat { .. }) => return Err(newer),
                Err(problem) => self.problems.push(problem),
            }
        }
        self.problems.dedup();
        match intact {
            Some(ops) => self
                .problems
                .extend(self.state.apply_all(&ops, &mut self.reader).err()),
            None => {
                let oldest = self.reader.segments().next();
                self.state.resume_at = oldest.map_or(Address::NONE, |(id, _)| Address::new(id, 0));
                self.changes_lost = true;
            }
        }
        Ok(())
    }

    fn verify(&mut self, id: SegmentId, size: u32) -> Result<(), StoreError> {
        let (mut at, end, mut block) = (Address::new(id, 0), Address::new(id, size), Vec::new());
        while at < end {
            at = match self.reader.block(at, &mut block)? {
                Some(header) => header.next(),
                None => {
                    let next = self
                        .reader
                        .search(at)?
                        .map_or(end, |header| header.at.min(end));
                    self.note_damage(at, next.offset());
                    next
                }
            };
        }
        Ok(())
    }

    fn note_damage(&mut self, at: Address, end: u32) {
        self.problems.push(self.reader.bad_block(at));
        self.damaged.insert(at, end);
    }

    /// Goes on past damage, and like a start ends at a torn tail.
    fn replay(&mut self) -> Result<(), StoreError> {
        loop {
            if let Err(problem) = self.state.replay(&mut self.reader) {
                // A disk that cannot be read would fail at the same place for ever.
                self.reader.block(self.state.resume_at, &mut Vec::new())?;
                self.problems.push(problem);
                continue;
            }
            let at = self.state.resume_at;
            let go_on = self.changes_lost || self.reader.was_synced(at)?;
            let Some(next) = self.reader.search(at)?.filter(|_| go_on) else {
                return Ok(());
            };
            let end = match self.reader.files.get(&at.segment().file()) {
                _ if next.at.segment() == at.segment() => next.at.offset(),
                len => len.map_or(0, |&len| len as u32).max(at.offset()),
            };
            self.note_damage(at, end);
            self.state.sizes.insert(at.segment(), end);
            self.rescue(at, end)?;
            self.changes_lost = true;
            self.state.resume_at = match next.at.offset() {
                1.. if next.at.segment() != at.segment() => Address::new(next.at.segment(), 0),
                _ => next.at,
            };
        }
    }

    /// Takes the messages out of a damaged block, as far as it can still be followed. They have
    /// checksums of their own, which nothing else in it has. A parked entry is left, as it means
    /// nothing without its stamp.
    fn rescue(&mut self, at: Address, end: u32) -> Result<(), StoreError> {
        let mut bytes = Vec::new();
        self.reader
            .read(at, (end - at.offset()) as usize, &mut bytes)?;
        let mut ops = bytes.get(BlockHeader::LEN..).unwrap_or_default();
        while let Some(op) = Op::read(&mut ops) {
            if let Op::Push(key, entry) = op
                && entry.size != PARKED
                && (at..Address::new(at.segment(), end)).contains(&entry.address)
            {
                let list = self.state.lists.entry(key).or_default();
                list.entries.entry(entry.seq).or_insert(entry);
            }
        }
        Ok(())
    }

    fn is_undamaged(&self, start: Address, len: usize) -> bool {
        let (id, end) = (start.segment(), u64::from(start.offset()) + len as u64);
        self.state
            .sizes
            .get(&id)
            .is_some_and(|&size| end <= size.into())
            && {
                let before = self
                    .damaged
                    .range(Address::new(id, 0)..Address::new(id, end as u32));
                before
                    .last()
                    .is_none_or(|(_, &until)| until <= start.offset())
            }
    }

    fn is_intact(&mut self, entry: &Entry) -> Result<bool, StoreError> {
        let (at, len, mut bytes) = (entry.address, entry.stored_len(), Vec::new());
        Ok(!entry.is_gap()
            && at.is_durable()
            && (self.is_undamaged(at, len)
                || (self.reader.read(at, len, &mut bytes)? && verified(&bytes).is_some())))
    }

    /// Takes out what is damaged. A page stays only if it is whole and nothing overlaps it.
    fn sift(&mut self, list: &mut RecoveredList) -> Result<Survivors, StoreError> {
        let (mut lost, mut paged, mut unused_seq) = (0, 0, 0);
        let mut pages = std::mem::take(&mut list.pages).into_values().peekable();
        while let Some(page) = pages.next() {
            let range = page.first_seq..(page.last_seq + 1).max(page.first_seq);
            let alone = unused_seq <= range.start
                && pages.peek().is_none_or(|next| range.end <= next.first_seq)
                && list.entries.range(range.clone()).next().is_none();
            unused_seq = unused_seq.max(range.end);
            let Ok(entries) = read_page(&mut self.reader, &page) else {
                lost += page.durable.count;
                continue;
            };
            let undamaged = |entry: &Entry| self.is_undamaged(entry.address, entry.stored_len());
            if alone && entries.iter().all(undamaged) {
                paged += entries.len() as u64;
                list.pages.insert(page.first_seq, page);
            } else {
                for entry in entries {
                    list.entries.entry(entry.seq).or_insert(entry);
                }
            }
        }
        for (seq, entry) in std::mem::take(&mut list.entries) {
            if self.is_intact(&entry)? {
                list.entries.insert(seq, entry);
            } else {
                lost += 1;
            }
        }
        list.exposed |= self.changes_lost;
        Ok(Survivors {
            intact: paged + list.entries.len() as u64,
            lost,
        })
    }

    /// The disk must be empty.
    pub fn write(mut self, to: &mut dyn Disk) -> Result<(), StoreError> {
        for (id, size) in std::mem::take(&mut self.state.sizes) {
            let file = id.file();
            let Some(&file_len) = self.reader.files.get(&file) else {
                continue;
            };
            let mut bytes = Vec::new();
            self.reader.read(
                Address::new(id, 0),
                file_len.min(size.into()) as usize,
                &mut bytes,
            )?;
            for (&at, &end) in self
                .damaged
                .range(Address::new(id, 0)..Address::new(id.next(), 0))
            {
                let stretch = at.offset() as usize..bytes.len().min(end as usize);
                cover(&mut bytes, at, stretch);
            }
            self.state.sizes.insert(id, bytes.len() as u32);
            let write = Step::Write {
                file,
                offset: 0,
                bytes: bytes.into(),
                streamed: false,
            };
            for step in [Step::Create(file), write, Step::Sync(file)] {
                to.apply(&step)?;
            }
        }
        self.state.clean &= !self.changes_lost;
        let mut store = Store::resume(Limits::default(), self.state, &SegmentReader::new(to)?);
        while let Some(request @ DiskRequest::Change { .. }) = store.poll_disk(0) {
            store.handle_disk(0, to.perform(request));
        }
        match store.failure {
            None if store.writes.is_short_of_space() => Err(StoreError::Disk("it is full".into())),
            failure => failure.map_or(Ok(()), Err),
        }
    }
}

/// Makes one intact block of the stretch, or cuts off a stub too short for that.
fn cover(segment: &mut Vec<u8>, at: Address, stretch: Range<usize>) {
    if stretch.len() < BlockHeader::LEN {
        return segment.truncate(stretch.start);
    }
    let header = BlockHeader {
        at,
        synced: at,
        len: stretch.len() as u32,
        ends_segment: false,
    };
    header.seal(&mut segment[stretch]);
}
