//! What the broker's view does not hold: who publishes where, and in what order things were named.

use std::collections::BTreeMap;
use std::rc::Rc;

use warren::scenario::{Action, DEFAULT_VHOST, Message, Scenario, YOU};

use crate::picture::ids::{Kind, NodeId};
use crate::picture::layout::EdgeKind;
use crate::picture::scene::EdgeId;

/// On a real broker clients come and go, so an edge is forgotten when unused for this long.
const LIVE_MEMORY_MS: u64 = 60_000;
const MOST_LIVE_EDGES: usize = 200;

#[derive(Clone, Default)]
pub struct Habits {
    /// Edges that exist by being used, and when each last was.
    pub edges: BTreeMap<EdgeId, u64>,
    ranks: Rc<BTreeMap<NodeId, usize>>,
}

impl Habits {
    /// Reads ahead in the scenario, so that the picture need not rearrange itself as it runs.
    pub fn of(scenario: &Scenario) -> Self {
        let mut ranks = BTreeMap::new();
        for statement in &scenario.statements {
            let (kind, name) = match &statement.action {
                Action::Producer(producer) => (Kind::Producer, &producer.name),
                Action::Exchange(exchange) => (Kind::Exchange, &exchange.name),
                Action::Queue(queue) => (Kind::Queue, &queue.name),
                Action::Consumer(consumer) => (Kind::Consumer, &consumer.name),
                _ => continue,
            };
            let rank = ranks.len();
            ranks
                .entry(NodeId::new(kind, &statement.vhost, name))
                .or_insert(rank);
        }
        let mut habits = Self {
            edges: BTreeMap::new(),
            ranks: ranks.into(),
        };
        for statement in &scenario.statements {
            let node = |kind, name: &str| NodeId::new(kind, &statement.vhost, name);
            let you = if statement.vhost == DEFAULT_VHOST {
                YOU.to_owned()
            } else {
                format!("{YOU}@{}", statement.vhost)
            };
            let who = statement.who.as_ref().map_or(&you, |who| &who.name);
            match &statement.action {
                Action::Producer(producer) => {
                    for key in &producer.keys {
                        habits.expect_publish(
                            &node(Kind::Producer, &producer.name),
                            &producer.exchange,
                            key,
                            &producer.message,
                        );
                    }
                }
                Action::Publish {
                    exchange,
                    key,
                    message,
                    ..
                } => {
                    let as_consumer = node(Kind::Consumer, who);
                    let from = if habits.ranks.contains_key(&as_consumer) {
                        as_consumer
                    } else {
                        node(Kind::Producer, who)
                    };
                    habits.expect_publish(&from, exchange, key, message);
                }
                Action::Consumer(consumer) if consumer.replies.is_some() => {
                    habits.expect(
                        &node(Kind::Consumer, &consumer.name),
                        &node(Kind::Exchange, ""),
                        EdgeKind::Publish,
                    );
                }
                Action::Get { queue, .. } => habits.expect(
                    &node(Kind::Queue, queue),
                    &node(Kind::Consumer, who),
                    EdgeKind::Consume,
                ),
                _ => {}
            }
        }
        habits
    }

    fn expect(&mut self, from: &NodeId, to: &NodeId, kind: EdgeKind) {
        self.edges.insert(EdgeId::new(from, to, kind), 0);
    }

    fn expect_publish(&mut self, from: &NodeId, exchange: &str, key: &str, message: &Message) {
        let node = |kind, name: &str| NodeId::new(kind, &from.vhost, name);
        self.expect(from, &node(Kind::Exchange, exchange), EdgeKind::Publish);
        let reply_to = message
            .properties
            .get("reply-to")
            .and_then(|queue| queue.as_text());
        for queue in exchange
            .is_empty()
            .then_some(key)
            .into_iter()
            .chain(reply_to)
        {
            self.expect(
                &node(Kind::Exchange, ""),
                &node(Kind::Queue, queue),
                EdgeKind::Binding,
            );
        }
    }

    /// Returns whether any of these edges is new.
    pub fn learn(&mut self, used: Vec<EdgeId>, now_ms: u64) -> bool {
        let known = self.edges.len();
        for edge in used {
            self.edges.insert(edge, now_ms);
        }
        self.edges.len() > known
    }

    pub fn forget_unused(&mut self, now_ms: u64) {
        let memory_ms = LIVE_MEMORY_MS * MOST_LIVE_EDGES as u64
            / (4 * self.edges.len()).max(MOST_LIVE_EDGES) as u64;
        self.edges
            .retain(|_, used_ms| *used_ms + memory_ms.max(3000) > now_ms);
    }

    pub fn rank(&self, node: &NodeId) -> usize {
        self.ranks.get(node).copied().unwrap_or(usize::MAX)
    }
}
