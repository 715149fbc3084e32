//! A hash map that splits in many once it is large. One of a million keys would hold every client
//! up each time that it doubled.

use std::borrow::Borrow;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;

const MAX_WHOLE: usize = 16_384;
const SHARDS: usize = 256;

#[derive(Clone, Debug)]
pub(super) struct Sharded<K, V> {
    /// Empty once there are shards. Its hasher then chooses among them.
    whole: HashMap<K, V>,
    shards: Box<[HashMap<K, V>]>,
}

impl<K, V> Default for Sharded<K, V> {
    fn default() -> Self {
        Self {
            whole: HashMap::default(),
            shards: Box::default(),
        }
    }
}

impl<K: Hash + Eq, V> Sharded<K, V> {
    #[inline]
    fn shard_of<Q: Hash + ?Sized>(&self, key: &Q) -> Option<usize> {
        (!self.shards.is_empty()).then(|| self.whole.hasher().hash_one(key) as usize % SHARDS)
    }

    /// The map in which this key belongs.
    pub fn home<Q: Hash + ?Sized>(&mut self, key: &Q) -> &mut HashMap<K, V> {
        match self.shard_of(key) {
            Some(index) => &mut self.shards[index],
            None => &mut self.whole,
        }
    }

    #[inline]
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let shard = self.shard_of(key).map(|index| &self.shards[index]);
        shard.unwrap_or(&self.whole).get(key)
    }

    pub fn entry(&mut self, key: K) -> Entry<'_, K, V> {
        if self.whole.len() >= MAX_WHOLE {
            self.shards = (0..SHARDS).map(|_| HashMap::default()).collect();
            for (key, value) in std::mem::take(&mut self.whole) {
                self.home(&key).insert(key, value);
            }
        }
        self.home(&key).entry(key)
    }

    pub fn is_empty(&self) -> bool {
        self.whole.is_empty() && self.shards.iter().all(HashMap::is_empty)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_found_and_removed_across_the_split() {
        let keys = Vec::from_iter((0..2 * MAX_WHOLE).map(|number| number.to_string()));
        let mut map = Sharded::<Box<[u8]>, usize>::default();
        for (number, key) in keys.iter().enumerate() {
            map.entry(key.as_bytes().into()).insert_entry(number);
        }
        assert!(map.shards.iter().all(|shard| shard.len() < MAX_WHOLE / 16));
        for (number, key) in keys.iter().map(String::as_bytes).enumerate() {
            assert!(!map.is_empty());
            assert_eq!(map.get(key), Some(&number));
            assert_eq!(map.home(key).remove(key), Some(number));
        }
        assert!(map.is_empty());
    }
}
