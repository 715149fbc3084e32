//! A queue, and why its messages wait.

use warren::engine::{Hold, Wait};
use warren::scenario::{duration_text, narrate, quote};
use yew::prelude::*;

use super::{Inspector, aside, fact, reason, row, section};
use crate::picture::NodeId;
use crate::picture::scene::{Queue, Queued};
use crate::picture::text::moment;

impl Inspector<'_> {
    /// Why the broker is not delivering from this queue, if it has something to deliver.
    pub(super) fn why_waiting(&self, id: &NodeId) -> Option<String> {
        if self.stage.scene().is_down {
            return Some("The broker is down.".to_owned());
        }
        Some(match self.stage.queue_view(id)?.waiting.as_ref()? {
            Wait::NoConsumers => format!("Nobody consumes from {}.", id.name),
            Wait::Loading => "The next message is being read from disk.".to_owned(),
            Wait::ConsumersBusy(consumers) => {
                let sentence = |(receiver, hold): &(_, Hold)| {
                    format!(
                        "{} {}.",
                        self.stage.node_of(id, receiver).name,
                        narrate::hold(*hold)
                    )
                };
                consumers.iter().map(sentence).collect::<Vec<_>>().join(" ")
            }
        })
    }

    pub(super) fn time_left(&self, until_ms: u64) -> String {
        moment(until_ms.saturating_sub(self.stage.now_ms()))
    }

    pub(super) fn queue(&self, id: &NodeId, queue: &Queue) -> Vec<Html> {
        let Some(view) = self.stage.queue_view(id) else {
            return Vec::new();
        };
        let mut why = self
            .why_waiting(id)
            .unwrap_or_else(|| "No message is waiting.".to_owned());
        if let Some(until_ms) = view.expires_at {
            why += &format!(
                " Unless it is used, the queue is deleted in {}.",
                self.time_left(until_ms)
            );
        }
        let rows = |list: &[Queued], count: u64, is_ready: bool| {
            let row = |queued: &Queued| {
                let left = queued
                    .ttl
                    .filter(|_| is_ready)
                    .map(|ttl| format!("{} left", self.time_left(ttl.until)));
                self.message_row(&queued.token, aside(&left.unwrap_or_default()))
            };
            let more = count.saturating_sub(list.len() as u64);
            list.iter()
                .map(row)
                .chain((more > 0).then(|| fact("not listed", &more.to_string())))
                .collect()
        };
        let yes_or_no = |is_so: bool| if is_so { "yes" } else { "no" };
        let mut facts = vec![fact("durable", yes_or_no(view.spec.durable))];
        facts.extend(view.spec.exclusive.then(|| fact("exclusive", "yes")));
        facts.extend(view.spec.auto_delete.then(|| fact("auto-delete", "yes")));
        facts.extend(view.policy.as_ref().map(|policy| fact("policy", policy)));
        facts.extend(
            view.spec
                .arguments
                .iter()
                .map(|(name, value)| match value.as_integer() {
                    Some(ms @ 0..) if matches!(name, "x-message-ttl" | "x-expires") => {
                        fact(name, &duration_text(ms as u64))
                    }
                    _ => fact(name, &value.to_string()),
                }),
        );
        let name = quote(&id.name);
        vec![
            reason(&why),
            row(vec![
                self.action("Get one message", id, false, format!("get {name}")),
                self.action("Purge", id, false, format!("purge {name}")),
            ]),
            section(
                "Ready, from the head",
                "messages",
                rows(&queue.ready, queue.ready_count, true),
            ),
            section(
                "Unacked",
                "messages",
                rows(&queue.unacked, queue.unacked_count, false),
            ),
            section("On the broker", "facts", facts),
        ]
    }
}
