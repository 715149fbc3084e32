//! Lists that can be taken a little at a time, so that a long one holds nobody up.

use std::ops::Bound;

use super::binding_index::Destination;
use super::bindings::BindingKey;
use super::definitions::Definitions;
use super::ids::ConnectionId;
use super::spec::{BindingSpec, DestinationKind};
use super::view::{ExchangeView, Peer, QueueView};
use super::{Engine, ExchangeId, QueueId, Vhost};

/// Which bindings to list. What is left out matches anything.
#[derive(Clone, Debug, Default)]
pub struct BindingFilter {
    pub vhost: Option<String>,
    pub source: Option<String>,
    pub destination: Option<(DestinationKind, String)>,
}

/// How far a listing of bindings has come. Those that stay throughout are each given once.
#[derive(Debug)]
pub struct BindingWalk {
    sources: Vec<ExchangeId>,
    destination: Option<Destination>,
    last: Option<BindingKey>,
}

impl Engine {
    fn vhosts_named<'a>(&'a self, only: Option<&'a str>) -> impl Iterator<Item = &'a Vhost> {
        let ids = self.vhost_names.iter();
        ids.filter(move |(name, _)| only.is_none_or(|only| only == &***name))
            .map(|(_, &id)| &self.vhosts[id])
    }

    /// The vhosts, users, permissions and policies, without what is declared inside the vhosts.
    pub fn export_accounts(&self) -> Definitions {
        let vhosts = || self.vhosts_named(None);
        Definitions {
            vhosts: vhosts().map(|vhost| vhost.spec.clone()).collect(),
            users: self.users.values().cloned().collect(),
            permissions: vhosts()
                .flat_map(|vhost| vhost.permissions.values())
                .map(|permission| permission.spec.clone())
                .collect(),
            policies: vhosts()
                .flat_map(|vhost| vhost.policies.iter())
                .cloned()
                .collect(),
            ..Definitions::default()
        }
    }

    /// The open connections from the peers that are wanted, oldest first.
    pub fn connection_ids(&self, wanted: impl Fn(&Peer) -> bool) -> Vec<ConnectionId> {
        let is_wanted = |&(_, &client): &(_, &_)| {
            let info = self.clients[client].info.as_ref();
            info.is_some_and(|info| wanted(&info.peer))
        };
        let ids = self.client_ids.iter().filter(is_wanted);
        ids.map(|(&id, _)| id).collect()
    }

    /// A source or a destination is looked for only in a vhost that is named.
    pub fn walk_bindings(&self, filter: &BindingFilter) -> Option<BindingWalk> {
        let vhost = || self.vhost_names.get(filter.vhost.as_deref()?).copied();
        let exchange = |name: &String| self.exchange_named(vhost()?, name.as_bytes());
        let destination = match &filter.destination {
            Some((DestinationKind::Queue, name)) => {
                Some(Destination::Queue(self.queue_named(vhost()?, name)?))
            }
            Some((DestinationKind::Exchange, name)) => Some(Destination::Exchange(exchange(name)?)),
            None => None,
        };
        let sources = match &filter.source {
            Some(name) => vec![exchange(name)?],
            None => self
                .vhosts_named(filter.vhost.as_deref())
                .flat_map(|vhost| vhost.exchanges.values().copied())
                .collect(),
        };
        Some(BindingWalk {
            sources,
            destination,
            last: None,
        })
    }

    /// `None` ends the walk.
    pub fn next_binding(&self, walk: &mut BindingWalk) -> Option<BindingSpec> {
        loop {
            let source = *walk.sources.last()?;
            let start = match (walk.last.take(), walk.destination) {
                (Some(last), _) => Bound::Excluded(last),
                (None, Some(destination)) => Bound::Included(BindingKey::first_to(destination)),
                (None, None) => Bound::Unbounded,
            };
            let next = self
                .exchanges
                .get(source)
                .and_then(|exchange| exchange.bindings.range((start, Bound::Unbounded)).next())
                .filter(|(key, _)| walk.destination.is_none_or(|only| only == key.destination));
            let Some((key, arguments)) = next else {
                walk.sources.pop();
                continue;
            };
            walk.last = Some(key.clone());
            if self.is_listed(key) {
                return Some(self.binding_spec(source, key, arguments));
            }
        }
    }
}

/// For the management API.
#[cfg_attr(target_arch = "wasm32", expect(dead_code))]
impl Engine {
    /// In no order.
    pub(crate) fn queue_ids(&self, vhost: Option<&str>) -> Vec<QueueId> {
        let ids = self.vhosts_named(vhost).flat_map(|it| it.queues.values());
        ids.copied().collect()
    }

    /// In no order.
    pub(crate) fn exchange_ids(&self, vhost: Option<&str>) -> Vec<ExchangeId> {
        let ids = self
            .vhosts_named(vhost)
            .flat_map(|it| it.exchanges.values());
        ids.copied().collect()
    }

    /// `None` if it has gone.
    pub(crate) fn listed_queue(&self, id: QueueId) -> Option<QueueView> {
        let queue = self.queues.get(id)?;
        let is_there = !queue.deleted && !self.vhosts[queue.vhost].deleted;
        is_there.then(|| self.view_queue(id, 0, &mut self.held_messages(0)))
    }

    /// `None` if it has gone.
    pub(crate) fn listed_exchange(&self, id: ExchangeId) -> Option<ExchangeView> {
        let exchange = self.exchanges.get(id)?;
        (!self.vhosts[exchange.vhost].deleted).then(|| self.view_exchange(exchange))
    }
}
