//! A producer or a consumer: what it holds, why it is idle, and its connection.

use warren::scenario::{narrate, quote};
use yew::prelude::*;

use super::{Inspector, reason, row, section};
use crate::picture::scene::{Client, Token};
use crate::picture::{EdgeKind, Kind, NodeId};

impl Inspector<'_> {
    pub(super) fn client(&self, id: &NodeId, client: &Client) -> Vec<Html> {
        let connection = quote(&client.connection);
        let mut actions = vec![match client.stopped {
            Some(_) => self.action("Reconnect", id, false, format!("reconnect {connection}")),
            None => self.action("Disconnect", id, false, format!("disconnect {connection}")),
        }];
        if client.uncommitted > 0 {
            actions.push(self.action("Commit", id, true, "commit".to_owned()));
            actions.push(self.action("Roll back", id, true, "rollback".to_owned()));
        }
        let held = client
            .held
            .iter()
            .map(|token| self.message_row(token, self.verdicts(id, client, token)));
        let channels = client.channels.iter().map(|channel| {
            let tone = if channel.is_closed { "bad" } else { "good" };
            html! { <li>{ &channel.name }<span class={classes!("chip", tone)}>{ &channel.state }</span></li> }
        });
        vec![
            reason(&self.why_idle(id, client)),
            section("In hand", "messages", held.collect()),
            section(
                &format!("Connection {}", client.connection),
                "facts",
                channels.collect(),
            ),
            row(actions),
        ]
    }

    /// The three things that a client can say about a message it holds.
    pub(super) fn verdicts(&self, id: &NodeId, client: &Client, token: &Token) -> Html {
        if client.is_auto_ack {
            return Html::default();
        }
        let body = self
            .stage
            .message(token.message)
            .filter(|_| client.held.first() != Some(token));
        let pick = body
            .map(|view| {
                quote(String::from_utf8_lossy(&view.body).trim_end_matches(' ')).to_string()
            })
            .unwrap_or_default();
        row(vec![
            self.action("Ack", id, true, format!("ack {pick}")),
            self.action("Nack and requeue", id, true, format!("nack {pick} requeue")),
            self.action("Reject", id, true, format!("reject {pick}")),
        ])
    }

    fn why_idle(&self, id: &NodeId, client: &Client) -> String {
        let scene = self.stage.scene();
        if scene.is_down {
            return "The broker is down.".to_owned();
        } else if let Some(state) = client.stopped {
            return format!("It is {state}.");
        } else if client.uncommitted > 0 {
            return "What it has published waits for its commit: no queue has seen it yet."
                .to_owned();
        } else if id.kind == Kind::Producer {
            return "A producer sends to an exchange, and never knows which queues are behind it."
                .to_owned();
        }
        let source = scene
            .edges
            .iter()
            .find(|edge| edge.id.to == *id && edge.id.kind == EdgeKind::Consume)
            .map(|edge| &edge.id.from);
        let Some((queue, view)) =
            source.and_then(|queue| Some((queue, self.stage.queue_view(queue)?)))
        else {
            return "It has no queue to consume from.".to_owned();
        };
        let is_this = |consumer: &&warren::engine::ConsumerView| {
            let receiver = warren::engine::Receiver {
                channel: consumer.channel,
                consumer: Some(consumer.tag.clone()),
            };
            self.stage.node_of(queue, &receiver) == *id
        };
        let Some(consumer) = view.consumers.iter().find(is_this) else {
            return "It is not subscribed: it gets a message only by asking for one.".to_owned();
        };
        let doing = match &client.work {
            Some((_, work)) => {
                format!("It is at work for another {}. ", self.time_left(work.until))
            }
            None if client.held_count > 0 => "It has yet to ack what it holds. ".to_owned(),
            None => String::new(),
        };
        let others: u64 = view.unacked.saturating_sub(consumer.unacked);
        doing
            + &match consumer.hold {
                Some(hold) => format!("It {}.", narrate::hold(hold)),
                None if client.held_count == 0 && others > 0 => {
                    format!(
                        "Nothing is ready in {}: its other messages ({others}) were already sent to other consumers.",
                        queue.name
                    )
                }
                None => format!(
                    "It could take more, but nothing is ready in {}.",
                    queue.name
                ),
            }
    }
}
