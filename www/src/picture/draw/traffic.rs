//! Messages on the move.

use yew::prelude::*;

use super::{rect, text, token};
use crate::picture::drawing::Drawing;
use crate::picture::geometry::{Point, Rect, point};
use crate::picture::stage::{Flight, Leg};
use crate::picture::text::mono_ems;

/// With more keys than this in the air, they would hide each other.
const MOST_TAGS: usize = 3;

/// Where each leg that is under way has got to. With reduced motion, a dot stands halfway.
fn positions<'a>(
    flights: &'a [Flight],
    drawing: &'a Drawing,
    beat_ms: u64,
    is_still: bool,
) -> impl Iterator<Item = (&'a Flight, &'a Leg, Point)> {
    let legs = flights
        .iter()
        .flat_map(|flight| flight.plan.legs.iter().map(move |leg| (flight, leg)));
    legs.filter_map(move |(flight, leg)| {
        let share = flight.share(leg, beat_ms)?;
        let eased = if is_still {
            0.5
        } else {
            share * share * (3.0 - 2.0 * share)
        };
        Some((flight, leg, drawing.line_of(leg)?.at(eased)))
    })
}

pub fn dots(flights: &[Flight], drawing: &Drawing, beat_ms: u64, is_still: bool) -> Html {
    positions(flights, drawing, beat_ms, is_still)
        .map(|(flight, _, at)| {
            let dot = match flight.plan.signal {
                Some(signal) => {
                    let pill = Rect::around(at, point(mono_ems(signal.word) * 12.0 + 16.0, 21.0));
                    html! {
                        <g class={classes!("mark", signal.tone.class())}>
                            { rect("badge", pill, 10.5) }{ text("middle", at.shifted(0.0, 4.3), signal.word) }
                        </g>
                    }
                }
                None => token(&flight.plan.token, "flying", at, Html::default()),
            };
            html! { <g>{ dot }</g> }
        })
        .collect()
}

/// The routing key that rides above a dot on its way into an exchange.
pub fn tags(flights: &[Flight], drawing: &Drawing, beat_ms: u64, is_still: bool) -> Html {
    let tagged = positions(flights, drawing, beat_ms, is_still)
        .filter_map(|(flight, leg, at)| Some((flight, leg.tag.as_ref()?, at)));
    let mut shown: Vec<Rect> = Vec::new();
    let mut tags = Vec::new();
    for (flight, tag, at) in tagged.take(MOST_TAGS) {
        let size = point(mono_ems(tag) * 14.0 + 20.0, 27.0);
        let (center, pointer) = if drawing.is_upright() {
            (
                at.shifted(size.x / 2.0 + 24.0, 0.0),
                format!("M{}l-7 6 7 6z", at.shifted(24.5, -6.0)),
            )
        } else {
            (
                at.shifted(0.0, -54.0),
                format!("M{}l6 7 6-7z", at.shifted(-6.0, -41.0)),
            )
        };
        let pill = Rect::around(center, size);
        if shown.iter().all(|other| !other.overlaps(pill)) {
            shown.push(pill);
            tags.push(html! {
                <g class={format!("tag hue-{}", flight.plan.token.message % 6)}>
                    { rect("", pill, 8.0) }
                    { super::path("", pointer) }
                    { text("key middle", pill.center().shifted(0.0, 4.8), tag.clone()) }
                </g>
            });
        }
    }
    tags.into_iter().collect()
}
