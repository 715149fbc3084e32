//! Exchanges and bindings, tried on the key being typed or on the latest message.

use warren::engine::ExchangeKind;
use warren::scenario::Table;
use yew::prelude::*;

use super::{Inspector, fact, paragraph, section};
use crate::explain::binding_match;
use crate::picture::scene::Edge;
use crate::picture::{EdgeKind, NodeId, Probe};

const BINDINGS_LISTED: usize = 50;

impl Inspector<'_> {
    /// The message to try an exchange's bindings on, and what to call it.
    fn specimen(&self, exchange: &NodeId) -> Option<(Probe, &'static str)> {
        self.probe
            .map(|probe| (probe.clone(), "What you are typing"))
            .or_else(|| {
                let message = self.stage.latest_sent_to(exchange)?;
                let headers = Table::from(&message.headers());
                let headers: Vec<String> = headers
                    .0
                    .iter()
                    .map(|(name, value)| format!("{}={value}", warren::scenario::quote(name)))
                    .collect();
                let probe = Probe {
                    exchange: exchange.clone(),
                    key: message.routing_key.clone(),
                    headers: headers.join(" "),
                };
                Some((probe, "The latest message"))
            })
    }

    pub(super) fn exchange(&self, id: &NodeId, kind: ExchangeKind) -> Vec<Html> {
        let rule = match kind {
            _ if id.name.is_empty() => {
                "The default exchange sends a message to the queue that its routing key names. Every queue is bound to it."
            }
            ExchangeKind::Direct => {
                "A direct exchange sends a message along each binding whose key is exactly its routing key."
            }
            ExchangeKind::Fanout => {
                "A fanout exchange sends every message along every binding, whatever its key."
            }
            ExchangeKind::Topic => {
                "A topic exchange compares keys word by word. In a binding, * stands for one word, and # for any number, even none."
            }
            ExchangeKind::Headers => {
                "A headers exchange ignores the key, and compares a message's headers with each binding's."
            }
        };
        let specimen = self.specimen(id);
        let binding = |edge: &Edge| {
            let why = specimen
                .as_ref()
                .and_then(|(probe, _)| self.stage.try_binding(edge, probe));
            let chip = why.map(|why| {
                if why.matched() {
                    ("good", "match")
                } else {
                    ("bad", "no match")
                }
            });
            let name = html! { <><span class="mono">{ edge.label.join(" ") }</span>{ format!("→ {}", edge.id.to.label()) }</> };
            html! { <li>{ self.link(edge.selection(), name) }{ chip.map(|(tone, word)| html! { <span class={classes!("chip", tone)}>{ word }</span> }) }</li> }
        };
        let bindings = self
            .stage
            .scene()
            .edges_from(id)
            .filter(|edge| edge.id.kind == EdgeKind::Binding);
        let heading = specimen.as_ref().map_or_else(
            || "Bindings".to_owned(),
            |(_, name)| format!("Bindings, for {}", name.to_lowercase()),
        );
        let mut facts = Vec::new();
        if let Some(view) = self.stage.exchange_view(id) {
            facts.push(fact(
                "durable",
                if view.spec.durable { "yes" } else { "no" },
            ));
            facts.extend(view.spec.internal.then(|| fact("internal", "yes")));
            facts.extend(
                view.alternate
                    .as_ref()
                    .map(|alternate| fact("alternate exchange", alternate)),
            );
            facts.extend(view.policy.as_ref().map(|policy| fact("policy", policy)));
        }
        vec![
            paragraph(rule),
            section(
                &heading,
                "messages",
                bindings.take(BINDINGS_LISTED).map(binding).collect(),
            ),
            section("On the broker", "facts", facts),
        ]
    }

    pub(super) fn binding(&self, from: &NodeId, to: &NodeId, index: usize) -> Vec<Html> {
        let scene = self.stage.scene();
        let Some(edge) = scene
            .edge_between(from, to, index)
            .map(|edge| &scene.edges[edge])
        else {
            return vec![paragraph("It does not exist at this moment.")];
        };
        let mut facts = Vec::from_iter((!edge.key.is_empty()).then(|| fact("key", &edge.key)));
        facts.extend(
            edge.arguments
                .iter()
                .map(|(name, value)| fact(name, &value.to_string())),
        );
        let trial = self.specimen(from).and_then(|(probe, name)| {
            let why = self.stage.try_binding(edge, &probe)?;
            Some(section(
                name,
                "",
                vec![html! { <li>{ binding_match(&why, &edge.key, &probe.key) }</li> }],
            ))
        });
        vec![
            trial.unwrap_or_else(|| {
                paragraph("Send a message, or type a key, to see what this binding makes of it.")
            }),
            section("On the broker", "facts", facts),
        ]
    }
}
