//! Arguments and keys that the broker takes, but not in the sense that was meant.

use super::routes::Routes;
use super::{Found, is_wildcard};
use crate::analysis::ledger;
use crate::analysis::node::{Node, Role};
use crate::engine::{BindingSpec, Definitions, ExchangeKind, QUEUE_ARGUMENTS, topic};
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
        if let Some(predicate) = routes
            .kind(&ledger::source(it))
            .and_then(|kind| misread(kind, it))
        {
            found.about_binding(it, &predicate);
        }
    }
}

/// How an exchange of this kind will take a binding otherwise than it was probably meant.
fn misread(kind: ExchangeKind, binding: &BindingSpec) -> Option<String> {
    let mut words = topic::words(&binding.routing_key);
    match kind {
        ExchangeKind::Headers => {
            let is_slip =
                |name: &str| name.starts_with(['x', 'X']) && slip_for(name, &["x-match"]).is_some();
            let (name, _) = binding.arguments.iter().find(|(name, _)| is_slip(name))?;
            let name = quote_if_needed(name);
            Some(format!(
                "has {name}, which does not choose between all and any. Did you mean x-match?"
            ))
        }
        ExchangeKind::Direct => words.any(is_wildcard).then(|| {
            "has a wildcard, but a direct exchange compares whole keys. \
             Wildcards need a topic exchange."
                .into()
        }),
        ExchangeKind::Topic => {
            let word = quote(words.find(|word| word.contains(['*', '#']) && !is_wildcard(word))?);
            Some(format!(
                "takes {word} literally: a wildcard must be a whole word, between dots."
            ))
        }
        ExchangeKind::Fanout => None,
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
