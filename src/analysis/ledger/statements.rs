//! What each line of a scenario does to the ledger.

use super::{Admitted, Ledger, binding_identity, identity, reason};
use crate::analysis::node::{Node, Role, declared};
use crate::engine::{
    BindingSpec, DestinationKind, ExchangeKind, ExchangeSpec, QueueSpec, VhostSpec,
};
use crate::scenario::{self, Action, DEFAULT_VHOST, Kind, Statement};
use crate::wire::Table;

impl Ledger {
    /// Does what a scenario's line does to the topology.
    pub fn perform(&mut self, statement: &Statement) -> Admitted {
        let outcome = self.attempt(statement);
        // What can vanish by itself may have done so, and then its name is free for something else.
        let Some(node) =
            declared(statement).filter(|node| outcome.is_err() && self.may_have_gone(node))
        else {
            return outcome;
        };
        let old = self.live.remove(&node);
        let outcome = self.attempt(statement);
        if outcome.is_ok() {
            self.deleted.insert(node, self.all.bindings.len());
        } else {
            self.live.extend(old.map(|index| (node, index)));
        }
        outcome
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
            Action::Queue(it) if !it.passive => self.scenario_queue(vhost, it)?,
            Action::Bind(it) => self.bind(binding_spec(vhost, it))?,
            Action::Unbind(it) => drop(
                self.bindings
                    .remove(&binding_identity(&binding_spec(vhost, it))),
            ),
            Action::Policy(it) => self.policy(it.spec(&vhost)?)?,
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
            } => self.delete_vhost(name),
            _ => {}
        }
        Ok(())
    }

    fn scenario_queue(&mut self, vhost: String, it: &scenario::Queue) -> Admitted {
        let spec = QueueSpec {
            vhost,
            name: it.name.clone(),
            durable: it.durable,
            exclusive: it.exclusive,
            auto_delete: it.auto_delete,
            arguments: Table::from(&it.arguments),
        };
        if !it.server_named && !it.name.is_empty() {
            return self.queue(spec);
        }
        // The broker makes a new queue each time, and from then on the name stands for that.
        self.delete(Node::new(Role::Queue, &spec.vhost, &spec.name));
        self.named_queue(spec)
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

    fn delete(&mut self, node: Node) {
        if self.live.remove(&node).is_some() {
            self.deleted.insert(node, self.all.bindings.len());
        }
    }

    fn delete_vhost(&mut self, name: &str) {
        if self.vhosts.remove(name).is_some() {
            let within = identity(&[name]);
            self.all.vhosts.retain(|it| it.name != name);
            self.live.retain(|node, _| node.vhost != name);
            for parts in [&mut self.bindings, &mut self.policies] {
                parts.retain(|identity, _| !identity.starts_with(&within));
            }
        }
    }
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
