//! Keeps the lists within their memory: bodies go first, then runs of entries become pages.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

use super::Store;
use super::format::{Address, CHECKSUM_LEN, Op, encode_page};
use super::limits::Limits;
use super::list::{Amount, ENTRY_BYTES, Entry, List, ListId, Page};
use super::log::Logs;

/// With thousands of readers, reading less costs more than reading some of it twice.
const MIN_READ_BYTES: usize = 4 << 10;
/// A trim looks at every list, so the more there are, the more may gather before the next.
const SLACK_PER_LIST: usize = 128;
/// A slice of a trim covers one list for so many bytes of a segment.
const SEGMENT_BYTES_PER_LIST: u32 = 1024;
const ENTRIES_WORTH_A_LIST: usize = 16;

#[derive(Clone, Debug, Default)]
pub(super) struct Window {
    /// The sum of the lists' weights.
    pub used: usize,
    /// What the last trim could not give back.
    floor: usize,
    active: usize,
    active_before: usize,
    /// The lists that the trim under way has yet to reach, and what each may keep. It goes on as
    /// memory grows, so it adds to the log no faster than publishers do.
    to_trim: VecDeque<(ListId, usize)>,
}

impl Window {
    #[inline]
    pub fn note_active(&mut self, list: &mut List) {
        if !list.active {
            list.active = true;
            self.active += 1;
        }
    }

    /// Small enough that what every reader fetches is still in memory when it gets there.
    pub fn read_bytes(&self, limits: &Limits) -> usize {
        let readers = self.active.max(self.active_before).max(1);
        (limits.window_bytes / 8 / readers)
            .max(MIN_READ_BYTES)
            .min(limits.read_bytes)
    }
}

/// Where bodies that several lists share were spilled in this slice of a trim, by their place in memory.
type Spilled = HashMap<*const u8, Address>;

/// The most that any one list may keep, if all of them are to fit in `budget`.
fn fair_share(weights: &mut [(usize, ListId)], mut budget: usize) -> usize {
    weights.sort_by_key(|&(weight, _)| weight);
    for (index, &(weight, _)) in weights.iter().enumerate() {
        let share = budget / (weights.len() - index);
        if weight > share {
            return share;
        }
        budget -= weight;
    }
    usize::MAX
}

impl Store {
    #[inline]
    pub(super) fn trim_if_due(&mut self) {
        let (window, budget) = (&mut self.window, self.limits.window_bytes);
        window.floor = window.floor.min(window.used);
        let is_new = window.to_trim.is_empty();
        let slack = usize::from(is_new) * self.lists.len() * SLACK_PER_LIST.min(budget);
        if window.used > budget.max(window.floor + budget / 4 + slack) {
            if is_new {
                self.plan_trim();
            }
            self.trim_a_slice();
        }
    }

    fn plan_trim(&mut self) {
        let (mut idle, mut active) = (Vec::new(), Vec::new());
        for (list, slot) in self.lists.iter_mut().zip(0..) {
            if let Some(list) = list {
                let class = if std::mem::take(&mut list.active) {
                    &mut active
                } else {
                    &mut idle
                };
                class.extend((list.weight() > 0).then_some((list.weight(), ListId(slot))));
            }
        }
        self.window.active_before = std::mem::take(&mut self.window.active);
        // Lists that are being read get most of the room.
        let target = self.limits.window_bytes / 4 * 3;
        let total = |class: &[(usize, ListId)]| class.iter().map(|list| list.0).sum::<usize>();
        let for_idle = target
            .saturating_sub(total(&active))
            .max(target / 4)
            .min(total(&idle));
        for (mut class, budget) in [(idle, for_idle), (active, target - for_idle)] {
            let share = fair_share(&mut class, budget);
            let heavy = class.into_iter().filter(|&(weight, _)| weight > share);
            self.window.to_trim.extend(heavy.map(|(_, id)| (id, share)));
        }
    }

    fn trim_a_slice(&mut self) {
        let (limits, mut spilled) = (&self.limits, Spilled::default());
        let mut room = (limits.segment_bytes / SEGMENT_BYTES_PER_LIST).max(8) as usize;
        while room > 0
            && let Some((id, share)) = self.window.to_trim.pop_front()
        {
            let Some(list) = &mut self.lists[id.0 as usize] else {
                continue;
            };
            let (weight, fresh) = (list.weight(), list.entries.len() - list.taken);
            room = room.saturating_sub(1 + fresh / ENTRIES_WORTH_A_LIST);
            let page_entries =
                (share / 4 / ENTRY_BYTES).clamp(limits.min_page_entries, limits.max_page_entries);
            let kept = drop_payloads(list, &mut self.logs, share / 2, &mut spilled);
            let kept = kept.max(page_entries.div_ceil(2));
            seal_pages(list, &mut self.logs, kept, page_entries, &mut spilled);
            // Rarely: shrinking and growing again scatters the heap.
            let needed = list.entries.len() + page_entries;
            if list.entries.capacity() > 4 * needed {
                list.entries.shrink_to(2 * needed);
            }
            self.window.used = self.window.used - weight + list.weight();
        }
        self.window.floor = self.window.used;
    }
}

/// Gives the memory that this frees.
fn evict(entry: &mut Entry, logs: &mut Logs, spilled: &mut Spilled) -> usize {
    let Some(payload) = entry.payload.take() else {
        return 0;
    };
    if entry.address == Address::NONE {
        entry.address = match spilled.get(&payload.as_ptr()) {
            Some(&address) => address,
            None => {
                let address = logs.spill.append_blob(&payload);
                if Rc::strong_count(&payload) > 1 {
                    spilled.insert(payload.as_ptr(), address);
                }
                address
            }
        };
        logs.retain_entry(entry);
    }
    entry.loaded_bytes()
}

/// Keeps the payloads that will be needed soonest, and gives how many fresh entries that covers.
fn drop_payloads(list: &mut List, logs: &mut Logs, budget: usize, spilled: &mut Spilled) -> usize {
    let (mut kept, mut kept_bytes, mut kept_weight) = (0, 0, 0);
    for entry in list.entries.range(list.front_run()) {
        kept_weight += entry.cached_bytes() + ENTRY_BYTES;
        if kept_weight > budget {
            break;
        }
        kept += 1;
        kept_bytes += entry.cached_bytes();
    }
    for entry in list.entries.range_mut(list.taken + kept..) {
        list.cached_bytes -= evict(entry, logs, spilled);
    }
    if list.cached_bytes - kept_bytes > budget / 2 {
        // Those of the taken entries are mostly the newest, so the walk back is short.
        for entry in list.entries.range_mut(..list.taken).rev() {
            if list.cached_bytes == kept_bytes {
                break;
            }
            list.cached_bytes -= evict(entry, logs, spilled);
        }
    }
    if kept == 0 {
        list.read_again_at = u64::MAX;
    }
    kept
}

fn seal_pages(
    list: &mut List,
    logs: &mut Logs,
    kept: usize,
    page_entries: usize,
    spilled: &mut Spilled,
) {
    let mut start = (list.taken + kept).min(list.front_run().end);
    while let Some(first) = list.entries.get(start) {
        let next_page = list
            .pages
            .partition_point(|page| page.first_seq < first.seq);
        let limit = list
            .pages
            .get(next_page)
            .map(|page| list.index_from(page.first_seq));
        let end = limit
            .unwrap_or(list.entries.len())
            .min(start + page_entries);
        // A short run between two pages will never grow; at either end of the list it may.
        let enclosed = next_page > 0 && limit.is_some();
        let moving = |entry: &Entry| logs.is_compacting(entry.address.segment());
        if (end - start < page_entries && !enclosed) || list.entries.range(start..end).any(moving) {
            start = end;
            continue;
        }
        for entry in list.entries.range_mut(start..end) {
            list.cached_bytes -= evict(entry, logs, spilled);
        }
        let page = write_page(list, logs, start..end);
        list.entries.drain(start..end);
        list.pages.insert(next_page, page);
    }
}

fn write_page(list: &List, logs: &mut Logs, run: Range<usize>) -> Page {
    let (mut all, mut durable) = (Amount::default(), Amount::default());
    let mut usage = BTreeMap::new();
    for entry in list.entries.range(run.clone()) {
        all += Amount::one(entry.size);
        if entry.address.is_durable() {
            durable += Amount::one(entry.size);
        }
        *usage.entry(entry.address.segment()).or_default() += entry.stored_len() as u64;
    }
    let bytes = encode_page(list.entries.range(run.clone()));
    let address = logs.get_mut(durable.count > 0).append_blob(&bytes);
    let stored_len = (bytes.len() + CHECKSUM_LEN) as u64;
    logs.retain(address.segment(), stored_len);
    *usage.entry(address.segment()).or_default() += stored_len;
    let page = Page {
        first_seq: list.entries[run.start].seq,
        last_seq: list.entries[run.end - 1].seq,
        address,
        len: bytes.len() as u32,
        all,
        durable,
        usage: usage.into_iter().collect(),
    };
    if address.is_durable() {
        logs.durable.append(&Op::Seal(list.key, page.clone()));
    }
    page
}
