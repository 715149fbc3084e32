//! Bindings that change nothing, because another between the same two ends matches all they do.

use std::collections::BTreeMap;

use super::routes::{Routes, is_wildcard, start_of, starts_of};
use super::{Found, label};
use crate::analysis::{Node, ledger, prover};
use crate::engine::{BindingSpec, Definitions, ExchangeKind, headers, topic};
use crate::wire::Table;

pub fn check(found: &mut Found, definitions: &Definitions, routes: &Routes) {
    let mut pairs: BTreeMap<(Node, String), Vec<&BindingSpec>> = BTreeMap::new();
    for it in &definitions.bindings {
        let to = [it.destination_kind.name(), &it.destination].join(" ");
        pairs.entry((ledger::source(it), to)).or_default().push(it);
    }
    for ((from, _), bindings) in pairs.iter().filter(|(_, bindings)| bindings.len() > 1) {
        let Some(kind) = routes.kind(from) else {
            continue;
        };
        let mut by_start: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, it) in bindings.iter().enumerate() {
            by_start
                .entry(start_of(kind, &it.routing_key))
                .or_default()
                .push(index);
        }
        let mut redundant = vec![false; bindings.len()];
        // From the last to the first, so that of two equal ones the earlier stays.
        for (index, binding) in bindings.iter().enumerate().rev() {
            let starts = starts_of(kind, &binding.routing_key);
            let others = starts
                .iter()
                .filter_map(|start| by_start.get(start))
                .flatten()
                .take_while(|_| routes.spend(1));
            let mut others = others.filter(|&&other| other != index && !redundant[other]);
            if let Some(&other) =
                others.find(|&&other| covers(routes, kind, bindings[other], binding))
            {
                redundant[index] = true;
                let why = match kind {
                    ExchangeKind::Fanout => {
                        "a fanout exchange ignores keys, so one binding is enough".into()
                    }
                    _ => format!("{} matches everything that it does", label(bindings[other])),
                };
                found.about_binding(binding, &format!("is redundant: {why}."));
            }
        }
    }
}

fn covers(routes: &Routes, kind: ExchangeKind, broad: &BindingSpec, narrow: &BindingSpec) -> bool {
    match kind {
        ExchangeKind::Direct | ExchangeKind::Fanout => true,
        ExchangeKind::Topic => {
            let (broad, narrow) = (broad.routing_key.as_str(), narrow.routing_key.as_str());
            // A proof's states can double with each word that follows a `#`.
            let after_hash = topic::words(broad).skip_while(|word| *word != "#").count();
            let proof_cost = (1 + broad.len() * narrow.len() / 100) << after_hash.min(16);
            // A pattern is itself a key that it matches, which rules most pairs out cheaply.
            routes.spend(broad.len() * narrow.len() / 1000)
                && topic::matches(broad, narrow)
                && (!topic::words(narrow).any(is_wildcard)
                    || (routes.spend(proof_cost) && prover::covers(&[broad], narrow) == Ok(true)))
        }
        ExchangeKind::Headers => {
            let (asks, takes) = (narrow.arguments.0.len(), broad.arguments.0.len());
            if !routes.spend(asks * (1 + takes) / 10) {
                return false;
            }
            // More headers never undo a match, so the least that `narrow` takes decides.
            let asked = headers::explain(&narrow.arguments, &Table::default());
            let conditions = asked
                .checks
                .into_iter()
                .filter(|check| check.satisfied.is_some());
            let conditions: Vec<_> = conditions.map(|check| (check.name, check.wanted)).collect();
            let takes =
                |least: &[_]| headers::explain(&broad.arguments, &Table(least.to_vec())).matched;
            if asked.any {
                conditions.chunks(1).all(takes)
            } else {
                takes(&conditions)
            }
        }
    }
}
