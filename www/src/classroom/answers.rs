//! The answer field of each kind of exercise.

use warren::classroom::{
    Choice, Example, Exercise, Mark, NONE, Task, read_list, write_item, write_list,
};
use yew::prelude::*;

use super::exercise::Message;
use super::parts::{badge, button, inline, listing};
use crate::browser::value_of;
use crate::workshop::Editor;

type Send = Callback<Message>;

pub fn field(exercise: &Exercise, answer: &str, send: &Send) -> Html {
    match &exercise.task {
        Task::Predict { .. } => prediction(exercise, answer, send),
        Task::Pattern { .. } | Task::Golf { .. } => html! {
            <>{ line("Your pattern", answer, send) }{ examples(exercise, answer, send) }</>
        },
        Task::Key { .. } => html! {
            <>
                { line("Your key", answer, send) }
                <div class="row">{ button("small", "No key can do that", send.reform(|_| Message::Check(Some(NONE.into())))) }</div>
            </>
        },
        Task::Build { tests } => build(exercise, tests, answer, send),
        Task::Break { moves, .. } => sabotage(moves, answer, send),
        Task::Choose {
            experiment,
            choices,
            claim,
        } => {
            let choice = |Choice { label, .. }: &Choice| {
                let chosen = label.clone();
                toggle(
                    inline(label),
                    label.eq_ignore_ascii_case(answer),
                    send.reform(move |_| Message::Check(Some(chosen.clone()))),
                )
            };
            html! {
                <>
                    if let Some(claim) = claim {
                        <blockquote>{ inline(claim) }</blockquote>
                    } else if !exercise.text.ends_with('?') {
                        <p class="class-ask">{ "What happens?" }</p>
                    }
                    <div class={if claim.is_some() { "class-choices row" } else { "class-choices stack" }} role="group" aria-label="Your answer">
                        { for choices.iter().map(choice) }
                    </div>
                    <details class="class-script">
                        <summary>{ "The experiment, line by line" }</summary>
                        { listing("Already there", &exercise.scenario) }
                        { listing("Once you have chosen", experiment) }
                    </details>
                </>
            }
        }
    }
}

/// What a prediction asks, as lesson prose.
pub fn question(exercise: &Exercise) -> String {
    match exercise.routes() {
        Ok(routes) if !routes.headers.is_empty() => format!(
            "Which queues get a message with the headers `{}`?",
            routes.headers
        ),
        Ok(routes) => format!(
            "Which queues get a message with the key `{}`?",
            write_item(&routes.key)
        ),
        Err(mistake) => mistake,
    }
}

/// Lets a click on a queue in the picture pick it, where the answer is a set of queues.
pub fn on_queue(exercise: &Exercise, answer: &str, send: &Send) -> Option<Callback<String>> {
    let picked = read_list(answer).unwrap_or_default();
    let toggled = move |queue: String| {
        let mut others: Vec<_> = picked.iter().filter(|it| **it != queue).cloned().collect();
        if others.len() == picked.len() {
            others.push(queue);
        }
        Message::Edit(if others.is_empty() {
            String::new()
        } else {
            write_list(&others)
        })
    };
    matches!(exercise.task, Task::Predict { .. }).then(|| send.reform(toggled))
}

fn toggle(label: Html, is_on: bool, onclick: Callback<MouseEvent>) -> Html {
    html! { <button type="button" aria-pressed={if is_on { "true" } else { "false" }} {onclick}>{ label }</button> }
}

/// Never disabled: on a busy machine, Enter can come before the render that would enable it.
fn submit(label: &'static str) -> Html {
    html! { <button type="submit" class="primary">{ label }</button> }
}

fn prediction(exercise: &Exercise, answer: &str, send: &Send) -> Html {
    let picked = read_list(answer).unwrap_or_default();
    let on_queue = on_queue(exercise, answer, send).unwrap_or_default();
    let queue = |name: String| {
        toggle(
            name.as_str().into(),
            picked.contains(&name),
            on_queue.reform(move |_| name.clone()),
        )
    };
    html! {
        <>
            <p class="class-ask">{ inline(&question(exercise)) }</p>
            <div class="class-choices row" role="group" aria-label="Your prediction">
                { for exercise.routes().unwrap_or_default().queues.into_iter().map(queue) }
                { toggle("No queue".into(), answer == NONE, send.reform(|_| Message::Edit(NONE.into()))) }
            </div>
            <div class="row">{ submit("Send it and see") }</div>
        </>
    }
}

fn line(label: &'static str, answer: &str, send: &Send) -> Html {
    let oninput = send.reform(|event: InputEvent| Message::Edit(value_of(&event)));
    html! {
        <div class="class-line">
            <input class="mono" aria-label={label} placeholder={label} value={answer.to_owned()} {oninput}
                autocomplete="off" autocapitalize="off" autocorrect="off" spellcheck="false" />
            { submit("Check") }
        </div>
    }
}

fn examples(exercise: &Exercise, answer: &str, send: &Send) -> Html {
    let examples = exercise.examples(answer);
    let example = |example: &Example| {
        let mark = match example.is_matched == example.is_wanted {
            _ if answer.trim().is_empty() => Mark::Blank,
            true => Mark::Right,
            false => Mark::Wrong,
        };
        let key = example.key.clone();
        html! {
            <li>
                <button type="button" class="quiet small mono" title="Show this key on the picture" onclick={send.reform(move |_| Message::Probe(key.clone()))}>
                    { badge(mark) }{ write_item(&example.key) }
                </button>
            </li>
        }
    };
    let column = |heading: &'static str, is_wanted: bool| {
        html! {
            <div>
                <span class="eyebrow">{ heading }</span>
                <ul aria-label={heading}>{ for examples.iter().filter(|it| it.is_wanted == is_wanted).map(example) }</ul>
            </div>
        }
    };
    html! {
        <>
            <div class="class-examples">{ column("Let in", true) }{ column("Keep out", false) }</div>
            if matches!(exercise.task, Task::Golf { .. }) {
                <p class="muted">{ format!("Bindings: {}. Par: {}.", read_list(answer).unwrap_or_default().len(), exercise.par()) }</p>
            }
        </>
    }
}

fn build(exercise: &Exercise, tests: &[String], answer: &str, send: &Send) -> Html {
    let start = exercise.start.clone();
    html! {
        <>
            { listing("Already there", &exercise.scenario) }
            <div class="class-listing class-editor" >
                <span class="eyebrow">{ "Yours to change" }</span>
                <Editor text={answer.to_owned()} on_change={send.reform(Message::Edit)} label="Yours to change" />
            </div>
            { for tests.iter().map(|test| listing("Then this test runs", test)) }
            <div class="row">
                { submit("Run the test") }
                { button("quiet", "Start again", send.reform(move |_| Message::Edit(start.clone()))) }
            </div>
        </>
    }
}

fn sabotage(moves: &[String], answer: &str, send: &Send) -> Html {
    let played = |text: &String| {
        let longer = format!("{answer}\n{text}").trim().to_owned();
        button(
            "small mono",
            text,
            send.reform(move |_| Message::Edit(longer.clone())),
        )
    };
    let shorter = answer.rsplit_once('\n').unwrap_or_default().0.to_owned();
    html! {
        <>
            <span class="eyebrow">{ "Pick moves, in any order" }</span>
            <div class="row" role="group" aria-label="Moves">{ for moves.iter().map(played) }</div>
            { listing("Your attack", answer) }
            <div class="row">
                { submit("Run the attack") }
                if !answer.is_empty() {
                    { button("quiet", "Take one back", send.reform(move |_| Message::Edit(shorter.clone()))) }
                }
            </div>
        </>
    }
}
