//! The playground: the picture, with the workshop's tools and panels around it.

use gloo_events::{EventListener, EventListenerOptions};
use gloo_timers::callback::Interval;
use warren::analysis::Role;
use warren::analysis::definitions::LEFT_OUT;
use warren::analysis::editing::{Edited, History, Part};
use warren::analysis::warnings::Warning;
use wasm_bindgen::JsCast;
use web_sys::Element;
use yew::prelude::*;

use super::desk::{Desk, Drawer, Notice};
use super::exposed::Exposed;
use super::form::PartForm;
use super::wire::WireView;
use super::{Charts, Editor, count, files, node_id, node_of, toolbar, warnings};
use crate::browser::{document, is_embedded, window};
use crate::gallery::Example;
use crate::icons::{self, icon_button};
use crate::picture::{NodeId, Selection};
use crate::player::{use_frames, use_player};
use crate::playground::Playground;

/// How often what is done and dragged in the picture is saved. Edits are saved at once.
const SAVE_EVERY_MS: u32 = 2000;

#[component]
pub fn PlaygroundPage() -> Html {
    let (player, redraw) = (use_player(""), use_force_update());
    let desk = use_memo((), |()| {
        let desk = Desk::new(player.clone(), redraw);
        desk.follow_address();
        desk
    });
    let desk = &*desk;
    use_effect_with(desk.clone(), |desk| {
        let (desk, saver) = (desk.clone(), desk.clone());
        let attached = (
            listeners(&desk),
            Interval::new(SAVE_EVERY_MS, move || saver.save_here()),
            Exposed::new(&desk),
        );
        move || {
            drop(attached);
            desk.close();
        }
    });
    let state = desk.state();
    let gaps = state
        .draft
        .text()
        .lines()
        .enumerate()
        .filter(|(_, line)| line.starts_with(LEFT_OUT));
    let gaps = gaps.map(|(index, line)| Warning {
        node: None,
        line: Some(index + 1),
        message: line.trim_start_matches(['/', ' ']).into(),
    });
    let all_warnings: Vec<Warning> = gaps
        .take(warren::analysis::warnings::MAX_WARNINGS)
        .chain(state.warnings.iter().cloned())
        .collect();
    let on_connect = desk.on(|desk, (from, to): (NodeId, NodeId)| {
        desk.edit(&|draft| draft.connect(&node_of(&from), &node_of(&to)))
    });
    html! {
        <>
            <div class="desk-notice" role="status">{ for state.notice.iter().map(|it| notice(desk, it)) }</div>
            <Playground {player} text={AttrValue::from(state.draft.text().to_owned())}
                on_open={desk.on(|desk, example: &'static Example| desk.go_to(&format!("example={}", example.name)))}
                selection={state.selection.clone()}
                on_select={desk.on(|desk, selection| desk.change(|state| state.selection = selection))}
                {on_connect}
                marks={warnings::marks(&state.warnings)}
                toolbar={toolbar::toolbar(desk, all_warnings.len())}
                side={side(desk)}
                drawer={drawer(desk, &all_warnings)}
                inspector={inspector(desk)} />
        </>
    }
}

fn notice(
    desk: &Desk,
    Notice {
        tone,
        text,
        details,
    }: &Notice,
) -> Html {
    html! {
        <div class={classes!("note", tone.class())}>
            <div>
                <p>{ text }</p>
                if !details.is_empty() {
                    <ul>{ for details.iter().take(8).map(|detail| html! { <li>{ detail }</li> }) }</ul>
                }
                if details.len() > 8 {
                    <p>{ format!("and {} more", details.len() - 8) }</p>
                }
            </div>
            { icon_button(icons::CLOSE, "Dismiss this message", desk.click(|desk| desk.change(|state| state.notice = None))) }
        </div>
    }
}

fn side(desk: &Desk) -> Html {
    let state = desk.state();
    if !state.is_editor_open {
        return Html::default();
    }
    let current_line = desk
        .selected()
        .and_then(|part| Some(state.draft.declaration(&part)?.line));
    let close = desk
        .click(|desk| desk.change(|state| (state.is_editor_open, state.reveal) = (false, None)));
    html! {
        <section class="panel text-panel" aria-label="Text">
            <header>
                <h2>{ "Text" }</h2>
                <p class="muted">{ if state.work.is_some() { "Kept in this browser" } else { "Edit it to make your own copy" } }</p>
                { icon_button(icons::CLOSE, "Close the text", close) }
            </header>
            <Editor text={state.history.text().to_owned()} on_change={desk.on(Desk::type_text)}
                warnings={state.warnings.clone()} {current_line} reveal={state.reveal} />
            <Recorded desk={desk.clone()} />
        </section>
    }
}

#[derive(PartialEq, Properties)]
struct RecordedProps {
    desk: Desk,
}

/// What was done in the picture is part of a link or a file, but an edit starts afresh without it.
#[component]
fn Recorded(RecordedProps { desk }: &RecordedProps) -> Html {
    use_frames(&desk.player, 300);
    let recorded = desk.player.recorded();
    let Some(last) = recorded.last() else {
        return Html::default();
    };
    let keep = desk.click(|desk| {
        desk.apply(Ok(Edited {
            text: desk.document(),
            part: desk.selected(),
        }))
    });
    html! {
        <footer class="recorded">
            <p>{ format!("{} in the picture, until the next edit", count(recorded.len(), "action")) }<code>{ last }</code></p>
            <button type="button" class="small" onclick={keep}>{ "Add to the text" }</button>
        </footer>
    }
}

fn show_warning(desk: &Desk) -> Callback<(Option<NodeId>, Option<usize>)> {
    desk.on(|desk, (node, line): (Option<NodeId>, Option<usize>)| {
        desk.change(|state| state.selection = node.map(Selection::Node));
        line.into_iter().for_each(|line| desk.reveal(line));
    })
}

fn drawer(desk: &Desk, warnings: &[Warning]) -> Html {
    let state = desk.state();
    let close = icon_button(
        icons::CLOSE,
        "Close this panel",
        desk.click(|desk| desk.change(|state| state.drawer = None)),
    );
    match state.drawer {
        None => Html::default(),
        Some(Drawer::Wire) => {
            html! { <WireView desk={desk.clone()} selection={state.selection.clone()} {close} /> }
        }
        Some(Drawer::Warnings) => html! {
            <section class="panel warnings-panel" aria-label="Warnings">
                <header>
                    <h2>{ "Warnings" }</h2>
                    <p class="muted">{ if warnings.is_empty() { "Nothing looks wrong." } else { "Choose one to see where it is." } }</p>
                    { close }
                </header>
                { warnings::list(warnings, &show_warning(desk)) }
            </section>
        },
    }
}

fn inspector(desk: &Desk) -> Html {
    let Some(part) = desk.selected() else {
        return Html::default();
    };
    let state = desk.state();
    let node = if let Part::Node(node) = &part {
        Some(node)
    } else {
        None
    };
    let own: Vec<_> = state
        .warnings
        .iter()
        .filter(|warning| node.is_some() && warning.node.as_ref() == node)
        .collect();
    html! {
        <>
            if !own.is_empty() {
                { warnings::list(own, &show_warning(desk)) }
            }
            if let Some(queue) = node.filter(|node| node.role == Role::Queue) {
                <Charts stage={desk.player.stage()} queue={node_id(queue)} />
            }
            if !is_embedded() {
                <PartForm desk={desk.clone()} draft={state.draft.clone()} part={part.clone()} />
            }
        </>
    }
}

/// What the whole window listens for: the address, leaving, shortcuts and dropped files.
fn listeners(desk: &Desk) -> Vec<EventListener> {
    let listen = |name, act: fn(&Desk, &Event)| {
        let desk = desk.clone();
        EventListener::new_with_options(
            &window(),
            name,
            EventListenerOptions::enable_prevent_default(),
            move |event| act(&desk, event),
        )
    };
    let mut listeners = vec![listen("hashchange", |desk, _| desk.follow_address())];
    if !is_embedded() {
        listeners.extend([
            listen("pagehide", |desk, _| desk.save()),
            listen("keydown", |desk, event| {
                shortcut(desk, event.unchecked_ref())
            }),
            listen("dragover", |_, event| drop(dragged_files(event, true))),
            listen("dragleave", |_, event| drop(dragged_files(event, false))),
            listen("drop", |desk, event| {
                dragged_files(event, false)
                    .iter()
                    .for_each(|file| files::open(desk, file))
            }),
        ]);
    }
    listeners
}

/// Claims a drag if it carries files, shows whether they are over the page, and gives the first.
fn dragged_files(event: &Event, is_over: bool) -> Option<web_sys::File> {
    let transfer = event
        .unchecked_ref::<DragEvent>()
        .data_transfer()
        .filter(|it| it.types().includes(&"Files".into(), 0))?;
    event.prevent_default();
    document()
        .body()?
        .class_list()
        .toggle_with_force("dropping", is_over)
        .ok();
    transfer.files()?.get(0)
}

fn shortcut(desk: &Desk, event: &KeyboardEvent) {
    let is_in = |selector| {
        event
            .target()
            .and_then(|it| it.dyn_into::<Element>().ok())
            .is_some_and(|it| it.matches(selector) == Ok(true))
    };
    // A one-line field has its own undo, for what has been typed but not yet entered.
    if event.is_composing() || is_in("input:not([type=checkbox], [type=range])") {
        return;
    }
    match (
        event.ctrl_key() || event.meta_key(),
        event.key().to_ascii_lowercase().as_str(),
        desk.selected(),
    ) {
        (true, "z", _) if !event.shift_key() => desk.travel(History::undo),
        (true, "z" | "y", _) => desk.travel(History::redo),
        (true, "s", _) => files::save(desk),
        (false, "delete" | "backspace", Some(part))
            if is_in("body, svg, svg *, .inspector")
                && desk.fresh_draft().declaration(&part).is_some() =>
        {
            desk.edit(&|draft| Ok(draft.remove(&part)));
        }
        _ => return,
    }
    event.prevent_default();
}
