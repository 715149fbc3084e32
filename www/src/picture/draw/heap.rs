//! The heap: whatever was dropped, in a pile for each reason.

use yew::prelude::*;

use super::{rect, row_of, text, title, token};
use crate::picture::geometry::{Point, Rect, point};
use crate::picture::scene::{PILE_WIDTH, Pile};
use crate::picture::text::compact;

pub fn heap(piles: &[Pile], place: Rect, selected: bool) -> Html {
    let area = Rect::new(Point::default(), place.size());
    let reasons: Vec<String> = piles
        .iter()
        .map(|pile| format!("{} {}", pile.count, pile.reason))
        .collect();
    let summary = if piles.is_empty() {
        "nothing".to_owned()
    } else {
        reasons.join(", ")
    };
    let middle_of = |index: usize| 80.0 + PILE_WIDTH * (index as f32 + 0.5);
    let piles = piles.iter().enumerate().map(|(index, pile)| {
        let left = middle_of(index) - 8.5 * (pile.tokens.len() as f32 - 1.0);
        let dots = pile.tokens.iter().enumerate();
        html! {
            <g>
                { row_of(dots.map(|(place, dropped)| token(dropped, "seated", point(left + 17.0 * place as f32, 23.0), Html::default()))) }
                { text("small middle count", point(middle_of(index), 53.0), format!("{} {}", compact(pile.count), pile.reason)) }
            </g>
        }
    });
    html! {
        <g class={classes!("node", "heap", reasons.is_empty().then_some("empty"), selected.then_some("selected"))} data-target="heap"
            transform={place.corner().translate()} role="button" tabindex="0">
            { title(format!("dropped: {summary}")) }
            { rect("halo", area.grown(6.0), 18.0) }
            { rect("body", area, 13.0) }
            { text("name", point(16.0, 37.0), "Dropped") }
            { reasons.is_empty().then(|| text("small middle", point(middle_of(0), 37.0), "nothing yet")) }
            { for piles }
        </g>
    }
}
