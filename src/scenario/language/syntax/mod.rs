//! The syntax tree. Every part displays as the text that parses back to it.

mod expectation;
mod keyword;

use std::collections::BinaryHeap;
use std::ops::Range;

pub use self::expectation::*;
pub(super) use self::keyword::Keyword;
use super::value::{Table, Value};

/// The vhost in force until a `vhost` line names another.
pub const DEFAULT_VHOST: &str = "/";
/// The client that acts on lines that name none.
pub const YOU: &str = "you";

/// A parsed scenario.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scenario {
    /// In the order of the text. They run in the order of `at_ms`, then of the text.
    pub statements: Vec<Statement>,
}

impl Scenario {
    /// The moment of the last statement, or the end of the last `wait`.
    pub fn duration_ms(&self) -> u64 {
        let end = |statement: &Statement| match statement.action {
            Action::Wait { ms } => statement.at_ms + ms,
            _ => statement.at_ms,
        };
        self.statements.iter().map(end).max().unwrap_or(0)
    }

    /// The statements in the order in which they run.
    pub fn in_order(&self) -> Vec<&Statement> {
        // A heap sorts in far less code than `sort` adds to the page.
        let times = self.statements.iter().map(|statement| statement.at_ms);
        let order = times
            .zip(0..)
            .collect::<BinaryHeap<(u64, usize)>>()
            .into_sorted_vec();
        order
            .iter()
            .map(|&(_, index)| &self.statements[index])
            .collect()
    }

    /// The vhost that a statement written at byte `offset` of the text would be in.
    pub fn vhost_at(&self, offset: usize) -> &str {
        let before = self
            .statements
            .iter()
            .rev()
            .filter(|statement| statement.span.end <= offset);
        let mut vhosts = before.filter_map(|statement| match &statement.action {
            Action::Vhost { name } => Some(name.as_str()),
            _ => None,
        });
        vhosts.next().unwrap_or(DEFAULT_VHOST)
    }
}

/// One line: `[at TIME] [in VHOST] [WHO:] ACTION`.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// Counted from 1; 0 for a statement that no text holds.
    pub line: usize,
    /// The statement's bytes in the text, without its indentation, comment or line ending.
    pub span: Range<usize>,
    /// When it runs: its `at`, or the sum of the waits above it.
    pub at_ms: u64,
    /// Whether it is written with `at`.
    pub pinned: bool,
    /// Its `in`, or the last `vhost` above it.
    pub vhost: String,
    pub who: Option<Who>,
    pub action: Action,
}

impl Statement {
    /// `action`, by nobody in particular, in the default vhost.
    pub fn new(action: Action) -> Self {
        Self {
            line: 0,
            span: 0..0,
            at_ms: 0,
            pinned: false,
            vhost: DEFAULT_VHOST.to_owned(),
            who: None,
            action,
        }
    }

    /// The name of the consumer or producer that it starts.
    pub(crate) fn role(&self) -> Option<&str> {
        match &self.action {
            Action::Consumer(Consumer { name, .. }) | Action::Producer(Producer { name, .. }) => {
                Some(name)
            }
            _ => None,
        }
    }
}

/// `app`, `app/2` or `worker`: a client, perhaps one of its channels, or a consumer or producer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Who {
    pub name: String,
    pub channel: Option<String>,
}

impl Who {
    /// A client, consumer or producer, on its own channel.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            channel: None,
        }
    }
}

/// What a line does.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Exchange(Exchange),
    Queue(Queue),
    Bind(Binding),
    Unbind(Binding),
    Purge {
        queue: String,
    },
    Delete {
        kind: Kind,
        name: String,
        if_unused: bool,
        if_empty: bool,
    },

    /// Creates the vhost if it is new, and puts the following lines in it.
    Vhost {
        name: String,
    },
    User {
        name: String,
        password: String,
        tags: Vec<String>,
    },
    Permissions {
        user: String,
        configure: String,
        write: String,
        read: String,
    },
    Policy(Policy),

    Client(Client),
    Consumer(Consumer),
    Producer(Producer),
    /// Stops a consumer or a producer.
    Cancel {
        name: String,
    },
    /// Closes a channel, or the whole connection, politely.
    Close(Who),
    /// The client dies: its socket closes and its work in hand is gone.
    Disconnect {
        name: String,
    },
    /// The client hangs: its socket stays open, but it works on nothing and sends nothing.
    Freeze {
        name: String,
    },
    /// The client connects again, and starts its consumers and producers again.
    Reconnect {
        name: String,
    },

    Publish {
        exchange: String,
        key: String,
        message: Message,
        times: u64,
    },
    Get {
        queue: String,
        auto_ack: bool,
        times: u64,
    },
    Settle(Settle),
    Recover,
    Prefetch {
        count: u16,
        global: bool,
    },
    /// `confirm.select`.
    Confirms,
    /// `tx.select`.
    Transaction,
    Commit,
    Rollback,
    UpdateSecret {
        secret: String,
    },
    /// Writes these bytes to the socket as they are.
    Bytes(Vec<u8>),

    Wait {
        ms: u64,
    },
    /// A power cut. The broker is down until `restart`.
    Crash,
    /// Starts the broker, after stopping it cleanly if it is running.
    Restart,
    /// From now on a sync takes this long.
    Disk {
        takes_ms: u64,
    },
    Seed(u64),
    /// A caption for whoever is watching.
    Note(String),
    /// Where the picture draws a node. `kind` is `producer`, `exchange`, `queue` or `consumer`.
    Place {
        kind: String,
        name: String,
        x: i32,
        y: i32,
    },
    /// `only simulated`: runs over TCP skip this scenario.
    OnlySimulated,
    Expect(Expectation),
}

/// What `delete` deletes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Queue,
    Exchange,
    Policy,
    User,
    Vhost,
}

/// An `exchange` line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exchange {
    pub name: String,
    /// `direct`, `fanout`, `topic` or `headers`; any other text is for the broker to refuse.
    pub kind: String,
    pub durable: bool,
    pub auto_delete: bool,
    pub internal: bool,
    pub passive: bool,
    pub arguments: Table,
}

/// A `queue` line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Queue {
    pub name: String,
    pub durable: bool,
    pub exclusive: bool,
    pub auto_delete: bool,
    pub passive: bool,
    /// The broker picks the name, and `name` stands for it in the scenario.
    pub server_named: bool,
    pub arguments: Table,
}

/// A `bind` or `unbind` line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Binding {
    /// The queue, or with `to_exchange` the exchange, that receives.
    pub destination: String,
    pub to_exchange: bool,
    /// The exchange that routes.
    pub source: String,
    pub key: String,
    pub arguments: Table,
}

/// A `policy` line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub name: String,
    pub pattern: String,
    /// `all` if absent.
    pub apply_to: Option<String>,
    pub priority: i64,
    pub definition: Table,
}

/// How a client connects. What is absent is as for guest, with the broker's proposals.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Client {
    pub name: String,
    pub user: Option<String>,
    /// If absent, the one that the scenario gave the user.
    pub password: Option<String>,
    pub mechanism: Option<String>,
    /// Whole seconds; no heartbeats if absent.
    pub heartbeat_ms: Option<u64>,
    pub frame_max: Option<u32>,
    pub channel_max: Option<u16>,
}

/// A consumer works on one message at a time, and then acks it unless an option says otherwise.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Consumer {
    pub name: String,
    pub queue: String,
    pub prefetch: Option<u16>,
    pub takes_ms: u64,
    pub auto_ack: bool,
    /// It waits for an `ack`, `nack` or `reject` line.
    pub manual: bool,
    pub exclusive: bool,
    /// Rejected without requeue.
    pub rejects: Option<Share>,
    /// Nacked with requeue.
    pub requeues: Option<Share>,
    /// The client dies before finishing these, and is back a second later.
    pub fails: Option<Share>,
    /// The body it sends to a message's `reply-to`. `{body}` stands for the request's.
    pub replies: Option<String>,
    pub arguments: Table,
}

/// Which messages an option applies to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Share {
    /// Drawn from the scenario's seed.
    Percent(u8),
    /// Those whose body contains this text.
    Containing(String),
}

/// A producer sends by itself if it has `every_ms` or `times`; else it waits for `NAME: publish`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Producer {
    pub name: String,
    pub exchange: String,
    /// Used in turn. None means the empty key.
    pub keys: Vec<String>,
    pub message: Message,
    pub every_ms: Option<u64>,
    pub times: Option<u64>,
    pub confirms: bool,
    /// After reconnecting, it sends again what was not confirmed.
    pub resends: bool,
    /// It commits after this many messages.
    pub transaction: Option<u64>,
}

/// What is published.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    /// `{n}` stands for the message's number within its line, from 1.
    pub body: String,
    /// Pads the body with spaces to this many bytes.
    pub size: Option<u64>,
    pub mandatory: bool,
    /// Named as in [`PROPERTIES`]. `persistent` is `delivery-mode=2`.
    pub properties: Table,
}

impl Message {
    /// Whether its delivery mode is 2.
    pub fn is_persistent(&self) -> bool {
        self.properties.get("delivery-mode") == Some(&Value::Integer(2))
    }

    /// Its `headers` property.
    pub fn headers(&self) -> Option<&Table> {
        match self.properties.get("headers") {
            Some(Value::Table(headers)) => Some(headers),
            _ => None,
        }
    }
}

/// A message's properties. `headers` is a table; `delivery-mode`, `priority` and `timestamp` are
/// integers; `expiration` is a duration or text; the rest are text.
pub const PROPERTIES: [&str; 13] = [
    "content-type",
    "content-encoding",
    "headers",
    "delivery-mode",
    "priority",
    "correlation-id",
    "reply-to",
    "expiration",
    "message-id",
    "timestamp",
    "type",
    "user-id",
    "app-id",
];

/// An `ack`, `nack` or `reject`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settle {
    pub verdict: Verdict,
    pub pick: Pick,
    pub multiple: bool,
    pub requeue: bool,
}

/// How a delivery is settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Verdict {
    Ack,
    Nack,
    Reject,
}

/// Which unacked delivery is meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pick {
    Oldest,
    /// The oldest with this body.
    Body(String),
    /// This delivery tag, held or not.
    Tag(u64),
}
