//! The broker's exact counts, and the rates that follow from them.

use warren::engine::{Name, View};

use crate::picture::{Kind, NodeId};

pub const COLUMNS: [&str; 6] = ["Ready", "Unacked", "Consumers", "In/s", "Out/s", "Dead"];
pub const READY: usize = 0;
pub const UNACKED: usize = 1;
pub const IN: usize = 3;
pub const OUT: usize = 4;
pub const DEAD: usize = 5;
/// Rates over a shorter time are mostly noise.
const RATE_PERIOD_MS: u64 = 2000;

pub struct Row {
    pub queue: NodeId,
    /// In the order of [`COLUMNS`].
    pub figures: [u64; COLUMNS.len()],
    /// Enqueued and delivered, when the period began.
    totals: [u64; 2],
}

#[derive(Default)]
pub struct Census {
    /// By vhost and name.
    pub queues: Vec<Row>,
    pub exchanges: Vec<NodeId>,
    pub vhosts: Vec<Name>,
    pub connections: u64,
    period_began_ms: u64,
}

impl Census {
    pub fn renew(&mut self, view: &View) {
        let period_ms = view.at.saturating_sub(self.period_began_ms);
        let is_due = period_ms >= RATE_PERIOD_MS;
        let rows = view.queues.iter().map(|it| {
            let queue = NodeId::new(Kind::Queue, &it.spec.vhost, &it.spec.name);
            let mut totals = [it.counts.enqueued, it.counts.delivered];
            let mut rates = [0; 2];
            match self.row(&queue) {
                Some(old) if is_due => {
                    let since = |index: usize| totals[index].saturating_sub(old.totals[index]);
                    rates = [0, 1].map(|index| (since(index) * 1000).div_ceil(period_ms));
                }
                Some(old) => (totals, rates) = (old.totals, [old.figures[IN], old.figures[OUT]]),
                None => {}
            }
            let (consumers, dead) = (it.consumers.len() as u64, it.counts.died.iter().sum());
            Row {
                queue,
                figures: [it.ready, it.unacked, consumers, rates[0], rates[1], dead],
                totals,
            }
        });
        let exchanges = view.exchanges.iter().map(|it| &it.spec);
        *self = Self {
            queues: rows.collect(),
            exchanges: exchanges
                .map(|it| NodeId::new(Kind::Exchange, &it.vhost, &it.name))
                .collect(),
            vhosts: view.vhosts.clone(),
            connections: view.connections.len() as u64,
            period_began_ms: if is_due {
                view.at
            } else {
                self.period_began_ms
            },
        };
    }

    pub fn row(&self, queue: &NodeId) -> Option<&Row> {
        let index = self.queues.binary_search_by(|row| row.queue.cmp(queue));
        Some(&self.queues[index.ok()?])
    }

    pub fn total(&self, column: usize) -> u64 {
        self.queues.iter().map(|row| row.figures[column]).sum()
    }

    /// The queue with the most traffic, or else with the most messages.
    pub fn busiest(&self) -> Option<NodeId> {
        let load = |row: &&Row| (row.figures[IN], row.figures[READY] + row.figures[UNACKED]);
        Some(self.queues.iter().rev().max_by_key(load)?.queue.clone())
    }
}
