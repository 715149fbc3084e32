//! The buttons and menus above the picture.

use gloo_timers::callback::Timeout;
use warren::analysis::Role;
use warren::analysis::editing::{History, Part};
use warren::analysis::program::Language;
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::desk::{Desk, Drawer};
use super::editor::bring_into_view;
use super::form::TRASH;
use super::{files, shelf};
use crate::browser::{document, window};
use crate::icons::{self, icon, icon_button};

const UNDO: &str = "M9 5L4 10l5 5M4 10h10a5 5 0 0 1 0 10h-3";
const REDO: &str = "M15 5l5 5-5 5M20 10H10a5 5 0 0 0 0 10h3";
const TEXT: &str = "M8 7l-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14";
const WIRE: &str = "M4 8h15M16 5l3 3-3 3M20 16H5M8 13l-3 3 3 3";
const WARNING: &str = "M12 4l9 16H3zM12 10v4M12 17v.1";
const FILE: &str = "M3 6h6l2 2h10v11H3z";
const LINK: &str =
    "M10 14a4 4 0 0 0 6 0l3-3a4 4 0 0 0-6-6l-1 1M14 10a4 4 0 0 0-6 0l-3 3a4 4 0 0 0 6 6l1-1";

pub fn toolbar(desk: &Desk, warnings: usize) -> Html {
    let state = desk.state();
    let history = |path, name: &'static str, can: bool, onclick: Callback<MouseEvent>| {
        html! { <button type="button" class="quiet" aria-label={name} title={name} disabled={!can} {onclick}>{ icon(path) }</button> }
    };
    let toggle =
        |path, name: &'static str, is_on: bool, badge: usize, onclick: Callback<MouseEvent>| {
            html! {
                <button type="button" class="quiet" aria-pressed={is_on.to_string()} {onclick}>
                    { icon(path) }<span class="tool-name">{ name }</span>
                    if badge > 0 {
                        <span class="chip warn">{ badge }</span>
                    }
                </button>
            }
        };
    let drawer = |drawer| {
        desk.on(move |desk, _| {
            desk.change(|state| state.drawer = (state.drawer != Some(drawer)).then_some(drawer));
            scroll_to(".centre > .panel");
        })
    };
    let add = |role: Role| {
        let label = ["Producer", "Exchange", "Queue", "Consumer"][role as usize];
        item(
            "add",
            label,
            desk.on(move |desk, _| {
                let near = desk.selected().and_then(|part| {
                    if let Part::Node(node) = part {
                        Some(node)
                    } else {
                        None
                    }
                });
                desk.edit(&|draft| Ok(draft.add(role, near.as_ref())));
            }),
        )
    };
    html! {
        <div class="tools">
            { menu("add", icons::PLUS, "Add", Callback::noop(), Role::ALL.into_iter().map(add).collect()) }
            { history(UNDO, "Undo", state.history.can_undo(), desk.click(|desk| desk.travel(History::undo))) }
            { history(REDO, "Redo", state.history.can_redo(), desk.click(|desk| desk.travel(History::redo))) }
            <hr />
            { toggle(TEXT, "Text", state.is_editor_open, 0, desk.click(toggle_editor)) }
            { toggle(WIRE, "Wire", state.drawer == Some(Drawer::Wire), 0, drawer(Drawer::Wire)) }
            if warnings > 0 || state.drawer == Some(Drawer::Warnings) {
                { toggle(WARNING, "Warnings", state.drawer == Some(Drawer::Warnings), warnings, drawer(Drawer::Warnings)) }
            }
            <hr />
            { menu("file", FILE, "File", desk.click(list_work), file_menu(desk)) }
            { menu("share", LINK, "Share", desk.click(make_link), share_menu(desk)) }
        </div>
    }
}

fn toggle_editor(desk: &Desk) {
    desk.change(|state| (state.is_editor_open, state.reveal) = (!state.is_editor_open, None));
    scroll_to(".text-panel");
}

/// On a phone a panel opens below the screen's edge.
fn scroll_to(selector: &'static str) {
    Timeout::new(0, move || {
        document()
            .query_selector(selector)
            .iter()
            .flatten()
            .for_each(bring_into_view)
    })
    .forget();
}

fn list_work(desk: &Desk) {
    desk.save();
    desk.change(|state| state.shelf = shelf::all());
}

fn make_link(desk: &Desk) {
    let link = files::link(desk);
    desk.change(|state| state.link = Some(link));
}

fn menu(
    id: &'static str,
    path: &'static str,
    name: &'static str,
    onclick: Callback<MouseEvent>,
    contents: Html,
) -> Html {
    html! {
        <>
            <button type="button" class="quiet" popovertarget={id} {onclick}>{ icon(path) }<span class="tool-name">{ name }</span></button>
            <div {id} class="menu" popover="auto">{ contents }</div>
        </>
    }
}

/// A choice that closes its menu.
pub fn item(menu: &'static str, label: &str, onclick: Callback<MouseEvent>) -> Html {
    html! { <button type="button" class="quiet" popovertarget={menu} popovertargetaction="hide" {onclick}>{ label }</button> }
}

fn file_menu(desk: &Desk) -> Html {
    let picker = NodeRef::default();
    let pick = {
        let picker = picker.clone();
        Callback::from(move |_| {
            picker
                .cast::<HtmlInputElement>()
                .iter()
                .for_each(|input| input.click())
        })
    };
    let picked = desk.on(|desk, event: Event| {
        let input: HtmlInputElement = event.target_unchecked_into();
        input
            .files()
            .and_then(|files| files.get(0))
            .iter()
            .for_each(|file| files::open(desk, file));
        input.set_value("");
    });
    let state = desk.state();
    let work = |work: &shelf::Work| {
        let (title, address, id) = (
            work.saved.title(),
            format!("work={}", work.id),
            work.id.clone(),
        );
        let question = format!("Delete “{title}” from this browser?");
        let delete = desk.on(move |desk, _| {
            if window().confirm_with_message(&question) == Ok(true) {
                desk.forget(&id);
            }
        });
        let is_open = state.work.as_ref().is_some_and(|open| open.id == work.id);
        html! {
            <div class="menu-work" aria-current={is_open.then_some("true")}>
                { item("file", &title, desk.on(move |desk, _| desk.go_to(&address))) }
                <small>{ age(work.saved.changed_ms) }</small>
                { icon_button(TRASH, "Delete this work", delete) }
            </div>
        }
    };
    let action = |label, act| item("file", label, desk.click(act));
    html! {
        <>
            { action("New", |desk| {
                desk.go_to("new");
                desk.change(|state| state.is_editor_open = true);
            }) }
            { item("file", "Open a scenario or definitions file…", pick) }
            <input ref={picker} type="file" hidden=true onchange={picked} />
            { action("Save as a file", files::save) }
            <h2 class="eyebrow">{ "Export" }</h2>
            { action("Python program (pika)", |desk| files::export_program(desk, Language::Python)) }
            { action("PHP program (php-amqplib)", |desk| files::export_program(desk, Language::Php)) }
            { action("RabbitMQ definitions", files::export_definitions) }
            if !state.shelf.is_empty() {
                <h2 class="eyebrow">{ "Your work in this browser" }</h2>
                { for state.shelf.iter().map(work) }
            }
        </>
    }
}

fn age(then_ms: u64) -> String {
    match shelf::now_ms().saturating_sub(then_ms) / 60_000 {
        0 => "just now".into(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

fn share_menu(desk: &Desk) -> Html {
    let link = match &desk.state().link {
        Some(Ok(link)) => link.clone(),
        Some(Err(reason)) => return html! { <p class="note bad">{ reason }</p> },
        None => return Html::default(),
    };
    let embedded = link
        .replacen('#', "?embed#", 1)
        .replace('&', "&amp;")
        .replace('"', "&quot;");
    let frame = format!(
        "<iframe src=\"{embedded}\" title=\"Warren\" width=\"100%\" height=\"480\"></iframe>"
    );
    let row = |label: &'static str, button: &'static str, done: &'static str, text: String| {
        let onfocus = Callback::from(|event: FocusEvent| {
            event.target_unchecked_into::<HtmlInputElement>().select()
        });
        html! {
            <div class="share-row">
                <label><span class="eyebrow">{ label }</span><input class="mono" readonly=true value={text.clone()} {onfocus} /></label>
                { item("share", button, desk.on(move |desk, _| files::copy(desk, &text, done))) }
            </div>
        }
    };
    html! {
        <>
            <p class="muted">{ "The link holds the whole scenario and all you did in it. Nothing is uploaded." }</p>
            { row("Link", "Copy link", "The link is on the clipboard.", link) }
            { row("Embed in a page", "Copy HTML", "The HTML is on the clipboard.", frame) }
        </>
    }
}
