//! The playground's state, and each thing that can be done to it.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use gloo_timers::callback::Timeout;
use warren::analysis::definitions::{self, Target};
use warren::analysis::editing::{Draft, Edited, History, Part};
use warren::analysis::link;
use warren::analysis::warnings::{self, Warning};
use wasm_bindgen::JsValue;
use yew::prelude::*;

use super::shelf::{self, Work};
use super::{node_id, node_of};
use crate::browser::{fragment, is_embedded, window};
use crate::gallery;
use crate::picture::{Selection, Tone};
use crate::player::PlayerHandle;

/// The picture follows the text once typing has paused for this long.
const TYPING_PAUSE_MS: u32 = 250;
/// Past this, starting a scenario would hold up the tab for too long.
const MAX_STATEMENTS: usize = 25_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Drawer {
    Wire,
    Warnings,
}

/// A message above the picture: a sentence, and perhaps a list.
pub struct Notice {
    pub tone: Tone,
    pub text: String,
    pub details: Vec<String>,
}

#[derive(Default)]
pub struct State {
    pub history: History,
    /// The text that the picture runs. While somebody types, it is a moment behind.
    pub draft: Rc<Draft>,
    pub warnings: Rc<Vec<Warning>>,
    /// Where the text is kept; nowhere while it is an untouched example or link.
    pub work: Option<Work>,
    is_changed: bool,
    pub selection: Option<Selection>,
    pub is_editor_open: bool,
    /// A line for the editor to show, and a count that tells one request from the next.
    pub reveal: Option<(usize, u32)>,
    pub drawer: Option<Drawer>,
    pub notice: Option<Notice>,
    /// The link and the list of saved work, as they were when their menu opened.
    pub link: Option<Result<String, String>>,
    pub shelf: Vec<Work>,
    typing: Option<Timeout>,
}

#[derive(Clone)]
pub struct Desk {
    state: Rc<RefCell<State>>,
    pub player: PlayerHandle,
    redraw: UseForceUpdateHandle,
}

impl PartialEq for Desk {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.state, &other.state)
    }
}

impl Desk {
    pub fn new(player: PlayerHandle, redraw: UseForceUpdateHandle) -> Self {
        Self {
            state: Rc::default(),
            player,
            redraw,
        }
    }

    pub fn state(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.borrow_mut());
        self.redraw.force_update();
    }

    pub fn on<E: 'static>(&self, act: impl Fn(&Self, E) + 'static) -> Callback<E> {
        let desk = self.clone();
        Callback::from(move |event| act(&desk, event))
    }

    /// As [`on`](Self::on), for the many buttons that need nothing but the desk.
    pub fn click(&self, act: fn(&Self)) -> Callback<MouseEvent> {
        self.on(move |desk, _| act(desk))
    }

    pub fn tell(&self, tone: Tone, text: &str, details: Vec<String>) {
        self.change(|state| {
            state.notice = Some(Notice {
                tone,
                text: text.to_owned(),
                details,
            })
        });
    }

    /// Opens what the address asks for: a link, an example, or saved work, by default the latest.
    pub fn follow_address(&self) {
        let fragment = fragment();
        let (key, value) = fragment.split_once('=').unwrap_or((&fragment, ""));
        let own = |work: Work| Ok((work.saved.text.clone(), Some(work)));
        let example = |example: &gallery::Example| (example.text.to_owned(), None);
        let found = match key {
            "s" => link::decode(value)
                .map(|text| (text, None))
                .map_err(|error| error.to_string()),
            "new" => Ok((String::new(), None)),
            "example" => gallery::named(value)
                .map(example)
                .ok_or_else(|| "There is no example of that name.".into()),
            _ if is_embedded() => Ok(example(&gallery::EXAMPLES[0])),
            "work" => shelf::read(value).map_or_else(|| Err(NO_SUCH_WORK.into()), own),
            _ => shelf::all()
                .into_iter()
                .next()
                .map_or_else(|| Ok(example(&gallery::EXAMPLES[0])), own),
        };
        match found {
            Ok((text, work)) => self.open(&text, work),
            Err(reason) => {
                self.open("", None);
                self.tell(Tone::Bad, &reason, Vec::new());
            }
        }
    }

    pub fn go_to(&self, fragment: &str) {
        set_address(fragment);
        self.follow_address();
    }

    /// Shows a text from its start. What was shown before stays saved as it was.
    pub fn open(&self, text: &str, work: Option<Work>) {
        self.save();
        // A text area knows only one kind of line ending.
        let text = text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        self.change(|state| {
            let (is_editor_open, drawer) = (state.is_editor_open, state.drawer);
            *state = State {
                history: History::new(text),
                work,
                is_editor_open,
                drawer,
                ..State::default()
            };
        });
        self.player.load("");
        self.run();
        self.point_out_mistakes();
    }

    /// Opens a text as a new piece of the visitor's own work.
    pub fn adopt(&self, text: &str) {
        self.open(text, None);
        self.change(|state| state.is_changed = true);
        self.save_here();
    }

    pub fn type_text(&self, text: String) {
        // A pasted definitions file is drawn like a dropped one, which also keeps its users out.
        let report =
            definitions::looks_like(&text).then(|| definitions::read(&text, &Target::default()));
        if let Some(report) = report
            .and_then(|report| report.accept(true).ok())
            .filter(|it| !it.definitions.vhosts.is_empty())
        {
            return self.apply(Ok(Edited {
                text: definitions::to_scenario(&report.definitions, &report.findings),
                part: None,
            }));
        }
        let desk = self.clone();
        let typing = Timeout::new(TYPING_PAUSE_MS, move || desk.run());
        self.change(|state| {
            state.history.change(text, Some(shelf::now_ms()));
            (state.is_changed, state.typing) = (true, Some(typing));
        });
        // The address must point at the new piece of work before a reload can come.
        if self.state().work.is_none() {
            self.save_here();
        }
    }

    /// Makes an edit by pointer, on the text as it is this instant.
    pub fn edit(&self, edit: &dyn Fn(&Draft) -> Result<Edited, String>) {
        self.apply(edit(&self.fresh_draft()));
    }

    pub fn apply(&self, edited: Result<Edited, String>) {
        match edited {
            Ok(Edited { text, part }) => {
                self.change(|state| {
                    state.history.change(text, None);
                    (state.is_changed, state.selection) = (true, part.as_ref().map(selection_of));
                });
                self.run();
                self.point_out_mistakes();
            }
            Err(reason) => self.tell(Tone::Info, &reason, Vec::new()),
        }
    }

    /// Undoes or redoes.
    pub fn travel(&self, step: fn(&mut History)) {
        self.change(|state| step(&mut state.history));
        self.fresh_draft();
    }

    pub fn fresh_draft(&self) -> Rc<Draft> {
        if self.is_behind() {
            self.run();
        }
        self.state().draft.clone()
    }

    /// The text, with what was done and dragged in the picture.
    pub fn document(&self) -> String {
        let draft = self.fresh_draft();
        if is_playable(&draft) {
            self.player.document()
        } else {
            draft.text().to_owned()
        }
    }

    pub fn selected(&self) -> Option<Part> {
        match self.state().selection.as_ref()? {
            Selection::Node(id) => Some(Part::Node(node_of(id))),
            Selection::Binding {
                from,
                to,
                key,
                index,
            } => Some(Part::Binding {
                from: node_of(from),
                to: node_of(to),
                key: key.to_string(),
                index: *index,
            }),
            Selection::Message(_) | Selection::Heap => None,
        }
    }

    pub fn reveal(&self, line: usize) {
        self.change(|state| {
            state.is_editor_open = true;
            state.reveal = Some((line, state.reveal.map_or(0, |(_, requests)| requests + 1)));
        });
    }

    /// Keeps the visitor's own work. Merely playing with an example or a link makes none.
    pub fn save(&self) {
        let (work, is_changed) = (self.state().work.clone(), self.state().is_changed);
        let text = if self.is_behind() {
            self.state().history.text().to_owned()
        } else {
            self.document()
        };
        let is_due = work
            .as_ref()
            .map_or(is_changed, |work| work.saved.text != text);
        if !is_due || is_embedded() || definitions::looks_like(&text) {
            return;
        }
        match shelf::write(work.as_ref(), text) {
            Some(written) => self.state.borrow_mut().work = Some(written),
            None if self.state().notice.is_some() => {}
            None => self.tell(Tone::Warn, CANNOT_SAVE, Vec::new()),
        }
    }

    /// Saves, and points the address at the saved work, so that a reload finds it.
    pub fn save_here(&self) {
        self.save();
        if let Some(work) = &self.state().work {
            set_address(&format!("work={}", work.id));
        }
    }

    pub fn forget(&self, id: &str) {
        shelf::remove(id);
        self.change(|state| state.shelf.retain(|work| work.id != id));
        if self.state().work.as_ref().is_some_and(|work| work.id == id) {
            self.change(|state| (state.work, state.is_changed) = (None, false));
            set_address("/");
        }
    }

    pub fn close(&self) {
        self.save();
        self.state.borrow_mut().typing = None;
    }

    fn point_out_mistakes(&self) {
        if self.state().draft.has_mistakes() {
            self.change(|state| state.is_editor_open = true);
            self.tell(
                Tone::Bad,
                "This scenario has mistakes. It runs once they are put right.",
                Vec::new(),
            );
        }
    }

    fn is_behind(&self) -> bool {
        let state = self.state();
        state.draft.text() != state.history.text()
    }

    fn run(&self) {
        let draft = Rc::new(Draft::new(self.state().history.text()));
        let is_checked = is_playable(&draft) && !draft.has_mistakes();
        let warnings = if is_checked {
            warnings::of_scenario(draft.scenario())
        } else {
            Vec::new()
        };
        self.change(|state| {
            (state.draft, state.warnings, state.notice) = (draft.clone(), Rc::new(warnings), None)
        });
        if is_playable(&draft) {
            self.player.revise(draft.text());
        } else {
            self.player.load("");
            let reason = format!(
                "This scenario is too large to play here: the page takes {MAX_STATEMENTS} statements."
            );
            self.tell(
                Tone::Bad,
                &format!("{reason} Save it as a file, and use warren run or warren check."),
                Vec::new(),
            );
        }
        if self.state().is_changed {
            self.save_here();
        }
    }
}

const NO_SUCH_WORK: &str = "This address points to work that is not in this browser, or that a newer Warren saved. \
    To pass a scenario on, use Share.";
const CANNOT_SAVE: &str = "The browser will not store this work, so a reload would lose it. \
    Save it as a file, or delete older work under File.";

fn is_playable(draft: &Draft) -> bool {
    draft.scenario().statements.len() <= MAX_STATEMENTS
}

fn selection_of(part: &Part) -> Selection {
    match part {
        Part::Node(node) => Selection::Node(node_id(node)),
        Part::Binding {
            from,
            to,
            key,
            index,
        } => Selection::Binding {
            from: node_id(from),
            to: node_id(to),
            key: key.as_str().into(),
            index: *index,
        },
    }
}

/// Adds a step to the browser's history, without the event that would open it again.
fn set_address(to: &str) {
    if fragment() != to {
        window()
            .history()
            .and_then(|history| {
                history.push_state_with_url(&JsValue::NULL, "", Some(&format!("#{to}")))
            })
            .ok();
    }
}
