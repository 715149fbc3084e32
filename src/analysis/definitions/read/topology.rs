//! The lists of policies, exchanges, queues and bindings.

use super::{Item, Read, Reader, Severity};
use crate::analysis::ledger::{self, RESERVED};
use crate::analysis::node::{Node, Role, named};
use crate::engine::{
    BindingSpec, DestinationKind, ExchangeKind, ExchangeSpec, PolicySpec, QueueSpec, QueueType,
};
use crate::scenario::{Policy, quote, quote_if_needed};
use crate::wire::{Table, Value};

impl Reader<'_> {
    pub(super) fn policy(&mut self, item: &mut Item) -> Read<()> {
        let (vhost, name) = self.identify("policy", item)?;
        let spec = PolicySpec {
            vhost,
            name,
            pattern: item.required("pattern")?,
            apply_to: Policy::target(item.text("apply-to")?.as_deref())?,
            priority: item.integer("priority")?,
            definition: item.table("definition")?,
        };
        let quoted = quoted_numbers(&spec.definition);
        self.ledger
            .policy(spec)
            .map_err(|cause| with_advice(cause, &quoted))
    }

    pub(super) fn exchange(&mut self, item: &mut Item) -> Read<()> {
        let (vhost, name) = self.identify("exchange", item)?;
        self.declared
            .insert(Node::new(Role::Exchange, &vhost, &name));
        let kind = item.required("type")?;
        let plugin = |_| {
            format!(
                "the exchange type {} is not supported: Warren has direct, fanout, topic and headers",
                quote(&kind)
            )
        };
        let spec = ExchangeSpec {
            vhost,
            name,
            kind: ExchangeKind::parse(&kind.to_lowercase()).map_err(plugin)?,
            durable: item.flag("durable", true)?,
            auto_delete: item.flag("auto_delete", false)?,
            internal: item.flag("internal", false)?,
            arguments: item.table("arguments")?,
        };
        if spec.name.is_empty() {
            return Ok(());
        } else if spec.name.starts_with(RESERVED) && ledger::built_in(&spec.name).is_none() {
            self.find(
                Severity::Ignored,
                format!("names that start with {RESERVED} are the broker's own"),
            );
            return Ok(());
        }
        self.ledger.exchange(spec)
    }

    pub(super) fn queue(&mut self, item: &mut Item) -> Read<()> {
        let (vhost, name) = self.identify("queue", item)?;
        self.declared.insert(Node::new(Role::Queue, &vhost, &name));
        let mut spec = QueueSpec {
            vhost,
            name,
            durable: item.flag("durable", true)?,
            exclusive: false,
            auto_delete: item.flag("auto_delete", false)?,
            arguments: item.table("arguments")?,
        };
        self.ledger.complete(&mut spec);
        let given = spec.arguments.get("x-queue-type").and_then(Value::as_str);
        let actual = given.unwrap_or(QueueType::default().name());
        if item
            .text("type")?
            .is_some_and(|written| !written.eq_ignore_ascii_case(actual))
        {
            self.find(
                Severity::Ignored,
                format!(
                    "it is a {actual} queue: the x-queue-type argument decides that, not \"type\""
                ),
            );
        }
        if spec.name.starts_with(RESERVED) {
            self.find(
                Severity::Ignored,
                "the broker named it for a client, which will ask for a new one".into(),
            );
            return Ok(());
        }
        let quoted = quoted_numbers(&spec.arguments);
        let said_already = format!(" for queue '{}' in vhost '{}'", spec.name, spec.vhost);
        self.ledger
            .queue(spec)
            .map_err(|cause| with_advice(cause.replace(&said_already, ""), &quoted))
    }

    pub(super) fn binding(&mut self, item: &mut Item) -> Read<()> {
        let mut spec = BindingSpec {
            vhost: self.vhost_of(item)?,
            source: item.required("source")?,
            destination_kind: DestinationKind::Queue,
            destination: item.required("destination")?,
            routing_key: item.text("routing_key")?.unwrap_or_default(),
            arguments: item.table("arguments")?,
        };
        let ends = format!("binding of {} to", quote_if_needed(&spec.destination));
        self.subject = format!(
            "{} with key {}",
            named(&ends, &spec.source, &spec.vhost),
            quote(&spec.routing_key)
        );
        self.enter(&spec.vhost)?;
        let exists = |role| {
            self.ledger
                .has(&Node::new(role, &spec.vhost, &spec.destination))
        };
        spec.destination_kind = match item.text("destination_type")? {
            Some(word) => DestinationKind::from_name(&word.to_lowercase())
                .ok_or("\"destination_type\" should be queue or exchange")?,
            None if !exists(Role::Exchange) => DestinationKind::Queue,
            None if !exists(Role::Queue) => DestinationKind::Exchange,
            None => {
                return Err(
                    "it needs a \"destination_type\": a queue and an exchange have this name"
                        .into(),
                );
            }
        };
        let (from, to) = (ledger::source(&spec), ledger::destination(&spec));
        let is_implicit = from.name.is_empty() && spec.routing_key == to.name;
        if to.role == Role::Queue
            && (is_implicit || (to.name.starts_with(RESERVED) && self.declared.contains(&to)))
        {
            return Ok(());
        }
        match [from, to]
            .into_iter()
            .find(|end| self.declared.contains(end) && !self.ledger.has(end))
        {
            Some(end) => Err(format!("it needs {end}, which cannot be made")),
            None => self.ledger.bind(spec),
        }
    }
}

/// The names whose values are numbers in quotes.
fn quoted_numbers(table: &Table) -> Vec<String> {
    let is_number = |text: &str| text.parse::<i64>().is_ok();
    let quoted = table
        .iter()
        .filter(|(_, value)| value.as_str().is_some_and(is_number));
    quoted.map(|(name, _)| name.to_owned()).collect()
}

/// The broker's own words do not show that the quotes are what is wrong.
fn with_advice(cause: String, quoted_numbers: &[String]) -> String {
    match quoted_numbers.iter().find(|name| cause.contains(*name)) {
        Some(name) => format!(
            "{cause}. Write the number for {} without quotes",
            quote(name)
        ),
        None => cause,
    }
}
