//! Empties segments in which little is alive, one read at a time, by writing it again at the head.

use super::Store;
use super::disk::DiskRequest;
use super::format::SegmentId;
use super::list::ListId;
use super::reads::{Piece, pieces_within};

/// A slice of the search covers one entry for so many bytes of a segment.
const SEGMENT_BYTES_PER_ENTRY: u32 = 64;

#[derive(Clone, Debug, Default)]
pub(super) struct Compaction {
    /// The next list to search for what is alive in the chosen segments.
    cursor: Option<u32>,
    pub reading: bool,
    /// The last slice of the search found nothing, so no read will bring on the next.
    pub paused: bool,
    /// The owner has removed something since `settled_from` was set.
    pub removed: bool,
    /// In the spill log and the durable one: from this segment on nothing has been removed, so
    /// there is nothing to gain. Without this, what was just copied could be copied for ever.
    settled_from: [u32; 2],
}

impl Store {
    /// Chooses the emptiest old segments, if the waste has grown large enough to be worth it.
    pub(super) fn consider_compaction(&mut self, durable: bool) {
        if self.compaction.cursor.is_some() {
            return;
        }
        let (limits, short) = (&self.limits, self.writes.is_short_of_space());
        // With little room, each round waits for the checkpoint that frees what the last one emptied.
        if short && self.logs.durable.dead_bytes() > 0 {
            return;
        }
        if std::mem::take(&mut self.compaction.removed) {
            self.compaction.settled_from =
                [false, true].map(|log| self.logs.get(log).head.segment().next().0);
        }
        let sparse_percent = if short { 60 } else { 33 };
        let log = self.logs.get_mut(durable);
        // What was written lately will probably die unaided.
        let young = (limits.checkpoint_bytes / u64::from(limits.segment_bytes)) as u32;
        let old = ..SegmentId(
            log.head
                .segment()
                .0
                .saturating_sub(young)
                .min(self.compaction.settled_from[usize::from(durable)]),
        );
        let segments = log.segments.range_mut(old).map(|(_, segment)| segment);
        let mut sparse: Vec<_> = segments
            .filter(|segment| {
                (1..u64::from(segment.size) * sparse_percent / 100).contains(&segment.live)
            })
            .collect();
        let waste: u64 = sparse
            .iter()
            .map(|segment| u64::from(segment.size) - segment.live)
            .sum();
        if sparse.is_empty() || (waste < limits.checkpoint_bytes && !short) {
            return;
        }
        sparse.sort_by_key(|segment| segment.live);
        let mut to_copy = 0;
        for segment in sparse {
            segment.compacting = true;
            to_copy += segment.live;
            if short || to_copy > limits.segment_bytes.into() {
                break;
            }
        }
        self.compaction.cursor = Some(0);
    }

    pub(super) fn next_compaction_read(&mut self) -> Option<DiskRequest> {
        self.compaction.paused = false;
        if self.compaction.reading || self.is_congested() || self.checkpoints.is_closing() {
            return None;
        }
        let mut room = (self.limits.segment_bytes / SEGMENT_BYTES_PER_ENTRY) as usize;
        for slot in self.compaction.cursor?..self.lists.len() as u32 {
            if room == 0 {
                (self.compaction.cursor, self.compaction.paused) = (Some(slot), true);
                return None;
            }
            let Some(list) = &self.lists[slot as usize] else {
                continue;
            };
            room = room.saturating_sub(1 + list.entries.len() + list.pages.len());
            let moving = list.entries.iter().filter(|entry| {
                !entry.is_gap() && self.logs.is_compacting(entry.address.segment())
            });
            let mut pieces = pieces_within(moving, self.limits.read_bytes);
            if pieces.is_empty() {
                let page = list.pages.iter().find(|page| {
                    page.usage
                        .iter()
                        .any(|&(segment, _)| self.logs.is_compacting(segment))
                });
                pieces.extend(page.map(Piece::page));
            }
            if !pieces.is_empty() {
                (self.compaction.cursor, self.compaction.reading) = (Some(slot), true);
                return Some(self.start_read(ListId(slot), list.key, pieces, true));
            }
        }
        self.compaction.cursor = None;
        self.consider_compaction(true);
        self.consider_compaction(false);
        None
    }
}
