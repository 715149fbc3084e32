//! A channel's deliveries by tag, or its publishes by sequence number.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

/// In order of their numbers, which mostly come and go in that order too.
#[derive(Clone, Debug)]
pub(super) struct Numbered<T>(VecDeque<(u64, T)>);

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Numbered<T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, number: u64) -> Option<&mut T> {
        let (found, value) = self.0.get_mut(self.place_of(number))?;
        (*found == number).then_some(value)
    }

    pub fn insert(&mut self, number: u64, value: T) {
        self.0.insert(self.place_of(number), (number, value));
    }

    pub fn remove(&mut self, numbers: RangeInclusive<u64>) -> Vec<T> {
        let end = self
            .0
            .partition_point(|(number, _)| number <= numbers.end());
        let removed = self.0.drain(self.place_of(*numbers.start())..end);
        removed.map(|(_, value)| value).collect()
    }

    fn place_of(&self, number: u64) -> usize {
        self.0.partition_point(|(earlier, _)| *earlier < number)
    }
}
