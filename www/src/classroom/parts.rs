//! Small pieces that the classroom's views share.

use warren::classroom::{Exercise, Mark};
use yew::prelude::*;

pub use crate::icons::button;

/// One paragraph of lesson prose, in which backticks mark code. All of it stays text.
pub fn inline(text: &str) -> Html {
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.into(),
        _ => html! { <code>{ piece }</code> },
    };
    text.split('`').enumerate().map(piece).collect()
}

pub fn prose(text: &str) -> Html {
    text.lines()
        .map(|line| html! { <p>{ inline(line) }</p> })
        .collect()
}

/// Statements under a small heading; nothing if there are none.
pub fn listing(heading: &'static str, statements: &str) -> Html {
    html! {
        if !statements.is_empty() {
            <div class="class-listing"><span class="eyebrow">{ heading }</span><pre>{ statements }</pre></div>
        }
    }
}

pub fn problem(message: Option<&str>) -> Html {
    html! {
        if let Some(message) = message {
            <p class="note bad class-problem" role="alert">{ inline(message) }</p>
        }
    }
}

pub fn link(class: &'static str, label: &str, href: &str) -> Html {
    html! { <a {class} href={href.to_owned()}>{ label }</a> }
}

/// A mark as a sign and a colour, and as a word for a screen reader.
pub fn badge(mark: Mark) -> Html {
    let (class, sign) = match mark {
        Mark::Blank => ("class-badge", ""),
        Mark::Wrong => ("class-badge bad", "✗"),
        Mark::Seen => ("class-badge warn", "S"),
        Mark::Right => ("class-badge good", "✓"),
    };
    html! { <span {class} role="img" aria-label={mark.word()} title={mark.word()}>{ sign }</span> }
}

/// A line in a list of exercises.
pub fn entry(exercise: &Exercise, mark: Mark, href: String) -> Html {
    html! {
        <li>
            <a {href}>
                { badge(mark) }
                <span>{ inline(&exercise.title) }</span>
                <small class="muted">{ exercise.task.label() }</small>
            </a>
        </li>
    }
}

pub fn random_seed() -> u64 {
    (js_sys::Math::random() * 1e6) as u64
}

/// A name that every file system takes, made of the letters and digits of `text`.
pub fn file_name(text: &str, extension: &str) -> String {
    let words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words
        .join("-")
        .chars()
        .take(60)
        .chain(extension.chars())
        .collect()
}
