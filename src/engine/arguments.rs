//! Which declarations are valid, and when a second one is equivalent to the first.

use super::headers::{Mode, same_value};
use super::refusal::{Refusal, Resource, printed};
use super::spec::{BindingSpec, DestinationKind, ExchangeKind, ExchangeSpec, QueueSpec, QueueType};
use crate::wire::{RawTable, ReplyCode, Table, Value};

/// Ten years, which is RabbitMQ's limit.
const MAX_TTL: i64 = 315_360_000_000;
const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Copy)]
pub(super) enum Rule {
    Unchecked,
    Integer,
    Count,
    Positive,
    Ttl,
    PositiveTtl,
    Priority,
    Version,
    Flag,
    Text,
    /// The words allowed, and RabbitMQ's term for any other.
    OneOf(&'static [&'static str], &'static str),
}

pub(super) type Row = (&'static str, Rule, &'static [QueueType]);

pub(super) const OVERFLOW: Rule = Rule::OneOf(
    &["drop-head", "reject-publish", "reject-publish-dlx"],
    "invalid_overflow",
);
pub(super) const STRATEGY: Rule =
    Rule::OneOf(&["at-most-once", "at-least-once"], "invalid_dlx_strategy");
const LOCATORS: [&str; 4] = ["client-local", "balanced", "random", "least-leaders"];
pub(super) const BOTH: &[QueueType] = QueueType::ALL;
pub(super) const CLASSIC: &[QueueType] = &[QueueType::Classic];
pub(super) const QUORUM: &[QueueType] = &[QueueType::Quorum];
pub(super) const STREAM: &[QueueType] = &[];

/// Each argument that RabbitMQ knows, its rule, and the types of queue that take it.
const ARGUMENTS: [Row; 22] = [
    ("x-expires", Rule::PositiveTtl, BOTH),
    ("x-message-ttl", Rule::Ttl, BOTH),
    ("x-dead-letter-exchange", Rule::Text, BOTH),
    ("x-dead-letter-routing-key", Rule::Text, BOTH),
    ("x-dead-letter-strategy", STRATEGY, QUORUM),
    ("x-max-length", Rule::Count, BOTH),
    ("x-max-length-bytes", Rule::Count, BOTH),
    ("x-max-in-memory-length", Rule::Count, QUORUM),
    ("x-max-in-memory-bytes", Rule::Count, QUORUM),
    ("x-max-priority", Rule::Priority, CLASSIC),
    ("x-overflow", OVERFLOW, BOTH),
    (
        "x-queue-mode",
        Rule::OneOf(&["default", "lazy"], "\"unsupported queue mode '{}'\""),
        CLASSIC,
    ),
    ("x-queue-version", Rule::Version, CLASSIC),
    ("x-single-active-consumer", Rule::Flag, BOTH),
    (
        "x-queue-type",
        Rule::OneOf(&["classic", "quorum"], "\"unsupported queue type '{}'\""),
        BOTH,
    ),
    ("x-quorum-initial-group-size", Rule::Positive, QUORUM),
    ("x-delivery-limit", Rule::Unchecked, QUORUM),
    (
        "x-queue-leader-locator",
        Rule::OneOf(&LOCATORS, "invalid_queue_locator_arg"),
        BOTH,
    ),
    ("x-max-age", Rule::Unchecked, STREAM),
    ("x-stream-max-segment-size-bytes", Rule::Unchecked, STREAM),
    ("x-initial-cluster-size", Rule::Unchecked, STREAM),
    (CONSUMER_TIMEOUT, Rule::Unchecked, BOTH),
];

/// The one known argument that a redeclaration may change.
const CONSUMER_TIMEOUT: &str = "x-consumer-timeout";

/// The queue arguments that mean something to RabbitMQ. Any other is accepted and ignored.
pub const QUEUE_ARGUMENTS: [&str; ARGUMENTS.len()] = names(&ARGUMENTS);

pub(super) const fn names<const N: usize>(rows: &[Row; N]) -> [&'static str; N] {
    let mut names = [""; N];
    let mut index = 0;
    while index < N {
        names[index] = rows[index].0;
        index += 1;
    }
    names
}

pub(super) fn check_ttl(number: i64) -> Result<u64, String> {
    match number {
        ..0 => Err(format!("{{value_negative,{number}}}")),
        0..=MAX_TTL => Ok(number as u64),
        _ => Err(format!("{{value_too_large,{number}}}")),
    }
}

impl Rule {
    /// The error is the term that RabbitMQ prints.
    pub fn check(self, value: &Value) -> Result<(), String> {
        let unacceptable = || format!("{{unacceptable_type,{}}}", value.type_name());
        let integer = || {
            value
                .as_integer()
                .ok_or_else(|| format!("\"expected integer, got {}\"", value.type_name()))
        };
        match self {
            Self::Unchecked => Ok(()),
            Self::Flag => matches!(value, Value::Bool(_))
                .then_some(())
                .ok_or_else(unacceptable),
            Self::Text => match value.as_bytes().ok_or_else(unacceptable)?.len() {
                ..=MAX_NAME_BYTES => Ok(()),
                len => Err(format!("{{value_too_long,{len}}}")),
            },
            Self::OneOf(words, term) => match value.as_str().ok_or_else(unacceptable)? {
                word if words.contains(&word) => Ok(()),
                word => Err(term.replace("{}", word)),
            },
            _ => match (self, integer()?) {
                (Self::Integer, _) | (Self::Version, 1 | 2) => Ok(()),
                (Self::Version, number @ 0..) => {
                    Err(format!("\"unsupported queue version '{number}'\""))
                }
                (Self::Positive | Self::PositiveTtl, 0) => Err("{value_zero,0}".into()),
                (Self::Priority, number @ 256..) => Err(format!("{{max_value_exceeded,{number}}}")),
                (Self::Ttl | Self::PositiveTtl, number) | (_, number @ ..=-1) => {
                    check_ttl(number).map(drop)
                }
                _ => Ok(()),
            },
        }
    }
}

pub(super) fn invalid_argument(name: &str, resource: Resource<'_>, term: &str) -> Refusal {
    Refusal::precondition(format!("invalid arg '{name}' for {resource}: {term}"))
}

pub(super) fn wrong_queue_type(
    name: &str,
    resource: Resource<'_>,
    queue_type: QueueType,
) -> Refusal {
    let module = queue_type.name();
    Refusal::precondition(format!(
        "invalid arg '{name}' for {resource} of queue type rabbit_{module}_queue"
    ))
}

/// AMQP cannot carry a longer one, but HTTP and files can.
pub(super) fn check_name_length(what: &str, name: &str) -> Result<(), Refusal> {
    if name.len() > MAX_NAME_BYTES {
        let len = name.len();
        return Err(Refusal::precondition(format!(
            "{what} is {len} bytes long, and the limit is {MAX_NAME_BYTES}"
        )));
    }
    Ok(())
}

/// A table that did not come off the wire may be one that the next start could not read.
pub(super) fn check_storable(table: &Table) -> Result<(), Refusal> {
    (RawTable::parse(&table.to_bytes()).map(drop))
        .map_err(|error| Refusal::precondition(error.to_string()))
}

fn check_exchange_argument(
    arguments: &Table,
    name: &str,
    resource: Resource<'_>,
) -> Result<(), Refusal> {
    match arguments.get(name) {
        None | Some(Value::Text(_)) => Ok(()),
        Some(value) => Err(Refusal::precondition(format!(
            "invalid type '{}' for arg '{name}' in {resource}",
            value.type_name()
        ))),
    }
}

fn check_same(
    resource: Resource<'_>,
    name: &str,
    new: Option<&Value>,
    old: Option<&Value>,
) -> Result<(), Refusal> {
    let alone = |value: Option<&Value>| match value {
        Some(value) => format!(
            "the value '{}' of type '{}'",
            printed(value),
            value.type_name()
        ),
        None => "none".into(),
    };
    let (received, current) = match (new, old) {
        (None, None) => return Ok(()),
        (Some(new), Some(old)) if same_value(new, old) => return Ok(()),
        (Some(new), Some(old)) => (format!("'{}'", printed(new)), format!("'{}'", printed(old))),
        _ => (alone(new), alone(old)),
    };
    Err(Refusal::precondition(format!(
        "inequivalent arg '{name}' for {resource}: received {received} but current is {current}"
    )))
}

fn check_same_field(
    resource: Resource<'_>,
    name: &str,
    [new, old]: [impl Into<Value>; 2],
) -> Result<(), Refusal> {
    check_same(resource, name, Some(&new.into()), Some(&old.into()))
}

impl QueueSpec {
    pub(super) fn resource(&self) -> Resource<'_> {
        Resource::queue(&self.vhost, &self.name)
    }

    /// What `x-queue-type` says, or else classic.
    pub fn queue_type(&self) -> QueueType {
        let name = self.arguments.get("x-queue-type").and_then(Value::as_str);
        name.and_then(QueueType::from_name).unwrap_or_default()
    }

    /// Refuses what RabbitMQ would not declare.
    pub fn validate(&self) -> Result<(), Refusal> {
        let (resource, arguments) = (self.resource(), &self.arguments);
        check_name_length("a queue's name", &self.name)?;
        check_storable(arguments)?;
        if arguments.get("x-queue-type").and_then(Value::as_str) == Some("stream") {
            let term = "Warren does not support streams; use 'classic' or 'quorum'";
            return Err(invalid_argument("x-queue-type", resource, term));
        }
        check_exchange_argument(arguments, "x-dead-letter-exchange", resource)?;
        let present = || {
            ARGUMENTS
                .iter()
                .filter_map(|row| Some((row, arguments.get(row.0)?)))
        };
        let queue_type = self.queue_type();
        for (&(name, rule, _), value) in present().filter(|(row, _)| row.2.contains(&queue_type)) {
            rule.check(value)
                .map_err(|term| invalid_argument(name, resource, &term))?;
            if name == "x-dead-letter-routing-key"
                && arguments.get("x-dead-letter-exchange").is_none()
            {
                return Err(invalid_argument(
                    name,
                    resource,
                    "routing_key_but_no_dlx_defined",
                ));
            }
        }
        if let Some((row, _)) = present().find(|(row, _)| !row.2.contains(&queue_type)) {
            return Err(wrong_queue_type(row.0, resource, queue_type));
        }
        let flags = [
            ("auto-delete", self.auto_delete),
            ("exclusive-owner", self.exclusive),
            ("non-durable", !self.durable),
        ];
        match flags
            .iter()
            .find(|(_, set)| *set && queue_type == QueueType::Quorum)
        {
            Some((flag, _)) => Err(Refusal::precondition(format!(
                "invalid property '{flag}' for {resource}"
            ))),
            None => Ok(()),
        }
    }

    /// Refuses a second declaration that differs in a flag or a known argument.
    pub fn check_equivalent(&self, existing: &Self) -> Result<(), Refusal> {
        let resource = self.resource();
        check_same_field(resource, "durable", [self.durable, existing.durable])?;
        check_same_field(
            resource,
            "auto_delete",
            [self.auto_delete, existing.auto_delete],
        )?;
        let compared = ARGUMENTS
            .iter()
            .filter(|row| row.2.contains(&existing.queue_type()));
        for &(name, ..) in compared.filter(|row| row.0 != CONSUMER_TIMEOUT) {
            let classic = Value::from(QueueType::Classic.name());
            let default = (name == "x-queue-type").then_some(&classic);
            let [new, old] = [self, existing].map(|spec| spec.arguments.get(name).or(default));
            check_same(resource, name, new, old)?;
        }
        Ok(())
    }
}

impl ExchangeKind {
    /// Refuses an unknown name in RabbitMQ's words.
    pub fn parse(name: &str) -> Result<Self, Refusal> {
        Self::from_name(name)
            .ok_or_else(|| Refusal::precondition(format!("unknown exchange type '{name}'")))
    }
}

impl ExchangeSpec {
    pub(super) fn resource(&self) -> Resource<'_> {
        Resource::exchange(&self.vhost, &self.name)
    }

    pub fn validate(&self) -> Result<(), Refusal> {
        check_name_length("an exchange's name", &self.name)?;
        check_storable(&self.arguments)?;
        check_not_default(&self.name)?;
        check_exchange_argument(&self.arguments, "alternate-exchange", self.resource())
    }

    pub fn check_equivalent(&self, existing: &Self) -> Result<(), Refusal> {
        let (resource, name) = (self.resource(), "alternate-exchange");
        check_same_field(resource, "type", [self.kind.name(), existing.kind.name()])?;
        check_same_field(resource, "durable", [self.durable, existing.durable])?;
        check_same_field(
            resource,
            "auto_delete",
            [self.auto_delete, existing.auto_delete],
        )?;
        check_same_field(resource, "internal", [self.internal, existing.internal])?;
        check_same(
            resource,
            name,
            self.arguments.get(name),
            existing.arguments.get(name),
        )
    }
}

pub(super) fn check_not_default(exchange: &str) -> Result<(), Refusal> {
    if exchange.is_empty() {
        return Err(Refusal::new(
            ReplyCode::AccessRefused,
            "operation not permitted on the default exchange",
        ));
    }
    Ok(())
}

impl BindingSpec {
    pub(super) fn check_ends(&self) -> Result<(), Refusal> {
        check_not_default(&self.source)?;
        match self.destination_kind {
            DestinationKind::Exchange => check_not_default(&self.destination),
            DestinationKind::Queue => Ok(()),
        }
    }

    pub fn validate(&self, source: ExchangeKind) -> Result<(), Refusal> {
        self.check_ends()?;
        check_name_length("a binding's key", &self.routing_key)?;
        check_storable(&self.arguments)?;
        match source {
            ExchangeKind::Headers => Mode::of(&self.arguments).map(drop),
            _ => Ok(()),
        }
    }
}
