//! Declaring and deleting exchanges.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::arguments::check_not_default;
use super::binding_index::{BindingIndex, Destination};
use super::bindings::BindingKey;
use super::catalog::Stored;
use super::event::{DeleteCause, EventKind};
use super::ids::Name;
use super::refusal::{Refusal, Resource, Stop};
use super::spec::{Access, ExchangeSpec};
use super::users::Actor;
use super::{Engine, ExchangeId, VhostId};
use crate::wire::{ReplyCode, Table};

#[derive(Clone, Debug)]
pub(super) struct Exchange {
    pub vhost: VhostId,
    pub name: Name,
    pub spec: Rc<ExchangeSpec>,
    pub alternate: Option<Name>,
    pub policy: Option<String>,
    /// Those of which it is the source.
    pub bindings: BTreeMap<BindingKey, Rc<Table>>,
    pub index: BindingIndex,
    /// The last routing that passed through it.
    pub routed_in: u64,
    pub published_in: u64,
    pub published_out: u64,
}

pub(super) fn check_unreserved(kind: &str, name: &str) -> Result<(), Refusal> {
    if name.starts_with("amq.") {
        let text = format!("{kind} name '{name}' contains reserved prefix 'amq.*'");
        return Err(Refusal::new(ReplyCode::AccessRefused, text));
    }
    Ok(())
}

impl Engine {
    #[inline]
    pub(super) fn exchange_named(&self, vhost: VhostId, name: &[u8]) -> Option<ExchangeId> {
        let vhost = &self.vhosts[vhost];
        // Comparing empty strings is slow with some processors' `memcmp`, and this name is the commonest.
        if name.is_empty() {
            Some(vhost.default_exchange)
        } else {
            vhost.exchanges.get(name).copied()
        }
    }

    pub(super) fn find_exchange(&self, vhost: VhostId, name: &str) -> Result<ExchangeId, Refusal> {
        let missing = || Refusal::not_found(Resource::exchange(&self.vhosts[vhost].name, name));
        self.exchange_named(vhost, name.as_bytes())
            .ok_or_else(missing)
    }

    /// A passive declare.
    pub(crate) fn check_exchange(&self, actor: &Actor, name: &str) -> Result<(), Refusal> {
        check_not_default(name)?;
        self.find_exchange(actor.vhost, name).map(drop)
    }

    /// Gives whether the exchange is new. The spec's `vhost` is taken from the actor.
    pub fn declare_exchange(
        &mut self,
        actor: &Actor,
        mut spec: ExchangeSpec,
    ) -> Result<bool, Refusal> {
        spec.vhost = self.vhosts[actor.vhost].name.to_string();
        check_not_default(&spec.name)?;
        self.check_access(actor, Access::Configure, "exchange", &spec.name)?;
        if let Some(id) = self.exchange_named(actor.vhost, spec.name.as_bytes()) {
            spec.check_equivalent(&self.exchanges[id].spec)?;
            self.await_definitions(spec.durable);
            return Ok(false);
        }
        check_unreserved("exchange", &spec.name)?;
        spec.validate()?;
        if let Some(alternate) = spec.alternate(None) {
            self.check_access(actor, Access::Read, "exchange", &spec.name)?;
            self.check_access(actor, Access::Write, "exchange", &alternate)?;
        }
        if spec.durable {
            self.save(Stored::Exchange(&spec));
        }
        let id = self.add_exchange(actor.vhost, spec);
        self.report(actor.vhost, |engine| EventKind::ExchangeDeclared {
            exchange: engine.exchanges[id].name.clone(),
        });
        Ok(true)
    }

    pub(super) fn add_exchange(&mut self, vhost: VhostId, spec: ExchangeSpec) -> ExchangeId {
        let name: Name = spec.name.as_str().into();
        let id = self.exchanges.insert(Exchange {
            vhost,
            name: name.clone(),
            alternate: None,
            policy: None,
            bindings: BTreeMap::new(),
            index: BindingIndex::new(spec.kind),
            spec: Rc::new(spec),
            routed_in: 0,
            published_in: 0,
            published_out: 0,
        });
        if name.is_empty() {
            self.vhosts[vhost].default_exchange = id;
        }
        self.vhosts[vhost].exchanges.insert(name.into(), id);
        self.apply_exchange_policy(id);
        id
    }

    pub(super) fn apply_exchange_policy(&mut self, id: ExchangeId) {
        let exchange = &mut self.exchanges[id];
        let policy = self.vhosts[exchange.vhost]
            .policies
            .for_exchange(&exchange.spec);
        exchange.policy = policy.map(|policy| policy.name.clone());
        exchange.alternate = exchange.spec.alternate(policy).map(Name::from);
        self.retry_stranded_soon();
    }

    /// Deleting what does not exist succeeds, and gives `false`.
    pub fn delete_exchange(
        &mut self,
        actor: &Actor,
        name: &str,
        if_unused: bool,
    ) -> Result<bool, Stop> {
        let resource = Resource::exchange(&self.vhosts[actor.vhost].name, name);
        check_not_default(name)?;
        if name.starts_with("amq.") {
            let text = format!("deletion of system {resource} not allowed");
            return Err(Refusal::new(ReplyCode::AccessRefused, text).into());
        }
        self.check_access(actor, Access::Configure, "exchange", name)?;
        let Some(id) = self.exchange_named(actor.vhost, name.as_bytes()) else {
            self.await_definitions(true);
            return Ok(false);
        };
        if if_unused && !self.exchanges[id].bindings.is_empty() {
            return Err(Refusal::precondition(format!("{resource} in use")).into());
        }
        if !if_unused {
            self.shed_bindings(Destination::Exchange(id))?;
        }
        self.remove_exchanges(vec![id], DeleteCause::Requested);
        Ok(true)
    }

    /// Goes on to the auto-delete exchanges that thereby lose their last binding.
    pub(super) fn remove_exchanges(&mut self, first: Vec<ExchangeId>, cause: DeleteCause) {
        let mut doomed: Vec<_> = first.into_iter().map(|id| (id, cause)).collect();
        while let Some((id, cause)) = doomed.pop() {
            let Some(exchange) = self.exchanges.get(id) else {
                continue;
            };
            for key in exchange.bindings.keys().rev().cloned().collect::<Vec<_>>() {
                self.remove_binding(id, &key);
            }
            let unused = self.remove_bindings_to(Destination::Exchange(id));
            doomed.extend(unused.into_iter().map(|id| (id, DeleteCause::AutoDelete)));
            self.count_definition();
            let exchange = self.exchanges.remove(id).expect("it was just found");
            self.vhosts[exchange.vhost]
                .exchanges
                .remove(exchange.name.as_bytes());
            self.forget(Stored::Exchange(&exchange.spec));
            self.report(exchange.vhost, |_| EventKind::ExchangeDeleted {
                exchange: exchange.name,
                cause,
            });
        }
    }
}
