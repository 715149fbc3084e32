//! Runs a lesson's statements on a fresh simulated broker.

use super::Check;
use crate::scenario::{self, Options, Progress, Scenario, Simulation, narrate};

/// Simulation steps that one run may take: enough for some thousands of messages.
const MAX_STEPS: u64 = 50_000;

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

pub fn run(script: &str) -> Result<Simulation, String> {
    let mut simulation = Simulation::new(&parse(script)?, Options::default());
    match simulation.run_to_end(MAX_STEPS) {
        Progress::Reached => Ok(simulation),
        Progress::Halted(halt) => Err(halt.to_string()),
        Progress::OutOfBudget => Err(format!(
            "This was still running after {MAX_STEPS} steps. Is a message going round in a loop?"
        )),
    }
}

/// Runs `script`, and reports each refusal that it did not expect and each expectation.
pub fn checks(script: &str) -> Result<Vec<Check>, String> {
    let simulation = run(script)?;
    let refusals = simulation
        .unexpected_refusals()
        .into_iter()
        .map(|refusal| Check {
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
