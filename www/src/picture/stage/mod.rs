//! The presentation clock, and all that follows it.
//!
//! The engine is instant, but a dot takes time. So the stage is told of events a little ahead, and
//! shows them in the engine's order. A published dot sets out early and arrives on time. Where that
//! cannot be, as when an expired message must first travel to the queue that takes it, the clock
//! waits for the dot. Either way, what the picture shows is a state that the broker was in.

mod changes;
mod cue;
mod feed;
mod habits;
mod history;
mod journeys;
mod playing;
mod roster;
mod script;
mod snapshot;
mod traffic;

use std::collections::VecDeque;
use std::rc::Rc;

use warren::engine::{ExchangeView, Match, MessageView, QueueView, QueuedView};
use warren::scenario::Entry;
use warren::scenario::narrate::Narrator;

use cue::Cue;
pub use cue::{Flight, Leg, Notice, Place, Sentence};
use habits::Habits;
use history::{Charts, Journeys};
pub use history::{Journey, Sample};

use snapshot::Snapshot;
use traffic::Traffic;

use super::ids::{Kind, NodeId, Probe};
use super::layout::EdgeKind;
use super::pins::Pins;
use super::scene::{Edge, EdgeId, Scene, Verdict};
use super::verdict::verdict;

/// Counts of what has been shown, by which a player knows when to pause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub events: u64,
    pub drops: u64,
    pub routings: u64,
}

#[derive(Default)]
pub struct Stage {
    show: Show,
    /// Apart from the show, which is copied often, because they are large.
    charts: Charts,
    focus: Option<NodeId>,
    pub pins: Pins,
    pub is_playing: bool,
}

/// The part of a stage that going back in time restores.
#[derive(Clone, Default)]
pub struct Show {
    /// The presentation clock: the moment of the broker's time that is in the picture.
    now_ms: u64,
    /// The time that dots move by. It goes on while the clock waits.
    beat_ms: u64,
    scene: Scene,
    /// The last snapshot that the scene was settled to.
    shown: Rc<Snapshot>,
    flights: Vec<Flight>,
    flows: Vec<u8>,
    captions: VecDeque<Rc<Sentence>>,
    notice: Option<(Rc<Notice>, u64)>,
    journeys: Journeys,
    tally: Tally,
    sampled_ms: Option<u64>,
    /// The clock has been moved, so dots that should be under way start in mid-air.
    is_catching_up: bool,

    /// All up to this moment has been heard, and the clock goes no further.
    horizon_ms: u64,
    /// Entries that wait for the snapshot that follows them.
    heard: Vec<Entry>,
    is_stale: bool,
    latest: Rc<Snapshot>,
    cues: VecDeque<Cue>,
    next_serial: u64,
    habits: Habits,
    narrator: Rc<Narrator>,
    traffic: Traffic,
}

impl Show {
    pub fn now_ms(&self) -> u64 {
        self.now_ms
    }
}

impl Stage {
    pub fn show(&self) -> &Show {
        &self.show
    }

    pub fn restore(&mut self, show: &Show) {
        self.show = show.clone();
        self.charts.forget_after(show.now_ms);
    }

    pub fn now_ms(&self) -> u64 {
        self.show.now_ms
    }

    pub fn beat_ms(&self) -> u64 {
        self.show.beat_ms
    }

    pub fn scene(&self) -> &Scene {
        &self.show.scene
    }

    pub fn flights(&self) -> &[Flight] {
        &self.show.flights
    }

    /// How thick to draw each edge; nothing while messages are dots.
    pub fn flows(&self) -> &[u8] {
        &self.show.flows
    }

    pub fn is_flow(&self) -> bool {
        self.show.traffic.is_flow
    }

    pub fn tally(&self) -> Tally {
        self.show.tally
    }

    /// Whether no dot is moving, or about to.
    pub fn is_settled(&self) -> bool {
        self.show.flights.is_empty()
            && self
                .next_cue_ms()
                .is_none_or(|at_ms| at_ms > self.show.now_ms)
    }

    pub fn next_cue_ms(&self) -> Option<u64> {
        self.show.cues.front().map(|cue| cue.at_ms)
    }

    /// The latest few sentences, oldest first.
    pub fn captions(&self) -> impl ExactSizeIterator<Item = &Rc<Sentence>> {
        self.show.captions.iter()
    }

    pub fn notice(&self) -> Option<&Notice> {
        self.show.notice.as_ref().map(|(notice, _)| &**notice)
    }

    pub fn dismiss_notice(&mut self) {
        self.show.notice = None;
    }

    pub fn journey(&self, message: u64) -> Option<&Journey> {
        self.show.journeys.get(message)
    }

    /// A message as it last looked, if it is remembered or in sight.
    pub fn message(&self, message: u64) -> Option<&MessageView> {
        let remembered = self
            .journey(message)
            .and_then(|journey| journey.message.as_ref());
        remembered.or_else(|| self.copies(message).next()?.1.message.as_ref())
    }

    /// The latest remembered message that was sent to this exchange.
    pub fn latest_sent_to(&self, exchange: &NodeId) -> Option<&MessageView> {
        self.show
            .journeys
            .newest_first()
            .find(|message| *message.exchange == *exchange.name)
    }

    /// Each copy of a message that is near the head of its queue.
    pub fn copies(&self, message: u64) -> impl Iterator<Item = (&NodeId, &QueuedView)> {
        self.show.shown.copies(message)
    }

    pub fn queue_view(&self, queue: &NodeId) -> Option<&QueueView> {
        self.show.shown.queue(queue)
    }

    pub fn exchange_view(&self, exchange: &NodeId) -> Option<&ExchangeView> {
        self.show.shown.exchange(exchange)
    }

    /// The node of whoever holds or awaits a delivery.
    pub fn node_of(&self, queue: &NodeId, receiver: &warren::engine::Receiver) -> NodeId {
        let roster = &self.show.shown.roster;
        roster.receiver(roster, &queue.vhost, receiver)
    }

    /// A queue's counts, once a second for the last two minutes.
    pub fn samples(&self, queue: &NodeId) -> Vec<Sample> {
        self.charts.samples(queue)
    }

    /// Roughly what a copy of the broker costs, in nodes and messages.
    pub fn weight(&self) -> usize {
        let queues = &self.show.latest.view.queues;
        self.show.latest.scene.nodes.len()
            + queues
                .iter()
                .map(|queue| (queue.ready + queue.unacked) as usize)
                .sum::<usize>()
    }

    /// Asks the engine what a binding would make of the probe.
    pub fn try_binding(&self, edge: &Edge, probe: &Probe) -> Option<Match> {
        let kind = self.exchange_view(&edge.id.from)?.spec.kind;
        Some(Match::of(
            kind,
            &edge.key,
            &edge.arguments,
            &[&probe.key],
            &probe.header_table(),
        ))
    }

    /// What each binding makes of the probe, or else of the dots that are passing it.
    pub fn verdicts(&self, probe: Option<&Probe>) -> Vec<(EdgeId, Verdict)> {
        let Some(probe) = probe else {
            let stops = self
                .show
                .flights
                .iter()
                .rev()
                .flat_map(|flight| &flight.plan.stops[..flight.stops_shown]);
            return stops
                .flat_map(|stop| stop.verdicts.iter().cloned())
                .collect();
        };
        let mut verdicts = Vec::new();
        let mut reached = vec![probe.exchange.clone()];
        let mut tried = 0;
        while let Some(exchange) = reached.get(tried).cloned() {
            tried += 1;
            let first = verdicts.len();
            let edges = || self.scene().edges_from(&exchange);
            for edge in edges().filter(|edge| edge.id.kind == EdgeKind::Binding) {
                verdicts.extend(
                    self.try_binding(edge, probe)
                        .map(|why| (edge.id.clone(), verdict(&why, &edge.key, &probe.key))),
                );
            }
            if verdicts[first..]
                .iter()
                .all(|(_, verdict)| !verdict.matched)
            {
                let alternate = edges().find(|edge| edge.id.kind == EdgeKind::Alternate);
                verdicts.extend(
                    alternate.map(|edge| (edge.id.clone(), verdict(&Match::Fanout, "", ""))),
                );
            }
            for (edge, _) in verdicts[first..]
                .iter()
                .filter(|(edge, verdict)| verdict.matched && edge.to.kind == Kind::Exchange)
            {
                if !reached.contains(&edge.to) {
                    reached.push(edge.to.clone());
                }
            }
        }
        verdicts
    }
}
