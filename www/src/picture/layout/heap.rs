//! Finds the heap a place: in a free corner if there is one, so that the picture stays large.

use super::Route;
use crate::picture::geometry::{Point, Rect, point};

/// Room for the remark under a label, and for the key above an exchange.
const MARGIN: f32 = 34.0;
const SLIDE: f32 = 20.0;

/// `all` bounds the `boxes` and the `routes`; `aspect` is the screen's width over its height.
pub(super) fn place(size: Point, all: Rect, boxes: &[Rect], routes: &[Route], aspect: f32) -> Rect {
    let is_free = |heap: &Rect| {
        let room = heap.grown(MARGIN - 1.0);
        let is_in_the_way = |route: &Route| {
            route.line.crosses(room) || route.label.is_some_and(|label| label.overlaps(room))
        };
        !boxes.iter().any(|rect| rect.overlaps(room)) && !routes.iter().any(is_in_the_way)
    };
    let (level, below) = (all.bottom() - size.y, all.bottom() + MARGIN);
    let under = Rect::new(point(all.center().x - size.x / 2.0, below), size);
    let lefts = [
        all.x,
        all.x - size.x / 2.0,
        all.right() - size.x,
        all.right() + MARGIN,
    ];
    let slides = ((below - level) / SLIDE) as u8;
    let corners = (0..=slides).flat_map(|slide| {
        lefts.map(|x| Rect::new(point(x, level + SLIDE * f32::from(slide)), size))
    });
    let extent = |heap: Rect| {
        let bounds = all.union(heap);
        bounds.width.max(bounds.height * aspect)
    };
    corners.filter(is_free).fold(under, |best, heap| {
        if extent(heap) < extent(best) * 0.98 {
            heap
        } else {
            best
        }
    })
}
