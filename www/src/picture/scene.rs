//! What the picture shows at one moment, as plain data.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use warren::engine::{ExchangeKind, MessageView};
use warren::wire::Table;

use super::geometry::{Point, point};
use super::ids::{Kind, NodeId, Selection};
use super::layout::EdgeKind;
use super::text::{clipped, mono_ems, sans_ems};

/// A message, as a dot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub message: u64,
    pub label: Rc<str>,
}

impl Token {
    pub fn of(message: &MessageView) -> Self {
        Self::new(message.id.0, &String::from_utf8_lossy(&message.body))
    }

    /// The dot of "task 12" reads 12, and that of "hello" reads H.
    pub fn new(message: u64, body: &str) -> Self {
        let body = body.trim();
        let digits = &body[body.trim_end_matches(|c: char| c.is_ascii_digit()).len()..];
        let label = match body.chars().find(|c| c.is_alphanumeric()) {
            _ if !digits.is_empty() => digits[digits.len().saturating_sub(2)..].to_owned(),
            Some(initial) => initial.to_ascii_uppercase().to_string(),
            None => String::new(),
        };
        Self {
            message,
            label: label.into(),
        }
    }
}

/// A stretch of the broker's time, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub since: u64,
    pub until: u64,
}

impl Span {
    pub fn share_gone(self, now_ms: u64) -> f32 {
        let length = self.until.saturating_sub(self.since).max(1);
        (now_ms.saturating_sub(self.since) as f32 / length as f32).min(1.0)
    }
}

/// A message in a queue.
#[derive(Clone, Debug, PartialEq)]
pub struct Queued {
    pub token: Token,
    /// Tells it from another copy, and orders those of one priority.
    pub place: u64,
    pub ttl: Option<Span>,
    pub priority: u8,
    pub redelivered: bool,
}

/// The lists hold only the messages nearest the head; the counts are whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Queue {
    pub ready: Vec<Queued>,
    pub ready_count: u64,
    pub unacked: Vec<Queued>,
    pub unacked_count: u64,
    pub limit: Option<u64>,
    /// A few words, such as "ttl 10s · max 3".
    pub settings: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    pub name: String,
    /// "open", "confirms", "closed: 406" and the like.
    pub state: String,
    pub is_closed: bool,
}

/// A producer or a consumer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Client {
    /// The connection that it works on.
    pub connection: Arc<str>,
    pub channels: Vec<Channel>,
    /// Why it is not at work, if it is not.
    pub stopped: Option<&'static str>,
    pub is_auto_ack: bool,
    /// Messages that wait for its commit.
    pub uncommitted: u64,
    /// Messages sent, or finished.
    pub total: Option<u64>,
    pub prefetch: Option<u16>,
    pub held: Vec<Token>,
    pub held_count: u64,
    /// The label of the message it is working on, and how long that takes.
    pub work: Option<(Rc<str>, Span)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Client(Client),
    Exchange(ExchangeKind),
    Queue(Queue),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub id: NodeId,
    pub body: Body,
    /// Messages a second, while traffic is drawn as flow.
    pub rate: Option<u32>,
}

pub const CHANNEL_ROW: f32 = 23.0;
pub const CHANNELS_SHOWN: usize = 6;

impl Node {
    pub fn title(&self) -> String {
        clipped(self.id.label(), 24)
    }

    /// Whether it has a ring that runs down or fills.
    pub fn follows_clock(&self) -> bool {
        match &self.body {
            Body::Client(client) => client.work.is_some() && self.rate.is_none(),
            Body::Exchange(_) => false,
            Body::Queue(queue) => {
                self.rate.is_none() && queue.ready.iter().any(|queued| queued.ttl.is_some())
            }
        }
    }

    pub fn size_closed(&self) -> Point {
        let title = sans_ems(&self.title()) * 16.0;
        match &self.body {
            Body::Exchange(_) => point((title + 56.0).max(128.0), 72.0),
            Body::Queue(queue) => point(
                (title + sans_ems(&queue.settings) * 11.0 + 38.0).max(204.0),
                100.0,
            ),
            Body::Client(_) if self.id.kind == Kind::Producer => {
                point((title + 40.0).max(116.0), 60.0)
            }
            Body::Client(_) => point((title + 36.0).max(164.0), 100.0),
        }
    }

    /// A client opens to show its channels when it is selected, or when there is something to see.
    pub fn size(&self, is_selected: bool) -> Point {
        let size = self.size_closed();
        match &self.body {
            Body::Client(Client { channels, .. })
                if channels.len() > 1
                    || channels
                        .iter()
                        .any(|channel| is_selected || channel.is_closed) =>
            {
                let rows = channels.len().min(CHANNELS_SHOWN) as f32;
                point(size.x.max(196.0), size.y + 32.0 + rows * CHANNEL_ROW)
            }
            _ => size,
        }
    }
}

/// Names an edge for as long as it exists, whatever else comes and goes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EdgeId {
    pub from: NodeId,
    pub to: NodeId,
    pub kind: EdgeKind,
    /// Tells apart the bindings between one pair.
    pub index: usize,
}

impl EdgeId {
    pub fn new(from: &NodeId, to: &NodeId, kind: EdgeKind) -> Self {
        Self {
            from: from.clone(),
            to: to.clone(),
            kind,
            index: 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub id: EdgeId,
    pub key: Arc<str>,
    pub arguments: Table,
    /// The lines of a binding's label. There are none where a key means nothing, as for a fanout.
    pub label: Vec<String>,
    /// Whether a verdict may write a note under the label.
    pub explains: bool,
}

pub const LABEL_FONT: f32 = 14.0;
pub const LABEL_LINE: f32 = 18.0;

impl Edge {
    pub fn plain(id: EdgeId) -> Self {
        Self {
            id,
            key: "".into(),
            arguments: Table::default(),
            label: Vec::new(),
            explains: false,
        }
    }

    pub fn selection(&self) -> Selection {
        Selection::Binding {
            from: self.id.from.clone(),
            to: self.id.to.clone(),
            key: self.key.clone(),
            index: self.id.index,
        }
    }

    pub fn pill_size(&self) -> Point {
        let widest = self
            .label
            .iter()
            .map(|line| mono_ems(line))
            .fold(0.0, f32::max);
        point(
            widest * LABEL_FONT + 20.0,
            self.label.len() as f32 * LABEL_LINE + 8.0,
        )
    }

    pub fn label_size(&self) -> Option<Point> {
        let pill = self.pill_size();
        let width = if self.explains {
            pill.x.max(124.0)
        } else {
            pill.x
        };
        (!self.label.is_empty()).then_some(point(width, pill.y))
    }
}

/// How one part of a label fared: a word of a pattern, or a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Matched,
    Failed,
    Untried,
}

impl Fate {
    pub fn of(matched: bool) -> Self {
        if matched { Self::Matched } else { Self::Failed }
    }
}

/// What a binding makes of a message.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub matched: bool,
    /// One for each word of a topic pattern, or each line of a headers binding.
    pub fates: Vec<Fate>,
    /// What the wildcards took, or what went wrong, in a few characters.
    pub note: String,
}

/// The messages that were dropped for one reason.
#[derive(Clone, Debug, PartialEq)]
pub struct Pile {
    pub reason: &'static str,
    pub count: u64,
    /// The latest few, oldest first.
    pub tokens: Vec<Token>,
}

pub const PILE_WIDTH: f32 = 124.0;
const PILE_TOKENS: usize = 5;

pub fn heap_size(piles: usize) -> Point {
    point(86.0 + PILE_WIDTH * piles.max(1) as f32, 64.0)
}

/// Cheap to clone: a change copies only the node that it touches, and the list of nodes.
#[derive(Clone, Default)]
pub struct Scene {
    pub nodes: Rc<Vec<Rc<Node>>>,
    pub index: Rc<BTreeMap<NodeId, usize>>,
    /// Grouped by the node they leave, in the order of the nodes.
    pub edges: Rc<Vec<Edge>>,
    /// For each node, where its edges begin; then the number of edges.
    first_edges: Rc<Vec<usize>>,
    pub piles: Vec<Pile>,
    pub is_down: bool,
    /// How many nodes and edges were too many to draw.
    pub omitted: usize,
}

impl Scene {
    /// Leaves out an edge to or from a node that is not there.
    pub fn new(nodes: Vec<Rc<Node>>, edges: Vec<Edge>) -> Self {
        let mut index = BTreeMap::new();
        for (place, node) in nodes.iter().enumerate() {
            index.insert(node.id.clone(), place);
        }
        let mut leaving: Vec<Vec<(usize, Edge)>> = vec![Vec::new(); nodes.len()];
        for edge in edges {
            if let (Some(&from), Some(&to)) = (index.get(&edge.id.from), index.get(&edge.id.to)) {
                let place = leaving[from].partition_point(|(other, _)| *other <= to);
                leaving[from].insert(place, (to, edge));
            }
        }
        let (mut edges, mut first_edges) = (Vec::new(), vec![0]);
        for group in leaving {
            edges.extend(group.into_iter().map(|(_, edge)| edge));
            first_edges.push(edges.len());
        }
        Self {
            nodes: nodes.into(),
            index: index.into(),
            edges: edges.into(),
            first_edges: first_edges.into(),
            ..Self::default()
        }
    }

    pub fn with_heap_of(self, other: &Self) -> Self {
        Self {
            piles: other.piles.clone(),
            ..self
        }
    }

    pub fn node(&self, id: &NodeId) -> Option<&Rc<Node>> {
        self.index.get(id).map(|&index| &self.nodes[index])
    }

    pub fn body_mut(&mut self, id: &NodeId) -> Option<&mut Body> {
        let index = *self.index.get(id)?;
        Some(&mut Rc::make_mut(&mut Rc::make_mut(&mut self.nodes)[index]).body)
    }

    fn edge_range(&self, from: &NodeId) -> std::ops::Range<usize> {
        self.index.get(from).map_or(0..0, |&node| {
            self.first_edges[node]..self.first_edges[node + 1]
        })
    }

    pub fn edges_from(&self, from: &NodeId) -> impl Iterator<Item = &Edge> + use<'_> {
        self.edges[self.edge_range(from)].iter()
    }

    /// The place among `edges` of the one between these nodes.
    pub fn edge_between(&self, from: &NodeId, to: &NodeId, index: usize) -> Option<usize> {
        self.edge_range(from)
            .find(|&edge| self.edges[edge].id.index == index && self.edges[edge].id.to == *to)
    }

    pub fn drop_on_heap(&mut self, reason: &'static str, token: Token, count: u64) {
        let index = self
            .piles
            .iter()
            .position(|pile| pile.reason == reason)
            .unwrap_or_else(|| {
                self.piles.push(Pile {
                    reason,
                    count: 0,
                    tokens: Vec::new(),
                });
                self.piles.len() - 1
            });
        let pile = &mut self.piles[index];
        pile.count += count;
        pile.tokens.push(token);
        if pile.tokens.len() > PILE_TOKENS {
            pile.tokens.remove(0);
        }
    }
}
