//! A run, told for a reader.

use super::Narrator;
use crate::engine::EventKind;
use crate::scenario::{Entry, Happening, HappeningKind, Parting, What, YOU};

/// Tells each thing once: in the broker's words where it has any, else in a client's.
#[derive(Clone, Default)]
pub(crate) struct Story {
    pub narrator: Narrator,
    hears_the_broker: bool,
}

impl Story {
    pub fn tell(&mut self, entry: &Entry) -> Option<String> {
        use HappeningKind::*;
        self.narrator.learn(entry);
        let worth_telling = match &entry.what {
            What::Broker(event) => {
                self.hears_the_broker = true;
                !matches!(
                    event.kind,
                    EventKind::ConnectionOpened { .. }
                        | EventKind::ConnectionClosed { .. }
                        | EventKind::ChannelOpened { .. }
                        | EventKind::ChannelClosed { .. }
                )
            }
            What::Client(Happening { kind, client, .. }) => match kind {
                Disconnected {
                    cause: Parting::Lost,
                } => **client != *YOU,
                Connected | Declared { .. } | WorkFinished { .. } => false,
                Sent { .. }
                | Got { .. }
                | Settled { .. }
                | Confirmed { .. }
                | Nacked { .. }
                | Returned { .. }
                | Committed
                | RolledBack => !self.hears_the_broker,
                _ => true,
            },
            _ => true,
        };
        self.narrator.entry(entry).filter(|_| worth_telling)
    }
}
