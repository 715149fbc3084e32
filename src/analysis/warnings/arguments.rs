//! Arguments and keys that the broker takes, but not in the sense that was meant.

use super::Found;
use super::routes::{Routes, is_wildcard};
use crate::analysis::ledger;
use crate::analysis::node::{Node, Role};
use crate::engine::{Definitions, ExchangeKind, QUEUE_ARGUMENTS, topic};
use crate::scenario::{closest, quote, quote_if_needed};
use crate::wire::Table;

pub const OF_CONSUMERS: [&str; 2] = ["x-priority", "x-cancel-on-ha-failover"];

pub fn check(found: &mut Found, definitions: &Definitions, routes: &Routes) {
    for queue in &routes.queues {
        near_misses(found, &queue.node, &queue.spec.arguments, &QUEUE_ARGUMENTS);
    }
    for it in &definitions.exchanges {
        near_misses(
            found,
            &Node::new(Role::Exchange, &it.vhost, &it.name),
            &it.arguments,
            &["alternate-exchange"],
        );
    }
    for it in &definitions.bindings {
        let mut words = topic::words(&it.routing_key);
        let predicate = match routes.kind(&ledger::source(it)) {
            Some(ExchangeKind::Headers) => it.arguments.iter().find(|(name, _)| name.starts_with(['x', 'X']) && slip_for(name, &["x-match"]).is_some())
                .map(|(name, _)| format!("has {}, which does not choose between all and any. Did you mean x-match?", quote_if_needed(name))),
            Some(ExchangeKind::Direct) if words.any(is_wildcard) => {
                Some("has a wildcard, but a direct exchange compares whole keys. Wildcards need a topic exchange.".into())
            }
            Some(ExchangeKind::Topic) => words.find(|word| word.contains(['*', '#']) && !is_wildcard(word))
                .map(|word| format!("takes {} literally: a wildcard must be a whole word, between dots.", quote(word))),
            _ => None,
        };
        predicate
            .into_iter()
            .for_each(|predicate| found.about_binding(it, &predicate));
    }
}

pub fn near_misses(found: &mut Found, node: &Node, arguments: &Table, known: &[&'static str]) {
    for (name, _) in arguments.iter() {
        if let Some(real) = slip_for(name, known) {
            found.about(
                node,
                &format!(
                    "has the argument {}, which the broker ignores. Did you mean {real}?",
                    quote_if_needed(name)
                ),
            );
        }
    }
}

/// The known name that `name` is not, but nearly is. Whether it has its `x-` counts as no distance.
fn slip_for(name: &str, known: &[&'static str]) -> Option<&'static str> {
    if known.contains(&name) {
        return None;
    }
    let stem = |name: &'static str| name.trim_start_matches("x-");
    let written = name.to_lowercase().replace('_', "-");
    let near = closest(
        written.trim_start_matches("x-"),
        known.iter().copied().map(stem),
    )?;
    known.iter().copied().find(|real| stem(real) == near)
}
