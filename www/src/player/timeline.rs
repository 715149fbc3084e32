//! A simulation that feeds a stage, remembers what the visitor did, and can go back to any moment.

use warren::scenario::{Entry, Options, Progress, Scenario, Simulation, Statement};

use crate::picture::{Show, Stage};

/// The simulation's steps between two looks at the wall clock.
const SLICE_STEPS: u64 = 300;
/// A checkpoint is taken after this many entries, which bounds the work of a seek.
const ENTRIES_PER_CHECKPOINT: usize = 12_000;
const MS_PER_CHECKPOINT: u64 = 10_000;
/// What all checkpoints may hold together, in nodes and messages.
const CHECKPOINT_CAPACITY: usize = 150_000;
const MOST_CHECKPOINTS: usize = 120;
const FEWEST_CHECKPOINTS: usize = 8;
/// Past this, each further growth of the page's memory costs a tenth of the checkpoints.
const MEMORY_CEILING: usize = 300_000_000;
const RECENT_MS: u64 = 180_000;

/// Says whether the caller's time is up. Work that is cut short goes on at the next call.
pub type OutOfTime<'a> = &'a dyn Fn() -> bool;

/// The size of the page's memory, which never shrinks. Only a browser can say.
fn memory_bytes() -> usize {
    #[cfg(target_arch = "wasm32")]
    return std::arch::wasm32::memory_size(0).saturating_mul(1 << 16);
    #[cfg(not(target_arch = "wasm32"))]
    0
}

#[derive(Clone)]
struct Run {
    simulation: Simulation,
    /// How many of the recorded actions it has done.
    acted: usize,
    /// Whether all that is due at the simulation's present has run.
    is_settled: bool,
}

impl Run {
    fn advance(&mut self, recorded: &[Statement], to_ms: u64) -> Progress {
        let action = recorded
            .get(self.acted)
            .filter(|action| action.at_ms <= to_ms);
        let mut progress = self
            .simulation
            .advance_to(action.map_or(to_ms, |action| action.at_ms), SLICE_STEPS);
        if let (Some(action), Progress::Reached) = (action, &progress) {
            self.simulation.act(action.clone());
            self.acted += 1;
            progress = Progress::OutOfBudget;
        }
        self.is_settled = matches!(progress, Progress::Reached);
        progress
    }

    fn next_due_ms(&self, recorded: &[Statement]) -> Option<u64> {
        if !self.is_settled {
            return Some(self.simulation.now_ms());
        }
        let action = recorded.get(self.acted).map(|action| action.at_ms);
        self.simulation
            .next_due_ms()
            .into_iter()
            .chain(action)
            .min()
    }
}

struct Checkpoint {
    run: Run,
    show: Show,
    weight: usize,
}

pub struct Timeline {
    run: Run,
    recorded: Vec<Statement>,
    /// In order of time. The first is the start, and stays.
    checkpoints: Vec<Checkpoint>,
    entries_since_checkpoint: usize,
    most_checkpoints: usize,
    memory_seen: usize,
    /// Why the simulation stopped for good, if it did.
    pub halt: Option<String>,
    /// Entries for whoever listens, collected while this is present.
    pub tap: Option<Vec<Entry>>,
}

impl Timeline {
    /// Starts `scenario` on an emptied `stage`.
    pub fn new(scenario: &Scenario, stage: &mut Stage) -> Self {
        let mut simulation = Simulation::new(scenario, Options::default());
        simulation.keep_only_needed();
        stage.begin(scenario);
        let run = Run {
            simulation,
            acted: 0,
            is_settled: false,
        };
        Self {
            checkpoints: vec![Checkpoint {
                run: run.clone(),
                show: stage.show().clone(),
                weight: 0,
            }],
            run,
            recorded: Vec::new(),
            entries_since_checkpoint: 0,
            most_checkpoints: MOST_CHECKPOINTS,
            memory_seen: memory_bytes().max(MEMORY_CEILING),
            halt: None,
            tap: None,
        }
    }

    pub fn simulation(&self) -> &Simulation {
        &self.run.simulation
    }

    pub fn recorded(&self) -> &[Statement] {
        &self.recorded
    }

    pub fn is_settled(&self) -> bool {
        self.run.is_settled || self.halt.is_some()
    }

    /// When something next happens that the stage has not been told of.
    pub fn next_due_ms(&self) -> Option<u64> {
        self.run
            .next_due_ms(&self.recorded)
            .filter(|_| self.halt.is_none())
    }

    /// Runs the simulation up to `to_ms` and tells the stage. Returns whether it got there.
    pub fn feed(&mut self, stage: &mut Stage, to_ms: u64, out_of_time: OutOfTime) -> bool {
        while self.halt.is_none() && (self.run.simulation.now_ms() < to_ms || !self.run.is_settled)
        {
            let to_ms = to_ms.max(self.run.simulation.now_ms());
            let stop = stage.next_look_ms(self.next_due_ms()).min(to_ms);
            if let Progress::Halted(halt) = self.run.advance(&self.recorded, stop) {
                self.halt = Some(halt.to_string());
            }
            let entries = self.run.simulation.take_entries();
            self.entries_since_checkpoint += entries.len();
            if let Some(tap) = &mut self.tap {
                tap.extend(entries.iter().cloned());
            }
            stage.hear(entries, self.run.simulation.now_ms());
            if self.run.is_settled || self.halt.is_some() {
                self.entries_since_checkpoint +=
                    stage.look(&self.run.simulation, self.halt.is_some());
            }
            if out_of_time() {
                return false;
            }
        }
        true
    }

    /// Takes a checkpoint if one is due, and thins out the old ones to keep memory flat.
    pub fn remember(&mut self, stage: &Stage) {
        let latest_ms = self
            .checkpoints
            .last()
            .map_or(0, |last| last.run.simulation.now_ms());
        let now_ms = self.run.simulation.now_ms();
        let weight = stage.weight();
        let is_due = self.entries_since_checkpoint >= ENTRIES_PER_CHECKPOINT.max(weight)
            || (self.entries_since_checkpoint > 0 && now_ms >= latest_ms + MS_PER_CHECKPOINT);
        if !is_due || now_ms <= latest_ms || !self.run.is_settled {
            return;
        }
        self.entries_since_checkpoint = 0;
        self.checkpoints.push(Checkpoint {
            run: self.run.clone(),
            show: stage.show().clone(),
            weight,
        });
        if memory_bytes() > self.memory_seen {
            self.memory_seen = memory_bytes();
            self.most_checkpoints = (self.checkpoints.len() * 9 / 10).max(FEWEST_CHECKPOINTS);
        }
        while let Some(spare) = self.spare_checkpoint(now_ms) {
            self.checkpoints.remove(spare);
        }
    }

    /// The checkpoint that would be missed least, if it is old enough to go or there are too many.
    /// The last few minutes are kept evenly; before them, gaps grow with their age.
    fn spare_checkpoint(&self, now_ms: u64) -> Option<usize> {
        let at = |index: usize| self.checkpoints[index].run.simulation.now_ms();
        let gap_per_mille = |index: usize| {
            (at(index + 1) - at(index - 1)) * 1000
                / (now_ms - at(index)).saturating_sub(RECENT_MS).max(1)
        };
        let spare = (1..self.checkpoints.len() - 1).min_by_key(|&index| gap_per_mille(index))?;
        let weight: usize = self
            .checkpoints
            .iter()
            .map(|checkpoint| checkpoint.weight)
            .sum();
        (gap_per_mille(spare) < 500
            || self.checkpoints.len() > self.most_checkpoints
            || weight > CHECKPOINT_CAPACITY)
            .then_some(spare)
    }

    /// Goes to the best place from which to play forward to `ms`: a checkpoint, or where it is.
    pub fn rewind(&mut self, stage: &mut Stage, ms: u64) {
        let index = self
            .checkpoints
            .iter()
            .rposition(|c| c.show.now_ms() < ms)
            .unwrap_or(0);
        let checkpoint = &self.checkpoints[index];
        if ms <= stage.now_ms() || checkpoint.show.now_ms() > stage.now_ms() {
            self.run = checkpoint.run.clone();
            stage.restore(&checkpoint.show);
            (self.halt, self.entries_since_checkpoint) = (None, 0);
            self.tap.iter_mut().for_each(Vec::clear);
        }
    }

    /// Does `action` at the moment that the stage shows, in place of whatever was done later.
    pub fn act(&mut self, stage: &mut Stage, mut action: Statement) {
        let now_ms = stage.now_ms();
        self.recorded.retain(|recorded| recorded.at_ms <= now_ms);
        self.checkpoints
            .retain(|checkpoint| checkpoint.run.simulation.now_ms() <= now_ms);
        if let Some(checkpoint) = self
            .checkpoints
            .last()
            .filter(|_| self.run.simulation.now_ms() > now_ms)
        {
            // The simulation had run ahead of the picture, into a future that will not now happen.
            self.run = checkpoint.run.clone();
            while matches!(
                self.run.advance(&self.recorded, now_ms),
                Progress::OutOfBudget
            ) {}
            self.run.simulation.take_entries();
            self.halt = None;
            self.tap.iter_mut().for_each(Vec::clear);
            stage.forget_future();
        }
        (action.at_ms, action.pinned) = (now_ms, true);
        self.recorded.push(action);
        self.run.is_settled = false;
    }
}
