//! Bindings that change nothing, because another between the same two ends matches all they do.

use foldhash::HashMap;

use super::routes::Routes;
use super::{Found, is_wildcard, label};
use crate::analysis::{Node, ledger, prover};
use crate::engine::{BindingSpec, Definitions, ExchangeKind, headers, topic};
use crate::wire::Table;

pub fn check(found: &mut Found, definitions: &Definitions, routes: &Routes) {
    let ends = |it| (ledger::source(it), ledger::destination(it));
    let mut pairs: HashMap<(Node, Node), Vec<&BindingSpec>> = HashMap::default();
    for it in &definitions.bindings {
        pairs.entry(ends(it)).or_default().push(it);
    }
    for pair in definitions.bindings.iter().map(ends) {
        let bindings = pairs.remove(&pair).unwrap_or_default();
        let Some(kind) = routes.kind(&pair.0).filter(|_| bindings.len() > 1) else {
            continue;
        };
        let mut by_start: HashMap<String, Vec<usize>> = HashMap::default();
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

/// What every key that a binding matches starts with, which narrows down those that can cover it.
fn start_of(kind: ExchangeKind, key: &str) -> String {
    match kind {
        ExchangeKind::Direct => key.to_owned(),
        ExchangeKind::Topic => topic::words(key)
            .take_while(|word| !is_wildcard(word))
            .flat_map(|word| [word, "."])
            .collect(),
        ExchangeKind::Fanout | ExchangeKind::Headers => String::new(),
    }
}

/// Each [`start_of`] that a binding can have if it matches `key`.
fn starts_of(kind: ExchangeKind, key: &str) -> Vec<String> {
    let whole = start_of(kind, key);
    if kind != ExchangeKind::Topic {
        return vec![whole];
    }
    let ends = whole.match_indices('.').map(|(at, _)| at + 1);
    [0].into_iter()
        .chain(ends)
        .map(|end| whole[..end].to_owned())
        .collect()
}
