//! A scenario that runs in the page.

mod deck;
#[cfg(test)]
pub(crate) mod tests;
mod timeline;

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use warren::scenario::{Entry, Simulation, Statement, parse_statement};
use yew::prelude::*;

pub use deck::{Deck, PauseOn};
use timeline::OutOfTime;

use crate::browser::window;
use crate::picture::{FrameLoop, Listeners, Stage, StageHandle};
pub use crate::picture::{Subscription, use_frames};

/// The simulation's share of a frame. If it needs more, the picture's clock runs slow.
const FRAME_BUDGET_MS: f64 = 5.0;
/// The same, for a replay that shows only its progress.
const REPLAY_BUDGET_MS: f64 = 30.0;
/// How long the answer to a click may take; what is left is done over the next frames.
const CLICK_BUDGET_MS: f64 = 80.0;
/// A program that advances the clock expects it to have moved when the call returns.
const PROGRAM_BUDGET_MS: f64 = 2000.0;

struct Player {
    stage: StageHandle,
    deck: RefCell<Deck>,
    listeners: Listeners<Rc<Entry>>,
    /// Entries that listeners will get when the picture reaches them.
    unshown: RefCell<Vec<Entry>>,
}

#[derive(Clone)]
pub struct PlayerHandle(Rc<Player>);

impl PartialEq for PlayerHandle {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl AsRef<StageHandle> for PlayerHandle {
    fn as_ref(&self) -> &StageHandle {
        &self.0.stage
    }
}

/// Runs `text` for as long as the component is mounted, and from the start when `text` changes.
#[hook]
pub fn use_player(text: &str) -> PlayerHandle {
    let player = (*use_memo((), |()| PlayerHandle::new())).clone();
    use_memo(text.to_owned(), |text| player.load(text));
    use_effect_with(player.clone(), |player| {
        let player = player.clone();
        let frames = FrameLoop::start(move |elapsed_ms| player.frame(elapsed_ms));
        move || drop(frames)
    });
    player
}

impl PlayerHandle {
    fn new() -> Self {
        let stage = StageHandle::default();
        Self(Rc::new(Player {
            deck: RefCell::new(stage.change(Deck::new)),
            stage,
            listeners: Listeners::default(),
            unshown: RefCell::default(),
        }))
    }

    fn control(&self, budget_ms: f64, control: &dyn Fn(&mut Deck, &mut Stage, OutOfTime)) {
        let Player {
            stage,
            deck,
            listeners,
            unshown,
        } = &*self.0;
        let performance = window().performance();
        let wall_ms = || performance.as_ref().map_or(0.0, web_sys::Performance::now);
        let deadline = wall_ms() + budget_ms;
        let shown = stage.change(|stage| {
            let (deck, mut unshown) = (&mut *deck.borrow_mut(), unshown.borrow_mut());
            deck.timeline.tap = (!listeners.is_empty()).then(|| unshown.split_off(0));
            control(deck, stage, &|| wall_ms() > deadline);
            *unshown = deck.timeline.tap.take().unwrap_or_default();
            let due = unshown.partition_point(|entry| entry.at_ms <= stage.now_ms());
            unshown.drain(..due).collect::<Vec<_>>()
        });
        for entry in shown {
            listeners.tell(&Rc::new(entry));
        }
    }

    fn frame(&self, elapsed_ms: f64) {
        let (is_busy, is_replaying) = {
            let (deck, stage) = (self.deck(), self.0.stage.borrow());
            (
                deck.is_busy(&stage),
                deck.replay_percent(&stage).is_some() || deck.is_starting(),
            )
        };
        if is_busy {
            let budget_ms = if is_replaying {
                REPLAY_BUDGET_MS
            } else {
                FRAME_BUDGET_MS
            };
            self.control(budget_ms, &|deck, stage, out_of_time| {
                deck.frame(stage, elapsed_ms, out_of_time)
            });
        }
    }

    pub fn deck(&self) -> Ref<'_, Deck> {
        self.0.deck.borrow()
    }

    pub fn stage(&self) -> StageHandle {
        self.0.stage.clone()
    }

    /// Does one line of the scenario language now, and forgets what was done at later moments.
    pub fn act(&self, line: &str) -> Result<(), String> {
        self.perform(&parse_statement(line).map_err(|mistake| mistake.to_string())?);
        Ok(())
    }

    /// As [`act`](Self::act), for a statement that is already made.
    pub fn perform(&self, action: &Statement) {
        self.control(CLICK_BUDGET_MS, &|deck, stage, out_of_time| {
            deck.act(stage, action.clone(), out_of_time)
        });
    }

    pub fn play(&self) {
        self.control(0.0, &|deck, stage, _| deck.set_playing(stage, true));
    }

    pub fn pause(&self) {
        self.control(0.0, &|deck, stage, _| deck.set_playing(stage, false));
    }

    pub fn step(&self) {
        self.control(CLICK_BUDGET_MS, &Deck::step);
    }

    pub fn skip(&self) {
        self.control(CLICK_BUDGET_MS, &Deck::skip);
    }

    pub fn restart(&self) {
        self.seek(0);
        self.play();
    }

    /// Runs `text` from its start, at once.
    pub fn load(&self, text: &str) {
        self.control(CLICK_BUDGET_MS, &|deck, stage, out_of_time| {
            deck.load(stage, text, out_of_time)
        });
    }

    /// As [`load`](Self::load), but an edit of a paused scenario shows the same moment again.
    pub fn revise(&self, text: &str) {
        self.control(CLICK_BUDGET_MS, &|deck, stage, out_of_time| {
            deck.revise(stage, text, out_of_time)
        });
    }

    /// Starts again without what the visitor did.
    pub fn start_afresh(&self) {
        self.control(CLICK_BUDGET_MS, &|deck, stage, out_of_time| {
            let text = std::mem::take(&mut deck.text);
            deck.load(stage, &text, out_of_time);
        });
    }

    pub fn seek(&self, ms: u64) {
        self.control(CLICK_BUDGET_MS, &|deck, stage, out_of_time| {
            deck.seek(stage, ms, out_of_time)
        });
    }

    /// Moves the clock on at once, with no animation.
    pub fn advance(&self, ms: u64) {
        self.control(PROGRAM_BUDGET_MS, &|deck, stage, out_of_time| {
            deck.advance(stage, ms, out_of_time)
        });
    }

    /// Finishes what a click's budget left for the next frames, without moving the clock.
    pub fn catch_up(&self) {
        self.control(PROGRAM_BUDGET_MS, &|deck, stage, out_of_time| {
            deck.frame(stage, 0.0, out_of_time)
        });
    }

    pub fn set_speed(&self, speed: f64) {
        self.control(0.0, &|deck, _, _| deck.speed = speed);
    }

    pub fn set_pause_on(&self, pause_on: Option<PauseOn>) {
        self.control(0.0, &|deck, _, _| deck.pause_on = pause_on);
    }

    /// The presentation clock.
    pub fn now_ms(&self) -> u64 {
        self.0.stage.borrow().now_ms()
    }

    /// Whether no dot is moving.
    pub fn is_settled(&self) -> bool {
        self.0.stage.borrow().is_settled()
    }

    /// What a link or a saved file holds: the text, the recorded actions and the dragged places.
    pub fn document(&self) -> String {
        self.deck().document(&self.0.stage.borrow())
    }

    pub fn recorded(&self) -> Vec<String> {
        self.deck().recorded()
    }

    /// The simulation runs a little ahead of [`now_ms`](Self::now_ms), so that dots can leave in time.
    pub fn with_simulation<R>(&self, read: impl FnOnce(&Simulation) -> R) -> R {
        read(self.deck().timeline.simulation())
    }

    /// Calls `listener` with each entry as the clock reaches it.
    pub fn on_event(&self, listener: Callback<Rc<Entry>>) -> Subscription<Rc<Entry>> {
        self.0.listeners.add(listener)
    }
}
