//! Undo and redo of a whole text.

use std::collections::VecDeque;

/// Keystrokes closer together than this are undone as one.
const TYPING_PAUSE_MS: u64 = 1000;
/// Older steps are forgotten past this much text.
const MAX_BYTES: usize = 32 << 20;
const MAX_STEPS: usize = 500;

/// A text with its past and its undone future.
#[derive(Clone, Debug, Default)]
pub struct History {
    past: VecDeque<String>,
    present: String,
    future: Vec<String>,
    last_typed_ms: Option<u64>,
}

impl History {
    /// A text with nothing to undo.
    pub fn new(text: String) -> Self {
        Self {
            present: text,
            ..Self::default()
        }
    }

    /// The present text.
    pub fn text(&self) -> &str {
        &self.present
    }

    /// Records a change: a keystroke at `typed_ms`, or else a step of its own.
    pub fn change(&mut self, text: String, typed_ms: Option<u64>) {
        if text == self.present {
            return;
        }
        let pause = typed_ms
            .zip(self.last_typed_ms)
            .map(|(now, last)| now.abs_diff(last));
        let before = std::mem::replace(&mut self.present, text);
        if pause.is_none_or(|ms| ms >= TYPING_PAUSE_MS) {
            self.past.push_back(before);
        }
        self.last_typed_ms = typed_ms;
        self.future.clear();
        while self.past.len() > MAX_STEPS
            || self.past.iter().map(String::len).sum::<usize>() > MAX_BYTES
        {
            self.past.pop_front();
        }
    }

    /// Whether there is an earlier text.
    pub fn can_undo(&self) -> bool {
        !self.past.is_empty()
    }

    /// Whether a text has been undone.
    pub fn can_redo(&self) -> bool {
        !self.future.is_empty()
    }

    /// Goes back one step, if there is one.
    pub fn undo(&mut self) {
        if let Some(text) = self.past.pop_back() {
            self.future.push(std::mem::replace(&mut self.present, text));
            self.last_typed_ms = None;
        }
    }

    /// Goes forward one step, if there is one.
    pub fn redo(&mut self) {
        if let Some(text) = self.future.pop() {
            self.past
                .push_back(std::mem::replace(&mut self.present, text));
        }
    }
}
