//! Policies, and how they combine with arguments.

use super::arguments::{
    BOTH, CLASSIC, OVERFLOW, QUORUM, Row, Rule, STRATEGY, STREAM, check_name_length,
    check_storable, names,
};
use super::name_pattern::NamePattern;
use super::refusal::Refusal;
use super::spec::{
    ApplyTo, ExchangeSpec, Overflow, PolicySpec, QueueSettings, QueueSpec, QueueType,
};
use crate::wire::Value;

const DEFAULT_DELIVERY_LIMIT: i64 = 20;

/// Each key, its rule, and the types of queue that a policy with that key can apply to.
const KEYS: [Row; 20] = [
    ("alternate-exchange", Rule::Text, BOTH),
    ("message-ttl", Rule::Ttl, BOTH),
    ("expires", Rule::PositiveTtl, BOTH),
    ("dead-letter-exchange", Rule::Text, BOTH),
    ("dead-letter-routing-key", Rule::Text, BOTH),
    ("max-length", Rule::Count, BOTH),
    ("max-length-bytes", Rule::Count, BOTH),
    ("overflow", OVERFLOW, BOTH),
    ("delivery-limit", Rule::Integer, QUORUM),
    ("consumer-timeout", Rule::Count, BOTH),
    ("dead-letter-strategy", STRATEGY, QUORUM),
    // The rest tune what Warren does not have.
    ("max-in-memory-length", Rule::Count, QUORUM),
    ("max-in-memory-bytes", Rule::Count, QUORUM),
    ("target-group-size", Rule::Count, QUORUM),
    ("queue-mode", Rule::Text, CLASSIC),
    ("queue-version", Rule::Version, CLASSIC),
    ("queue-leader-locator", Rule::Text, BOTH),
    ("queue-master-locator", Rule::Text, BOTH),
    ("max-age", Rule::Text, STREAM),
    ("stream-max-segment-size-bytes", Rule::Count, STREAM),
];

/// The keys that a policy may have.
pub const POLICY_KEYS: [&str; KEYS.len()] = names(&KEYS);

impl PolicySpec {
    /// Refuses a pattern, a key or a value that RabbitMQ would.
    pub fn validate(&self) -> Result<(), Refusal> {
        check_name_length("a policy's name", &self.name)?;
        NamePattern::new(&self.pattern)?;
        check_storable(&self.definition)?;
        if self.definition.is_empty() {
            return Err(Refusal::precondition("no policy provided"));
        }
        let names = self.definition.iter().map(|(name, _)| name);
        let unknown: Vec<&str> = names.filter(|name| !POLICY_KEYS.contains(name)).collect();
        if !unknown.is_empty() {
            return Err(Refusal::precondition(format!(
                "{} are not recognised policy settings",
                unknown.join(", ")
            )));
        }
        for (name, rule, _) in KEYS {
            if let Some(value) = self
                .definition
                .get(name)
                .filter(|value| rule.check(value).is_err())
            {
                return Err(Refusal::precondition(format!(
                    "{value} is not a valid {name}"
                )));
            }
        }
        Ok(())
    }

    fn suits(&self, queue_type: QueueType) -> bool {
        let targeted = match self.apply_to {
            ApplyTo::All | ApplyTo::Queues => true,
            ApplyTo::ClassicQueues => queue_type == QueueType::Classic,
            ApplyTo::QuorumQueues => queue_type == QueueType::Quorum,
            ApplyTo::Exchanges | ApplyTo::Streams => false,
        };
        targeted
            && KEYS
                .iter()
                .all(|row| row.2.contains(&queue_type) || self.definition.get(row.0).is_none())
    }
}

/// One vhost's policies. Of those that match, only the one with the highest priority applies.
#[derive(Clone, Debug, Default)]
pub struct Policies(Vec<(PolicySpec, NamePattern)>);

impl Policies {
    /// Leaves out any whose pattern is not valid.
    pub fn new(specs: impl IntoIterator<Item = PolicySpec>) -> Self {
        let mut policies = Self::default();
        specs.into_iter().for_each(|spec| policies.insert(spec));
        policies
    }

    pub(super) fn insert(&mut self, spec: PolicySpec) {
        let Ok(pattern) = NamePattern::new(&spec.pattern) else {
            return;
        };
        let before =
            |other: &PolicySpec| (spec.priority, &other.name) < (other.priority, &spec.name);
        let index = self.0.partition_point(|(other, _)| before(other));
        self.0.insert(index, (spec, pattern));
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<PolicySpec> {
        self.0
            .extract_if(.., |(spec, _)| spec.name == name)
            .next()
            .map(|(spec, _)| spec)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &PolicySpec> {
        self.0.iter().map(|(spec, _)| spec)
    }

    fn find(&self, name: &str, suits: impl Fn(&PolicySpec) -> bool) -> Option<&PolicySpec> {
        self.0
            .iter()
            .find(|(spec, pattern)| suits(spec) && pattern.matches(name))
            .map(|(spec, _)| spec)
    }

    /// Passes over a policy with a key that this type of queue does not have.
    pub fn for_queue(&self, queue: &QueueSpec) -> Option<&PolicySpec> {
        self.find(&queue.name, |policy| policy.suits(queue.queue_type()))
    }

    /// None applies to the default exchange.
    pub fn for_exchange(&self, exchange: &ExchangeSpec) -> Option<&PolicySpec> {
        let suits =
            |policy: &PolicySpec| matches!(policy.apply_to, ApplyTo::All | ApplyTo::Exchanges);
        self.find(&exchange.name, suits)
            .filter(|_| !exchange.name.is_empty())
    }
}

impl QueueSpec {
    /// Of two numbers the smaller wins; otherwise the argument wins over the policy, but for a
    /// quorum queue's overflow.
    pub fn settings(&self, policy: Option<&PolicySpec>) -> QueueSettings {
        let both = |argument: &str| {
            let from_policy = policy.and_then(|policy| policy.definition.get(&argument[2..]));
            self.arguments.get(argument).into_iter().chain(from_policy)
        };
        let smaller = |argument| {
            both(argument)
                .filter_map(|value| value.as_integer()?.try_into().ok())
                .min()
        };
        let text = |argument| both(argument).next().map(Value::to_string);
        let queue_type = self.queue_type();
        let mut overflows =
            both("x-overflow").filter_map(|value| Overflow::from_name(value.as_str()?));
        let overflow = match queue_type {
            QueueType::Classic => overflows.next(),
            QueueType::Quorum => overflows
                .next_back()
                .filter(|&it| it != Overflow::RejectPublishDlx),
        };
        let dead_letter_exchange = text("x-dead-letter-exchange");
        // A negative limit means none.
        let limits = || both("x-delivery-limit").filter_map(Value::as_integer);
        let delivery_limit = limits()
            .filter(|&limit| limit >= 0)
            .min()
            .or(limits().next());
        QueueSettings {
            queue_type,
            message_ttl: smaller("x-message-ttl"),
            expires: smaller("x-expires"),
            max_length: smaller("x-max-length"),
            max_length_bytes: smaller("x-max-length-bytes"),
            overflow: overflow.unwrap_or_default(),
            // Only a queue that can turn publishers away can keep dead letters within its limits.
            holds_dead_letters: text("x-dead-letter-strategy").as_deref() == Some("at-least-once")
                && overflow == Some(Overflow::RejectPublish)
                && dead_letter_exchange.is_some(),
            dead_letter_exchange,
            dead_letter_routing_key: text("x-dead-letter-routing-key"),
            max_priority: smaller("x-max-priority")
                .map_or(0, |priority: u64| priority.min(255) as u8),
            single_active_consumer: self.arguments.get("x-single-active-consumer")
                == Some(&Value::Bool(true)),
            delivery_limit: u64::try_from(delivery_limit.unwrap_or(DEFAULT_DELIVERY_LIMIT))
                .ok()
                .filter(|_| queue_type == QueueType::Quorum),
            consumer_timeout: smaller("x-consumer-timeout"),
        }
    }
}

impl ExchangeSpec {
    /// The argument wins over the policy.
    pub fn alternate(&self, policy: Option<&PolicySpec>) -> Option<String> {
        let tables = [
            Some(&self.arguments),
            policy.map(|policy| &policy.definition),
        ];
        tables
            .into_iter()
            .find_map(|table| table?.get("alternate-exchange"))
            .map(Value::to_string)
    }
}
