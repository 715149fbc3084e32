//! The `x-death` headers. Delay queues put every message through here, so they are written
//! straight to bytes.

use super::message::{Draft, Parts};
use super::spec::DeathReason;
use crate::wire::{Properties, Table, TableWriter, Value};

const FIRST_DEATH: [&str; 3] = [
    "x-first-death-exchange",
    "x-first-death-queue",
    "x-first-death-reason",
];
const LAST_DEATH: [&str; 3] = [
    "x-last-death-exchange",
    "x-last-death-queue",
    "x-last-death-reason",
];

pub(super) struct DeathRecord<'a> {
    pub queue: &'a str,
    pub reason: DeathReason,
    pub wall_seconds: u64,
    pub failures: u8,
    /// The dead-letter exchange, and the key that replaces the message's own.
    pub exchange: &'a str,
    pub routing_key: Option<&'a str>,
}

/// Buffers that every death reuses.
#[derive(Clone, Debug, Default)]
pub(super) struct Scratch {
    headers: Vec<u8>,
    properties: Vec<u8>,
}

/// Newest first.
fn earlier_deaths(message: &Parts<'_>) -> Vec<Table> {
    let headers = message
        .has_died
        .then(|| message.decoded_properties().headers)
        .flatten();
    let Some(Value::Array(deaths)) = headers.and_then(|headers| headers.get("x-death")) else {
        return Vec::new();
    };
    let tables = deaths.into_iter().filter_map(|death| match death {
        Value::Table(table) => Some(table),
        _ => None,
    });
    tables.collect()
}

fn says(death: &Table, field: &str, text: &str) -> bool {
    death.get(field).and_then(Value::as_str) == Some(text)
}

/// Whether the message has died in this queue before, with no rejection since.
pub(super) fn is_cycle(message: &Parts<'_>, queue: &str) -> bool {
    let deaths = earlier_deaths(message);
    let mut automatic = deaths
        .iter()
        .take_while(|death| !says(death, "reason", DeathReason::Rejected.name()));
    automatic.any(|death| says(death, "queue", queue))
}

impl DeathRecord<'_> {
    /// Fills the draft with the message as its dead-letter exchange gets it.
    pub fn rewrite(&self, message: &Parts<'_>, draft: &mut Draft, scratch: &mut Scratch) {
        let properties = message.decoded_properties();
        let mut headers = TableWriter::new(&mut scratch.headers);
        for (name, entry) in properties.headers.unwrap_or_default().entries() {
            let among = |names: [&str; 3]| names.iter().any(|other| other.as_bytes() == name);
            if !(name == b"x-death"
                || among(LAST_DEATH)
                || (!message.has_died && among(FIRST_DEATH)))
            {
                headers.copy(entry);
            }
        }
        let mut earlier = earlier_deaths(message);
        let same = |death: &Table| {
            says(death, "queue", self.queue) && says(death, "reason", self.reason.name())
        };
        let repeated = earlier
            .iter()
            .position(same)
            .map(|index| earlier.remove(index));
        headers.name("x-death").array(|deaths| {
            match repeated {
                Some(mut death) => {
                    let count = death.get("count").and_then(Value::as_integer).unwrap_or(0);
                    death.set("count", count + 1);
                    deaths.value(&Value::Table(death));
                }
                None => {
                    deaths.table(|death| self.write_first(death, message, properties.expiration))
                }
            }
            earlier
                .into_iter()
                .for_each(|death| deaths.value(&Value::Table(death)));
        });
        let summary = [
            message.exchange,
            self.queue.as_bytes(),
            self.reason.name().as_bytes(),
        ];
        for names in [FIRST_DEATH, LAST_DEATH]
            .iter()
            .skip(message.has_died.into())
        {
            names
                .iter()
                .zip(summary)
                .for_each(|(name, text)| headers.name(name).text(text));
        }

        scratch.properties.clear();
        Properties {
            headers: Some(headers.finish()),
            expiration: None,
            ..properties
        }
        .encode(&mut scratch.properties);
        draft.fill(Parts {
            exchange: self.exchange.as_bytes(),
            routing_key: self.routing_key.map_or(message.routing_key, str::as_bytes),
            properties: &scratch.properties,
            hidden: if self.routing_key.is_some() {
                &[]
            } else {
                message.hidden
            },
            body: message.body,
            has_died: true,
            failures: message.failures.saturating_add(self.failures),
        });
    }

    fn write_first(
        &self,
        death: &mut TableWriter<'_>,
        message: &Parts<'_>,
        expiration: Option<&[u8]>,
    ) {
        death.name("count").value(&Value::I64(1));
        death.name("reason").text(self.reason.name().as_bytes());
        death.name("queue").text(self.queue.as_bytes());
        death
            .name("time")
            .value(&Value::Timestamp(self.wall_seconds));
        death.name("exchange").text(message.exchange);
        death.name("routing-keys").array(|keys| {
            keys.text(message.routing_key);
            message
                .extra_keys("CC")
                .iter()
                .for_each(|key| keys.text(key));
        });
        if let Some(expiration) = expiration {
            death.name("original-expiration").text(expiration);
        }
    }
}
