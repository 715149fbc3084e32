//! A sorted list that is one vector while it is short. A long one is in chunks, so that adding or
//! removing an item moves few others.

const MAX_CHUNK: usize = 512;

#[derive(Clone, Debug)]
pub(super) enum SortedList<T> {
    Short(Vec<T>),
    /// No chunk is empty, unless it is the only one.
    Long(Vec<Vec<T>>),
}

impl<T> Default for SortedList<T> {
    fn default() -> Self {
        Self::Short(Vec::new())
    }
}

impl<T: Ord> SortedList<T> {
    #[inline]
    pub fn chunks(&self) -> &[Vec<T>] {
        match self {
            Self::Short(items) => std::slice::from_ref(items),
            Self::Long(chunks) => chunks,
        }
    }

    pub fn len(&self) -> usize {
        self.chunks().iter().map(Vec::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.chunks()[0].is_empty()
    }

    /// The chunk that has the item or would have it, with its index.
    fn home(&mut self, item: &T) -> (usize, &mut Vec<T>) {
        match self {
            Self::Short(items) => (0, items),
            Self::Long(chunks) => {
                let index = chunks[1..].partition_point(|chunk| chunk[0] <= *item);
                (index, &mut chunks[index])
            }
        }
    }

    /// Also if an equal one is there.
    pub fn insert(&mut self, item: T) {
        let (index, chunk) = self.home(&item);
        chunk.insert(chunk.partition_point(|other| *other <= item), item);
        if chunk.len() == MAX_CHUNK {
            let half = chunk.split_off(MAX_CHUNK / 2);
            match self {
                Self::Short(items) => *self = Self::Long(vec![std::mem::take(items), half]),
                Self::Long(chunks) => chunks.insert(index + 1, half),
            }
        }
    }

    /// Removes one that equals it, if there is any.
    pub fn remove(&mut self, item: &T) {
        let (index, chunk) = self.home(item);
        if let Ok(at) = chunk.binary_search(item) {
            chunk.remove(at);
        }
        if chunk.is_empty()
            && let Self::Long(chunks) = self
            && chunks.len() > 1
        {
            chunks.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_sorted_vector_as_it_grows_and_empties() {
        // With few values, equal items fill whole chunks.
        for (seed, values) in [(1, 3), (2, 100), (3, 100_000)] {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut list, mut model) = (SortedList::default(), Vec::new());
            for _ in 0..2 {
                for _ in 0..4 * MAX_CHUNK {
                    let item = 2 * random.u32(..values);
                    list.insert(item);
                    model.push(item);
                }
                model.sort_unstable();
                assert!(list.chunks().iter().all(|chunk| chunk.len() < MAX_CHUNK));
                while !model.is_empty() {
                    assert!(!list.is_empty());
                    let item = model.remove(random.usize(..model.len()));
                    list.remove(&item);
                    list.remove(&(item + 1));
                    assert_eq!(list.chunks().concat(), model);
                    assert_eq!(list.len(), model.len());
                }
                assert!(list.is_empty());
            }
        }
    }
}
