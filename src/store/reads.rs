//! Brings pages and payloads back from disk. By the time a read completes, what it was for may
//! have been removed or moved, so each piece is looked up again.

use std::collections::{BTreeMap, VecDeque};

use super::disk::{Disk, DiskRequest, Extent};
use super::format::{Address, Op, decode_page, verified};
use super::list::{ENTRY_BYTES, Entry, List, ListId, ListKey, Page, Payload};
use super::lists::open_mut;
use super::{Store, StoreError};

/// Neighbours this close are fetched by one read.
const MAX_GAP: u32 = 256;
const MAX_READS_IN_FLIGHT: usize = 32;

#[derive(Clone, Debug, Default)]
pub(super) struct Reads {
    waiting: VecDeque<(ListId, ListKey)>,
    in_flight: BTreeMap<u64, Read>,
    bytes_in_flight: usize,
    next_id: u64,
    free_buffer: Vec<u8>,
}

#[derive(Clone, Debug)]
struct Read {
    list: ListId,
    key: ListKey,
    to_move: bool,
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    /// An entry's `seq`, or a page's first.
    seq: u64,
    is_page: bool,
    address: Address,
    len: usize,
    /// Where it is in the buffer.
    at: usize,
}

impl Piece {
    pub fn payload(entry: &Entry) -> Self {
        Self {
            seq: entry.seq,
            is_page: false,
            address: entry.address,
            len: entry.stored_len(),
            at: 0,
        }
    }

    pub fn page(page: &Page) -> Self {
        Self {
            seq: page.first_seq,
            is_page: true,
            address: page.address,
            len: page.stored_len(),
            at: 0,
        }
    }

    /// Its index among the list's pages or entries, if it is still there.
    fn find(&self, list: &List) -> Option<usize> {
        if self.is_page {
            list.find_page(self.seq)
                .filter(|&index| list.pages[index].address == self.address)
        } else {
            list.find(self.seq)
                .filter(|&index| list.entries[index].address == self.address)
        }
    }
}

fn payload_in(stored: &[u8], address: Address) -> Result<&[u8], StoreError> {
    verified(stored).ok_or_else(|| address.damaged("a message fails its checksum"))
}

impl Entry {
    /// For a recovery, which uses the disk directly.
    pub fn read(&self, disk: &mut dyn Disk) -> Result<Payload, StoreError> {
        let (at, mut stored) = (self.address, vec![0; self.stored_len()]);
        disk.read(at.segment().file(), at.offset().into(), &mut stored)
            .map_err(|error| at.damaged(error))?;
        Ok(payload_in(&stored, at)?.into())
    }
}

/// Pieces for as many of the entries as fit in `budget` once loaded, and for at least one.
pub(super) fn pieces_within<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    budget: usize,
) -> Vec<Piece> {
    let mut total = 0;
    let fitting = entries.take_while(|entry| {
        let fits = total < budget;
        total += entry.loaded_bytes();
        fits
    });
    fitting.map(Piece::payload).collect()
}

impl Store {
    /// Asks for the front of the list: its entries and, with `payloads`, their payloads.
    pub fn load_front(&mut self, id: ListId, payloads: bool) {
        let wanted = &mut open_mut(&mut self.lists, id).wanted;
        wanted.front_entries = true;
        wanted.front_payloads |= payloads;
        self.queue_read(id);
    }

    /// Asks for the payloads of taken entries; the first is read for certain.
    pub fn load_taken(&mut self, id: ListId, mut seqs: impl Iterator<Item = u64>) {
        let wanted = &mut open_mut(&mut self.lists, id).wanted;
        if wanted.reading {
            return;
        }
        if wanted.taken.is_empty() {
            wanted.taken.extend(seqs.take(self.limits.max_page_entries));
        } else if let Some(first) = seqs.next().filter(|&first| first != wanted.taken[0]) {
            // What was asked for before may be gone, and then no read would wake the owner.
            wanted.taken.insert(0, first);
        }
        self.queue_read(id);
    }

    fn queue_read(&mut self, id: ListId) {
        let list = open_mut(&mut self.lists, id);
        self.window.note_active(list);
        if !list.wanted.reading && !std::mem::replace(&mut list.wanted.queued, true) {
            self.reads.waiting.push_back((id, list.key));
        }
    }

    fn is_open(&self, id: ListId, key: ListKey) -> bool {
        self.lists[id.0 as usize]
            .as_ref()
            .is_some_and(|list| list.key == key)
    }

    /// If what was wanted is gone, the read is empty: its completion still wakes whoever waits.
    pub(super) fn next_read(&mut self) -> Option<DiskRequest> {
        if self.reads.in_flight.len() >= MAX_READS_IN_FLIGHT
            || self.reads.bytes_in_flight > self.limits.window_bytes / 4
        {
            return None;
        }
        let (id, key) = self.reads.waiting.pop_front()?;
        let mut pieces = Vec::new();
        if self.is_open(id, key) {
            let list = open_mut(&mut self.lists, id);
            pieces = wanted_pieces(list, self.window.read_bytes(&self.limits));
            list.wanted.reading = true;
        }
        Some(self.start_read(id, key, pieces, false))
    }

    pub(super) fn start_read(
        &mut self,
        list: ListId,
        key: ListKey,
        mut pieces: Vec<Piece>,
        to_move: bool,
    ) -> DiskRequest {
        let mut extents: Vec<Extent> = Vec::new();
        let mut unwritten = Vec::new();
        let mut total = 0;
        for piece in &mut pieces {
            let (file, offset) = (
                piece.address.segment().file(),
                u64::from(piece.address.offset()),
            );
            let log = self.logs.get(piece.address.is_durable());
            let gap = extents
                .last()
                .filter(|last| last.file == file && last.at + last.len == total)
                .and_then(|last| offset.checked_sub(last.offset + last.len as u64))
                .filter(|&gap| gap <= MAX_GAP.into());
            if let Some(bytes) = log.unwritten(piece.address, piece.len) {
                unwritten.push((total, bytes));
            } else if let (Some(gap), Some(last)) = (gap, extents.last_mut()) {
                total += gap as usize;
                last.len += gap as usize + piece.len;
            } else {
                extents.push(Extent {
                    file,
                    offset,
                    len: piece.len,
                    at: total,
                });
            }
            piece.at = total;
            total += piece.len;
        }
        let mut buffer = std::mem::take(&mut self.reads.free_buffer);
        buffer.resize(total, 0);
        for (at, bytes) in unwritten {
            buffer[at..at + bytes.len()].copy_from_slice(bytes);
        }
        let id = self.reads.next_id;
        self.reads.next_id += 1;
        self.reads.bytes_in_flight += total;
        self.reads.in_flight.insert(
            id,
            Read {
                list,
                key,
                to_move,
                pieces,
            },
        );
        DiskRequest::Read {
            id,
            extents,
            buffer,
        }
    }

    pub(super) fn finish_read(
        &mut self,
        id: u64,
        buffer: Vec<u8>,
        failure: Option<StoreError>,
    ) -> Result<Option<ListKey>, StoreError> {
        let read = self
            .reads
            .in_flight
            .remove(&id)
            .expect("each read completes once");
        self.reads.bytes_in_flight -= buffer.len();
        if read.to_move {
            self.compaction.reading = false;
        }
        if !self.is_open(read.list, read.key) {
            return Ok(None);
        }
        let list = open_mut(&mut self.lists, read.list);
        list.wanted.reading &= read.to_move;
        match failure {
            // Otherwise the segment may have been freed under the read, which is simply asked again.
            Some(error) if read.pieces.iter().all(|piece| piece.find(list).is_some()) => {
                return Err(error);
            }
            Some(_) => {}
            None => {
                for piece in &read.pieces {
                    self.accept(&read, piece, &buffer[piece.at..piece.at + piece.len])?;
                }
            }
        }
        if self.list(read.list).wanted.front_entries {
            self.queue_read(read.list);
        }
        if buffer.capacity() <= 4 * self.limits.read_bytes {
            self.reads.free_buffer = buffer;
        }
        Ok(Some(read.key))
    }

    fn accept(&mut self, read: &Read, piece: &Piece, stored: &[u8]) -> Result<(), StoreError> {
        let list = open_mut(&mut self.lists, read.list);
        let Some(index) = piece.find(list) else {
            return Ok(());
        };
        if piece.is_page {
            let entries = decode_page(&list.pages[index], stored)?;
            let page = list.pages.remove(index).expect("the index was found");
            entries
                .iter()
                .for_each(|entry| self.logs.retain_entry(entry));
            self.logs.release_page(&page);
            if page.address.is_durable() {
                self.logs.durable.append(&Op::Unseal {
                    list: list.key,
                    first_seq: page.first_seq,
                });
            }
            self.window.used += entries.len() * ENTRY_BYTES;
            list.insert_run(entries);
            return Ok(());
        }
        let bytes = payload_in(stored, piece.address)?;
        let entry = &mut list.entries[index];
        if read.to_move {
            self.logs.release_entry(entry);
            entry.address = self
                .logs
                .get_mut(entry.address.is_durable())
                .append_blob(bytes);
            self.logs.retain_entry(entry);
            if entry.address.is_durable() {
                self.logs.durable.append(&Op::Move {
                    list: list.key,
                    seq: entry.seq,
                    to: entry.address,
                });
            }
        } else if entry.payload.is_none() {
            entry.payload = Some(bytes.into());
            list.cached_bytes += entry.loaded_bytes();
            self.window.used += entry.loaded_bytes();
        }
        Ok(())
    }
}

fn wanted_pieces(list: &mut List, budget: usize) -> Vec<Piece> {
    let wanted = std::mem::take(&mut list.wanted);
    let cold = |entry: &&Entry| entry.payload.is_none();
    let taken = wanted
        .taken
        .iter()
        .filter_map(|&seq| Some(&list.entries[list.find(seq)?]));
    let mut pieces = pieces_within(taken.filter(cold), budget);
    if !wanted.front_entries {
        return pieces;
    }
    let run = list.front_run();
    let mut last_seq = None;
    if wanted.front_payloads {
        // Two reads' worth may be in memory: the one being consumed, and this one.
        let mut ahead = 0;
        let near = list.entries.range(run.clone()).take_while(|entry| {
            let near = ahead < 2 * budget;
            ahead += entry.loaded_bytes();
            near
        });
        let front = pieces_within(near.filter(cold), budget);
        list.read_again_at = front.first().map_or(u64::MAX, |piece| piece.seq);
        last_seq = front.last().map(|piece| piece.seq);
        pieces.extend(front);
    }
    if run.is_empty() || last_seq == Some(list.entries[run.end - 1].seq) {
        pieces.extend(list.pages.front().map(Piece::page));
    }
    pieces
}
