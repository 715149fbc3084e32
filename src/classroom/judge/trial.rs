//! Runs a lesson's statements on a fresh simulated broker, asks the prover, and counts the work.

use super::Check;
use crate::analysis::prover::{self, TooComplex};
use crate::scenario::{self, Options, Progress, Scenario, Simulation, narrate};

/// Simulation steps that one run may take: enough for some thousands of messages.
const MAX_STEPS: u64 = 50_000;
/// Steps of the prover, and comparisons of a key with a pattern by the byte, that take about as
/// long as one step of a simulation.
const PROVER_STEPS_PER_STEP: usize = 40;
const COMPARISONS_PER_STEP: usize = 1000;

/// What judging has cost so far, in simulation steps.
#[derive(Default)]
pub(in crate::classroom) struct Work {
    pub steps: u64,
}

pub fn join(parts: &[&str]) -> String {
    let parts = parts.iter().filter(|part| !part.is_empty());
    parts.flat_map(|part| [part, "\n"]).collect()
}

/// A mistake is shown with its line, as the learner never sees the joined text's line numbers.
pub fn parse(script: &str) -> Result<Scenario, String> {
    scenario::parse(script).map_err(|mistakes| {
        let mistake = &mistakes[0];
        let line = script
            .lines()
            .nth(mistake.line - 1)
            .unwrap_or_default()
            .trim();
        format!("In `{line}`: {}. {}", mistake.message, mistake.suggestion)
    })
}

impl Work {
    pub(super) fn run(&mut self, script: &str) -> Result<Simulation, String> {
        let mut simulation = Simulation::new(&parse(script)?, Options::default());
        let progress = simulation.run_to_end(MAX_STEPS);
        self.steps += simulation.steps();
        match progress {
            Progress::Reached => Ok(simulation),
            Progress::Halted(halt) => Err(halt.to_string()),
            Progress::OutOfBudget => Err(format!(
                "This was still running after {MAX_STEPS} steps. Is a message going round in a loop?"
            )),
        }
    }

    /// Runs `script`, and reports each refusal that it did not expect and each expectation.
    pub(super) fn checks(&mut self, script: &str) -> Result<Vec<Check>, String> {
        let simulation = self.run(script)?;
        let refusals = simulation.unexpected_refusals().into_iter();
        let refusals = refusals.map(|refusal| Check {
            passed: false,
            is_expectation: false,
            text: narrate::happening(&refusal.happening),
        });
        let outcomes = simulation.outcomes().iter().map(|outcome| Check {
            passed: outcome.passed,
            is_expectation: true,
            text: if outcome.passed {
                format!("`{}`", outcome.expectation)
            } else {
                format!("Expected `{}`, but {}.", outcome.expectation, outcome.found)
            },
        });
        Ok(refusals.chain(outcomes).collect())
    }

    /// A shortest key that one set of patterns matches and the other does not.
    pub(super) fn differing_key(
        &mut self,
        first: &[String],
        second: &[String],
    ) -> Result<Option<String>, String> {
        let [first, second] =
            [first, second].map(|set| Vec::from_iter(set.iter().map(String::as_str)));
        let found = self.prove(|spent| prover::difference(&first, &second, spent))?;
        Ok(found.map(|found| found.key))
    }

    pub(super) fn prove<T>(
        &mut self,
        search: impl FnOnce(&mut usize) -> Result<T, TooComplex>,
    ) -> Result<T, String> {
        let mut spent = 0;
        let found = search(&mut spent);
        self.steps += (spent / PROVER_STEPS_PER_STEP) as u64;
        found.map_err(|error| format!("Sorry, {error}."))
    }

    pub(super) fn count_matching(&mut self, key_bytes: usize, pattern_bytes: usize) {
        self.steps += (key_bytes * pattern_bytes / COMPARISONS_PER_STEP) as u64;
    }
}
