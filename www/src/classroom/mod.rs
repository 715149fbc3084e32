//! The classroom: the course, drills, assignments, and the teacher's desk.

mod answers;
mod assignment;
mod course;
mod desk;
mod exercise;
mod files;
mod grades;
mod parts;
mod progress;
mod stage;
mod worksheet;

use warren::classroom::Level;
use yew::prelude::*;

use crate::browser::{document, use_fragment};
use assignment::Assignment;
use desk::Desk;
use progress::use_progress;

const HOME: &str = "#/classroom";

#[component]
pub fn Classroom() -> Html {
    let fragment = use_fragment();
    let store = use_progress();
    use_effect_with(fragment.clone(), |_| {
        if let Ok(Some(main)) = document().query_selector("main") {
            main.set_scroll_top(0);
        }
    });
    let path: Vec<_> = fragment.trim_start_matches('/').split('/').collect();
    let number = |text: &str| text.parse::<u64>().ok();
    let view = match path[..] {
        [first, ref rest @ ..] if first.starts_with("a=") => {
            let (link, place) = (format!("#{first}"), rest.concat());
            Some(html! { <Assignment key={first} {link} {place} store={store.clone()} /> })
        }
        [_, "teach"] => Some(html! { <Desk /> }),
        [_, "exercise", id] => course::exercise(&store, id, false),
        [_, "tour", id] => course::exercise(&store, id, true),
        [_, "drill", level, seed, round] => (|| {
            let level = Level::numbered(number(level)?)?;
            Some(course::drill_round(
                &store,
                level,
                number(seed)?,
                number(round)?,
            ))
        })(),
        _ => None,
    };
    html! {
        <>
            { parts::problem(store.problem()) }
            { view.unwrap_or_else(|| course::home(&store)) }
        </>
    }
}
