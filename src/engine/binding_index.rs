//! Finds where a message goes without trying every binding.

use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::fast::FixedState;

use super::headers::Mode;
use super::sharded::Sharded;
use super::sorted_list::SortedList;
use super::spec::ExchangeKind;
use super::topic_trie::TopicTrie;
use super::{ExchangeId, QueueId};
use crate::wire::{Table, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Destination {
    Queue(QueueId),
    Exchange(ExchangeId),
}

/// A destination once for each binding that leads to it.
pub(super) type Destinations = SortedList<Destination>;

impl Destinations {
    #[inline]
    pub fn append_to(&self, out: &mut Vec<Destination>) {
        for chunk in self.chunks() {
            out.extend(chunk.iter().copied());
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum BindingIndex {
    Fanout(Destinations),
    Direct(Sharded<Box<[u8]>, Destinations>),
    Topic(TopicTrie),
    Headers(HeadersIndex),
}

impl BindingIndex {
    pub fn new(kind: ExchangeKind) -> Self {
        match kind {
            ExchangeKind::Fanout => Self::Fanout(Default::default()),
            ExchangeKind::Direct => Self::Direct(Default::default()),
            ExchangeKind::Topic => Self::Topic(Default::default()),
            ExchangeKind::Headers => Self::Headers(Default::default()),
        }
    }

    pub fn insert(&mut self, key: &str, arguments: &Rc<Table>, destination: Destination) {
        match self {
            Self::Fanout(all) => all.insert(destination),
            Self::Direct(by_key) => by_key
                .entry(key.as_bytes().into())
                .or_default()
                .insert(destination),
            Self::Topic(trie) => trie.insert(key, destination),
            Self::Headers(index) => index.insert(arguments, destination),
        }
    }

    pub fn remove(&mut self, key: &str, arguments: &Rc<Table>, destination: Destination) {
        match self {
            Self::Fanout(all) => all.remove(&destination),
            Self::Direct(by_key) => {
                let by_key = by_key.home(key.as_bytes());
                let destinations = by_key
                    .get_mut(key.as_bytes())
                    .expect("only what was inserted is removed");
                destinations.remove(&destination);
                if destinations.is_empty() {
                    by_key.remove(key.as_bytes());
                }
            }
            Self::Topic(trie) => trie.remove(key, destination),
            Self::Headers(index) => index.remove(arguments, destination),
        }
    }

    /// May add a destination more than once.
    #[inline]
    pub fn route<'a>(
        &mut self,
        keys: impl Iterator<Item = &'a [u8]>,
        headers: impl FnOnce() -> Table,
        out: &mut Vec<Destination>,
    ) {
        match self {
            Self::Fanout(all) => all.append_to(out),
            Self::Direct(by_key) => keys
                .filter_map(|key| by_key.get(key))
                .for_each(|found| found.append_to(out)),
            Self::Topic(trie) => keys.for_each(|key| trie.route(key, out)),
            Self::Headers(index) => index.route(&headers(), out),
        }
    }
}

#[derive(Clone, Debug)]
struct HeadersBinding {
    mode: Mode,
    arguments: Rc<Table>,
    destination: Destination,
}

impl HeadersBinding {
    fn new(arguments: &Rc<Table>, destination: Destination) -> Self {
        Self {
            mode: Mode::of(arguments).unwrap_or_default(),
            arguments: arguments.clone(),
            destination,
        }
    }
}

/// No two bindings share their table, so its address tells apart those of one destination.
impl Ord for HeadersBinding {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |it: &Self| (it.destination, Rc::as_ptr(&it.arguments));
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for HeadersBinding {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for HeadersBinding {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for HeadersBinding {}

/// Files each binding under headers of which a matching message must have at least one.
#[derive(Clone, Debug, Default)]
pub(super) struct HeadersIndex(Sharded<u64, SortedList<HeadersBinding>>);

/// Where a binding without conditions is filed.
const ALWAYS: u64 = 0;

/// Equal values share a file. So do some that differ, as each candidate is then tried in full.
fn file_of(name: &str, value: &Value) -> u64 {
    let bytes = match value {
        Value::Text(bytes) | Value::Bytes(bytes) => Some(bytes),
        _ => None,
    };
    FixedState::default().hash_one((name, bytes, value.as_integer()))
}

fn files_of(mode: Mode, arguments: &Table) -> impl Iterator<Item = u64> {
    mode.conditions(arguments)
        .map(|(name, value)| file_of(name, value))
}

impl HeadersIndex {
    fn insert(&mut self, arguments: &Rc<Table>, destination: Destination) {
        let binding = HeadersBinding::new(arguments, destination);
        let mut files: Vec<u64> = files_of(binding.mode, arguments).collect();
        if !binding.mode.any {
            let thinnest = files
                .iter()
                .min_by_key(|file| self.0.get(*file).map_or(0, SortedList::len));
            files = vec![thinnest.copied().unwrap_or(ALWAYS)];
        }
        for file in files {
            self.0.entry(file).or_default().insert(binding.clone());
        }
    }

    fn remove(&mut self, arguments: &Rc<Table>, destination: Destination) {
        let binding = HeadersBinding::new(arguments, destination);
        for file in files_of(binding.mode, arguments).chain([ALWAYS]) {
            let files = self.0.home(&file);
            if let Some(bindings) = files.get_mut(&file) {
                bindings.remove(&binding);
                if bindings.is_empty() {
                    files.remove(&file);
                }
            }
        }
    }

    fn route(&self, headers: &Table, out: &mut Vec<Destination>) {
        let files = headers
            .iter()
            .flat_map(|(name, value)| [file_of(name, value), file_of(name, &Value::Void)]);
        let candidates = files
            .chain([ALWAYS])
            .filter_map(|file| self.0.get(&file))
            .flat_map(SortedList::chunks)
            .flatten();
        let matching =
            candidates.filter(|binding| binding.mode.matches(&binding.arguments, headers));
        out.extend(matching.map(|binding| binding.destination));
    }
}
