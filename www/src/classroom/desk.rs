//! The teacher's desk: put an assignment together, try it, and get its link.

use std::sync::Arc;

use warren::analysis::link::encode;
use warren::classroom::{
    Draft, Exercise, FIRST_CLASS, Lesson, Level, MAX_EXERCISES, MAX_LESSON_BYTES, Part, Record,
    TEMPLATES, assignment_text, course, course_exercise, course_exercises,
};
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::HOME;
use super::exercise::{ExerciseView, Way};
use super::files::{self, Picked};
use super::parts::{button, file_name, inline, link, problem, random_seed};
use crate::browser::{copy, download, page_address, storage, value_of};

/// The text states its own format version.
const KEY: &str = "warren.classroom.draft";

pub enum Message {
    Text(String),
    Title(String),
    Use(Vec<&'static str>, bool),
    DrillCount(String),
    Personal(bool),
    AddDrills(Level),
    AddTemplate(String),
    Remove(Part),
    /// A file's text or a link, to take the draft's place.
    Open(Result<String, String>),
    Undo,
    Copied(bool),
    Preview(Option<Arc<Exercise>>),
}

pub struct Desk {
    draft: Draft,
    /// The draft before it was last replaced or cut.
    previous: Option<Draft>,
    /// The draft as an assignment, with the fragment of its link.
    built: Result<(Lesson, String), String>,
    refused: Option<String>,
    is_copied: bool,
    drill_count: String,
    is_personal: bool,
    preview: Option<Arc<Exercise>>,
}

fn build(draft: &Draft) -> Result<(Lesson, String), String> {
    let lesson = Lesson::open(&draft.0).map_err(|error| format!("In the text, {error}"))?;
    let packed = encode(&draft.0).map_err(|error| error.to_string())?;
    Ok((lesson, format!("#a={packed}")))
}

impl Component for Desk {
    type Message = Message;
    type Properties = ();

    fn create(_: &Context<Self>) -> Self {
        let stored = storage().and_then(|storage| storage.get_item(KEY).ok()?);
        let draft = stored.map(Draft).unwrap_or_default();
        Self {
            built: build(&draft),
            draft,
            previous: None,
            refused: None,
            is_copied: false,
            drill_count: "3".into(),
            is_personal: true,
            preview: None,
        }
    }

    fn update(&mut self, _: &Context<Self>, message: Message) -> bool {
        let before = self.draft.clone();
        (self.refused, self.is_copied) = (None, false);
        match message {
            Message::Text(text) => self.draft = Draft(text),
            Message::Title(title) => self.draft.set_title(&title),
            Message::Use(ids, is_used) => {
                ids.iter().for_each(|id| self.draft.set_used(id, is_used))
            }
            Message::DrillCount(count) => self.drill_count = count,
            Message::Personal(is_personal) => self.is_personal = is_personal,
            Message::AddDrills(level) => {
                let count = self
                    .drill_count
                    .parse()
                    .unwrap_or(1)
                    .clamp(1, MAX_EXERCISES);
                self.draft
                    .add_drills(count, level, random_seed(), self.is_personal);
            }
            Message::AddTemplate(id) => self.draft.add_template(&id),
            Message::Remove(part) => {
                self.draft.remove(&part);
                self.previous = Some(before.clone());
            }
            Message::Open(Ok(text)) => {
                self.previous = Some(std::mem::replace(&mut self.draft, Draft(text)))
            }
            Message::Open(Err(reason)) => self.refused = Some(reason),
            // A second press brings back whatever has been typed since.
            Message::Undo => self.draft = self.previous.replace(before.clone()).unwrap_or_default(),
            Message::Copied(true) => self.is_copied = true,
            Message::Copied(false) => self.refused = Some(
                "The browser does not let this page copy. Select the link, and copy it yourself."
                    .into(),
            ),
            Message::Preview(exercise) => self.preview = exercise,
        }
        if self.draft != before {
            self.built = build(&self.draft);
            if storage()
                .and_then(|storage| storage.set_item(KEY, &self.draft.0).ok())
                .is_none()
            {
                self.refused = Some(
                    "This browser will not store your draft. Save it as a file before you leave."
                        .into(),
                );
            }
        }
        true
    }

    fn view(&self, context: &Context<Self>) -> Html {
        let send = context.link().callback(|message| message);
        if let Some(exercise) = self.preview.clone() {
            let back = button(
                "small",
                "← Back to the assignment",
                send.reform(|_| Message::Preview(None)),
            );
            let way = Way {
                back,
                ..Way::default()
            };
            return html! { <ExerciseView {exercise} record={Record::default()} on_record={Callback::noop()} {way} /> };
        }
        html! {
            <div class="class-page">
                <header class="class-heading">
                    <div class="stack">
                        <h1>{ "Make an assignment" }</h1>
                        <p class="muted">{ "Pick exercises and share one link. Students hand in a small file, and you drop the files here. No accounts, no server." }</p>
                    </div>
                    { link("button", "The course", HOME) }
                </header>
                <div class="class-columns class-desk">
                    <div class="stack">{ self.catalogue(&send) }{ self.drills(&send) }{ self.own(&send) }</div>
                    { self.summary(&send) }
                </div>
            </div>
        }
    }
}

type Send = Callback<Message>;

fn checkbox(label: Html, checked: bool, on_change: Callback<bool>) -> Html {
    let onchange = on_change
        .reform(|event: Event| event.target_unchecked_into::<HtmlInputElement>().checked());
    html! { <label class="class-check"><input type="checkbox" {checked} {onchange} />{ label }</label> }
}

fn typed(send: &Send, message: fn(String) -> Message) -> Callback<InputEvent> {
    send.reform(move |event: InputEvent| message(value_of(&event)))
}

fn preview(exercise: &Arc<Exercise>, send: &Send) -> Html {
    let (label, exercise) = (format!("Preview {}", exercise.title), exercise.clone());
    let onclick = send.reform(move |_| Message::Preview(Some(exercise.clone())));
    html! { <button type="button" class="quiet small" aria-label={label} {onclick}>{ "Preview" }</button> }
}

fn open(source: &str) -> Message {
    Message::Open(assignment_text(source).map_err(|error| error.to_string()))
}

impl Desk {
    fn catalogue(&self, send: &Send) -> Html {
        let used = self.draft.used();
        let tick = |label: Html, ids: Vec<&'static str>| {
            let checked = ids.iter().all(|id| used.iter().any(|it| it == id));
            checkbox(
                label,
                checked,
                send.reform(move |is_used| Message::Use(ids.clone(), is_used)),
            )
        };
        let group = |title: &str, exercises: Vec<&'static Arc<Exercise>>| {
            let count = exercises.iter().filter(|it| used.contains(&it.id)).count();
            let row = |it: &&'static Arc<Exercise>| {
                html! {
                    <li>{ tick(inline(&it.title), vec![&it.id]) }<small class="muted">{ it.task.label() }</small>{ preview(it, send) }</li>
                }
            };
            html! {
                <details>
                    <summary>{ title }<small class="muted">{ format!(" {count} of {}", exercises.len()) }</small></summary>
                    <ul class="class-rows">
                        <li>{ tick("All of these".into(), exercises.iter().map(|it| it.id.as_str()).collect()) }</li>
                        { for exercises.iter().map(row) }
                    </ul>
                </details>
            }
        };
        html! {
            <section class="card stack">
                <h2>{ "From the course" }</h2>
                { group("The ten-minute tour", course_exercises().filter(|it| it.is_on_tour).collect()) }
                { for course().iter().map(|chapter| group(&chapter.title, chapter.own_exercises().collect())) }
            </section>
        }
    }

    fn drills(&self, send: &Send) -> Html {
        let add = |level: Level| {
            html! {
                <li>
                    <span>{ inline(level.topic()) }</span>
                    { button("small", &format!("Add level {}", level as u8), send.reform(move |_| Message::AddDrills(level))) }
                </li>
            }
        };
        html! {
            <section class="card stack">
                <h2>{ "Topic drills" }</h2>
                <div class="class-heading">
                    <label class="row">
                        { "How many" }
                        <input type="number" min="1" max={MAX_EXERCISES.to_string()} value={self.drill_count.clone()} oninput={typed(send, Message::DrillCount)} />
                    </label>
                    { checkbox("Different for each student".into(), self.is_personal, send.reform(Message::Personal)) }
                </div>
                <ul class="class-rows">{ for Level::ALL.map(add) }</ul>
            </section>
        }
    }

    fn own(&self, send: &Send) -> Html {
        let templates = Lesson::read(TEMPLATES)
            .map(|it| it.exercises(""))
            .unwrap_or_default();
        let add = |template: &Arc<Exercise>| {
            let id = template.id.clone();
            button(
                "small",
                &format!("+ {}", id.trim_start_matches("my-")),
                send.reform(move |_| Message::AddTemplate(id.clone())),
            )
        };
        let mistake = self
            .built
            .as_ref()
            .err()
            .filter(|_| self.draft != Draft::default());
        html! {
            <section class="card stack">
                <h2>{ "Your own exercises" }</h2>
                <p class="muted">{ "The whole assignment is this text. Add a working example and change it; it is tried on the broker as you type." }</p>
                <div class="row">{ for templates.iter().map(add) }</div>
                <textarea class="mono class-source" aria-label="The assignment as text" spellcheck="false" value={self.draft.0.clone()} oninput={typed(send, Message::Text)} />
                { problem(mistake.map(String::as_str)) }
            </section>
        }
    }

    /// A row for each exercise that `part` brings, or one for its drills.
    fn rows(&self, part: &Part, send: &Send) -> Html {
        let row = |exercise: Option<&Arc<Exercise>>, remove: Callback<MouseEvent>| {
            let label = exercise.map_or_else(
                || format!("{}: `{}`", part.name, part.value),
                |it| it.title.clone(),
            );
            html! {
                <li>
                    <span>{ inline(&label) }</span>
                    { for exercise.map(|it| preview(it, send)) }
                    <button type="button" class="quiet small" aria-label={format!("Remove {label}")} onclick={remove}>{ "Remove" }</button>
                </li>
            }
        };
        if part.name == "use" {
            let exercises = part.used().filter_map(course_exercise);
            return exercises
                .map(|it| row(Some(it), send.reform(|_| Message::Use(vec![&it.id], false))))
                .collect();
        }
        let lesson = self.built.as_ref().ok().map(|(lesson, _)| lesson);
        let own = lesson.and_then(|lesson| lesson.own_exercises().find(|it| it.id == part.value));
        let part = part.clone();
        row(own, send.reform(move |_| Message::Remove(part.clone())))
    }

    fn summary(&self, send: &Send) -> Html {
        let on_files = send.reform(|files: Vec<Picked>| {
            match files.first().map(|(_, bytes)| str::from_utf8(bytes)) {
                Some(Ok(text)) => open(text),
                _ => Message::Open(Err("That file is not UTF-8 text. Save it as UTF-8.".into())),
            }
        });
        let on_link = send.reform(|event: Event| match value_of(&event) {
            link if link.contains("#a=") => open(&link),
            _ => Message::Open(Err("An assignment's link has `#a=` in it.".into())),
        });
        html! {
            <section class="card stack class-summary">
                <label class="class-listing">
                    <span class="eyebrow">{ "Title" }</span>
                    <input value={self.draft.title()} onchange={send.reform(|event: Event| Message::Title(value_of(&event)))} />
                </label>
                <ol class="class-rows">{ for self.draft.parts().iter().map(|part| self.rows(part, send)) }</ol>
                { match &self.built {
                    Ok((lesson, fragment)) => self.share(lesson, fragment, send),
                    Err(_) if self.draft == Draft::default() => html! { <p class="muted">{ "Add an exercise, and the link appears here." }</p> },
                    Err(_) => html! { <p class="note warn">{ "There is no link yet: see the message under the text." }</p> },
                } }
                <hr />
                <p class="muted">{ "To grade or change an earlier assignment, open it here." }</p>
                <div class="class-line">
                    <input aria-label="An earlier assignment's link" placeholder="Paste its link" onchange={on_link} />
                    { files::picker("Open a file", false, MAX_LESSON_BYTES, on_files) }
                </div>
                { problem(self.refused.as_deref()) }
                <div class="row">
                    { button("small", "Start a new one", send.reform(|_| Message::Open(Ok(Draft::default().0)))) }
                    { button("small", "Use the 90-minute class", send.reform(|_| open(FIRST_CLASS))) }
                    if self.previous.is_some() {
                        { button("small", "Undo", send.reform(|_| Message::Undo)) }
                    }
                </div>
            </section>
        }
    }

    fn share(&self, lesson: &Lesson, fragment: &str, send: &Send) -> Html {
        let address = page_address() + fragment;
        let on_copy = {
            let (address, done) = (address.clone(), send.reform(Message::Copied));
            Callback::from(move |_| copy(&address, done.clone()))
        };
        let (name, text) = (file_name(&lesson.title, ".lesson"), self.draft.0.clone());
        let select = |event: FocusEvent| event.target_unchecked_into::<HtmlInputElement>().select();
        html! {
            <>
                <label class="eyebrow" for="class-link">{ "The link for your students" }</label>
                <div class="class-line">
                    <input id="class-link" readonly=true value={address} onfocus={select} />
                    { button("primary", if self.is_copied { "Copied" } else { "Copy link" }, on_copy) }
                </div>
                <p class="muted">{ "The link holds the whole assignment, so any change makes a new link. Keep the one you share: you grade with it." }</p>
                <div class="row">
                    { link("button", "Grade hand-ins", &format!("{fragment}/grade")) }
                    { link("button", "Worksheet", &format!("{fragment}/worksheet")) }
                    { link("button", "Try it", fragment) }
                    { button("", "Save as a file", Callback::from(move |_| download(&name, "text/plain", &text))) }
                </div>
            </>
        }
    }
}
