//! What an owner does with its lists: push at the back, take from the front, remove what was taken.

use super::Store;
use super::format::{Address, Op};
use super::list::{Amount, ENTRY_BYTES, Entry, List, ListId, ListKey, PARKED, Payload};

const OPEN: &str = "an owner forgets a list when it drops it";
const TAKEN: &str = "an owner names only entries that it has taken and not removed";

#[inline]
pub(super) fn open_mut(lists: &mut [Option<List>], id: ListId) -> &mut List {
    lists[id.0 as usize].as_mut().expect(OPEN)
}

impl Store {
    #[inline]
    pub(super) fn list(&self, id: ListId) -> &List {
        self.lists[id.0 as usize].as_ref().expect(OPEN)
    }

    pub fn lists(&self) -> impl Iterator<Item = (ListKey, ListId)> {
        let slots = self.lists.iter().zip(0..);
        slots.filter_map(|(list, slot)| Some((list.as_ref()?.key, ListId(slot))))
    }

    pub fn create_list(&mut self, key: ListKey, durable: bool) -> ListId {
        let id = self.free_lists.pop().unwrap_or_else(|| {
            self.lists.push(None);
            ListId(self.lists.len() as u32 - 1)
        });
        self.lists[id.0 as usize] = Some(List::new(key, durable));
        id
    }

    pub fn drop_list(&mut self, id: ListId) {
        let list = self.lists[id.0 as usize].take().expect(OPEN);
        self.free_lists.push(id);
        self.compaction.removed = true;
        self.window.used -= list.weight();
        list.entries
            .iter()
            .for_each(|entry| self.logs.release_entry(entry));
        list.pages
            .iter()
            .for_each(|page| self.logs.release_page(page));
        if list.durable {
            self.logs.durable.append(&Op::Drop(list.key));
        }
    }

    /// Writes a payload to the durable log, once for all the lists that it is then pushed to.
    pub fn keep(&mut self, payload: &Payload) -> Address {
        self.logs.durable.append_blob(payload)
    }

    /// Writes a payload to a durable list that has nothing fresh, as an entry that is taken already
    /// and only on disk. Gives its `seq`.
    pub fn park(&mut self, id: ListId, payload: &[u8], stamp: u64) -> u64 {
        let list = open_mut(&mut self.lists, id);
        let entry = Entry {
            seq: list.unused_seq(),
            address: self.logs.durable.append_blob(payload),
            len: payload.len() as u32,
            size: PARKED,
            stamp,
            payload: None,
        };
        self.logs.durable.append(&Op::Push(list.key, entry.clone()));
        self.logs.retain_entry(&entry);
        list.taken += 1;
        list.entries.push_back(entry);
        list.unused_seq() - 1
    }

    /// `address` is from [`Self::keep`] or a parked entry, or `NONE` for a payload that is not on disk.
    #[inline]
    pub fn push(
        &mut self,
        id: ListId,
        seq: u64,
        payload: Payload,
        address: Address,
        size: u32,
        stamp: u64,
    ) {
        let list = open_mut(&mut self.lists, id);
        let len = payload.len() as u32;
        let entry = Entry {
            seq,
            address,
            len,
            size,
            stamp,
            payload: Some(payload),
        };
        if address.is_durable() {
            self.logs
                .durable
                .append(&Op::Push(list.key, entry.without_payload()));
            let backlog = list.fresh.size + list.fresh.count * ENTRY_BYTES as u64;
            let is_long = backlog > 2 * self.limits.window_bytes as u64;
            self.logs.durable.note_push(list.key, is_long);
        }
        self.logs.retain_entry(&entry);
        list.fresh += Amount::one(size);
        list.cached_bytes += entry.loaded_bytes();
        self.window.used += entry.loaded_bytes() + ENTRY_BYTES;
        list.entries.push_back(entry);
    }

    /// What has not been taken.
    #[inline]
    pub fn fresh(&self, id: ListId) -> Amount {
        self.list(id).fresh
    }

    /// The first fresh entry; `None` if there is none, or it is on disk.
    #[inline]
    pub fn front(&self, id: ListId) -> Option<&Entry> {
        self.list(id).front()
    }

    /// No more than the first fresh entry's `seq`, and known without reading anything.
    pub fn front_seq(&self, id: ListId) -> Option<u64> {
        let list = self.list(id);
        list.front()
            .map(|entry| entry.seq)
            .or(list.pages.front().map(|page| page.first_seq))
    }

    /// The fresh entries in order, for as far as they are in memory.
    pub fn fresh_entries(&self, id: ListId) -> impl Iterator<Item = &Entry> {
        let list = self.list(id);
        list.entries.range(list.front_run())
    }

    /// A `seq` above any that the list has held.
    pub fn unused_seq(&self, id: ListId) -> u64 {
        self.list(id).unused_seq()
    }

    /// Takes the entry that [`Self::front`] gave. It stays in the list until it is removed.
    #[inline]
    pub fn take(&mut self, id: ListId) {
        let list = open_mut(&mut self.lists, id);
        let entry = list.front().expect("the owner has just seen the front");
        let (seq, size) = (entry.seq, entry.size);
        list.fresh -= Amount::one(size);
        list.taken += 1;
        self.window.used -= ENTRY_BYTES;
        self.window.note_active(list);
        if seq >= list.read_again_at {
            list.read_again_at = u64::MAX;
            self.load_front(id, true);
        }
    }

    #[inline]
    pub fn taken(&self, id: ListId, seq: u64) -> &Entry {
        let list = self.list(id);
        &list.entries[list.find(seq).expect(TAKEN)]
    }

    #[inline]
    pub fn remove(&mut self, id: ListId, seq: u64) -> Entry {
        let list = open_mut(&mut self.lists, id);
        let entry = list.remove_taken(list.find(seq).expect(TAKEN));
        list.cached_bytes -= entry.cached_bytes();
        self.window.used -= entry.cached_bytes();
        self.logs.release_entry(&entry);
        self.compaction.removed = true;
        if entry.address.is_durable() {
            self.logs.durable.append(&Op::Remove(list.key, seq));
        }
        entry
    }

    /// The change reaches the disk only with the next checkpoint. Gives whether the entry is durable.
    pub fn restamp_unlogged(&mut self, id: ListId, seq: u64, stamp: u64) -> bool {
        let list = open_mut(&mut self.lists, id);
        let index = list.find(seq).expect(TAKEN);
        list.entries[index].stamp = stamp;
        list.entries[index].address.is_durable()
    }

    pub fn restamp(&mut self, id: ListId, seq: u64, stamp: u64) {
        if self.restamp_unlogged(id, seq, stamp) {
            let list = self.list(id).key;
            self.logs.durable.append(&Op::Restamp { list, seq, stamp });
        }
    }

    /// Removes every fresh entry, without reading any page.
    pub fn remove_fresh(&mut self, id: ListId) {
        let Some(from_seq) = self.front_seq(id) else {
            return;
        };
        let list = open_mut(&mut self.lists, id);
        self.window.used -= list.weight();
        for entry in list.entries.drain(list.taken..) {
            list.cached_bytes -= entry.cached_bytes();
            self.logs.release_entry(&entry);
        }
        list.entries.shrink_to_fit();
        std::mem::take(&mut list.pages)
            .iter()
            .for_each(|page| self.logs.release_page(page));
        list.fresh = Amount::default();
        self.compaction.removed = true;
        self.window.used += list.weight();
        if list.durable {
            self.logs.durable.append(&Op::Cut {
                list: list.key,
                from_seq,
            });
        }
    }

    /// Notes that the list is about to be read from. Gives `true` if that must be synced before
    /// anything is handed out; entries pushed later stand behind the note in the log anyway.
    pub fn expose(&mut self, id: ListId) -> bool {
        let list = open_mut(&mut self.lists, id);
        if !list.durable || std::mem::replace(&mut list.exposed, true) {
            return false;
        }
        self.logs.durable.append(&Op::Expose(list.key));
        list.fresh.count > 0
    }

    /// Whether a crash has left it unknown if the entry was ever handed out.
    #[inline]
    pub fn is_doubted(&self, id: ListId, seq: u64) -> bool {
        seq < self.list(id).doubt_below
    }
}
