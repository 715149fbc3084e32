//! Every place where a statement names an exchange, a queue or a client.

use super::Role;
use crate::scenario::{Action, Counter, Expectation, Kind, List, Message, Statement, Table, Value};

pub const DEAD_LETTER_EXCHANGE: &str = "x-dead-letter-exchange";
pub const DEAD_LETTER_KEY: &str = "x-dead-letter-routing-key";

/// Any client: nothing in a line tells a producer's name from a consumer's.
const CLIENT: Role = Role::Consumer;

/// Whether a statement still makes sense once the thing it names is gone.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Required,
    Optional,
}

type Visitor<'a> = dyn FnMut(Role, Need, &mut String) + 'a;

pub fn visit(statement: &mut Statement, see: &mut Visitor) {
    if let Some(who) = &mut statement.who {
        see(CLIENT, Need::Required, &mut who.name);
    }
    let mut required = |role, name: &mut String| see(role, Need::Required, name);
    match &mut statement.action {
        Action::Exchange(exchange) => {
            required(Role::Exchange, &mut exchange.name);
            value(
                &mut exchange.arguments,
                "alternate-exchange",
                Role::Exchange,
                see,
            );
        }
        Action::Queue(queue) => {
            required(Role::Queue, &mut queue.name);
            dead_letters(
                &mut queue.arguments,
                DEAD_LETTER_EXCHANGE,
                DEAD_LETTER_KEY,
                see,
            );
        }
        Action::Policy(policy) => {
            value(
                &mut policy.definition,
                "alternate-exchange",
                Role::Exchange,
                see,
            );
            dead_letters(
                &mut policy.definition,
                "dead-letter-exchange",
                "dead-letter-routing-key",
                see,
            );
        }
        Action::Bind(binding) | Action::Unbind(binding) => {
            required(Role::Exchange, &mut binding.source);
            required(
                if binding.to_exchange {
                    Role::Exchange
                } else {
                    Role::Queue
                },
                &mut binding.destination,
            );
        }
        Action::Purge { queue }
        | Action::Get { queue, .. }
        | Action::Delete {
            kind: Kind::Queue,
            name: queue,
            ..
        } => {
            required(Role::Queue, queue);
        }
        Action::Delete {
            kind: Kind::Exchange,
            name,
            ..
        } => required(Role::Exchange, name),
        Action::Consumer(consumer) => {
            required(Role::Consumer, &mut consumer.name);
            required(Role::Queue, &mut consumer.queue);
        }
        Action::Producer(producer) => {
            required(Role::Producer, &mut producer.name);
            sends(
                &mut producer.exchange,
                &mut producer.keys,
                &mut producer.message,
                see,
            );
        }
        Action::Publish {
            exchange,
            key,
            message,
            ..
        } => sends(exchange, std::slice::from_mut(key), message, see),
        Action::Place { kind, name, .. } => {
            Role::ALL
                .into_iter()
                .filter(|role| role.word() == kind)
                .for_each(|role| required(role, name));
        }
        Action::Client(client) => required(CLIENT, &mut client.name),
        Action::Close(who) => required(CLIENT, &mut who.name),
        Action::Cancel { name }
        | Action::Disconnect { name }
        | Action::Freeze { name }
        | Action::Reconnect { name } => {
            required(CLIENT, name);
        }
        Action::Expect(expectation) => match expectation {
            Expectation::Messages {
                subject,
                list: List::Holds,
                ..
            } => required(Role::Queue, subject),
            Expectation::Counts {
                subject: Some(subject),
                counts,
            } => {
                let of_a_queue = matches!(
                    counts.first(),
                    Some((Counter::Ready | Counter::Consumers, _))
                );
                required(if of_a_queue { Role::Queue } else { CLIENT }, subject);
            }
            Expectation::Exists { exchange, name, .. } => {
                required(
                    if *exchange {
                        Role::Exchange
                    } else {
                        Role::Queue
                    },
                    name,
                );
            }
            Expectation::Messages { subject, .. }
            | Expectation::State { subject, .. }
            | Expectation::Refused {
                subject: Some(subject),
                ..
            } => required(CLIENT, subject),
            _ => {}
        },
        _ => {}
    }
}

fn sends(exchange: &mut String, keys: &mut [String], message: &mut Message, see: &mut Visitor) {
    if exchange.is_empty() {
        keys.iter_mut()
            .for_each(|key| see(Role::Queue, Need::Optional, key));
    }
    see(Role::Exchange, Need::Required, exchange);
    value(&mut message.properties, "reply-to", Role::Queue, see);
}

fn dead_letters(table: &mut Table, exchange: &str, key: &str, see: &mut Visitor) {
    if table.get(exchange).and_then(Value::as_text) == Some("") {
        value(table, key, Role::Queue, see);
    }
    value(table, exchange, Role::Exchange, see);
}

fn value(table: &mut Table, name: &str, role: Role, see: &mut Visitor) {
    if let Some((_, Value::Text(text))) = table.0.iter_mut().find(|(key, _)| key == name) {
        see(role, Need::Optional, text);
    }
}
