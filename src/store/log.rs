//! A segmented log: the block being filled, the write in flight, and what is alive in each segment.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::disk::{FileName, Step};
use super::format::{Address, BlockHeader, CHECKSUM_LEN, Op, SegmentId};
use super::limits::Limits;
use super::list::{Entry, ListKey, Page};

/// In runs this long, a disk is read about as quickly as it can be.
const STREAM_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Segment {
    /// Where its last block ends.
    pub size: u32,
    pub file_len: u32,
    /// Counted once for each entry, so a fan-out can make it more than `size`.
    pub live: u64,
    pub compacting: bool,
}

/// A file that holds nothing needed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spare {
    pub file: FileName,
    pub len: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Log {
    pub segments: BTreeMap<SegmentId, Segment>,
    pub spares: Vec<Spare>,
    /// Where the block being filled will go.
    pub head: Address,
    /// Empty, or room for a header and then operations.
    block: Vec<u8>,
    in_flight: Option<(Address, Arc<Vec<u8>>)>,
    free_buffer: Vec<u8>,
    /// The list with a long backlog that was pushed to last.
    backlog: Option<ListKey>,
    /// How many pushes in the block did not continue that backlog.
    breaks: usize,
    /// Gets each change too, while a snapshot is being made.
    pub echo: Option<Vec<u8>>,
}

impl Log {
    pub fn starting_at(segment: SegmentId) -> Self {
        Self {
            segments: BTreeMap::new(),
            spares: Vec::new(),
            head: Address::new(segment, 0),
            block: Vec::new(),
            in_flight: None,
            free_buffer: Vec::new(),
            backlog: None,
            breaks: 0,
            echo: None,
        }
    }

    #[inline]
    pub fn note_push(&mut self, list: ListKey, is_long: bool) {
        self.breaks += usize::from(self.backlog != Some(list));
        self.backlog = is_long.then_some(list);
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.block.len()
    }

    #[inline]
    pub fn open_block(&mut self) -> &mut Vec<u8> {
        if self.block.is_empty() {
            self.block.resize(BlockHeader::LEN, 0);
        }
        &mut self.block
    }

    #[inline(always)]
    pub fn append(&mut self, op: &Op<'_>) {
        let block = self.open_block();
        let start = block.len();
        op.write(block);
        if let Some(echo) = &mut self.echo {
            echo.extend_from_slice(&self.block[start..]);
        }
    }

    pub fn append_blob(&mut self, bytes: &[u8]) -> Address {
        Op::Blob(bytes).write(self.open_block());
        let start = self.head.offset() as usize + self.block.len() - bytes.len() - CHECKSUM_LEN;
        let offset = start
            .try_into()
            .expect("limits on a commit keep a block far under 4 GiB");
        Address::new(self.head.segment(), offset)
    }

    /// Bytes that a read would not find on disk yet.
    pub fn unwritten(&self, address: Address, len: usize) -> Option<&[u8]> {
        let in_flight = self.in_flight.as_ref().map(|(at, block)| (*at, &**block));
        let mut blocks = [(self.head, &self.block)].into_iter().chain(in_flight);
        let (at, block) = blocks.find(|(at, _)| address >= *at)?;
        Some(&block[(address.offset() - at.offset()) as usize..][..len])
    }

    /// Closes the block, and adds the steps that write it.
    pub fn write_block(&mut self, synced: Address, limits: &Limits, steps: &mut Vec<Step>) {
        if self.block.is_empty() {
            return;
        }
        let (at, file) = (self.head, self.head.segment().file());
        let segment = self.segments.entry(at.segment()).or_default();
        if at.offset() == 0 {
            let spare = self.spares.pop();
            segment.file_len = spare.map_or(0, |spare| spare.len);
            steps.push(match spare {
                Some(spare) => Step::Rename {
                    from: spare.file,
                    to: file,
                },
                None => Step::Create(file),
            });
        }
        let mut block = std::mem::replace(&mut self.block, std::mem::take(&mut self.free_buffer));
        let len = block.len() as u32;
        segment.size = at.offset() + len;
        let ends_segment = segment.size >= limits.segment_bytes;
        let header = BlockHeader {
            at,
            synced,
            len,
            ends_segment,
        };
        if at.is_durable() {
            header.seal(&mut block);
        }
        let small = at.is_durable() && len < limits.prefill_bytes / 16;
        if small && !ends_segment && segment.size > segment.file_len {
            block.resize((len + limits.prefill_bytes) as usize, 0);
        }
        segment.file_len = segment.file_len.max(at.offset() + block.len() as u32);
        let runs = 1 + std::mem::take(&mut self.breaks);
        let streamed = at.is_durable() && len as usize / runs >= STREAM_BYTES;
        let bytes = Arc::new(block);
        self.in_flight = Some((at, bytes.clone()));
        steps.push(Step::Write {
            file,
            offset: at.offset().into(),
            bytes,
            streamed,
        });
        self.head = header.next();
    }

    pub fn finish_write(&mut self, limits: &Limits) {
        let buffer = self
            .in_flight
            .take()
            .and_then(|(_, block)| Arc::into_inner(block));
        self.free_buffer = buffer.unwrap_or_default();
        self.free_buffer.clear();
        self.free_buffer.shrink_to(2 * limits.unwritten_bytes);
    }

    fn dead(&self) -> impl Iterator<Item = (&SegmentId, &Segment)> {
        // A checkpoint frees nothing before its own write is done, but a spill file goes at once.
        let writing = self
            .in_flight
            .as_ref()
            .map(|(at, _)| *at)
            .filter(|at| !at.is_durable());
        self.segments
            .range(..writing.unwrap_or(self.head).segment())
            .filter(|(_, segment)| segment.live == 0)
    }

    pub fn dead_bytes(&self) -> u64 {
        self.dead()
            .map(|(_, segment)| u64::from(segment.size))
            .sum()
    }

    /// Forgets the full segments in which nothing is alive.
    pub fn take_dead(&mut self) -> Vec<Spare> {
        let dead: Vec<_> = self
            .dead()
            .map(|(&id, segment)| (id, segment.file_len))
            .collect();
        let take = |(id, len): (SegmentId, u32)| {
            self.segments.remove(&id);
            Spare {
                file: id.file(),
                len,
            }
        };
        dead.into_iter().map(take).collect()
    }
}

/// The log that is synced, and the one that transient messages spill to.
#[derive(Clone, Debug)]
pub(super) struct Logs {
    pub durable: Log,
    pub spill: Log,
    /// Some segment may have died, or be worth compacting, since this was last cleared.
    pub segment_died: bool,
}

impl Logs {
    #[inline]
    pub fn unwritten_bytes(&self) -> usize {
        self.durable.unwritten_bytes() + self.spill.unwritten_bytes()
    }

    pub fn bytes(&self) -> u64 {
        let segments = self
            .durable
            .segments
            .values()
            .chain(self.spill.segments.values());
        segments.map(|segment| u64::from(segment.size)).sum()
    }

    #[inline]
    pub fn get(&self, durable: bool) -> &Log {
        if durable { &self.durable } else { &self.spill }
    }

    #[inline]
    pub fn get_mut(&mut self, durable: bool) -> &mut Log {
        if durable {
            &mut self.durable
        } else {
            &mut self.spill
        }
    }

    #[inline]
    pub fn retain(&mut self, id: SegmentId, bytes: u64) {
        self.get_mut(id.is_durable())
            .segments
            .entry(id)
            .or_default()
            .live += bytes;
    }

    pub fn release(&mut self, id: SegmentId, bytes: u64) {
        let segments = &mut self.get_mut(id.is_durable()).segments;
        let segment = segments
            .get_mut(&id)
            .expect("a segment stays while anything in it is alive");
        segment.live -= bytes;
        self.segment_died |= segment.live == 0;
    }

    #[inline]
    pub fn retain_entry(&mut self, entry: &Entry) {
        if entry.address != Address::NONE {
            self.retain(entry.address.segment(), entry.stored_len() as u64);
        }
    }

    #[inline]
    pub fn release_entry(&mut self, entry: &Entry) {
        if entry.address != Address::NONE && !entry.is_gap() {
            self.release(entry.address.segment(), entry.stored_len() as u64);
        }
    }

    pub fn release_page(&mut self, page: &Page) {
        page.usage
            .iter()
            .for_each(|&(segment, bytes)| self.release(segment, bytes));
    }

    pub fn is_compacting(&self, id: SegmentId) -> bool {
        self.get(id.is_durable())
            .segments
            .get(&id)
            .is_some_and(|segment| segment.compacting)
    }
}
