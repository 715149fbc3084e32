//! The panel that says what the selected thing is, why it is as it is, and what can be done to it.

mod client;
mod message;
mod queue;
mod routing;

use yew::prelude::*;

use super::act_at;
use crate::icons::{self, icon_button};
use crate::picture::scene::{Body, Token};
use crate::picture::text::clipped;
use crate::picture::{NodeId, Probe, Selection, Stage};
use crate::player::PlayerHandle;

pub struct Inspector<'a> {
    pub stage: &'a Stage,
    /// Absent for a real broker, which is not acted on from here.
    pub player: Option<&'a PlayerHandle>,
    pub probe: Option<&'a Probe>,
    pub on_select: &'a Callback<Option<Selection>>,
}

impl Inspector<'_> {
    pub fn view(&self, selection: &Selection, extra: Html) -> Html {
        let (kind, title, parts) = match selection {
            Selection::Node(id) => {
                let parts = match self.stage.scene().node(id).map(|node| &node.body) {
                    Some(Body::Queue(queue)) => self.queue(id, queue),
                    Some(Body::Exchange(kind)) => self.exchange(id, *kind),
                    Some(Body::Client(client)) => self.client(id, client),
                    None => vec![paragraph("It does not exist at this moment.")],
                };
                (id.kind.word(), id.label().to_owned(), parts)
            }
            Selection::Binding {
                from, to, index, ..
            } => (
                "binding",
                format!("{} → {}", from.label(), to.label()),
                self.binding(from, to, *index),
            ),
            Selection::Message(message) => {
                ("message", self.body_of(*message), self.message(*message))
            }
            Selection::Heap => ("heap", "Dropped".to_owned(), self.heap()),
        };
        html! {
            <aside class="inspector" aria-label="Inspector" tabindex="0">
                <header>
                    <div><p class="eyebrow">{ kind }</p><h2>{ title }</h2></div>
                    { icon_button(icons::CLOSE, "Close the inspector", self.on_select.reform(|_| None)) }
                </header>
                <div class="findings">{ for parts }</div>
                { extra }
            </aside>
        }
    }

    fn link(&self, selection: Selection, content: Html) -> Html {
        let onclick = self.on_select.reform(move |_| Some(selection.clone()));
        html! { <button type="button" class="quiet link" {onclick}>{ content }</button> }
    }

    fn body_of(&self, message: u64) -> String {
        match self.stage.message(message) {
            Some(view) if view.body.is_empty() => "(empty)".to_owned(),
            Some(view) => clipped(String::from_utf8_lossy(&view.body).trim_end(), 48),
            None => "a message".to_owned(),
        }
    }

    /// A row of a list of messages.
    fn message_row(&self, token: &Token, beside: Html) -> Html {
        let dot = html! { <span class={format!("dot hue-{}", token.message % 6)} aria-hidden="true">{ &*token.label }</span> };
        let content = html! { <>{ dot }{ self.body_of(token.message) }</> };
        html! { <li>{ self.link(Selection::Message(token.message), content) }{ beside }</li> }
    }

    /// A button that does `line` as the client at `node` if `is_own`, else as the visitor.
    fn action(&self, name: &'static str, node: &NodeId, is_own: bool, line: String) -> Html {
        let Some(player) = self.player.cloned() else {
            return Html::default();
        };
        let node = node.clone();
        let onclick = Callback::from(move |_| drop(act_at(&player, &node, is_own, &line)));
        html! { <button type="button" class="small" {onclick}>{ name }</button> }
    }
}

fn paragraph(text: &str) -> Html {
    html! { <p>{ text }</p> }
}

/// The answer to "why is nothing moving?".
fn reason(text: &str) -> Html {
    html! { <p class="note info why">{ text }</p> }
}

fn aside(text: &str) -> Html {
    html! { <span class="muted">{ text }</span> }
}

fn row(items: Vec<Html>) -> Html {
    html! { <div class="row">{ for items }</div> }
}

/// A heading over a list; nothing if the list is empty.
fn section(heading: &str, class: &'static str, items: Vec<Html>) -> Html {
    if items.is_empty() {
        return Html::default();
    }
    html! { <section><h3 class="eyebrow">{ heading }</h3><ul {class}>{ for items }</ul></section> }
}

fn fact(name: &str, value: &str) -> Html {
    html! { <li><span class="muted">{ name }</span><span class="mono">{ value }</span></li> }
}
