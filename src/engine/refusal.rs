//! A client's mistake, as a value.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::wire::{ReplyCode, Value};

/// Why the broker would not do something. The code says how much it closes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub code: ReplyCode,
    /// RabbitMQ's wording, without the code's name in front.
    pub text: String,
}

impl Refusal {
    pub(super) fn queue_limits() -> Self {
        Self::precondition("Unable to publish message. Check queue limits.")
    }

    pub fn new(code: ReplyCode, text: impl Into<String>) -> Self {
        Self {
            code,
            text: text.into(),
        }
    }

    pub(crate) fn precondition(text: impl Into<String>) -> Self {
        Self::new(ReplyCode::PreconditionFailed, text)
    }

    pub(crate) fn not_found(resource: Resource<'_>) -> Self {
        Self::new(ReplyCode::NotFound, format!("no {resource}"))
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.code == ReplyCode::NotFound
    }
}

/// The reply text, as a client sees it.
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} - {}", self.code.name(), self.text)
    }
}

impl std::error::Error for Refusal {}

/// Why an operation that may need the disk was not done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Refused(Refusal),
    /// Ask again after the next disk completion or timeout.
    NotYet,
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// A value, as reply texts show it.
pub(super) fn printed(value: &Value) -> String {
    match value {
        Value::Void => "undefined".into(),
        _ => value.to_string(),
    }
}

/// A queue or an exchange, as reply texts name it.
#[derive(Clone, Copy)]
pub(crate) struct Resource<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    pub vhost: &'a str,
}

impl<'a> Resource<'a> {
    pub fn queue(vhost: &'a str, name: &'a str) -> Self {
        Self {
            kind: "queue",
            name,
            vhost,
        }
    }

    pub fn exchange(vhost: &'a str, name: &'a str) -> Self {
        Self {
            kind: "exchange",
            name,
            vhost,
        }
    }
}

impl fmt::Display for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} '{}' in vhost '{}'", self.kind, self.name, self.vhost)
    }
}
