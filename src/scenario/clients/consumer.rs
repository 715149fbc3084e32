//! Receiving, working and settling.

use std::collections::VecDeque;
use std::rc::Rc;

use super::commands::Op;
use super::connection::{Client, Held};
use super::shared::{Shared, Timer, TimerKey};
use crate::engine::Millis;
use crate::scenario::entry::{HappeningKind, Parting, Seen};
use crate::scenario::language::{self, Action, Pick, Settle, Share, Table, Verdict, limits};
use crate::wire::Method;

/// How long a consumer that failed stays away.
const DOWNTIME: Millis = 1000;

#[derive(Clone, Debug)]
pub(super) struct Consumer {
    pub spec: Rc<language::Consumer>,
    queue: Rc<str>,
    pub channel: usize,
    /// No line has cancelled it.
    wanted: bool,
    pub active: bool,
    pub cancelled_by_broker: bool,
    pub inbox: VecDeque<Held>,
    pub job: Option<Job>,
}

#[derive(Clone, Debug)]
pub(super) struct Job {
    pub held: Held,
    pub timer: TimerKey,
    /// Its channel has closed, so it cannot be settled.
    pub orphaned: bool,
}

impl Consumer {
    pub fn pause(&mut self, shared: &mut Shared) {
        if let Some(job) = self.job.take() {
            shared.clear_timer(Some(job.timer));
            self.inbox.push_front(job.held);
        }
    }

    pub fn lose_channel(&mut self, shared: &mut Shared, lives_on: bool) {
        self.active = false;
        self.lose_deliveries();
        if !lives_on {
            self.pause(shared);
            self.inbox.clear();
        }
    }

    /// The broker has taken back what was unacked.
    fn lose_deliveries(&mut self) {
        self.job.iter_mut().for_each(|job| job.orphaned = true);
        if !self.spec.auto_ack {
            self.inbox.clear();
        }
    }
}

impl Client {
    pub fn add_consumer(
        &mut self,
        shared: &mut Shared,
        channel: usize,
        spec: &language::Consumer,
    ) -> Result<(), String> {
        let name: Rc<str> = spec.name.as_str().into();
        if let Some(old) = self.consumers.get_mut(&name) {
            if old.active {
                return Err(format!("{name} is consuming already; cancel it first"));
            }
            old.pause(shared);
        }
        let consumer = Consumer {
            spec: Rc::new(spec.clone()),
            queue: spec.queue.as_str().into(),
            channel,
            wanted: true,
            active: false,
            cancelled_by_broker: false,
            inbox: VecDeque::new(),
            job: None,
        };
        self.consumers.insert(name.clone(), consumer);
        self.start_consumer(shared, &name);
        Ok(())
    }

    pub fn start_consumer(&mut self, shared: &mut Shared, name: &Rc<str>) {
        let Some(consumer) = self
            .consumers
            .get_mut(name)
            .filter(|consumer| consumer.wanted && !consumer.active)
        else {
            return;
        };
        (consumer.active, consumer.cancelled_by_broker) = (true, false);
        let channel = consumer.channel;
        if let Some(count) = consumer.spec.prefetch {
            self.enqueue(
                shared,
                channel,
                name,
                Op::act(Action::Prefetch {
                    count,
                    global: false,
                }),
            );
        }
        self.enqueue(shared, channel, name, Op::Consume);
    }

    /// Stops a consumer or a producer for good. What a consumer holds stays with it.
    pub fn cancel(&mut self, shared: &mut Shared, name: &str) {
        if let Some(producer) = self.producers.get_mut(name) {
            producer.wanted = false;
            producer.stop(shared);
        }
        if let Some(consumer) = self.consumers.get_mut(name) {
            consumer.wanted = false;
            let channel = consumer.channel;
            if std::mem::take(&mut consumer.active) {
                self.enqueue(shared, channel, &name.into(), Op::Cancel);
            }
        }
    }

    pub fn on_cancel(&mut self, shared: &mut Shared, channel: usize, name: &str) {
        if let Some(consumer) = self.consumers.get_mut(name) {
            (consumer.active, consumer.cancelled_by_broker) = (false, true);
            self.tell(
                shared,
                Some(channel),
                &name.into(),
                HappeningKind::Cancelled,
            );
        }
    }

    /// Before `basic.recover`.
    pub fn forget_deliveries(&mut self, shared: &mut Shared, channel: usize) {
        self.channels[channel].unacked = Default::default();
        for consumer in self
            .consumers
            .values_mut()
            .filter(|consumer| consumer.channel == channel && !consumer.spec.auto_ack)
        {
            consumer.pause(shared);
            consumer.lose_deliveries();
        }
    }

    pub fn hold(&mut self, shared: &mut Shared, channel: usize, held: &Held, auto_ack: bool) {
        let Held {
            tag,
            actor,
            queue,
            message,
            ..
        } = held.clone();
        self.channels[channel].last_delivery = Some((tag, message.clone()));
        if !auto_ack {
            self.channels[channel].unacked.insert(tag, held.clone());
        }
        self.tell(
            shared,
            Some(channel),
            &actor,
            HappeningKind::Got {
                tag,
                queue,
                message,
            },
        );
    }

    pub fn on_delivery(
        &mut self,
        shared: &mut Shared,
        channel: usize,
        name: &str,
        tag: u64,
        message: Rc<Seen>,
    ) {
        let Some((name, consumer)) = self.consumers.get_key_value(name) else {
            return;
        };
        let held = Held {
            tag,
            actor: name.clone(),
            queue: consumer.queue.clone(),
            message,
            finished: false,
        };
        let (name, auto_ack) = (name.clone(), consumer.spec.auto_ack);
        self.hold(shared, channel, &held, auto_ack);
        if let Some(consumer) = self.consumers.get_mut(&name) {
            consumer.inbox.push_back(held);
        }
        self.work(shared, &name);
    }

    /// Takes up what is waiting, if the consumer is free.
    fn work(&mut self, shared: &mut Shared, name: &Rc<str>) {
        while let Some(consumer) = self
            .consumers
            .get_mut(name)
            .filter(|consumer| consumer.job.is_none() && !self.frozen)
        {
            let Some(held) = consumer.inbox.pop_front() else {
                return;
            };
            let (spec, channel) = (consumer.spec.clone(), consumer.channel);
            if !spec.auto_ack && self.channels[channel].unacked.get_mut(held.tag).is_none() {
                continue;
            }
            if spec.takes_ms == 0 {
                self.conclude(shared, &spec, channel, &held, false);
                continue;
            }
            let timer = shared.set_timer(spec.takes_ms, self.index, Timer::Work(name.clone()));
            let started = HappeningKind::WorkStarted {
                tag: held.tag,
                message: held.message.clone(),
                until_ms: timer.0,
            };
            consumer.job = Some(Job {
                held,
                timer,
                orphaned: false,
            });
            self.tell(shared, Some(channel), name, started);
        }
    }

    pub fn finish_work(&mut self, shared: &mut Shared, name: &Rc<str>) {
        let Some(consumer) = self.consumers.get_mut(name) else {
            return;
        };
        let (spec, channel) = (consumer.spec.clone(), consumer.channel);
        if let Some(job) = consumer.job.take() {
            self.conclude(shared, &spec, channel, &job.held, job.orphaned);
        }
        self.work(shared, name);
    }

    fn conclude(
        &mut self,
        shared: &mut Shared,
        spec: &language::Consumer,
        channel: usize,
        held: &Held,
        orphaned: bool,
    ) {
        let mut applies = |share: &Option<Share>| match share {
            Some(Share::Percent(percent)) => shared.roll() < *percent,
            Some(Share::Containing(text)) => held.message.body.contains(text),
            None => false,
        };
        if applies(&spec.fails) {
            self.tell(
                shared,
                Some(channel),
                &held.actor,
                HappeningKind::Failed {
                    message: held.message.clone(),
                },
            );
            self.hang_up(shared, Parting::Died);
            self.comeback = Some(shared.set_timer(DOWNTIME, self.index, Timer::Return));
            return;
        }
        let verdict = if applies(&spec.rejects) {
            Verdict::Reject
        } else if applies(&spec.requeues) {
            Verdict::Nack
        } else {
            Verdict::Ack
        };
        let reachable = !orphaned && self.channels[channel].open;
        if verdict == Verdict::Ack {
            self.finished(shared, channel, held);
            if let Some(held) = self.channels[channel].unacked.get_mut(held.tag) {
                held.finished |= !orphaned;
            }
            if let Some(reply) = spec
                .replies
                .as_ref()
                .filter(|_| reachable)
                .and_then(|template| reply(template, &held.message))
            {
                shared.record.ledger.sent(&reply);
                self.publish(shared, channel, &held.actor, Rc::new(reply), false);
            }
        }
        if reachable && !spec.auto_ack && !spec.manual {
            let settle = Settle {
                verdict,
                pick: Pick::Tag(held.tag),
                multiple: false,
                requeue: verdict == Verdict::Nack,
            };
            self.settle(shared, channel, &held.actor, held.tag, &settle);
        }
    }

    pub fn finished(&self, shared: &mut Shared, channel: usize, held: &Held) {
        shared.record.ledger.finished(&held.queue, &held.message, 1);
        self.tell(
            shared,
            Some(channel),
            &held.actor,
            HappeningKind::WorkFinished {
                tag: held.tag,
                message: held.message.clone(),
            },
        );
    }

    /// An `ack`, `nack` or `reject` line. With nothing unacked it settles the last delivery again,
    /// as a program with that mistake would.
    pub fn settle_picked(
        &mut self,
        shared: &mut Shared,
        channel: usize,
        actor: &Rc<str>,
        settle: &Settle,
    ) -> Result<(), String> {
        let own = self.consumers.contains_key(actor).then_some(&**actor);
        let last = self.channels[channel].last_delivery.as_ref();
        let tag = self.channels[channel]
            .pick(own, &settle.pick)
            .or(match &settle.pick {
                Pick::Tag(tag) => Some(*tag),
                Pick::Oldest => last.map(|(tag, _)| *tag),
                Pick::Body(body) => last
                    .filter(|(_, message)| message.body == *body)
                    .map(|(tag, _)| *tag),
            });
        let tag =
            tag.ok_or_else(|| format!("{actor} holds no such message to {}", settle.verdict))?;
        for held in self.settle(shared, channel, actor, tag, settle) {
            let Some(consumer) = self.consumers.get_mut(&held.actor) else {
                continue;
            };
            if let Some(job) = consumer
                .job
                .take_if(|job| !job.orphaned && job.held.tag == held.tag)
            {
                shared.clear_timer(Some(job.timer));
                self.work(shared, &held.actor);
            }
        }
        Ok(())
    }

    /// Returns the deliveries that it settled.
    fn settle(
        &mut self,
        shared: &mut Shared,
        channel: usize,
        actor: &Rc<str>,
        tag: u64,
        settle: &Settle,
    ) -> Vec<Held> {
        let &Settle {
            verdict,
            multiple,
            requeue,
            ..
        } = settle;
        let unacked = &mut self.channels[channel].unacked;
        let tags = match (multiple, tag) {
            (true, 0) => 0..=u64::MAX,
            (true, _) if unacked.get_mut(tag).is_some() => 0..=tag,
            _ => tag..=tag,
        };
        let mut settled = unacked.remove(tags);
        for held in &mut settled {
            match (
                verdict == Verdict::Ack,
                std::mem::replace(&mut held.finished, verdict == Verdict::Ack),
            ) {
                (true, false) => self.finished(shared, channel, held),
                (false, true) => {
                    shared
                        .record
                        .undo(&self.name, &held.actor, &held.queue, &held.message)
                }
                _ => {}
            }
        }
        if let Some(transaction) = &mut self.channels[channel].transaction {
            transaction.settled.extend_from_slice(&settled);
        }
        let method = match verdict {
            Verdict::Ack => Method::BasicAck {
                delivery_tag: tag,
                multiple,
            },
            Verdict::Nack => Method::BasicNack {
                delivery_tag: tag,
                multiple,
                requeue,
            },
            Verdict::Reject => Method::BasicReject {
                delivery_tag: tag,
                requeue,
            },
        };
        self.send(shared, Some(channel), &method);
        self.tell(
            shared,
            Some(channel),
            actor,
            HappeningKind::Settled {
                tag,
                verdict,
                multiple,
                requeue,
            },
        );
        settled
    }
}

fn reply(template: &str, request: &Seen) -> Option<Seen> {
    let key = request.properties.get("reply-to")?.as_text()?.to_owned();
    let most = limits::WRITTEN_BODY_BYTES / request.body.len().max(1);
    let body = template.replacen("{body}", &request.body, most.max(1));
    let correlation = request
        .properties
        .0
        .iter()
        .filter(|(name, _)| name == "correlation-id");
    Some(Seen {
        key,
        size: body.len() as u64,
        body,
        properties: Table(correlation.cloned().collect()),
        ..Seen::default()
    })
}
