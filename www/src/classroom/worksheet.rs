//! An assignment on paper, with its answer key on pages of its own.

use std::rc::Rc;

use warren::classroom::{Exercise, Lesson, Task, write_list};
use yew::prelude::*;

use super::answers::question;
use super::parts::{button, inline, link, listing, prose};
use crate::browser::{value_of, window};

#[derive(PartialEq, Properties)]
pub struct Props {
    pub lesson: Rc<Lesson>,
}

#[component]
pub fn Worksheet(Props { lesson }: &Props) -> Html {
    let names = use_state(String::new);
    let mut students: Vec<_> = names
        .lines()
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .collect();
    if students.is_empty() {
        students.push("");
    }
    let pages = |heading: &'static str, item: fn(&Exercise) -> Html| -> Html {
        let page = |student: &&str| {
            html! {
                <section class="class-sheet card stack" aria-label={format!("{heading} {student}")}>
                    <div class="class-heading">
                        <h2>{ format!("{heading}: {}", lesson.title) }</h2>
                        <span>{ format!("Name: {}", if student.is_empty() { "____________________" } else { student }) }</span>
                    </div>
                    { prose(&lesson.text) }
                    <ol>{ for lesson.exercises(student).iter().map(|it| html! { <li><div class="stack"><h3>{ inline(&it.title) }</h3>{ item(it) }</div></li> }) }</ol>
                </section>
            }
        };
        students.iter().map(page).collect()
    };
    let onchange = {
        let names = names.setter();
        move |event: Event| names.set(value_of(&event))
    };
    html! {
        <div class="class-page class-narrow">
            <header class="stack class-screen-only">
                <div class="class-heading">
                    <h1>{ "Worksheet and answer key" }</h1>
                    <div class="row">
                        { link("button", "For teachers", "#/classroom/teach") }
                        { button("primary", "Print", Callback::from(|_| drop(window().print()))) }
                    </div>
                </div>
                if lesson.is_personal() {
                    <label class="class-listing">
                        { "Drills differ by name. For a sheet each, list your students, one a line." }
                        <textarea {onchange} />
                    </label>
                }
            </header>
            { pages("Worksheet", on_paper) }
            { pages("Answer key", |it| html! { <><pre>{ it.solution.replace('`', "") }</pre>{ prose(&it.why) }</> }) }
        </div>
    }
}

fn on_paper(exercise: &Exercise) -> Html {
    let keys = |is_wanted| {
        let examples = exercise
            .examples("")
            .into_iter()
            .filter(|it| it.is_wanted == is_wanted);
        write_list(&examples.map(|it| it.key).collect::<Vec<_>>())
    };
    let given = listing("Given", &exercise.scenario);
    let (material, ask) = match &exercise.task {
        Task::Predict { .. } => (given, question(exercise)),
        Task::Key { .. } => (given, "Your key, or \"none\":".into()),
        Task::Pattern { .. } | Task::Golf { .. } => (
            html! { <>{ listing("Let in", &keys(true)) }{ listing("Keep out", &keys(false)) }</> },
            match exercise.task {
                Task::Golf { .. } => format!("Your patterns (par {}):", exercise.par()),
                _ => "Your pattern:".into(),
            },
        ),
        Task::Build { tests } => (
            html! { <>{ given }{ listing("Yours to change", &exercise.start) }{ for tests.iter().map(|it| listing("Then this test runs", it)) }</> },
            "Your changes:".into(),
        ),
        Task::Break { moves, .. } => (
            html! { <>{ given }{ listing("Moves", &moves.join("\n")) }</> },
            "Your moves, in order:".into(),
        ),
        Task::Choose {
            experiment,
            choices,
            claim,
        } => (
            html! { <>{ given }{ listing("The experiment", experiment) }</> },
            claim
                .iter()
                .cloned()
                .chain(choices.iter().map(|it| format!("☐ {}", it.label)))
                .collect::<Vec<_>>()
                .join("\n"),
        ),
    };
    html! {
        <>
            { prose(&exercise.text) }{ material }{ prose(&ask) }
            if !matches!(exercise.task, Task::Choose { .. }) {
                <div class="class-blank" />
            }
        </>
    }
}
