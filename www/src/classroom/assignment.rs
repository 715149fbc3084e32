//! What an assignment's link opens: for a student, its exercises and the hand-in.

use std::rc::Rc;
use std::sync::Arc;

use warren::classroom::{Exercise, Lesson, MAX_NAME_CHARS, assignment_text};
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::HOME;
use super::course::step;
use super::exercise::{ExerciseView, Way};
use super::grades::Grades;
use super::parts::{button, entry, file_name, link, problem, prose};
use super::progress::Store;
use super::worksheet::Worksheet;
use crate::browser::download;

#[derive(PartialEq, Properties)]
pub struct Props {
    /// `#a=` and the packed assignment.
    pub link: String,
    /// An exercise's number, `grade`, `worksheet`, or nothing for the list of exercises.
    pub place: String,
    pub store: Store,
}

#[component]
pub fn Assignment(props: &Props) -> Html {
    let lesson = use_memo(props.link.clone(), |link| {
        let text = assignment_text(link).map_err(|error| error.to_string())?;
        Lesson::read(&text)
            .map(Rc::new)
            .map_err(|error| format!("This assignment has a mistake in {error}"))
    });
    let student = props.store.progress().student.clone();
    let exercises = use_memo(
        (props.link.clone(), student),
        |(_, student)| match &*lesson {
            Ok(lesson) => lesson.exercises(student),
            Err(_) => Vec::new(),
        },
    );
    let name = use_node_ref();
    let body = match (&*lesson, props.place.as_str()) {
        (Err(message), _) => html! {
            <><h1>{ "This assignment cannot be opened" }</h1>{ problem(Some(message)) }{ link("", "Go to the course", HOME) }</>
        },
        (Ok(lesson), "grade") => return html! { <Grades lesson={lesson.clone()} /> },
        (Ok(lesson), "worksheet") => return html! { <Worksheet lesson={lesson.clone()} /> },
        (Ok(lesson), _) if props.store.progress().student.is_empty() => {
            sign_in(lesson, &props.store, name)
        }
        (Ok(lesson), place) => match place.parse() {
            Ok(number @ 1..) if number <= exercises.len() => {
                return exercise(props, lesson, &exercises, number);
            }
            _ => overview(props, lesson, &exercises),
        },
    };
    html! { <div class="class-page class-narrow">{ body }</div> }
}

fn heading(lesson: &Lesson) -> Html {
    html! {
        <header class="stack"><span class="eyebrow">{ "Assignment" }</span><h1>{ &lesson.title }</h1>{ prose(&lesson.text) }</header>
    }
}

fn sign_in(lesson: &Lesson, store: &Store, name: NodeRef) -> Html {
    let onsubmit = {
        let (store, name) = (store.clone(), name.clone());
        move |event: SubmitEvent| {
            event.prevent_default();
            let name = name
                .cast::<HtmlInputElement>()
                .map(|input| input.value())
                .unwrap_or_default();
            store.change(&|progress| progress.student = name.trim().into());
        }
    };
    html! {
        <>
            { heading(lesson) }
            <form class="card stack" {onsubmit}>
                <label for="class-name"><strong>{ "Your name" }</strong></label>
                <div class="class-line">
                    <input id="class-name" ref={name} required=true maxlength={MAX_NAME_CHARS.to_string()} autocomplete="name" />
                    <button class="primary">{ "Begin" }</button>
                </div>
                <p class="muted">{ "As your teacher knows it; add your student number if a classmate has the same name. Your work is kept under this name, so check the spelling. It stays in this browser and in the file that you hand in." }</p>
            </form>
        </>
    }
}

fn overview(
    Props {
        link: home, store, ..
    }: &Props,
    lesson: &Rc<Lesson>,
    exercises: &[Arc<Exercise>],
) -> Html {
    let progress = store.progress();
    let record = |exercise: &Exercise| store.record(&progress.assignment_key(lesson, exercise));
    let open = exercises.iter().position(|it| !record(it).is_over(it));
    let entries = exercises
        .iter()
        .zip(1..)
        .map(|(it, number): (_, usize)| entry(it, record(it).mark, format!("{home}/{number}")));
    let hand_in = {
        let (store, lesson) = (store.clone(), lesson.clone());
        Callback::from(move |_| {
            let hand_in = store
                .progress()
                .hand_in(&lesson, js_sys::Date::now() as u64);
            let name = file_name(&format!("{} {}", hand_in.student, lesson.title), ".json");
            download(&name, "application/json", &hand_in.write());
        })
    };
    let sign_out = {
        let store = store.clone();
        Callback::from(move |_| store.change(&|progress| progress.student.clear()))
    };
    html! {
        <>
            { heading(lesson) }
            <section class="card stack">
                <div class="class-heading"><h2>{ &progress.student }</h2>{ button("quiet small", "Not you?", sign_out) }</div>
                <div class="row">
                    if let Some(index) = open {
                        { link("button primary", if index == 0 { "Start" } else { "Go on" }, &format!("{home}/{}", index + 1)) }
                    }
                    { button(if open.is_some() { "" } else { "primary" }, "Save my hand-in", hand_in) }
                </div>
                <p class="muted">{ "Nothing is sent anywhere: give the saved file to your teacher. It holds the answers you checked, and says where you looked at a solution. For a prediction or a myth, your first answer counts." }</p>
                <ol class="class-list class-numbered">{ for entries }</ol>
            </section>
        </>
    }
}

fn exercise(
    Props {
        link: home, store, ..
    }: &Props,
    lesson: &Lesson,
    exercises: &[Arc<Exercise>],
    number: usize,
) -> Html {
    let key_of = |exercise: &Exercise| store.progress().assignment_key(lesson, exercise);
    let steps = exercises.iter().zip(1..).map(|(it, other)| {
        step(
            it,
            store.record(&key_of(it)).mark,
            format!("{home}/{other}"),
            other == number,
        )
    });
    let way = Way {
        back: link(
            "",
            &format!("← {}: {number} of {}", lesson.title, exercises.len()),
            home,
        ),
        steps: steps.collect(),
        next: if number < exercises.len() {
            ("Next", format!("{home}/{}", number + 1))
        } else {
            ("Finish", home.clone())
        },
    };
    let exercise = exercises[number - 1].clone();
    let key = key_of(&exercise);
    let (record, on_record) = (store.record(&key), store.on_record(key.clone()));
    html! { <ExerciseView {key} {exercise} {record} {on_record} {way} /> }
}
