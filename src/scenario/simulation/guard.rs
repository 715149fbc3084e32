//! Counts a simulation's work, and stops one that would never end or would fill the memory.

use std::fmt;

use foldhash::HashMap;

use crate::broker::Broker;
use crate::engine::{EventKind, MessageId, Millis, Name};
use crate::scenario::clients::Clients;
use crate::scenario::entry::{Happening, HappeningKind, What};
use crate::scenario::language::limits;

/// Why a simulation stopped for good. It displays as a message for its user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// A message keeps coming back to this queue while no time passes.
    Loop { queue: Name },
    /// Past [`limits::STEPS_AT_ONCE`].
    TooMuchAtOnce,
    /// Past [`limits::HELD_MESSAGES`].
    TooManyMessages,
    /// Past [`limits::HELD_BYTES`].
    TooManyBytes,
    /// Past [`limits::STEPS_IN_A_RUN`], or bound to get there.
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
                "This is too much to simulate: one moment took over {} steps. Send fewer messages at once, or look for a loop.",
                limits::STEPS_AT_ONCE
            ),
            Self::TooManyMessages => write!(
                f,
                "This is too much to simulate: over {} messages are waiting. Send less, consume more, or limit the queues.",
                limits::HELD_MESSAGES
            ),
            Self::TooManyBytes => write!(
                f,
                "This is too much to simulate: its messages could fill over {} MiB. Send fewer or smaller ones, or to fewer queues.",
                limits::HELD_BYTES >> 20
            ),
            Self::TooLong => write!(
                f,
                "This is too much to simulate: it takes over {} steps. Wait less, send more slowly, or look for a loop.",
                limits::STEPS_IN_A_RUN
            ),
            Self::Disk(error) => write!(f, "The broker could not start: {error}."),
        }
    }
}

impl std::error::Error for Halt {}

/// Moving this many bytes counts as one more step.
pub(super) const BYTES_PER_STEP: u64 = 256;
/// Sending a message that reaches no queue takes this many steps, and any other takes more.
const STEPS_PER_SEND: u64 = 7;
const LOOP_STEPS: u64 = 1_000_000;
/// Far more than it takes to get any message to its end.
const LOOP_STEPS_PER_MESSAGE: u64 = 2000;

#[derive(Clone, Debug, Default)]
pub(super) struct Guard {
    pub steps: u64,
    /// The step at which this moment or statement began.
    began: u64,
    /// How often each message has left each queue unconsumed since then.
    laps: HashMap<(MessageId, Name), u32>,
    weighed: u64,
    /// Messages in the broker when it was last weighed.
    pub held: u64,
    /// Queues, exchanges and bindings that have been made and not deleted.
    pub declared: u64,
    /// The step and the moment of the last statement or new message.
    last_input: (u64, Millis),
    /// The most messages that were found waiting in any weighing.
    most_waiting: u64,
    in_broker: Load,
    in_clients: Load,
}

/// A bound on the bytes of some messages, of which only the arrivals and the number are known.
#[derive(Clone, Copy, Debug, Default)]
struct Load {
    bytes: u64,
    largest: u64,
}

impl Load {
    fn add(&mut self, bytes: u64) {
        self.bytes += bytes;
        self.largest = self.largest.max(bytes);
    }

    /// The bound, now that this many are left.
    fn of(&mut self, count: u64) -> u64 {
        self.bytes = self.bytes.min(count * self.largest);
        self.bytes
    }
}

impl Guard {
    pub fn begin_afresh(&mut self) {
        self.began = self.steps;
        self.laps = HashMap::default();
    }

    pub fn note_input(&mut self, now: Millis) {
        self.last_input = (self.steps, now);
    }

    pub fn observe(&mut self, now: Millis, what: &What) -> Result<(), Halt> {
        self.steps += 1;
        match what {
            What::Broker(event) => return self.observe_broker(&event.kind),
            What::Client(Happening { kind, .. }) => match kind {
                // The broker reports a transaction's messages only at its commit.
                HappeningKind::Sent { message } => {
                    self.note_input(now);
                    let weight = message.weight();
                    self.in_clients.add(weight);
                    let described = weight - message.body.len() as u64;
                    self.in_broker.add(described + message.size);
                    self.steps += described / BYTES_PER_STEP;
                }
                HappeningKind::Got { message, .. } | HappeningKind::Returned { message, .. } => {
                    self.in_clients.add(message.weight());
                }
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn observe_broker(&mut self, event: &EventKind) -> Result<(), Halt> {
        match event {
            EventKind::DeadLettered { message, .. } => {
                let bytes = message.body_size + message.encoded_properties.len() as u64;
                self.in_broker.add(bytes);
                self.steps += bytes / BYTES_PER_STEP;
            }
            EventKind::Routed { bindings, .. } => self.steps += bindings.len() as u64 / 4,
            EventKind::QueueDeclared { .. }
            | EventKind::ExchangeDeclared { .. }
            | EventKind::Bound { .. } => self.declared += 1,
            EventKind::QueueDeleted { .. }
            | EventKind::ExchangeDeleted { .. }
            | EventKind::Unbound { .. } => self.declared = self.declared.saturating_sub(1),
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

    /// Within one step, each queue may send its own copy of a message to a connection of its own.
    pub fn admit(&self, broker: Option<&Broker>, connections: usize) -> Result<(), Halt> {
        let fit = |copies: u64| self.in_broker.largest * copies <= limits::HELD_BYTES;
        let readers = |broker: &Broker| {
            let totals = broker.engine().totals();
            totals.queues.min(totals.consumers)
        };
        if fit(connections as u64) || fit(broker.map_or(0, readers)) {
            Ok(())
        } else {
            Err(Halt::TooManyBytes)
        }
    }

    /// Whether a run can stay within its limit up to `until`, before which its producers will
    /// send so many messages and no statement will interfere.
    pub fn foresee(&self, now: Millis, until: Millis, sends: u64) -> Result<(), Halt> {
        // What has gone on for this long with nothing new is a loop, and will keep its pace.
        let endless_after = LOOP_STEPS.max(LOOP_STEPS_PER_MESSAGE * self.most_waiting);
        let (steps, ms) = (self.steps - self.last_input.0, now - self.last_input.1);
        let looping = match steps > endless_after && ms > 0 {
            true => steps.saturating_mul(until.saturating_sub(now)) / ms,
            false => 0,
        };
        let to_come = looping.saturating_add(sends * STEPS_PER_SEND);
        if self.steps.saturating_add(to_come) > limits::STEPS_IN_A_RUN {
            Err(Halt::TooLong)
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
        let mut unacked = 0;
        if let Some(totals) = broker.map(|broker| broker.engine().totals()) {
            (self.held, unacked) = (totals.ready + totals.unacked + totals.dead, totals.unacked);
        }
        let (in_hand, record) = (clients.in_hand(), clients.record());
        let bytes = self.in_broker.of(self.held + in_hand)
            + self
                .in_clients
                .of(unacked + in_hand + record.messages_kept() as u64)
            + record.weight();
        self.most_waiting = self.most_waiting.max(self.held + in_hand);
        if self.most_waiting > limits::HELD_MESSAGES {
            Err(Halt::TooManyMessages)
        } else if bytes > limits::HELD_BYTES {
            Err(Halt::TooManyBytes)
        } else if self.steps - self.began > limits::STEPS_AT_ONCE {
            Err(Halt::TooMuchAtOnce)
        } else {
            Ok(())
        }
    }
}
