//! A sorted deque from whose middle an item is removed in constant time, by leaving a gap.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

pub(crate) trait Numbered {
    /// Rises along the deque, mostly by one.
    fn number(&self) -> u64;
    fn is_gap(&self) -> bool;
    /// A gap with the same number.
    fn gap(&self) -> Self;
}

/// The first item is never a gap. Whoever changes the deque directly must leave the gaps alone.
#[derive(Clone, Debug)]
pub(crate) struct Gapped<T> {
    items: VecDeque<T>,
    gaps: usize,
}

impl<T> Default for Gapped<T> {
    fn default() -> Self {
        Self {
            items: VecDeque::new(),
            gaps: 0,
        }
    }
}

impl<T> Deref for Gapped<T> {
    type Target = VecDeque<T>;

    #[inline]
    fn deref(&self) -> &VecDeque<T> {
        &self.items
    }
}

impl<T> DerefMut for Gapped<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut VecDeque<T> {
        &mut self.items
    }
}

impl<T: Numbered> Gapped<T> {
    pub fn gaps(&self) -> usize {
        self.gaps
    }

    pub fn index_from(&self, number: u64) -> usize {
        self.items.partition_point(|item| item.number() < number)
    }

    #[inline]
    pub fn find(&self, number: u64) -> Option<usize> {
        let guess = usize::try_from(number.checked_sub(self.items.front()?.number())?).ok()?;
        let holds = |index| {
            let item = self.items.get(index);
            item.is_some_and(|item: &T| item.number() == number && !item.is_gap())
        };
        if holds(guess) {
            return Some(guess);
        }
        Some(self.index_from(number)).filter(|&index| holds(index))
    }

    /// Any number of gaps may go with it.
    #[inline]
    pub fn remove_at(&mut self, index: usize) -> T {
        if index > 0 {
            return self.leave_gap(index);
        }
        let item = self.items.pop_front().expect("the index was found");
        while self.gaps > 0 && self.items.pop_front_if(|item| item.is_gap()).is_some() {
            self.gaps -= 1;
        }
        if self.items.is_empty() && self.items.capacity() > 8192 {
            self.items = VecDeque::new();
        }
        item
    }

    fn leave_gap(&mut self, index: usize) -> T {
        let gap = self.items[index].gap();
        let item = std::mem::replace(&mut self.items[index], gap);
        self.gaps += 1;
        if self.gaps > 64 && self.gaps > self.items.len() / 2 {
            self.drop_gaps();
        }
        item
    }

    pub fn drop_gaps(&mut self) {
        self.items.retain(|item| !item.is_gap());
        self.gaps = 0;
    }
}
