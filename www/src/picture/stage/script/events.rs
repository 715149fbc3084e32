//! The cues for each kind of broker event.

use std::rc::Rc;

use warren::engine::{self, Death, DeathReason, Event, EventKind, Overflow, RequeueCause};

use super::Script;
use crate::picture::ids::{Kind, NodeId, Tone};
use crate::picture::layout::EdgeKind;
use crate::picture::scene::{Queued, Span};
use crate::picture::stage::cue::{Op, Place, Signal};
use crate::picture::stage::snapshot::tokens;

impl Script<'_> {
    pub(super) fn event(&mut self, event: &Event, words: &dyn Fn() -> String) {
        let (after, before) = (self.after, self.before);
        let exchange = |name: &engine::Name| NodeId {
            kind: Kind::Exchange,
            vhost: event.vhost.clone(),
            name: name.clone(),
        };
        let queue = |name: &engine::Name| after.roster.queue(&before.roster, &event.vhost, name);
        let id = subject(&event.kind);
        let message = id.unwrap_or_default();
        if !is_routine(event) {
            self.prepare_words(id, words);
        }
        match &event.kind {
            EventKind::Published { message, by, .. } => {
                let (from, to) = (
                    self.sender(&event.vhost, *by),
                    exchange(&message.exchange.as_str().into()),
                );
                self.note_use(*by, &from, &to, EdgeKind::Publish);
                self.begin_trip(message, from, to);
            }
            EventKind::DeadLettered {
                message,
                queue: name,
                ..
            } => {
                self.begin_trip(
                    message,
                    queue(name),
                    exchange(&message.exchange.as_str().into()),
                );
            }
            EventKind::Routed {
                exchange: name,
                keys,
                bindings,
                ..
            } => {
                self.route(
                    message,
                    &exchange(name),
                    keys.first().map_or("", String::as_str),
                    bindings,
                );
            }
            EventKind::SentToAlternate {
                exchange: name,
                alternate,
                exists,
                ..
            } => {
                let from = exchange(name);
                if *exists {
                    self.extend_trip(message, &from, Place::Node(exchange(alternate)), 0, "");
                }
                self.stop_at(message, &from, Vec::new());
            }
            EventKind::Unroutable {
                exchange: name,
                returned,
                ..
            } => {
                let origin = self.trip(message).map(|trip| trip.origin.clone());
                let to = origin
                    .filter(|_| *returned)
                    .map_or(Place::Heap, Place::Node);
                let from = self
                    .last_exchange(message)
                    .unwrap_or_else(|| exchange(name));
                self.extend_trip(message, &from, to, 0, "unroutable");
                self.stop_at(message, &from, Vec::new());
            }
            EventKind::Enqueued {
                copy,
                priority,
                expiry,
                ..
            } => {
                let queued = Queued {
                    token: self.token(message),
                    place: copy.place.0,
                    ttl: expiry.map(|expiry| Span {
                        since: event.at,
                        until: expiry.at,
                    }),
                    priority: *priority,
                    redelivered: false,
                };
                self.push(Some(&queue(&copy.queue)), id, Op::Seat(queued));
            }
            EventKind::TurnedAway {
                queue: name,
                overflow: Overflow::RejectPublishDlx,
                ..
            } => self.push(Some(&queue(name)), id, Op::Say),
            EventKind::TurnedAway { queue: name, .. } => {
                self.drop_from(&queue(name), self.token(message), 1, "turned away")
            }
            EventKind::DeadLetterHeld { queue: name, .. } => {
                self.push(Some(&queue(name)), id, Op::Say)
            }
            EventKind::Waiting { copy, .. } => self.push(Some(&queue(&copy.queue)), id, Op::Say),
            EventKind::Delivered {
                copy, to, auto_ack, ..
            } => {
                let (from, client) = (queue(&copy.queue), self.receiver(&event.vhost, to));
                self.rest_after_earlier_cue(&from, message);
                self.push(
                    Some(&from),
                    id,
                    if *auto_ack {
                        Op::Unseat(copy.place.0)
                    } else {
                        Op::Lend(copy.place.0)
                    },
                );
                if to.consumer.is_none() {
                    self.note_use(Some(to.channel), &from, &client, EdgeKind::Consume);
                }
                let mut plan = self.hop(
                    self.token(message),
                    &from,
                    Place::Node(client.clone()),
                    self.hop_ms * 4 / 5,
                );
                plan.is_delivery =
                    !auto_ack || (to.consumer.is_some() && after.roster.is_simulated);
                self.push(Some(&from), id, Op::Fly(Rc::new(plan)));
            }
            EventKind::Replied { to, .. } => {
                let from = exchange(&"".into());
                self.extend_trip(
                    message,
                    &from,
                    Place::Node(self.receiver(&event.vhost, to)),
                    0,
                    "",
                );
                self.stop_at(message, &from, Vec::new());
            }
            EventKind::Acked { copy, by } => {
                let (queue, sentence) = (queue(&copy.queue), self.sentence.take());
                self.signal(
                    message,
                    &self.receiver(&event.vhost, by),
                    &queue,
                    Signal {
                        word: "ack",
                        tone: Tone::Good,
                    },
                );
                self.sentence = sentence;
                self.push(Some(&queue), id, Op::Unseat(copy.place.0));
            }
            EventKind::Requeued { copy, by, cause } => {
                let (from, queue) = (self.receiver(&event.vhost, by), queue(&copy.queue));
                self.push(Some(&from), id, Op::Release(id));
                let length = if *cause == RequeueCause::Rejected {
                    self.hop_ms * 4 / 5
                } else {
                    self.hop_ms
                };
                let plan = self.hop(
                    self.token(message),
                    &from,
                    Place::Node(queue.clone()),
                    length,
                );
                self.push(Some(&from), id, Op::Fly(Rc::new(plan)));
                self.push(Some(&queue), id, Op::TakeBack(copy.place.0));
            }
            EventKind::Died { copy, death } => {
                let (queue, sentence) = (queue(&copy.queue), self.sentence.take());
                let holder = match death {
                    Death::Rejected { by } => Some((self.receiver(&event.vhost, by), "reject")),
                    Death::DeliveryLimit { .. } => self
                        .holder_of(message, &queue)
                        .map(|holder| (holder, "nack")),
                    _ => None,
                };
                match holder {
                    Some((holder, word)) => self.signal(
                        message,
                        &holder,
                        &queue,
                        Signal {
                            word,
                            tone: Tone::Bad,
                        },
                    ),
                    None => self.rest_after_earlier_cue(&queue, message),
                }
                self.sentence = sentence;
                self.push(Some(&queue), id, Op::Unseat(copy.place.0));
            }
            EventKind::Discarded {
                queue: name,
                reason,
                why,
                ..
            } => {
                let pile = if matches!(why, engine::Discard::Cycle { .. }) {
                    "in a cycle"
                } else {
                    pile_for(*reason)
                };
                match why {
                    engine::Discard::Cycle { target } => {
                        self.drop_from(&queue(target), self.token(message), 1, pile)
                    }
                    _ => self.drop_from(&queue(name), self.token(message), 1, pile),
                }
            }
            EventKind::Confirmed { to, ack, .. } => {
                let to = self.sender(&event.vhost, Some(*to));
                let signal = if *ack {
                    Signal {
                        word: "confirm",
                        tone: Tone::Good,
                    }
                } else {
                    Signal {
                        word: "nack",
                        tone: Tone::Bad,
                    }
                };
                let from = self.first_exchange(message, &to);
                let mut plan = self.hop(self.token(message), &from, Place::Node(to), self.hop_ms);
                plan.signal = Some(signal);
                self.push(None, id, Op::Fly(Rc::new(plan)));
            }
            EventKind::ConnectionOpened { connection, .. } => self.opened.push((*connection, None)),
            EventKind::QueuePurged {
                queue: name,
                messages,
            } => {
                let ready = before.queue(&queue(name)).map(|view| {
                    tokens(view)
                        .into_iter()
                        .take(view.first_ready.len())
                        .collect()
                });
                self.lose(&queue(name), ready.unwrap_or_default(), *messages, "purged");
            }
            EventKind::QueueDeleted {
                queue: name,
                messages,
                ..
            } => {
                self.lose(
                    &queue(name),
                    before.queue(&queue(name)).map(tokens).unwrap_or_default(),
                    *messages,
                    "queue deleted",
                );
            }
            // A simulated client reports its own refusal.
            EventKind::ChannelClosed {
                refusal: Some(refusal),
                ..
            }
            | EventKind::ConnectionClosed {
                refusal: Some(refusal),
                ..
            } if !after.roster.is_simulated => {
                self.announce(
                    Tone::Bad,
                    "The broker refused a client.".to_owned(),
                    Some((refusal.code.number(), refusal.to_string())),
                );
            }
            _ if self.sentence.is_some() => self.push(None, id, Op::Say),
            _ => {}
        }
        self.sentence = None;
    }
}

fn pile_for(reason: DeathReason) -> &'static str {
    match reason {
        DeathReason::Rejected => "rejected",
        DeathReason::Expired => "expired",
        DeathReason::MaxLength => "overflowed",
        DeathReason::DeliveryLimit => "tried too often",
    }
}

/// The message that an event is about.
pub fn subject(kind: &EventKind) -> Option<u64> {
    use EventKind as E;
    match kind {
        E::Published { message, .. } | E::DeadLettered { message, .. } => Some(message.id.0),
        E::Routed { message, .. }
        | E::SentToAlternate { message, .. }
        | E::Unroutable { message, .. }
        | E::TurnedAway { message, .. }
        | E::Replied { message, .. }
        | E::DeadLetterHeld { message, .. }
        | E::Discarded { message, .. }
        | E::Confirmed { message, .. } => Some(message.0),
        E::Enqueued { copy, .. }
        | E::Waiting { copy, .. }
        | E::Delivered { copy, .. }
        | E::Acked { copy, .. }
        | E::Requeued { copy, .. }
        | E::Died { copy, .. } => Some(copy.message.0),
        _ => None,
    }
}

/// Whether the picture says it all: a scenario's set-up, and connections that come and go.
fn is_routine(event: &Event) -> bool {
    use EventKind as E;
    match event.kind {
        E::ConnectionOpened { .. }
        | E::ChannelOpened { .. }
        | E::ConnectionClosed { .. }
        | E::ChannelClosed { .. } => true,
        E::ExchangeDeclared { .. }
        | E::QueueDeclared { .. }
        | E::Bound { .. }
        | E::ConsumerStarted { .. }
        | E::PolicyChanged { .. } => event.at == 0,
        _ => false,
    }
}
