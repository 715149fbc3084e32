//! The clients' state, for pictures and for expectations.

use std::rc::Rc;

use super::connection::{Channel, Client, Held, number};
use super::shared::LinkId;
use super::{Clients, own_name};
use crate::engine::{ConnectionId, Millis};
use crate::scenario::entry::{HappeningKind, Seen, Surprise};
use crate::scenario::language::{Consumer, List, Producer, State};
use crate::scenario::record::{History, Record};

/// One client of a simulation, at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientView {
    pub name: Rc<str>,
    pub vhost: Rc<str>,
    /// The broker's name for its connection.
    pub connection: Option<ConnectionId>,
    pub connected: bool,
    pub frozen: bool,
    pub channels: Vec<ChannelView>,
    pub consumers: Vec<ConsumerView>,
    pub producers: Vec<ProducerView>,
}

/// One of a client's channels.
#[derive(Clone, Debug, PartialEq)]
pub struct ChannelView {
    pub name: Rc<str>,
    pub number: u16,
    pub open: bool,
    pub confirms: bool,
    pub transaction: bool,
    /// The reply code and text that closed it, until it opens again.
    pub refusal: Option<(u16, String)>,
    /// The oldest 256 deliveries that it has not settled.
    pub unacked: Vec<Held>,
}

/// One of a client's consumers.
#[derive(Clone, Debug, PartialEq)]
pub struct ConsumerView {
    /// Its name is also its consumer tag.
    pub spec: Rc<Consumer>,
    pub channel: u16,
    pub active: bool,
    pub working: Option<Work>,
    /// Messages that it has received and not begun.
    pub waiting: usize,
    /// Messages that it has finished.
    pub done: u64,
}

/// The message that a consumer is working on.
#[derive(Clone, Debug, PartialEq)]
pub struct Work {
    pub tag: u64,
    pub message: Rc<Seen>,
    pub since_ms: Millis,
    pub until_ms: Millis,
}

/// One of a client's producers.
#[derive(Clone, Debug, PartialEq)]
pub struct ProducerView {
    pub spec: Rc<Producer>,
    pub channel: u16,
    pub active: bool,
    pub sent: u64,
}

impl Client {
    fn view(&self, record: &Record, connection: Option<ConnectionId>) -> ClientView {
        let channel = |(index, channel): (usize, &Channel)| ChannelView {
            name: channel.name.clone(),
            number: number(index),
            open: channel.open,
            confirms: channel.sequence.is_some(),
            transaction: channel.transaction.is_some(),
            refusal: channel.refusal.clone(),
            unacked: channel.unacked.values().take(256).cloned().collect(),
        };
        let consumers = self.consumers.values().map(|consumer| ConsumerView {
            spec: consumer.spec.clone(),
            channel: number(consumer.channel),
            active: consumer.active,
            working: consumer.job.as_ref().map(|job| Work {
                tag: job.held.tag,
                message: job.held.message.clone(),
                since_ms: job.timer.0 - consumer.spec.takes_ms,
                until_ms: job.timer.0,
            }),
            waiting: consumer.inbox.len(),
            done: record
                .history(&consumer.spec.name)
                .map_or(0, |history| history.count(List::Done)),
        });
        let producers = self.producers.values().map(|producer| ProducerView {
            spec: producer.spec.clone(),
            channel: number(producer.channel),
            active: producer.active,
            sent: record
                .history(&producer.spec.name)
                .map_or(0, |history| history.sent),
        });
        ClientView {
            name: self.name.clone(),
            vhost: self.vhost.clone(),
            connection,
            connected: self.is_connected(),
            frozen: self.frozen,
            channels: self.channels.iter().enumerate().map(channel).collect(),
            consumers: consumers.collect(),
            producers: producers.collect(),
        }
    }

    fn unacked(&self) -> impl Iterator<Item = &Held> {
        self.channels
            .iter()
            .flat_map(|channel| channel.unacked.values())
    }
}

impl Clients {
    pub fn views(&self, connection: impl Fn(LinkId) -> Option<ConnectionId>) -> Vec<ClientView> {
        self.all
            .iter()
            .map(|client| {
                client.view(
                    &self.shared.record,
                    client.link.as_ref().and_then(|link| connection(link.id)),
                )
            })
            .collect()
    }

    pub fn history(&self, vhost: &str, name: &str) -> Option<&History> {
        self.shared.record.history(&own_name(vhost, name))
    }

    pub fn keep_only_needed(&mut self) {
        self.shared.record.keep_only_needed();
    }

    pub fn is(&self, vhost: &str, name: &str, state: State) -> bool {
        let client = self.find(vhost, name).map(|index| &self.all[index]);
        match state {
            State::Connected => client.is_some_and(Client::is_connected),
            State::Disconnected => !client.is_some_and(Client::is_connected),
            State::Cancelled => client
                .and_then(|client| client.consumers.get(name))
                .is_some_and(|it| it.cancelled_by_broker),
        }
    }

    pub fn unacked(&self, vhost: &str, name: &str) -> u64 {
        let Some(client) = self.find(vhost, name).map(|index| &self.all[index]) else {
            return 0;
        };
        if client.name == own_name(vhost, name) {
            client
                .channels
                .iter()
                .map(|channel| channel.unacked.len() as u64)
                .sum()
        } else {
            client.unacked().filter(|held| *held.actor == *name).count() as u64
        }
    }

    /// The messages in the clients' hands on which work is not done.
    pub fn unfinished(&self) -> impl Iterator<Item = Rc<Seen>> {
        let unacked = self
            .all
            .iter()
            .flat_map(Client::unacked)
            .filter(|held| !held.finished);
        let consumers = self
            .all
            .iter()
            .flat_map(|client| client.consumers.values())
            .filter(|it| it.spec.auto_ack);
        let auto_acked = consumers.flat_map(|consumer| {
            consumer
                .job
                .iter()
                .map(|job| &job.held)
                .chain(&consumer.inbox)
        });
        unacked.chain(auto_acked).map(|held| held.message.clone())
    }

    /// How many messages the producers will send up to this moment, if nothing stops them.
    pub fn sends_due_by(&self, until: Millis) -> u64 {
        let producers = self.all.iter().flat_map(|client| client.producers.values());
        producers.map(|producer| producer.sends_due_by(until)).sum()
    }

    pub fn record(&self) -> &Record {
        &self.shared.record
    }

    /// How many messages wait in the clients' hands, besides the unacked ones.
    pub fn in_hand(&self) -> u64 {
        let channel = |it: &Channel| {
            it.unconfirmed.len()
                + it.transaction
                    .as_ref()
                    .map_or(0, |it| it.published.len() + it.settled.len())
        };
        let client = |it: &Client| {
            let auto_acked = it
                .consumers
                .values()
                .filter(|it| it.spec.auto_ack)
                .map(|it| it.inbox.len());
            auto_acked
                .chain(it.channels.iter().map(channel))
                .sum::<usize>()
        };
        self.all.iter().map(client).sum::<usize>() as u64
    }

    /// Where the oldest unexpected refusal of `subject`, or of anyone, stands among the surprises.
    pub fn next_refusal(&self, vhost: &str, subject: Option<&str>) -> Option<usize> {
        let client = subject.map(|name| {
            self.find(vhost, name).map_or_else(
                || own_name(vhost, name),
                |index| self.all[index].name.clone(),
            )
        });
        self.surprises()
            .iter()
            .position(|Surprise { happening, .. }| {
                !matches!(happening.kind, HappeningKind::Problem(_))
                    && client
                        .as_ref()
                        .is_none_or(|client| *client == happening.client)
            })
    }
}
