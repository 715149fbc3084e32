//! The bytes on disk: blocks of operations. docs/durability.md describes the layout.

use super::StoreError;
use super::disk::FileName;
use super::list::{Entry, ListKey, Page};

pub const FORMAT_VERSION: u32 = 1;

/// Tells a spill file's number from a log segment's.
const SPILL_BIT: u32 = 1 << 31;

/// A segment of either log. Numbers are never reused, so one is also the file's generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SegmentId(pub u32);

impl SegmentId {
    pub const FIRST_DURABLE: Self = Self(1);
    pub const FIRST_SPILL: Self = Self(SPILL_BIT + 1);

    #[inline]
    pub fn is_durable(self) -> bool {
        (1..SPILL_BIT).contains(&self.0)
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn file(self) -> FileName {
        match self.0.checked_sub(SPILL_BIT) {
            Some(number) => FileName::Spill(number),
            None => FileName::Segment(self.0),
        }
    }
}

/// A position in one of the logs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(u64);

impl Address {
    /// Only in memory.
    pub const NONE: Self = Self(0);

    #[inline]
    pub(super) fn new(segment: SegmentId, offset: u32) -> Self {
        Self(u64::from(segment.0) << 32 | u64::from(offset))
    }

    #[inline]
    pub(super) fn segment(self) -> SegmentId {
        SegmentId((self.0 >> 32) as u32)
    }

    #[inline]
    pub(super) fn offset(self) -> u32 {
        self.0 as u32
    }

    #[inline]
    pub fn is_durable(self) -> bool {
        self.segment().is_durable()
    }

    pub(crate) fn damaged(self, problem: impl ToString) -> StoreError {
        let (file, offset) = (self.segment().file(), self.offset().into());
        StoreError::Damaged {
            file,
            offset,
            problem: problem.to_string(),
        }
    }
}

/// What a write puts in front of its operations, which survive a crash together or not at all.
#[derive(Clone, Copy, Debug)]
pub(super) struct BlockHeader {
    /// Its own position, so that what a reused file held before is never taken for new.
    pub at: Address,
    /// Everything before this had been synced when the block was written.
    pub synced: Address,
    /// The header included.
    pub len: u32,
    pub ends_segment: bool,
}

impl BlockHeader {
    pub const LEN: usize = 25;

    /// Fills in the header at the start of a whole block.
    pub fn seal(self, block: &mut [u8]) {
        block[4..12].copy_from_slice(&self.at.0.to_le_bytes());
        block[12..20].copy_from_slice(&self.synced.0.to_le_bytes());
        block[20..24].copy_from_slice(&self.len.to_le_bytes());
        block[24] = self.ends_segment.into();
        let checksum = crc32fast::hash(&block[4..]);
        block[..4].copy_from_slice(&checksum.to_le_bytes());
    }

    /// The header that `bytes` starts with, if it claims to stand at `at`.
    pub fn parse(bytes: &[u8], at: Address) -> Option<Self> {
        let mut input = Input(bytes.get(4..)?);
        if input.address()? != at {
            return None;
        }
        let (synced, len) = (input.address()?, u32::from_le_bytes(input.array()?));
        let ends_segment = input.array()? == [1];
        (len as usize >= Self::LEN).then_some(Self {
            at,
            synced,
            len,
            ends_segment,
        })
    }

    pub fn next(self) -> Address {
        if self.ends_segment {
            Address::new(self.at.segment().next(), 0)
        } else {
            Address::new(self.at.segment(), self.at.offset() + self.len)
        }
    }
}

/// Blocks, bodies and pages all start with the checksum of the rest.
pub(super) const CHECKSUM_LEN: usize = 4;

pub(super) fn verified(bytes: &[u8]) -> Option<&[u8]> {
    let (checksum, rest) = bytes.split_first_chunk()?;
    (u32::from_le_bytes(*checksum) == crc32fast::hash(rest)).then_some(rest)
}

/// One change to the store. A checkpoint is a list of these too.
#[derive(Debug)]
pub(super) enum Op<'a> {
    /// A body or a page. It has a checksum of its own, so that it can be read alone.
    Blob(&'a [u8]),
    Define {
        key: &'a [u8],
        value: &'a [u8],
    },
    Undefine {
        key: &'a [u8],
    },
    Push(ListKey, Entry),
    Remove(ListKey, u64),
    Restamp {
        list: ListKey,
        seq: u64,
        stamp: u64,
    },
    Move {
        list: ListKey,
        seq: u64,
        to: Address,
    },
    /// The entries in the page's range now stand only in the page.
    Seal(ListKey, Page),
    Unseal {
        list: ListKey,
        first_seq: u64,
    },
    /// Removes every entry and page from this one on.
    Cut {
        list: ListKey,
        from_seq: u64,
    },
    Drop(ListKey),
    /// From here on, the list's entries may be handed out with nothing synced to say so.
    Expose(ListKey),
    Doubt {
        list: ListKey,
        below_seq: u64,
    },
    Segment {
        id: SegmentId,
        size: u32,
    },
    /// Ends a checkpoint.
    Resume {
        at: Address,
        clean: bool,
    },
}

#[inline]
fn put(out: &mut Vec<u8>, numbers: &[u64]) {
    for &number in numbers {
        let mut rest = number;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, &[bytes.len() as u64]);
    out.extend_from_slice(bytes);
}

#[inline]
fn put_entry(out: &mut Vec<u8>, entry: &Entry) {
    out.extend_from_slice(&entry.address.0.to_le_bytes());
    put(
        out,
        &[entry.seq, entry.len.into(), entry.size.into(), entry.stamp],
    );
}

impl<'a> Op<'a> {
    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Blob(bytes) => {
                put(out, &[1, bytes.len() as u64]);
                out.extend_from_slice(&crc32fast::hash(bytes).to_le_bytes());
                out.extend_from_slice(bytes);
            }
            Self::Define { key, value } => {
                out.push(2);
                put_bytes(out, key);
                put_bytes(out, value);
            }
            Self::Undefine { key } => {
                out.push(3);
                put_bytes(out, key);
            }
            Self::Push(list, ref entry) => {
                put(out, &[4, list.0]);
                put_entry(out, entry);
            }
            Self::Remove(list, seq) => put(out, &[5, list.0, seq]),
            Self::Restamp { list, seq, stamp } => put(out, &[6, list.0, seq, stamp]),
            Self::Move { list, seq, to } => put(out, &[7, list.0, seq, to.0]),
            Self::Seal(list, ref page) => {
                put(
                    out,
                    &[8, list.0, page.first_seq, page.last_seq, page.address.0],
                );
                put(
                    out,
                    &[page.len.into(), page.durable.count, page.durable.size],
                );
                let usage = || {
                    page.usage
                        .iter()
                        .filter(|(segment, _)| segment.is_durable())
                };
                put(out, &[usage().count() as u64]);
                usage().for_each(|&(segment, bytes)| put(out, &[segment.0.into(), bytes]));
            }
            Self::Unseal { list, first_seq } => put(out, &[9, list.0, first_seq]),
            Self::Cut { list, from_seq } => put(out, &[10, list.0, from_seq]),
            Self::Drop(list) => put(out, &[11, list.0]),
            Self::Expose(list) => put(out, &[12, list.0]),
            Self::Doubt { list, below_seq } => put(out, &[13, list.0, below_seq]),
            Self::Segment { id, size } => put(out, &[14, id.0.into(), size.into()]),
            Self::Resume { at, clean } => put(out, &[15, at.0, clean.into()]),
        }
    }

    /// Takes one operation off the front of `bytes`.
    pub fn read(bytes: &mut &'a [u8]) -> Option<Self> {
        let mut input = Input(bytes);
        let op = match input.number()? {
            1 => {
                let len = input.small()? as usize;
                input.take(CHECKSUM_LEN)?;
                Self::Blob(input.take(len)?)
            }
            2 => Self::Define {
                key: input.bytes()?,
                value: input.bytes()?,
            },
            3 => Self::Undefine {
                key: input.bytes()?,
            },
            4 => Self::Push(input.list()?, input.entry()?),
            5 => Self::Remove(input.list()?, input.number()?),
            6 => Self::Restamp {
                list: input.list()?,
                seq: input.number()?,
                stamp: input.number()?,
            },
            7 => Self::Move {
                list: input.list()?,
                seq: input.number()?,
                to: Address(input.number()?),
            },
            8 => Self::Seal(input.list()?, input.page()?),
            9 => Self::Unseal {
                list: input.list()?,
                first_seq: input.number()?,
            },
            10 => Self::Cut {
                list: input.list()?,
                from_seq: input.number()?,
            },
            11 => Self::Drop(input.list()?),
            12 => Self::Expose(input.list()?),
            13 => Self::Doubt {
                list: input.list()?,
                below_seq: input.count()?,
            },
            14 => Self::Segment {
                id: Some(SegmentId(input.small()?)).filter(|id| id.is_durable())?,
                size: input.small()?,
            },
            15 => Self::Resume {
                at: Some(Address(input.number()?)).filter(|at| at.is_durable())?,
                clean: input.number()? == 1,
            },
            _ => return None,
        };
        *bytes = input.0;
        Some(op)
    }
}

pub(super) fn encode_page<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(entries.size_hint().0 * 20);
    entries.for_each(|entry| put_entry(&mut bytes, entry));
    bytes
}

/// A page from before a restart gives only its durable entries: the spill files are gone.
pub(super) fn decode_page(page: &Page, stored: &[u8]) -> Result<Vec<Entry>, StoreError> {
    let damaged = || page.address.damaged("an index page fails its checksum");
    let mut input = Input(verified(stored).ok_or_else(damaged)?);
    let mut entries = Vec::new();
    while !input.0.is_empty() {
        let entry = input.entry().ok_or_else(damaged)?;
        if entry.address.is_durable() || page.all != page.durable {
            entries.push(entry);
        }
    }
    Ok(entries)
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    #[inline]
    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    #[inline]
    fn small(&mut self) -> Option<u32> {
        self.number()?.try_into().ok()
    }

    /// A `seq` or a sum. None gets anywhere near this bound, and below it they can be added up.
    #[inline]
    fn count(&mut self) -> Option<u64> {
        self.number().filter(|&number| number < 1 << 50)
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.small()?;
        self.take(len as usize)
    }

    fn address(&mut self) -> Option<Address> {
        Some(Address(u64::from_le_bytes(self.array()?)))
    }

    fn list(&mut self) -> Option<ListKey> {
        self.number().map(ListKey)
    }

    #[inline]
    fn entry(&mut self) -> Option<Entry> {
        Some(Entry {
            address: self.address()?,
            seq: self.count()?,
            len: self.small()?,
            size: self.small()?,
            stamp: self.number()?,
            payload: None,
        })
    }

    fn page(&mut self) -> Option<Page> {
        let (first_seq, last_seq) = (self.count()?, self.count()?);
        let (address, len) = (Address(self.number()?), self.small()?);
        let durable = super::Amount {
            count: self.count()?,
            size: self.count()?,
        };
        let usage = (0..self.number()?)
            .map(|_| Some((SegmentId(self.small()?), self.count()?)))
            .collect::<Option<_>>()?;
        Some(Page {
            first_seq,
            last_seq,
            address,
            len,
            all: durable,
            durable,
            usage,
        })
    }
}
