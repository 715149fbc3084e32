//! What a run reports.

use std::rc::Rc;

use serde::Serialize;

use super::language::{Closes, Table, Value, Verdict};
use crate::engine::{Event, Millis};

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub at_ms: Millis,
    /// The line of the statement that ran last.
    pub line: usize,
    pub what: What,
}

/// What an [`Entry`] tells of.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum What {
    Broker(Event),
    Client(Happening),
    Frame(FrameSeen),
    Note(String),
    Crashed,
    /// The broker stopped cleanly.
    Stopped,
    /// The broker started again.
    Started,
    Checked(Outcome),
}

/// Something that a client did or saw.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Happening {
    pub client: Rc<str>,
    /// 0 for what concerns the whole connection.
    pub channel: u16,
    /// The consumer or producer concerned, else the client.
    pub actor: Rc<str>,
    pub kind: HappeningKind,
}

/// What a client did or saw.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum HappeningKind {
    Connected,
    Disconnected {
        cause: Parting,
    },
    /// The broker's answer to `queue.declare`.
    Declared {
        queue: String,
        ready: u64,
        consumers: u64,
    },
    Sent {
        message: Rc<Seen>,
    },
    Got {
        tag: u64,
        queue: Rc<str>,
        message: Rc<Seen>,
    },
    GotNothing {
        queue: Rc<str>,
    },
    /// Only for work that takes time.
    WorkStarted {
        tag: u64,
        message: Rc<Seen>,
        until_ms: Millis,
    },
    /// The work succeeded.
    WorkFinished {
        tag: u64,
        message: Rc<Seen>,
    },
    Settled {
        tag: u64,
        verdict: Verdict,
        multiple: bool,
        requeue: bool,
    },
    /// The consumer died working on this.
    Failed {
        message: Rc<Seen>,
    },
    Confirmed {
        message: Rc<Seen>,
    },
    Nacked {
        message: Rc<Seen>,
    },
    Returned {
        message: Rc<Seen>,
        code: u16,
        text: String,
    },
    Committed,
    RolledBack,
    /// The broker cancelled the consumer.
    Cancelled,
    Refused {
        code: u16,
        text: String,
        closes: Closes,
    },
    /// The broker would not take a vhost, user, permission or policy.
    Denied {
        text: String,
    },
    /// The line could not be carried out, such as an `ack` with nothing to ack.
    Problem(String),
}

/// Why a connection ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Parting {
    Closed,
    /// The client died.
    Died,
    Refused,
    /// The broker went away, or closed the socket without a word.
    Lost,
    /// It never opened.
    Unreachable,
}

/// A message as a client sees it, under the scenario's own names.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Seen {
    pub exchange: String,
    pub key: String,
    /// Without the spaces that pad it to `size`.
    pub body: String,
    pub size: u64,
    pub redelivered: bool,
    /// Named as in [`super::PROPERTIES`].
    pub properties: Table,
}

impl Seen {
    /// About how many bytes of memory it takes. Its padding takes none.
    pub(super) fn weight(&self) -> u64 {
        let texts = self.exchange.len() + self.key.len() + self.body.len();
        (size_of::<Self>() + texts + table_weight(&self.properties)) as u64
    }
}

fn table_weight(table: &Table) -> usize {
    const NAME: usize = 56;
    table
        .0
        .iter()
        .map(|(name, value)| NAME + name.len() + value_weight(value))
        .sum()
}

fn value_weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Text(text) => text.len(),
            Value::List(values) => values.iter().map(value_weight).sum(),
            Value::Table(table) => table_weight(table),
            _ => 0,
        }
}

/// One frame between a client and the broker.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FrameSeen {
    pub client: Rc<str>,
    pub to_broker: bool,
    pub channel: u16,
    /// A method's name, `header`, `body`, `heartbeat`, `protocol` or `malformed`.
    pub name: &'static str,
    pub detail: String,
    pub bytes: usize,
}

/// How an expectation fared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Outcome {
    pub line: usize,
    pub at_ms: Millis,
    /// As written after `expect`.
    pub expectation: String,
    pub passed: bool,
    /// What was so instead; empty if it passed.
    pub found: String,
}

/// A refusal that no line has expected, or a line that could not be carried out.
#[derive(Clone, Debug, PartialEq)]
pub struct Surprise {
    pub line: usize,
    pub happening: Happening,
}
