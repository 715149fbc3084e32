//! Where everything goes: boxes for nodes and labels, and a line for each edge.
//!
//! The work is done left to right. A picture for an upright phone is the same work, transposed.

mod columns;
mod detour;
mod edges;
mod heap;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::geometry::{Line, Point, Rect, point};
use super::ids::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EdgeKind {
    Publish,
    Binding,
    Consume,
    DeadLetter,
    Alternate,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GraphNode {
    pub kind: Kind,
    pub vhost: Arc<str>,
    pub size: Point,
    /// Where its centre was dragged to.
    pub pin: Option<Point>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GraphEdge {
    pub from: usize,
    pub to: usize,
    pub kind: EdgeKind,
    /// The size of a binding's label.
    pub label: Option<Point>,
}

impl GraphEdge {
    fn bundle(&self) -> detour::Bundle {
        (self.to, self.kind)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    pub nodes: Vec<GraphNode>,
    pub edges: Vec<GraphEdge>,
    pub heap_size: Point,
    pub upright: bool,
}

impl Graph {
    /// Whether the edge runs against the flow, or across it.
    fn goes_around(&self, edge: &GraphEdge) -> bool {
        matches!(edge.kind, EdgeKind::DeadLetter | EdgeKind::Alternate)
            || self.nodes[edge.from].kind == Kind::Consumer
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    pub line: Line,
    pub label: Option<Rect>,
    /// Where a dead-letter or alternate route is named.
    pub legend: Option<Rect>,
}

/// `nodes` and `routes` follow the order of the graph's nodes and edges.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    pub nodes: Vec<Rect>,
    pub routes: Vec<Route>,
    /// One frame for each vhost, when there is more than one.
    pub frames: Vec<(Arc<str>, Rect)>,
    pub heap: Rect,
    pub bounds: Rect,
}

/// The distances that differ between the two directions.
#[derive(Clone, Copy)]
struct Spacing {
    columns: f32,
    rows: f32,
    labels: f32,
    /// From a label to its node: room for several lines to converge.
    funnel: f32,
}

const ACROSS: Spacing = Spacing {
    columns: 76.0,
    rows: 32.0,
    labels: 22.0,
    funnel: 34.0,
};
const UPRIGHT: Spacing = Spacing {
    columns: 44.0,
    rows: 24.0,
    labels: 6.0,
    funnel: 44.0,
};
const FRAME_MARGIN: f32 = 40.0;
/// What rows move apart by for each route that may pass between them, up to two.
const LANE: f32 = 25.0;

/// A graph, facing left to right, with the look-ups that each step needs.
struct Plan {
    graph: Graph,
    spacing: Spacing,
    outgoing: Vec<Vec<usize>>,
    incoming: Vec<Vec<usize>>,
    /// The space before each node that holds the labels of its bindings, and nothing else.
    aprons: Vec<Point>,
}

impl Plan {
    fn new(mut graph: Graph) -> Self {
        let mut spacing = if graph.upright { UPRIGHT } else { ACROSS };
        spacing.rows += LANE
            * graph
                .edges
                .iter()
                .filter(|edge| graph.goes_around(edge))
                .take(2)
                .count() as f32;
        if graph.upright {
            for node in &mut graph.nodes {
                node.size = node.size.transposed();
                node.pin = node.pin.map(Point::transposed);
            }
            for edge in &mut graph.edges {
                edge.label = edge.label.map(Point::transposed);
            }
        }
        let count = graph.nodes.len();
        let (mut outgoing, mut incoming) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let mut aprons = vec![Point::default(); count];
        for (index, edge) in graph.edges.iter().enumerate() {
            outgoing[edge.from].push(index);
            incoming[edge.to].push(index);
            if let Some(label) = edge.label {
                let apron = &mut aprons[edge.to];
                let gap = if apron.y > 0.0 { spacing.labels } else { 0.0 };
                *apron = point(
                    apron.x.max(label.x + spacing.funnel),
                    apron.y + gap + label.y,
                );
            }
        }
        Self {
            graph,
            spacing,
            outgoing,
            incoming,
            aprons,
        }
    }

    fn apron(&self, node: usize, rect: Rect) -> Rect {
        let size = self.aprons[node];
        Rect::around(rect.at(0.0, 0.5).shifted(-size.x / 2.0, 0.0), size)
    }
}

pub fn lay_out(graph: &Graph) -> Layout {
    let plan = Plan::new(graph.clone());
    let mut vhosts: Vec<(Arc<str>, Vec<usize>)> = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        match vhosts.iter_mut().find(|(name, _)| *name == node.vhost) {
            Some((_, members)) => members.push(index),
            None => vhosts.push((node.vhost.clone(), vec![index])),
        }
    }

    let mut nodes = vec![Rect::default(); graph.nodes.len()];
    let mut top = 0.0;
    for (_, members) in &vhosts {
        top += columns::place(&plan, members, top, &mut nodes) + 2.5 * FRAME_MARGIN;
    }
    for (rect, node) in nodes.iter_mut().zip(&plan.graph.nodes) {
        *rect = Rect::around(node.pin.unwrap_or(rect.center()), node.size);
    }
    let mut routes = edges::route(&plan, &nodes);
    if graph.upright {
        for rect in nodes
            .iter_mut()
            .chain(routes.iter_mut().flat_map(|route| &mut route.label))
        {
            *rect = rect.transposed();
        }
        for p in routes.iter_mut().flat_map(|route| &mut route.line.points) {
            *p = p.transposed();
        }
    }

    let extent = |members: &[usize]| {
        let edges = members.iter().flat_map(|&node| &plan.incoming[node]);
        let lines = edges.flat_map(|&edge| [Some(routes[edge].line.bounds()), routes[edge].label]);
        let boxes = members
            .iter()
            .map(|&node| nodes[node])
            .chain(lines.flatten());
        boxes.reduce(Rect::union).unwrap_or_default()
    };
    let framed = vhosts.len() > 1;
    let margin = if framed { FRAME_MARGIN } else { 0.0 };
    let mut frames: Vec<_> = vhosts
        .iter()
        .map(|(name, members)| (name.clone(), extent(members).grown(margin)))
        .collect();
    let all = frames
        .iter()
        .map(|(_, rect)| *rect)
        .reduce(Rect::union)
        .unwrap_or_default();
    frames.retain(|_| framed);
    let boxes: Vec<Rect> = nodes
        .iter()
        .chain(frames.iter().map(|(_, frame)| frame))
        .copied()
        .collect();
    let heap = heap::place(
        graph.heap_size,
        all,
        &boxes,
        &routes,
        if graph.upright { 0.8 } else { 2.5 },
    );
    Layout {
        nodes,
        routes,
        frames,
        heap,
        bounds: all.union(heap),
    }
}
