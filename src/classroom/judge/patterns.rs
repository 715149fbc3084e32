//! Exercises whose answer is a set of patterns: write the pattern, and golf.

use super::routing::Routes;
use super::trial::{Work, join};
use super::{Verdict, Witness, as_set, key_in_prose};
use crate::analysis::prover::MAX_KEY_BYTES;
use crate::classroom::exercise::{Exercise, Task};
use crate::classroom::fields::read_list;
use crate::engine::topic;
use crate::scenario::{quote, quote_if_needed};

/// The most patterns in one answer.
const MAX_PATTERNS: usize = 32;

/// A key that is judged while the learner types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Example {
    /// The routing key.
    pub key: String,
    /// Whether it should match.
    pub is_wanted: bool,
    /// Whether the answer matches it.
    pub is_matched: bool,
}

impl Exercise {
    /// How `answer` sorts the keys that a pattern or golf exercise lists.
    pub fn examples(&self, answer: &str) -> Vec<Example> {
        let patterns = read_patterns(answer).unwrap_or_default();
        let example = |key: &String, is_wanted| Example {
            key: key.clone(),
            is_wanted,
            is_matched: any_matches(&patterns, key),
        };
        match &self.task {
            Task::Pattern { examples } => {
                let rule = read_patterns(&self.solution).unwrap_or_default();
                examples
                    .iter()
                    .map(|key| example(key, any_matches(&rule, key)))
                    .collect()
            }
            Task::Golf { accept, refuse } => {
                let accepted = accept.iter().map(|key| example(key, true));
                accepted
                    .chain(refuse.iter().map(|key| example(key, false)))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// The number of patterns that a golf exercise allows.
    pub fn par(&self) -> usize {
        read_patterns(&self.solution).map_or(0, |patterns| patterns.len())
    }

    /// The scenario with a half-typed answer in it, for the picture to follow.
    pub fn scenario_with(&self, answer: &str) -> String {
        match (&self.task, self.routes()) {
            (Task::Build { .. } | Task::Break { .. }, _) => join(&[&self.scenario, answer]),
            (Task::Pattern { .. } | Task::Golf { .. }, Ok(routes)) => {
                bound(self, &routes, &read_patterns(answer).unwrap_or_default())
            }
            _ => join(&[&self.scenario]),
        }
    }
}

pub fn judge_rule(exercise: &Exercise, answer: &str, work: &mut Work) -> Result<Verdict, String> {
    let (patterns, rule) = (read_patterns(answer)?, read_patterns(&exercise.solution)?);
    match work.differing_key(&patterns, &rule)? {
        Some(key) => wrong_key(exercise, patterns, &key),
        None => right(
            exercise,
            &patterns,
            "Proved: this follows the rule for every possible key.".into(),
        ),
    }
}

pub fn judge_golf(exercise: &Exercise, answer: &str, work: &mut Work) -> Result<Verdict, String> {
    let (patterns, examples) = (read_patterns(answer)?, exercise.examples(answer));
    work.count_matching(exercise.task.keys().map(String::len).sum(), answer.len());
    if let Some(example) = examples.iter().find(|it| it.is_matched != it.is_wanted) {
        return wrong_key(exercise, patterns, &example.key);
    }
    let (count, par) = (patterns.len(), exercise.par());
    let summary = format!("Every key is sorted. Bindings used: {count}, against a par of {par}.");
    Ok(Verdict {
        passed: count <= par,
        ..right(exercise, &patterns, summary)?
    })
}

pub fn are_equivalent(first: &str, second: &str) -> bool {
    let (Ok(first), Ok(second)) = (read_patterns(first), read_patterns(second)) else {
        return false;
    };
    Work::default().differing_key(&first, &second) == Ok(None)
}

pub fn evidence(exercise: &Exercise) -> Result<String, String> {
    let routes = exercise.routes()?;
    let examples = exercise.examples(&exercise.solution);
    let wanted = examples.iter().filter(|example| example.is_wanted);
    let bodies: String = wanted
        .map(|example| format!(" {}", quote(&example.key)))
        .collect();
    let expectation = if bodies.is_empty() {
        "empty".into()
    } else {
        format!("holds{bodies}")
    };
    let script = exercise.judge(&exercise.solution)?.script;
    Ok(format!("{script}expect {} {expectation}\n", queue(&routes)))
}

/// Shows the right patterns at work on the examples.
fn right(exercise: &Exercise, patterns: &[String], summary: String) -> Result<Verdict, String> {
    let routes = exercise.routes()?;
    let mut script = bound(exercise, &routes, patterns);
    for key in exercise.task.keys() {
        script += &join(&[&routes.publish(key), "wait 800ms"]);
    }
    Ok(Verdict {
        passed: true,
        summary,
        script,
        ..Verdict::default()
    })
}

fn wrong_key(exercise: &Exercise, mut patterns: Vec<String>, key: &str) -> Result<Verdict, String> {
    let routes = exercise.routes()?;
    let script = bound(exercise, &routes, &patterns) + &join(&[&routes.publish(key)]);
    let advice = patterns
        .iter()
        .find_map(|pattern| slip_in(pattern))
        .unwrap_or_default();
    let summary = if any_matches(&patterns, key) {
        patterns.retain(|pattern| topic::matches(pattern, key));
        format!(
            "This lets in {}, which should stay out.{advice}",
            key_in_prose(key)
        )
    } else {
        format!(
            "This misses {}, which should get in.{advice}",
            key_in_prose(key)
        )
    };
    Ok(Verdict {
        summary,
        witness: Some(Witness {
            key: key.into(),
            patterns,
        }),
        script,
        ..Verdict::default()
    })
}

/// Names a habit from regular expressions, file names or another keyboard.
fn slip_in(pattern: &str) -> Option<&'static str> {
    let is_glued = |word: &str| word.len() > 1 && word.contains(['*', '#']);
    if pattern.contains(['。', '．', '＊', '＃']) {
        Some(" Full-width characters are ordinary text here: type `.`, `*` and `#` in ASCII.")
    } else if pattern.contains([',', '，', '|']) {
        Some(" A comma or a bar is just part of a word. Put a space between patterns.")
    } else if pattern.contains('\'') {
        Some(" An apostrophe is just part of a word. Type the pattern without quotes.")
    } else if topic::words(pattern).any(is_glued) {
        Some(" A wildcard works only as a whole word, with dots around it.")
    } else if topic::words(pattern).any(str::is_empty) {
        Some(" A dot at the end, at the start or beside another makes an empty word.")
    } else {
        None
    }
}

fn read_patterns(answer: &str) -> Result<Vec<String>, String> {
    let patterns = as_set(read_list(answer)?);
    if patterns.len() > MAX_PATTERNS || patterns.iter().any(|it| it.len() > MAX_KEY_BYTES) {
        return Err(format!(
            "Give up to {MAX_PATTERNS} patterns, of up to {MAX_KEY_BYTES} bytes each."
        ));
    }
    Ok(patterns)
}

fn any_matches(patterns: &[String], key: &str) -> bool {
    patterns.iter().any(|pattern| topic::matches(pattern, key))
}

fn queue(routes: &Routes) -> String {
    quote_if_needed(routes.queues.last().expect("routes have a queue")).to_string()
}

fn bound(exercise: &Exercise, routes: &Routes, patterns: &[String]) -> String {
    let exchange = quote_if_needed(&routes.exchange);
    let bind = |pattern: &String| {
        format!(
            "bind {} to {exchange} {}\n",
            queue(routes),
            quote_if_needed(pattern)
        )
    };
    join(&[&exercise.scenario]) + &patterns.iter().map(bind).collect::<String>()
}
