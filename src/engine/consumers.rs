//! Subscribing and cancelling.

use std::cmp::Reverse;
use std::rc::Rc;

use super::arguments::{Rule, invalid_argument, wrong_queue_type};
use super::event::{EventKind, Hold, Receiver, StopCause};
use super::ids::Millis;
use super::notice::Notice;
use super::refusal::Refusal;
use super::spec::Access;
use super::unacked::MAX_HOLDERS;
use super::{ChannelId, Engine, QueueId};
use crate::wire::{ReplyCode, Table, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ConsumerRef {
    pub channel: ChannelId,
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Turn {
    InRotation {
        since: u64,
    },
    /// Out of the rotation until what holds it lets go.
    Held(Hold),
    /// It only holds deliveries: it was cancelled, or it stands for `basic.get`.
    Gone,
}

#[derive(Clone, Debug)]
pub(super) struct Consumer {
    pub queue: QueueId,
    /// `None` for `basic.get`.
    pub tag: Option<Rc<str>>,
    pub serial: u64,
    pub auto_ack: bool,
    pub exclusive: bool,
    pub prefetch: u16,
    pub priority: i64,
    pub arguments: Table,
    pub ack_timeout: Millis,
    pub unacked: u64,
    pub turn: Turn,
}

impl Consumer {
    pub fn is_subscribed(&self) -> bool {
        self.turn != Turn::Gone
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.prefetch > 0 && self.unacked >= self.prefetch.into()
    }
}

#[derive(Default)]
pub(crate) struct ConsumeRequest<'a> {
    pub queue: &'a str,
    /// Empty to have one generated.
    pub tag: &'a str,
    pub auto_ack: bool,
    pub exclusive: bool,
    pub arguments: Table,
}

impl Engine {
    #[inline]
    pub(super) fn consumer(&self, at: ConsumerRef) -> &Consumer {
        &self.channels[at.channel].consumers[at.index]
    }

    #[inline]
    pub(super) fn consumer_mut(&mut self, at: ConsumerRef) -> &mut Consumer {
        &mut self.channels[at.channel].consumers[at.index]
    }

    pub(super) fn receiver(&self, at: ConsumerRef) -> Receiver {
        Receiver {
            channel: self.channels[at.channel].at,
            consumer: self.consumer(at).tag.as_deref().map(Into::into),
        }
    }

    /// Gives the consumer's tag.
    pub(crate) fn consume(
        &mut self,
        id: ChannelId,
        request: ConsumeRequest<'_>,
    ) -> Result<Rc<str>, Refusal> {
        let tag: Rc<str> = if request.tag.is_empty() {
            self.generate_name("amq.ctag-").into()
        } else {
            request.tag.into()
        };
        let channel = &self.channels[id];
        let is_for_replies = request.queue == super::direct_reply::REPLY_QUEUE;
        if channel.tags.contains_key(&tag)
            || channel
                .reply_consumer
                .as_ref()
                .is_some_and(|reply| reply.tag == tag && !is_for_replies)
        {
            return Err(Refusal::new(
                ReplyCode::NotAllowed,
                format!("attempt to reuse consumer tag '{tag}'"),
            ));
        }
        if is_for_replies {
            return self.start_reply_consumer(id, tag, request.auto_ack);
        }
        self.check_access(&channel.actor, Access::Read, "queue", request.queue)?;
        let queue_id = self.find_queue(&channel.actor, request.queue)?;
        self.check_consume(id, queue_id, &request)?;
        let at = self.add_holder(id, queue_id, Some(tag.clone()), request)?;
        self.channels[id].tags.insert(tag.clone(), at.index);
        self.consumer_count += 1;
        self.expose(queue_id);

        let Consumer {
            serial,
            priority,
            exclusive,
            prefetch,
            auto_ack,
            ..
        } = *self.consumer(at);
        self.consumer_mut(at).turn = Turn::Held(Hold::Standby);
        let queue = &mut self.queues[queue_id];
        queue.consumers.insert((serial, at));
        if exclusive && !queue.is_quorum() {
            queue.sole_consumer = Some(at);
        }
        let (vhost, name, single) = (
            queue.vhost,
            queue.name.clone(),
            queue.settings.single_active_consumer,
        );
        self.report(vhost, |engine| EventKind::ConsumerStarted {
            queue: name,
            consumer: engine.receiver(at),
            prefetch,
            auto_ack,
        });
        if single {
            let candidates = &mut self.queues[queue_id].candidates;
            candidates.insert((Reverse(priority), serial), at);
            self.choose_active_consumer(queue_id)
        } else {
            self.rejoin(at)
        }
        Ok(tag)
    }

    fn check_consume(
        &self,
        id: ChannelId,
        queue: QueueId,
        request: &ConsumeRequest<'_>,
    ) -> Result<(), Refusal> {
        let queue = &self.queues[queue];
        let resource = queue.spec.resource();
        if let Some(priority) = request.arguments.get("x-priority") {
            let checked = Rule::Integer.check(priority);
            checked.map_err(|term| invalid_argument("x-priority", resource, &term))?;
        }
        if request.arguments.get("x-stream-offset").is_some() {
            return Err(wrong_queue_type(
                "x-stream-offset",
                resource,
                queue.settings.queue_type,
            ));
        }
        if queue.is_quorum() && self.channels[id].shared_prefetch > 0 {
            return Err(Refusal::new(
                ReplyCode::NotImplemented,
                format!("{resource} does not support global qos"),
            ));
        }
        let in_use = if queue.settings.single_active_consumer {
            request.exclusive
        } else {
            queue.sole_consumer.is_some() || (request.exclusive && !queue.consumers.is_empty())
        };
        if in_use && !queue.is_quorum() {
            return Err(Refusal::new(
                ReplyCode::AccessRefused,
                format!("{resource} in exclusive use"),
            ));
        }
        Ok(())
    }

    pub(super) fn add_holder(
        &mut self,
        id: ChannelId,
        queue: QueueId,
        tag: Option<Rc<str>>,
        request: ConsumeRequest<'_>,
    ) -> Result<ConsumerRef, Refusal> {
        let channel = &mut self.channels[id];
        if channel.consumers.len() >= MAX_HOLDERS {
            let text = format!("reached maximum ({MAX_HOLDERS}) of consumers per channel");
            return Err(Refusal::new(ReplyCode::NotAllowed, text));
        }
        let ConsumeRequest {
            auto_ack,
            exclusive,
            arguments,
            ..
        } = request;
        let number = |name| arguments.get(name).and_then(Value::as_integer);
        let own_timeout = number("x-consumer-timeout").and_then(|timeout| timeout.try_into().ok());
        let timeout = own_timeout.or(self.queues[queue].settings.consumer_timeout);
        self.next_consumer += 1;
        let index = channel.consumers.insert(Consumer {
            queue,
            serial: self.next_consumer,
            auto_ack,
            exclusive,
            prefetch: if auto_ack || tag.is_none() {
                0
            } else {
                channel.prefetch
            },
            tag,
            priority: number("x-priority").unwrap_or(0),
            ack_timeout: timeout.unwrap_or(self.config.consumer_timeout),
            arguments,
            unacked: 0,
            turn: Turn::Gone,
        });
        Ok(ConsumerRef { channel: id, index })
    }

    /// After a crash, whatever is in a queue that has been read from counts as redelivered. That
    /// must be on disk before the first message goes out.
    pub(super) fn expose(&mut self, id: QueueId) {
        let queue = &mut self.queues[id];
        let durable = queue.spec.durable;
        if !std::mem::replace(&mut queue.exposed, true)
            && queue
                .lanes
                .iter()
                .filter(|&&(_, list)| self.store.expose(list))
                .count()
                > 0
        {
            self.await_sync();
        }
        self.await_definitions(durable);
    }

    /// The oldest consumer of the highest priority. Only a quorum queue lets it take over, once
    /// the active one has nothing unacked.
    pub(super) fn choose_active_consumer(&mut self, id: QueueId) {
        let queue = &self.queues[id];
        let is_taken = queue.sole_consumer.is_some() && !queue.is_quorum();
        if is_taken || !queue.settings.single_active_consumer {
            return;
        }
        let best = queue.candidates.values().next().copied();
        let Some(best) = best.filter(|&best| queue.sole_consumer != Some(best) && !queue.deleted)
        else {
            return;
        };
        if let Some(active) = queue.sole_consumer {
            self.leave_rotation(active, Turn::Held(Hold::Standby));
            if self.consumer(active).unacked > 0 {
                return;
            }
        }
        self.queues[id].sole_consumer = Some(best);
        self.report(self.queues[id].vhost, |engine| {
            EventKind::ConsumerActivated {
                queue: engine.queues[id].name.clone(),
                consumer: engine.receiver(best),
            }
        });
        self.rejoin(best);
    }

    /// An unknown tag is no mistake.
    pub(crate) fn cancel(&mut self, id: ChannelId, tag: &str) {
        let channel = &self.channels[id];
        if let Some(&index) = channel.tags.get(tag) {
            self.stop_consumer(ConsumerRef { channel: id, index }, StopCause::Cancelled);
        } else if channel
            .reply_consumer
            .as_ref()
            .is_some_and(|reply| &*reply.tag == tag)
        {
            self.stop_reply_consumer(id);
        }
    }

    pub(super) fn stop_consumer(&mut self, at: ConsumerRef, cause: StopCause) {
        self.leave_rotation(at, Turn::Gone);
        self.consumer_count -= 1;
        let Consumer {
            queue: id,
            serial,
            priority,
            unacked,
            ..
        } = *self.consumer(at);
        self.report(self.queues[id].vhost, |engine| EventKind::ConsumerStopped {
            queue: engine.queues[id].name.clone(),
            consumer: engine.receiver(at),
            cause,
        });
        let consumer = self
            .consumer(at)
            .tag
            .clone()
            .expect("only a get has no tag");
        let channel = &mut self.channels[at.channel];
        channel.tags.remove(&consumer);
        if unacked == 0 {
            channel.consumers.remove(at.index);
        }
        if cause == StopCause::QueueDeleted {
            self.notices.push(Notice::Cancelled {
                to: channel.at,
                consumer,
            });
        }
        let queue = &mut self.queues[id];
        queue.consumers.remove(&(serial, at));
        queue.candidates.remove(&(Reverse(priority), serial));
        queue.unsubscribed_holders += u64::from(unacked > 0);
        queue.sole_consumer.take_if(|sole| *sole == at);
        queue.last_used = self.now.monotonic;
        if queue.deleted || self.stopping || self.vhosts[queue.vhost].deleted {
            return;
        }
        if queue.consumers.is_empty() && queue.spec.auto_delete {
            return self.abandon_queue(id);
        }
        if queue.settings.single_active_consumer {
            self.choose_active_consumer(id);
            // One that was making way for this consumer carries on.
            let paused =
                |&sole: &ConsumerRef| self.consumer(sole).turn == Turn::Held(Hold::Standby);
            let queue = &self.queues[id];
            let is_best = |&sole: &ConsumerRef| {
                let priority = |at| self.consumer(at).priority;
                (queue.candidates.values().next()).is_none_or(|&at| priority(at) <= priority(sole))
            };
            if let Some(sole) = queue.sole_consumer.filter(paused).filter(is_best) {
                self.rejoin(sole);
            }
        }
        self.check_idle(id);
    }
}
