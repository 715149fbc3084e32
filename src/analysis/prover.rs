//! Proofs about topic patterns: questions over all routing keys, answered with a shortest key.
//!
//! Every question comes down to [`find_key`], a shortest-path search. A state holds one position in
//! each pattern that must match, and the set of all positions reached in those that must not.
//! Where the first kind leaves a word free, the search takes a word that no pattern names: only
//! wildcards match it, so no other word could do better at escaping the second kind.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::fmt;

use crate::engine::topic::words;

/// The longest routing key, in bytes, that AMQP can carry. Proofs range over keys up to this long.
pub const MAX_KEY_BYTES: usize = 255;

/// Pattern positions that one search may visit, which bounds both its time and its memory.
const MAX_WORK: usize = 2_000_000;

/// The proof was abandoned at the cap on its work; nothing is known about the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooComplex;

impl fmt::Display for TooComplex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "these patterns are too intricate to prove within {MAX_WORK} steps; use fewer wildcards"
        )
    }
}

impl std::error::Error for TooComplex {}

/// A key that one of two pattern sets matches and the other does not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// No key with fewer words tells the sets apart.
    pub key: String,
    /// Whether it is the first set that matches the key.
    pub in_first: bool,
}

/// A shortest key on which two sets of patterns differ, or `None` if they match the same keys.
/// The steps that it took are added to `spent`.
pub fn difference(
    first: &[&str],
    second: &[&str],
    spent: &mut usize,
) -> Result<Option<Difference>, TooComplex> {
    let only_first = find_key(&[first], second, spent)?.map(|key| (key, true));
    let only_second = find_key(&[second], first, spent)?.map(|key| (key, false));
    Ok(only_first
        .into_iter()
        .chain(only_second)
        .min_by_key(|(key, _)| words(key).count())
        .map(|(key, in_first)| Difference { key, in_first }))
}

/// Whether every key that `pattern` matches is also matched by some pattern of `set`.
pub fn covers(set: &[&str], pattern: &str) -> Result<bool, TooComplex> {
    Ok(find_key(&[&[pattern]], set, &mut 0)?.is_none())
}

/// A key with the fewest words that matches a pattern of each set in `each_of` and no pattern in
/// `none_of`, or `None` if no key does. The steps that it took are added to `spent`.
pub fn find_key(
    each_of: &[&[&str]],
    none_of: &[&str],
    spent: &mut usize,
) -> Result<Option<String>, TooComplex> {
    let problem = Problem::new(each_of, none_of);
    match problem.search(Measure::Words, spent)? {
        Some(key) if key.len() > MAX_KEY_BYTES => {
            let key = problem.search(Measure::Bytes, spent)?;
            Ok(key.filter(|key| key.len() <= MAX_KEY_BYTES))
        }
        found => Ok(found),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Star,
    Hash,
    End,
}

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Words,
    Bytes,
}

/// No key is a single empty word, because the empty key has no words at all.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Prefix {
    Nothing,
    OneEmptyWord,
    Other,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    /// One position for each set that must match; shorter while patterns are still being picked.
    wanted: Vec<usize>,
    /// Every position reached in the patterns that must not match, in ascending order.
    unwanted: Vec<usize>,
    prefix: Prefix,
}

struct Problem<'a> {
    /// All patterns end to end, each closed by [`Token::End`]. A position indexes this.
    tokens: Vec<Token<'a>>,
    wanted_starts: Vec<Vec<usize>>,
    unwanted_starts: Vec<usize>,
    /// For each position, where its pattern starts.
    start_of: Vec<usize>,
    unnamed_word: String,
}

impl<'a> Problem<'a> {
    fn new(each_of: &[&[&'a str]], none_of: &[&'a str]) -> Self {
        let (mut tokens, mut start_of) = (Vec::new(), Vec::new());
        let mut add = |pattern: &&'a str| {
            let start = tokens.len();
            push_pattern(&mut tokens, pattern);
            start_of.resize(tokens.len(), start);
            start
        };
        let wanted_starts = each_of
            .iter()
            .map(|set| set.iter().map(&mut add).collect())
            .collect();
        let unwanted_starts = none_of.iter().map(&mut add).collect();
        let unnamed_word = unnamed_word(&tokens);
        Self {
            tokens,
            wanted_starts,
            unwanted_starts,
            start_of,
            unnamed_word,
        }
    }

    fn search(&self, measure: Measure, spent: &mut usize) -> Result<Option<String>, TooComplex> {
        let start = State {
            wanted: Vec::new(),
            unwanted: self.close(self.unwanted_starts.iter().copied()),
            prefix: Prefix::Nothing,
        };
        // Each node is a state (until it is visited), its parent, and the word that led to it.
        let mut nodes = vec![(Some(start), 0, None)];
        let mut open = BinaryHeap::from([Reverse((0, 0))]);
        let mut seen = HashSet::new();
        let limit = *spent + MAX_WORK;
        while let Some(Reverse((cost, index))) = open.pop() {
            let state = nodes[index].0.take().expect("a node is opened once");
            if seen.contains(&state) {
                continue;
            }
            if self.accepts(&state) {
                let path = std::iter::successors(Some(index), |&at| (at > 0).then(|| nodes[at].1));
                let mut key: Vec<&str> = path.filter_map(|at| nodes[at].2).collect();
                key.reverse();
                return Ok(Some(key.join(".")));
            }
            for (word, next) in self.moves(&state, measure) {
                // A state costs a few words of memory even when it holds next to nothing.
                *spent += 8 + next.wanted.len() + state.unwanted.len().max(next.unwanted.len());
                if *spent > limit {
                    return Err(TooComplex);
                }
                let step = word.map_or(0, |word| match measure {
                    Measure::Words => 1,
                    Measure::Bytes => word.len() + 1,
                });
                open.push(Reverse((cost + step, nodes.len())));
                nodes.push((Some(next), index, word));
            }
            seen.insert(state);
        }
        Ok(None)
    }

    fn accepts(&self, state: &State) -> bool {
        let ended = |&at: &usize| self.tokens[at] == Token::End;
        state.prefix != Prefix::OneEmptyWord
            && state.wanted.len() == self.wanted_starts.len()
            && state.wanted.iter().all(ended)
            && !state.unwanted.iter().any(ended)
    }

    /// The states one move away, each with the word that the move adds to the key, if any.
    fn moves<'p: 's, 's>(
        &'p self,
        state: &'s State,
        measure: Measure,
    ) -> Box<dyn Iterator<Item = (Option<&'p str>, State)> + 's> {
        if let Some(starts) = self.wanted_starts.get(state.wanted.len()) {
            return Box::new(starts.iter().map(|&start| {
                let mut next = state.clone();
                next.wanted.push(start);
                (None, next)
            }));
        }
        let leave_hash = (0..state.wanted.len())
            .filter(|&set| self.tokens[state.wanted[set]] == Token::Hash)
            .map(|set| {
                let mut next = state.clone();
                next.wanted[set] += 1;
                (None, next)
            });
        Box::new(leave_hash.chain(self.add_word(state, measure)))
    }

    fn add_word(&self, state: &State, measure: Measure) -> Vec<(Option<&str>, State)> {
        let demanded = state.wanted.iter().find_map(|&at| match self.tokens[at] {
            Token::Word(word) => Some(word),
            _ => None,
        });
        let candidates = match (demanded, measure) {
            (Some(word), _) => vec![word],
            (None, Measure::Words) => vec![self.unnamed_word.as_str()],
            (None, Measure::Bytes) => vec![self.unnamed_word.as_str(), ""],
        };
        let advance = |word| {
            let wanted = state.wanted.iter().map(|&at| self.step(at, word));
            let next = State {
                wanted: wanted.collect::<Option<_>>()?,
                unwanted: self.close(state.unwanted.iter().filter_map(|&at| self.step(at, word))),
                prefix: match (state.prefix, word) {
                    (Prefix::Nothing, "") => Prefix::OneEmptyWord,
                    _ => Prefix::Other,
                },
            };
            Some((Some(word), next))
        };
        candidates.into_iter().filter_map(advance).collect()
    }

    fn step(&self, at: usize, word: &str) -> Option<usize> {
        match self.tokens[at] {
            Token::Hash => Some(at),
            Token::Star => Some(at + 1),
            Token::Word(own) if own == word => Some(at + 1),
            Token::Word(_) | Token::End => None,
        }
    }

    /// Adds to ascending `positions` those reached by letting a `#` take nothing. A `#` can take
    /// whatever lies before it in its pattern, so reaching one makes those positions redundant.
    fn close(&self, positions: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut closed = Vec::new();
        for at in positions {
            if self.tokens[at] == Token::Hash {
                while closed.pop_if(|last| *last >= self.start_of[at]).is_some() {}
                closed.extend([at, at + 1]);
            } else if closed.last() != Some(&at) {
                closed.push(at);
            }
        }
        closed
    }
}

/// Appends a pattern, writing each run of wildcards as its stars and then at most one `#`.
fn push_pattern<'a>(tokens: &mut Vec<Token<'a>>, pattern: &'a str) {
    let mut pending_hash = None;
    for word in words(pattern) {
        match word {
            "#" => pending_hash = Some(Token::Hash),
            "*" => tokens.push(Token::Star),
            _ => tokens.extend(pending_hash.take().into_iter().chain([Token::Word(word)])),
        }
    }
    tokens.extend(pending_hash.into_iter().chain([Token::End]));
}

fn unnamed_word(tokens: &[Token]) -> String {
    let named: HashSet<&str> = tokens
        .iter()
        .filter_map(|token| match token {
            Token::Word(word) => Some(*word),
            _ => None,
        })
        .collect();
    let letters = ('x'..='z').chain('a'..'x').chain('A'..='Z');
    letters
        .map(String::from)
        .chain((0..=named.len()).map(|number| number.to_string()))
        .find(|word| !named.contains(word.as_str()))
        .expect("there are more candidates than named words")
}

#[cfg(test)]
mod tests;
