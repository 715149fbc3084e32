//! A client that does random things on one channel, and tells the model what it sends and sees.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fastrand::Rng;
use warren::engine::{ConnectionId, Millis};
use warren::wire::{Method, Properties};

use super::model::{Copy, Key, Known, Model, Whole, body};
use super::topology::{FANOUT, Queue, Spare, TTL};
use crate::amqp::{Frames, Reply};
use crate::machine::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Plain,
    Confirms,
    Transactions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ack,
    Reject,
    Requeue,
}

#[derive(Clone, Copy, Debug)]
struct Delivery {
    tag: u64,
    key: Key,
    from: Queue,
}

/// What a reply that is still to come will mean.
#[derive(Debug)]
enum Awaited {
    /// A commit that the broker is still making, in slices.
    LateCommit(Whole),
    Commit(Whole),
    Emptied(Vec<Key>),
    /// A purge that the broker could not do at once.
    LatePurge(Queue),
    Get {
        from: Queue,
        auto_ack: bool,
    },
    Cancel(Queue),
    Spare {
        spare: Spare,
        change: u32,
    },
}

/// What a client acts on.
pub struct Scene<'a> {
    pub machine: &'a mut Machine,
    pub model: &'a mut Model,
    pub random: &'a mut Rng,
    /// How many changes of each spare definition have been asked for.
    pub spare_changes: &'a mut [u32; 3],
}

/// How a run's messages are made.
pub struct Traffic {
    pub queues: Vec<Queue>,
    pub transient_percent: u32,
    pub fanout_percent: u32,
    pub max_size: usize,
    pub published: u32,
}

#[derive(Debug)]
pub struct Client {
    pub id: ConnectionId,
    name: u32,
    mode: Mode,
    /// Published, and perhaps still waiting in the broker's input.
    unhandled: Vec<Key>,
    unconfirmed: VecDeque<Vec<Key>>,
    confirmed: u64,
    uncommitted: Vec<Key>,
    uncommitted_answers: Vec<(Delivery, Verdict)>,
    /// With whether the consumer auto-acks.
    consumers: BTreeMap<Queue, bool>,
    /// It may hold messages of these queues.
    pub reads: BTreeSet<Queue>,
    held: Vec<Delivery>,
    last_fresh: BTreeMap<Queue, Key>,
    awaited: Option<Awaited>,
}

impl Client {
    pub fn connect(machine: &mut Machine, name: u32, mode: Mode) -> Self {
        let id = machine.connect(match mode {
            Mode::Plain => Frames::hello(),
            Mode::Confirms => Frames::hello().confirms(),
            Mode::Transactions => Frames::hello().method(Method::TxSelect {}),
        });
        Self {
            id,
            name,
            mode,
            unhandled: Vec::new(),
            unconfirmed: VecDeque::new(),
            confirmed: 0,
            uncommitted: Vec::new(),
            uncommitted_answers: Vec::new(),
            consumers: BTreeMap::new(),
            reads: BTreeSet::new(),
            held: Vec::new(),
            last_fresh: BTreeMap::new(),
            awaited: None,
        }
    }

    /// It sends only when the broker has handled all that it sent before, so the model knows that
    /// an ack or a delete happens at once.
    pub fn can_send(&mut self, machine: &Machine, model: &mut Model) -> bool {
        let handled = machine.broker.wants_bytes(self.id);
        if handled {
            for key in self.unhandled.drain(..) {
                let copy = model.copy(key);
                copy.stored_by.get_or_insert(machine.now.monotonic);
                if key.1 != Queue::Full {
                    copy.stored.replace(Known::Maybe, Known::Done);
                }
            }
        }
        handled && self.awaited.is_none()
    }

    pub fn is_owed_nothing(&self) -> bool {
        self.awaited.is_none() && self.unconfirmed.is_empty() && self.unhandled.is_empty()
    }

    pub fn publish(&mut self, scene: &mut Scene<'_>, traffic: &mut Traffic) {
        let random = &mut *scene.random;
        let queue = *random.choice(&traffic.queues).unwrap();
        // A queue that refuses would end the transaction's channel.
        if queue.refuses() && self.mode == Mode::Transactions {
            return;
        }
        let (exchange, targets) = if random.u32(..100) < traffic.fanout_percent {
            (FANOUT, &Queue::FANNED_OUT[..])
        } else {
            ("", &[queue][..])
        };
        let mut frames = Frames::new();
        let mut keys = Vec::new();
        for _ in 0..*random.choice(&[1, 1, 1, 2, 3, 12]).unwrap() {
            traffic.published += 1;
            let number = traffic.published;
            // Dead-lettering would make a quorum queue's transient message transient again.
            let persistent =
                queue == Queue::Counted || random.u32(..100) >= traffic.transient_percent;
            let own_ttl =
                (targets == [Queue::Retry] && random.bool()).then(|| random.u64(..2 * TTL));
            let (priority, size) = (random.u8(..7), random.usize(..=traffic.max_size));
            let expiration = own_ttl.map(|ttl| ttl.to_string());
            let properties = Properties {
                delivery_mode: Some(1 + u8::from(persistent)),
                priority: Some(priority),
                expiration: expiration.as_deref().map(str::as_bytes),
                ..Properties::default()
            };
            frames = frames.publish(exchange, queue.name(), properties, &body(number, size));
            let copies: Vec<Key> = targets.iter().map(|&target| (number, target)).collect();
            for &key in &copies {
                let copy = Copy {
                    publisher: self.name,
                    priority,
                    size,
                    ttl: own_ttl.or((key.1 == Queue::Delay).then_some(TTL)),
                    sent_at: scene.machine.now.monotonic,
                    kept: key.1.keeps(persistent),
                    stored: if self.mode == Mode::Transactions {
                        Known::No
                    } else {
                        Known::Maybe
                    },
                    ..Copy::default()
                };
                scene.model.copies.insert(key, copy);
            }
            keys.extend(&copies);
            if self.mode == Mode::Confirms {
                self.unconfirmed.push_back(copies.clone());
            }
            scene.model.wholes.push(Whole {
                stored: copies,
                ..Whole::default()
            });
        }
        match self.mode {
            Mode::Transactions => self.uncommitted.extend(keys),
            _ => self.unhandled = keys,
        }
        scene.machine.send(self.id, frames);
    }

    fn start_reading(&mut self, model: &mut Model, queue: Queue) {
        model.ever_read[queue as usize] = true;
        self.reads.insert(queue);
    }

    /// Starts a consumer on the queue, or cancels the one that it has.
    pub fn consume(&mut self, scene: &mut Scene<'_>, queue: Queue, auto_ack: bool) {
        let frames = if self.consumers.contains_key(&queue) {
            self.awaited = Some(Awaited::Cancel(queue));
            Frames::new().method(Method::BasicCancel {
                consumer_tag: queue.name(),
                no_wait: false,
            })
        } else {
            self.start_reading(scene.model, queue);
            self.consumers.insert(queue, auto_ack);
            let prefetch = *scene.random.choice(&[0, 1, 2, 5, 20]).unwrap();
            Frames::new()
                .prefetch(prefetch)
                .consume(queue.name(), auto_ack)
        };
        scene.machine.send(self.id, frames);
    }

    pub fn get(&mut self, scene: &mut Scene<'_>, from: Queue, auto_ack: bool) {
        self.start_reading(scene.model, from);
        self.awaited = Some(Awaited::Get { from, auto_ack });
        let get = Method::BasicGet {
            queue: from.name(),
            no_ack: auto_ack,
        };
        scene.machine.send(self.id, Frames::new().method(get));
    }

    pub fn answer(&mut self, scene: &mut Scene<'_>, verdict: Verdict) {
        if self.held.is_empty() {
            return;
        }
        let (last, multiple) = (scene.random.usize(..self.held.len()), scene.random.bool());
        let delivery_tag = self.held[last].tag;
        for delivery in self.held.drain(if multiple { 0 } else { last }..=last) {
            if self.mode == Mode::Transactions {
                self.uncommitted_answers.push((delivery, verdict));
            } else {
                settle(
                    scene.model,
                    delivery,
                    verdict,
                    Known::Done,
                    &mut Whole::default(),
                );
            }
        }
        let frames = match verdict {
            Verdict::Ack => Frames::new().ack(delivery_tag, multiple),
            _ => Frames::new().method(Method::BasicNack {
                delivery_tag,
                multiple,
                requeue: verdict == Verdict::Requeue,
            }),
        };
        scene.machine.send(self.id, frames);
    }

    pub fn end_transaction(&mut self, scene: &mut Scene<'_>) {
        if self.mode != Mode::Transactions {
            return;
        }
        if scene.random.u32(..6) == 0 {
            self.uncommitted.clear();
            self.held.extend(
                self.uncommitted_answers
                    .drain(..)
                    .map(|(delivery, _)| delivery),
            );
            self.held.sort_by_key(|delivery| delivery.tag);
            return scene
                .machine
                .send(self.id, Frames::new().method(Method::TxRollback {}));
        }
        let mut whole = Whole {
            stored: std::mem::take(&mut self.uncommitted),
            ..Whole::default()
        };
        for &key in &whole.stored {
            let copy = scene.model.copy(key);
            (copy.stored, copy.sent_at) = (Known::Maybe, scene.machine.now.monotonic);
        }
        for (delivery, verdict) in self.uncommitted_answers.drain(..) {
            settle(scene.model, delivery, verdict, Known::Maybe, &mut whole);
        }
        scene.model.wholes.push(whole.clone());
        self.awaited = Some(Awaited::LateCommit(whole));
        let commit = Frames::new().method(Method::TxCommit {});
        scene.machine.send(self.id, commit);
    }

    /// Tells the model of a commit as soon as the broker has made it.
    pub fn notice_commit(&mut self, machine: &Machine, model: &mut Model) {
        if let Some(Awaited::LateCommit(whole)) = &self.awaited
            && machine.broker.wants_bytes(self.id)
        {
            for &key in &whole.stored {
                model.copy(key).stored_by = Some(machine.now.monotonic);
            }
            model.raise(whole, Known::Done);
            self.awaited = Some(Awaited::Commit(whole.clone()));
        }
    }

    /// A purge spares what is unacked, so only that of a queue which nobody reads is exact.
    pub fn purge(&mut self, scene: &mut Scene<'_>, queue: Queue, unread: bool) {
        let purge = Method::QueuePurge {
            queue: queue.name(),
            no_wait: false,
        };
        scene.machine.send(self.id, Frames::new().method(purge));
        scene.model.may_empty(queue);
        self.awaited = Some(match scene.machine.broker.wants_bytes(self.id) {
            false => Awaited::LatePurge(queue),
            true if unread => Awaited::Emptied(scene.model.empty(queue)),
            true => Awaited::Emptied(Vec::new()),
        });
    }

    /// Deletes the queue and declares it again.
    pub fn replace(&mut self, scene: &mut Scene<'_>, queue: Queue) {
        self.awaited = Some(Awaited::Emptied(scene.model.empty(queue)));
        let frames = queue.declare(Frames::new().delete_queue(queue.name()));
        // Its answer marks the end of the others.
        scene
            .machine
            .send(self.id, frames.method(Method::ChannelFlow { active: true }));
    }

    pub fn change_spare(&mut self, scene: &mut Scene<'_>) {
        let (spare, exists) = (
            *scene.random.choice(&Spare::ALL).unwrap(),
            scene.random.bool(),
        );
        scene.model.spares[spare as usize] = (exists, Known::Done);
        scene.spare_changes[spare as usize] += 1;
        self.awaited = Some(Awaited::Spare {
            spare,
            change: scene.spare_changes[spare as usize],
        });
        scene.machine.send(self.id, spare.change(exists));
    }

    /// Gives whether there was anything to read.
    pub fn read(&mut self, scene: &mut Scene<'_>, most: usize) -> bool {
        let replies = scene.machine.read(self.id, most);
        replies
            .iter()
            .for_each(|reply| self.understand(scene, reply));
        !replies.is_empty()
    }

    fn understand(&mut self, scene: &mut Scene<'_>, reply: &Reply) {
        let (model, now) = (&mut *scene.model, scene.machine.now.monotonic);
        match (reply.method(), &self.awaited) {
            (Method::BasicAck { delivery_tag, .. }, _) => {
                return self.confirm(model, delivery_tag, true);
            }
            (Method::BasicNack { delivery_tag, .. }, _) => {
                return self.confirm(model, delivery_tag, false);
            }
            (Method::BasicDeliver { consumer_tag, .. }, _) => {
                let from = Queue::named(consumer_tag);
                return self.receive(model, reply, from, self.consumers[&from], now);
            }
            (Method::BasicCancel { consumer_tag, .. }, _) => {
                self.consumers
                    .remove(&Queue::named(consumer_tag.as_bytes()));
                return;
            }
            (
                Method::ChannelClose { reply_text, .. }
                | Method::ConnectionClose { reply_text, .. },
                _,
            ) => {
                let stopping =
                    scene.machine.broker.failure().is_some() || reply_text.contains("shutdown");
                return assert!(stopping, "refused: {reply_text}");
            }
            (Method::BasicGetOk { .. }, &Some(Awaited::Get { from, auto_ack })) => {
                self.receive(model, reply, from, auto_ack, now);
            }
            (Method::BasicGetEmpty {}, _) => {}
            (Method::BasicCancelOk { .. }, Some(Awaited::Cancel(queue))) => {
                self.consumers.remove(queue);
            }
            (Method::TxCommitOk {}, Some(Awaited::Commit(whole))) => {
                model.raise(whole, Known::Synced)
            }
            (Method::QueuePurgeOk { .. }, &Some(Awaited::LatePurge(queue))) => {
                model.may_empty(queue)
            }
            (
                Method::QueuePurgeOk { .. } | Method::ChannelFlowOk { .. },
                Some(Awaited::Emptied(keys)),
            ) => {
                keys.iter()
                    .for_each(|&key| model.copy(key).left = Known::Synced);
            }
            (
                Method::QueueDeclareOk { .. }
                | Method::QueueDeleteOk { .. }
                | Method::ExchangeDeclareOk {}
                | Method::ExchangeDeleteOk {}
                | Method::QueueBindOk {}
                | Method::QueueUnbindOk {},
                &Some(Awaited::Spare { spare, change }),
            ) => {
                if change == scene.spare_changes[spare as usize] {
                    model.spares[spare as usize].1 = Known::Synced;
                }
            }
            _ => return,
        }
        self.awaited = None;
    }

    fn confirm(&mut self, model: &mut Model, up_to: u64, ack: bool) {
        let count = up_to - std::mem::replace(&mut self.confirmed, up_to);
        for key in self.unconfirmed.drain(..count as usize).flatten() {
            assert!(ack || key.1.refuses(), "{key:?} was nacked");
            let copy = model.copy(key);
            copy.stored = if ack || key.1 == Queue::Strict {
                Known::Synced
            } else {
                Known::No
            };
        }
    }

    fn receive(
        &mut self,
        model: &mut Model,
        reply: &Reply,
        from: Queue,
        auto_ack: bool,
        now: Millis,
    ) {
        let (tag, redelivered) = reply.delivery().unwrap();
        let key = model.deliver(from, reply, now);
        if !redelivered
            && from != Queue::Dead
            && let Some(earlier) = self.last_fresh.insert(from, key)
        {
            assert!(
                !model.is_out_of_order(earlier, key),
                "{earlier:?} came before {key:?}"
            );
        }
        let delivery = Delivery { tag, key, from };
        if auto_ack {
            settle(
                model,
                delivery,
                Verdict::Ack,
                Known::Done,
                &mut Whole::default(),
            );
        } else {
            self.held.push(delivery);
        }
    }

    /// The connection is gone, with whatever it had not read.
    pub fn end(self, model: &mut Model) {
        let answered = self
            .uncommitted_answers
            .iter()
            .map(|(delivery, _)| delivery);
        for delivery in self.held.iter().chain(answered) {
            model.copy(delivery.key).held = false;
        }
        if let Some(
            Awaited::LatePurge(queue)
            | Awaited::Get {
                from: queue,
                auto_ack: true,
            },
        ) = self.awaited
        {
            model.may_empty(queue);
        }
        for (&queue, _) in self.consumers.iter().filter(|(_, auto_ack)| **auto_ack) {
            model.may_empty(queue);
        }
    }
}

fn settle(
    model: &mut Model,
    Delivery { key, from, .. }: Delivery,
    verdict: Verdict,
    known: Known,
    whole: &mut Whole,
) {
    let copy = model.copy(key);
    copy.held = false;
    match verdict {
        Verdict::Requeue => {}
        Verdict::Reject if from.dead_letters() => {
            copy.rejected = true;
            copy.left.raise(known);
            whole.left.push(key);
        }
        Verdict::Ack | Verdict::Reject => {
            copy.removed = known;
            whole.removed.push(key);
        }
    }
}
