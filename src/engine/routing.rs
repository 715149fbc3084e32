//! From an exchange to the queues that a message reaches.

use super::binding_index::Destination;
use super::bindings::BindingKey;
use super::event::{BindingVerdict, EventKind, Match};
use super::ids::{MessageId, Name};
use super::message::{Parts, with_headers};
use super::spec::{DestinationKind, ExchangeKind};
use super::{ChannelId, Engine, ExchangeId, QueueId};
use crate::wire::{Properties, Table};

/// An exchange with more bindings than this reports only those that matched.
const MAX_EXPLAINED: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Queue(QueueId),
    /// A channel that is waiting for a direct reply.
    Requester(ChannelId),
}

impl Target {
    #[inline]
    pub fn queue(self) -> Option<QueueId> {
        match self {
            Self::Queue(id) => Some(id),
            Self::Requester(_) => None,
        }
    }
}

/// The queues that a message would reach, and the type of each exchange on its way.
#[derive(Debug, Default)]
pub(crate) struct Reach {
    pub queues: Vec<Name>,
    pub hops: Vec<ExchangeKind>,
}

/// Space that every routing reuses.
#[derive(Clone, Debug, Default)]
pub(super) struct Router {
    pass: u64,
    found: Vec<Destination>,
    to_visit: Vec<ExchangeId>,
    pub targets: Vec<Target>,
}

impl Engine {
    /// Finds the targets, counts the message for the exchange, and reports it if there are none.
    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    pub(super) fn route(
        &mut self,
        first: ExchangeId,
        message: &Parts<'_>,
        followed: Option<MessageId>,
        mandatory: bool,
    ) {
        self.walk(first, message, followed, |_| {});
        let exchange = &mut self.exchanges[first];
        exchange.published_in += 1;
        exchange.published_out += self.router.targets.len() as u64;
        if let Some(message) = followed.filter(|_| self.router.targets.is_empty()) {
            let (vhost, exchange) = (exchange.vhost, exchange.name.clone());
            self.report(vhost, |_| EventKind::Unroutable {
                message,
                exchange,
                returned: mandatory,
            });
        }
    }

    /// Where a message would go, without sending one.
    pub(crate) fn reach(
        &mut self,
        vhost: &str,
        exchange: &str,
        key: &str,
        headers: &Table,
    ) -> Reach {
        let vhost = self.vhost_names.get(vhost);
        let Some(first) = vhost.and_then(|&id| self.exchange_named(id, exchange.as_bytes())) else {
            return Reach::default();
        };
        let message = Parts {
            exchange: exchange.as_bytes(),
            routing_key: key.as_bytes(),
            properties: &with_headers(Properties::default(), headers),
            hidden: &headers.to_bytes(),
            body: &[],
            has_died: false,
            failures: 0,
        };
        let mut hops = Vec::new();
        self.walk(first, &message, None, |id| hops.push(id));
        let queues = self
            .router
            .targets
            .iter()
            .filter_map(|target| Some(self.queues[target.queue()?].name.clone()));
        Reach {
            queues: queues.collect(),
            hops: hops
                .iter()
                .map(|&id| self.exchanges[id].spec.kind)
                .collect(),
        }
    }

    /// Leaves each target once in `router.targets`, however many ways lead to it.
    #[inline]
    pub(super) fn walk(
        &mut self,
        first: ExchangeId,
        message: &Parts<'_>,
        followed: Option<MessageId>,
        mut on_hop: impl FnMut(ExchangeId),
    ) {
        let mut extra_keys = Vec::new();
        if !message.hidden.is_empty() {
            extra_keys = [message.extra_keys("CC"), message.extra_keys("BCC")].concat();
        }
        let keys = std::iter::once(message.routing_key).chain(extra_keys.iter().map(Vec::as_slice));
        self.router.pass += 1;
        self.router.targets.clear();
        let mut next = Some(first);
        while let Some(id) = next {
            self.route_one_hop(id, keys.clone(), message, followed);
            on_hop(id);
            next = self.router.to_visit.pop();
        }
    }

    #[inline(always)]
    fn route_one_hop<'a>(
        &mut self,
        id: ExchangeId,
        keys: impl Iterator<Item = &'a [u8]> + Clone,
        message: &Parts<'_>,
        followed: Option<MessageId>,
    ) {
        let (router, exchange) = (&mut self.router, &mut self.exchanges[id]);
        if std::mem::replace(&mut exchange.routed_in, router.pass) == router.pass {
            return;
        }
        router.found.clear();
        if exchange.name.is_empty() {
            let vhost = &self.vhosts[exchange.vhost];
            for key in keys.clone() {
                match vhost.queues.get(key) {
                    Some(&queue) => router.found.push(Destination::Queue(queue)),
                    None => router
                        .targets
                        .extend(vhost.requesters.get(key).map(|&id| Target::Requester(id))),
                }
            }
        } else {
            exchange
                .index
                .route(keys.clone(), || message.headers(), &mut router.found);
        }
        for &destination in &router.found {
            match destination {
                Destination::Exchange(next) => router.to_visit.push(next),
                Destination::Queue(queue) => {
                    if std::mem::replace(&mut self.queues[queue].routed_in, router.pass)
                        != router.pass
                    {
                        router.targets.push(Target::Queue(queue));
                    }
                }
            }
        }
        if let Some(followed) = followed {
            self.report_hop(
                id,
                keys.map(|key| String::from_utf8_lossy(key).into())
                    .collect(),
                message,
                followed,
            );
        }
        if self.router.found.is_empty() {
            self.try_alternate(id, followed);
        }
    }

    fn try_alternate(&mut self, id: ExchangeId, followed: Option<MessageId>) {
        let exchange = &self.exchanges[id];
        let Some(alternate) = &exchange.alternate else {
            return;
        };
        let found = self.exchange_named(exchange.vhost, alternate.as_bytes());
        self.router.to_visit.extend(found);
        if let Some(message) = followed {
            let (vhost, exchange, alternate) =
                (exchange.vhost, exchange.name.clone(), alternate.clone());
            self.report(vhost, |_| EventKind::SentToAlternate {
                message,
                exchange,
                alternate,
                exists: found.is_some(),
            });
        }
    }

    fn report_hop(
        &mut self,
        id: ExchangeId,
        keys: Vec<String>,
        parts: &Parts<'_>,
        message: MessageId,
    ) {
        let exchange = &self.exchanges[id];
        let (kind, headers) = (exchange.spec.kind, parts.headers());
        let explain = |(key, arguments): (&BindingKey, &std::rc::Rc<Table>)| {
            let (destination_kind, destination) = self.destination_name(key.destination);
            BindingVerdict {
                destination_kind,
                destination: destination.clone(),
                routing_key: key.routing_key.clone(),
                arguments: Table::clone(arguments),
                why: Match::of(kind, &key.routing_key, arguments, &keys, &headers),
            }
        };
        let mut found = self.router.found.clone();
        found.sort();
        found.dedup();
        let bindings = if exchange.name.is_empty() {
            let implicit = |&destination| {
                let (_, name) = self.destination_name(destination);
                BindingVerdict {
                    destination_kind: DestinationKind::Queue,
                    destination: name.clone(),
                    routing_key: name.clone(),
                    arguments: Table::default(),
                    why: Match::Direct { equal: true },
                }
            };
            found.iter().map(implicit).collect()
        } else if exchange.bindings.len() <= MAX_EXPLAINED {
            exchange.bindings.iter().map(explain).collect()
        } else {
            let candidates = found.iter().flat_map(|&destination| {
                let from = exchange.bindings.range(BindingKey::first_to(destination)..);
                from.take_while(move |(key, _)| key.destination == destination)
            });
            candidates
                .map(explain)
                .filter(|verdict| verdict.why.matched())
                .collect()
        };
        let (vhost, exchange) = (exchange.vhost, exchange.name.clone());
        self.report(vhost, |_| EventKind::Routed {
            message,
            exchange,
            kind,
            keys,
            bindings,
        });
    }
}
