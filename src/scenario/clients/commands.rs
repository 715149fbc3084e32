//! What a client says to the broker.

use std::rc::Rc;

use super::connection::{Awaited, Client};
use super::shared::Shared;
use crate::scenario::entry::HappeningKind;
use crate::scenario::language::{Action, Binding, Kind};
use crate::scenario::naming::Naming;
use crate::wire::{Method, ReplyCode};

#[derive(Clone, Debug)]
pub(super) struct Command {
    pub channel: usize,
    pub actor: Rc<str>,
    pub op: Op,
}

#[derive(Clone, Debug)]
pub(super) enum Op {
    /// A statement, of whose `times` so many are `done`.
    Act {
        action: Rc<Action>,
        done: u64,
    },
    Consume,
    Cancel,
    /// The producer sends what is due.
    Produce,
    CloseChannel,
    CloseConnection,
    /// A round trip that changes nothing.
    #[cfg(not(target_arch = "wasm32"))]
    Ping,
}

impl Op {
    pub fn act(action: Action) -> Self {
        Self::Act {
            action: Rc::new(action),
            done: 0,
        }
    }

    pub fn needs_channel(&self) -> bool {
        match self {
            Self::Act { action, .. } => !matches!(**action, Action::UpdateSecret { .. }),
            op => !matches!(op, Self::CloseConnection),
        }
    }
}

impl Client {
    pub fn enqueue(&mut self, shared: &mut Shared, channel: usize, actor: &Rc<str>, op: Op) {
        self.connect(shared);
        self.todo.push_back(Command {
            channel,
            actor: actor.clone(),
            op,
        });
        shared.runnable.insert(self.index);
    }

    /// Starts the next command, unless an answer is awaited.
    pub fn run_next(&mut self, shared: &mut Shared) {
        let ready = !self.frozen
            && self
                .link
                .as_ref()
                .is_some_and(|link| link.awaited.is_none());
        let Some(command) = self.todo.pop_front_if(|_| ready) else {
            return;
        };
        let awaited = if command.op.needs_channel() && !self.channels[command.channel].open {
            self.send(shared, Some(command.channel), &Method::ChannelOpen {});
            self.todo.push_front(command);
            Some(Awaited::Opening)
        } else {
            self.start(shared, &command)
                .then_some(Awaited::Answer(command))
        };
        if let Some(link) = &mut self.link {
            link.awaited = awaited;
        }
        shared.runnable.insert(self.index);
    }

    /// True if the broker will answer.
    fn start(&mut self, shared: &mut Shared, command: &Command) -> bool {
        let Command { channel, actor, op } = command;
        let (reply_code, reply_text) = (ReplyCode::Success.number(), "Goodbye");
        match op {
            Op::Act { action, done } => {
                if let Action::Publish { times, .. } | Action::Get { times, .. } = **action
                    && done + 1 < times
                {
                    self.todo.push_front(Command {
                        op: Op::Act {
                            action: action.clone(),
                            done: done + 1,
                        },
                        ..command.clone()
                    });
                }
                return self.act(shared, command, action, done + 1);
            }
            Op::Produce => {
                self.send_due(shared, command);
                return false;
            }
            Op::Consume => {
                let spec = self.consumers[actor].spec.clone();
                let consume = Method::BasicConsume {
                    queue: &shared.naming.queue(&spec.queue),
                    consumer_tag: actor,
                    no_local: false,
                    no_ack: spec.auto_ack,
                    exclusive: spec.exclusive,
                    no_wait: false,
                    arguments: (&spec.arguments).into(),
                };
                self.send(shared, Some(*channel), &consume);
            }
            Op::Cancel => self.send(
                shared,
                Some(*channel),
                &Method::BasicCancel {
                    consumer_tag: actor,
                    no_wait: false,
                },
            ),
            Op::CloseChannel => {
                self.send(
                    shared,
                    Some(*channel),
                    &Method::ChannelClose {
                        reply_code,
                        reply_text,
                        class_id: 0,
                        method_id: 0,
                    },
                );
                self.channels[*channel].open = false;
            }
            Op::CloseConnection => {
                self.send(
                    shared,
                    None,
                    &Method::ConnectionClose {
                        reply_code,
                        reply_text,
                        class_id: 0,
                        method_id: 0,
                    },
                );
                self.channels
                    .iter_mut()
                    .for_each(|channel| channel.open = false);
            }
            #[cfg(not(target_arch = "wasm32"))]
            Op::Ping => self.send(
                shared,
                Some(*channel),
                &Method::ChannelFlow { active: true },
            ),
        }
        true
    }

    /// Carries out a statement for the `nth` time. True if the broker will answer.
    fn act(&mut self, shared: &mut Shared, command: &Command, action: &Action, nth: u64) -> bool {
        let Command { channel, actor, .. } = command;
        match action {
            Action::Publish {
                exchange,
                key,
                message,
                ..
            } => {
                let numbered = super::producer::numbered(exchange, key, message, nth);
                shared.record.ledger.sent(&numbered);
                self.publish(shared, *channel, actor, numbered, message.mandatory);
            }
            Action::Settle(settle) => {
                if let Err(problem) = self.settle_picked(shared, *channel, actor, settle) {
                    self.tell(
                        shared,
                        Some(*channel),
                        actor,
                        HappeningKind::Problem(problem),
                    );
                }
            }
            Action::Bytes(bytes) => self.write(shared, |out| out.extend_from_slice(bytes)),
            Action::UpdateSecret { secret } => {
                let new_secret = secret.clone().into_bytes();
                self.send(
                    shared,
                    None,
                    &Method::ConnectionUpdateSecret {
                        new_secret,
                        reason: "refresh",
                    },
                );
                return true;
            }
            _ => {
                if *action == Action::Recover {
                    self.forget_deliveries(shared, *channel);
                }
                let mut frame = Vec::new();
                request(&shared.naming, action, &mut |method| {
                    method.write(super::connection::number(*channel), &mut frame)
                });
                self.write(shared, |out| out.extend_from_slice(&frame));
                return !frame.is_empty();
            }
        }
        false
    }
}

/// The method for a statement that is one question with one answer.
fn request(naming: &Naming, action: &Action, send: &mut dyn FnMut(Method<'_>)) {
    let no_wait = false;
    match action {
        Action::Exchange(it) => send(Method::ExchangeDeclare {
            exchange: &naming.exchange(&it.name),
            kind: &it.kind,
            passive: it.passive,
            durable: it.durable,
            auto_delete: it.auto_delete,
            internal: it.internal,
            no_wait,
            arguments: naming.arguments(&it.arguments),
        }),
        Action::Queue(it) => send(Method::QueueDeclare {
            queue: &if it.server_named {
                String::new()
            } else {
                naming.queue(&it.name)
            },
            passive: it.passive,
            durable: it.durable,
            exclusive: it.exclusive,
            auto_delete: it.auto_delete,
            no_wait,
            arguments: naming.arguments(&it.arguments),
        }),
        Action::Bind(binding) => bind(naming, binding, true, send),
        Action::Unbind(binding) => bind(naming, binding, false, send),
        Action::Purge { queue } => send(Method::QueuePurge {
            queue: &naming.queue(queue),
            no_wait,
        }),
        &Action::Delete {
            kind: Kind::Queue,
            ref name,
            if_unused,
            if_empty,
        } => {
            send(Method::QueueDelete {
                queue: &naming.queue(name),
                if_unused,
                if_empty,
                no_wait,
            });
        }
        &Action::Delete {
            kind: Kind::Exchange,
            ref name,
            if_unused,
            ..
        } => {
            send(Method::ExchangeDelete {
                exchange: &naming.exchange(name),
                if_unused,
                no_wait,
            });
        }
        Action::Get {
            queue, auto_ack, ..
        } => send(Method::BasicGet {
            queue: &naming.queue(queue),
            no_ack: *auto_ack,
        }),
        Action::Recover => send(Method::BasicRecover { requeue: true }),
        &Action::Prefetch { count, global } => send(Method::BasicQos {
            prefetch_size: 0,
            prefetch_count: count,
            global,
        }),
        Action::Confirms => send(Method::ConfirmSelect { no_wait }),
        Action::Transaction => send(Method::TxSelect {}),
        Action::Commit => send(Method::TxCommit {}),
        Action::Rollback => send(Method::TxRollback {}),
        _ => {}
    }
}

fn bind(naming: &Naming, binding: &Binding, adds: bool, send: &mut dyn FnMut(Method<'_>)) {
    let (source, routing_key) = (
        &naming.exchange(&binding.source),
        &naming.key(&binding.source, &binding.key),
    );
    let (destination, queue) = (
        &naming.exchange(&binding.destination),
        &naming.queue(&binding.destination),
    );
    let (arguments, no_wait) = ((&binding.arguments).into(), false);
    send(match (binding.to_exchange, adds) {
        (true, true) => Method::ExchangeBind {
            destination,
            source,
            routing_key,
            no_wait,
            arguments,
        },
        (true, false) => Method::ExchangeUnbind {
            destination,
            source,
            routing_key,
            no_wait,
            arguments,
        },
        (false, true) => Method::QueueBind {
            queue,
            exchange: source,
            routing_key,
            no_wait,
            arguments,
        },
        (false, false) => Method::QueueUnbind {
            queue,
            exchange: source,
            routing_key,
            arguments,
        },
    });
}
