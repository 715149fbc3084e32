//! Exercises that are judged by a scenario's expectations: build, break and choose.

use std::mem::discriminant;

use super::trial::{self, Work, join};
use super::{Check, Verdict};
use crate::classroom::exercise::{Choice, Exercise, statements};
use crate::scenario::{Action, Statement};

pub fn judge_build(
    exercise: &Exercise,
    tests: &[String],
    answer: &str,
    work: &mut Work,
) -> Result<Verdict, String> {
    check_fair_play(exercise, answer)?;
    let mut verdict = Verdict::default();
    for test in tests {
        verdict = try_script(
            join(&[&exercise.scenario, answer, test]),
            verdict.checks,
            work,
        )?;
        if !verdict.passed {
            break;
        }
    }
    verdict.summary = if verdict.passed {
        "Every expectation holds."
    } else {
        "An expectation does not hold."
    }
    .into();
    Ok(verdict)
}

pub fn judge_break(
    exercise: &Exercise,
    moves: &[String],
    goal: &str,
    answer: &str,
    work: &mut Work,
) -> Result<Verdict, String> {
    if let Some(other) = statements(answer).iter().find(|line| !moves.contains(line)) {
        return Err(format!("`{other}` is not one of your moves."));
    }
    let mut verdict = try_script(join(&[&exercise.scenario, answer, goal]), Vec::new(), work)?;
    // A move that is refused, or has nothing to act on, does not undo the damage.
    verdict.passed = verdict
        .checks
        .iter()
        .all(|check| check.passed || !check.is_expectation);
    verdict.summary = if verdict.passed {
        "You broke it."
    } else {
        "The system survived."
    }
    .into();
    Ok(verdict)
}

pub fn judge_choice(
    exercise: &Exercise,
    experiment: &str,
    choices: &[Choice],
    answer: &str,
    work: &mut Work,
) -> Result<Verdict, String> {
    let is_chosen = |choice: &Choice| choice.label.eq_ignore_ascii_case(answer.trim());
    if !choices.iter().any(is_chosen) {
        return Err("That is not one of the choices.".into());
    }
    let (mut outcomes, mut failures) = (Vec::new(), String::new());
    for choice in choices {
        let verdict = try_script(
            join(&[&exercise.scenario, experiment, &choice.check]),
            Vec::new(),
            work,
        )?;
        failures.extend(verdict.symptom.iter().flat_map(|failure| [" ", failure]));
        if verdict.passed {
            outcomes.push((choice, verdict));
        }
    }
    let count = outcomes.len();
    let (outcome, verdict) = outcomes.pop().filter(|_| count == 1).ok_or_else(|| {
        format!("Exactly one choice's expectations must hold, and {count} do.{failures}")
    })?;
    Ok(Verdict {
        passed: is_chosen(outcome),
        summary: format!("The experiment says: {}.", outcome.label),
        symptom: vec![answer.trim().to_ascii_lowercase()],
        ..verdict
    })
}

fn try_script(script: String, mut checks: Vec<Check>, work: &mut Work) -> Result<Verdict, String> {
    checks.extend(work.checks(&script)?);
    let failures = checks.iter().filter(|check| !check.passed);
    let symptom: Vec<_> = failures.map(|check| check.text.clone()).collect();
    Ok(Verdict {
        passed: symptom.is_empty(),
        checks,
        script,
        symptom,
        ..Verdict::default()
    })
}

/// An answer may declare and bind freely, and use what else the start or the solution uses. It may
/// change how messages are sent and handled, but not which are sent or how hard the work is:
/// otherwise any test could be passed by publishing what it expects.
fn check_fair_play(exercise: &Exercise, answer: &str) -> Result<(), String> {
    let own_statements = |text: &str| {
        let script = join(&[&exercise.scenario, text]);
        let mut statements = trial::parse(&script)?.statements;
        statements.retain(|statement| statement.span.start >= exercise.scenario.len());
        Ok::<_, String>(statements)
    };
    let (given, solution) = (own_statements(answer)?, own_statements(&exercise.solution)?);
    // A start may be broken on purpose.
    let start = own_statements(&exercise.start).unwrap_or_default();
    for statement in &given {
        let is_like = |other: &Statement| {
            discriminant(&other.action) == discriminant(&statement.action)
                && other.pinned == statement.pinned
        };
        let is_topology = matches!(
            statement.action,
            Action::Exchange(_) | Action::Queue(_) | Action::Bind(_)
        );
        let is_allowed =
            (is_topology && !statement.pinned) || solution.iter().chain(&start).any(is_like);
        if !is_allowed {
            return Err(format!(
                "`{}` is not for this exercise. Edit the lines you were given, or add exchanges, queues and bindings.",
                statement.action
            ));
        }
    }
    let workload_given = workload(&given);
    if workload_given != workload(&solution) && workload_given != workload(&start) {
        return Err("Keep the same messages, sent to the same exchange, and the same consumers, taking the same time.".into());
    }
    Ok(())
}

fn workload(statements: &[Statement]) -> Vec<String> {
    let describe = |statement: &Statement| match &statement.action {
        Action::Publish {
            exchange,
            message,
            times,
            ..
        } => Some(format!("{times} {exchange} {}", message.body)),
        Action::Producer(it) => {
            let (times, every) = (it.times.unwrap_or(0), it.every_ms.unwrap_or(0));
            Some(format!(
                "{} {times} {every} {} {}",
                it.name, it.exchange, it.message.body
            ))
        }
        Action::Consumer(it) => Some(format!(
            "{} {} {}",
            it.name,
            it.takes_ms,
            it.fails.is_some()
        )),
        _ => None,
    };
    let mut workload: Vec<_> = statements.iter().filter_map(describe).collect();
    workload.sort_unstable();
    workload
}
