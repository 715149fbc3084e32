//! The engine's reasons for a match, cut down to what fits on a binding's label.

use warren::engine::headers::HeadersExplanation;
use warren::engine::topic::{self, Explanation, Miss};
use warren::engine::{BindingSpec, ExchangeKind, Match};

use super::scene::{Fate, Verdict};
use super::text::clipped;

const HEADERS_SHOWN: usize = 4;

/// The lines of a binding's label.
pub fn label(kind: ExchangeKind, binding: &BindingSpec) -> Vec<String> {
    match kind {
        ExchangeKind::Fanout => Vec::new(),
        ExchangeKind::Headers => {
            let mode = binding
                .arguments
                .get("x-match")
                .and_then(|mode| mode.as_str());
            let headers = binding
                .arguments
                .iter()
                .filter(|(name, _)| *name != "x-match");
            let mut lines = vec![format!("{} of", clipped(mode.unwrap_or("all"), 12))];
            lines.extend(headers.map(|(name, value)| clipped(&format!("{name}={value}"), 24)));
            if lines.len() == 1 {
                lines.push("no headers".to_owned());
            } else if lines.len() > HEADERS_SHOWN + 1 {
                lines.truncate(HEADERS_SHOWN);
                lines.push("…".to_owned());
            }
            lines
        }
        _ if binding.routing_key.is_empty() => vec!["\"\"".to_owned()],
        _ => vec![clipped(&binding.routing_key, 32)],
    }
}

pub fn verdict(why: &Match, pattern: &str, key: &str) -> Verdict {
    let (fates, note) = match why {
        Match::Topic(explanation) => (
            word_fates(explanation),
            topic_note(explanation, pattern, key),
        ),
        Match::Headers(explanation) => (header_fates(explanation), String::new()),
        Match::Direct { equal } => (vec![Fate::of(*equal)], String::new()),
        Match::Fanout => (Vec::new(), String::new()),
    };
    Verdict {
        matched: why.matched(),
        fates,
        note,
    }
}

fn word_fates(explanation: &Explanation) -> Vec<Fate> {
    let mut fates = vec![Fate::Matched; explanation.taken.len()];
    if let Some(Miss::Differs { .. } | Miss::KeyTooShort { .. }) = explanation.miss {
        fates.push(Fate::Failed);
    }
    fates
}

fn header_fates(explanation: &HeadersExplanation) -> Vec<Fate> {
    let checks = explanation
        .checks
        .iter()
        .map(|check| check.satisfied.map_or(Fate::Untried, Fate::of));
    [Fate::Untried].into_iter().chain(checks).collect()
}

fn topic_note(explanation: &Explanation, pattern: &str, key: &str) -> String {
    let words: Vec<&str> = topic::words(key).collect();
    let word = |index: usize| {
        clipped(
            words
                .get(index)
                .copied()
                .filter(|word| !word.is_empty())
                .unwrap_or("empty"),
            9,
        )
    };
    match explanation.miss {
        Some(Miss::Differs { key_word, .. }) => {
            format!("✗ word {} is {}", key_word + 1, word(key_word))
        }
        Some(Miss::KeyTooShort { .. }) => "✗ too few words".to_owned(),
        Some(Miss::KeyTooLong { key_word }) => format!("✗ {} left over", word(key_word)),
        None => {
            let wildcards = topic::words(pattern)
                .zip(&explanation.taken)
                .filter(|(word, _)| matches!(*word, "*" | "#"));
            let took = wildcards.map(|(wildcard, taken)| match words.get(taken.clone()) {
                Some([]) | None => format!(" {wildcard}=no word"),
                Some(words) => format!(" {wildcard}={}", words.join(".")),
            });
            took.fold("✓".to_owned(), |note, took| note + &took)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_says_what_wildcards_took_or_where_the_match_failed() {
        for (pattern, key, note) in [
            ("*.*.rabbit", "lazy.pink.rabbit", "✓ *=lazy *=pink"),
            ("lazy.#", "lazy.pink.rabbit", "✓ #=pink.rabbit"),
            ("lazy.#", "lazy", "✓ #=no word"),
            ("*.orange.*", "lazy.pink.rabbit", "✗ word 2 is pink"),
            ("*.orange.*", "lazy.orange", "✗ too few words"),
            ("*.orange.*", "a.orange.b.c", "✗ c left over"),
        ] {
            assert_eq!(
                verdict(&Match::Topic(topic::explain(pattern, key)), pattern, key).note,
                note
            );
        }
    }
}
