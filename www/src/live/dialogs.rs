//! The forms for publishing and declaring, the confirmations, and a peek.

use warren::engine::{ExchangeKind, QueuedView};
use yew::prelude::*;

use super::census::{READY, UNACKED};
use super::orders::Verb;
use super::screen::{Link, send};
use super::watch::{Dialog, Input, Watch};
use super::{alert, button, counted, grouped, labelled, on_submit};
use crate::browser::value_of;
use crate::picture::{Kind, NodeId};

const EXCHANGES_OFFERED: usize = 500;

fn input(label: &'static str, name: &'static str, value: &str, placeholder: &'static str) -> Html {
    let list = (name == "exchange").then_some("live-exchanges");
    labelled(
        label,
        html! { <input class="mono" {name} ~defaultValue={value.to_owned()} {placeholder} {list} autocomplete="off" autocapitalize="off" spellcheck="false" /> },
    )
}

fn option(value: &str, selected: bool) -> Html {
    html! { <option value={value.to_owned()} {selected}>{ value }</option> }
}

fn paragraph(text: &str) -> Html {
    html! { <p>{ text }</p> }
}

impl Watch {
    pub fn dialog(&self, link: &Link) -> Html {
        let (title, parts, submit) = match &self.dialog {
            None => return Html::default(),
            Some(Dialog::Peek(queue, messages)) => (
                format!("Peek into {}", queue.name),
                self.peek(queue, messages.as_deref()),
                None,
            ),
            Some(Dialog::Form(verb, node)) => {
                let (title, parts, submit) = self.form(link, *verb, node);
                (
                    title,
                    parts,
                    Some((submit, matches!(verb, Verb::Purge | Verb::Delete))),
                )
            }
        };
        // Cancel comes first, so that in a confirmation it has the focus, and Enter destroys nothing.
        html! {
            <form class="stack" onsubmit={on_submit(link.callback(Input::Submit))}>
                <h2 id="live-dialog-title">{ title }</h2>
                { for parts }
                { alert(&self.problem) }
                <div class="row">
                    { button("", if submit.is_some() { "Cancel" } else { "Close" }, send(link, || Input::Say(String::new()))) }
                    if let Some((name, destroys)) = submit {
                        <button class={classes!("primary", destroys.then_some("destroys"))} aria-disabled={self.is_busy.to_string()}>{ name }</button>
                    }
                </div>
            </form>
        }
    }

    /// The title, the fields and the name of the button.
    fn form(&self, link: &Link, verb: Verb, node: &NodeId) -> (String, Vec<Html>, &'static str) {
        let (kind, name, is_queue) = (node.kind.word(), &*node.name, node.kind == Kind::Queue);
        let figure = |column| self.census.row(node).map_or(0, |row| row.figures[column]);
        let has_vhosts = self.census.vhosts.len() > 1;
        let place = if has_vhosts {
            format!(" in vhost {}", node.vhost)
        } else {
            String::new()
        };
        let vhost = {
            let node = node.clone();
            let onchange = link.callback(move |event: Event| {
                Input::Ask(verb, NodeId::new(node.kind, &value_of(&event), &node.name))
            });
            let options = self
                .census
                .vhosts
                .iter()
                .map(|vhost| option(vhost, *vhost == node.vhost));
            match has_vhosts {
                true => labelled(
                    "Vhost",
                    html! { <select {onchange}>{ for options }</select> },
                ),
                false => Html::default(),
            }
        };
        let exchanges = self
            .census
            .exchanges
            .iter()
            .filter(|it| it.vhost == node.vhost && !it.name.is_empty());
        let exchanges = html! { <datalist id="live-exchanges">{ for exchanges.take(EXCHANGES_OFFERED).map(|it| option(&it.name, false)) }</datalist> };
        match verb {
            Verb::Publish => {
                let (exchange, key) = if is_queue { ("", name) } else { (name, "") };
                let fields = vec![
                    vhost,
                    input("Exchange", "exchange", exchange, "(default)"),
                    exchanges,
                    input("Routing key", "key", key, ""),
                    labelled(
                        "Body",
                        html! { <textarea class="mono" name="body" rows="4" /> },
                    ),
                    input(
                        "Properties",
                        "properties",
                        "",
                        "persistent expiration=10s headers={format=pdf}",
                    ),
                ];
                ("Publish a message".to_owned(), fields, "Publish")
            }
            Verb::Declare => {
                let types = ExchangeKind::ALL
                    .iter()
                    .map(|it| option(it.name(), *it == ExchangeKind::Direct));
                let fields = vec![
                    vhost,
                    input("Name", "name", "", ""),
                    if is_queue {
                        Html::default()
                    } else {
                        labelled("Type", html! { <select name="type">{ for types }</select> })
                    },
                    input(
                        "Arguments",
                        "arguments",
                        "",
                        if is_queue {
                            "x-message-ttl=10s x-dead-letter-exchange=dead"
                        } else {
                            "alternate-exchange=rest"
                        },
                    ),
                    html! { <label class="row"><input type="checkbox" name="durable" ~defaultChecked=true />{ "Durable: it survives a restart" }</label> },
                ];
                (format!("New {kind}"), fields, "Declare")
            }
            Verb::Bind => {
                let fields = vec![
                    input("To exchange", "exchange", "", ""),
                    exchanges,
                    input("Binding key", "key", "", ""),
                    input("Arguments", "arguments", "", "x-match=any format=pdf"),
                ];
                (format!("Bind {name}{place}"), fields, "Bind")
            }
            Verb::Purge => {
                let loss = format!(
                    "This destroys its {} for good, without dead-lettering. Unacked messages stay.",
                    counted(figure(READY), "ready message")
                );
                (
                    format!("Purge {name}{place}?"),
                    vec![paragraph(&loss)],
                    "Purge",
                )
            }
            Verb::Delete => {
                let loss = match is_queue {
                    true => format!("This destroys the queue, its bindings and its {} for good, and cancels its consumers.", counted(figure(READY) + figure(UNACKED), "message")),
                    false => "This destroys the exchange and its bindings for good. Whoever then publishes to it is refused.".to_owned(),
                };
                (
                    format!("Delete {kind} {name}{place}?"),
                    vec![paragraph(&loss)],
                    "Delete",
                )
            }
        }
    }

    fn peek(&self, queue: &NodeId, messages: Option<&[QueuedView]>) -> Vec<Html> {
        let Some(messages) = messages else {
            return Vec::new();
        };
        let ready = self
            .census
            .row(queue)
            .map_or(0, |row| row.figures[READY])
            .max(messages.len() as u64);
        let summary = match ready {
            0 => "No message is ready.".to_owned(),
            _ => format!(
                "The first {} of {} ready. Looking changes nothing: not their order, nor a delivery count.",
                messages.len(),
                grouped(ready)
            ),
        };
        vec![
            paragraph(&summary),
            html! { <ol class="live-peek" tabindex="0">{ for messages.iter().map(peeked) }</ol> },
        ]
    }
}

fn peeked(queued: &QueuedView) -> Html {
    let Some(message) = &queued.message else {
        return html! { <li class="muted">{ "It is on disk, further in than a peek reads." }</li> };
    };
    let fact = |name: &str, value: &str| html! { <span><span class="muted">{ name }</span>{ " " }{ value }</span> };
    let mut facts = vec![
        fact(
            "exchange",
            if message.exchange.is_empty() {
                "(default)"
            } else {
                &message.exchange
            },
        ),
        fact("key", &message.routing_key),
    ];
    facts.extend(queued.redelivered.then(|| fact("redelivered", "yes")));
    facts.extend(
        message
            .properties()
            .fields()
            .iter()
            .map(|(name, value)| fact(name, &value.to_string())),
    );
    let mut size = counted(message.body_size, "byte");
    if (message.body.len() as u64) < message.body_size {
        size += &format!(
            ", of which the first {} are shown",
            grouped(message.body.len() as u64)
        );
    }
    facts.push(fact("size", &size));
    html! { <li><p>{ for facts }</p><pre>{ String::from_utf8_lossy(&message.body).into_owned() }</pre></li> }
}
