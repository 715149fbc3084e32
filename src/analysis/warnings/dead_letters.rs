//! Dead-letter and alternate routes that lose what they are given.

use foldhash::HashSet;

use super::Found;
use super::routes::{Queue, Routes};
use crate::analysis::node::{Node, Role};
use crate::engine::{Definitions, Overflow};
use crate::scenario::{quote, quote_if_needed};
use crate::wire::Table;

/// Queues of a cycle that its warning names.
const MAX_NAMED: usize = 6;

pub fn check(found: &mut Found, definitions: &Definitions, routes: &Routes) {
    let exists = |vhost, name| {
        routes
            .kind(&Node::new(Role::Exchange, vhost, name))
            .is_some()
    };
    for (it, alternate) in definitions.exchanges.iter().zip(&routes.alternates) {
        if let Some(name) = alternate.as_deref().filter(|name| !exists(&it.vhost, name)) {
            let predicate = format!(
                "has the alternate exchange {}, which does not exist. What it cannot route is dropped.",
                quote_if_needed(name)
            );
            found.about(&Node::new(Role::Exchange, &it.vhost, &it.name), &predicate);
        }
    }
    for Queue { node, settings, .. } in &routes.queues {
        let Some(exchange) = &settings.dead_letter_exchange else {
            continue;
        };
        let fault = match &settings.dead_letter_routing_key {
            _ if !exists(&node.vhost, exchange) => ", which does not exist".to_owned(),
            Some(key) if routes.leads_nowhere(&node.vhost, exchange, key) => {
                format!(" with the key {}, which reaches no queue", quote(key))
            }
            _ => continue,
        };
        let name = quote_if_needed(exchange);
        let fate = if settings.holds_dead_letters {
            "pile up in it"
        } else {
            "are dropped"
        };
        found.about(
            node,
            &format!("dead-letters to the exchange {name}{fault}. Its dead messages {fate}."),
        );
    }
    cycles(found, routes);
}

/// A queue, and the key with which a message leaves it.
type Death<'a> = (usize, &'a str);

/// Whether messages die in this queue with no consumer rejecting them. Only a rejection lets a
/// dead message into a queue that it has died in before.
fn kills(queue: &Queue) -> bool {
    let it = &queue.settings;
    let overflows = (it.max_length.is_some() || it.max_length_bytes.is_some())
        && it.overflow != Overflow::RejectPublish;
    it.dead_letter_exchange.is_some() && (it.message_ttl.is_some() || overflows)
}

/// Follows dying messages depth first. A queue with no dead-letter key keeps each message's own,
/// so there the keys that reach the queue are tried; a topic pattern is a key that matches itself.
fn cycles(found: &mut Found, routes: &Routes) {
    let queues = &routes.queues;
    let death = |index: usize, key| {
        (
            index,
            queues[index]
                .settings
                .dead_letter_routing_key
                .as_deref()
                .unwrap_or(key),
        )
    };
    let killers = queues.iter().enumerate().filter(|(_, queue)| kills(queue));
    let starts = killers.flat_map(|(index, queue)| {
        let by_name = queue.keys.is_empty().then_some(queue.spec.name.as_str());
        queue
            .keys
            .iter()
            .copied()
            .chain(by_name)
            .map(move |key| death(index, key))
    });
    let mut seen: HashSet<Death> = HashSet::default();
    let mut warned = vec![false; queues.len()];
    let mut depth_of = vec![None; queues.len()];
    // Each level: a queue on the path, and the deaths that follow from it and are still to try.
    let mut path: Vec<(Option<usize>, Vec<Death>)> = vec![(None, starts.rev().collect())];
    while let Some((queue, pending)) = path.last_mut() {
        let Some((index, key)) = pending.pop() else {
            queue.iter().for_each(|&index| depth_of[index] = None);
            path.pop();
            continue;
        };
        if let Some(depth) = depth_of[index] {
            if !warned[index] && routes.spend(path.len() - depth) {
                path[depth..]
                    .iter()
                    .filter_map(|(queue, _)| *queue)
                    .for_each(|index| warned[index] = true);
                warn(found, queues, &path[depth..]);
            }
        } else if seen.insert((index, key)) {
            let Queue { node, settings, .. } = &queues[index];
            let exchange = settings.dead_letter_exchange.as_deref().unwrap_or_default();
            let reached = routes.route(&node.vhost, exchange, key, &Table::default());
            let next = reached
                .into_iter()
                .filter(|&next| kills(&queues[next]))
                .map(|next| death(next, key));
            depth_of[index] = Some(path.len());
            path.push((Some(index), next.collect()));
        }
    }
}

fn warn(found: &mut Found, queues: &[Queue], cycle: &[(Option<usize>, Vec<Death>)]) {
    let nodes: Vec<&Node> = cycle
        .iter()
        .take(MAX_NAMED)
        .filter_map(|(queue, _)| Some(&queues[(*queue)?].node))
        .collect();
    let mut names: Vec<String> = nodes
        .iter()
        .map(|node| quote_if_needed(&node.name))
        .collect();
    names.extend((cycle.len() > MAX_NAMED).then(|| "…".into()));
    names.push(names[0].clone());
    let predicate = format!(
        "is on a dead-letter cycle: {}. A message that comes round with no consumer having rejected it is dropped.",
        names.join(" → ")
    );
    found.about(nodes[0], &predicate);
}
