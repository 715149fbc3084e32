//! What cues and snapshots do to the scene.

use std::rc::Rc;

use super::Show;
use super::cue::{Flight, Op};
use super::snapshot::{MESSAGES_LISTED, Snapshot};
use crate::picture::ids::NodeId;
use crate::picture::scene::{Body, Client, Edge, Node, Queue, Queued, Scene};

impl Show {
    /// Adds what is new, empty, and keeps what is about to go.
    pub(super) fn prepare(&mut self, snapshot: &Snapshot) {
        let (old, new) = (&self.scene, &snapshot.scene);
        let emptied = |node: &Node| {
            let body = match &node.body {
                Body::Queue(queue) => Body::Queue(Queue {
                    limit: queue.limit,
                    settings: queue.settings.clone(),
                    ..Queue::default()
                }),
                Body::Client(client) => Body::Client(Client {
                    total: client.total.map(|_| 0),
                    held: Vec::new(),
                    held_count: 0,
                    work: None,
                    ..client.clone()
                }),
                Body::Exchange(kind) => Body::Exchange(*kind),
            };
            Rc::new(Node {
                id: node.id.clone(),
                body,
                rate: None,
            })
        };
        let staying = new
            .nodes
            .iter()
            .map(|node| old.node(&node.id).cloned().unwrap_or_else(|| emptied(node)));
        let going = old
            .nodes
            .iter()
            .filter(|node| new.node(&node.id).is_none())
            .cloned();
        let is_going =
            |edge: &&Edge| new.node(&edge.id.from).is_none() || new.node(&edge.id.to).is_none();
        let edges = new
            .edges
            .iter()
            .chain(old.edges.iter().filter(is_going))
            .cloned();
        let scene = Scene::new(staying.chain(going).collect(), edges.collect());
        (self.scene, self.flows) = (scene.with_heap_of(old), Vec::new());
    }

    pub(super) fn settle(&mut self, snapshot: &Rc<Snapshot>) {
        let mut scene = snapshot.scene.clone();
        let (rates, flows) = if self.traffic.is_flow {
            self.traffic.rates(&scene)
        } else {
            Default::default()
        };
        for (index, node) in Rc::make_mut(&mut scene.nodes).iter_mut().enumerate() {
            let old = self.scene.node(&node.id);
            if let Some(&rate) = rates.get(index) {
                Rc::make_mut(node).rate = Some(rate);
            } else if let Some(Body::Client(was)) =
                old.filter(|old| old.rate.is_none()).map(|old| &old.body)
            {
                self.allow_for_flights(Rc::make_mut(node), was);
            }
            // An unchanged node is not drawn again.
            if let Some(old) = old.filter(|old| *old == &*node) {
                *node = old.clone();
            }
        }
        (self.scene, self.flows, self.shown) =
            (scene.with_heap_of(&self.scene), flows, snapshot.clone());
        self.tally.events += u64::from(self.traffic.is_flow);
    }

    /// A snapshot knows nothing of dots that have left early, or that have yet to arrive.
    fn allow_for_flights(&self, node: &mut Node, was: &Client) {
        let Body::Client(client) = &mut node.body else {
            return;
        };
        let mut arriving = 0;
        for Flight { plan, is_early, .. } in &self.flights {
            if *is_early && plan.message.is_some() && plan.legs[0].from.is(&node.id) {
                client.total = client.total.map(|total| total + 1);
            } else if plan.is_delivery && plan.legs[0].to.is(&node.id) {
                client
                    .held
                    .retain(|held| held.message != plan.token.message);
                arriving += 1;
            }
        }
        client.held_count = client.held_count.saturating_sub(arriving);
        if client.is_auto_ack {
            client.held = was
                .held
                .iter()
                .take(client.held_count as usize)
                .cloned()
                .collect();
        }
    }
}

pub(super) fn client<'a>(scene: &'a mut Scene, node: &NodeId) -> Option<&'a mut Client> {
    match scene.body_mut(node)? {
        Body::Client(client) => Some(client),
        _ => None,
    }
}

pub(super) fn change_client(client: &mut Client, op: &Op) {
    let Op::Release(message) = op else { return };
    if let Some(index) = client
        .held
        .iter()
        .position(|held| message.is_none_or(|message| held.message == message))
    {
        let released = client.held.remove(index);
        client.work.take_if(|(label, _)| *label == released.label);
    }
    client.held_count = client.held_count.saturating_sub(1);
}

pub(super) fn change_queue(queue: &mut Queue, op: &Op) {
    let take = |list: &mut Vec<Queued>, place: u64| {
        Some(list.remove(list.iter().position(|queued| queued.place == place)?))
    };
    let seat = |queue: &mut Queue, queued: Option<Queued>| {
        if let Some(queued) = queued {
            let is_ahead = |other: &Queued| {
                other.priority > queued.priority
                    || (other.priority == queued.priority && other.place < queued.place)
            };
            let index = queue.ready.partition_point(is_ahead);
            // Behind messages that are not listed, its own place is not in sight either.
            if index < queue.ready.len() || queue.ready.len() as u64 == queue.ready_count {
                queue.ready.insert(index, queued);
                queue.ready.truncate(MESSAGES_LISTED);
            }
        }
        queue.ready_count += 1;
    };
    match op {
        Op::Seat(queued) => seat(queue, Some(queued.clone())),
        Op::Lend(place) => {
            queue.unacked.extend(take(&mut queue.ready, *place));
            queue.ready_count = queue.ready_count.saturating_sub(1);
            queue.unacked_count += 1;
        }
        Op::TakeBack(place) => {
            let queued = take(&mut queue.unacked, *place);
            seat(
                queue,
                queued.map(|queued| Queued {
                    redelivered: true,
                    ..queued
                }),
            );
            queue.unacked_count = queue.unacked_count.saturating_sub(1);
        }
        Op::Unseat(place) => {
            let was_ready = take(&mut queue.unacked, *place).is_none()
                && (take(&mut queue.ready, *place).is_some()
                    || queue.unacked.len() as u64 == queue.unacked_count);
            let count = if was_ready {
                &mut queue.ready_count
            } else {
                &mut queue.unacked_count
            };
            *count = count.saturating_sub(1);
        }
        Op::Lose(messages, count) => {
            for list in [&mut queue.ready, &mut queue.unacked] {
                list.retain(|queued| !messages.contains(&queued.token.message));
            }
            queue.ready_count = (queue.ready_count + queue.unacked_count)
                .saturating_sub(*count + queue.unacked.len() as u64);
            queue.unacked_count = queue.unacked.len() as u64;
        }
        _ => {}
    }
}
