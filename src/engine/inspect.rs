//! Builds the views.

use std::collections::BTreeMap;

use super::channels::Channel;
use super::consumers::ConsumerRef;
use super::definitions::Definitions;
use super::event::Receiver;
use super::exchanges::Exchange;
use super::ids::{ConnectionId, Place};
use super::message::Message;
use super::queue::{Queue, Slot};
use super::spec::{BindingSpec, ExchangeSpec, QueueSpec};
use super::stamp::Stamp;
use super::view::*;
use super::{Engine, ExchangeId, QueueId};
use crate::store::{Entry, ListId};

type Held = BTreeMap<QueueId, Vec<QueuedView>>;

impl Engine {
    /// Shows up to `messages_per_queue` ready messages of each queue, and as many unacked.
    pub fn view(&self, messages_per_queue: usize) -> View {
        let mut held = self.held_messages(messages_per_queue);
        View {
            at: self.now.monotonic,
            vhosts: self.vhost_names.keys().cloned().collect(),
            exchanges: self
                .exchanges_by_name()
                .into_iter()
                .map(|(_, exchange)| self.view_exchange(exchange))
                .collect(),
            queues: self
                .queues_by_name()
                .into_iter()
                .map(|(id, _)| self.view_queue(id, messages_per_queue, &mut held))
                .collect(),
            bindings: self.bindings(),
            connections: self.connection_views(),
        }
    }

    /// As in [`Self::view`], for one queue.
    pub fn queue_view(&self, vhost: &str, name: &str, messages: usize) -> Option<QueueView> {
        let id = self.queue_named(*self.vhost_names.get(vhost)?, name)?;
        Some(self.view_queue(id, messages, &mut self.held_messages(messages)))
    }

    /// As in [`Self::view`], for one exchange.
    pub fn exchange_view(&self, vhost: &str, name: &str) -> Option<ExchangeView> {
        let id = self.exchange_named(*self.vhost_names.get(vhost)?, name.as_bytes())?;
        Some(self.view_exchange(&self.exchanges[id]))
    }

    fn connection_views(&self) -> Vec<ConnectionView> {
        let ids = self.client_ids.keys();
        ids.filter_map(|&id| self.connection_view(id)).collect()
    }

    /// `None` unless its vhost is open.
    pub fn connection_view(&self, id: ConnectionId) -> Option<ConnectionView> {
        let client = &self.clients[*self.client_ids.get(&id)?];
        Some(ConnectionView {
            id,
            client: ClientInfo::clone(client.info.as_ref()?),
            vhost: self.vhosts[client.actor.vhost].name.clone(),
            user: client.actor.user.clone().unwrap_or_default(),
            connected_at: client.connected_at,
            channels: client
                .channels
                .values()
                .map(|&id| view_channel(&self.channels[id]))
                .collect(),
        })
    }

    /// Takes a step for each queue.
    pub fn totals(&self) -> Totals {
        let mut totals = self.totals.clone();
        for queue in self.queues.values() {
            totals.counts += queue.counts;
            totals.ready += queue.ready.count;
            totals.unacked += queue.unacked.count;
            totals.dead += queue.dead.count;
            totals.queues += u64::from(!queue.deleted);
        }
        Totals {
            connections: self.clients.len() as u64,
            channels: self.channels.len() as u64,
            consumers: self.consumer_count as u64,
            exchanges: self.exchanges.len() as u64,
            ..totals
        }
    }

    /// Leaves out exclusive queues and their bindings, which belong to one connection.
    pub fn export(&self) -> Definitions {
        let exchanges = self
            .exchanges_by_name()
            .into_iter()
            .map(|(_, exchange)| &exchange.spec);
        let queues = self
            .queues_by_name()
            .into_iter()
            .map(|(_, queue)| &queue.spec);
        let mut bindings = self.bindings();
        bindings.retain(|binding| {
            let queue = self.queue_named(
                self.vhost_names[binding.vhost.as_str()],
                &binding.destination,
            );
            binding.destination_kind == super::DestinationKind::Exchange
                || queue.is_some_and(|id| self.queues[id].owner.is_none())
        });
        Definitions {
            exchanges: exchanges
                .filter(|spec| !spec.is_built_in())
                .map(|spec| ExchangeSpec::clone(spec))
                .collect(),
            queues: queues
                .filter(|spec| !spec.exclusive)
                .map(|spec| QueueSpec::clone(spec))
                .collect(),
            bindings,
            ..self.export_accounts()
        }
    }

    fn exchanges_by_name(&self) -> Vec<(ExchangeId, &Exchange)> {
        let mut exchanges: Vec<_> = self.exchanges.iter().collect();
        exchanges.retain(|(_, exchange)| !self.vhosts[exchange.vhost].deleted);
        exchanges.sort_by_key(|(_, exchange)| (&exchange.spec.vhost, &exchange.name));
        exchanges
    }

    fn queues_by_name(&self) -> Vec<(QueueId, &Queue)> {
        let mut queues: Vec<_> = self
            .queues
            .iter()
            .filter(|(_, queue)| !queue.deleted && !self.vhosts[queue.vhost].deleted)
            .map(|(id, queue)| (id, &**queue))
            .collect();
        queues.sort_by_key(|(_, queue)| (&queue.spec.vhost, &queue.name));
        queues
    }

    /// By vhost, source, destination and key.
    pub fn bindings(&self) -> Vec<BindingSpec> {
        let mut all = Vec::new();
        for (id, exchange) in self.exchanges_by_name() {
            let start = all.len();
            all.extend(
                exchange
                    .bindings
                    .iter()
                    .filter(|(key, _)| self.is_listed(key))
                    .map(|(key, arguments)| self.binding_spec(id, key, arguments)),
            );
            all[start..].sort_by(|left, right| left.destination.cmp(&right.destination));
        }
        all
    }

    pub(super) fn view_exchange(&self, exchange: &Exchange) -> ExchangeView {
        ExchangeView {
            spec: ExchangeSpec::clone(&exchange.spec),
            alternate: exchange.alternate.as_deref().map(String::from),
            policy: exchange.policy.clone(),
            published_in: exchange.published_in,
            published_out: exchange.published_out,
        }
    }

    pub(super) fn view_queue(&self, id: QueueId, messages: usize, held: &mut Held) -> QueueView {
        let queue = &self.queues[id];
        QueueView {
            spec: QueueSpec::clone(&queue.spec),
            settings: queue.settings.clone(),
            policy: queue.policy.clone(),
            owner: queue.owner,
            ready: queue.ready.count,
            ready_bytes: queue.ready.size,
            unacked: queue.unacked.count,
            unacked_bytes: queue.unacked.size,
            dead: queue.dead.count,
            dead_bytes: queue.dead.size,
            expires_at: queue.idle_deadline(),
            waiting: (queue.ready.count > 0).then(|| self.why_waiting(id)),
            consumers: queue
                .consumers
                .iter()
                .map(|&(_, at)| self.view_consumer(at))
                .collect(),
            counts: queue.counts,
            first_ready: self.first_ready(queue, messages, MessageView::PREVIEW_BYTES),
            first_unacked: held.remove(&id).unwrap_or_default(),
        }
    }

    fn view_consumer(&self, at: ConsumerRef) -> ConsumerView {
        let consumer = self.consumer(at);
        ConsumerView {
            channel: self.channels[at.channel].at,
            tag: consumer.tag.as_deref().unwrap_or_default().into(),
            auto_ack: consumer.auto_ack,
            exclusive: consumer.exclusive,
            prefetch: consumer.prefetch,
            priority: consumer.priority,
            unacked: consumer.unacked,
            arguments: consumer.arguments.clone(),
            hold: self.hold_on(at),
        }
    }

    fn view_entry(
        &self,
        lane: u8,
        list: ListId,
        entry: &Entry,
        holder: Option<Receiver>,
        body_bytes: usize,
    ) -> QueuedView {
        let stamp = Stamp(entry.stamp);
        QueuedView {
            place: Place(entry.seq),
            message: entry
                .payload
                .clone()
                .map(|payload| Message(payload).view(body_bytes)),
            priority: lane,
            expires_at: stamp.deadline().map(|date| self.calendar.moment_of(date)),
            redelivered: stamp.deliveries() > 0 || self.store.is_doubted(list, entry.seq),
            kept: entry.address.is_durable(),
            holder,
        }
    }

    pub(super) fn first_ready(
        &self,
        queue: &Queue,
        count: usize,
        body_bytes: usize,
    ) -> Vec<QueuedView> {
        let returned = queue.returned.iter().take(count);
        let mut entries: Vec<_> = returned
            .map(|&Slot { lane, list, seq }| (lane, list, self.store.taken(list, seq)))
            .collect();
        for &(lane, list) in &queue.lanes {
            entries.extend(
                self.store
                    .fresh_entries(list)
                    .take(count)
                    .map(|entry| (lane, list, entry)),
            );
        }
        if !queue.is_quorum() {
            entries.sort_by_key(|&(lane, ..)| !lane);
        }
        entries
            .into_iter()
            .take(count)
            .map(|(lane, list, entry)| self.view_entry(lane, list, entry, None, body_bytes))
            .collect()
    }

    pub(super) fn held_messages(&self, per_queue: usize) -> Held {
        let mut held = Held::new();
        for (id, channel) in self.channels.iter().filter(|_| per_queue > 0) {
            let uncommitted = channel
                .transaction
                .iter()
                .flat_map(|open| &open.answers)
                .map(|&(delivery, _)| delivery);
            // A bound on the walk, which one queue with a million unacked would otherwise fill.
            for delivery in uncommitted
                .chain(channel.unacked.iter())
                .take(per_queue.saturating_mul(4 * channel.consumers.len()))
            {
                let at = ConsumerRef {
                    channel: id,
                    index: delivery.holder(),
                };
                let (queue_id, lane) = (self.consumer(at).queue, delivery.lane());
                let Some(queue) = self.queues.get(queue_id).filter(|queue| !queue.deleted) else {
                    continue;
                };
                let list = queue
                    .list_of(lane)
                    .expect("a lane stays as long as its queue");
                let entry = self.store.taken(list, delivery.seq());
                let mut view = self.view_entry(
                    lane,
                    list,
                    entry,
                    Some(self.receiver(at)),
                    MessageView::PREVIEW_BYTES,
                );
                // A quorum queue has already counted the delivery in hand.
                view.redelivered &= !queue.is_quorum() || Stamp(entry.stamp).deliveries() > 1;
                held.entry(queue_id).or_default().push(view);
            }
        }
        for views in held.values_mut() {
            views.sort_by_key(|view| view.place);
            views.truncate(per_queue);
        }
        held
    }
}

fn view_channel(channel: &Channel) -> ChannelView {
    let transaction = channel.transaction.as_ref();
    ChannelView {
        number: channel.at.number,
        confirms: channel.confirms.is_some(),
        transactional: transaction.is_some(),
        prefetch: channel.prefetch,
        shared_prefetch: channel.shared_prefetch,
        consumers: channel.tags.len() as u64,
        unacked: channel.unacked.len() as u64,
        unconfirmed: channel
            .confirms
            .as_ref()
            .map_or(0, |confirms| confirms.unanswered()),
        uncommitted_publishes: transaction.map_or(0, |open| open.publishes.len() as u64),
        uncommitted_settlements: transaction.map_or(0, |open| open.answers.len() as u64),
    }
}
