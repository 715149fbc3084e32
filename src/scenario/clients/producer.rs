//! Publishing, once or at a rate, and hearing back.

use std::collections::VecDeque;
use std::rc::Rc;

use super::commands::{Command, Op};
use super::connection::{Client, Published, number};
use super::shared::{Shared, Timer, TimerKey};
use crate::engine::Millis;
use crate::scenario::convert::encode_properties;
use crate::scenario::entry::{HappeningKind, Seen};
use crate::scenario::language::{self, Action, Message, Value};
use crate::wire::{Method, write_content};

#[derive(Clone, Debug)]
pub(super) struct Producer {
    pub spec: Rc<language::Producer>,
    pub channel: usize,
    /// No line has cancelled it.
    pub wanted: bool,
    pub active: bool,
    pub sent: u64,
    timer: Option<TimerKey>,
    /// Unconfirmed when its channel closed, and to be sent again.
    pub in_doubt: VecDeque<Rc<Seen>>,
}

impl Producer {
    pub fn stop(&mut self, shared: &mut Shared) {
        self.active = false;
        shared.clear_timer(self.timer.take());
    }

    fn has_more(&self) -> bool {
        self.wanted
            && self
                .spec
                .times
                .map_or(self.spec.every_ms.is_some(), |times| self.sent < times)
    }

    /// How many messages its timer will send up to this moment, if nothing stops it.
    pub fn sends_due_by(&self, until: Millis) -> u64 {
        let (Some((next, _)), Some(every_ms)) = (self.timer, self.spec.every_ms) else {
            return 0;
        };
        let left = self.spec.times.map_or(u64::MAX, |times| times - self.sent);
        left.min(until.saturating_sub(next) / every_ms)
    }

    fn modes(&self) -> impl Iterator<Item = Op> + use<> {
        let modes = [
            self.spec.confirms.then_some(Action::Confirms),
            self.spec.transaction.map(|_| Action::Transaction),
        ];
        modes.into_iter().flatten().map(Op::act)
    }
}

/// The `nth` message of a line.
pub(super) fn numbered(exchange: &str, key: &str, message: &Message, nth: u64) -> Rc<Seen> {
    let fill = |text: &str| text.replace("{n}", &nth.to_string());
    let mut properties = message.properties.clone();
    for (name, value) in &mut properties.0 {
        if let ("message-id" | "correlation-id", Value::Text(text)) = (name.as_str(), value) {
            *text = fill(text);
        }
    }
    let body = fill(&message.body);
    Rc::new(Seen {
        exchange: exchange.to_owned(),
        key: key.to_owned(),
        size: message.size.unwrap_or(0).max(body.len() as u64),
        body: body.trim_end_matches(' ').to_owned(),
        redelivered: false,
        properties,
    })
}

impl Client {
    pub fn add_producer(&mut self, shared: &mut Shared, channel: usize, spec: &language::Producer) {
        let name: Rc<str> = spec.name.as_str().into();
        let spec = Rc::new(spec.clone());
        let producer = Producer {
            spec,
            channel,
            wanted: true,
            active: false,
            sent: 0,
            timer: None,
            in_doubt: VecDeque::new(),
        };
        if self.channels[channel].open {
            producer
                .modes()
                .for_each(|op| self.enqueue(shared, channel, &name, op));
        }
        if let Some(mut old) = self.producers.insert(name.clone(), producer) {
            old.stop(shared);
        }
        self.start_producer(shared, &name);
    }

    /// A channel that has just opened gets the modes that its producers asked for.
    pub fn restore_modes(&mut self, channel: usize) {
        for (name, producer) in self
            .producers
            .iter()
            .filter(|(_, producer)| producer.channel == channel)
        {
            producer.modes().for_each(|op| {
                self.todo.push_front(Command {
                    channel,
                    actor: name.clone(),
                    op,
                })
            });
        }
    }

    pub fn start_producer(&mut self, shared: &mut Shared, name: &Rc<str>) {
        if let Some(producer) = self
            .producers
            .get_mut(name)
            .filter(|producer| producer.wanted && !producer.active)
        {
            producer.active = true;
            self.produce(shared, name);
        }
    }

    pub fn produce(&mut self, shared: &mut Shared, name: &Rc<str>) {
        if let Some(producer) = self.producers.get_mut(name) {
            producer.timer = None;
            let channel = producer.channel;
            self.enqueue(shared, channel, name, Op::Produce);
        }
    }

    /// Sends one message, and arranges for the next.
    pub fn send_due(&mut self, shared: &mut Shared, command: &Command) {
        let Command { channel, actor, .. } = command;
        let Some(producer) = self
            .producers
            .get_mut(actor)
            .filter(|producer| producer.timer.is_none())
        else {
            return;
        };
        let spec = producer.spec.clone();
        if let Some(message) = producer.in_doubt.pop_front() {
            self.todo.push_front(command.clone());
            return self.publish(shared, *channel, actor, message, spec.message.mandatory);
        }
        if !producer.has_more() {
            return;
        }
        let key = spec
            .keys
            .get((producer.sent % spec.keys.len().max(1) as u64) as usize)
            .map_or("", String::as_str);
        producer.sent += 1;
        let message = numbered(&spec.exchange, key, &spec.message, producer.sent);
        match spec.every_ms {
            _ if !producer.has_more() => {}
            Some(ms) => {
                producer.timer =
                    Some(shared.set_timer(ms, self.index, Timer::Produce(actor.clone())))
            }
            None => self.todo.push_front(command.clone()),
        }
        if spec
            .transaction
            .is_some_and(|batch| producer.sent.is_multiple_of(batch) || !producer.has_more())
        {
            self.todo.push_front(Command {
                op: Op::act(Action::Commit),
                ..command.clone()
            });
        }
        shared.record.ledger.sent(&message);
        self.publish(shared, *channel, actor, message, spec.message.mandatory);
    }

    pub fn publish(
        &mut self,
        shared: &mut Shared,
        index: usize,
        actor: &Rc<str>,
        message: Rc<Seen>,
        mandatory: bool,
    ) {
        let (exchange, key) = (
            shared.naming.exchange(&message.exchange),
            shared.naming.key(&message.exchange, &message.key),
        );
        let properties = encode_properties(&shared.naming.properties(&message));
        let frame_max = self.link.as_ref().map_or(usize::MAX, |link| link.frame_max);
        let method = Method::BasicPublish {
            exchange: exchange.as_bytes(),
            routing_key: key.as_bytes(),
            mandatory,
            immediate: false,
        };
        self.send(shared, Some(index), &method);
        self.write(shared, |out| {
            write_content(
                out,
                number(index),
                &properties,
                &message.padded_body(),
                frame_max,
            )
        });

        let channel = &mut self.channels[index];
        channel.last_publisher = Some(actor.clone());
        if let Some(sequence) = &mut channel.sequence {
            *sequence += 1;
            channel.unconfirmed.insert(
                *sequence,
                Published {
                    actor: actor.clone(),
                    message: message.clone(),
                },
            );
        } else if let Some(transaction) = &mut channel.transaction {
            transaction.published.push(message.clone());
        } else {
            shared.record.ledger.trusted(&message, 1);
        }
        self.tell(shared, Some(index), actor, HappeningKind::Sent { message });
    }

    pub fn on_confirm(
        &mut self,
        shared: &mut Shared,
        channel: usize,
        sequence: u64,
        multiple: bool,
        acked: bool,
    ) {
        let first = if multiple { 0 } else { sequence };
        let answered = self.channels[channel].unconfirmed.remove(first..=sequence);
        for Published { actor, message } in answered {
            shared.record.ledger.trusted(&message, acked.into());
            let kind = if acked {
                HappeningKind::Confirmed { message }
            } else {
                HappeningKind::Nacked { message }
            };
            self.tell(shared, Some(channel), &actor, kind);
        }
    }
}
