//! A message: where it is and why, what it carries, and its journey. And the heap of dropped ones.

use yew::prelude::*;

use super::{Inspector, fact, paragraph, reason, section};
use crate::picture::scene::Body;
use crate::picture::text::moment;

impl Inspector<'_> {
    pub(super) fn message(&self, message: u64) -> Vec<Html> {
        let mut parts = self.whereabouts(message);
        let journey = self.stage.journey(message);
        let steps = journey.iter().flat_map(|journey| &journey.sentences).map(|sentence| {
            html! { <li>{ self.player.map(|_| html! { <time>{ if sentence.at_ms > self.stage.now_ms() { "now".to_owned() } else { moment(sentence.at_ms) } }</time> }) }<span>{ &sentence.text }</span></li> }
        });
        parts.push(section("Journey", "journey", steps.collect()));
        match journey {
            None => parts.push(paragraph(
                "Its journey was not kept: it came in heavy traffic, or long ago.",
            )),
            Some(journey) if journey.omitted > 0 => parts.push(paragraph(&format!(
                "{} steps from the middle are left out.",
                journey.omitted
            ))),
            Some(_) => {}
        }
        let Some(view) = self.stage.message(message) else {
            return parts;
        };
        let exchange = if view.exchange.is_empty() {
            "(default)"
        } else {
            &view.exchange
        };
        let mut facts = vec![
            fact("exchange", exchange),
            fact("routing key", &view.routing_key),
        ];
        let properties = view.properties().fields();
        facts.extend(
            properties
                .iter()
                .filter(|(name, _)| *name != "headers")
                .map(|(name, value)| fact(name, &value.to_string())),
        );
        let body =
            html! { <li><pre>{ String::from_utf8_lossy(&view.body).into_owned() }</pre></li> };
        parts.extend([
            section("Properties", "facts", facts),
            section(
                "Headers",
                "facts",
                view.headers()
                    .iter()
                    .map(|(name, value)| fact(name, &value.to_string()))
                    .collect(),
            ),
            section(&format!("Body, {} bytes", view.body_size), "", vec![body]),
        ]);
        parts
    }

    /// A sentence for each copy that is waiting or in hand.
    fn whereabouts(&self, message: u64) -> Vec<Html> {
        let mut parts = Vec::new();
        for node in self.stage.scene().nodes.iter() {
            let name = &node.id.name;
            match &node.body {
                Body::Queue(queue) => {
                    let Some(ahead) = queue
                        .ready
                        .iter()
                        .position(|queued| queued.token.message == message)
                    else {
                        continue;
                    };
                    let place = if ahead == 0 {
                        format!("It is at the head of {name}.")
                    } else {
                        format!("It waits in {name} behind {ahead} more.")
                    };
                    let expiry = match queue.ready[ahead].ttl {
                        Some(ttl) if ttl.until <= self.stage.now_ms() && ahead > 0 => {
                            " Its time is up, but only the head of a queue expires.".to_owned()
                        }
                        Some(ttl) => format!(" It expires in {}.", self.time_left(ttl.until)),
                        None => String::new(),
                    };
                    parts.push(reason(&format!(
                        "{place} {}{expiry}",
                        self.why_waiting(&node.id).unwrap_or_default()
                    )));
                }
                Body::Client(client) => {
                    let Some(token) = client.held.iter().find(|held| held.message == message)
                    else {
                        continue;
                    };
                    let debt = if client.is_auto_ack {
                        "Under auto-ack the broker has already forgotten it."
                    } else {
                        "The queue keeps it until it is acked."
                    };
                    parts.extend([
                        reason(&format!("{name} holds it. {debt}")),
                        self.verdicts(&node.id, client, token),
                    ]);
                }
                Body::Exchange(_) => {}
            }
        }
        parts
    }

    pub(super) fn heap(&self) -> Vec<Html> {
        let piles = self.stage.scene().piles.iter().map(|pile| {
            let rows = pile
                .tokens
                .iter()
                .rev()
                .map(|token| self.message_row(token, Html::default()));
            section(
                &format!("{} {}", pile.count, pile.reason),
                "messages",
                rows.collect(),
            )
        });
        [paragraph("A real broker keeps none of these. Here the latest of each kind stay, so that you can ask why.")].into_iter().chain(piles).collect()
    }
}
