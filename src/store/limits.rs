//! The store's sizes.

/// The default suits a simulated disk, which lives in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Memory for bodies and index entries, over all lists.
    pub window_bytes: usize,
    /// The most that one read fetches ahead.
    pub read_bytes: usize,
    pub min_page_entries: usize,
    pub max_page_entries: usize,
    /// Publishers wait while this much is waiting to be written.
    pub unwritten_bytes: usize,
    pub segment_bytes: u32,
    /// How much log makes a checkpoint due, and how much waste a compaction.
    pub checkpoint_bytes: u64,
    /// Empty segments kept for reuse, for each of the two logs.
    pub spare_segments: usize,
    /// Zeros written ahead of small appends, because a sync is quicker if no file grew.
    pub prefill_bytes: u32,
    pub reserve_bytes: u64,
    /// How much of the log from before the checkpoint a start verifies.
    pub verify_bytes: u64,
}

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

impl Limits {
    pub fn server() -> Self {
        Self {
            window_bytes: 6 * MIB,
            read_bytes: 512 * KIB,
            min_page_entries: 32,
            max_page_entries: 2048,
            unwritten_bytes: 3 * MIB / 2,
            segment_bytes: 8 << 20,
            checkpoint_bytes: 32 << 20,
            spare_segments: 6,
            prefill_bytes: 256 << 10,
            reserve_bytes: 32 << 20,
            verify_bytes: 128 << 20,
        }
    }

    /// Bodies are read back one at a time, and a few messages fill pages and segments, so that
    /// a short test takes every path.
    pub fn tiny() -> Self {
        Self {
            window_bytes: 0,
            read_bytes: 1,
            min_page_entries: 2,
            max_page_entries: 2,
            segment_bytes: 512,
            checkpoint_bytes: 1024,
            ..Self::default()
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            segment_bytes: 1 << 20,
            checkpoint_bytes: 2 << 20,
            spare_segments: 2,
            prefill_bytes: 0,
            reserve_bytes: 0,
            ..Self::server()
        }
    }
}
