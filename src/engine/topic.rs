//! What a topic pattern means, word by word.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The words of a key or a pattern. The empty key has none; `a..b` has three.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split('.').filter(move |_| !text.is_empty())
}

/// Whether a topic exchange would take this key by this pattern.
pub fn matches(pattern: &str, key: &str) -> bool {
    explain(pattern, key).matched()
}

/// How far a pattern got with a key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Explanation {
    /// For each pattern word that was satisfied, in order, the key's words that it took.
    pub taken: Vec<Range<usize>>,
    pub miss: Option<Miss>,
}

/// Where a match failed. Words are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Miss {
    Differs {
        pattern_word: usize,
        key_word: usize,
    },
    /// The key ended while this pattern word still needed one.
    KeyTooShort { pattern_word: usize },
    /// The pattern ended, and this word of the key was left over.
    KeyTooLong { key_word: usize },
}

impl Explanation {
    pub fn matched(&self) -> bool {
        self.miss.is_none()
    }
}

/// Matches, and on failure reports the attempt that got furthest through the pattern.
pub fn explain(pattern: &str, key: &str) -> Explanation {
    let pattern: Vec<&str> = words(pattern).collect();
    let key: Vec<&str> = words(key).collect();
    let mut taken: Vec<Range<usize>> = Vec::new();
    let mut best = Explanation {
        taken: Vec::new(),
        miss: None,
    };
    // Only the latest `#` ever needs to take more: whatever an earlier one could take, it can too.
    let mut latest_hash = None;
    loop {
        let (pattern_word, key_word) = (taken.len(), taken.last().map_or(0, |range| range.end));
        let miss = match (pattern.get(pattern_word), key.get(key_word)) {
            (None, None) => return Explanation { taken, miss: None },
            (Some(&"#"), _) => {
                latest_hash = Some(pattern_word);
                taken.push(key_word..key_word);
                continue;
            }
            (Some(wanted), Some(word)) if *wanted == "*" || wanted == word => {
                taken.push(key_word..key_word + 1);
                continue;
            }
            (Some(_), Some(_)) => Miss::Differs {
                pattern_word,
                key_word,
            },
            (Some(_), None) => Miss::KeyTooShort { pattern_word },
            (None, Some(_)) => Miss::KeyTooLong { key_word },
        };
        // Of equal attempts the last reads best, as it lines up the pattern's end with the key's.
        let ran_out = matches!(miss, Miss::KeyTooShort { .. });
        if best.miss.is_none() || taken.len() >= best.taken.len() + usize::from(ran_out) {
            best = Explanation {
                taken: taken.clone(),
                miss: Some(miss),
            };
        }
        match latest_hash {
            Some(hash) if !ran_out => {
                taken.truncate(hash + 1);
                taken[hash].end += 1;
            }
            _ => return best,
        }
    }
}
