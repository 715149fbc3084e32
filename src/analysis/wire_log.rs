//! The latest frames of each client in a scenario. It replays the scenario by itself, so that a run
//! need not describe every frame in case somebody asks later.

use std::collections::VecDeque;
use std::rc::Rc;

use crate::scenario::{FrameSeen, Options, Progress, Scenario, Simulation, What};

const FRAMES_KEPT: usize = 200;
const CLIENTS_KEPT: usize = 100;

/// One client's side of the log.
#[derive(Clone, Debug)]
pub struct Conversation {
    pub client: Rc<str>,
    /// Each with its moment in milliseconds.
    pub frames: VecDeque<(u64, FrameSeen)>,
    /// How many earlier frames are no longer kept.
    pub forgotten: usize,
}

/// The frames of a scenario up to some moment.
pub struct WireLog {
    start: Simulation,
    simulation: Simulation,
    conversations: Vec<Conversation>,
}

impl WireLog {
    /// At the start, before any frame.
    pub fn new(scenario: &Scenario) -> Self {
        let start = Simulation::new(
            scenario,
            Options {
                frames: true,
                ..Options::default()
            },
        );
        Self {
            simulation: start.clone(),
            start,
            conversations: Vec::new(),
        }
    }

    /// Takes at most `budget` steps towards the moment `ms`, and returns whether no more are needed.
    pub fn seek(&mut self, ms: u64, budget: u64) -> bool {
        if ms < self.simulation.now_ms() {
            self.simulation = self.start.clone();
            self.conversations.clear();
        }
        let progress = self.simulation.advance_to(ms, budget);
        for entry in self.simulation.take_entries() {
            if let What::Frame(frame) = entry.what {
                self.add(entry.at_ms, frame);
            }
        }
        !matches!(progress, Progress::OutOfBudget)
    }

    /// In the order in which the clients first spoke.
    pub fn conversations(&self) -> &[Conversation] {
        &self.conversations
    }

    fn add(&mut self, at_ms: u64, frame: FrameSeen) {
        let conversation = match self
            .conversations
            .iter()
            .position(|it| it.client == frame.client)
        {
            Some(index) => &mut self.conversations[index],
            None if self.conversations.len() == CLIENTS_KEPT => return,
            None => self.conversations.push_mut(Conversation {
                client: frame.client.clone(),
                frames: VecDeque::new(),
                forgotten: 0,
            }),
        };
        conversation.frames.push_back((at_ms, frame));
        if conversation.frames.len() > FRAMES_KEPT {
            conversation.frames.pop_front();
            conversation.forgotten += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::parse;

    #[test]
    fn the_log_follows_the_clock_both_ways_and_stays_bounded() {
        let mut log = WireLog::new(&parse("queue q\nproducer p to \"\" q \"x\" every=1s").unwrap());
        let mut frames_at = |ms| {
            while !log.seek(ms, 50) {}
            let it = log
                .conversations()
                .iter()
                .find(|it| &*it.client == "p")
                .unwrap();
            (
                it.frames.len(),
                it.forgotten,
                it.frames.back().map(|(at_ms, frame)| (*at_ms, frame.name)),
            )
        };
        let (at_first, ..) = frames_at(0);
        assert_eq!(
            frames_at(100_500),
            (
                FRAMES_KEPT,
                at_first + 300 - FRAMES_KEPT,
                Some((100_000, "body"))
            )
        );
        assert_eq!(frames_at(1000), (at_first + 3, 0, Some((1000, "body"))));
    }
}
