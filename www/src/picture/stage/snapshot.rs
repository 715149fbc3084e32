//! The broker's view of itself at one moment, and the scene that shows it.

use std::collections::BTreeMap;
use std::rc::Rc;

use warren::engine::{
    BUILT_IN_EXCHANGES, ExchangeView, Name, QueueType, QueueView, QueuedView, View,
};
use warren::scenario::duration_text;

use super::habits::Habits;
use super::roster::{HTTP_API, Roster};
use crate::picture::ids::{Kind, NodeId};
use crate::picture::layout::EdgeKind;
use crate::picture::scene::{Body, Client, Edge, EdgeId, Node, Queue, Queued, Scene, Span, Token};
use crate::picture::verdict::label;

/// How many of a queue's ready messages, and of its unacked ones, a view should list.
pub const MESSAGES_LISTED: usize = 24;
/// A browser cannot keep up with a larger picture.
const MOST_NODES: usize = 2000;
const MOST_EDGES: usize = 4000;

#[derive(Default)]
pub struct Snapshot {
    /// While the broker is down, the last that it gave.
    pub view: Rc<View>,
    pub roster: Roster,
    pub scene: Scene,
    /// Where in the view each queue and exchange is.
    listed: BTreeMap<NodeId, usize>,
}

impl Snapshot {
    pub fn new(view: Rc<View>, roster: Roster) -> Self {
        let mut listed = BTreeMap::new();
        for (index, queue) in view.queues.iter().enumerate() {
            listed.insert(
                roster.queue(&roster, &name(&queue.spec.vhost), &name(&queue.spec.name)),
                index,
            );
        }
        for (index, ExchangeView { spec, .. }) in view.exchanges.iter().enumerate() {
            listed.insert(NodeId::new(Kind::Exchange, &spec.vhost, &spec.name), index);
        }
        Self {
            view,
            roster,
            scene: Scene::default(),
            listed,
        }
    }

    pub fn queue(&self, id: &NodeId) -> Option<&QueueView> {
        self.listed
            .get(id)
            .filter(|_| id.kind == Kind::Queue)
            .map(|&index| &self.view.queues[index])
    }

    pub fn queues(&self) -> impl Iterator<Item = (&NodeId, &QueueView)> {
        let queues = self.listed.iter().filter(|(id, _)| id.kind == Kind::Queue);
        queues.map(|(id, &index)| (id, &self.view.queues[index]))
    }

    pub fn exchange(&self, id: &NodeId) -> Option<&ExchangeView> {
        self.listed
            .get(id)
            .filter(|_| id.kind == Kind::Exchange)
            .map(|&index| &self.view.exchanges[index])
    }

    /// Each listed copy of a message, with its queue.
    pub fn copies(&self, message: u64) -> impl Iterator<Item = (&NodeId, &QueuedView)> {
        let all = self.queues().flat_map(|(id, queue)| {
            queue
                .first_unacked
                .iter()
                .chain(&queue.first_ready)
                .map(move |copy| (id, copy))
        });
        all.filter(move |(_, copy)| {
            copy.message
                .as_ref()
                .is_some_and(|view| view.id.0 == message)
        })
    }

    pub fn token(&self, message: u64) -> Option<Token> {
        self.copies(message).next().map(|(_, copy)| token(copy))
    }

    /// Fills in the scene. With a `focus`, it holds only that node and its neighbours.
    pub fn draw(&mut self, habits: &Habits, focus: Option<&NodeId>, is_down: bool) {
        let mut edges = self.edges(habits);
        if let Some(focus) = focus {
            edges.retain(|edge| edge.id.from == *focus || edge.id.to == *focus);
        }
        let mut joined = BTreeMap::new();
        for id in edges
            .iter()
            .flat_map(|edge| [&edge.id.from, &edge.id.to])
            .chain(focus)
        {
            joined.insert(id.clone(), 0_usize);
        }
        let is_wanted = |id: &NodeId| {
            let is_built_in = id.kind == Kind::Exchange
                && BUILT_IN_EXCHANGES
                    .iter()
                    .any(|(name, _)| **name == *id.name);
            joined.contains_key(id) || (focus.is_none() && !is_built_in)
        };

        let mut bodies: BTreeMap<NodeId, Body> = BTreeMap::new();
        for member in self
            .roster
            .members
            .iter()
            .filter(|member| is_wanted(&member.id))
        {
            bodies.insert(member.id.clone(), Body::Client(member.client.clone()));
        }
        for id in joined
            .keys()
            .filter(|id| matches!(id.kind, Kind::Producer | Kind::Consumer))
        {
            bodies.entry(id.clone()).or_insert_with(|| {
                let gone = || Client {
                    stopped: (!self.roster.is_simulated && *id.name != *HTTP_API).then_some("gone"),
                    ..Client::default()
                };
                Body::Client(
                    self.roster
                        .client_named(&id.name)
                        .cloned()
                        .unwrap_or_else(gone),
                )
            });
        }
        for (id, &index) in self.listed.iter().filter(|(id, _)| is_wanted(id)) {
            let body = if id.kind == Kind::Queue {
                if !is_down {
                    self.hand_out(id, &self.view.queues[index], &mut bodies);
                }
                Body::Queue(queue(&self.view.queues[index]))
            } else {
                Body::Exchange(self.view.exchanges[index].spec.kind)
            };
            bodies.insert(id.clone(), body);
        }

        let mut nodes: Vec<_> = bodies
            .into_iter()
            .map(|(id, body)| {
                Rc::new(Node {
                    id,
                    body,
                    rate: None,
                })
            })
            .collect();
        nodes.sort_by_cached_key(|node| habits.rank(&node.id));
        let omitted =
            nodes.len().saturating_sub(MOST_NODES) + edges.len().saturating_sub(MOST_EDGES);
        nodes.truncate(MOST_NODES);
        edges.truncate(MOST_EDGES);
        self.scene = Scene::new(nodes, edges);
        self.scene.omitted = omitted;
        self.scene.is_down = is_down;
    }

    /// Gives each client the messages of this queue that it has yet to ack.
    fn hand_out(&self, id: &NodeId, queue: &QueueView, bodies: &mut BTreeMap<NodeId, Body>) {
        let roster = &self.roster;
        for held in &queue.first_unacked {
            let Some(holder) = &held.holder else { continue };
            if let Some(Body::Client(client)) =
                bodies.get_mut(&roster.receiver(roster, &id.vhost, holder))
            {
                client.held.push(token(held));
                client.held_count = client.held_count.max(client.held.len() as u64);
            }
        }
        for consumer in queue.consumers.iter().filter(|consumer| !consumer.auto_ack) {
            let receiver = warren::engine::Receiver {
                channel: consumer.channel,
                consumer: Some(consumer.tag.clone()),
            };
            if let Some(Body::Client(client)) =
                bodies.get_mut(&roster.receiver(roster, &id.vhost, &receiver))
            {
                client.prefetch = (consumer.prefetch > 0).then_some(consumer.prefetch);
                client.held_count = client.held_count.max(consumer.unacked);
            }
        }
    }

    fn edges(&self, habits: &Habits) -> Vec<Edge> {
        let mut edges: Vec<Edge> = Vec::new();
        let mut between: BTreeMap<EdgeId, u64> = BTreeMap::new();
        for binding in &self.view.bindings {
            let from = NodeId::new(Kind::Exchange, &binding.vhost, &binding.source);
            let to = self.roster.destination(
                &self.roster,
                &from.vhost,
                binding.destination_kind,
                &name(&binding.destination),
            );
            let Some(kind) = self.exchange(&from).map(|exchange| exchange.spec.kind) else {
                continue;
            };
            let id = EdgeId::new(&from, &to, EdgeKind::Binding);
            let count = between.entry(id.clone()).or_default();
            edges.push(Edge {
                id: EdgeId {
                    index: *count as usize,
                    ..id
                },
                key: name(&binding.routing_key),
                arguments: binding.arguments.clone(),
                label: label(kind, binding),
                explains: kind == warren::engine::ExchangeKind::Topic,
            });
            *count += 1;
        }

        let mut plain: BTreeMap<EdgeId, u64> = habits.edges.clone();
        let mut join =
            |from: &NodeId, to: &NodeId, kind| plain.insert(EdgeId::new(from, to, kind), 0);
        for member in &self.roster.members {
            match (&member.source, member.id.kind) {
                (Some(exchange), Kind::Producer) => join(&member.id, exchange, EdgeKind::Publish),
                (Some(queue), _) => join(queue, &member.id, EdgeKind::Consume),
                (None, _) => None,
            };
        }
        for id in self.listed.keys() {
            let exchange = |name: &str| NodeId::new(Kind::Exchange, &id.vhost, name);
            if let Some(alternate) = self.exchange(id).and_then(|view| view.alternate.as_ref()) {
                join(id, &exchange(alternate), EdgeKind::Alternate);
            }
            let Some(settings) = self.queue(id).map(|view| &view.settings) else {
                continue;
            };
            if let Some(target) = &settings.dead_letter_exchange {
                join(id, &exchange(target), EdgeKind::DeadLetter);
                if let Some(key) = settings
                    .dead_letter_routing_key
                    .as_ref()
                    .filter(|_| target.is_empty())
                {
                    join(
                        &exchange(""),
                        &NodeId::new(Kind::Queue, &id.vhost, key),
                        EdgeKind::Binding,
                    );
                }
            }
        }
        edges.extend(plain.into_keys().map(|id| {
            match id.kind {
                // The default exchange binds each queue by its name.
                EdgeKind::Binding => Edge {
                    key: self
                        .queue(&id.to)
                        .map_or_else(|| id.to.name.clone(), |queue| name(&queue.spec.name)),
                    label: vec![crate::picture::text::clipped(&id.to.name, 24)],
                    ..Edge::plain(id)
                },
                _ => Edge::plain(id),
            }
        }));
        edges
    }
}

fn name(text: &str) -> Name {
    text.into()
}

/// A message whose body is only on disk has a blank dot.
fn token(queued: &QueuedView) -> Token {
    queued
        .message
        .as_ref()
        .map_or_else(|| Token::new(u64::MAX - queued.place.0, ""), Token::of)
}

pub fn tokens(queue: &QueueView) -> Vec<Token> {
    queue
        .first_ready
        .iter()
        .chain(&queue.first_unacked)
        .map(token)
        .collect()
}

fn queue(view: &QueueView) -> Queue {
    let settings = &view.settings;
    let queued = |copy: &QueuedView| Queued {
        token: token(copy),
        place: copy.place.0,
        ttl: copy.expires_at.map(|until| {
            let own = copy.message.as_ref().and_then(|message| {
                str::from_utf8(message.properties().expiration?)
                    .ok()?
                    .parse()
                    .ok()
            });
            let length: u64 = settings
                .message_ttl
                .into_iter()
                .chain(own)
                .min()
                .unwrap_or(until);
            Span {
                since: until.saturating_sub(length),
                until,
            }
        }),
        priority: copy.priority,
        redelivered: copy.redelivered,
    };
    let words = [
        settings
            .message_ttl
            .map(|ms| format!("ttl {}", duration_text(ms))),
        settings
            .expires
            .map(|ms| format!("expires {}", duration_text(ms))),
        settings
            .max_length_bytes
            .map(|bytes| format!("max {bytes} B")),
        (settings.max_priority > 0).then(|| "priority".to_owned()),
        (settings.queue_type == QueueType::Quorum).then(|| "quorum".to_owned()),
        (view.spec.durable && settings.queue_type != QueueType::Quorum)
            .then(|| "durable".to_owned()),
        view.spec.exclusive.then(|| "exclusive".to_owned()),
    ];
    Queue {
        ready: view.first_ready.iter().map(queued).collect(),
        ready_count: view.ready,
        unacked: view.first_unacked.iter().map(queued).collect(),
        unacked_count: view.unacked,
        limit: settings.max_length,
        settings: words
            .into_iter()
            .flatten()
            .take(2)
            .collect::<Vec<_>>()
            .join(" · "),
    }
}
