//! One broker's clients, and what a step makes them do.

use std::collections::{BTreeMap, BTreeSet};

use warren::wire::{Method, Table};

use super::client::{Client, WORKING, describe, describe_content, take_tags};
use super::script::{Action, CLIENTS, EXCHANGES, QUEUES, Step, Verdict, partner};

/// By topic: what clients have received since the last step, and the counts of each queue.
pub type Seen = BTreeMap<String, Vec<String>>;

pub struct Side {
    clients: Vec<Client>,
}

impl Side {
    pub fn open(port: u16) -> Self {
        let unique = format!("{:08x}-", fastrand::u32(..));
        let clients = (0..CLIENTS).map(|_| Client::open(port, &unique)).collect();
        Self { clients }
    }

    /// Says what was done, if anything. Any step is valid at any time, so that any can be left out.
    pub fn perform(&mut self, step: &Step) -> Option<String> {
        let client = &mut self.clients[step.client];
        let channel = &mut client.channel;
        let holds_any = !(channel.held.is_empty() && channel.settled_in_transaction.is_empty());
        if !holds_any {
            channel.holders.clear();
        }
        if !holds_any && channel.consumers.is_empty() {
            channel.sources.clear();
        }
        if let Action::Get { queue, .. }
        | Action::Consume {
            method: Method::BasicConsume { queue, .. },
            ..
        } = step.action
        {
            // When the channel closes, one queue's dead letters would race the other's requeues.
            if channel.sources.contains(partner(queue)) {
                return None;
            }
            channel.sources.insert(queue);
        }
        // What is settled at once for several consumers reaches their queues in no guaranteed order.
        let has_one_holder = channel.holders.len() <= 1;
        if let Action::Publish { .. } | Action::Settle { .. } = step.action {
            channel.requests_in_transaction += usize::from(channel.in_transaction);
        }
        let method = match &step.action {
            Action::Send(Method::BasicRecover { .. }) if !has_one_holder => return None,
            Action::Send(Method::TxCommit {}) if channel.commit_is_a_race() => {
                Method::TxRollback {}
            }
            // RabbitMQ would count the gets among these against the limit, for ever.
            Action::Send(Method::BasicQos { global: true, .. }) if holds_any => return None,
            Action::Send(commit @ Method::TxCommit {}) => {
                client.commit();
                return Some(describe(commit));
            }
            Action::Send(method) => method.clone(),
            Action::Publish {
                method,
                properties,
                body,
            } => {
                client.publish(method, properties, body);
                client.catch_up(false);
                return Some(describe(method) + &describe_content(properties, body));
            }
            Action::Consume { method, is_quorum } => {
                let Method::BasicConsume {
                    queue,
                    consumer_tag,
                    no_ack,
                    ..
                } = *method
                else {
                    unreachable!("the script consumes with basic.consume")
                };
                // Deliveries from two queues reach a channel in no guaranteed order. Nor has a
                // quorum queue an order among a channel's consumers and gets, out or back.
                let is_busy = holds_any || !channel.consumers.is_empty();
                if (channel.consumers.values()).any(|other| *other != queue)
                    || (*is_quorum && is_busy)
                {
                    return None;
                }
                // There RabbitMQ's auto-ack is an ack from the channel, which races with the queue.
                if *is_quorum && no_ack && channel.has_prefetch {
                    return None;
                }
                channel.has_consumed_quorum |= is_quorum;
                channel.consumers.insert(consumer_tag.into(), queue);
                (channel.auto_acking).extend(no_ack.then(|| consumer_tag.into()));
                method.clone()
            }
            Action::Get {
                is_quorum: true,
                no_ack: false,
                ..
            } if channel.has_consumed_quorum || holds_any => return None,
            &Action::Get { queue, no_ack, .. } => Method::BasicGet { queue, no_ack },
            Action::Cancel => Method::BasicCancel {
                consumer_tag: channel
                    .consumers
                    .keys()
                    .next()
                    .cloned()
                    .unwrap_or("none".into())
                    .leak(),
                no_wait: false,
            },
            &Action::Settle {
                nth,
                multiple,
                verdict,
            } => {
                let delivery_tag = *channel.held.iter().cycle().nth(nth)?;
                let multiple = multiple && has_one_holder;
                let settled = take_tags(&mut channel.held, delivery_tag, multiple);
                if channel.in_transaction {
                    channel.settled_in_transaction.extend(settled);
                }
                settlement(verdict, delivery_tag, multiple)
            }
            &Action::Close { whole_connection } => {
                client.close(whole_connection);
                return Some(format!("close, whole_connection={whole_connection}"));
            }
            &Action::Drain(queue) => {
                let got = |client: &Client| {
                    let last = client.seen.get("reply").and_then(|lines| lines.last());
                    last.is_none_or(|line| line.starts_with("basic.get-ok"))
                };
                while got(client) {
                    let no_ack = true;
                    client.send(WORKING, &Method::BasicGet { queue, no_ack });
                    client.catch_up(false);
                }
                return Some(format!("get all of {queue}"));
            }
        };
        if let Method::BasicRecover { .. } = method {
            client.channel.held.clear();
        }
        client.send(WORKING, &method);
        client.catch_up(matches!(method, Method::BasicGet { no_ack: false, .. }));
        Some(describe(&method))
    }

    pub fn look(&mut self, queues: &BTreeSet<&'static str>) -> Seen {
        let mut seen = Seen::new();
        for &queue in queues {
            let counts = self.clients[0].ask_aside(&Method::QueueDeclare {
                queue,
                passive: true,
                durable: false,
                exclusive: false,
                auto_delete: false,
                no_wait: false,
                arguments: Table::default(),
            });
            for Client { channel, .. } in &mut self.clients {
                channel.may_have_lost_a_queue |= channel.in_transaction && counts == "gone";
            }
            seen.insert(queue.into(), vec![counts]);
        }
        for (number, client) in self.clients.iter_mut().enumerate() {
            client.catch_up(false);
            for (topic, lines) in &client.seen {
                seen.insert(format!("client {number} {topic}"), lines.clone());
            }
        }
        seen
    }

    pub fn awaits_confirms(&self) -> bool {
        (self.clients.iter()).any(|client| !client.channel.unconfirmed.is_empty())
    }

    pub fn forget(&mut self) {
        (self.clients.iter_mut()).for_each(|client| client.seen.clear());
    }
}

fn settlement(verdict: Verdict, delivery_tag: u64, multiple: bool) -> Method<'static> {
    match verdict {
        Verdict::Ack => Method::BasicAck {
            delivery_tag,
            multiple,
        },
        Verdict::Reject { requeue } if !multiple => Method::BasicReject {
            delivery_tag,
            requeue,
        },
        Verdict::Reject { requeue } | Verdict::Nack { requeue } => Method::BasicNack {
            delivery_tag,
            multiple,
            requeue,
        },
    }
}

impl Drop for Side {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let (if_unused, if_empty, no_wait) = (false, false, false);
        for queue in QUEUES {
            self.clients[0].ask_aside(&Method::QueueDelete {
                queue,
                if_unused,
                if_empty,
                no_wait,
            });
        }
        for exchange in EXCHANGES {
            self.clients[0].ask_aside(&Method::ExchangeDelete {
                exchange,
                if_unused,
                no_wait,
            });
        }
    }
}
