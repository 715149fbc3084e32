//! What is probably a mistake in a topology, although the broker would take it without a word.

mod arguments;
mod dead_letters;
mod redundancy;
mod routes;
#[cfg(test)]
mod tests;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::ledger::{self, Ledger};
use super::node::{Node, Role, declared};
use crate::engine::{BindingSpec, Definitions};
use crate::scenario::{Action, Expectation, Message, Scenario, Statement, quote_if_needed};
use crate::wire::Table;
use routes::Routes;

/// The most warnings that one topology gets.
pub const MAX_WARNINGS: usize = 200;

/// One probable mistake.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    /// Where to show it in a picture.
    pub node: Option<Node>,
    /// The scenario's line, counted from 1.
    pub line: Option<usize>,
    /// Whole sentences, which name what they speak of.
    pub message: String,
}

/// The warnings for a broker's topology or a definitions file.
pub fn of_definitions(definitions: &Definitions) -> Vec<Warning> {
    let mut found = Found::default();
    let routes = Routes::new(definitions);
    found.topology(definitions, &routes);
    found.finish(&routes)
}

/// The warnings for the topology that a scenario builds, and for what it sends there.
pub fn of_scenario(scenario: &Scenario) -> Vec<Warning> {
    let mut found = Found::default();
    let mut ledger = Ledger::for_scenario();
    let statements = scenario.in_order();
    for (index, statement) in statements.iter().enumerate() {
        let next = statements.get(index + 1).map(|next| &next.action);
        let is_meant = matches!(next, Some(Action::Expect(Expectation::Refused { .. })));
        match ledger.perform(statement) {
            Ok(()) => found.remember(statement),
            Err(_) if is_meant => {}
            Err(reason) => found.at(
                statement,
                declared(statement),
                format!("The broker will refuse this line: {reason}."),
            ),
        }
    }
    let definitions = ledger.new_since(&Definitions::default());
    let routes = Routes::new(&definitions);
    found.topology(&definitions, &routes);
    for statement in statements {
        match &statement.action {
            Action::Publish {
                exchange,
                key,
                message,
                ..
            } => found.persistence(&routes, statement, exchange, key, message),
            Action::Producer(it) if it.keys.is_empty() => {
                found.persistence(&routes, statement, &it.exchange, "", &it.message)
            }
            Action::Producer(it) => it.keys.iter().for_each(|key| {
                found.persistence(&routes, statement, &it.exchange, key, &it.message)
            }),
            Action::Consumer(it) => {
                let node = Node::new(Role::Consumer, &statement.vhost, &it.name);
                arguments::near_misses(
                    &mut found,
                    &node,
                    &Table::from(&it.arguments),
                    &arguments::OF_CONSUMERS,
                );
            }
            _ => {}
        }
    }
    found.finish(&routes)
}

#[derive(Default)]
struct Found {
    /// In the order of their lines.
    warnings: Vec<Warning>,
    has_more: bool,
    /// The line of each node's declaration, and under a longer name that of each binding.
    lines: HashMap<Node, usize>,
    /// Transient queues that have been warned of.
    transient: HashSet<Node>,
}

fn binding_key(vhost: &str, source: &str, destination: &str, key: &str) -> Node {
    Node::new(
        Role::Exchange,
        vhost,
        &[source, destination, key].join("\n"),
    )
}

impl Found {
    fn remember(&mut self, statement: &Statement) {
        if let Action::Bind(it) = &statement.action {
            self.lines.insert(
                binding_key(&statement.vhost, &it.source, &it.destination, &it.key),
                statement.line,
            );
        } else if let Some(node) = declared(statement) {
            self.lines.entry(node).or_insert(statement.line);
        }
    }

    fn push(&mut self, node: Option<Node>, line: Option<usize>, message: String) {
        self.has_more |= self.warnings.len() == MAX_WARNINGS;
        if !self.has_more {
            let place = self.warnings.partition_point(|other| other.line <= line);
            self.warnings.insert(
                place,
                Warning {
                    node,
                    line,
                    message,
                },
            );
        }
    }

    fn at(&mut self, statement: &Statement, node: Option<Node>, message: String) {
        self.push(node, Some(statement.line), message);
    }

    /// `predicate` goes on from the node's name.
    fn about(&mut self, node: &Node, predicate: &str) {
        let mut message = format!("{node} {predicate}");
        message[..1].make_ascii_uppercase();
        self.push(Some(node.clone()), self.lines.get(node).copied(), message);
    }

    fn about_binding(&mut self, it: &BindingSpec, predicate: &str) {
        let line = self.lines.get(&binding_key(
            &it.vhost,
            &it.source,
            &it.destination,
            &it.routing_key,
        ));
        let to = ledger::destination(it);
        let message = format!(
            "The binding {} from {} to {to} {predicate}",
            label(it),
            quote_if_needed(&it.source)
        );
        self.push(Some(to), line.copied(), message);
    }

    fn topology(&mut self, definitions: &Definitions, routes: &Routes) {
        arguments::check(self, definitions, routes);
        dead_letters::check(self, definitions, routes);
        redundancy::check(self, definitions, routes);
    }

    fn persistence(
        &mut self,
        routes: &Routes,
        statement: &Statement,
        exchange: &str,
        key: &str,
        message: &Message,
    ) {
        if !message.is_persistent() {
            return;
        }
        let headers = message.headers().map(Table::from).unwrap_or_default();
        for index in routes.route(&statement.vhost, exchange, key, &headers) {
            let (node, queue) = (&routes.queues[index].node, routes.queues[index].spec);
            if (!queue.durable || queue.exclusive) && self.transient.insert(node.clone()) {
                let why = if queue.exclusive {
                    "exclusive"
                } else {
                    "not durable"
                };
                let message = format!(
                    "A persistent message goes to {node}, which is {why}. A restart loses the queue, and the message with it."
                );
                self.at(statement, Some(node.clone()), message);
            }
        }
    }

    fn finish(self, routes: &Routes) -> Vec<Warning> {
        let mut warnings = self.warnings;
        let last = match self.has_more {
            true => Some(format!(
                "There are more than these {MAX_WARNINGS} warnings."
            )),
            false => routes
                .is_exhausted()
                .then(|| "This topology is too intricate to check completely.".into()),
        };
        warnings.extend(last.map(|message| Warning {
            node: None,
            line: None,
            message,
        }));
        warnings
    }
}

fn is_wildcard(word: &str) -> bool {
    matches!(word, "*" | "#")
}

/// A binding by its key, or by its arguments if it has only those.
fn label(binding: &BindingSpec) -> String {
    match binding.routing_key.is_empty() && !binding.arguments.is_empty() {
        true => binding.arguments.to_string(),
        false => crate::scenario::quote(&binding.routing_key),
    }
}
