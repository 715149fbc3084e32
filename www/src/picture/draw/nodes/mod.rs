//! Producers, exchanges, queues and consumers.

mod client;
mod exchange;
mod queue;

use std::rc::Rc;

use yew::prelude::*;

use super::{Same, circle, path, rect, text, title};
use crate::picture::drawing::Drawing;
use crate::picture::geometry::{Point, Rect, point};
use crate::picture::ids::{Kind, Mark, NodeId};
use crate::picture::scene::{Body, Client, Node};
use crate::picture::text::{clipped, compact, sans_ems};
use client::{client, total};
use exchange::exchange;
use queue::{gauge, queue};

/// The distance between two messages in a row.
const SLOT: f32 = 29.5;

#[derive(Clone, PartialEq, Properties)]
pub struct NodeLayerProps {
    pub nodes: Same<Vec<Rc<Node>>>,
    pub drawing: Same<Drawing>,
    pub now_ms: u64,
    pub selected: Option<NodeId>,
    pub marks: Vec<Mark>,
    pub has_handles: bool,
    /// False from so far away that small text would be a smudge.
    pub detailed: bool,
}

#[component]
pub fn NodeLayer(props: &NodeLayerProps) -> Html {
    let nodes = props
        .nodes
        .iter()
        .zip(&props.drawing.layout.nodes)
        .enumerate();
    nodes
        .map(|(index, (node, &place))| {
            let handle = props.has_handles && node.id.kind != Kind::Consumer;
            html! {
                <NodeView {index} node={Same(node.clone())} {place} detailed={props.detailed}
                    now_ms={if props.detailed && node.follows_clock() { props.now_ms } else { 0 }}
                    selected={props.selected.as_ref() == Some(&node.id)}
                    mark={props.marks.iter().find(|mark| mark.node == node.id).cloned()}
                    handle={handle.then(|| if props.drawing.is_upright() { point(0.5, 1.0) } else { point(1.0, 0.5) })} />
            }
        })
        .collect()
}

#[derive(PartialEq, Properties)]
struct NodeViewProps {
    index: usize,
    node: Same<Node>,
    place: Rect,
    now_ms: u64,
    selected: bool,
    mark: Option<Mark>,
    /// Where the handle sits, as shares of the width and the height.
    handle: Option<Point>,
    detailed: bool,
}

#[component]
fn NodeView(props: &NodeViewProps) -> Html {
    let (node, area) = (
        &*props.node,
        Rect::new(Point::default(), props.place.size()),
    );
    let parts = match &node.body {
        Body::Exchange(shape) => exchange(node, *shape, area),
        _ if !props.detailed => distant(node, area),
        Body::Queue(state) => queue(node, state, area, props.now_ms),
        Body::Client(state) => client(node, state, area, props.now_ms),
    };
    let is_stopped = matches!(&node.body, Body::Client(client) if client.stopped.is_some());
    let class = classes!(
        "node",
        node.id.kind.word(),
        props.selected.then_some("selected"),
        is_stopped.then_some("stopped"),
        node.id.name.is_empty().then_some("implicit"),
    );
    let name = format!("{}:{}", node.id.kind.word(), clipped(&node.id.name, 255));
    let mut label = describe(node);
    if let Some(mark) = &props.mark {
        label = format!("{label}, {}", clipped(&mark.text, 80));
    }
    html! {
        <g {class} transform={props.place.corner().translate()} role="button" tabindex="0"
            data-node={name.clone()} data-target={format!("n{}", props.index)}>
            { title(label) }
            { rect("halo", area.grown(6.0), 18.0) }
            { parts.into_iter().collect::<Html>() }
            { props.mark.as_ref().map(|mark| badge(mark, area)).unwrap_or_default() }
            if let Some(at) = props.handle {
                <g class="handle" transform={area.at(at.x, at.y).translate()} data-handle={name}
                    data-target={format!("h{}", props.index)}>
                    { circle("reach", Point::default(), 14.0) }
                    { circle("knob", Point::default(), 6.5) }
                    { path("", "M-3 0h6M0-3v6".to_owned()) }
                </g>
            }
        </g>
    }
}

/// What a screen reader says.
fn describe(node: &Node) -> String {
    let state = match &node.body {
        Body::Exchange(shape) => shape.name().to_owned(),
        Body::Queue(queue) => format!(
            "{} ready, {} unacked",
            queue.ready_count, queue.unacked_count
        ),
        Body::Client(Client {
            stopped: Some(why), ..
        }) => (*why).to_owned(),
        Body::Client(client) if node.id.kind == Kind::Producer => total(client, "sent"),
        Body::Client(client) => format!("{} held, {}", client.held_count, total(client, "done")),
    };
    format!(
        "{} {}, {state}",
        node.id.kind.word(),
        clipped(node.id.label(), 255)
    )
}

fn badge(mark: &Mark, area: Rect) -> Html {
    let words = clipped(&mark.text, 22);
    let pill = Rect::around(
        area.at(0.5, 0.0).shifted(0.0, -8.0),
        point(sans_ems(&words) * 12.5 + 18.0, 21.0),
    );
    html! {
        <g class={classes!("mark", mark.tone.class())}>
            { rect("outline", area.grown(6.0), 18.0) }
            if !words.is_empty() {
                { rect("badge", pill, 10.5) }
                { text("middle", pill.center().shifted(0.0, 4.3), words) }
            }
        </g>
    }
}

fn with_rate(node: &Node, words: String) -> String {
    match node.rate {
        Some(rate) if node.id.kind == Kind::Exchange => {
            format!("{words} · {}/s", compact(rate.into()))
        }
        Some(rate) => format!("{}/s", compact(rate.into())),
        None => words,
    }
}

fn distant(node: &Node, area: Rect) -> Vec<Html> {
    let mut parts = vec![rect("body", area, 13.0)];
    if let Body::Queue(queue) = &node.body {
        parts.push(gauge(queue, area.grown(-6.0)));
    }
    let fits_large = sans_ems(&node.title()) * 32.0 < area.width - 12.0;
    let (class, drop) = if fits_large {
        ("name large middle", 11.0)
    } else {
        ("name middle", 6.0)
    };
    parts.push(text(class, area.center().shifted(0.0, drop), node.title()));
    parts
}

fn more(count: u64, at: Point) -> Option<Html> {
    let words = if count < 1000 {
        format!("+{count}")
    } else {
        "…".to_owned()
    };
    (count > 0).then(|| text("small middle count", at.shifted(0.0, 4.3), words))
}
