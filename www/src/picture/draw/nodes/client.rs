//! A producer or a consumer: what it holds, and its channels.

use yew::prelude::*;

use super::{SLOT, more, with_rate};
use crate::picture::draw::{TOKEN_RADIUS, circle, path, rect, ring, row_of, text, token};
use crate::picture::geometry::{Point, Rect, point};
use crate::picture::ids::Kind;
use crate::picture::scene::{CHANNEL_ROW, CHANNELS_SHOWN, Client, Node};
use crate::picture::text::{clipped, compact};

pub(super) fn total(client: &Client, verb: &str) -> String {
    match client.total {
        _ if client.uncommitted > 0 => format!("{} uncommitted", compact(client.uncommitted)),
        Some(total) => format!("{} {verb}", compact(total)),
        None if verb == "sent" => "producer".to_owned(),
        None => String::new(),
    }
}

pub(super) fn client(node: &Node, client: &Client, area: Rect, now_ms: u64) -> Vec<Html> {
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
        parts.extend(hand(client, area, node.rate.is_some(), now_ms));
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
