//! The picture's SVG. Everything here draws what it is given; the canvas listens to the visitor.

mod edges;
mod heap;
mod nodes;
mod traffic;

use std::ops::Deref;
use std::rc::Rc;

use yew::prelude::*;

pub use edges::EdgeLayer;
pub use heap::heap;
pub use nodes::NodeLayer;
pub use traffic::{dots, tags};

use super::geometry::{Decimal, Point, Rect, number, point};
use super::scene::Token;

/// A prop that is unchanged for as long as it is the same allocation.
pub struct Same<T>(pub Rc<T>);

impl<T> Clone for Same<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Same<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Deref for Same<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

const TOKEN_RADIUS: f32 = 11.5;

pub fn rect(class: &'static str, rect: Rect, radius: f32) -> Html {
    html! {
        <rect {class} x={number(rect.x)} y={number(rect.y)} width={number(rect.width)}
            height={number(rect.height)} rx={number(radius)} />
    }
}

pub fn text(class: &'static str, at: Point, content: impl Into<AttrValue>) -> Html {
    text_of(class, at, content.into().into())
}

fn text_of(class: &'static str, at: Point, content: Html) -> Html {
    html! { <text {class} x={number(at.x)} y={number(at.y)}>{ content }</text> }
}

/// Names the group that it is the first child of, to a screen reader and as a tooltip.
fn title(name: String) -> Html {
    html! { <title>{ name }</title> }
}

pub fn path(class: &'static str, d: String) -> Html {
    html! { <path {class} {d} /> }
}

fn circle(class: &'static str, at: Point, radius: f32) -> Html {
    html! { <circle {class} cx={number(at.x)} cy={number(at.y)} r={number(radius)} /> }
}

/// This share of a ring around a token, clockwise from the top.
fn ring(class: &'static str, share: f32) -> Html {
    let dashes = format!("{} 1", Decimal(share));
    html! { <circle {class} r="14.5" pathLength="1" stroke-dasharray={dashes} transform="rotate(-90)" /> }
}

/// A message's dot, with `extra` drawn around it.
fn token(token: &Token, class: &'static str, at: Point, extra: Html) -> Html {
    let class = format!("token hue-{} {class}", token.message % 6);
    let style = format!("translate:{}px {}px", Decimal(at.x), Decimal(at.y));
    html! {
        <g key={token.message} {class} {style} data-target={format!("m{}", token.message)}>
            { circle("disc", Point::default(), TOKEN_RADIUS) }
            { text("middle", point(0.0, 4.3), token.label.clone()) }
            { extra }
        </g>
    }
}

/// Keyed tokens, so that each slides to its new place. A queue can hold two copies of one
/// message, and a key may stand only once.
fn row_of(tokens: impl Iterator<Item = Html>) -> Html {
    let mut row: Vec<Html> = Vec::new();
    for (place, mut token) in tokens.enumerate() {
        if row.iter().any(|other| other.key() == token.key()) {
            token = html! { <g key={format!("copy {place}")}>{ token }</g> };
        }
        row.push(token);
    }
    row.into_iter().collect()
}
