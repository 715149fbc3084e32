//! What a broker is started with.

use super::ids::Millis;
use crate::store::Limits;

/// A broker's settings. The limits default to RabbitMQ's, where it has them.
#[derive(Clone, Debug)]
#[warn(missing_docs)]
pub struct Config {
    /// Generated names and salts come from this alone.
    pub seed: u64,
    /// The name and password of the administrator of a new data folder.
    pub first_user: (String, String),
    /// How long a delivery may stay unacked before its channel is closed.
    pub consumer_timeout: Millis,
    /// The largest body, in bytes. Keep it to 512 MiB or less.
    pub max_message_size: u64,
    /// What one open transaction may hold: its messages, and about 100 bytes for each copy.
    pub max_transaction_bytes: u64,
    /// Added to every TTL but 0. A real clock needs 1: it is read to the millisecond below, and
    /// nothing may expire early.
    pub clock_slack: Millis,
    /// The sizes of the memory window and of the log's files.
    pub store: Limits,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            seed: 0,
            first_user: ("guest".into(), "guest".into()),
            consumer_timeout: 30 * 60 * 1000,
            max_message_size: 16 << 20,
            max_transaction_bytes: 256 << 20,
            clock_slack: 0,
            store: Limits::default(),
        }
    }
}
