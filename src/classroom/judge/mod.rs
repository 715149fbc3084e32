//! Decides whether an answer is right, by running it on the broker or by proof.

mod experiments;
mod patterns;
mod routing;
mod trial;

pub use patterns::Example;
pub use routing::Routes;
pub(super) use trial::Work;

use super::exercise::{Exercise, MAX_ANSWER_BYTES, Task, statements};
use super::fields::{read_list, write_list};
use crate::scenario::{DEFAULT_VHOST, parse_statement};

/// Simulation steps, and their like in proofs, that trying out all of a lesson may take.
const MAX_LESSON_STEPS: u64 = 2_000_000;

/// What came of an answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// Whether the answer is right.
    pub passed: bool,
    /// What happened, in a sentence or two of lesson prose.
    pub summary: String,
    /// The expectations that were tried.
    pub checks: Vec<Check>,
    /// The comparison that shows why the answer is wrong.
    pub witness: Option<Witness>,
    /// A scenario that shows it happening.
    pub script: String,
    /// Equal for answers that go wrong in the same way.
    symptom: Vec<String>,
}

/// An expectation and how it fared, or a refusal that none expected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// Whether it held.
    pub passed: bool,
    /// Lesson prose.
    pub text: String,
    is_expectation: bool,
}

/// A key, and the patterns that decided its fate against the learner's belief.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Witness {
    /// The routing key.
    pub key: String,
    /// Worth showing word by word.
    pub patterns: Vec<String>,
}

impl Exercise {
    /// Judges an answer. An error says why the text is no answer at all.
    pub fn judge(&self, answer: &str) -> Result<Verdict, String> {
        self.judge_counting(answer, &mut Work::default())
    }

    fn judge_counting(&self, answer: &str, work: &mut Work) -> Result<Verdict, String> {
        if answer.len() > MAX_ANSWER_BYTES {
            return Err(format!(
                "An answer may be up to {} KiB long.",
                MAX_ANSWER_BYTES >> 10
            ));
        }
        if answer.trim().is_empty() {
            return Err("There is no answer yet.".into());
        }
        match &self.task {
            Task::Predict { send } => routing::judge_prediction(self, send, answer, work),
            Task::Key { reach } => routing::judge_key(self, reach, answer, work),
            Task::Pattern { .. } => patterns::judge_rule(self, answer, work),
            Task::Golf { .. } => patterns::judge_golf(self, answer, work),
            Task::Build { tests } => experiments::judge_build(self, tests, answer, work),
            Task::Break { moves, goal } => {
                experiments::judge_break(self, moves, goal, answer, work)
            }
            Task::Choose {
                experiment,
                choices,
                ..
            } => experiments::judge_choice(self, experiment, choices, answer, work),
        }
    }

    /// The lesson's reply to the typical mistake that goes wrong as `answer` does, if there is one.
    pub fn reply_to(&self, answer: &str) -> Option<&str> {
        let verdict = self.judge(answer).ok().filter(|verdict| !verdict.passed)?;
        if plain_statements(answer) == plain_statements(&self.start) {
            return None;
        }
        let is_alike = |wrong: &str| {
            self.judge(wrong)
                .is_ok_and(|other| other.symptom == verdict.symptom)
                && (!matches!(self.task, Task::Pattern { .. } | Task::Golf { .. })
                    || patterns::are_equivalent(wrong, answer))
        };
        let mut replies = self
            .mistakes
            .iter()
            .filter(|mistake| !mistake.reply.is_empty());
        Some(&replies.find(|mistake| is_alike(&mistake.answer))?.reply)
    }

    /// An answer on one line, written alike however it was typed. Of edited statements it keeps
    /// those that differ from the start.
    pub fn summarise(&self, answer: &str) -> String {
        match (&self.task, read_list(answer)) {
            (Task::Choose { .. }, _) => answer.trim().into(),
            (Task::Build { .. } | Task::Break { .. }, _) | (_, Err(_)) => {
                let (start, all) = (plain_statements(&self.start), plain_statements(answer));
                let changed: Vec<_> = all
                    .iter()
                    .filter(|line| !start.contains(line))
                    .cloned()
                    .collect();
                if all == start {
                    "(unchanged)".into()
                } else {
                    if changed.is_empty() { all } else { changed }.join("; ")
                }
            }
            (_, Ok(items)) => write_list(&as_set(items)),
        }
    }

    /// Scenarios whose expectations state what this exercise teaches, to be run on any broker.
    pub fn evidence(&self) -> Result<Vec<String>, String> {
        let script = self.judge(&self.solution)?.script;
        Ok(match &self.task {
            Task::Predict { .. } => vec![routing::evidence(
                self,
                &script,
                &read_list(&self.solution)?,
            )?],
            Task::Key { .. } if read_list(&self.solution)?.is_empty() => Vec::new(),
            Task::Key { reach } => vec![routing::evidence(self, &script, reach)?],
            Task::Pattern { .. } | Task::Golf { .. } => vec![patterns::evidence(self)?],
            Task::Build { tests } => {
                let script = |test: &String| trial::join(&[&self.scenario, &self.solution, test]);
                tests.iter().map(script).collect()
            }
            Task::Break { .. } | Task::Choose { .. } => vec![script],
        })
    }

    /// Finds the mistakes that an author can make. `work` is that of the whole lesson.
    pub(super) fn check(&self, work: &mut Work) -> Result<(), String> {
        let mut judge = |answer: &str| {
            let verdict = self.judge_counting(answer, work);
            (work.steps <= MAX_LESSON_STEPS).then_some(verdict).ok_or_else(|| {
                format!("trying out the lesson up to here takes over {MAX_LESSON_STEPS} steps. Split it, or send fewer messages.")
            })
        };
        let verdict = judge(&self.solution)??;
        if !verdict.passed {
            let failures = verdict.checks.iter().filter(|check| !check.passed);
            let failures: String = failures.flat_map(|check| [" ", &check.text]).collect();
            return Err(format!(
                "its solution does not pass. {}{failures}",
                verdict.summary
            ));
        }
        if judge(&self.start)?.is_ok_and(|verdict| verdict.passed) {
            return Err("it passes untouched".into());
        }
        for mistake in &self.mistakes {
            if judge(&mistake.answer)??.passed {
                return Err(format!(
                    "`wrong: {}` passes",
                    self.summarise(&mistake.answer)
                ));
            }
        }
        Ok(())
    }
}

/// Each statement as the language prints it, without comments or a typist's own spacing.
fn plain_statements(text: &str) -> Vec<String> {
    let plain = |line: String| parse_statement(&line).map_or(line, |it| it.text_in(DEFAULT_VHOST));
    let lines = statements(text)
        .into_iter()
        .filter(|line| !line.starts_with("//"));
    lines.map(plain).collect()
}

fn as_set(mut items: Vec<String>) -> Vec<String> {
    items.sort_unstable();
    items.dedup();
    items
}

/// `a`, `b` and `c`, as lesson prose.
pub(super) fn listed(names: &[String]) -> String {
    let names: Vec<_> = names.iter().map(|name| format!("`{name}`")).collect();
    match &names[..] {
        [] => "no queue".into(),
        [only] => only.clone(),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

fn key_in_prose(key: &str) -> String {
    if key.is_empty() {
        "the empty key".into()
    } else {
        format!("the key `{key}`")
    }
}
