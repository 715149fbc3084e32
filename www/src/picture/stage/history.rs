//! What the stage remembers, within bounds: each message's journey, and each queue's counts.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use warren::engine::{EventKind, MessageView};
use warren::scenario::{Entry, What};

use super::cue::Sentence;
use super::snapshot::Snapshot;
use crate::picture::ids::NodeId;
use crate::picture::scene::{Body, Scene};

const JOURNEYS_KEPT: usize = 200;
/// A message that goes round and round keeps its beginning and its latest sentences.
const JOURNEY_START: usize = 20;
const JOURNEY_LENGTH: usize = 80;
const SAMPLES_KEPT: usize = 120;
/// How many messages of one queue are timed at once.
const TIMED_AT_ONCE: usize = 32;

#[derive(Clone, Default)]
pub struct Journey {
    /// As it last looked.
    pub message: Option<MessageView>,
    pub sentences: Vec<Rc<Sentence>>,
    /// How many sentences were left out of the middle.
    pub omitted: u64,
}

#[derive(Clone, Default)]
pub(super) struct Journeys {
    by_message: BTreeMap<u64, Rc<Journey>>,
    never_forgotten: Option<u64>,
}

impl Journeys {
    pub fn get(&self, message: u64) -> Option<&Journey> {
        self.by_message.get(&message).map(|journey| &**journey)
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &MessageView> {
        self.by_message
            .values()
            .rev()
            .filter_map(|journey| journey.message.as_ref())
    }

    pub fn listed(&self) -> impl Iterator<Item = (u64, Rc<Journey>)> {
        self.by_message
            .iter()
            .rev()
            .map(|(id, journey)| (*id, journey.clone()))
    }

    pub fn keep(&mut self, message: u64, earlier: Option<Rc<Journey>>) {
        if let Some(earlier) = earlier {
            self.by_message.entry(message).or_insert(earlier);
        }
        self.never_forgotten = Some(message);
    }

    pub fn edit(&mut self, message: u64) -> &mut Journey {
        Rc::make_mut(self.by_message.entry(message).or_default())
    }

    pub fn add(&mut self, message: u64, sentence: Rc<Sentence>) {
        let journey = self.edit(message);
        journey.sentences.push(sentence);
        if journey.sentences.len() > JOURNEY_LENGTH {
            journey.sentences.remove(JOURNEY_START);
            journey.omitted += 1;
        }
    }

    /// Keeps the latest, and those of messages that are still in sight.
    pub fn prune(&mut self, scene: &Scene) {
        if !self.by_message.len().is_multiple_of(JOURNEYS_KEPT)
            || self.by_message.len() < 2 * JOURNEYS_KEPT
        {
            return;
        }
        let mut kept = BTreeMap::new();
        let queues = scene.nodes.iter().filter_map(|node| match &node.body {
            Body::Queue(queue) => Some(
                queue
                    .unacked
                    .iter()
                    .chain(&queue.ready)
                    .map(|queued| &queued.token),
            ),
            _ => None,
        });
        let in_sight = queues
            .flatten()
            .chain(scene.piles.iter().flat_map(|pile| &pile.tokens))
            .map(|token| &token.message)
            .chain(&self.never_forgotten);
        for message in in_sight.chain(self.by_message.keys().rev().take(JOURNEYS_KEPT)) {
            if let Some(journey) = self.by_message.get(message) {
                kept.insert(*message, journey.clone());
            }
        }
        self.by_message = kept;
    }
}

/// One queue at one moment. All but `ready` and `unacked` are totals since the broker started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    pub at_ms: u64,
    pub ready: u64,
    pub unacked: u64,
    pub enqueued: u64,
    pub delivered: u64,
    pub acked: u64,
    /// The time that delivered messages had waited. With a deep backlog it is estimated from a sample.
    pub waited_ms: u64,
}

#[derive(Clone, Default)]
struct Chart {
    samples: VecDeque<Sample>,
    /// The place and the arrival of each message being timed.
    timed: VecDeque<(u64, u64)>,
    /// The waits that ended since the last sample: their sum and their number.
    waits: (u64, u64),
    typical_wait_ms: u64,
}

#[derive(Clone, Default)]
pub(super) struct Charts(BTreeMap<NodeId, Chart>);

impl Charts {
    pub fn samples(&self, queue: &NodeId) -> Vec<Sample> {
        self.0
            .get(queue)
            .map_or_else(Vec::new, |chart| chart.samples.iter().copied().collect())
    }

    pub fn time(&mut self, entries: &[Entry], snapshot: &Snapshot) {
        for entry in entries {
            let What::Broker(event) = &entry.what else {
                continue;
            };
            let (EventKind::Enqueued { copy, .. }
            | EventKind::Delivered { copy, .. }
            | EventKind::Died { copy, .. }) = &event.kind
            else {
                continue;
            };
            let chart = self
                .0
                .entry(
                    snapshot
                        .roster
                        .queue(&snapshot.roster, &event.vhost, &copy.queue),
                )
                .or_default();
            let timed = chart
                .timed
                .iter()
                .position(|&(place, _)| place == copy.place.0);
            match (
                &event.kind,
                timed.and_then(|index| chart.timed.remove(index)),
            ) {
                (EventKind::Enqueued { .. }, _) if chart.timed.len() < TIMED_AT_ONCE => {
                    chart.timed.push_back((copy.place.0, entry.at_ms))
                }
                (EventKind::Delivered { .. }, Some((_, since_ms))) => {
                    chart.waits = (
                        chart.waits.0 + entry.at_ms.saturating_sub(since_ms),
                        chart.waits.1 + 1,
                    )
                }
                _ => {}
            }
        }
    }

    pub fn sample(&mut self, snapshot: &Snapshot, at_ms: u64) {
        self.0.retain(|queue, _| snapshot.queue(queue).is_some());
        for (id, queue) in snapshot.queues() {
            let chart = self.0.entry(id.clone()).or_default();
            let last = chart.samples.back().copied().unwrap_or_default();
            let delivered = queue.counts.delivered.saturating_sub(last.delivered);
            if delivered > 0 {
                let (sum_ms, count) = std::mem::take(&mut chart.waits);
                chart.typical_wait_ms = sum_ms.checked_div(count).unwrap_or(chart.typical_wait_ms);
            } else if queue.ready == 0 && last.ready > 0 {
                chart.timed.clear();
            }
            if chart.samples.len() == SAMPLES_KEPT {
                chart.samples.pop_front();
            }
            chart.samples.push_back(Sample {
                at_ms,
                ready: queue.ready,
                unacked: queue.unacked,
                enqueued: queue.counts.enqueued,
                delivered: queue.counts.delivered,
                acked: queue.counts.acked,
                waited_ms: last.waited_ms + delivered * chart.typical_wait_ms,
            });
        }
    }

    pub fn forget_after(&mut self, at_ms: u64) {
        for chart in self.0.values_mut() {
            chart.samples.retain(|sample| sample.at_ms <= at_ms);
            chart.timed.retain(|&(_, since_ms)| since_ms <= at_ms);
        }
    }
}
