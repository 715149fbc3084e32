//! The frames between one client and the broker, as a sequence diagram.

use std::cell::RefCell;
use std::rc::Rc;

use gloo_timers::callback::Timeout;
use warren::analysis::wire_log::{Conversation, WireLog};
use warren::scenario::{FrameSeen, parse};
use yew::prelude::*;

use super::desk::Desk;
use super::form::select;
use crate::browser::value_of;
use crate::picture::{Kind, Selection};
use crate::player::use_frames;

/// The log's share of one render, in the simulation's steps.
const STEPS: u64 = 4000;

#[derive(PartialEq, Properties)]
pub struct WireViewProps {
    pub desk: Desk,
    pub selection: Option<Selection>,
    /// The button that closes the drawer.
    pub close: Html,
}

#[derive(Default)]
struct Reading {
    /// The text and the recorded actions that `log` replays.
    script: String,
    log: Option<WireLog>,
    selection: Option<Selection>,
    client: Option<String>,
    catching_up: Option<Timeout>,
}

#[component]
pub fn WireView(
    WireViewProps {
        desk,
        selection,
        close,
    }: &WireViewProps,
) -> Html {
    use_frames(&desk.player, 200);
    let redraw = use_force_update();
    let shared: Rc<RefCell<Reading>> = use_mut_ref(Reading::default);
    let onchange = {
        let (shared, redraw) = (shared.clone(), redraw.clone());
        Callback::from(move |event: Event| {
            shared.borrow_mut().client = Some(value_of(&event));
            redraw.force_update();
        })
    };
    let reading = &mut *shared.borrow_mut();
    let script = [
        desk.state().draft.text().to_owned(),
        desk.player.recorded().join("\n"),
    ]
    .join("\n");
    if script != reading.script {
        (reading.log, reading.script) = (parse(&script).ok().as_ref().map(WireLog::new), script);
    }
    if reading.selection != *selection {
        reading.selection.clone_from(selection);
        reading.client = client_of(desk, selection.as_ref()).or(reading.client.take());
    }
    let is_there = reading
        .log
        .as_mut()
        .is_none_or(|log| log.seek(desk.player.now_ms(), STEPS));
    reading.catching_up = (!is_there).then(|| Timeout::new(0, move || redraw.force_update()));
    let all = reading.log.as_ref().map_or(&[][..], WireLog::conversations);
    let chosen = all
        .iter()
        .find(|it| Some(&*it.client) == reading.client.as_deref())
        .or(all.last());
    let clients: Vec<_> = all
        .iter()
        .map(|it| (it.client.to_string(), it.client.to_string()))
        .collect();
    html! {
        <section class="panel wire" aria-label="Wire">
            <header>
                <h2>{ "Wire" }</h2>
                if let Some(chosen) = chosen {
                    { select(&clients, &chosen.client, Some("Client"), onchange) }
                }
                <p class="muted">{ if is_there { "Every AMQP frame on this connection. Open one for its fields." } else { "Catching up…" } }</p>
                { close.clone() }
            </header>
            { chosen.map_or_else(|| html! { <p class="panel-empty">{ "No client has connected yet." }</p> }, |it| diagram(it, is_there)) }
        </section>
    }
}

/// The connection that a selected producer or consumer uses.
fn client_of(desk: &Desk, selection: Option<&Selection>) -> Option<String> {
    let Some(Selection::Node(node)) = selection else {
        return None;
    };
    let clients = desk
        .player
        .with_simulation(|simulation| simulation.clients());
    let owner = clients.iter().find(|client| {
        let consumers = client.consumers.iter().map(|it| &*it.spec.name);
        consumers
            .chain(client.producers.iter().map(|it| &*it.spec.name))
            .chain([&*client.name])
            .any(|name| *name == *node.name)
    });
    owner
        .filter(|_| matches!(node.kind, Kind::Producer | Kind::Consumer))
        .map(|client| client.name.to_string())
}

fn diagram(conversation: &Conversation, is_current: bool) -> Html {
    let Conversation {
        client,
        frames,
        forgotten,
    } = conversation;
    let mut last_ms = None;
    let rows = frames
        .iter()
        .enumerate()
        .filter(|_| is_current)
        .map(|(index, (at_ms, frame))| {
            arrow(
                forgotten + index,
                (last_ms.replace(*at_ms) != Some(*at_ms)).then_some(*at_ms),
                frame,
            )
        });
    html! {
        <>
            <div class="wire-ends"><b>{ client.to_string() }</b><b>{ "broker" }</b></div>
            <div class="wire-scroll">
                <div>
                    if *forgotten > 0 {
                        <p class="panel-empty">{ format!("Scrub back for the {forgotten} earlier frames.") }</p>
                    }
                    <ol>{ for rows }</ol>
                </div>
            </div>
        </>
    }
}

fn arrow(number: usize, at_ms: Option<u64>, frame: &FrameSeen) -> Html {
    let FrameSeen {
        to_broker,
        channel,
        name,
        detail,
        bytes,
        ..
    } = frame;
    let is_refusal = matches!(*name, "basic.return" | "malformed")
        || (!to_broker && (name.ends_with(".close") || *name == "basic.nack"));
    let kind = match *name {
        _ if is_refusal => Some("bad"),
        "header" | "body" | "heartbeat" => Some("content"),
        _ => name.ends_with("-ok").then_some("reply"),
    };
    let (class, direction) = if *to_broker {
        ("out", "to the broker:")
    } else {
        ("in", "from the broker:")
    };
    html! {
        <li key={number} class={classes!(class, kind)}>
            <time>{ at_ms.map(|ms| format!("{}.{:03} s", ms / 1000, ms % 1000)).unwrap_or_default() }</time>
            <details>
                <summary><span class="visually-hidden">{ direction }</span><b>{ *name }</b><span>{ detail }</span></summary>
                <p>{ detail }</p>
            </details>
            <small>{ format!("ch {channel}") }<span>{ format!(" · {bytes} B") }</span></small>
        </li>
    }
}
