//! Turns what the broker and the clients reported into cues.

mod events;
mod trips;

use std::rc::Rc;

use warren::engine::{ChannelRef, ConnectionId, Name, Receiver};
use warren::scenario::narrate::Narrator;
use warren::scenario::{Closes, Entry, Happening, HappeningKind, Parting, What};

use super::cue::{Cue, Leg, Notice, Op, Place, Plan, Sentence, Signal};
use super::snapshot::Snapshot;
use crate::picture::ids::{NodeId, Tone};
use crate::picture::layout::EdgeKind;
use crate::picture::scene::{EdgeId, Token};
pub(super) use events::subject;
use trips::Trip;

pub(super) struct Script<'a> {
    /// The broker after these entries, and before them.
    after: &'a Snapshot,
    before: &'a Snapshot,
    hop_ms: u64,
    /// Heavy traffic is only counted, and needs no words.
    is_silent: bool,
    at_ms: u64,
    /// Each connection that opened among these entries, with its client's lasting id once known.
    opened: Vec<(ConnectionId, Option<ConnectionId>)>,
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
            opened: Vec::new(),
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
                brief: None,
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
            HappeningKind::Connected => {
                if let Some((_, lasting)) = self.opened.last_mut() {
                    *lasting = self.after.roster.lasting_named(&happening.client);
                }
            }
            HappeningKind::WorkFinished { .. } | HappeningKind::Sent { .. } if self.is_silent => {}
            HappeningKind::WorkFinished { .. } => {
                if let Some(member) = consumer().filter(|member| member.client.is_auto_ack) {
                    self.prepare_words(None, words);
                    self.push(Some(&member.id), None, Op::Release(None));
                }
            }
            HappeningKind::Disconnected { cause } => {
                let (after, has_died) = (self.after, *cause == Parting::Died);
                for member in after
                    .roster
                    .of_connection(&happening.client)
                    .filter(|member| has_died && member.client.is_auto_ack)
                {
                    self.push(Some(&member.id), None, Op::Spill);
                }
                // When the broker goes away, that is said once and not by each client.
                if *cause != Parting::Lost {
                    self.say(None, None, words);
                }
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
                    Closes::Channel => {
                        format!("channel {} of {}", happening.channel, happening.client)
                    }
                    Closes::Connection => {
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

    /// A connection can come and go between two snapshots, and a restarted broker counts from 1 again.
    fn lasting(&self, channel: ChannelRef) -> ChannelRef {
        let id = channel.connection;
        let opened = self.opened.iter().rev().find(|(opened, _)| *opened == id);
        let lasting =
            opened.map_or_else(|| self.before.roster.lasting(id), |(_, lasting)| *lasting);
        ChannelRef {
            connection: lasting.unwrap_or(id),
            ..channel
        }
    }

    fn receiver(&self, vhost: &Name, receiver: &Receiver) -> NodeId {
        let receiver = Receiver {
            channel: self.lasting(receiver.channel),
            ..receiver.clone()
        };
        self.after
            .roster
            .receiver(&self.before.roster, vhost, &receiver)
    }

    fn sender(&self, vhost: &Name, by: Option<ChannelRef>) -> NodeId {
        self.after
            .roster
            .sender(&self.before.roster, vhost, by.map(|by| self.lasting(by)))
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
                .filter(|_| !self.is_silent)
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

    fn note_use(
        &mut self,
        channel: Option<ChannelRef>,
        from: &NodeId,
        to: &NodeId,
        kind: EdgeKind,
    ) {
        // A flood is counted in pieces, some before its clients have names. They get no stand-ins.
        let is_named = |channel| self.after.roster.knows(self.lasting(channel).connection);
        if !self.is_silent || channel.is_none_or(is_named) {
            self.used.push(EdgeId::new(from, to, kind));
        }
    }

    /// Keeps a message from leaving a queue in the very frame in which it came, or another left.
    fn rest_after_earlier_cue(&mut self, queue: &NodeId, message: u64) {
        let mut recent = self
            .cues
            .iter()
            .rev()
            .take(24)
            .take_while(|cue| cue.at_ms == self.at_ms);
        if !self.is_silent
            && recent.any(|cue| {
                cue.node.as_ref() == Some(queue)
                    && matches!(cue.op, Op::Seat(_) | Op::TakeBack(_) | Op::Fly(_))
            })
        {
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
}
