//! How edits and warnings point at a part of a topology.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::scenario::{Action, DEFAULT_VHOST, Statement, quote_if_needed};

/// What a [`Node`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Role {
    Producer,
    Exchange,
    Queue,
    Consumer,
}

impl Role {
    /// In the order in which a message passes them.
    pub const ALL: [Self; 4] = [Self::Producer, Self::Exchange, Self::Queue, Self::Consumer];

    /// The keyword that declares one.
    pub fn word(self) -> &'static str {
        ["producer", "exchange", "queue", "consumer"][self as usize]
    }
}

/// A producer, exchange, queue or consumer. It displays as `queue jobs in vhost shop`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Node {
    pub role: Role,
    pub vhost: String,
    pub name: String,
}

impl Node {
    pub fn new(role: Role, vhost: &str, name: &str) -> Self {
        Self {
            role,
            vhost: vhost.to_owned(),
            name: name.to_owned(),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&named(self.role.word(), &self.name, &self.vhost))
    }
}

/// `policy short in vhost shop`. The default vhost goes without saying.
pub(super) fn named(kind: &str, name: &str, vhost: &str) -> String {
    let name = format!("{kind} {}", quote_if_needed(name));
    if vhost == DEFAULT_VHOST {
        name
    } else {
        format!("{name} in vhost {}", quote_if_needed(vhost))
    }
}

/// The node that a statement declares.
pub(super) fn declared(statement: &Statement) -> Option<Node> {
    let (role, name) = match &statement.action {
        Action::Producer(it) => (Role::Producer, &it.name),
        Action::Exchange(it) if !it.passive => (Role::Exchange, &it.name),
        Action::Queue(it) if !it.passive => (Role::Queue, &it.name),
        Action::Consumer(it) => (Role::Consumer, &it.name),
        _ => return None,
    };
    Some(Node::new(role, &statement.vhost, name))
}
