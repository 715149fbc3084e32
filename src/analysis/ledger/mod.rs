//! What a broker would hold after a series of declarations, worked out without a broker.
//! The engine's own checks decide each declaration.

mod statements;

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::node::{Node, Role};
use crate::engine::{
    BUILT_IN_EXCHANGES, BindingSpec, Definitions, DestinationKind, ExchangeKind, ExchangeSpec,
    PolicySpec, QueueSpec, QueueType, Refusal, VhostSpec,
};
use crate::scenario::{limits::NAME_BYTES, quote_if_needed};
use crate::wire::{Table, Value};

/// Why a declaration cannot be made.
pub type Admitted = Result<(), String>;

/// The prefix that the broker keeps for itself.
pub const RESERVED: &str = "amq.";

#[derive(Default)]
pub struct Ledger {
    /// Everything admitted, in order. What was since deleted is in here but not in `live`.
    all: Definitions,
    /// Each with its default queue type.
    vhosts: HashMap<String, QueueType>,
    /// Positions in `all.exchanges` and `all.queues`.
    live: HashMap<Node, usize>,
    /// For each binding, by what identifies it: its position in `all.bindings`.
    bindings: HashMap<Vec<u8>, usize>,
    /// Likewise for policies.
    policies: HashMap<Vec<u8>, usize>,
    /// For each deleted node: how many bindings had been made by then.
    deleted: HashMap<Node, usize>,
    has_restarted: bool,
}

pub fn source(binding: &BindingSpec) -> Node {
    Node::new(Role::Exchange, &binding.vhost, &binding.source)
}

pub fn destination(binding: &BindingSpec) -> Node {
    let role = if binding.destination_kind == DestinationKind::Queue {
        Role::Queue
    } else {
        Role::Exchange
    };
    Node::new(role, &binding.vhost, &binding.destination)
}

pub fn built_in(name: &str) -> Option<ExchangeKind> {
    BUILT_IN_EXCHANGES
        .iter()
        .find(|(built_in, _)| *built_in == name)
        .map(|(_, kind)| *kind)
}

pub fn reason(refusal: Refusal) -> String {
    refusal.text
}

impl Ledger {
    /// Starts from a broker's vhosts, exchanges and queues.
    pub fn after(existing: &Definitions) -> Self {
        let mut ledger = Self::default();
        ledger.vhosts.extend(
            existing
                .vhosts
                .iter()
                .map(|it| (it.name.clone(), it.default_queue_type)),
        );
        for (index, it) in existing.exchanges.iter().enumerate() {
            ledger
                .live
                .insert(Node::new(Role::Exchange, &it.vhost, &it.name), index);
        }
        for (index, it) in existing.queues.iter().enumerate() {
            ledger
                .live
                .insert(Node::new(Role::Queue, &it.vhost, &it.name), index);
        }
        ledger.all.exchanges.clone_from(&existing.exchanges);
        ledger.all.queues.clone_from(&existing.queues);
        ledger
    }

    pub fn has_vhost(&self, name: &str) -> bool {
        self.vhosts.contains_key(name)
    }

    pub fn require_vhost(&self, name: &str) -> Admitted {
        if self.has_vhost(name) {
            Ok(())
        } else {
            Err(format!("vhost {} is not declared", quote_if_needed(name)))
        }
    }

    /// Makes `spec` what its vhost takes it for.
    pub fn complete(&self, spec: &mut QueueSpec) {
        spec.complete(self.vhosts.get(&spec.vhost).copied().unwrap_or_default());
    }

    pub fn has(&self, node: &Node) -> bool {
        self.live.contains_key(node)
            || (node.role == Role::Exchange && built_in(&node.name).is_some())
    }

    pub fn vhost(&mut self, spec: VhostSpec) {
        self.vhosts
            .insert(spec.name.clone(), spec.default_queue_type);
        self.all.vhosts.push(spec);
    }

    pub fn exchange(&mut self, spec: ExchangeSpec) -> Admitted {
        self.require_vhost(&spec.vhost)?;
        let node = Node::new(Role::Exchange, &spec.vhost, &spec.name);
        spec.validate().map_err(reason)?;
        if let Some(&index) = self.live.get(&node) {
            return spec
                .check_equivalent(&self.all.exchanges[index])
                .map_err(reason);
        } else if built_in(&spec.name) == Some(spec.kind) {
            return Ok(());
        }
        unreserved(&spec.name)?;
        self.name(node, &spec.arguments, self.all.exchanges.len())?;
        self.all.exchanges.push(spec);
        Ok(())
    }

    pub fn queue(&mut self, spec: QueueSpec) -> Admitted {
        unreserved(&spec.name)?;
        self.named_queue(spec)
    }

    /// A queue under any name, also one that the broker might have given it.
    fn named_queue(&mut self, mut spec: QueueSpec) -> Admitted {
        self.require_vhost(&spec.vhost)?;
        self.complete(&mut spec);
        let node = Node::new(Role::Queue, &spec.vhost, &spec.name);
        spec.validate().map_err(reason)?;
        if let Some(&index) = self.live.get(&node) {
            if self.all.queues[index].exclusive != spec.exclusive {
                return Err(format!(
                    "there is a {node} already, and only one of the two is exclusive"
                ));
            }
            return spec
                .check_equivalent(&self.all.queues[index])
                .map_err(reason);
        }
        self.name(node, &spec.arguments, self.all.queues.len())?;
        self.all.queues.push(spec);
        Ok(())
    }

    pub fn bind(&mut self, spec: BindingSpec) -> Admitted {
        self.require_vhost(&spec.vhost)?;
        let (from, to) = (source(&spec), destination(&spec));
        if let Some(missing) = [&from, &to].into_iter().find(|node| !self.has(node)) {
            return Err(format!("{missing} is not declared"));
        }
        names_fit(&spec.arguments)?;
        let kind = self
            .live
            .get(&from)
            .map(|&index| self.all.exchanges[index].kind);
        kind.or(built_in(&from.name))
            .map_or(Ok(()), |kind| spec.validate(kind))
            .map_err(reason)?;
        let identity = binding_identity(&spec);
        if !self
            .bindings
            .get(&identity)
            .is_some_and(|&index| self.is_bound(index))
        {
            self.bindings.insert(identity, self.all.bindings.len());
            self.all.bindings.push(spec);
        }
        Ok(())
    }

    pub fn policy(&mut self, spec: PolicySpec) -> Admitted {
        self.require_vhost(&spec.vhost)?;
        spec.validate().map_err(reason)?;
        self.policies.insert(
            identity(&[&spec.vhost, &spec.name]),
            self.all.policies.len(),
        );
        self.all.policies.push(spec);
        Ok(())
    }

    /// What was admitted and is still there, apart from what `existing` already had.
    pub fn new_since(&self, existing: &Definitions) -> Definitions {
        let is_live = |role, vhost: &str, name: &str, index| {
            self.live.get(&Node::new(role, vhost, name)) == Some(&index)
        };
        let all = &self.all;
        Definitions {
            vhosts: all.vhosts.clone(),
            policies: kept(&all.policies, &|index, it| {
                self.policies.get(&identity(&[&it.vhost, &it.name])) == Some(&index)
            }),
            exchanges: kept(&all.exchanges, &|index, it| {
                index >= existing.exchanges.len()
                    && is_live(Role::Exchange, &it.vhost, &it.name, index)
            }),
            queues: kept(&all.queues, &|index, it| {
                index >= existing.queues.len() && is_live(Role::Queue, &it.vhost, &it.name, index)
            }),
            bindings: kept(&all.bindings, &|index, it| {
                self.is_bound(index) && self.bindings.get(&binding_identity(it)) == Some(&index)
            }),
            ..Definitions::default()
        }
    }

    fn name(&mut self, node: Node, arguments: &Table, index: usize) -> Admitted {
        names_fit(arguments)?;
        self.live.insert(node, index);
        Ok(())
    }

    /// Whether neither end has been deleted since the binding was made.
    fn is_bound(&self, index: usize) -> bool {
        let binding = &self.all.bindings[index];
        [source(binding), destination(binding)]
            .iter()
            .all(|end| self.deleted.get(end).is_none_or(|&count| count <= index))
    }
}

fn kept<T: Clone>(items: &[T], keep: &dyn Fn(usize, &T) -> bool) -> Vec<T> {
    items
        .iter()
        .enumerate()
        .filter(|(index, item)| keep(*index, item))
        .map(|(_, item)| item.clone())
        .collect()
}

fn unreserved(name: &str) -> Admitted {
    if name.is_empty() || name.starts_with(RESERVED) {
        return Err(format!(
            "the empty name and names that start with {RESERVED} are the broker's own"
        ));
    }
    Ok(())
}

/// Whether AMQP can carry this name.
pub fn fits(name: &str) -> Admitted {
    if name.len() > NAME_BYTES {
        return Err(format!(
            "a name in it is {} bytes long, and the limit is {NAME_BYTES}",
            name.len()
        ));
    }
    Ok(())
}

/// Whether AMQP can carry this table's names.
fn names_fit(table: &Table) -> Admitted {
    fn inside(value: &Value) -> Admitted {
        match value {
            Value::Table(table) => names_fit(table),
            Value::Array(values) => values.iter().try_for_each(inside),
            _ => Ok(()),
        }
    }
    table
        .iter()
        .try_for_each(|(name, value)| fits(name).and(inside(value)))
}

fn identity(names: &[&str]) -> Vec<u8> {
    // No UTF-8 text holds this byte.
    names
        .iter()
        .flat_map(|name| name.bytes().chain([0xff]))
        .collect()
}

fn binding_identity(it: &BindingSpec) -> Vec<u8> {
    let mut bytes = identity(&[
        &it.vhost,
        &it.source,
        it.destination_kind.name(),
        &it.destination,
        &it.routing_key,
    ]);
    let entries = it
        .arguments
        .0
        .iter()
        .map(|entry| Table(vec![entry.clone()]).to_bytes());
    bytes.extend(entries.collect::<BTreeSet<_>>().into_iter().flatten());
    bytes
}
