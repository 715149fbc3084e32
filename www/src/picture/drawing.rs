//! A scene, laid out. It is made again only when something changes size or place.

use std::collections::BTreeMap;

use super::geometry::{Line, Point, Rect};
use super::ids::NodeId;
use super::layout::{Graph, GraphEdge, GraphNode, Layout, lay_out};
use super::pins::Pins;
use super::scene::{Edge, Scene, heap_size};
use super::stage::{Leg, Place};

/// The visitor's part in the layout.
#[derive(Clone, Default, PartialEq)]
pub struct Arrangement {
    pub pins: Pins,
    pub selected: Option<NodeId>,
    pub upright: bool,
}

#[derive(Default)]
pub struct Drawing {
    graph: Graph,
    index: BTreeMap<NodeId, usize>,
    pub edges: Vec<Edge>,
    pub layout: Layout,
}

impl Drawing {
    /// The drawing of `scene`, unless this one still fits it.
    pub fn redrawn(&self, scene: &Scene, arrangement: &Arrangement) -> Option<Self> {
        let nodes = scene.nodes.iter().map(|node| GraphNode {
            kind: node.id.kind,
            vhost: node.id.vhost.clone(),
            size: node.size(arrangement.selected.as_ref() == Some(&node.id)),
            pin: arrangement.pins.get(&node.id, arrangement.upright),
        });
        let edges = scene.edges.iter().map(|edge| GraphEdge {
            from: scene.index[&edge.id.from],
            to: scene.index[&edge.id.to],
            kind: edge.id.kind,
            label: edge.label_size(),
        });
        let graph = Graph {
            nodes: nodes.collect(),
            edges: edges.collect(),
            heap_size: heap_size(scene.piles.len()),
            upright: arrangement.upright,
        };
        let fits = graph == self.graph && self.edges == *scene.edges && self.index == *scene.index;
        (!fits).then(|| Self {
            layout: lay_out(&graph),
            graph,
            index: (*scene.index).clone(),
            edges: scene.edges.to_vec(),
        })
    }

    /// Whether most of the other's nodes are in this one too.
    pub fn resembles(&self, other: &Self) -> bool {
        let shared = other
            .index
            .keys()
            .filter(|node| self.index.contains_key(node))
            .count();
        shared * 2 > other.index.len()
    }

    pub fn is_upright(&self) -> bool {
        self.graph.upright
    }

    pub fn rect_of(&self, node: &NodeId) -> Option<Rect> {
        self.index.get(node).map(|&index| self.layout.nodes[index])
    }

    fn rect_at(&self, place: &Place) -> Option<Rect> {
        match place {
            Place::Node(node) => self.rect_of(node),
            Place::Heap => Some(self.layout.heap),
        }
    }

    /// The way a dot goes: along the edge between the two ends if there is one, else in an arc.
    pub fn line_of(&self, leg: &Leg) -> Option<Line> {
        let (from, to) = (self.rect_at(&leg.from)?, self.rect_at(&leg.to)?);
        let joins =
            |edge: &Edge, from: &Place, to: &Place| from.is(&edge.id.from) && to.is(&edge.id.to);
        let find = |from, to| {
            self.edges
                .iter()
                .position(|edge| joins(edge, from, to) && edge.id.index == leg.binding)
        };
        let points = |edge: usize| self.layout.routes[edge].line.points.clone();
        let mut line = Line::default();
        if let Some(edge) = find(&leg.from, &leg.to) {
            line.points = points(edge);
        } else if let Some(edge) = find(&leg.to, &leg.from) {
            line.points = points(edge);
            line.points.reverse();
        } else {
            let (start, end) = (from.center(), to.center());
            let sag = (end.y - start.y).abs().max(120.0) / 2.0;
            let arrive = if leg.to == Place::Heap { -sag } else { sag };
            line.points.push(start);
            line.curve_to(start.shifted(0.0, sag), end.shifted(0.0, arrive), end, 24);
            return Some(line);
        }
        // Dots pass behind nodes. One waits at the door of an exchange, and then crosses it unseen.
        let inward = |rect: Rect, port: Point, depth: f32| {
            port.toward(rect.center(), depth / port.distance(rect.center()))
        };

        line.points.insert(0, inward(from, line.points[0], 10.0));
        if leg.stay_ms > 0 {
            line.shorten(15.0);
        } else {
            line.points.push(inward(to, line.end(), 10.0));
        }
        Some(line)
    }
}
