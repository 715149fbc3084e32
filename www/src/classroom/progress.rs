//! Keeps a learner's progress in the browser's storage.

use std::rc::Rc;

use warren::classroom::{Progress, Record};
use yew::prelude::*;

use crate::browser::storage;

const KEY: &str = "warren.classroom.progress";

#[derive(Clone, Default, PartialEq)]
struct State {
    progress: Rc<Progress>,
    /// Why progress is only in memory.
    unsaved: Option<String>,
    /// Why the last import failed.
    refused: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct Store(UseStateHandle<State>);

#[hook]
pub fn use_progress() -> Store {
    Store(use_state(load))
}

fn load() -> State {
    let stored = storage().and_then(|storage| storage.get_item(KEY).ok()?);
    match stored.map(|text| Progress::read(text.as_bytes())) {
        None => State::default(),
        Some(Ok(progress)) => State {
            progress: progress.into(),
            ..State::default()
        },
        Some(Err(reason)) => State {
            unsaved: Some(format!(
                "The progress in this browser is {reason}. It is left as it is, so new work is not saved: export it before you leave."
            )),
            ..State::default()
        },
    }
}

impl Store {
    pub fn progress(&self) -> &Progress {
        &self.0.progress
    }

    pub fn problem(&self) -> Option<&str> {
        self.0.refused.as_deref().or(self.0.unsaved.as_deref())
    }

    pub fn record(&self, key: &str) -> Record {
        self.progress()
            .records
            .get(key)
            .cloned()
            .unwrap_or_default()
    }

    pub fn on_record(&self, key: String) -> Callback<Record> {
        let store = self.clone();
        Callback::from(move |record: Record| {
            store.change(&|progress| drop(progress.records.insert(key.clone(), record.clone())));
        })
    }

    pub fn change(&self, change: &dyn Fn(&mut Progress)) {
        // Another tab may have saved since this one loaded.
        let mut state = if self.0.unsaved.is_some() {
            (*self.0).clone()
        } else {
            load()
        };
        state.refused = None;
        let progress = Rc::make_mut(&mut state.progress);
        progress.student.clone_from(&self.progress().student);
        change(progress);
        let save = || storage()?.set_item(KEY, &state.progress.write()).ok();
        if state.unsaved.is_none() && save().is_none() {
            state.unsaved = Some("This browser will not store your progress. Export it, or hand in, before you leave.".into());
        }
        self.0.set(state);
    }

    pub fn import(&self, name: &str, bytes: &[u8]) {
        match Progress::read(bytes) {
            Ok(imported) => self.change(&|progress| progress.merge(imported.clone())),
            Err(reason) => self.0.set(State {
                refused: Some(format!("{name} was not imported: it is {reason}.")),
                ..(*self.0).clone()
            }),
        }
    }
}
