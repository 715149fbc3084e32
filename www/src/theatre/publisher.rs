//! The key field: type a key, see what it would match, and send it.

use warren::engine::ExchangeKind;
use warren::scenario::quote;
use yew::prelude::*;

use super::act_at;
use crate::browser::value_of;
use crate::picture::scene::{Body, Node};
use crate::picture::{Kind, NodeId, Probe, Stage};
use crate::player::PlayerHandle;

const EXCHANGES_OFFERED: usize = 200;

/// The message being written.
#[derive(Clone, Default)]
pub struct Draft {
    exchange: Option<NodeId>,
    key: String,
    headers: String,
    body: String,
    options: String,
    is_expanded: bool,
    mistake: Option<String>,
    /// It has been typed in since it was last sent.
    is_fresh: bool,
    has_focus: bool,
}

type Change = Box<dyn Fn(&mut Draft, &Event)>;

fn exchanges(stage: &Stage) -> impl Iterator<Item = &Node> {
    stage
        .scene()
        .nodes
        .iter()
        .map(|node| &**node)
        .filter(|node| node.id.kind == Kind::Exchange)
}

impl Draft {
    /// The chosen exchange, or else the first that anybody publishes to.
    fn exchange(&self, stage: &Stage) -> Option<NodeId> {
        let scene = stage.scene();
        let chosen = self
            .exchange
            .as_ref()
            .filter(|chosen| scene.node(chosen).is_some());
        let in_use = || {
            scene
                .edges
                .iter()
                .find(|edge| edge.id.from.kind == Kind::Producer)
                .map(|edge| &edge.id.to)
        };
        let first = || exchanges(stage).next().map(|node| &node.id);
        let default = || {
            scene
                .nodes
                .first()
                .map(|node| NodeId::new(Kind::Exchange, &node.id.vhost, ""))
        };
        chosen
            .or_else(in_use)
            .or_else(first)
            .cloned()
            .or_else(default)
    }

    /// The draft, unless it was written for an exchange that is no longer in the picture.
    pub fn for_scene(&self, stage: &Stage) -> Self {
        let is_gone =
            |exchange: &NodeId| !exchange.name.is_empty() && stage.scene().node(exchange).is_none();
        if self.exchange.as_ref().is_some_and(is_gone) {
            Self::default()
        } else {
            self.clone()
        }
    }

    /// Bindings show their verdict on it while it is typed, or while the visitor `is_asking` one of them.
    pub fn probe(&self, stage: &Stage, is_asking: bool) -> Option<Probe> {
        Some(Probe {
            exchange: self
                .exchange(stage)
                .filter(|_| self.is_fresh && (self.has_focus || is_asking))?,
            key: self.key.clone(),
            headers: self.headers.clone(),
        })
    }

    /// Sends it from a producer that already uses the exchange, so that the picture keeps its shape.
    fn send(&self, player: &PlayerHandle, exchange: &NodeId) -> Result<(), String> {
        let sender = {
            let handle = player.stage();
            let stage = handle.borrow();
            let is_idle = |node: &&std::rc::Rc<Node>| matches!(&node.body, Body::Client(client) if client.stopped.is_none());
            let senders = stage
                .scene()
                .edges
                .iter()
                .filter(|edge| edge.id.to == *exchange && edge.id.from.kind == Kind::Producer);
            senders
                .filter_map(|edge| stage.scene().node(&edge.id.from))
                .find(is_idle)
                .map(|node| node.id.clone())
        };
        let body = if self.body.is_empty() {
            "your message"
        } else {
            &self.body
        };
        let mut line = format!(
            "publish {} {} {} {}",
            quote(&exchange.name),
            quote(&self.key),
            quote(body),
            self.options
        );
        if !self.headers.trim().is_empty() {
            line += &format!(" headers={{{}}}", self.headers);
        }
        act_at(
            player,
            sender.as_ref().unwrap_or(exchange),
            sender.is_some(),
            &line,
        )
    }
}

pub fn view(
    player: &PlayerHandle,
    stage: &Stage,
    draft: &Draft,
    on_draft: &Callback<Draft>,
) -> Html {
    let Some(exchange) = draft.exchange(stage) else {
        return Html::default();
    };
    let edit = |change: Change| {
        let draft = Draft {
            exchange: Some(exchange.clone()),
            ..draft.clone()
        };
        on_draft.reform(move |event: Event| {
            let mut draft = Draft {
                mistake: None,
                ..draft.clone()
            };
            change(&mut draft, &event);
            draft
        })
    };
    let focused = |has_focus| {
        edit(Box::new(move |draft, _| draft.has_focus = has_focus))
            .reform(|event: FocusEvent| event.into())
    };
    let field = |name: &'static str,
                 hint: &'static str,
                 value: &str,
                 part: fn(&mut Draft) -> &mut String| {
        let typed = edit(Box::new(move |draft, event| {
            *part(draft) = value_of(event);
            draft.has_focus = true;
            draft.is_fresh = !(draft.key.is_empty() && draft.headers.is_empty());
        }));
        html! {
            <label class="field">
                <span>{ name }</span>
                <input class="mono" value={value.to_owned()} placeholder={hint} oninput={typed.reform(Event::from)}
                    onfocus={focused(true)} onblur={focused(false)}
                    autocomplete="off" autocapitalize="off" spellcheck="false" />
            </label>
        }
    };
    let choices: Vec<NodeId> = exchanges(stage)
        .take(EXCHANGES_OFFERED)
        .map(|node| node.id.clone())
        .collect();
    let has_vhosts = choices.iter().any(|choice| choice.vhost != exchange.vhost);
    let options: Html = choices
        .iter()
        .enumerate()
        .map(|(index, choice)| {
            let name = if has_vhosts { format!("{} in {}", choice.label(), choice.vhost) } else { choice.label().to_owned() };
            html! { <option value={index.to_string()} selected={*choice == exchange}>{ name }</option> }
        })
        .collect();
    let has_choice = choices.len() > 1;
    let choose = edit(Box::new(move |draft, event| {
        draft.exchange = value_of(event)
            .parse()
            .ok()
            .and_then(|index: usize| choices.get(index))
            .cloned()
    }));
    let reads_headers = stage
        .exchange_view(&exchange)
        .is_some_and(|view| view.spec.kind == ExchangeKind::Headers);
    let (player, target) = (player.clone(), exchange.clone());
    let submit = edit(Box::new(move |draft, event| {
        event.prevent_default();
        draft.mistake = draft.send(&player, &target).err();
        draft.is_fresh = false;
    }));
    let key = field("Routing key", "type a key", &draft.key, |draft| {
        &mut draft.key
    });
    let headers = field(
        "Headers",
        "format=pdf type=report",
        &draft.headers,
        |draft| &mut draft.headers,
    );
    let (first, second) = if reads_headers {
        (headers, key)
    } else {
        (key, headers)
    };
    html! {
        <form class="publisher" onsubmit={submit.reform(Event::from)}>
            <div class="publisher-main">
                { first }
                if has_choice {
                    <select aria-label="Exchange" onchange={choose}>{ options }</select>
                }
                <button class="primary">{ "Publish" }</button>
                <button type="button" class="quiet" aria-expanded={draft.is_expanded.to_string()} aria-label="More about the message" title="More about the message"
                    onclick={edit(Box::new(|draft, _| draft.is_expanded ^= true)).reform(Event::from)}>{ crate::icons::icon(crate::icons::SLIDERS) }</button>
            </div>
            if draft.is_expanded {
                <div class="publisher-more">
                    { field("Body", "your message", &draft.body, |draft| &mut draft.body) }
                    { second }
                    { field("Options", "persistent expiration=5s", &draft.options, |draft| &mut draft.options) }
                </div>
            }
            if let Some(mistake) = &draft.mistake {
                <p class="note bad" role="alert">{ mistake }</p>
            }
        </form>
    }
}
