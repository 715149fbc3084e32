//! Durable definitions, as they stand in the store's catalog. A key is a kind and the names that
//! identify the thing; a value is an AMQP table, so a later version can add a field.

use super::ids::MessageId;
use super::queue::Queue;
use super::spec::*;
use super::{Engine, QueueId};
use crate::wire::{RawTable, Table, Value};

/// Keys sort by kind in this order, which is one in which they can be restored.
#[derive(Clone, Copy)]
pub(super) enum Stored<'a> {
    /// Always there once a broker has run, so it also tells a new data folder from an emptied one.
    Broker {
        unused_message_id: u64,
        clock_skew: i64,
    },
    User(&'a UserSpec),
    Vhost(&'a VhostSpec),
    Permission(&'a PermissionSpec),
    Policy(&'a PolicySpec),
    Exchange(&'a ExchangeSpec),
    Queue(&'a QueueSpec, u64),
    Binding(&'a BindingSpec),
    /// A deleted queue that has dead letters left to send.
    Remains(&'a Queue),
}

/// Ids below `reserved` may be in the log, so a restart begins there.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct MessageIds {
    last: u64,
    reserved: u64,
}

impl MessageIds {
    pub fn after(reserved: u64) -> Self {
        Self {
            last: reserved,
            reserved,
        }
    }

    #[inline]
    pub fn issue(&mut self) -> MessageId {
        self.last += 1;
        MessageId(self.last)
    }
}

fn text(text: &str) -> Value {
    text.into()
}

fn texts(texts: &[String]) -> Value {
    Value::Array(texts.iter().map(|item| text(item)).collect())
}

fn table(table: &Table) -> Value {
    Value::Bytes(table.to_bytes())
}

impl Stored<'_> {
    /// The kind, how many of the fields identify it, and the fields.
    fn describe(self) -> (u8, usize, Vec<(&'static str, Value)>) {
        match self {
            Self::Broker {
                unused_message_id,
                clock_skew,
            } => (
                0,
                0,
                vec![
                    ("unused_message_id", (unused_message_id as i64).into()),
                    ("clock_skew", clock_skew.into()),
                ],
            ),
            Self::User(user) => (
                1,
                1,
                vec![
                    ("name", text(&user.name)),
                    ("password_hash", Value::Bytes(user.password_hash.clone())),
                    ("algorithm", text(user.algorithm.name())),
                    ("tags", texts(&user.tags)),
                ],
            ),
            Self::Vhost(vhost) => (
                2,
                1,
                vec![
                    ("name", text(&vhost.name)),
                    ("description", text(&vhost.description)),
                    ("tags", texts(&vhost.tags)),
                    ("default_queue_type", text(vhost.default_queue_type.name())),
                ],
            ),
            Self::Permission(permission) => (
                3,
                2,
                vec![
                    ("vhost", text(&permission.vhost)),
                    ("user", text(&permission.user)),
                    ("configure", text(&permission.configure)),
                    ("write", text(&permission.write)),
                    ("read", text(&permission.read)),
                ],
            ),
            Self::Policy(policy) => (
                4,
                2,
                vec![
                    ("vhost", text(&policy.vhost)),
                    ("name", text(&policy.name)),
                    ("pattern", text(&policy.pattern)),
                    ("apply_to", text(policy.apply_to.name())),
                    ("priority", policy.priority.into()),
                    ("definition", table(&policy.definition)),
                ],
            ),
            Self::Exchange(exchange) => (
                5,
                2,
                vec![
                    ("vhost", text(&exchange.vhost)),
                    ("name", text(&exchange.name)),
                    ("type", text(exchange.kind.name())),
                    ("auto_delete", exchange.auto_delete.into()),
                    ("internal", exchange.internal.into()),
                    ("arguments", table(&exchange.arguments)),
                ],
            ),
            Self::Queue(queue, serial) => (
                6,
                2,
                vec![
                    ("vhost", text(&queue.vhost)),
                    ("name", text(&queue.name)),
                    ("serial", (serial as i64).into()),
                    ("auto_delete", queue.auto_delete.into()),
                    ("arguments", table(&queue.arguments)),
                ],
            ),
            Self::Binding(binding) => (
                7,
                6,
                vec![
                    ("vhost", text(&binding.vhost)),
                    ("source", text(&binding.source)),
                    ("type", text(binding.destination_kind.name())),
                    ("destination", text(&binding.destination)),
                    ("key", text(&binding.routing_key)),
                    ("arguments", table(&binding.arguments)),
                ],
            ),
            Self::Remains(queue) => {
                let settings = &queue.settings;
                let arguments = [
                    ("x-dead-letter-exchange", &settings.dead_letter_exchange),
                    (
                        "x-dead-letter-routing-key",
                        &settings.dead_letter_routing_key,
                    ),
                ];
                let arguments = arguments
                    .into_iter()
                    .filter_map(|(name, value)| Some((name, text(value.as_ref()?))));
                (
                    8,
                    1,
                    vec![
                        ("serial", (queue.serial as i64).into()),
                        ("vhost", text(&queue.spec.vhost)),
                        ("name", text(&queue.name)),
                        ("arguments", table(&arguments.collect())),
                    ],
                )
            }
        }
    }

    pub fn key_and_value(self) -> (Vec<u8>, Vec<u8>) {
        let (kind, identifying, mut fields) = self.describe();
        let value = Table::from_iter(fields.split_off(identifying)).to_bytes();
        (
            [&[kind][..], &Table::from_iter(fields).to_bytes()].concat(),
            value,
        )
    }
}

pub(super) struct Fields(Table);

/// A record's kind and fields.
pub(super) fn read_record(key: &[u8], value: &[u8]) -> Option<(u8, Fields)> {
    let (&kind, key) = key.split_first()?;
    Some((
        kind,
        Fields(RawTable::parse(&[key, value].concat()).ok()?.to_table()),
    ))
}

impl Fields {
    pub fn text(&self, name: &str) -> Option<String> {
        self.0.get(name)?.as_str().map(String::from)
    }

    pub fn texts(&self, name: &str) -> Option<Vec<String>> {
        let Value::Array(items) = self.0.get(name)? else {
            return None;
        };
        items
            .iter()
            .map(|item| item.as_str().map(String::from))
            .collect()
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.0.get(name)?.as_integer()
    }

    /// None gets anywhere near this bound, and below it they can be counted on from.
    pub fn count(&self, name: &str) -> Option<u64> {
        self.number(name)?
            .try_into()
            .ok()
            .filter(|&count| count < 1 << 62)
    }

    /// It shares a list's key with a lane.
    pub fn serial(&self) -> Option<u64> {
        self.count("serial").filter(|&serial| serial < 1 << 47)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name) == Some(&Value::Bool(true))
    }

    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        match self.0.get(name)? {
            Value::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn table(&self, name: &str) -> Option<Table> {
        RawTable::parse(self.bytes(name)?)
            .ok()
            .map(RawTable::to_table)
    }
}

impl Engine {
    pub(super) fn save(&mut self, stored: Stored<'_>) {
        let (key, value) = stored.key_and_value();
        if self.store.define(&key, &value) {
            self.await_sync();
        }
        self.await_definitions(true);
    }

    pub(super) fn forget(&mut self, stored: Stored<'_>) {
        if self.store.undefine(&stored.key_and_value().0) {
            self.await_sync();
        }
    }

    pub(super) fn save_remains(&mut self, id: QueueId) {
        let queue = &self.queues[id];
        if queue.spec.durable && (queue.dead.count > 0 || queue.refused_lane.is_some()) {
            let (key, value) = Stored::Remains(queue).key_and_value();
            self.store.define(&key, &value);
        }
    }

    pub(super) fn forget_remains(&mut self, queue: &Queue) {
        self.store
            .undefine(&Stored::Remains(queue).key_and_value().0);
    }

    /// Makes the reply to the current operation wait for a sync of all that it has changed.
    pub(super) fn await_sync(&mut self) {
        self.definitions_synced_by = self.store.sync();
        self.await_definitions(true);
    }

    /// Another client may have just made the same change, and not have had its reply yet.
    pub(super) fn await_definitions(&mut self, durable: bool) {
        if durable && !self.store.is_synced(self.definitions_synced_by) {
            self.reply_after = self.reply_after.max(Some(self.definitions_synced_by));
        }
    }

    /// Needs no sync of its own: whatever depends on it comes later in the log.
    pub(super) fn save_broker_record(&mut self) {
        let record = Stored::Broker {
            unused_message_id: self.message_ids.reserved,
            clock_skew: self.calendar.skew,
        };
        let (key, value) = record.key_and_value();
        self.store.define(&key, &value);
    }

    #[inline]
    pub(super) fn reserve_message_ids(&mut self) {
        let ids = &mut self.message_ids;
        if ids.last >= ids.reserved {
            ids.reserved = (ids.last / 1000 + 1) * 1000;
            self.save_broker_record();
        }
    }
}
