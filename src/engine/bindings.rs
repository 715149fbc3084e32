//! Binding and unbinding.

use std::rc::Rc;

use super::binding_index::Destination;
use super::catalog::Stored;
use super::event::{DeleteCause, EventKind};
use super::ids::Name;
use super::refusal::{Refusal, Stop};
use super::spec::{Access, BindingSpec, DestinationKind};
use super::users::Actor;
use super::{Engine, ExchangeId, QueueId};
use crate::wire::Table;

pub(super) const BINDINGS_PER_TURN: usize = 4096;

/// What makes a binding the same as another from the same source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BindingKey {
    pub destination: Destination,
    pub routing_key: Name,
    arguments: Box<[u8]>,
}

impl BindingKey {
    fn new(destination: Destination, spec: &mut BindingSpec) -> Self {
        spec.arguments.0.sort_by(|left, right| left.0.cmp(&right.0));
        Self {
            destination,
            routing_key: spec.routing_key.as_str().into(),
            arguments: spec.arguments.to_bytes().into(),
        }
    }

    /// Sorts before every binding to this destination.
    pub fn first_to(destination: Destination) -> Self {
        Self {
            destination,
            routing_key: "".into(),
            arguments: Box::default(),
        }
    }
}

impl Engine {
    fn check_binding_access(&self, actor: &Actor, spec: &BindingSpec) -> Result<(), Refusal> {
        self.check_access(
            actor,
            Access::Write,
            spec.destination_kind.name(),
            &spec.destination,
        )?;
        spec.check_ends()?;
        self.check_access(actor, Access::Read, "exchange", &spec.source)
    }

    fn find_ends(
        &self,
        actor: &Actor,
        spec: &BindingSpec,
    ) -> Result<(ExchangeId, Destination), Refusal> {
        let source = self.find_exchange(actor.vhost, &spec.source)?;
        let destination = match spec.destination_kind {
            DestinationKind::Queue => {
                Destination::Queue(self.find_queue(actor, &spec.destination)?)
            }
            DestinationKind::Exchange => {
                Destination::Exchange(self.find_exchange(actor.vhost, &spec.destination)?)
            }
        };
        Ok((source, destination))
    }

    /// Gives whether the binding is new. The spec's `vhost` is taken from the actor.
    pub fn bind(&mut self, actor: &Actor, mut spec: BindingSpec) -> Result<bool, Refusal> {
        spec.vhost = self.vhosts[actor.vhost].name.to_string();
        self.check_binding_access(actor, &spec)?;
        let (source, destination) = self.find_ends(actor, &spec)?;
        spec.validate(self.exchanges[source].spec.kind)?;
        let key = BindingKey::new(destination, &mut spec);
        let durable = self.exchanges[source].spec.durable
            && match destination {
                Destination::Queue(id) => self.queues[id].spec.durable,
                Destination::Exchange(id) => self.exchanges[id].spec.durable,
            };
        let exchange = &mut self.exchanges[source];
        if exchange.bindings.contains_key(&key) {
            self.await_definitions(durable);
            return Ok(false);
        }
        let arguments = Rc::new(spec.arguments.clone());
        exchange
            .index
            .insert(&spec.routing_key, &arguments, destination);
        exchange.bindings.insert(key, arguments);
        *self.sources.entry((destination, source)).or_default() += 1;
        if durable {
            self.save(Stored::Binding(&spec));
        }
        self.retry_stranded_soon();
        self.report(actor.vhost, |_| EventKind::Bound { binding: spec });
        Ok(true)
    }

    /// Removing what does not exist succeeds, and gives `false`.
    pub fn unbind(&mut self, actor: &Actor, mut spec: BindingSpec) -> Result<bool, Refusal> {
        self.check_binding_access(actor, &spec)?;
        // If the binding is gone already, that may not be on disk yet.
        self.await_definitions(true);
        let (source, destination) = match self.find_ends(actor, &spec) {
            Err(refusal) if refusal.is_not_found() => return Ok(false),
            ends => ends?,
        };
        let removed = self.remove_binding(source, &BindingKey::new(destination, &mut spec));
        if removed && self.is_abandoned(source) {
            self.remove_exchanges(vec![source], DeleteCause::AutoDelete);
        }
        Ok(removed)
    }

    fn is_abandoned(&self, id: ExchangeId) -> bool {
        self.exchanges[id].spec.auto_delete && self.exchanges[id].bindings.is_empty()
    }

    pub(super) fn remove_binding(&mut self, source: ExchangeId, key: &BindingKey) -> bool {
        let exchange = &mut self.exchanges[source];
        let Some(arguments) = exchange.bindings.remove(key) else {
            return false;
        };
        exchange
            .index
            .remove(&key.routing_key, &arguments, key.destination);
        let (vhost, ends) = (exchange.vhost, (key.destination, source));
        if *self
            .sources
            .entry(ends)
            .and_modify(|count| *count -= 1)
            .or_default()
            == 0
        {
            self.sources.remove(&ends);
        }
        self.count_definition();
        let binding = self.binding_spec(source, key, &arguments);
        self.forget(Stored::Binding(&binding));
        self.retry_stranded_soon();
        self.report(vhost, |_| EventKind::Unbound { binding });
        true
    }

    /// Each with its number of bindings to the destination.
    fn sources_of(&self, destination: Destination) -> impl Iterator<Item = (ExchangeId, usize)> {
        let from = self.sources.range((destination, ExchangeId::lowest())..);
        from.map_while(move |(&(to, source), &count)| {
            (to == destination).then_some((source, count))
        })
    }

    pub(super) fn count_bindings_to(&self, id: QueueId) -> usize {
        let sources = self.sources_of(Destination::Queue(id));
        sources.map(|(_, count)| count).sum()
    }

    fn bindings_to(
        &self,
        destination: Destination,
    ) -> impl Iterator<Item = (ExchangeId, BindingKey)> {
        self.sources_of(destination)
            .flat_map(move |(source, count)| {
                let bindings = &self.exchanges[source].bindings;
                let from = bindings.range(BindingKey::first_to(destination)..);
                from.take(count).map(move |(key, _)| (source, key.clone()))
            })
    }

    /// Not if it leads to a deleted queue, and is only waiting for its turn to go.
    pub(super) fn is_listed(&self, key: &BindingKey) -> bool {
        !matches!(key.destination, Destination::Queue(id) if self.queues[id].deleted)
    }

    /// Gives the auto-delete exchanges that are left without a binding.
    fn remove_bindings(&mut self, bindings: Vec<(ExchangeId, BindingKey)>) -> Vec<ExchangeId> {
        let abandoning = bindings.into_iter().filter(|(source, key)| {
            self.remove_binding(*source, key) && self.is_abandoned(*source)
        });
        abandoning.map(|(source, _)| source).collect()
    }

    pub(super) fn remove_bindings_to(&mut self, destination: Destination) -> Vec<ExchangeId> {
        self.remove_bindings(self.bindings_to(destination).collect())
    }

    /// Before a delete: takes away one slice of the bindings if there are too many for one turn.
    pub(super) fn shed_bindings(&mut self, of: Destination) -> Result<(), Stop> {
        let mut slice: Vec<_> = self.bindings_to(of).take(BINDINGS_PER_TURN + 1).collect();
        if let Destination::Exchange(id) = of {
            // One stays, or an auto-delete exchange would go before its delete.
            let own = self.exchanges[id]
                .bindings
                .keys()
                .rev()
                .skip(1)
                .filter(|key| key.destination != of);
            slice.retain(|(source, _)| *source != id);
            slice.extend(own.take(BINDINGS_PER_TURN + 1).map(|key| (id, key.clone())));
        }
        if slice.len() <= BINDINGS_PER_TURN {
            return Ok(());
        }
        slice.truncate(BINDINGS_PER_TURN);
        let abandoned = self.remove_bindings(slice);
        self.remove_exchanges(abandoned, DeleteCause::AutoDelete);
        Err(self.give_way())
    }

    pub(super) fn destination_name(&self, destination: Destination) -> (DestinationKind, &Name) {
        match destination {
            Destination::Queue(id) => (DestinationKind::Queue, &self.queues[id].name),
            Destination::Exchange(id) => (DestinationKind::Exchange, &self.exchanges[id].name),
        }
    }

    pub(super) fn binding_spec(
        &self,
        source: ExchangeId,
        key: &BindingKey,
        arguments: &Table,
    ) -> BindingSpec {
        let (destination_kind, destination) = self.destination_name(key.destination);
        let source = &self.exchanges[source].spec;
        BindingSpec {
            vhost: source.vhost.clone(),
            source: source.name.clone(),
            destination_kind,
            destination: destination.to_string(),
            routing_key: key.routing_key.to_string(),
            arguments: arguments.clone(),
        }
    }
}

impl ExchangeId {
    fn lowest() -> Self {
        slotmap::KeyData::from_ffi(0).into()
    }
}
