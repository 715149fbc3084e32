//! A channel's methods, turned into calls on the engine and replies.

use std::borrow::Cow;

use super::connection::{Phase, Session};
use super::frames::Handled;
use crate::engine::{
    Actor, BindingSpec, ChannelId, ClientId, ConsumeRequest, DestinationKind, ExchangeKind,
    ExchangeSpec, QueueSpec, Refusal, RequeueCause, Stop, Verdict,
};
use crate::wire::{BASIC_CLASS, Method, ReplyCode, Table};

/// RabbitMQ drops line breaks from the names of queues and exchanges.
fn clean(name: &str) -> Cow<'_, str> {
    if name.contains(['\r', '\n']) {
        name.replace(['\r', '\n'], "").into()
    } else {
        name.into()
    }
}

fn count(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

fn not_implemented(text: impl Into<String>) -> Stop {
    Refusal::new(ReplyCode::NotImplemented, text).into()
}

fn binding(
    source: &str,
    destination_kind: DestinationKind,
    destination: &str,
    routing_key: &str,
    arguments: Table,
) -> BindingSpec {
    let (source, destination) = (clean(source).into(), clean(destination).into());
    BindingSpec {
        vhost: String::new(),
        source,
        destination_kind,
        destination,
        routing_key: routing_key.into(),
        arguments,
    }
}

impl Session<'_> {
    pub fn on_unopened_channel(&mut self, client: ClientId, number: u16, method: &Method<'_>) {
        let (open, most) = (
            self.connection.channels.len(),
            self.connection.info.channel_max,
        );
        match method {
            Method::ChannelOpen {} if open >= most.into() => {
                let text = format!(
                    "number of channels opened ({open}) has reached the negotiated channel_max ({most})"
                );
                self.fail(Refusal::new(ReplyCode::NotAllowed, text), (0, 0));
            }
            Method::ChannelOpen {} => {
                let id = self.shared.engine.open_channel(client, number);
                self.connection.channels.open(number, id);
                self.send(number, &Method::ChannelOpenOk {});
            }
            // What is left of a close that both sides began at once.
            Method::ChannelCloseOk {} => {}
            _ => self.fail(
                Refusal::new(ReplyCode::ChannelError, "expected 'channel.open'"),
                method.ids(),
            ),
        }
    }

    pub fn on_channel_method(&mut self, number: u16, id: ChannelId, method: Method<'_>) -> Handled {
        let Phase::Open { actor, .. } = &self.connection.phase else {
            return Handled::Yes;
        };
        let (actor, ids) = (actor.clone(), method.ids());
        self.flush();
        self.shared.engine.take_sync();
        let is_definition = ids.0 != BASIC_CLASS
            || matches!(
                method,
                Method::BasicConsume { .. } | Method::BasicCancel { .. }
            );
        let outcome = self.carry_out(number, id, &actor, method);
        if is_definition {
            self.shared.engine.count_definition();
        }
        match outcome {
            Ok(()) => self.pause_if_backed_up(),
            Err(Stop::NotYet) => Handled::NotYet,
            Err(Stop::Refused(refusal)) => {
                self.refuse(number, refusal, ids);
                Handled::Yes
            }
        }
    }

    /// Holds back this connection's further output until what was just done is on disk.
    fn await_sync(&mut self) {
        if let Some(ticket) = self.shared.engine.take_sync() {
            self.shared.outputs.hold(self.connection.id, ticket);
        }
    }

    fn reply(&mut self, number: u16, no_wait: bool, method: &Method<'_>) {
        self.await_sync();
        if !no_wait {
            self.send(number, method);
        }
    }

    /// An empty name means the queue that the channel declared last.
    fn queue_name<'a>(&self, number: u16, name: &'a str) -> Result<Cow<'a, str>, Refusal> {
        if !name.is_empty() {
            return Ok(clean(name));
        }
        let last = self
            .connection
            .channels
            .get(number)
            .and_then(|channel| channel.last_queue.as_deref());
        last.map(|name| name.to_owned().into())
            .ok_or_else(|| Refusal::new(ReplyCode::NotFound, "no previously declared queue"))
    }

    /// With no queue named, an empty key means the queue's name too.
    fn queue_binding(
        &self,
        number: u16,
        queue: &str,
        exchange: &str,
        key: &str,
        arguments: Table,
    ) -> Result<BindingSpec, Refusal> {
        let name = self.queue_name(number, queue)?;
        let key = if queue.is_empty() && key.is_empty() {
            &name
        } else {
            key
        };
        Ok(binding(
            exchange,
            DestinationKind::Queue,
            &name,
            key,
            arguments,
        ))
    }

    fn carry_out(
        &mut self,
        number: u16,
        id: ChannelId,
        actor: &Actor,
        method: Method<'_>,
    ) -> Result<(), Stop> {
        let engine = &mut self.shared.engine;
        let (no_wait, reply) = match method {
            Method::ChannelOpen {} => {
                return Err(
                    Refusal::new(ReplyCode::ChannelError, "second 'channel.open' seen").into(),
                );
            }
            Method::ChannelClose { .. } => {
                engine.shed_consumers(&[id])?;
                engine.close_channel(id, None);
                self.connection.channels.remove(number);
                self.flush();
                (false, Method::ChannelCloseOk {})
            }
            Method::ChannelFlow { active: true } => (false, Method::ChannelFlowOk { active: true }),
            Method::ChannelFlow { active: false } => return Err(not_implemented("active=false")),
            Method::AccessRequest { .. } => (false, Method::AccessRequestOk { ticket: 1 }),

            Method::ExchangeDeclare {
                exchange,
                passive: true,
                no_wait,
                ..
            } => {
                engine.check_exchange(actor, &clean(exchange))?;
                (no_wait, Method::ExchangeDeclareOk {})
            }
            Method::ExchangeDeclare {
                exchange,
                kind,
                durable,
                auto_delete,
                internal,
                no_wait,
                arguments,
                ..
            } => {
                let (vhost, name, kind) = (
                    String::new(),
                    clean(exchange).into(),
                    ExchangeKind::parse(kind)?,
                );
                engine.declare_exchange(
                    actor,
                    ExchangeSpec {
                        vhost,
                        name,
                        kind,
                        durable,
                        auto_delete,
                        internal,
                        arguments,
                    },
                )?;
                (no_wait, Method::ExchangeDeclareOk {})
            }
            Method::ExchangeDelete {
                exchange,
                if_unused,
                no_wait,
            } => {
                engine.delete_exchange(actor, &clean(exchange), if_unused)?;
                (no_wait, Method::ExchangeDeleteOk {})
            }
            Method::ExchangeBind {
                destination,
                source,
                routing_key,
                no_wait,
                arguments,
            } => {
                engine.bind(
                    actor,
                    binding(
                        source,
                        DestinationKind::Exchange,
                        destination,
                        routing_key,
                        arguments,
                    ),
                )?;
                (no_wait, Method::ExchangeBindOk {})
            }
            Method::ExchangeUnbind {
                destination,
                source,
                routing_key,
                no_wait,
                arguments,
            } => {
                engine.unbind(
                    actor,
                    binding(
                        source,
                        DestinationKind::Exchange,
                        destination,
                        routing_key,
                        arguments,
                    ),
                )?;
                (no_wait, Method::ExchangeUnbindOk {})
            }

            Method::QueueDeclare {
                queue,
                passive,
                durable,
                exclusive,
                auto_delete,
                no_wait,
                arguments,
            } => {
                let (vhost, name): (_, String) = (String::new(), clean(queue).into());
                let status = if passive {
                    engine.check_queue(actor, &name)?
                } else {
                    engine.declare_queue(
                        actor,
                        QueueSpec {
                            vhost,
                            name,
                            durable,
                            exclusive,
                            auto_delete,
                            arguments,
                        },
                    )?
                };
                let (message_count, consumer_count) =
                    (count(status.messages), count(status.consumers));
                self.reply(
                    number,
                    no_wait,
                    &Method::QueueDeclareOk {
                        queue: &status.name,
                        message_count,
                        consumer_count,
                    },
                );
                if let Some(channel) = self.connection.channels.get_mut(number) {
                    channel.last_queue = Some(status.name);
                }
                return Ok(());
            }
            Method::QueueBind {
                queue,
                exchange,
                routing_key,
                no_wait,
                arguments,
            } => {
                let spec = self.queue_binding(number, queue, exchange, routing_key, arguments)?;
                self.shared.engine.bind(actor, spec)?;
                (no_wait, Method::QueueBindOk {})
            }
            Method::QueueUnbind {
                queue,
                exchange,
                routing_key,
                arguments,
            } => {
                let spec = self.queue_binding(number, queue, exchange, routing_key, arguments)?;
                self.shared.engine.unbind(actor, spec)?;
                (false, Method::QueueUnbindOk {})
            }
            Method::QueuePurge { queue, no_wait } => {
                let name = self.queue_name(number, queue)?;
                (
                    no_wait,
                    Method::QueuePurgeOk {
                        message_count: count(self.shared.engine.purge_queue(actor, &name)?),
                    },
                )
            }
            Method::QueueDelete {
                queue,
                if_unused,
                if_empty,
                no_wait,
            } => {
                let name = self.queue_name(number, queue)?;
                let messages = self
                    .shared
                    .engine
                    .delete_queue(actor, &name, if_unused, if_empty)?;
                (
                    no_wait,
                    Method::QueueDeleteOk {
                        message_count: count(messages.unwrap_or(0)),
                    },
                )
            }

            Method::BasicQos {
                prefetch_size: 0,
                prefetch_count,
                global,
            } => {
                engine.set_prefetch(id, prefetch_count, global);
                (false, Method::BasicQosOk {})
            }
            Method::BasicQos { prefetch_size, .. } => {
                return Err(not_implemented(format!(
                    "prefetch_size!=0 ({prefetch_size})"
                )));
            }
            Method::BasicConsume {
                queue,
                consumer_tag,
                no_ack,
                exclusive,
                no_wait,
                arguments,
                ..
            } => {
                let queue = &self.queue_name(number, queue)?;
                let request = ConsumeRequest {
                    queue,
                    tag: consumer_tag,
                    auto_ack: no_ack,
                    exclusive,
                    arguments,
                };
                let consumer_tag = &self.shared.engine.consume(id, request)?;
                self.reply(number, no_wait, &Method::BasicConsumeOk { consumer_tag });
                return Ok(());
            }
            Method::BasicCancel {
                consumer_tag,
                no_wait,
            } => {
                engine.cancel(id, consumer_tag);
                (no_wait, Method::BasicCancelOk { consumer_tag })
            }
            // Some clients answer the broker's own cancel.
            Method::BasicCancelOk { .. } => return Ok(()),
            Method::BasicPublish { .. } => return Err(not_implemented("immediate=true")),
            Method::BasicGet { queue, no_ack } => {
                let name = self.queue_name(number, queue)?;
                let Some((got, remaining)) = self.shared.engine.get(id, &name, no_ack)? else {
                    self.send(number, &Method::BasicGetEmpty {});
                    return Ok(());
                };
                self.await_sync();
                let (delivery_tag, redelivered, message_count) =
                    (got.tag, got.redelivered, count(remaining));
                self.output()
                    .write_message(number, &got.message, |exchange, routing_key| {
                        Method::BasicGetOk {
                            delivery_tag,
                            redelivered,
                            exchange,
                            routing_key,
                            message_count,
                        }
                    });
                return Ok(());
            }
            Method::BasicReject {
                delivery_tag,
                requeue,
            } => return Ok(engine.answer(id, delivery_tag, false, Verdict::refusing(requeue))?),
            Method::BasicNack {
                delivery_tag,
                multiple,
                requeue,
            } => {
                return Ok(engine.answer(
                    id,
                    delivery_tag,
                    multiple,
                    Verdict::refusing(requeue),
                )?);
            }
            Method::BasicRecover { requeue: false }
            | Method::BasicRecoverAsync { requeue: false } => {
                return Err(not_implemented("requeue=false"));
            }
            Method::BasicRecover { .. } | Method::BasicRecoverAsync { .. } => {
                engine.requeue_all(id, RequeueCause::Recovered);
                (
                    matches!(method, Method::BasicRecoverAsync { .. }),
                    Method::BasicRecoverOk {},
                )
            }

            Method::ConfirmSelect { no_wait } => (
                no_wait,
                engine
                    .select_confirms(id)
                    .map(|()| Method::ConfirmSelectOk {})?,
            ),
            Method::TxSelect {} => (
                false,
                engine
                    .select_transactions(id)
                    .map(|()| Method::TxSelectOk {})?,
            ),
            Method::TxRollback {} => (
                false,
                engine.roll_back(id).map(|()| Method::TxRollbackOk {})?,
            ),
            Method::TxCommit {} => {
                engine.commit(id)?;
                self.flush();
                (false, Method::TxCommitOk {})
            }
            _ => {
                return Err(Refusal::new(ReplyCode::CommandInvalid, "unimplemented method").into());
            }
        };
        self.reply(number, no_wait, &reply);
        Ok(())
    }
}
