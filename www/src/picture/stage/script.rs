//! Turns what the broker and the clients reported into cues.

use std::rc::Rc;

use warren::engine::{
    self, BindingVerdict, Death, DeathReason, Event, EventKind, MessageView, Overflow, RequeueCause,
};
use warren::scenario::narrate::Narrator;
use warren::scenario::{Entry, Happening, HappeningKind, What};

use super::cue::{Cue, Leg, Notice, Op, Place, Plan, Sentence, Signal, Stop};
use super::snapshot::{Snapshot, tokens};
use crate::picture::ids::{Kind, NodeId, Tone};
use crate::picture::layout::EdgeKind;
use crate::picture::scene::{EdgeId, Queued, Span, Token};
use crate::picture::text::clipped;
use crate::picture::verdict::verdict;

/// A published or dead-lettered message whose routing is still being reported.
struct Trip {
    plan: Plan,
    /// Where its `Fly` stands among the cues.
    cue: usize,
    origin: NodeId,
}

pub(super) struct Script<'a> {
    /// The broker after these entries, and before them.
    after: &'a Snapshot,
    before: &'a Snapshot,
    hop_ms: u64,
    /// Heavy traffic is only counted, and needs no words.
    is_silent: bool,
    at_ms: u64,
    trips: Vec<Trip>,
    sentence: Option<Rc<Sentence>>,
    cues: Vec<Cue>,
    /// Edges that exist only by being used, such as a client's to an exchange.
    pub used: Vec<EdgeId>,
}

impl<'a> Script<'a> {
    pub fn new(before: &'a Snapshot, after: &'a Snapshot, hop_ms: u64, is_silent: bool) -> Self {
        Self {
            after,
            before,
            hop_ms,
            is_silent,
            at_ms: 0,
            trips: Vec::new(),
            sentence: None,
            cues: Vec::new(),
            used: Vec::new(),
        }
    }

    pub fn finish(&mut self) -> Vec<Cue> {
        for trip in self.trips.drain(..) {
            self.cues[trip.cue].op = Op::Fly(Rc::new(trip.plan));
        }
        std::mem::take(&mut self.cues)
    }

    pub fn read(&mut self, entry: &Entry, narrator: &mut Rc<Narrator>) {
        self.at_ms = entry.at_ms;
        if !self.is_silent
            || !matches!(&entry.what, What::Broker(event) if subject(&event.kind).is_some())
        {
            Rc::make_mut(narrator).learn(entry);
        }
        let words = || narrator.entry(entry).unwrap_or_default();
        match &entry.what {
            What::Broker(event) => self.event(event, &words),
            What::Client(happening) => self.happening(happening, &words),
            What::Note(note) => self.announce(Tone::Info, note.clone(), None),
            What::Checked(outcome) if !outcome.passed => self.announce(Tone::Bad, words(), None),
            What::Crashed | What::Stopped | What::Started if entry.at_ms > 0 => {
                self.say(None, None, &words)
            }
            _ => {}
        }
    }

    fn push(&mut self, node: Option<&NodeId>, message: Option<u64>, op: Op) {
        self.cues.push(Cue {
            at_ms: self.at_ms,
            serial: 0,
            node: node.cloned(),
            message,
            op,
            sentence: self.sentence.take(),
            has_left: false,
        });
    }

    /// The next cue carries these words.
    fn prepare_words(&mut self, message: Option<u64>, words: &dyn Fn() -> String) {
        let text = if self.is_silent {
            String::new()
        } else {
            words()
        };
        let at_ms = self.at_ms;
        self.sentence = (!text.is_empty()).then(|| {
            Rc::new(Sentence {
                at_ms,
                message,
                text,
            })
        });
    }

    pub fn say(&mut self, node: Option<&NodeId>, message: Option<u64>, words: &dyn Fn() -> String) {
        self.prepare_words(message, words);
        self.push(node, message, Op::Say);
    }

    pub fn announce(&mut self, tone: Tone, text: String, reply: Option<(u16, String)>) {
        self.push(
            None,
            None,
            Op::Announce(Rc::new(Notice { tone, text, reply })),
        );
    }

    fn happening(&mut self, happening: &Happening, words: &dyn Fn() -> String) {
        let consumer = || self.after.roster.consumer_named(&happening.actor);
        match &happening.kind {
            HappeningKind::WorkFinished { .. } => {
                if let Some(member) = consumer().filter(|member| member.client.is_auto_ack) {
                    self.prepare_words(None, words);
                    self.push(Some(&member.id), None, Op::Release(None));
                }
            }
            HappeningKind::Disconnected { cause } => {
                let (after, has_died) = (self.after, *cause == warren::scenario::Parting::Died);
                for member in after
                    .roster
                    .of_connection(&happening.client)
                    .filter(|member| has_died && member.client.is_auto_ack)
                {
                    self.push(Some(&member.id), None, Op::Spill);
                }
                self.say(None, None, words);
            }
            HappeningKind::Sent { .. }
                if self
                    .after
                    .roster
                    .is_in_transaction(&happening.client, happening.channel) =>
            {
                self.say(None, None, &|| {
                    format!("{} Nothing is routed until the commit.", words())
                });
            }
            HappeningKind::Refused { code, text, closes } => {
                let closed = match closes {
                    warren::scenario::Closes::Channel => {
                        format!("channel {} of {}", happening.channel, happening.client)
                    }
                    warren::scenario::Closes::Connection => {
                        format!("the connection of {}", happening.client)
                    }
                };
                self.announce(
                    Tone::Bad,
                    format!("The broker refused, and closed {closed}."),
                    Some((*code, text.to_string())),
                );
            }
            HappeningKind::Problem(_) | HappeningKind::Denied { .. } => {
                self.announce(Tone::Warn, words(), None)
            }
            HappeningKind::GotNothing { .. } | HappeningKind::Failed { .. } => {
                self.say(None, None, words)
            }
            _ => {}
        }
    }

    fn event(&mut self, event: &Event, words: &dyn Fn() -> String) {
        let (after, before) = (self.after, self.before);
        let exchange = |name: &engine::Name| NodeId {
            kind: Kind::Exchange,
            vhost: event.vhost.clone(),
            name: name.clone(),
        };
        let queue = |name: &engine::Name| after.roster.queue(&before.roster, &event.vhost, name);
        let receiver =
            |to: &engine::Receiver| after.roster.receiver(&before.roster, &event.vhost, to);
        let sender =
            |by: Option<engine::ChannelRef>| after.roster.sender(&before.roster, &event.vhost, by);
        let id = subject(&event.kind);
        let message = id.unwrap_or_default();
        if !is_routine(event) {
            self.prepare_words(id, words);
        }
        match &event.kind {
            EventKind::Published { message, by, .. } => {
                let (from, to) = (sender(*by), exchange(&message.exchange.as_str().into()));
                self.note_use(&from, &to, EdgeKind::Publish);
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
            EventKind::Waiting { copy, .. } => self.push(Some(&queue(&copy.queue)), id, Op::Say),
            EventKind::Delivered {
                copy, to, auto_ack, ..
            } => {
                let (from, client) = (queue(&copy.queue), receiver(to));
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
                    self.note_use(&from, &client, EdgeKind::Consume);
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
                self.extend_trip(message, &from, Place::Node(receiver(to)), 0, "");
                self.stop_at(message, &from, Vec::new());
            }
            EventKind::Acked { copy, by } => {
                let (queue, sentence) = (queue(&copy.queue), self.sentence.take());
                self.signal(
                    message,
                    &receiver(by),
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
                let (from, queue) = (receiver(by), queue(&copy.queue));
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
                    Death::Rejected { by } => Some((receiver(by), "reject")),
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
                let to = sender(Some(*to));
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

    fn token(&self, message: u64) -> Token {
        let trip = self
            .trips
            .iter()
            .rev()
            .take(64)
            .find(|trip| trip.plan.token.message == message);
        let known = trip.map(|trip| trip.plan.token.clone());
        let queued = || {
            [self.before, self.after]
                .into_iter()
                .find_map(|snapshot| snapshot.token(message))
        };
        known
            .or_else(queued)
            .unwrap_or_else(|| Token::new(message, ""))
    }

    fn holder_of(&self, message: u64, queue: &NodeId) -> Option<NodeId> {
        let unacked = &self.before.queue(queue)?.first_unacked;
        let held = unacked.iter().find(|held| {
            held.message
                .as_ref()
                .is_some_and(|held| held.id.0 == message)
        })?;
        Some(
            self.before
                .roster
                .receiver(&self.after.roster, &queue.vhost, held.holder.as_ref()?),
        )
    }

    fn note_use(&mut self, from: &NodeId, to: &NodeId, kind: EdgeKind) {
        self.used.push(EdgeId::new(from, to, kind));
    }

    /// Keeps a message from leaving a queue in the very frame in which it came, or another left.
    fn rest_after_earlier_cue(&mut self, queue: &NodeId, message: u64) {
        let mut recent = self
            .cues
            .iter()
            .rev()
            .take(24)
            .take_while(|cue| cue.at_ms == self.at_ms);
        if recent.any(|cue| {
            cue.node.as_ref() == Some(queue)
                && matches!(cue.op, Op::Seat(_) | Op::TakeBack(_) | Op::Fly(_))
        }) {
            let sentence = self.sentence.take();
            self.push(Some(queue), Some(message), Op::Rest(self.hop_ms / 3));
            self.sentence = sentence;
        }
    }

    fn hop(&self, token: Token, from: &NodeId, to: Place, length_ms: u64) -> Plan {
        Plan {
            token,
            signal: None,
            count: 1,
            legs: vec![Leg {
                from: Place::Node(from.clone()),
                to,
                binding: 0,
                start_ms: 0,
                end_ms: length_ms,
                stay_ms: 0,
                tag: None,
                pile: "",
            }],
            stops: Vec::new(),
            may_lead: false,
            is_delivery: false,
            message: None,
        }
    }

    /// A client's word about a message that it holds, on its way to the queue.
    fn signal(&mut self, message: u64, from: &NodeId, queue: &NodeId, signal: Signal) {
        let mut plan = self.hop(
            self.token(message),
            from,
            Place::Node(queue.clone()),
            self.hop_ms * 2 / 3,
        );
        (plan.signal, plan.may_lead) = (Some(signal), true);
        self.push(Some(from), Some(message), Op::Fly(Rc::new(plan)));
        self.push(Some(from), Some(message), Op::Release(Some(message)));
    }

    pub fn drop_from(&mut self, node: &NodeId, token: Token, count: u64, pile: &'static str) {
        let message = token.message;
        let mut plan = self.hop(token, node, Place::Heap, self.hop_ms);
        (plan.legs[0].pile, plan.count) = (pile, count);
        self.push(Some(node), Some(message), Op::Fly(Rc::new(plan)));
    }

    /// `count` messages go from the queue to the heap, of which `tokens` are the ones in sight.
    pub fn lose(
        &mut self,
        queue: &NodeId,
        mut tokens: Vec<Token>,
        mut count: u64,
        pile: &'static str,
    ) {
        self.push(
            Some(queue),
            None,
            Op::Lose(tokens.iter().map(|token| token.message).collect(), count),
        );
        tokens.truncate(count.min(4) as usize);
        if tokens.is_empty() && count > 0 {
            tokens.push(Token::new(0, ""));
        }
        for (left, token) in (0..tokens.len()).rev().zip(tokens) {
            let share = if left == 0 { count } else { 1 };
            count -= share;
            self.drop_from(queue, token, share, pile);
            self.push(
                Some(queue),
                None,
                Op::Rest(if left == 0 {
                    self.hop_ms
                } else {
                    self.hop_ms / 4
                }),
            );
        }
    }

    fn begin_trip(&mut self, message: &MessageView, from: NodeId, exchange: NodeId) {
        let is_dead = from.kind == Kind::Queue;
        let length = if is_dead {
            self.hop_ms * 3 / 2
        } else {
            self.hop_ms
        };
        let mut plan = self.hop(Token::of(message), &from, Place::Node(exchange), length);
        plan.legs[0].stay_ms = self.hop_ms;
        plan.may_lead = from.kind == Kind::Producer;
        if !self.is_silent {
            plan.legs[0].tag =
                Some(clipped(&message.routing_key, 36)).filter(|key| !key.is_empty());
            plan.message = Some(message.clone());
        }
        self.push(Some(&from), Some(message.id.0), Op::Say);
        self.trips.push(Trip {
            plan,
            cue: self.cues.len() - 1,
            origin: from,
        });
    }

    fn trip(&mut self, message: u64) -> Option<&mut Trip> {
        self.trips
            .iter_mut()
            .rev()
            .find(|trip| trip.plan.token.message == message)
    }

    fn last_exchange(&mut self, message: u64) -> Option<NodeId> {
        self.trip(message)?
            .plan
            .legs
            .iter()
            .rev()
            .find_map(|leg| match &leg.to {
                Place::Node(node) if node.kind == Kind::Exchange => Some(node.clone()),
                _ => None,
            })
    }

    /// The exchange that a confirm seems to come from.
    fn first_exchange(&mut self, message: u64, publisher: &NodeId) -> NodeId {
        let from_trip = self
            .trips
            .iter()
            .rev()
            .find(|trip| trip.plan.token.message == message && trip.origin == *publisher);
        match from_trip.map(|trip| &trip.plan.legs[0].to) {
            Some(Place::Node(exchange)) => exchange.clone(),
            _ => self
                .after
                .scene
                .edges_from(publisher)
                .next()
                .map_or(publisher, |edge| &edge.id.to)
                .clone(),
        }
    }

    fn extend_trip(
        &mut self,
        message: u64,
        from: &NodeId,
        to: Place,
        binding: usize,
        pile: &'static str,
    ) {
        let hop_ms = self.hop_ms;
        let Some(Trip { plan, .. }) = self.trip(message) else {
            return;
        };
        let start_ms = plan
            .legs
            .iter()
            .find(|leg| leg.to.is(from))
            .map_or(0, |leg| leg.end_ms + leg.stay_ms);
        let is_exchange = matches!(&to, Place::Node(node) if node.kind == Kind::Exchange);
        plan.legs.push(Leg {
            from: Place::Node(from.clone()),
            to,
            binding,
            start_ms,
            end_ms: start_ms + hop_ms * 5 / 4,
            stay_ms: if is_exchange { hop_ms / 2 } else { 0 },
            tag: None,
            pile,
        });
    }

    /// Shows the verdicts, and says the prepared words, when the dot is in `exchange`.
    fn stop_at(
        &mut self,
        message: u64,
        exchange: &NodeId,
        verdicts: Vec<(EdgeId, crate::picture::scene::Verdict)>,
    ) {
        let sentence = self.sentence.take();
        if let Some(Trip { plan, .. }) = self.trip(message) {
            let arrival = plan.legs.iter().find(|leg| leg.to.is(exchange));
            let is_sequel = verdicts.is_empty() && !plan.stops.is_empty();
            let at_ms = arrival.map_or(0, |leg| {
                leg.end_ms + if is_sequel { leg.stay_ms } else { 0 }
            });
            plan.stops.push(Stop {
                at_ms,
                verdicts,
                sentence,
            });
        }
    }

    fn route(&mut self, message: u64, exchange: &NodeId, key: &str, bindings: &[BindingVerdict]) {
        let mut verdicts = Vec::new();
        let mut reached: Vec<NodeId> = Vec::new();
        for binding in bindings
            .iter()
            .filter(|binding| !self.is_silent || binding.why.matched())
            .collect::<Vec<_>>()
        {
            let to = self.after.roster.destination(
                &self.before.roster,
                &exchange.vhost,
                binding.destination_kind,
                &binding.destination,
            );
            let mut id = EdgeId::new(exchange, &to, EdgeKind::Binding);
            if exchange.name.is_empty() {
                self.used.push(id.clone());
            } else {
                let is_it = |edge: &&crate::picture::scene::Edge| {
                    edge.id.to == to
                        && edge.key == binding.routing_key
                        && edge.arguments == binding.arguments
                };
                id.index = self
                    .after
                    .scene
                    .edges_from(exchange)
                    .find(is_it)
                    .map_or(0, |edge| edge.id.index);
            }
            // A queue gets one copy, however many of its bindings match.
            if binding.why.matched()
                && reached.last() != Some(&to)
                && (reached.len() > 64 || !reached.contains(&to))
            {
                self.extend_trip(message, exchange, Place::Node(to.clone()), id.index, "");
                reached.push(to);
            }
            if !self.is_silent {
                verdicts.push((id, verdict(&binding.why, &binding.routing_key, key)));
            }
        }
        self.stop_at(message, exchange, verdicts);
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
fn subject(kind: &EventKind) -> Option<u64> {
    use EventKind as E;
    match kind {
        E::Published { message, .. } | E::DeadLettered { message, .. } => Some(message.id.0),
        E::Routed { message, .. }
        | E::SentToAlternate { message, .. }
        | E::Unroutable { message, .. }
        | E::TurnedAway { message, .. }
        | E::Replied { message, .. }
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
