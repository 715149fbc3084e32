//! The controls of a running scenario: play, step, seek and act, with no browser in sight.

use warren::scenario::{DEFAULT_VHOST, Scenario, Statement, parse};

use super::timeline::{OutOfTime, Timeline};
use crate::picture::{Pins, Stage, Tally};

/// The tick at which the picture is played while an event is looked out for.
const TICK_MS: u64 = 20;
/// A skip gives up after this many ticks with nothing to show, as when only heartbeats are due.
const SKIP_TICKS: usize = 2000;

/// What stops the picture by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PauseOn {
    /// A message has landed on the heap, or is being dead-lettered.
    Drop,
    /// A message is in an exchange, and each binding shows its verdict.
    Routing,
}

/// A search for the next event, which may take several frames.
struct Skip {
    from: Tally,
    ticks_left: usize,
    /// A step skips only the wait, and plays the rest.
    is_step: bool,
}

pub struct Deck {
    pub(super) text: String,
    /// The vhost in force at the end of the text, and the places that it gives.
    last_vhost: String,
    written_pins: Pins,
    pub(super) timeline: Timeline,
    /// How far the scrubber reaches.
    pub end_ms: u64,
    scenario_ms: u64,
    pub speed: f64,
    pub pause_on: Option<PauseOn>,
    is_stepping: bool,
    skipping: Option<Skip>,
    /// The moments that a replay started from and is heading for.
    seeking: Option<(u64, u64)>,
    unspent_ms: f64,
}

impl Deck {
    pub fn new(stage: &mut Stage) -> Self {
        Self {
            text: String::new(),
            last_vhost: DEFAULT_VHOST.to_owned(),
            written_pins: Pins::default(),
            timeline: Timeline::new(&Scenario::default(), stage),
            end_ms: 0,
            scenario_ms: 0,
            speed: 1.0,
            pause_on: None,
            is_stepping: false,
            skipping: None,
            seeking: None,
            unspent_ms: 0.0,
        }
    }

    /// Starts `text` from its beginning. A text with mistakes leaves the picture as it is.
    pub fn load(&mut self, stage: &mut Stage, text: &str, out_of_time: OutOfTime) {
        let is_edit = is_edit_of(&self.text, text);
        text.clone_into(&mut self.text);
        let Ok(scenario) = parse(text) else { return };
        let pins = Pins::of(&scenario);
        if is_edit {
            stage.pins.follow(&self.written_pins, &pins);
        } else {
            (stage.pins, stage.is_playing) = (pins.clone(), true);
        }
        self.written_pins = pins;
        scenario
            .vhost_at(text.len())
            .clone_into(&mut self.last_vhost);
        self.timeline = Timeline::new(&scenario, stage);
        (self.scenario_ms, self.end_ms) = (scenario.duration_ms(), scenario.duration_ms());
        (self.seeking, self.skipping, self.is_stepping) = (None, None, false);
        self.play_for(stage, 0, out_of_time);
    }

    /// Whoever has paused wants to see what an edit changes at that moment. A running picture
    /// starts again, as the edit's effect may be long over.
    pub fn revise(&mut self, stage: &mut Stage, text: &str, out_of_time: OutOfTime) {
        let moment_ms = self.position_ms(stage);
        self.load(stage, text, out_of_time);
        if !stage.is_playing && self.position_ms(stage) != moment_ms {
            self.seek(stage, moment_ms, out_of_time);
        }
    }

    /// The text, what the visitor did, and where they dragged things: enough to replay it all.
    pub fn document(&self, stage: &Stage) -> String {
        let mut text = self.text.clone();
        let places = stage.pins.statements(&self.written_pins);
        for line in places
            .iter()
            .map(|place| place.text_in(&self.last_vhost))
            .chain(self.recorded())
        {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text += &line;
            text.push('\n');
        }
        text
    }

    /// The visitor's actions, as lines for the end of the text.
    pub fn recorded(&self) -> Vec<String> {
        self.timeline
            .recorded()
            .iter()
            .map(|action| action.text_in(&self.last_vhost))
            .collect()
    }

    /// Why the simulation has stopped for good, once the picture has caught up with it.
    pub fn halt(&self, stage: &Stage) -> Option<&str> {
        self.timeline
            .halt
            .as_deref()
            .filter(|_| stage.now_ms() >= self.timeline.simulation().now_ms())
    }

    /// How much of a long replay is done, in hundredths, while one is under way.
    pub fn replay_percent(&self, stage: &Stage) -> Option<u64> {
        self.seeking.map(|(from, to)| {
            stage.now_ms().saturating_sub(from) * 100 / to.saturating_sub(from).max(1)
        })
    }

    /// The moment shown, or the one being sought.
    pub fn position_ms(&self, stage: &Stage) -> u64 {
        self.seeking.map_or(stage.now_ms(), |(_, to)| to)
    }

    /// Whether the scenario's first moment is still being run, as a very large one's may be.
    pub fn is_starting(&self) -> bool {
        !self.timeline.is_settled() && self.timeline.simulation().now_ms() == 0
    }

    pub fn is_busy(&self, stage: &Stage) -> bool {
        stage.is_playing
            || self.seeking.is_some()
            || self.skipping.is_some()
            || !self.timeline.is_settled()
    }

    pub fn set_playing(&mut self, stage: &mut Stage, is_playing: bool) {
        (stage.is_playing, self.is_stepping) = (is_playing, false);
    }

    pub fn frame(&mut self, stage: &mut Stage, elapsed_ms: f64, out_of_time: OutOfTime) {
        if self.seeking.is_some() {
            return self.replay(stage, out_of_time);
        } else if self.skipping.is_some() {
            return self.go_on_skipping(stage, out_of_time);
        }
        self.unspent_ms += if stage.is_playing {
            elapsed_ms * self.speed
        } else {
            0.0
        };
        let mut whole_ms = self.unspent_ms as u64;
        self.unspent_ms -= whole_ms as f64;
        // Whatever the speed, it must stop on the very event that it is watching for.
        let is_watching = self.is_stepping || self.pause_on.is_some();
        loop {
            let (before, ms) = (
                stage.tally(),
                if is_watching {
                    whole_ms.min(TICK_MS)
                } else {
                    whole_ms
                },
            );
            self.play_for(stage, ms, out_of_time);
            whole_ms -= ms;
            if self.should_pause(before, stage) || self.halt(stage).is_some() {
                return self.set_playing(stage, false);
            } else if whole_ms == 0 || out_of_time() {
                return;
            }
        }
    }

    fn should_pause(&self, before: Tally, stage: &Stage) -> bool {
        let after = stage.tally();
        (self.is_stepping && (after != before || stage.is_settled()))
            || (self.pause_on == Some(PauseOn::Drop) && after.drops != before.drops)
            || (self.pause_on == Some(PauseOn::Routing) && after.routings != before.routings)
    }

    fn play_for(&mut self, stage: &mut Stage, ms: u64, out_of_time: OutOfTime) {
        self.timeline
            .feed(stage, stage.now_ms() + ms + stage.lead_ms(), out_of_time);
        stage.play(ms);
        self.timeline.remember(stage);
        self.end_ms = self.end_ms.max(stage.now_ms());
    }

    /// Plays up to the next thing worth a sentence, and pauses there.
    pub fn step(&mut self, stage: &mut Stage, out_of_time: OutOfTime) {
        self.begin_skipping(stage, true, out_of_time);
    }

    /// Goes at once to the next thing worth a sentence, however far off.
    pub fn skip(&mut self, stage: &mut Stage, out_of_time: OutOfTime) {
        self.begin_skipping(stage, false, out_of_time);
    }

    fn begin_skipping(&mut self, stage: &mut Stage, is_step: bool, out_of_time: OutOfTime) {
        if self.seeking.is_none() {
            self.skipping = Some(Skip {
                from: stage.tally(),
                ticks_left: SKIP_TICKS,
                is_step,
            });
            self.go_on_skipping(stage, out_of_time);
        }
    }

    fn go_on_skipping(&mut self, stage: &mut Stage, out_of_time: OutOfTime) {
        while let Some(skip) = self.skipping.take() {
            let due_ms = if stage.is_settled() {
                stage.next_cue_ms().or(self.timeline.next_due_ms())
            } else {
                Some(0)
            };
            let is_found = stage.tally() != skip.from;
            let is_in_sight = skip.is_step && !is_found && !stage.is_settled();
            let Some(due_ms) = due_ms.filter(|_| !is_found && !is_in_sight && skip.ticks_left > 0)
            else {
                if skip.is_step {
                    (stage.is_playing, self.is_stepping) = (is_in_sight, is_in_sight);
                }
                return;
            };
            self.play_for(
                stage,
                due_ms
                    .saturating_sub(stage.now_ms() + stage.lead_ms())
                    .max(TICK_MS),
                out_of_time,
            );
            self.skipping = Some(Skip {
                ticks_left: skip.ticks_left - 1,
                ..skip
            });
            if out_of_time() {
                return;
            }
        }
    }

    pub fn seek(&mut self, stage: &mut Stage, ms: u64, out_of_time: OutOfTime) {
        self.skipping = None;
        self.timeline.rewind(stage, ms);
        if ms == 0 {
            self.seeking = None;
            return self.play_for(stage, 0, out_of_time);
        }
        self.seeking = Some((stage.now_ms(), ms));
        self.replay(stage, out_of_time);
    }

    /// Moves the clock on by `ms` and shows all that has then happened, with no dot on its way.
    pub fn advance(&mut self, stage: &mut Stage, ms: u64, out_of_time: OutOfTime) {
        self.seeking = Some((stage.now_ms(), self.position_ms(stage).saturating_add(ms)));
        self.replay(stage, out_of_time);
    }

    fn replay(&mut self, stage: &mut Stage, out_of_time: OutOfTime) {
        while let Some((_, to_ms)) = self.seeking {
            let quiet_until = self.timeline.next_due_ms().unwrap_or(to_ms);
            let stop = quiet_until.max(stage.now_ms() + 250).min(to_ms);
            let is_fed = self.timeline.feed(stage, stop, out_of_time);
            if is_fed && stop == to_ms && self.timeline.simulation().now_ms() == to_ms {
                stage.look(self.timeline.simulation(), true);
            }
            stage.jump_to(stop);
            self.timeline.remember(stage);
            if is_fed && (stop == to_ms || self.timeline.halt.is_some()) {
                self.seeking = None;
                self.play_for(stage, 0, out_of_time);
            } else if out_of_time() {
                return;
            }
        }
    }

    pub fn act(&mut self, stage: &mut Stage, action: Statement, out_of_time: OutOfTime) {
        self.seeking = None;
        self.timeline.act(stage, action);
        self.end_ms = self.scenario_ms.max(stage.now_ms());
        self.play_for(stage, 0, out_of_time);
    }
}

/// Whether `new` keeps at least half of the lines of `old`.
fn is_edit_of(old: &str, new: &str) -> bool {
    let sample: Vec<&str> = old
        .lines()
        .filter(|line| !line.trim().is_empty())
        .take(40)
        .collect();
    !sample.is_empty()
        && sample.iter().filter(|line| new.contains(**line)).count() * 2 >= sample.len()
}
