//! What a broker would hold after a series of declarations, worked out without a broker.
//! The engine's own checks decide each declaration.

use std::collections::{BTreeMap, BTreeSet};

use super::node::{Node, Role, declared};
use crate::engine::{
    ApplyTo, BUILT_IN_EXCHANGES, BindingSpec, Definitions, DestinationKind, ExchangeKind,
    ExchangeSpec, PolicySpec, QueueSpec, Refusal, VhostSpec,
};
use crate::scenario::{
    self, Action, DEFAULT_VHOST, Kind, Scenario, Statement, limits::NAME_BYTES, quote_if_needed,
};
use crate::wire::{Table, Value};

/// Why a declaration cannot be made.
pub type Admitted = Result<(), String>;

/// The prefix that the broker keeps for itself.
pub const RESERVED: &str = "amq.";

#[derive(Default)]
pub struct Ledger {
    /// Everything admitted, in order. What was since deleted is in here but not in `live`.
    all: Definitions,
    vhosts: BTreeSet<String>,
    /// Positions in `all.exchanges` and `all.queues`.
    live: BTreeMap<Node, usize>,
    /// For each binding, by what identifies it: its position in `all.bindings`.
    bindings: BTreeMap<Vec<u8>, usize>,
    /// Likewise for policies.
    policies: BTreeMap<Vec<u8>, usize>,
    /// For each deleted node: how many bindings had been made by then.
    deleted: BTreeMap<Node, usize>,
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

pub fn in_running_order(scenario: &Scenario) -> Vec<&Statement> {
    let mut statements: Vec<_> = scenario.statements.iter().collect();
    statements.sort_by_key(|statement| statement.at_ms);
    statements
}

pub fn reason(refusal: Refusal) -> String {
    refusal.text
}

impl Ledger {
    /// Starts from a broker's vhosts, exchanges and queues.
    pub fn after(existing: &Definitions) -> Self {
        let mut ledger = Self::default();
        ledger
            .vhosts
            .extend(existing.vhosts.iter().map(|vhost| vhost.name.clone()));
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
        self.vhosts.contains(name)
    }

    pub fn has(&self, node: &Node) -> bool {
        self.live.contains_key(node)
            || (node.role == Role::Exchange && built_in(&node.name).is_some())
    }

    pub fn vhost(&mut self, spec: VhostSpec) {
        self.vhosts.insert(spec.name.clone());
        self.all.vhosts.push(spec);
    }

    pub fn exchange(&mut self, spec: ExchangeSpec) -> Admitted {
        let node = Node::new(Role::Exchange, &spec.vhost, &spec.name);
        spec.validate().map_err(reason)?;
        if let Some(&index) = self.live.get(&node) {
            return spec
                .check_equivalent(&self.all.exchanges[index])
                .map_err(reason);
        } else if built_in(&spec.name) == Some(spec.kind) {
            return Ok(());
        }
        self.name(node, &spec.arguments, self.all.exchanges.len())?;
        self.all.exchanges.push(spec);
        Ok(())
    }

    pub fn queue(&mut self, spec: QueueSpec) -> Admitted {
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
        spec.validate().map_err(reason)?;
        self.policies.insert(
            identity(&[&spec.vhost, &spec.name]),
            self.all.policies.len(),
        );
        self.all.policies.push(spec);
        Ok(())
    }

    /// Does what a scenario's line does to the topology.
    pub fn perform(&mut self, statement: &Statement) -> Admitted {
        let outcome = self.attempt(statement);
        // What can vanish by itself may have done so, and then its name is free for something else.
        match declared(statement).filter(|node| outcome.is_err() && self.may_have_gone(node)) {
            Some(node) => {
                self.delete(node);
                self.attempt(statement)
            }
            None => outcome,
        }
    }

    fn may_have_gone(&self, node: &Node) -> bool {
        self.live.get(node).is_some_and(|&index| match node.role {
            Role::Queue => {
                let it = &self.all.queues[index];
                it.auto_delete
                    || it.exclusive
                    || it.settings(None).expires.is_some()
                    || (self.has_restarted && !it.durable)
            }
            _ => {
                self.all.exchanges[index].auto_delete
                    || (self.has_restarted && !self.all.exchanges[index].durable)
            }
        })
    }

    fn attempt(&mut self, statement: &Statement) -> Admitted {
        let vhost = statement.vhost.clone();
        match &statement.action {
            Action::Restart => self.has_restarted = true,
            Action::Vhost { name } if !self.has_vhost(name) => self.vhost(VhostSpec {
                name: name.clone(),
                ..VhostSpec::default()
            }),
            Action::Exchange(it) if !it.passive => self.exchange(ExchangeSpec {
                vhost,
                name: it.name.clone(),
                kind: ExchangeKind::parse(&it.kind).map_err(reason)?,
                durable: it.durable,
                auto_delete: it.auto_delete,
                internal: it.internal,
                arguments: Table::from(&it.arguments),
            })?,
            Action::Queue(it) if !it.passive => self.queue(QueueSpec {
                vhost,
                name: it.name.clone(),
                durable: it.durable,
                exclusive: it.exclusive,
                auto_delete: it.auto_delete,
                arguments: Table::from(&it.arguments),
            })?,
            Action::Bind(it) => self.bind(binding_spec(vhost, it))?,
            Action::Unbind(it) => drop(
                self.bindings
                    .remove(&binding_identity(&binding_spec(vhost, it))),
            ),
            Action::Policy(it) => self.policy(PolicySpec {
                vhost,
                name: it.name.clone(),
                pattern: it.pattern.clone(),
                apply_to: apply_to(it.apply_to.as_deref())?,
                priority: it.priority,
                definition: Table::from(&it.definition),
            })?,
            Action::Delete {
                kind: Kind::Policy,
                name,
                ..
            } => drop(self.policies.remove(&identity(&[&vhost, name]))),
            Action::Delete {
                kind: Kind::Queue,
                name,
                ..
            } => self.delete(Node::new(Role::Queue, &vhost, name)),
            Action::Delete {
                kind: Kind::Exchange,
                name,
                ..
            } => self.delete(Node::new(Role::Exchange, &vhost, name)),
            Action::Delete {
                kind: Kind::Vhost,
                name,
                ..
            } => drop(self.vhosts.remove(name)),
            _ => {}
        }
        Ok(())
    }

    /// A scenario starts with the default vhost.
    pub fn for_scenario() -> Self {
        let mut ledger = Self::default();
        ledger.vhost(VhostSpec {
            name: DEFAULT_VHOST.into(),
            ..VhostSpec::default()
        });
        ledger
    }

    /// What was admitted and is still there, apart from what `existing` already had.
    pub fn new_since(&self, existing: &Definitions) -> Definitions {
        let is_live = |role, vhost: &str, name: &str, index| {
            self.has_vhost(vhost) && self.live.get(&Node::new(role, vhost, name)) == Some(&index)
        };
        let all = &self.all;
        Definitions {
            vhosts: kept(&all.vhosts, &|_, it| self.has_vhost(&it.name)),
            policies: kept(&all.policies, &|index, it| {
                self.has_vhost(&it.vhost)
                    && self.policies.get(&identity(&[&it.vhost, &it.name])) == Some(&index)
            }),
            exchanges: kept(&all.exchanges, &|index, it| {
                index >= existing.exchanges.len()
                    && is_live(Role::Exchange, &it.vhost, &it.name, index)
            }),
            queues: kept(&all.queues, &|index, it| {
                index >= existing.queues.len() && is_live(Role::Queue, &it.vhost, &it.name, index)
            }),
            bindings: kept(&all.bindings, &|index, it| {
                self.has_vhost(&it.vhost)
                    && self.is_bound(index)
                    && self.bindings.get(&binding_identity(it)) == Some(&index)
            }),
            ..Definitions::default()
        }
    }

    fn name(&mut self, node: Node, arguments: &Table, index: usize) -> Admitted {
        if node.name.is_empty() || node.name.starts_with(RESERVED) {
            return Err(format!(
                "the empty name and names that start with {RESERVED} are the broker's own"
            ));
        }
        names_fit(arguments)?;
        self.live.insert(node, index);
        Ok(())
    }

    fn delete(&mut self, node: Node) {
        if self.live.remove(&node).is_some() {
            self.deleted.insert(node, self.all.bindings.len());
        }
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

pub fn apply_to(word: Option<&str>) -> Result<ApplyTo, String> {
    let word = word.unwrap_or("all");
    ApplyTo::from_name(&word.to_lowercase())
        .ok_or_else(|| format!("a policy cannot apply to {}", quote_if_needed(word)))
}

fn binding_spec(vhost: String, binding: &scenario::Binding) -> BindingSpec {
    BindingSpec {
        vhost,
        source: binding.source.clone(),
        destination_kind: if binding.to_exchange {
            DestinationKind::Exchange
        } else {
            DestinationKind::Queue
        },
        destination: binding.destination.clone(),
        routing_key: binding.key.clone(),
        arguments: Table::from(&binding.arguments),
    }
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
