//! Counts a simulation's work, and stops one that would never end or would fill the memory.

use std::collections::BTreeMap;
use std::fmt;

use crate::broker::Broker;
use crate::engine::{EventKind, MessageId, Name};
use crate::scenario::clients::Clients;
use crate::scenario::entry::What;
use crate::scenario::language::limits;

/// Why a simulation stopped for good. It displays as a message for its user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// A message keeps coming back to this queue while no time passes.
    Loop {
        queue: Name,
    },
    TooMuchAtOnce,
    TooManyMessages,
    TooLong,
    /// The broker could not start from the simulated disk.
    Disk(String),
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Loop { queue } => write!(
                f,
                "This is an endless loop: a message came back to {queue} {} times while no time passed. \
                 To watch it go round, give its consumer some time, such as takes=1s.",
                limits::LAPS
            ),
            Self::TooMuchAtOnce => write!(
                f,
                "This is too much to simulate: one moment took over {} steps. Send fewer messages at once.",
                limits::STEPS_AT_ONCE
            ),
            Self::TooManyMessages => write!(
                f,
                "This is too much to simulate: over {} messages or {} MiB are waiting. Send less, consume more, or limit the queues.",
                limits::HELD_MESSAGES,
                limits::HELD_BYTES >> 20
            ),
            Self::TooLong => write!(
                f,
                "This is too much to simulate: it takes over {} steps. Wait less, or send more slowly.",
                limits::STEPS_IN_A_RUN
            ),
            Self::Disk(error) => write!(f, "The broker could not start: {error}."),
        }
    }
}

impl std::error::Error for Halt {}

#[derive(Clone, Debug, Default)]
pub(super) struct Guard {
    pub steps: u64,
    /// The step at which this moment or statement began.
    began: u64,
    /// How often each message has left each queue unconsumed since then.
    laps: BTreeMap<(MessageId, Name), u32>,
    weighed: u64,
    /// Messages in the broker when it was last weighed.
    pub held: u64,
    /// The largest message so far, in the broker and without its padding.
    largest: (u64, u64),
}

impl Guard {
    pub fn begin_afresh(&mut self) {
        self.began = self.steps;
        self.laps.clear();
    }

    pub fn observe(&mut self, what: &What) -> Result<(), Halt> {
        self.steps += 1;
        let What::Broker(event) = what else {
            return Ok(());
        };
        match &event.kind {
            EventKind::Published { message, .. } => {
                let padded =
                    message.body.len() as u64 == message.body_size || message.body.ends_with(b" ");
                let written = if padded {
                    message.body.len() as u64
                } else {
                    message.body_size.min(limits::WRITTEN_BODY_BYTES as u64)
                };
                let properties = message.encoded_properties.len() as u64;
                self.largest = (
                    self.largest.0.max(message.body_size + properties),
                    self.largest.1.max(written + properties),
                );
            }
            EventKind::Requeued { copy, .. } | EventKind::Died { copy, .. } => {
                let laps = self
                    .laps
                    .entry((copy.message, copy.queue.clone()))
                    .or_default();
                *laps += 1;
                if *laps > limits::LAPS {
                    return Err(Halt::Loop {
                        queue: copy.queue.clone(),
                    });
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Each connection may be sent its own copy of a message, all within one step.
    pub fn admit(&self, bytes: usize, connections: usize) -> Result<(), Halt> {
        let largest = self.largest.0.max(bytes as u64);
        if largest * connections as u64 > limits::HELD_BYTES {
            Err(Halt::TooManyMessages)
        } else {
            Ok(())
        }
    }

    /// Looks at the whole simulation only now and then, as that takes a while.
    pub fn weigh(&mut self, broker: Option<&Broker>, clients: &Clients) -> Result<(), Halt> {
        const EVERY_STEPS: u64 = 8192;
        if self.steps - self.weighed < EVERY_STEPS {
            return Ok(());
        }
        self.weighed = self.steps;
        self.held = broker
            .map(|broker| broker.engine().totals())
            .map_or(self.held, |totals| totals.ready + totals.unacked);
        let (in_hand, remembered) = clients.burden();
        let waiting = self.held + in_hand;
        if waiting > limits::HELD_MESSAGES
            || waiting * self.largest.0 + remembered * self.largest.1 > limits::HELD_BYTES
        {
            Err(Halt::TooManyMessages)
        } else if self.steps - self.began > limits::STEPS_AT_ONCE {
            Err(Halt::TooMuchAtOnce)
        } else {
            Ok(())
        }
    }
}
