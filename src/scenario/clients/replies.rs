//! What a client makes of the broker's frames.

use std::rc::Rc;

use super::commands::{Command, Op};
use super::connection::{Awaited, Client, Held};
use super::shared::Shared;
use crate::scenario::entry::{HappeningKind, Parting, Seen};
use crate::scenario::language::{Action, Closes, YOU};
use crate::scenario::naming::GUEST;
use crate::wire::{self, ContentHeader, Frame, FrameKind, Method, ReplyCode, Table, WireError};

/// A message whose frames are still arriving.
#[derive(Clone, Debug, Default)]
pub(super) struct Incoming {
    method: Vec<u8>,
    properties: Vec<u8>,
    body: Vec<u8>,
    size: u64,
}

impl Client {
    pub fn receive(&mut self, shared: &mut Shared, bytes: &[u8]) {
        let Some(link) = &mut self.link else { return };
        let mut unread = std::mem::take(&mut link.unread);
        unread.extend_from_slice(bytes);
        // The broker is never silent for longer than a heartbeat, so answering it needs no timer.
        if link.open
            && self
                .login
                .as_ref()
                .is_some_and(|login| login.heartbeat_ms.is_some_and(|ms| ms > 0))
        {
            self.write(shared, wire::write_heartbeat);
        }
        match self.read_frames(shared, &unread) {
            Ok(used) => {
                if let Some(link) = &mut self.link {
                    unread.drain(..used);
                    link.unread = if unread.is_empty() {
                        Vec::new()
                    } else {
                        unread
                    };
                }
            }
            Err(error) => {
                self.tell(
                    shared,
                    None,
                    &self.name,
                    HappeningKind::Problem(format!(
                        "the broker's answer is not AMQP 0-9-1: {error}"
                    )),
                );
                self.hang_up(shared, Parting::Lost);
            }
        }
        shared.runnable.insert(self.index);
    }

    fn read_frames(&mut self, shared: &mut Shared, bytes: &[u8]) -> Result<usize, WireError> {
        // A header frame is never split, so it may pass the agreed frame size.
        const LARGEST_FRAME: usize = 16 << 20;
        let mut used = 0;
        while self.link.is_some() {
            let Some(frame) = Frame::parse(&bytes[used..], LARGEST_FRAME)? else {
                break;
            };
            used += frame.wire_len();
            match (frame.kind, usize::from(frame.channel).checked_sub(1)) {
                (FrameKind::Method, None) => {
                    self.on_connection(shared, Method::decode(frame.payload)?)
                }
                (_, Some(channel)) if channel < self.channels.len() => {
                    self.on_frame(shared, channel, frame)?
                }
                _ => {}
            }
        }
        Ok(used)
    }

    fn on_frame(
        &mut self,
        shared: &mut Shared,
        channel: usize,
        frame: Frame<'_>,
    ) -> Result<(), WireError> {
        let slot = &mut self.channels[channel].incoming;
        match (frame.kind, slot.as_mut()) {
            (FrameKind::Method, _) => {
                let method = Method::decode(frame.payload)?;
                if method.has_content() {
                    *slot = Some(Incoming {
                        method: frame.payload.to_vec(),
                        ..Incoming::default()
                    });
                } else {
                    self.on_channel(shared, channel, &method);
                }
                return Ok(());
            }
            (FrameKind::Header, Some(incoming)) => {
                let header = ContentHeader::decode(frame.payload)?;
                (incoming.size, incoming.properties) =
                    (header.body_size, header.properties.to_vec());
            }
            (FrameKind::Body, Some(incoming)) => incoming.body.extend_from_slice(frame.payload),
            _ => return Ok(()),
        }
        match slot.take_if(|incoming| incoming.body.len() as u64 >= incoming.size) {
            Some(incoming) => self.on_content(shared, channel, &incoming),
            None => Ok(()),
        }
    }

    fn on_connection(&mut self, shared: &mut Shared, method: Method<'_>) {
        let login = self.login.clone().unwrap_or_default();
        match method {
            Method::ConnectionStart { .. } => {
                let known = |user: &String| shared.passwords.get(user).cloned();
                let user = login.user.clone().unwrap_or_else(|| GUEST.to_owned());
                let password = login
                    .password
                    .clone()
                    .or_else(|| known(&user))
                    .unwrap_or_else(|| shared.naming.password.clone());
                let mechanism = login.mechanism.as_deref().unwrap_or("PLAIN");
                let response = credentials(mechanism, &shared.naming.user(&user), &password);
                let client_properties = introduction(&self.name);
                self.send(
                    shared,
                    None,
                    &Method::ConnectionStartOk {
                        client_properties,
                        mechanism,
                        response,
                        locale: "en_US",
                    },
                );
            }
            Method::ConnectionTune {
                channel_max,
                frame_max,
                ..
            } => {
                let frame_max = login.frame_max.unwrap_or(if frame_max == 0 {
                    131_072
                } else {
                    frame_max.max(64)
                });
                let heartbeat = (login.heartbeat_ms.unwrap_or(0) / 1000) as u16;
                let channel_max = login.channel_max.unwrap_or(channel_max);
                self.link
                    .iter_mut()
                    .for_each(|link| link.frame_max = frame_max as usize);
                self.send(
                    shared,
                    None,
                    &Method::ConnectionTuneOk {
                        channel_max,
                        frame_max,
                        heartbeat,
                    },
                );
                let vhost = &shared.naming.vhost(&self.vhost);
                self.send(
                    shared,
                    None,
                    &Method::ConnectionOpen {
                        vhost,
                        capabilities: "",
                        insist: false,
                    },
                );
            }
            Method::ConnectionOpenOk {} => {
                self.answered();
                self.link.iter_mut().for_each(|link| link.open = true);
                self.tell(shared, None, &self.name, HappeningKind::Connected);
            }
            Method::ConnectionUpdateSecretOk {} => drop(self.answered()),
            Method::ConnectionCloseOk {} => self.hang_up(shared, Parting::Closed),
            Method::ConnectionClose {
                reply_code,
                reply_text,
                ..
            } => {
                self.send(shared, None, &Method::ConnectionCloseOk {});
                // Neither a restart nor `you` deleting your own vhost is a refusal to be expected.
                let by_the_way = reply_text.contains("shutdown")
                    || self.name == super::own_name(&self.vhost, YOU);
                if reply_code == ReplyCode::ConnectionForced.number() && by_the_way {
                    return self.hang_up(shared, Parting::Lost);
                }
                let actor = self
                    .answered()
                    .map_or_else(|| self.name.clone(), |command| command.actor);
                let text = shared.naming.inward(reply_text);
                self.tell(
                    shared,
                    None,
                    &actor,
                    HappeningKind::Refused {
                        code: reply_code,
                        text,
                        closes: Closes::Connection,
                    },
                );
                self.hang_up(shared, Parting::Refused);
            }
            _ => {}
        }
    }

    /// Ends the wait for an answer, and says what was asked.
    fn answered(&mut self) -> Option<Command> {
        match self.link.as_mut()?.awaited.take()? {
            Awaited::Answer(command) => Some(command),
            Awaited::Opening => None,
        }
    }

    fn on_channel(&mut self, shared: &mut Shared, channel: usize, method: &Method<'_>) {
        match *method {
            Method::BasicAck {
                delivery_tag,
                multiple,
            } => self.on_confirm(shared, channel, delivery_tag, multiple, true),
            Method::BasicNack {
                delivery_tag,
                multiple,
                ..
            } => self.on_confirm(shared, channel, delivery_tag, multiple, false),
            Method::BasicCancel { consumer_tag, .. } => {
                self.on_cancel(shared, channel, consumer_tag)
            }
            Method::ChannelClose {
                reply_code,
                reply_text,
                ..
            } => self.on_refusal(shared, channel, reply_code, reply_text),
            Method::ChannelOpenOk {} => {
                self.answered();
                self.channels[channel].open = true;
                self.channels[channel].refusal = None;
                self.restore_modes(channel);
            }
            _ => {
                self.channels[channel].unanswered = false;
                if let Some(command) = self.answered() {
                    self.on_answer(shared, &command, method);
                }
            }
        }
    }

    fn on_refusal(&mut self, shared: &mut Shared, channel: usize, code: u16, text: &str) {
        self.send(shared, Some(channel), &Method::ChannelCloseOk {});
        // When two closes cross, the answer to ours is still to come.
        let ends_the_wait = |awaited: &mut Awaited| match awaited {
            Awaited::Answer(Command {
                op: Op::CloseChannel,
                ..
            })
            | Awaited::Opening => false,
            Awaited::Answer(it) => it.channel == channel && it.op.needs_channel(),
        };
        let actor = match self
            .link
            .as_mut()
            .and_then(|link| link.awaited.take_if(ends_the_wait))
        {
            Some(Awaited::Answer(command)) => command.actor,
            _ => self.name.clone(),
        };
        let text = shared.naming.inward(text);
        self.tell(
            shared,
            Some(channel),
            &actor,
            HappeningKind::Refused {
                code,
                text: text.clone(),
                closes: Closes::Channel,
            },
        );
        self.channel_ended(shared, channel, Some((code, text)), true);
    }

    fn on_answer(&mut self, shared: &mut Shared, command: &Command, method: &Method<'_>) {
        let Command {
            channel: index,
            actor,
            op,
        } = command;
        let action = if let Op::Act { action, .. } = op {
            Some(&**action)
        } else {
            None
        };
        let channel = &mut self.channels[*index];
        let kind = match (method, action) {
            (
                &Method::QueueDeclareOk {
                    queue,
                    message_count,
                    consumer_count,
                },
                Some(Action::Queue(asked)),
            ) => {
                if asked.server_named {
                    shared.naming.add_label(&asked.name, queue);
                } else if asked.name.is_empty() && !asked.passive {
                    // It has no label, but a run on a real broker must still delete it.
                    shared.naming.add_label(queue, queue);
                }
                HappeningKind::Declared {
                    queue: asked.name.clone(),
                    ready: message_count.into(),
                    consumers: consumer_count.into(),
                }
            }
            (Method::BasicGetEmpty {}, Some(Action::Get { queue, .. })) => {
                HappeningKind::GotNothing {
                    queue: queue.as_str().into(),
                }
            }
            (Method::TxCommitOk {}, _) => {
                let ended = channel.end_transaction();
                ended
                    .published
                    .iter()
                    .for_each(|message| shared.record.ledger.trusted(message, 1));
                HappeningKind::Committed
            }
            (Method::TxRollbackOk {}, _) => {
                let ended = channel.end_transaction();
                for held in ended.settled.into_iter().rev() {
                    channel.unacked.insert(held.tag, held);
                }
                HappeningKind::RolledBack
            }
            (Method::TxSelectOk {}, _) => {
                return channel.transaction = Some(channel.transaction.take().unwrap_or_default());
            }
            (Method::ConfirmSelectOk {}, _) => {
                return channel.sequence = channel.sequence.or(Some(0));
            }
            (Method::ChannelCloseOk {}, _) => {
                return self.channel_ended(shared, *index, None, false);
            }
            _ => return,
        };
        self.tell(shared, Some(*index), actor, kind);
    }

    fn on_content(
        &mut self,
        shared: &mut Shared,
        channel: usize,
        incoming: &Incoming,
    ) -> Result<(), WireError> {
        let seen = |exchange, key, redelivered| {
            let message = Seen {
                redelivered,
                ..Seen::from_wire(exchange, key, &incoming.properties, &incoming.body)
            };
            Rc::new(shared.naming.inward_message(message))
        };
        match Method::decode(&incoming.method)? {
            Method::BasicDeliver {
                consumer_tag,
                delivery_tag,
                redelivered,
                exchange,
                routing_key,
            } => {
                let message = seen(exchange, routing_key, redelivered);
                self.on_delivery(
                    shared,
                    channel,
                    &String::from_utf8_lossy(consumer_tag),
                    delivery_tag,
                    message,
                );
            }
            Method::BasicGetOk {
                delivery_tag,
                redelivered,
                exchange,
                routing_key,
                ..
            } => {
                let message = seen(exchange, routing_key, redelivered);
                if let Some(Command {
                    actor,
                    op: Op::Act { action, .. },
                    ..
                }) = self.answered()
                    && let Action::Get {
                        queue, auto_ack, ..
                    } = &*action
                {
                    let held = Held {
                        tag: delivery_tag,
                        actor,
                        queue: queue.as_str().into(),
                        message,
                        finished: false,
                    };
                    self.hold(shared, channel, &held, *auto_ack);
                    if *auto_ack {
                        self.finished(shared, channel, &held);
                    }
                }
            }
            Method::BasicReturn {
                reply_code,
                reply_text,
                exchange,
                routing_key,
            } => {
                let message = seen(exchange, routing_key, false);
                shared.record.ledger.trusted(&message, -1);
                let actor = self.channels[channel]
                    .last_publisher
                    .as_ref()
                    .unwrap_or(&self.name);
                self.tell(
                    shared,
                    Some(channel),
                    actor,
                    HappeningKind::Returned {
                        message,
                        code: reply_code,
                        text: reply_text.to_owned(),
                    },
                );
            }
            _ => {}
        }
        Ok(())
    }
}

fn credentials(mechanism: &str, user: &str, password: &str) -> Vec<u8> {
    match mechanism {
        "AMQPLAIN" => {
            Table::from_iter([("LOGIN", user.into()), ("PASSWORD", password.into())]).to_bytes()
        }
        _ => format!("\0{user}\0{password}").into_bytes(),
    }
}

fn introduction(name: &str) -> Table {
    let capabilities = [
        "publisher_confirms",
        "basic.nack",
        "consumer_cancel_notify",
        "authentication_failure_close",
    ];
    let capabilities = capabilities
        .into_iter()
        .map(|name| (name, true.into()))
        .collect();
    Table::from_iter([
        ("product", "Warren scenario".into()),
        ("connection_name", name.into()),
        ("capabilities", wire::Value::Table(capabilities)),
    ])
}
