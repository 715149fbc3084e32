//! The client library's calls for each statement that a client performs.

use std::collections::BTreeSet;

use super::syntax::{Argument, Language, list, seconds};
use crate::scenario::{
    Action, Binding, Consumer, Kind, Message, Pick, Producer, Settle, Share, Table, Value, Verdict,
};

pub(super) struct Calls<'a> {
    pub language: Language,
    /// The scenario's names for queues that the broker names.
    pub server_named: BTreeSet<&'a str>,
}

impl<'a> Calls<'a> {
    /// What `who` calls on its channel; `None` if `action` is not something that a channel does.
    pub fn of(&mut self, who: &str, action: &'a Action) -> Option<Vec<String>> {
        let it = self.language;
        let text = |text: &str| Some(it.text(text));
        // php-amqplib declares auto-delete unless told otherwise.
        let auto_delete = |on: bool| {
            (
                "auto_delete",
                (on || it == Language::Php).then(|| it.boolean(on)),
            )
        };
        Some(vec![match action {
            Action::Exchange(exchange) => it.method(
                "exchange_declare",
                &[
                    ("", text(&exchange.name)),
                    ("", text(&exchange.kind)),
                    it.flag("passive", exchange.passive),
                    it.flag("durable", exchange.durable),
                    auto_delete(exchange.auto_delete),
                    it.flag("internal", exchange.internal),
                    self.arguments(&exchange.arguments),
                ],
            ),
            Action::Queue(queue) => {
                let call = it.method(
                    "queue_declare",
                    &[
                        (
                            "",
                            if queue.server_named {
                                text("")
                            } else {
                                self.queue(&queue.name)
                            },
                        ),
                        it.flag("passive", queue.passive),
                        it.flag("durable", queue.durable),
                        it.flag("exclusive", queue.exclusive),
                        auto_delete(queue.auto_delete),
                        self.arguments(&queue.arguments),
                    ],
                );
                if queue.server_named {
                    self.server_named.insert(&queue.name);
                    format!(
                        "{} = {call}{}",
                        it.entry("named", &queue.name),
                        it.pick("[0]", ".method.queue")
                    )
                } else {
                    call
                }
            }
            Action::Bind(binding) => self.binding("bind", binding),
            Action::Unbind(binding) => self.binding("unbind", binding),
            Action::Purge { queue } => it.method("queue_purge", &[("", self.queue(queue))]),
            Action::Delete {
                kind: kind @ (Kind::Queue | Kind::Exchange),
                name,
                if_unused,
                if_empty,
            } => {
                let name = if *kind == Kind::Queue {
                    self.queue(name)
                } else {
                    text(name)
                };
                it.method(
                    &format!("{kind}_delete"),
                    &[
                        ("", name),
                        it.flag("if_unused", *if_unused),
                        it.flag("if_empty", *if_empty),
                    ],
                )
            }
            Action::Consumer(consumer) => return Some(self.consumer(consumer)),
            Action::Producer(producer) => return Some(self.producer(producer)),
            Action::Publish {
                exchange,
                key,
                message,
                times,
            } => {
                let call = self.publish(
                    who,
                    exchange,
                    std::slice::from_ref(key),
                    message,
                    *times > 1,
                );
                if *times > 1 {
                    it.repeated(*times, &call)
                } else {
                    call
                }
            }
            Action::Get {
                queue,
                auto_ack,
                times,
            } => {
                let call = it.call(
                    "get",
                    &[
                        ("", text(who)),
                        it.channel(),
                        ("", self.queue(queue)),
                        it.flag("auto_ack", *auto_ack),
                    ],
                );
                if *times > 1 {
                    it.repeated(*times, &call)
                } else {
                    call
                }
            }
            Action::Settle(settle) => self.settle(settle),
            Action::Recover => it.method("basic_recover", &[it.flag("requeue", true)]),
            Action::Prefetch { count, global } => self.prefetch(*count, *global),
            Action::Confirms => self.confirms(),
            Action::Transaction => it.method("tx_select", &[]),
            Action::Commit => it.method("tx_commit", &[]),
            Action::Rollback => it.method("tx_rollback", &[]),
            _ => return None,
        }])
    }

    fn queue(&self, name: &str) -> Option<String> {
        let it = self.language;
        Some(if self.server_named.contains(name) {
            it.entry("named", name)
        } else {
            it.text(name)
        })
    }

    fn arguments(&self, table: &Table) -> Argument<'static> {
        (
            "arguments",
            (!table.0.is_empty()).then(|| self.language.table(table)),
        )
    }

    fn confirms(&self) -> String {
        self.language.method(
            self.language.pick("confirm_select", "confirm_delivery"),
            &[],
        )
    }

    fn prefetch(&self, count: u16, global: bool) -> String {
        let it = self.language;
        let php = [
            ("prefetch_size", Some("0".into())),
            ("a_global", Some(it.boolean(global))),
        ];
        let [size, global] = it.pick(php, [("", None), it.flag("global_qos", global)]);
        it.method(
            "basic_qos",
            &[size, ("prefetch_count", Some(count.to_string())), global],
        )
    }

    fn binding(&self, verb: &str, binding: &Binding) -> String {
        let it = self.language;
        let (kind, destination) = match binding.to_exchange {
            true => ("exchange", Some(it.text(&binding.destination))),
            false => ("queue", self.queue(&binding.destination)),
        };
        it.method(
            &format!("{kind}_{verb}"),
            &[
                ("", destination),
                ("", Some(it.text(&binding.source))),
                ("routing_key", Some(it.text(&binding.key))),
                self.arguments(&binding.arguments),
            ],
        )
    }

    fn settle(&self, settle: &Settle) -> String {
        let it = self.language;
        let multiple = it.flag("multiple", settle.multiple);
        let tag = match &settle.pick {
            Pick::Tag(tag) => tag.to_string(),
            Pick::Oldest => it.call("unacked", &[it.channel(), multiple.clone()]),
            Pick::Body(body) => it.call(
                "unacked",
                &[it.channel(), ("", Some(it.text(body))), multiple.clone()],
            ),
        };
        let requeue = (settle.verdict != Verdict::Ack).then(|| it.boolean(settle.requeue));
        it.method(
            &format!("basic_{}", settle.verdict),
            &[("", Some(tag)), multiple, ("requeue", requeue)],
        )
    }

    fn consumer(&self, consumer: &Consumer) -> Vec<String> {
        let it = self.language;
        let share = |share: &Share| match share {
            Share::Percent(percent) => percent.to_string(),
            Share::Containing(text) => it.text(text),
        };
        let acks = consumer
            .manual
            .then_some("manual")
            .or(consumer.auto_ack.then_some("never"));
        let worker = it.call(
            "worker",
            &[
                ("", Some(it.text(&consumer.name))),
                (
                    "takes",
                    (consumer.takes_ms > 0).then(|| seconds(consumer.takes_ms)),
                ),
                ("acks", acks.map(|acks| it.text(acks))),
                ("rejects", consumer.rejects.as_ref().map(share)),
                ("requeues", consumer.requeues.as_ref().map(share)),
                (
                    "replies",
                    consumer.replies.as_deref().map(|body| it.text(body)),
                ),
            ],
        );
        let consume = it.method(
            "basic_consume",
            &[
                ("", self.queue(&consumer.queue)),
                ("consumer_tag", Some(it.text(&consumer.name))),
                it.flag(it.pick("no_ack", "auto_ack"), consumer.auto_ack),
                it.flag("exclusive", consumer.exclusive),
                (it.pick("callback", "on_message_callback"), Some(worker)),
                self.arguments(&consumer.arguments),
            ],
        );
        consumer
            .prefetch
            .map(|count| self.prefetch(count, false))
            .into_iter()
            .chain([consume])
            .collect()
    }

    fn producer(&self, producer: &Producer) -> Vec<String> {
        let it = self.language;
        let send = self.publish(
            &producer.name,
            &producer.exchange,
            &producer.keys,
            &producer.message,
            true,
        );
        let produce = it.call(
            "produce",
            &[
                ("", Some(it.text(&producer.name))),
                it.channel(),
                (
                    "",
                    Some(format!(
                        "{} {send}",
                        it.pick("fn (int $n) =>", "lambda n, channel=channel:")
                    )),
                ),
                ("every", producer.every_ms.map(seconds)),
                ("times", producer.times.map(|times| times.to_string())),
                (
                    "commit_every",
                    producer.transaction.map(|count| count.to_string()),
                ),
            ],
        );
        let calls = [
            producer.confirms.then(|| self.confirms()),
            producer.transaction.map(|_| it.method("tx_select", &[])),
            (producer.every_ms.is_some() || producer.times.is_some()).then_some(produce),
        ];
        calls.into_iter().flatten().collect()
    }

    /// With `counted`, the code has a variable `n`, the message's number.
    fn publish(
        &self,
        who: &str,
        exchange: &str,
        keys: &[String],
        message: &Message,
        counted: bool,
    ) -> String {
        let it = self.language;
        let numbered = |text: &str| {
            if counted {
                it.numbered(text)
            } else {
                it.text(&text.replace("{n}", "1"))
            }
        };
        let key = |key: &String| {
            self.queue(key)
                .filter(|_| exchange.is_empty())
                .unwrap_or_else(|| it.text(key))
        };
        let key = match keys {
            [] => it.text(""),
            [only] => key(only),
            _ => format!(
                "{}[({}n - 1) % {}]",
                list(keys.iter().map(key)),
                it.pick("$", ""),
                keys.len()
            ),
        };
        let mut body = numbered(&message.body);
        if let Some(size) = message.size {
            body = it.pick(
                format!("str_pad({body}, {size})"),
                format!("({body}).encode().ljust({size})"),
            );
        }
        let properties: Vec<_> = message
            .properties
            .0
            .iter()
            .map(|(name, value)| {
                let code = match (name.as_str(), value) {
                    ("expiration", Value::Duration(ms)) => it.text(&ms.to_string()),
                    ("message-id" | "correlation-id", Value::Text(text)) => numbered(text),
                    ("reply-to", Value::Text(name)) => self.queue(name).unwrap_or_default(),
                    _ => it.value(value),
                };
                (
                    name.replace('-', "_")
                        .replace("headers", it.pick("application_headers", "headers")),
                    code,
                )
            })
            .collect();
        let given = !properties.is_empty();
        let (exchange, key) = (
            ("exchange", Some(it.text(exchange))),
            ("routing_key", Some(key)),
        );
        let mandatory = it.flag("mandatory", message.mandatory);
        if it == Language::Php {
            let message = it.call(
                "new AMQPMessage",
                &[
                    ("", Some(body)),
                    ("", given.then(|| it.map(properties.into_iter()))),
                ],
            );
            return it.method(
                "basic_publish",
                &[("", Some(message)), exchange, key, mandatory],
            );
        }
        let properties: Vec<_> = properties
            .iter()
            .map(|(name, code)| (name.as_str(), Some(code.clone())))
            .collect();
        let properties = (
            "properties",
            given.then(|| it.call("BasicProperties", &properties)),
        );
        it.call(
            "publish",
            &[
                ("", Some(it.text(who))),
                it.channel(),
                exchange,
                key,
                ("body", Some(body)),
                properties,
                mandatory,
            ],
        )
    }
}
