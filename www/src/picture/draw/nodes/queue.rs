//! A queue, and its messages in order.

use yew::prelude::*;

use super::{SLOT, more, with_rate};
use crate::picture::draw::{TOKEN_RADIUS, circle, rect, ring, row_of, text, token};
use crate::picture::geometry::{Rect, point};
use crate::picture::scene::{Node, Queue, Queued};
use crate::picture::text::compact;

/// How full a queue is: against its limit, or else on a scale that is half full at fifty.
pub(super) fn gauge(queue: &Queue, tray: Rect) -> Html {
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
pub(super) fn queue(node: &Node, queue: &Queue, area: Rect, now_ms: u64) -> Vec<Html> {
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
