//! A checkpoint's bytes, made a slice at a time while the store goes on changing.
//!
//! The walk writes what it finds, and the log echoes each change in between. Applied in that order
//! they give the state at the end: a change to what the walk has yet to reach is written over.

use std::ops::Bound;
use std::rc::Rc;
use std::sync::Arc;

use super::format::{CHECKSUM_LEN, FORMAT_VERSION, Op};
use super::list::List;
use super::log::Log;
use super::{Catalog, Store};

pub(super) const MAGIC: &[u8; 8] = b"WARREN\0\0";

#[derive(Clone, Debug)]
pub(super) struct Snapshot {
    /// In pieces, so that none is ever moved. The log's echo is the one that is growing.
    pieces: Vec<Vec<u8>>,
    checksum: crc32fast::Hasher,
    place: Place,
}

#[derive(Clone, Debug)]
enum Place {
    Definitions(Bound<Rc<[u8]>>),
    List { slot: usize, from_seq: u64 },
    End,
}

impl Snapshot {
    pub fn start(log: &mut Log) -> Self {
        let version = FORMAT_VERSION.to_le_bytes();
        log.echo = Some([&[0; CHECKSUM_LEN][..], MAGIC, &version].concat());
        Self {
            pieces: Vec::new(),
            checksum: crc32fast::Hasher::new(),
            place: Place::Definitions(Bound::Unbounded),
        }
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.place, Place::End)
    }

    /// Walks over about this many definitions, lists and entries.
    pub fn advance(&mut self, store: &mut Store, mut room: usize) {
        let out = store.logs.durable.echo.as_mut().expect("it has started");
        while room > 0 {
            self.place = match self.place {
                Place::Definitions(ref from) => {
                    write_definitions(&store.catalog, from.clone(), &mut room, out)
                }
                Place::List { slot, .. } if slot == store.lists.len() => Place::End,
                Place::List { slot, from_seq } => {
                    room -= 1;
                    let list = store.lists[slot].as_ref().filter(|list| list.durable);
                    let rest = list.and_then(|list| write_list(list, from_seq, &mut room, out));
                    Place::List {
                        slot: slot + usize::from(rest.is_none()),
                        from_seq: rest.unwrap_or(0),
                    }
                }
                Place::End => return,
            };
        }
        self.add_piece(std::mem::take(out));
    }

    fn add_piece(&mut self, piece: Vec<u8>) {
        let skipped = usize::from(self.pieces.is_empty()) * CHECKSUM_LEN;
        self.checksum.update(&piece[skipped..]);
        self.pieces.extend((!piece.is_empty()).then_some(piece));
    }

    /// Call once it is whole, and the log has no open block.
    pub fn finish(mut self, log: &mut Log, clean: bool) -> Vec<Arc<Vec<u8>>> {
        let mut last = log.echo.take().expect("it has started");
        for (&id, segment) in &log.segments {
            let size = segment.size;
            Op::Segment { id, size }.write(&mut last);
        }
        let at = log.head;
        Op::Resume { at, clean }.write(&mut last);
        self.add_piece(last);
        self.pieces[0][..CHECKSUM_LEN].copy_from_slice(&self.checksum.finalize().to_le_bytes());
        self.pieces.into_iter().map(Arc::new).collect()
    }
}

fn write_definitions(
    catalog: &Catalog,
    from: Bound<Rc<[u8]>>,
    room: &mut usize,
    out: &mut Vec<u8>,
) -> Place {
    for (key, value) in catalog.range((from, Bound::Unbounded)) {
        if *room == 0 {
            return Place::Definitions(Bound::Included(key.clone()));
        }
        *room = room.saturating_sub(1 + (key.len() + value.len()) / 32);
        Op::Define { key, value }.write(out);
    }
    Place::List {
        slot: 0,
        from_seq: 0,
    }
}

/// Gives where to go on, if there was no room for all of it.
fn write_list(list: &List, from_seq: u64, room: &mut usize, out: &mut Vec<u8>) -> Option<u64> {
    // Pages come first: one that was unsealed later could put entries behind the walk.
    if from_seq == 0 {
        for page in list.pages.iter().filter(|page| page.address.is_durable()) {
            Op::Seal(list.key, page.clone()).write(out);
        }
        if list.doubt_below > 0 {
            let (list, below_seq) = (list.key, list.doubt_below);
            Op::Doubt { list, below_seq }.write(out);
        }
        if list.exposed {
            Op::Expose(list.key).write(out);
        }
    }
    for entry in list.entries.range(list.index_from(from_seq)..) {
        if entry.address.is_durable() && !entry.is_gap() {
            Op::Push(list.key, entry.without_payload()).write(out);
        }
        *room = room.saturating_sub(1);
        if *room == 0 {
            return Some(entry.seq + 1);
        }
    }
    None
}
