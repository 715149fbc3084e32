//! What a running broker tells the page's Live view.
//!
//! It travels as postcard, whose reader is a fraction of the size of one for JSON. That format does
//! not describe itself, so each answer starts with the version of Warren that wrote it.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::definitions::json::AsJson;
use super::warnings::Warning;
use crate::engine::{Event, View};
use crate::wire::Table;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The broker as one user may see it, and what has happened since that user last asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Update {
    /// Differs with each start of the broker.
    pub run: u64,
    /// Sent back with `run`, it asks for the events after these.
    pub batch: u64,
    pub view: View,
    pub events: Vec<Event>,
    /// Some of what happened is not among the events. The view is exact all the same.
    pub is_sampled: bool,
    /// The [`Topology`] may have changed.
    pub is_reshaped: bool,
    /// Why publishers are blocked.
    pub alarm: Option<String>,
    /// Published messages that reached no queue, for a user who may know of the whole broker.
    pub unroutable: Option<u64>,
}

/// What is declared, as one user may see it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    /// Declares it all, without messages or users.
    pub scenario: String,
    pub warnings: Vec<Warning>,
    /// How long to wait before asking again unprompted, so that asking costs the broker little.
    pub pause_ms: u32,
}

/// The `Authorization` header for `user:password`.
pub fn authorization(login: &str) -> String {
    format!("Basic {}", STANDARD.encode(login))
}

/// The body of a request to the management API.
pub fn json(fields: &Table) -> String {
    serde_json::to_string_pretty(&AsJson(fields)).expect("every value has a JSON form")
}

/// An answer, as it travels.
pub fn encode(answer: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(&(VERSION, answer)).expect("plain data can be written to memory")
}

/// `None` if another version of Warren wrote it.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    match postcard::take_from_bytes(bytes).ok()? {
        (VERSION, answer) => postcard::from_bytes(answer).ok(),
        _ => None,
    }
}
