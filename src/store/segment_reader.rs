//! Reads whole blocks back from the log, for recovery and for checks.

use std::collections::BTreeMap;

use super::StoreError;
use super::disk::{Disk, FileName};
use super::format::{Address, BlockHeader, SegmentId, verified};

const SEARCH_BYTES: usize = 1 << 20;

pub(super) struct SegmentReader<'a> {
    pub disk: &'a mut dyn Disk,
    pub files: BTreeMap<FileName, u64>,
}

impl<'a> SegmentReader<'a> {
    pub fn new(disk: &'a mut dyn Disk) -> Result<Self, StoreError> {
        let files = disk.list()?.into_iter().collect();
        Ok(Self { disk, files })
    }

    pub fn segments(&self) -> impl DoubleEndedIterator<Item = (SegmentId, u64)> {
        self.files.iter().filter_map(|(file, &len)| match file {
            FileName::Segment(number) => Some((SegmentId(*number), len)),
            _ => None,
        })
    }

    /// Replaces the buffer's contents. `false` if the file is missing or too short.
    pub fn read(
        &mut self,
        at: Address,
        len: usize,
        buffer: &mut Vec<u8>,
    ) -> Result<bool, StoreError> {
        let (file, offset) = (at.segment().file(), u64::from(at.offset()));
        if self
            .files
            .get(&file)
            .is_none_or(|&file_len| offset + len as u64 > file_len)
        {
            return Ok(false);
        }
        buffer.resize(len, 0);
        self.disk
            .read(file, offset, buffer)
            .map_err(|error| at.damaged(error))?;
        Ok(true)
    }

    /// Reads the block at `at` into the buffer, if an intact one is there.
    pub fn block(
        &mut self,
        at: Address,
        buffer: &mut Vec<u8>,
    ) -> Result<Option<BlockHeader>, StoreError> {
        if !self.read(at, BlockHeader::LEN, buffer)? {
            return Ok(None);
        }
        let Some(header) = BlockHeader::parse(buffer, at) else {
            return Ok(None);
        };
        let intact = self.read(at, header.len as usize, buffer)? && verified(buffer).is_some();
        Ok(intact.then_some(header))
    }

    /// The first intact block at or after `from`, in that segment or a later one.
    pub fn search(&mut self, from: Address) -> Result<Option<BlockHeader>, StoreError> {
        let later: Vec<_> = self
            .segments()
            .filter(|&(id, _)| id >= from.segment())
            .collect();
        let (mut window, mut block) = (Vec::new(), Vec::new());
        for (id, file_len) in later {
            let first = if id == from.segment() {
                from.offset()
            } else {
                0
            };
            for start in (u64::from(first)..file_len).step_by(SEARCH_BYTES) {
                let len = (file_len - start).min((SEARCH_BYTES + BlockHeader::LEN) as u64);
                self.read(Address::new(id, start as u32), len as usize, &mut window)?;
                for (bytes, offset) in window.windows(BlockHeader::LEN).zip(start as u32..) {
                    let at = Address::new(id, offset);
                    if BlockHeader::parse(bytes, at).is_some()
                        && let Some(header) = self.block(at, &mut block)?
                    {
                        return Ok(Some(header));
                    }
                }
            }
        }
        Ok(None)
    }

    /// Whether some later block says that what stood at `at` had been synced.
    pub fn was_synced(&mut self, at: Address) -> Result<bool, StoreError> {
        let mut from = at;
        while let Some(header) = self.search(from)? {
            if header.synced > at {
                return Ok(true);
            }
            from = header.next();
        }
        Ok(false)
    }

    /// Checks every block of a segment up to `size`.
    pub fn verify(&mut self, id: SegmentId, size: u32) -> Result<(), StoreError> {
        let (mut at, mut buffer) = (Address::new(id, 0), Vec::new());
        while at < Address::new(id, size) {
            at = self
                .block(at, &mut buffer)?
                .ok_or_else(|| self.bad_block(at))?
                .next();
        }
        Ok(())
    }

    pub fn bad_block(&self, at: Address) -> StoreError {
        match self.files.get(&at.segment().file()) {
            None => at.damaged("the file is missing"),
            Some(_) => at.damaged("a record that was synced is cut short or fails its checksum"),
        }
    }
}
