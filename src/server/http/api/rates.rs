//! Counts with their rates of change.
//!
//! Nothing samples an idle broker, so a rate is measured between two requests for the same count.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use crate::engine::Counts;

/// Requests that come closer together than this are given the same rates.
const SHORTEST: Duration = Duration::from_secs(1);
const FORGET_AFTER: Duration = Duration::from_secs(600);

struct Sample {
    at: Instant,
    /// Each count, and the rate at which it got there.
    counts: Vec<(u64, f64)>,
}

#[derive(Default)]
pub(in crate::server::http) struct Rates(Mutex<HashMap<u64, Sample>>);

impl Rates {
    /// An object with each count as `name`, and its rate as `name_details`. A queue or an exchange
    /// is its own `owner`, by vhost and name; sums differ by user, and have owners of other lengths.
    pub(super) fn of(&self, owner: impl Hash, counts: &[(&str, u64)]) -> Map<String, Value> {
        let mut samples = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        if samples.len() == samples.capacity() {
            samples.retain(|_, sample| now - sample.at < FORGET_AFTER);
            let room = samples.len();
            samples.reserve(room);
        }
        let key = samples.hasher().hash_one((owner, counts[0].0));
        let sample = samples.entry(key).or_insert_with(|| Sample {
            at: now,
            counts: counts.iter().map(|&(_, count)| (count, 0.0)).collect(),
        });
        if now - sample.at >= SHORTEST {
            let seconds = (now - std::mem::replace(&mut sample.at, now)).as_secs_f64();
            for (last, &(_, count)) in sample.counts.iter_mut().zip(counts) {
                let rate = (count as f64 - last.0 as f64) / seconds;
                *last = (count, (rate * 10.0).round() / 10.0);
            }
        }
        let fields = counts
            .iter()
            .zip(&sample.counts)
            .flat_map(|(&(name, count), &(_, rate))| {
                [
                    (name.into(), count.into()),
                    (format!("{name}_details"), json!({ "rate": rate })),
                ]
            });
        fields.collect()
    }

    /// `dead` are the dead letters that are being held.
    pub(super) fn depth(
        &self,
        owner: impl Hash,
        ready: u64,
        unacked: u64,
        dead: u64,
    ) -> Map<String, Value> {
        let counts = [
            ("messages", ready + unacked + dead),
            ("messages_ready", ready),
            ("messages_unacknowledged", unacked),
        ];
        self.of(owner, &counts)
    }

    /// RabbitMQ's `message_stats`. Auto-acked gets are counted with the other gets.
    pub(super) fn traffic(
        &self,
        owner: impl Hash,
        published: u64,
        counts: &Counts,
    ) -> Map<String, Value> {
        let consumed = counts.delivered - counts.got;
        let without_ack = counts.auto_acked.min(consumed);
        let counts = [
            ("publish", published),
            ("deliver_get", counts.delivered),
            ("deliver", consumed - without_ack),
            ("deliver_no_ack", without_ack),
            ("get", counts.got),
            ("redeliver", counts.redelivered),
            ("ack", counts.acked),
        ];
        self.of(owner, &counts)
    }
}

/// Adds `more` to an object.
pub(super) fn with(mut object: Value, more: Map<String, Value>) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.extend(more);
    }
    object
}
