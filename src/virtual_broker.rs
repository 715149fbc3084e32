//! The library's front to a simulation, in plain types.

use std::fmt;
use std::time::Duration;

use crate::scenario::narrate::{self, Story};
use crate::scenario::{
    Action, DEFAULT_VHOST, Halt, Options, Progress, Simulation, limits, parse, parse_statement,
};

/// The broker and some simulated clients on a virtual clock, with no socket, file or thread.
///
/// It is told what to do in the scenario language, which `docs/scenarios.md` describes. The same
/// calls always give the same run, and a clone goes on from the same moment.
///
/// ```
/// use std::time::Duration;
///
/// let mut broker = warren::VirtualBroker::load("queue prices x-message-ttl=1h")?;
/// broker.act(r#"publish "" prices "42""#)?;
/// assert_eq!(broker.ready("prices"), Some(1));
/// broker.advance(Duration::from_hours(1))?;
/// broker.act("expect prices empty")?;
/// # Ok::<(), warren::ScenarioError>(())
/// ```
#[derive(Clone)]
pub struct VirtualBroker {
    simulation: Simulation,
    story: Story,
}

/// Why a [`VirtualBroker`] did not do as it was told, in words: a statement has a mistake, an
/// expectation has failed, a client was refused unexpectedly, or the run is too large.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScenarioError(String);

impl fmt::Display for ScenarioError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ScenarioError {}

fn error(cause: impl ToString) -> ScenarioError {
    ScenarioError(cause.to_string())
}

impl VirtualBroker {
    /// Starts an empty broker, and runs what `scenario` does at time 0. The rest of it runs as the
    /// clock advances.
    pub fn load(scenario: &str) -> Result<Self, ScenarioError> {
        let scenario = parse(scenario).map_err(|mistakes| error(&mistakes[0]))?;
        let mut broker = Self {
            simulation: Simulation::new(&scenario, Options::default()),
            story: Story::default(),
        };
        broker.advance(Duration::ZERO).map(|()| broker)
    }

    /// Runs one statement now, and all that follows from it at once.
    pub fn act(&mut self, statement: &str) -> Result<(), ScenarioError> {
        let statement = parse_statement(statement).map_err(error)?;
        match statement.action {
            _ if statement.pinned => Err(error("`at` has no place here; advance the clock")),
            Action::Wait { ms } => self.advance(Duration::from_millis(ms)),
            _ => {
                self.simulation.act(statement);
                self.advance(Duration::ZERO)
            }
        }
    }

    /// Moves the clock on, jumping from each deadline to the next. Once an expectation has failed,
    /// this and [`act`](Self::act) keep giving that error.
    pub fn advance(&mut self, time: Duration) -> Result<(), ScenarioError> {
        let until = self.now().saturating_add(time).as_millis();
        let until = until.min(limits::TIME_MS.into()) as u64;
        match self.simulation.advance_to(until, limits::STEPS_IN_A_RUN) {
            Progress::Halted(halt) => return Err(error(halt)),
            Progress::OutOfBudget => return Err(error(Halt::TooLong)),
            Progress::Reached => {}
        }
        let failed = self.simulation.outcomes().iter().find(|it| !it.passed);
        match (self.simulation.unexpected_refusals().first(), failed) {
            (Some(refusal), _) => Err(error(narrate::happening(&refusal.happening))),
            (None, Some(outcome)) => Err(error(narrate::outcome(outcome))),
            (None, None) => Ok(()),
        }
    }

    /// The time since the start.
    pub fn now(&self) -> Duration {
        Duration::from_millis(self.simulation.now_ms())
    }

    /// How many messages wait in a queue of the vhost `/`, if there is such a queue.
    pub fn ready(&self, queue: &str) -> Option<u64> {
        let engine = self.simulation.broker()?.engine();
        Some(engine.queue_view(DEFAULT_VHOST, queue, 0)?.ready)
    }

    /// What has happened since the last call, and why: each sentence with its time.
    pub fn take_story(&mut self) -> Vec<(Duration, String)> {
        let entries = self.simulation.take_entries();
        let sentences = entries.iter().filter_map(|entry| {
            let time = Duration::from_millis(entry.at_ms);
            Some((time, self.story.tell(entry)?))
        });
        sentences.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::VirtualBroker;

    #[test]
    fn what_goes_wrong_is_an_error() {
        for (statement, cause) in [
            ("queu q", "queue"),
            ("at 1s purge q", "advance the clock"),
            ("queue q x-max-length=1", "PRECONDITION_FAILED"),
            ("expect q ready=1", "ready=1"),
        ] {
            let mut broker = VirtualBroker::load("queue q").unwrap();
            let error = broker.act(statement).unwrap_err().to_string();
            assert!(error.contains(cause), "{statement}: {error}");
        }
    }
}
