//! An exchange.

use warren::engine::ExchangeKind;
use yew::prelude::*;

use super::with_rate;
use crate::picture::draw::{path, text};
use crate::picture::geometry::{Line, Point, Rect, point};
use crate::picture::scene::Node;

/// Each type has its own outline: an arrow, a widening funnel, a hexagon and a tabbed card.
pub(super) fn exchange(node: &Node, shape: ExchangeKind, area: Rect) -> Vec<Html> {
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
