//! How busy the broker is: how fast dots must go, when to draw flow instead, and its rates.

use std::collections::{BTreeMap, VecDeque};

use warren::engine::EventKind;
use warren::scenario::{Entry, What};

use super::cue::{Place, Plan};
use crate::picture::ids::Kind;
use crate::picture::scene::{EdgeId, Scene};

/// A dot's time from one node to the next, when there is no hurry.
const HOP_MS: u64 = 640;
const WINDOW_MS: u64 = 2000;
/// A move at a moment of its own weighs this much, and one more at the same moment weighs 1:
/// dots at one moment travel together, but each moment takes its turn.
const MOMENT_WEIGHT: u64 = 4;
/// The weights in a window above which dots hurry, and above which they become flow.
const UNHURRIED: u64 = 24;
const FLOW_BEGINS: u64 = 110;
const FLOW_ENDS: u64 = 30;
const RATE_PERIOD_MS: u64 = 1000;

#[derive(Clone, Default)]
pub(super) struct Traffic {
    /// The weight in each tenth of a second, by when that began.
    window: VecDeque<(u64, u64)>,
    latest_move_ms: Option<u64>,
    pub is_flow: bool,
    /// Messages along each of the scene's edges since `counted_since_ms`.
    counts: Vec<u64>,
    counted_since_ms: u64,
    rates: BTreeMap<EdgeId, u64>,
    /// Enqueues that were reported, and the broker's own total when counting began. They differ
    /// when a real broker reports only a sample.
    enqueues_seen: u64,
    enqueues_before: u64,
}

impl Traffic {
    pub fn weigh(&mut self, entries: &[Entry], now_ms: u64) {
        for entry in entries {
            let What::Broker(event) = &entry.what else {
                continue;
            };
            self.enqueues_seen += u64::from(matches!(event.kind, EventKind::Enqueued { .. }));
            match event.kind {
                EventKind::Published { .. }
                | EventKind::Enqueued { .. }
                | EventKind::Delivered { .. }
                | EventKind::Died { .. } => {
                    let is_new_moment =
                        self.latest_move_ms.replace(entry.at_ms) != Some(entry.at_ms);
                    let (tenth, weight) = (
                        entry.at_ms / 100 * 100,
                        if is_new_moment { MOMENT_WEIGHT } else { 1 },
                    );
                    match self.window.back_mut() {
                        Some((began_ms, sum)) if *began_ms == tenth => *sum += weight,
                        _ => self.window.push_back((tenth, weight)),
                    }
                }
                _ => {}
            }
        }
        while self
            .window
            .front()
            .is_some_and(|(began_ms, _)| began_ms + WINDOW_MS < now_ms)
        {
            self.window.pop_front();
        }
        let was_flow = self.is_flow;
        self.is_flow = self.weight() > if was_flow { FLOW_ENDS } else { FLOW_BEGINS };
        if self.is_flow && !was_flow {
            self.counted_since_ms = entries.first().map_or(now_ms, |first| first.at_ms);
            self.counts.clear();
            self.rates.clear();
        }
    }

    pub fn forget_after(&mut self, now_ms: u64) {
        self.window.retain(|&(began_ms, _)| began_ms <= now_ms);
    }

    fn weight(&self) -> u64 {
        self.window.iter().map(|(_, weight)| weight).sum()
    }

    pub fn hop_ms(&self) -> u64 {
        HOP_MS * UNHURRIED / self.weight().clamp(UNHURRIED, FLOW_BEGINS)
    }

    pub fn count(&mut self, plan: &Plan, scene: &Scene) {
        self.counts.resize(scene.edges.len(), 0);
        for leg in plan.legs.iter().filter(|_| plan.signal.is_none()) {
            if let (Place::Node(from), Place::Node(to)) = (&leg.from, &leg.to)
                && let Some(edge) = scene.edge_between(from, to, leg.binding)
            {
                self.counts[edge] += 1;
            }
        }
    }

    /// Carries the counts from the `old` scene over to the `new`, and renews the rates if it is time.
    pub fn measure(&mut self, old: &Scene, new: &Scene, enqueues: u64, now_ms: u64) {
        let period_ms = now_ms.saturating_sub(self.counted_since_ms);
        let is_due = period_ms >= RATE_PERIOD_MS
            || (self.rates.is_empty() && period_ms >= RATE_PERIOD_MS / 5);
        if self.is_flow && is_due {
            let (all, seen) = (
                enqueues
                    .saturating_sub(self.enqueues_before)
                    .max(self.enqueues_seen)
                    .max(1),
                self.enqueues_seen.max(1),
            );
            self.rates.clear();
            for (edge, count) in old
                .edges
                .iter()
                .zip(&self.counts)
                .filter(|(_, count)| **count > 0)
            {
                self.rates.insert(
                    edge.id.clone(),
                    (count * all / seen * 1000 + period_ms / 2) / period_ms,
                );
            }
        }
        if is_due || !self.is_flow {
            (
                self.counted_since_ms,
                self.enqueues_before,
                self.enqueues_seen,
            ) = (now_ms, enqueues, 0);
            self.counts.clear();
        } else if old.edges != new.edges {
            let mut counts = vec![0; new.edges.len()];
            for (edge, count) in old.edges.iter().zip(&self.counts) {
                if let Some(edge) = new.edge_between(&edge.id.from, &edge.id.to, edge.id.index) {
                    counts[edge] = *count;
                }
            }
            self.counts = counts;
        }
    }

    /// Messages a second through each node, and how thick to draw each edge.
    pub fn rates(&self, scene: &Scene) -> (Vec<u32>, Vec<u8>) {
        let mut nodes = vec![0; scene.nodes.len()];
        let thickness = scene.edges.iter().map(|edge| {
            let rate = self.rates.get(&edge.id).copied().unwrap_or(0) as u32;
            let producer = Some(&edge.id.from).filter(|from| from.kind == Kind::Producer);
            for node in producer.into_iter().chain([&edge.id.to]) {
                nodes[scene.index[node]] += rate;
            }
            [1, 20, 150].iter().filter(|&&least| rate >= least).count() as u8
        });
        let thickness = thickness.collect();
        (nodes, thickness)
    }
}
