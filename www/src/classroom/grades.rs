//! The teacher drops a class's hand-ins here and gets the table.

use std::rc::Rc;

use warren::classroom::{Gradebook, Lesson, MAX_WORK_BYTES, Mark, Student};
use yew::prelude::*;

use super::files::{self, Picked};
use super::parts::{badge, button, file_name, inline, link};
use crate::browser::download;

#[derive(PartialEq, Properties)]
pub struct Props {
    pub lesson: Rc<Lesson>,
}

pub struct Grades(Gradebook);

impl Component for Grades {
    type Message = Vec<Picked>;
    type Properties = Props;

    fn create(context: &Context<Self>) -> Self {
        Self(Gradebook::new((*context.props().lesson).clone()))
    }

    fn update(&mut self, _: &Context<Self>, files: Vec<Picked>) -> bool {
        for (name, bytes) in files {
            self.0.add(&name, &bytes);
        }
        true
    }

    fn view(&self, context: &Context<Self>) -> Html {
        let (book, title) = (&self.0, &context.props().lesson.title);
        let add = context.link().callback(|files| files);
        let ondrop = {
            let add = add.clone();
            move |event: DragEvent| {
                event.prevent_default();
                files::read(
                    event.data_transfer().and_then(|it| it.files()),
                    MAX_WORK_BYTES,
                    add.clone(),
                );
            }
        };
        let (csv, name) = (book.csv(), file_name(title, ".csv"));
        html! {
            <div class="class-page" {ondrop} ondragover={|event: DragEvent| event.prevent_default()}>
                <header class="class-heading">
                    <div class="stack"><span class="eyebrow">{ "Grades" }</span><h1>{ title }</h1></div>
                    { link("button", "For teachers", "#/classroom/teach") }
                </header>
                <div class="class-drop stack">
                    <p>{ "Drop the class's hand-ins here. Every answer is judged again, and nothing leaves this browser." }</p>
                    { files::picker("Choose hand-ins", true, MAX_WORK_BYTES, add) }
                </div>
                if !book.rejected().is_empty() {
                    <section class="note warn" role="alert">
                        <h2>{ "Not graded" }</h2>
                        <ul>{ for book.rejected().iter().map(|reason| html! { <li>{ reason }</li> }) }</ul>
                    </section>
                }
                if book.students().len() > 0 {
                    <section class="card stack">
                        <div class="class-heading">
                            <h2>{ format!("By student ({})", book.students().len()) }</h2>
                            { button("primary", "Save as CSV", Callback::from(move |_| download(&name, "text/csv", &csv))) }
                        </div>
                        { by_student(book) }
                        <p class="row muted">
                            { badge(Mark::Right) }{ "right" }{ badge(Mark::Wrong) }{ "wrong" }
                            { badge(Mark::Seen) }{ "saw the solution" }{ badge(Mark::Blank) }{ "blank" }
                        </p>
                    </section>
                    <section class="card stack"><h2>{ "By exercise" }</h2>{ by_exercise(book) }</section>
                }
            </div>
        }
    }
}

fn table(label: &'static str, headings: impl Iterator<Item = String>, rows: Html) -> Html {
    html! {
        <div class="class-table" role="region" aria-label={label} tabindex="0">
            <table>
                <thead><tr>{ for headings.map(|heading| html! { <th scope="col">{ heading }</th> }) }</tr></thead>
                <tbody>{ rows }</tbody>
            </table>
        </div>
    }
}

fn by_student(book: &Gradebook) -> Html {
    let total = book.exercises().len();
    let row = |student: &Student| {
        html! {
            <tr>
                <th scope="row">{ &student.name }</th>
                <td>{ format!("{} / {total}", student.score()) }</td>
                { for student.marks.iter().map(|&mark| html! { <td>{ badge(mark) }</td> }) }
            </tr>
        }
    };
    let numbers = (1..=total).map(|number| number.to_string());
    table(
        "By student",
        ["Student", "Score"]
            .map(String::from)
            .into_iter()
            .chain(numbers),
        book.students().map(row).collect(),
    )
}

fn by_exercise(book: &Gradebook) -> Html {
    let wrong = |(answer, count): (&str, usize)| html! { <p>{ format!("{count} × ") }<code>{ answer }</code></p> };
    let rows = book
        .exercises()
        .iter()
        .enumerate()
        .map(|(column, exercise)| {
            html! {
                <tr>
                    <th scope="row">{ inline(&format!("{}. {}", column + 1, exercise.title)) }</th>
                    <td>{ format!("{} / {}", book.solved_by(column), book.students().len()) }</td>
                    <td>{ for book.wrong_answers(column).into_iter().map(wrong) }</td>
                </tr>
            }
        });
    table(
        "By exercise",
        ["Exercise", "Right", "Commonest wrong answers"]
            .map(String::from)
            .into_iter(),
        rows.collect(),
    )
}
