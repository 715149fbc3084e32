//! The stage's instructions: what to move, and what to say.

use std::rc::Rc;

use warren::engine::MessageView;

use super::snapshot::Snapshot;
use crate::picture::ids::{Kind, NodeId, Tone};
use crate::picture::scene::{EdgeId, Queued, Token, Verdict};

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Node(NodeId),
    Heap,
}

impl Place {
    pub fn node(&self) -> Option<&NodeId> {
        match self {
            Self::Node(node) => Some(node),
            Self::Heap => None,
        }
    }

    pub fn is(&self, node: &NodeId) -> bool {
        matches!(self, Self::Node(own) if own == node)
    }
}

/// A word that travels in place of a message, such as "ack".
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signal {
    pub word: &'static str,
    pub tone: Tone,
}

/// One hop of a dot. Times are in the stage's beat, which unlike its clock never waits.
#[derive(Clone, Debug)]
pub struct Leg {
    pub from: Place,
    pub to: Place,
    /// Which of the bindings between the two it takes.
    pub binding: usize,
    /// When it sets out and when it arrives, from the start of the flight.
    pub start_ms: u64,
    pub end_ms: u64,
    /// How long it then stays in sight, inside an exchange.
    pub stay_ms: u64,
    pub tag: Option<String>,
    /// The pile it lands on, if it goes to the heap.
    pub pile: &'static str,
}

/// What a flight shows on reaching an exchange.
#[derive(Clone, Debug)]
pub struct Stop {
    pub at_ms: u64,
    pub verdicts: Vec<(EdgeId, Verdict)>,
    pub sentence: Option<Rc<Sentence>>,
}

/// A message's way from one resting place to the next. It forks where the message is copied.
#[derive(Clone, Debug)]
pub struct Plan {
    pub token: Token,
    pub signal: Option<Signal>,
    /// How many messages it stands for, as when a queue is purged.
    pub count: u64,
    pub legs: Vec<Leg>,
    pub stops: Vec<Stop>,
    /// It may set out before its moment, so as to arrive on time.
    pub may_lead: bool,
    /// The client that it ends at holds the message from then on.
    pub is_delivery: bool,
    /// The message as it now is, if it is new or has changed.
    pub message: Option<MessageView>,
}

impl Plan {
    pub fn is_dead_letter(&self) -> bool {
        let kind = |place: &Place| place.node().map(|node| node.kind);
        (kind(&self.legs[0].from), kind(&self.legs[0].to))
            == (Some(Kind::Queue), Some(Kind::Exchange))
    }

    pub fn duration_ms(&self) -> u64 {
        self.legs.iter().map(|leg| leg.end_ms).max().unwrap_or(0)
    }
}

#[derive(Clone, Debug)]
pub struct Flight {
    pub plan: Rc<Plan>,
    /// That of its cue.
    pub(super) serial: u64,
    pub(super) start_ms: u64,
    /// How many of its stops it has shown.
    pub(super) stops_shown: usize,
    /// It has left early, and the clock has not yet reached its cue.
    pub(super) is_early: bool,
}

impl Flight {
    /// How far along `leg` the dot is, if it is there at all.
    pub fn share(&self, leg: &Leg, beat_ms: u64) -> Option<f32> {
        let since = beat_ms.checked_sub(self.start_ms + leg.start_ms)?;
        let length = (leg.end_ms - leg.start_ms).max(1);
        let share = since as f32 / length as f32;
        if self.is_early && leg.stay_ms == 0 {
            // It has come early, and waits at the door.
            return Some(share.min(0.8));
        }
        (since < length + leg.stay_ms).then_some(share.min(1.0))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sentence {
    pub at_ms: u64,
    pub message: Option<u64>,
    pub text: String,
    /// For a caption, where the picture shows the reasons that `text` spells out.
    pub brief: Option<String>,
}

/// Something to read at leisure: a refusal, a scenario's note, what a restart kept.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub tone: Tone,
    pub text: String,
    /// The broker's own reply, word for word.
    pub reply: Option<(u16, String)>,
}

#[derive(Clone)]
pub(super) enum Op {
    Fly(Rc<Plan>),
    /// The message is ready in the queue.
    Seat(Queued),
    /// The copy at this place goes from ready to unacked.
    Lend(u64),
    /// It is ready again.
    TakeBack(u64),
    /// It leaves the queue.
    Unseat(u64),
    /// These messages leave the queue, and with others out of sight they number this many.
    Lose(Vec<u64>, u64),
    /// The client lets go of this message, or of its oldest.
    Release(Option<u64>),
    /// The client has died, and what it held without owing an ack is lost.
    Spill,
    /// The node does nothing for this long, so that the eye can follow.
    Rest(u64),
    Say,
    Announce(Rc<Notice>),
    /// Adds the nodes and edges that the cues after it may need.
    Prepare(Rc<Snapshot>),
    /// Makes the scene exactly what the broker reported.
    Settle(Rc<Snapshot>),
}

/// Cues at one node keep their order; cues at different nodes need not wait for each other.
#[derive(Clone)]
pub(super) struct Cue {
    pub at_ms: u64,
    pub serial: u64,
    /// Without a node, it waits for everything before it.
    pub node: Option<NodeId>,
    pub message: Option<u64>,
    pub op: Op,
    pub sentence: Option<Rc<Sentence>>,
    pub has_left: bool,
}
