//! What an `expect` line says.

use super::Table;

/// What should be true at the moment of an `expect` line.
#[derive(Clone, Debug, PartialEq)]
pub enum Expectation {
    /// Exactly these messages so far.
    Messages {
        subject: String,
        list: List,
        patterns: Vec<Pattern>,
        order: Order,
    },
    /// `subject` is absent for `lost` and `repeated`.
    Counts {
        subject: Option<String>,
        counts: Vec<(Counter, Bounds)>,
    },
    Exists {
        exchange: bool,
        name: String,
        exists: bool,
    },
    State {
        subject: String,
        state: State,
    },
    /// The oldest refusal that no earlier line has expected. `text` is a part of the reply text.
    Refused {
        subject: Option<String>,
        code: u16,
        text: Option<String>,
        closes: Option<Closes>,
    },
}

/// A list of messages that an expectation can name. `Holds` is a queue's; the rest are a client's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    Holds,
    Got,
    Done,
    Confirmed,
    Nacked,
    Returned,
}

/// How the listed messages must lie in the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Exact,
    /// `...`: the list ends with these.
    Ending,
    Any,
}

/// A body, and what else must be true of its message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pattern {
    pub body: String,
    /// Properties, `exchange`, `key`, `size` and `redelivered`. `void` means absent; a table may hold more.
    pub checks: Table,
}

/// What an expectation can count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Ready,
    Consumers,
    Sent,
    Unacked,
    /// The length of a client's list.
    Of(List),
    Lost,
    Repeated,
}

/// `3`, `3..`, `..3` or `1..3`, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub min: u64,
    pub max: u64,
}

impl Bounds {
    /// Whether `count` is within them.
    pub fn contains(self, count: u64) -> bool {
        (self.min..=self.max).contains(&count)
    }
}

/// What a client or a consumer can be expected to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Connected,
    Disconnected,
    /// The broker cancelled this consumer.
    Cancelled,
}

/// How much a refusal closes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Closes {
    Channel,
    Connection,
}
