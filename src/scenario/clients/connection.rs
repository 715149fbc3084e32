//! One client: its connection and channels, and how they begin and end.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::commands::{Command, Op};
use super::consumer::Consumer;
use super::numbered::Numbered;
use super::producer::Producer;
use super::replies::Incoming;
use super::shared::{Io, LinkId, Shared, TimerKey};
use crate::scenario::entry::{Happening, HappeningKind, Parting, Seen};
use crate::scenario::language::{self, Pick, limits};
use crate::wire::{Method, PROTOCOL_HEADER};

#[derive(Clone, Debug)]
pub(super) struct Client {
    pub index: usize,
    pub name: Rc<str>,
    pub vhost: Rc<str>,
    /// From its `client` line, if it has one.
    pub login: Option<Rc<language::Client>>,
    pub link: Option<Link>,
    pub frozen: bool,
    /// How its last connection ended.
    parting: Option<Parting>,
    pub comeback: Option<TimerKey>,
    /// A channel's number is its index plus one.
    pub channels: Vec<Channel>,
    /// Done in order, each after the answer to the one before, as in a blocking client.
    pub todo: VecDeque<Command>,
    pub consumers: BTreeMap<Rc<str>, Consumer>,
    pub producers: BTreeMap<Rc<str>, Producer>,
}

#[derive(Clone, Debug)]
pub(super) struct Link {
    pub id: LinkId,
    pub open: bool,
    pub frame_max: usize,
    pub unread: Vec<u8>,
    pub awaited: Option<Awaited>,
}

#[derive(Clone, Debug)]
pub(super) enum Awaited {
    /// The connection or a channel is opening.
    Opening,
    Answer(Command),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Channel {
    pub name: Rc<str>,
    pub open: bool,
    /// The reply code and text that last closed it, until it opens again.
    pub refusal: Option<(u16, String)>,
    /// It has sent something since the broker last answered on it.
    pub unanswered: bool,
    pub incoming: Option<Incoming>,
    /// In confirm mode, the number of the last publish.
    pub sequence: Option<u64>,
    pub unconfirmed: Numbered<Published>,
    pub transaction: Option<Transaction>,
    pub unacked: Numbered<Held>,
    pub last_delivery: Option<(u64, Rc<Seen>)>,
    /// Who is told of a returned message.
    pub last_publisher: Option<Rc<str>>,
}

/// A delivery in a client's hands.
#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    pub tag: u64,
    pub actor: Rc<str>,
    pub queue: Rc<str>,
    pub message: Rc<Seen>,
    /// The work on it is done.
    pub finished: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Published {
    pub actor: Rc<str>,
    pub message: Rc<Seen>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Transaction {
    pub published: Vec<Rc<Seen>>,
    /// Unacked again after a rollback.
    pub settled: Vec<Held>,
}

impl Channel {
    /// Gives the transaction that a commit or a rollback has ended. The next begins at once.
    pub fn end_transaction(&mut self) -> Transaction {
        std::mem::take(self.transaction.get_or_insert_default())
    }

    /// The tag of an unacked delivery: one of `actor`'s, if given.
    pub fn pick(&self, actor: Option<&str>, pick: &Pick) -> Option<u64> {
        let mut own = self
            .unacked
            .values()
            .filter(|held| actor.is_none_or(|actor| *held.actor == *actor));
        match pick {
            Pick::Oldest => own.next(),
            Pick::Body(body) => own.find(|held| held.message.body == *body),
            Pick::Tag(tag) => return (*tag <= self.last_delivery.as_ref()?.0).then_some(*tag),
        }
        .map(|held| held.tag)
    }
}

pub(super) fn number(channel: usize) -> u16 {
    channel as u16 + 1
}

impl Client {
    pub fn new(index: usize, name: Rc<str>, vhost: &str) -> Self {
        Self {
            index,
            name,
            vhost: vhost.into(),
            login: None,
            link: None,
            frozen: false,
            parting: None,
            comeback: None,
            channels: Vec::new(),
            todo: VecDeque::new(),
            consumers: BTreeMap::new(),
            producers: BTreeMap::new(),
        }
    }

    pub fn is_connected(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.open)
    }

    /// Finds or adds a channel.
    pub fn channel_named(&mut self, name: &str) -> Result<usize, String> {
        if let Some(index) = self
            .channels
            .iter()
            .position(|channel| *channel.name == *name)
        {
            return Ok(index);
        }
        if self.channels.len() == limits::CHANNELS {
            return Err(format!(
                "a client may have {} channels at most",
                limits::CHANNELS
            ));
        }
        self.channels.push(Channel {
            name: name.into(),
            ..Channel::default()
        });
        Ok(self.channels.len() - 1)
    }

    pub fn tell(
        &self,
        shared: &mut Shared,
        channel: Option<usize>,
        actor: &Rc<str>,
        kind: HappeningKind,
    ) {
        shared.tell(Happening {
            client: self.name.clone(),
            channel: channel.map_or(0, number),
            actor: actor.clone(),
            kind,
        });
    }

    pub fn write(&self, shared: &mut Shared, fill: impl FnOnce(&mut Vec<u8>)) {
        let Some(link) = self.link.as_ref().filter(|_| !self.frozen) else {
            return;
        };
        if let Some((_, Io::Write(bytes))) = shared.io.back_mut().filter(|(id, _)| *id == link.id) {
            return fill(bytes);
        }
        let mut bytes = Vec::new();
        fill(&mut bytes);
        shared.io.push_back((link.id, Io::Write(bytes)));
    }

    pub fn send(&mut self, shared: &mut Shared, channel: Option<usize>, method: &Method<'_>) {
        if let Some(channel) = channel {
            self.channels[channel].unanswered = true;
        }
        self.write(shared, |out| method.write(channel.map_or(0, number), out));
    }

    pub fn log_in(&mut self, shared: &mut Shared, login: &language::Client) -> Result<(), String> {
        if self.link.is_some() {
            return Err(format!(
                "{} is connected already; close it first",
                self.name
            ));
        }
        self.login = Some(Rc::new(login.clone()));
        self.connect(shared);
        Ok(())
    }

    pub fn connect(&mut self, shared: &mut Shared) {
        if self.link.is_some() {
            return;
        }
        let id = LinkId {
            client: self.index,
            serial: shared.next_serial(),
        };
        self.link = Some(Link {
            id,
            open: false,
            frame_max: 4096,
            unread: Vec::new(),
            awaited: Some(Awaited::Opening),
        });
        self.frozen = false;
        self.parting = None;
        shared.io.push_back((id, Io::Open));
        self.write(shared, |out| out.extend_from_slice(PROTOCOL_HEADER));
    }

    /// Connects if need be, and starts the consumers and producers that nobody has cancelled.
    pub fn resume(&mut self, shared: &mut Shared) {
        if self.frozen {
            self.hang_up(shared, Parting::Died);
        }
        shared.clear_timer(self.comeback.take());
        self.connect(shared);
        for name in self.consumers.keys().cloned().collect::<Vec<_>>() {
            self.start_consumer(shared, &name);
        }
        for name in self.producers.keys().cloned().collect::<Vec<_>>() {
            self.start_producer(shared, &name);
        }
    }

    pub fn wants_to_return(&self) -> bool {
        let lasting =
            self.login.is_some() || !self.consumers.is_empty() || !self.producers.is_empty();
        lasting && !self.frozen && self.parting == Some(Parting::Lost)
    }

    pub fn freeze(&mut self, shared: &mut Shared) {
        self.frozen = true;
        self.consumers
            .values_mut()
            .for_each(|consumer| consumer.pause(shared));
        self.producers
            .values_mut()
            .for_each(|producer| producer.stop(shared));
    }

    /// Closes the named channel, or the connection, politely.
    pub fn close(&mut self, shared: &mut Shared, channel: Option<&str>) {
        let name = self.name.clone();
        let open = |channel: &str| {
            self.channels
                .iter()
                .position(|it| it.open && *it.name == *channel)
        };
        match channel.map(open) {
            Some(Some(channel)) => self.enqueue(shared, channel, &name, Op::CloseChannel),
            None if self.link.is_some() => self.enqueue(shared, 0, &name, Op::CloseConnection),
            _ => shared.clear_timer(self.comeback.take()),
        }
    }

    /// Forgets all that lived on a channel. A client that `lives_on` still finishes its work in hand.
    pub fn channel_ended(
        &mut self,
        shared: &mut Shared,
        index: usize,
        refusal: Option<(u16, String)>,
        lives_on: bool,
    ) {
        let name = self.channels[index].name.clone();
        let mut ended = std::mem::replace(
            &mut self.channels[index],
            Channel {
                name,
                refusal,
                ..Channel::default()
            },
        );
        self.todo
            .retain(|command| command.channel != index || !command.op.needs_channel());
        for consumer in self
            .consumers
            .values_mut()
            .filter(|consumer| consumer.channel == index)
        {
            consumer.lose_channel(shared, lives_on);
        }
        for producer in self
            .producers
            .values_mut()
            .filter(|producer| producer.channel == index)
        {
            producer.stop(shared);
        }
        for Published { actor, message } in ended.unconfirmed.remove(0..=u64::MAX) {
            if let Some(producer) = self
                .producers
                .get_mut(&actor)
                .filter(|producer| producer.spec.resends)
            {
                producer.in_doubt.push_back(message);
            }
        }
    }

    pub fn hang_up(&mut self, shared: &mut Shared, cause: Parting) {
        shared.clear_timer(self.comeback.take());
        self.parting = Some(cause);
        for index in 0..self.channels.len() {
            self.channel_ended(
                shared,
                index,
                None,
                matches!(cause, Parting::Lost | Parting::Refused),
            );
        }
        self.todo.clear();
        if let Some(link) = self.link.take() {
            shared.io.push_back((link.id, Io::Close));
            let cause = if cause == Parting::Lost && !link.open {
                Parting::Unreachable
            } else {
                cause
            };
            self.tell(
                shared,
                None,
                &self.name,
                HappeningKind::Disconnected { cause },
            );
        }
    }
}
