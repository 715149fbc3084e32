//! How the rest of the page points at things in the picture.

use std::sync::Arc;

/// The four columns of the picture, left to right.
pub use warren::analysis::Role as Kind;
use warren::scenario::{Action, parse_statement};
use warren::wire::Table;

/// A node, by the name it has in the scenario or on the broker. The default exchange is named "".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId {
    pub kind: Kind,
    pub vhost: Arc<str>,
    pub name: Arc<str>,
}

impl NodeId {
    pub fn new(kind: Kind, vhost: &str, name: &str) -> Self {
        Self {
            kind,
            vhost: vhost.into(),
            name: name.into(),
        }
    }

    /// The name as the picture shows it.
    pub fn label(&self) -> &str {
        if self.name.is_empty() {
            "(default)"
        } else {
            &self.name
        }
    }
}

/// What the inspector is showing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    Node(NodeId),
    /// `index` tells apart the bindings between one pair, in the order they were made.
    Binding {
        from: NodeId,
        to: NodeId,
        key: Arc<str>,
        index: usize,
    },
    /// A message, by the identity that the broker's events give it.
    Message(u64),
    /// The heap of dropped messages.
    Heap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Info,
    Good,
    Warn,
    Bad,
}

impl Tone {
    /// The class that sets `--tone` and `--tint`.
    pub fn class(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
        }
    }
}

/// A ring around a node and a badge of a word or two on it: a goal, a guess, a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub node: NodeId,
    pub tone: Tone,
    pub text: String,
}

/// A message that has not been sent. The bindings it would match light up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    pub exchange: NodeId,
    pub key: String,
    /// Headers as a scenario writes them, such as `format=pdf size=3`.
    pub headers: String,
}

impl Probe {
    /// The headers as they would be sent; none while they are half typed.
    pub fn header_table(&self) -> Table {
        let line = format!("publish x x headers={{{}}}", self.headers);
        match parse_statement(&line).map(|statement| statement.action) {
            Ok(Action::Publish { message, .. }) => {
                message.headers().map(Table::from).unwrap_or_default()
            }
            _ => Table::default(),
        }
    }
}
