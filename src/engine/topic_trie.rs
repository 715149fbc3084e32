//! All of an exchange's topic patterns as one automaton, so that a key is read once.

use slab::Slab;

use super::binding_index::{Destination, Destinations};
use super::sharded::Sharded;

const ROOT: usize = 0;

#[derive(Clone, Debug, Default)]
struct Node {
    literals: Sharded<Box<[u8]>, usize>,
    star: Option<usize>,
    hash: Option<usize>,
    /// Reached by `#`, so it takes any word and stays where it is.
    loops: bool,
    destinations: Destinations,
    /// The last step that reached it; each node is tried once a step, however many ways lead to it.
    reached_in: u64,
}

#[derive(Clone, Debug)]
pub(super) struct TopicTrie {
    nodes: Slab<Node>,
    step: u64,
    current: Vec<usize>,
    next: Vec<usize>,
}

impl Default for TopicTrie {
    fn default() -> Self {
        Self {
            nodes: Slab::from_iter([(ROOT, Node::default())]),
            step: 0,
            current: Vec::new(),
            next: Vec::new(),
        }
    }
}

/// A run of `#` means the same as one.
fn pattern_words(pattern: &str) -> Vec<&str> {
    let mut words: Vec<&str> = super::topic::words(pattern).collect();
    words.dedup_by(|word, before| *word == "#" && *before == "#");
    words
}

impl Node {
    fn child(&self, word: &str) -> Option<usize> {
        match word {
            "*" => self.star,
            "#" => self.hash,
            _ => self.literals.get(word.as_bytes()).copied(),
        }
    }

    fn set_child(&mut self, word: &str, child: Option<usize>) {
        match (word, child) {
            ("*", _) => self.star = child,
            ("#", _) => self.hash = child,
            (_, Some(child)) => drop(
                self.literals
                    .entry(word.as_bytes().into())
                    .insert_entry(child),
            ),
            (_, None) => drop(self.literals.home(word.as_bytes()).remove(word.as_bytes())),
        }
    }

    fn is_unused(&self) -> bool {
        self.destinations.is_empty()
            && self.literals.is_empty()
            && self.star.or(self.hash).is_none()
    }
}

impl TopicTrie {
    pub fn insert(&mut self, pattern: &str, destination: Destination) {
        let mut at = ROOT;
        for word in pattern_words(pattern) {
            at = self.nodes[at].child(word).unwrap_or_else(|| {
                let child = self.nodes.insert(Node {
                    loops: word == "#",
                    ..Node::default()
                });
                self.nodes[at].set_child(word, Some(child));
                child
            });
        }
        self.nodes[at].destinations.insert(destination);
    }

    pub fn remove(&mut self, pattern: &str, destination: Destination) {
        let (mut at, mut path) = (ROOT, Vec::new());
        for word in pattern_words(pattern) {
            path.push((at, word));
            at = self.nodes[at]
                .child(word)
                .expect("only what was inserted is removed");
        }
        self.nodes[at].destinations.remove(&destination);
        while let Some((parent, word)) = path.pop().filter(|_| self.nodes[at].is_unused()) {
            self.nodes.remove(at);
            self.nodes[parent].set_child(word, None);
            at = parent;
        }
    }

    #[inline]
    fn reach(&mut self, node: usize) {
        let mut node = Some(node);
        // `#` may take no word, so whatever reaches a node reaches its `#` too.
        while let Some(index) = node.filter(|&index| self.nodes[index].reached_in != self.step) {
            self.nodes[index].reached_in = self.step;
            self.next.push(index);
            node = self.nodes[index].hash;
        }
    }

    pub fn route(&mut self, key: &[u8], out: &mut Vec<Destination>) {
        self.step += 1;
        self.next.clear();
        self.reach(ROOT);
        for word in key.split(|&byte| byte == b'.').filter(|_| !key.is_empty()) {
            self.step += 1;
            std::mem::swap(&mut self.current, &mut self.next);
            self.next.clear();
            for position in 0..self.current.len() {
                let index = self.current[position];
                let node = &self.nodes[index];
                let steps = [
                    node.literals.get(word).copied(),
                    node.star,
                    node.loops.then_some(index),
                ];
                steps
                    .into_iter()
                    .flatten()
                    .for_each(|next| self.reach(next));
            }
        }
        for &index in &self.next {
            self.nodes[index].destinations.append_to(out);
        }
    }
}
