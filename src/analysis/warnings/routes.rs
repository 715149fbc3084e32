//! Where a message would go in a topology that is not running. The engine decides each match;
//! this only narrows down the bindings to ask about, and bounds the work.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::ledger::{self, built_in};
use crate::analysis::node::{Node, Role};
use crate::engine::{
    BindingSpec, Definitions, ExchangeKind, Match, Policies, QueueSettings, QueueSpec, topic,
};
use crate::wire::Table;

/// Steps, each about one binding tried, that the checks may take beyond a few for each part.
const SPARE_WORK: usize = 300_000;
const WORK_PER_PART: usize = 20;

pub struct Queue<'a> {
    pub node: Node,
    pub spec: &'a QueueSpec,
    pub settings: QueueSettings,
    /// The keys of the bindings to it.
    pub keys: Vec<&'a str>,
}

pub struct Routes<'a> {
    pub queues: Vec<Queue<'a>>,
    /// Each exchange that has an alternate exchange, and that one's name.
    pub alternates: BTreeMap<Node, String>,
    definitions: &'a Definitions,
    /// Positions in `queues` and `definitions.exchanges`.
    positions: BTreeMap<Node, usize>,
    /// Bindings by their source and the words that every matching key starts with.
    bindings: BTreeMap<(Node, String), Vec<&'a BindingSpec>>,
    work_left: Cell<usize>,
}

pub fn is_wildcard(word: &str) -> bool {
    matches!(word, "*" | "#")
}

impl<'a> Routes<'a> {
    pub fn new(definitions: &'a Definitions) -> Self {
        let parts = definitions.queues.len() + definitions.bindings.len();
        let mut routes = Self {
            queues: Vec::new(),
            alternates: BTreeMap::new(),
            definitions,
            positions: BTreeMap::new(),
            bindings: BTreeMap::new(),
            work_left: Cell::new(SPARE_WORK + WORK_PER_PART * parts),
        };
        let mut specs: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        definitions
            .policies
            .iter()
            .for_each(|it| specs.entry(&it.vhost).or_default().push(it.clone()));
        let policies: BTreeMap<_, _> = specs
            .into_iter()
            .map(|(vhost, specs)| (vhost, (specs.len(), Policies::new(specs))))
            .collect();
        for (index, spec) in definitions.exchanges.iter().enumerate() {
            let node = Node::new(Role::Exchange, &spec.vhost, &spec.name);
            let policies = policies
                .get(spec.vhost.as_str())
                .filter(|(count, _)| routes.spend(*count));
            let alternate =
                spec.alternate(policies.and_then(|(_, policies)| policies.for_exchange(spec)));
            routes
                .alternates
                .extend(alternate.map(|name| (node.clone(), name)));
            routes.positions.insert(node, index);
        }
        for (index, spec) in definitions.queues.iter().enumerate() {
            let node = Node::new(Role::Queue, &spec.vhost, &spec.name);
            let policies = policies
                .get(spec.vhost.as_str())
                .filter(|(count, _)| routes.spend(*count));
            let settings =
                spec.settings(policies.and_then(|(_, policies)| policies.for_queue(spec)));
            routes.positions.insert(node.clone(), index);
            routes.queues.push(Queue {
                node,
                spec,
                settings,
                keys: Vec::new(),
            });
        }
        for binding in &definitions.bindings {
            let (from, to) = (ledger::source(binding), ledger::destination(binding));
            let start = routes
                .kind(&from)
                .map(|kind| start_of(kind, &binding.routing_key))
                .unwrap_or_default();
            routes
                .bindings
                .entry((from, start))
                .or_default()
                .push(binding);
            if let Some(&index) = routes.positions.get(&to).filter(|_| to.role == Role::Queue) {
                routes.queues[index].keys.push(&binding.routing_key);
            }
        }
        routes
    }

    /// The type of an exchange, if it exists.
    pub fn kind(&self, exchange: &Node) -> Option<ExchangeKind> {
        let declared = self
            .positions
            .get(exchange)
            .map(|&index| self.definitions.exchanges[index].kind);
        declared.or(built_in(&exchange.name))
    }

    /// Whether this much more work may be done. After one refusal there is none left.
    pub fn spend(&self, work: usize) -> bool {
        self.work_left
            .set(self.work_left.get().saturating_sub(work));
        !self.is_exhausted()
    }

    pub fn is_exhausted(&self) -> bool {
        self.work_left.get() == 0
    }

    /// The bindings of `exchange` that match a message.
    fn matching(&self, exchange: &Node, key: &str, headers: &Table) -> Vec<&'a BindingSpec> {
        let Some(kind) = self.kind(exchange) else {
            return Vec::new();
        };
        let candidates = starts_of(kind, key)
            .into_iter()
            .filter_map(|start| self.bindings.get(&(exchange.clone(), start)))
            .flatten();
        let cost = |it: &BindingSpec| {
            1 + (it.routing_key.len() * key.len() + it.arguments.0.len() * headers.0.len()) / 1000
        };
        let affordable = candidates.take_while(|it| self.spend(cost(it))).copied();
        affordable
            .filter(|it| Match::of(kind, &it.routing_key, &it.arguments, &[key], headers).matched())
            .collect()
    }

    /// The positions in `queues` that a message reaches.
    pub fn route(&self, vhost: &str, exchange: &str, key: &str, headers: &Table) -> Vec<usize> {
        self.queues_among(&self.reach(vhost, exchange, key, headers))
    }

    /// Whether this key reaches no queue, whatever the message's headers.
    pub fn leads_nowhere(&self, vhost: &str, exchange: &str, key: &str) -> bool {
        let reached = self.reach(vhost, exchange, key, &Table::default());
        let reads_headers = |node: &Node| {
            node.role == Role::Exchange && self.kind(node) == Some(ExchangeKind::Headers)
        };
        self.queues_among(&reached).is_empty()
            && !reached.iter().any(reads_headers)
            && !self.is_exhausted()
    }

    fn queues_among(&self, nodes: &BTreeSet<Node>) -> Vec<usize> {
        let queues = nodes.iter().filter(|node| node.role == Role::Queue);
        queues
            .filter_map(|node| self.positions.get(node).copied())
            .collect()
    }

    fn reach(&self, vhost: &str, exchange: &str, key: &str, headers: &Table) -> BTreeSet<Node> {
        let mut reached = BTreeSet::new();
        let mut pending = vec![Node::new(Role::Exchange, vhost, exchange)];
        while let Some(node) = pending.pop().filter(|_| self.spend(1)) {
            if !reached.insert(node.clone()) || node.role == Role::Queue {
                continue;
            }
            let matching = self.matching(&node, key, headers);
            if node.name.is_empty() {
                pending.push(Node::new(Role::Queue, vhost, key));
            } else if matching.is_empty() {
                pending.extend(
                    self.alternates
                        .get(&node)
                        .map(|name| Node::new(Role::Exchange, vhost, name)),
                );
            }
            pending.extend(matching.into_iter().map(ledger::destination));
        }
        reached
    }
}

/// What every key that a binding matches starts with.
pub fn start_of(kind: ExchangeKind, key: &str) -> String {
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
pub fn starts_of(kind: ExchangeKind, key: &str) -> Vec<String> {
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
