//! Producers, exchanges, queues and consumers.

use std::rc::Rc;

use warren::engine::ExchangeKind;
use yew::prelude::*;

use super::{Same, TOKEN_RADIUS, circle, path, rect, ring, row_of, text, title, token};
use crate::picture::drawing::Drawing;
use crate::picture::geometry::{Line, Point, Rect, point};
use crate::picture::ids::{Kind, Mark, NodeId};
use crate::picture::scene::{Body, CHANNEL_ROW, CHANNELS_SHOWN, Client, Node, Queue, Queued};
use crate::picture::text::{clipped, compact, sans_ems};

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
        Body::Client(state) => client(node, state, area, props),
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

fn total(client: &Client, verb: &str) -> String {
    match client.total {
        _ if client.uncommitted > 0 => format!("{} uncommitted", compact(client.uncommitted)),
        Some(total) => format!("{} {verb}", compact(total)),
        None if verb == "sent" => "producer".to_owned(),
        None => String::new(),
    }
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

/// Each type has its own outline: an arrow, a widening funnel, a hexagon and a tabbed card.
fn exchange(node: &Node, shape: ExchangeKind, area: Rect) -> Vec<Html> {
    let Point { x: w, y: h } = area.size();
    let middle = h / 2.0;
    let corners: &[(f32, f32)] = match shape {
        ExchangeKind::Direct => &[
            (0.0, middle),
            (0.0, 0.0),
            (w - 26.0, 0.0),
            (w + 3.0, middle),
            (w - 26.0, h),
            (0.0, h),
        ],
        ExchangeKind::Fanout => &[
            (0.0, middle),
            (0.0, 13.0),
            (w, -8.0),
            (w, h + 8.0),
            (0.0, h - 13.0),
        ],
        ExchangeKind::Topic => &[
            (10.0, middle / 2.0),
            (22.0, 0.0),
            (w - 22.0, 0.0),
            (w + 2.0, middle),
            (w - 22.0, h),
            (22.0, h),
            (-2.0, middle),
        ],
        ExchangeKind::Headers => &[
            (0.0, middle),
            (0.0, -9.0),
            (w * 0.32, -9.0),
            (w * 0.42, 1.0),
            (w, 1.0),
            (w, h),
            (0.0, h),
        ],
    };
    let mut corners: Vec<Point> = corners.iter().map(|&(x, y)| point(x, y)).collect();
    let mut outline = Line::starting_at(corners[0]);
    corners.rotate_left(1);
    outline.turn_through(&corners, 8.0);
    let center = area.center().shifted(
        if shape == ExchangeKind::Direct {
            -6.0
        } else {
            0.0
        },
        0.0,
    );
    vec![
        path("body", outline.path_data() + "z"),
        text("name middle", center.shifted(0.0, -1.0), node.title()),
        text(
            "small middle kind",
            center.shifted(0.0, 16.0),
            with_rate(node, shape.name().to_owned()),
        ),
    ]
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

/// How full a queue is: against its limit, or else on a scale that is half full at fifty.
fn gauge(queue: &Queue, tray: Rect) -> Html {
    let most = queue.limit.unwrap_or(queue.ready_count + 50).max(1);
    let width = tray.width * (queue.ready_count as f32 / most as f32).min(1.0);
    rect(
        "gauge",
        Rect {
            x: tray.right() - width,
            width,
            ..tray
        },
        8.0,
    )
}

/// The head is on the right: first what is unacked, hollow, and then what is ready, in order.
fn queue(node: &Node, queue: &Queue, area: Rect, now_ms: u64) -> Vec<Html> {
    let tray = Rect::new(point(10.0, 32.0), point(area.width - 20.0, 37.0));
    let slots = ((tray.width - 6.0) / SLOT) as usize;
    let slot = |place: usize| {
        tray.at(1.0, 0.5)
            .shifted(-3.0 - SLOT * (place as f32 + 0.5), 0.0)
    };
    let is_full = queue.limit.is_some_and(|limit| queue.ready_count >= limit);
    let ready = match queue.limit {
        Some(limit @ 100..) => format!("{} of {}", compact(queue.ready_count), compact(limit)),
        Some(limit) => format!("{} of {} ready", compact(queue.ready_count), compact(limit)),
        None => format!("{} ready", compact(queue.ready_count)),
    };
    let mut parts = vec![
        rect("body", area, 13.0),
        text("name", point(13.0, 22.5), node.title()),
        text(
            "small end",
            point(area.width - 13.0, 22.0),
            queue.settings.clone(),
        ),
        rect("tray", tray, 9.0),
        text(
            if is_full {
                "small count full"
            } else {
                "small count"
            },
            point(13.0, 88.0),
            ready,
        ),
        text(
            "small end",
            point(area.width - 13.0, 88.0),
            format!("{} unacked", compact(queue.unacked_count)),
        ),
    ];
    if node.rate.is_some() {
        parts.push(gauge(queue, tray));
        parts.push(text(
            "small middle count",
            tray.center().shifted(0.0, 4.5),
            with_rate(node, String::new()) + " in",
        ));
        return parts;
    }

    let room_for_unacked = slots
        .saturating_sub(queue.ready_count.min(99) as usize)
        .max(2);
    let unacked = &queue.unacked[..queue.unacked.len().min(room_for_unacked)];
    let room = slots - unacked.len();
    let overflows = queue.ready_count > room as u64;
    let ready = &queue.ready[..queue.ready.len().min(room - usize::from(overflows))];
    let dot = |place: usize, queued: &Queued| {
        let is_ready = place >= unacked.len();
        let extra = html! {
            <>
                { queued.ttl.filter(|_| is_ready).map(|ttl| ring("ttl", 1.0 - ttl.share_gone(now_ms))) }
                if queued.priority > 0 || queued.redelivered {
                    { circle("pip", point(9.0, -10.0), 6.5) }
                    { text("pip-text middle", point(9.0, -6.7), if queued.priority > 0 { queued.priority.to_string() } else { "↻".to_owned() }) }
                }
            </>
        };
        token(
            &queued.token,
            if is_ready { "seated" } else { "seated hollow" },
            slot(place),
            extra,
        )
    };
    let limit = queue
        .limit
        .filter(|&limit| limit <= room as u64)
        .unwrap_or(0) as usize;
    let sockets =
        (0..limit).map(|place| circle("socket", slot(unacked.len() + place), TOKEN_RADIUS));
    parts.push(sockets.collect());
    parts.push(row_of(
        unacked
            .iter()
            .chain(ready)
            .enumerate()
            .map(|(place, queued)| dot(place, queued)),
    ));
    parts.extend(more(
        queue.ready_count.saturating_sub(ready.len() as u64),
        slot(slots - 1),
    ));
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

fn client(node: &Node, client: &Client, area: Rect, props: &NodeViewProps) -> Vec<Html> {
    let card = Rect::new(Point::default(), point(area.width, node.size_closed().y));
    let is_open = area.height > card.height;
    let total = |verb: &str| with_rate(node, total(client, verb));
    let mode = || match client.prefetch {
        _ if client.is_auto_ack => "auto-ack".to_owned(),
        Some(prefetch) => format!("prefetch {prefetch}"),
        None => "unlimited".to_owned(),
    };
    let mut parts = Vec::new();
    if node.id.kind == Kind::Producer {
        parts.extend([
            rect("body", area, if is_open { 16.0 } else { 30.0 }),
            text(
                "name middle",
                card.center().shifted(0.0, -1.0),
                node.title(),
            ),
            text(
                "small middle",
                card.center().shifted(0.0, 16.0),
                client.stopped.map_or_else(|| total("sent"), str::to_owned),
            ),
        ]);
    } else {
        parts.extend([
            rect("body", area, 22.0),
            text("name", point(16.0, 23.5), node.title()),
            rect(
                "tray",
                Rect::new(point(11.0, 32.5), point(area.width - 22.0, 37.0)),
                18.5,
            ),
            text(
                "small",
                point(16.0, 87.0),
                client.stopped.map_or_else(mode, str::to_owned),
            ),
            text(
                "small end count",
                point(area.width - 16.0, 87.0),
                if client.stopped.is_some() {
                    String::new()
                } else {
                    total("done")
                },
            ),
        ]);
        parts.extend(hand(client, area, node.rate.is_some(), props.now_ms));
    }
    if is_open {
        parts.extend(channels(client, card.at(0.0, 1.0), area.width));
    }
    parts
}

/// A socket for each prefetch slot, and the messages in hand; the one being worked on has a ring.
fn hand(client: &Client, area: Rect, is_flow: bool, now_ms: u64) -> Vec<Html> {
    if is_flow {
        let held = match client.prefetch {
            Some(prefetch) => format!("holds {} of {prefetch}", client.held_count),
            None => format!("holds {}", compact(client.held_count)),
        };
        return vec![text("small count", point(24.0, 55.5), held)];
    }
    let slots = ((area.width - 28.0) / SLOT) as usize;
    let slot = |place: usize| point(14.0 + SLOT * (place as f32 + 0.5), 51.0);
    let shown = client
        .held
        .len()
        .min(slots - usize::from(client.held_count > slots as u64));
    let hidden = client.held_count.saturating_sub(shown as u64);
    let sockets = usize::from(client.prefetch.unwrap_or(0)).min(slots - usize::from(hidden > 0));
    let working = client
        .work
        .as_ref()
        .and_then(|(label, _)| client.held.iter().position(|held| held.label == *label));
    let dots = client.held[..shown]
        .iter()
        .enumerate()
        .map(|(place, held)| {
            let work = client.work.as_ref().filter(|_| Some(place) == working);
            token(
                held,
                "seated",
                slot(place),
                work.map(|(_, span)| ring("work", span.share_gone(now_ms)))
                    .unwrap_or_default(),
            )
        });
    let mut parts = vec![
        (0..sockets)
            .map(|place| circle("socket", slot(place), TOKEN_RADIUS))
            .collect(),
        row_of(dots),
    ];
    parts.extend(more(hidden, slot(slots - 1)));
    parts
}

fn channels(client: &Client, top: Point, width: f32) -> Vec<Html> {
    let heading = format!("connection {}", clipped(&client.connection, 14));
    let mut parts = vec![
        path("rule", format!("M{top}H{}", width as i32)),
        text("small", top.shifted(14.0, 17.0), heading),
    ];
    for (row, channel) in client.channels.iter().take(CHANNELS_SHOWN).enumerate() {
        let strip = Rect::new(
            top.shifted(10.0, 24.0 + CHANNEL_ROW * row as f32),
            point(width - 20.0, CHANNEL_ROW - 3.0),
        );
        parts.push(html! {
            <g class={if channel.is_closed { "channel bad" } else { "channel good" }}>
                { rect("", strip, 6.0) }
                { text("", strip.at(0.0, 0.5).shifted(7.0, 4.0), clipped(&channel.name, 14)) }
                { text("end", strip.at(1.0, 0.5).shifted(-7.0, 4.0), channel.state.clone()) }
            </g>
        });
    }
    parts
}
