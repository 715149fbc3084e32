//! Opens a store: reads the checkpoint, replays the log after it, and cuts off a torn tail.

use std::collections::BTreeMap;

use super::checkpoint::read_copy;
use super::disk::{Disk, FileName, Step};
use super::format::{Address, BlockHeader, Op, SegmentId, decode_page};
use super::limits::Limits;
use super::list::{Amount, Entry, List, ListKey, Page};
use super::log::{Log, Logs, Segment};
use super::segment_reader::SegmentReader;
use super::writes::Writes;
use super::{Catalog, Store, StoreError};

#[derive(Default)]
pub(super) struct RecoveredList {
    pub entries: BTreeMap<u64, Entry>,
    pub pages: BTreeMap<u64, Page>,
    pub exposed: bool,
    doubt_below: u64,
}

/// The durable state, as far as the operations applied so far give it.
#[derive(Default)]
pub(super) struct Recovered {
    pub catalog: Catalog,
    pub lists: BTreeMap<ListKey, RecoveredList>,
    pub sizes: BTreeMap<SegmentId, u32>,
    /// Where the next block should be.
    pub resume_at: Address,
    pub clean: bool,
    /// The log is known to be on the disk up to here.
    synced_to: Address,
}

pub(super) fn read_page(
    reader: &mut SegmentReader<'_>,
    page: &Page,
) -> Result<Vec<Entry>, StoreError> {
    let mut stored = Vec::new();
    if !reader.read(page.address, page.stored_len(), &mut stored)? {
        return Err(reader.bad_block(page.address));
    }
    decode_page(page, &stored)
}

impl Recovered {
    /// Applies every operation that it can, and gives the first trouble that it met.
    pub fn apply_all(
        &mut self,
        mut ops: &[u8],
        reader: &mut SegmentReader<'_>,
    ) -> Result<(), StoreError> {
        let mut outcome = Ok(());
        while !ops.is_empty() {
            let op =
                Op::read(&mut ops).ok_or_else(|| self.resume_at.damaged("an unknown record"))?;
            outcome = outcome.and(self.apply(op, reader));
        }
        outcome
    }

    fn list(&mut self, key: ListKey) -> &mut RecoveredList {
        self.lists.entry(key).or_default()
    }

    fn apply(&mut self, op: Op<'_>, reader: &mut SegmentReader<'_>) -> Result<(), StoreError> {
        match op {
            Op::Blob(_) => {}
            Op::Define { key, value } => drop(self.catalog.insert(key.into(), value.into())),
            Op::Undefine { key } => drop(self.catalog.remove(key)),
            Op::Push(list, entry) => drop(self.list(list).entries.insert(entry.seq, entry)),
            Op::Remove(list, seq) => drop(self.list(list).entries.remove(&seq)),
            Op::Restamp { list, seq, stamp } => {
                self.list(list)
                    .entries
                    .entry(seq)
                    .and_modify(|entry| entry.stamp = stamp);
            }
            Op::Move { list, seq, to } => {
                self.list(list)
                    .entries
                    .entry(seq)
                    .and_modify(|entry| entry.address = to);
            }
            Op::Seal(list, page) => {
                let list = self.list(list);
                let range = page.first_seq..=page.last_seq.max(page.first_seq);
                list.entries.extract_if(range, |_, _| true).for_each(drop);
                list.pages.insert(page.first_seq, page);
            }
            Op::Unseal { list, first_seq } => {
                let list = self.list(list);
                if let Some(page) = list.pages.remove(&first_seq) {
                    let entries = read_page(reader, &page)?;
                    list.entries
                        .extend(entries.into_iter().map(|entry| (entry.seq, entry)));
                }
            }
            Op::Cut { list, from_seq } => {
                let list = self.list(list);
                list.entries.split_off(&from_seq);
                list.pages.split_off(&from_seq);
            }
            Op::Drop(list) => drop(self.lists.remove(&list)),
            Op::Expose(list) => self.list(list).exposed = true,
            Op::Doubt { list, below_seq } => self.list(list).doubt_below = below_seq,
            Op::Segment { id, size } => drop(self.sizes.insert(id, size)),
            Op::Resume { at, clean } => {
                (self.resume_at, self.synced_to, self.clean) = (at, at, clean)
            }
        }
        Ok(())
    }

    /// Applies blocks from `resume_at` for as long as they are intact.
    pub fn replay(&mut self, reader: &mut SegmentReader<'_>) -> Result<(), StoreError> {
        let mut block = Vec::new();
        while let Some(header) = reader.block(self.resume_at, &mut block)? {
            let outcome = self.apply_all(&block[BlockHeader::LEN..], reader);
            self.sizes
                .insert(header.at.segment(), header.at.offset() + header.len);
            (self.resume_at, self.clean) = (header.next(), false);
            self.synced_to = self.synced_to.max(header.synced);
            outcome?;
        }
        Ok(())
    }

    fn read(reader: &mut SegmentReader<'_>, limits: &Limits) -> Result<Self, StoreError> {
        let mut state = Self::default();
        if !reader.files.contains_key(&FileName::Checkpoint) && reader.segments().next().is_none() {
            return Ok(state);
        }
        state.apply_all(&read_copy(reader, 0)?, reader)?;
        read_copy(reader, 1)?;

        let mut budget = limits.verify_bytes;
        for (&id, &size) in state.sizes.iter().rev() {
            let file_len = reader.files.get(&id.file()).copied().unwrap_or(0);
            if file_len < size.into() {
                return Err(reader.bad_block(Address::new(id, file_len as u32)));
            }
            if budget > 0 {
                reader.verify(id, size)?;
                budget = budget.saturating_sub(size.into());
            }
        }

        state.replay(reader)?;
        if !state.clean && reader.was_synced(state.resume_at)? {
            return Err(reader.bad_block(state.resume_at));
        }
        state.secure(reader)?;
        Ok(state)
    }

    /// The end of what was replayed may be in the system's cache and nowhere else. After a failed
    /// sync the system may even take it for written, so it is written again.
    fn secure(&self, reader: &mut SegmentReader<'_>) -> Result<(), StoreError> {
        for (&id, &size) in self.sizes.range(self.synced_to.segment()..) {
            let at = self.synced_to.max(Address::new(id, 0));
            let mut bytes = Vec::new();
            if at.offset() >= size || !reader.read(at, (size - at.offset()) as usize, &mut bytes)? {
                continue;
            }
            let (file, offset, bytes) = (id.file(), at.offset().into(), bytes.into());
            reader.disk.apply(&Step::Write {
                file,
                offset,
                bytes,
                streamed: false,
            })?;
            reader.disk.apply(&Step::Sync(file))?;
        }
        Ok(reader.disk.apply(&Step::SyncFolder)?)
    }
}

impl Store {
    /// Works on the disk directly, as there is nobody to serve yet.
    pub fn open(limits: Limits, disk: &mut dyn Disk) -> Result<Self, StoreError> {
        let mut reader = SegmentReader::new(disk)?;
        let state = Recovered::read(&mut reader, &limits)?;
        for &file in reader
            .files
            .keys()
            .filter(|file| matches!(file, FileName::Spill(_)))
        {
            reader.disk.apply(&Step::Remove(file))?;
        }
        Ok(Self::resume(limits, state, &reader))
    }

    pub(super) fn resume(limits: Limits, state: Recovered, reader: &SegmentReader<'_>) -> Self {
        // Writing goes on in a new segment, so that nothing beyond a torn tail is ever read again.
        let last = reader
            .segments()
            .map(|(id, _)| id)
            .next_back()
            .max(Some(state.resume_at.segment()));
        let mut durable = Log::starting_at(last.map_or(SegmentId::FIRST_DURABLE, SegmentId::next));
        for (id, file_len) in reader.segments() {
            let size = state.sizes.get(&id).copied().unwrap_or(0);
            durable.segments.insert(
                id,
                Segment {
                    size,
                    file_len: file_len as u32,
                    ..Segment::default()
                },
            );
        }
        let spill = Log::starting_at(SegmentId::FIRST_SPILL);
        let mut store = Self {
            limits,
            logs: Logs {
                durable,
                spill,
                segment_died: true,
            },
            catalog: state.catalog,
            lists: Vec::new(),
            free_lists: Vec::new(),
            window: Default::default(),
            reads: Default::default(),
            writes: Default::default(),
            checkpoints: Default::default(),
            compaction: Default::default(),
            failure: None,
        };
        for (key, recovered) in state.lists {
            store.adopt(key, recovered, state.clean);
        }
        store.compaction.removed = true;
        let mut steps = Vec::new();
        store.take_snapshot();
        let freed = store.write_checkpoint(&mut steps, u64::MAX);
        store.writes = Writes::starting_with(steps, freed, store.logs.durable.head);
        store
    }

    fn adopt(&mut self, key: ListKey, recovered: RecoveredList, clean: bool) {
        let mut list = List::new(key, true);
        *list.entries = recovered.entries.into_values().collect();
        list.pages = recovered.pages.into_values().collect();
        list.doubt_below = recovered.doubt_below;
        if recovered.exposed && !clean {
            list.doubt_below = list.unused_seq();
        }
        for entry in list.entries.iter() {
            list.fresh += Amount::one(entry.size);
            self.logs.retain_entry(entry);
        }
        for page in &list.pages {
            list.fresh += page.all;
            page.usage
                .iter()
                .for_each(|&(segment, bytes)| self.logs.retain(segment, bytes));
        }
        self.window.used += list.weight();
        self.lists.push(Some(list));
    }
}
