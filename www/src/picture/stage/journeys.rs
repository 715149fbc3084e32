//! Journeys for a real broker, which cannot be paused or replayed to ask about a message.

use std::rc::Rc;

use warren::engine::EventKind;
use warren::scenario::What;

use super::cue::Sentence;
use super::script::subject;
use super::{Journey, Show, Stage};

impl Stage {
    /// The remembered messages, newest first.
    pub fn journeys(&self) -> impl Iterator<Item = (u64, Rc<Journey>)> {
        self.show.journeys.listed()
    }

    /// Remembers this one message however many follow. `earlier` stands in if it is forgotten.
    pub fn keep_journey(&mut self, message: u64, earlier: Option<Rc<Journey>>) {
        self.show.journeys.keep(message, earlier);
    }
}

impl Show {
    /// Writes what was heard straight into the journeys, as no dot will carry it there.
    pub(super) fn note_journeys(&mut self) {
        for entry in &self.heard {
            let What::Broker(event) = &entry.what else {
                continue;
            };
            let Some(id) = subject(&event.kind) else {
                continue;
            };
            Rc::make_mut(&mut self.narrator).learn_event(event);
            if let EventKind::Published { message, .. } | EventKind::DeadLettered { message, .. } =
                &event.kind
            {
                self.journeys.edit(id).message = Some(message.clone());
                self.journeys.prune(&self.scene);
            }
            if self.journeys.get(id).is_some() {
                let text = self.narrator.event(event);
                self.journeys.add(
                    id,
                    Rc::new(Sentence {
                        at_ms: event.at,
                        message: Some(id),
                        text,
                        brief: None,
                    }),
                );
            }
        }
    }
}
