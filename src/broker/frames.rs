//! Cuts input into frames, assembles published messages, and pauses when it must.

use super::channels::{Channel, Content};
use super::connection::{Pause, Phase, Session};
use crate::engine::{ChannelId, Holdup, Refusal, Verdict};
use crate::wire::{
    BASIC_CLASS, ContentHeader, FRAME_OVERHEAD, Frame, FrameKind, Method, PROTOCOL_HEADER,
    ReplyCode, WireError,
};

const PUBLISH: (u16, u16) = (BASIC_CLASS, 40);
const CLOSE: (u16, u16) = (10, 50);
const NO_METHOD: (u16, u16) = (0, 0);
/// An idle connection keeps an input buffer only up to this size.
const OWN_BUFFER_BYTES: usize = 4 << 10;

pub(super) enum Handled {
    Yes,
    /// It was handled, but the next one must wait.
    AndPause(Pause),
    NotYet,
}

fn unexpected(text: impl Into<String>) -> Refusal {
    Refusal::new(ReplyCode::UnexpectedFrame, text)
}

fn blamed(payload: &[u8]) -> (u16, u16) {
    match *payload {
        [a, b, c, d, ..] => (u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d])),
        _ => NO_METHOD,
    }
}

impl Session<'_> {
    pub fn receive(&mut self, mut bytes: &[u8]) {
        self.connection.last_received = self.shared.now;
        let mut input = std::mem::take(&mut self.connection.input);
        // Only what completes the frame in hand is copied; the rest is read where it is.
        while !input.is_empty() && self.connection.pause.is_none() {
            let missing = Frame::wire_len_of(&input)
                .unwrap_or(FRAME_OVERHEAD)
                .saturating_sub(input.len());
            let missing = if let Phase::AwaitingHeader = self.connection.phase {
                bytes.len()
            } else {
                missing
            };
            let (first, rest) = bytes.split_at(missing.min(bytes.len()));
            input.extend_from_slice(first);
            bytes = rest;
            input.drain(..self.handle_frames(&input));
            if bytes.is_empty() {
                break;
            }
        }
        if input.is_empty() && self.connection.pause.is_none() {
            bytes = &bytes[self.handle_frames(bytes)..];
        }
        input.extend_from_slice(bytes);
        if input.is_empty() && input.capacity() > OWN_BUFFER_BYTES {
            input = Vec::new();
        }
        self.connection.input = input;
    }

    /// The caller has taken the connection off the list of paused ones.
    pub fn resume(&mut self) {
        let id = self.connection.id;
        match self.connection.pause {
            None => return,
            Some(Pause::Queue(queue)) if self.shared.engine.is_stalled(queue) => {
                return self.shared.paused.push_back(id);
            }
            Some(Pause::Output) if self.shared.outputs.is_backed_up(id) => {
                return self.shared.paused.push_back(id);
            }
            Some(_) if self.shared.engine.is_busy_for(id) => {
                return self.shared.paused.push_back(id);
            }
            Some(_) => self.connection.pause = None,
        }
        self.receive(&[]);
        if self.connection.pause.is_none() {
            self.output();
        }
    }

    fn pause(&mut self, pause: Pause) {
        self.connection.pause = Some(pause);
        self.shared.paused.push_back(self.connection.id);
        self.shared.resume_now |= self.shared.engine.is_tired();
        if self.shared.alarm.is_some() {
            self.check_time();
        }
    }

    /// Gives how many bytes it has used.
    fn handle_frames(&mut self, bytes: &[u8]) -> usize {
        let mut used = 0;
        if let Phase::AwaitingHeader = self.connection.phase {
            let Some(header) = bytes.get(..PROTOCOL_HEADER.len()) else {
                return 0;
            };
            self.greet(header);
            used = header.len();
        }
        loop {
            if let Phase::Finished = self.connection.phase {
                return bytes.len();
            }
            let frame = match Frame::parse(&bytes[used..], self.connection.info.frame_max as usize)
            {
                Ok(Some(frame)) => frame,
                Ok(None) => return used,
                Err(error) => {
                    self.lose_framing(error, bytes[used]);
                    continue;
                }
            };
            let handled = self.handle_frame(frame);
            self.shared.engine.run();
            if !self.shared.engine.notices().is_empty() {
                self.shared.outputs.pass_on(self.shared.engine.notices());
            }
            let pause = match handled {
                Handled::NotYet => {
                    self.pause(Pause::Retry);
                    return used;
                }
                Handled::AndPause(pause) => Some(pause),
                Handled::Yes => None,
            };
            used += frame.wire_len();
            let tired = self.shared.engine.is_tired()
                && matches!(self.connection.phase, Phase::Open { .. });
            if let Some(pause) = pause.or(tired.then_some(Pause::Retry)) {
                self.pause(pause);
                return used;
            }
        }
    }

    /// There is no telling where the next frame starts, so no `close-ok` can be waited for.
    #[cold]
    fn lose_framing(&mut self, error: WireError, kind: u8) {
        let error = match error {
            // Like RabbitMQ, it names the limit that was agreed, and lets a frame be 8 bytes over.
            WireError::FrameTooLarge { size, max } => WireError::FrameTooLarge {
                size,
                max: max - FRAME_OVERHEAD,
            },
            other => other,
        };
        self.fail(
            Refusal::new(ReplyCode::FrameError, format!("type {kind}: {error}")),
            NO_METHOD,
        );
        self.end(Phase::Finished, None);
    }

    #[inline(always)]
    fn handle_frame(&mut self, frame: Frame<'_>) -> Handled {
        let shared = &mut *self.shared;
        let Some(channel @ &mut Channel { id: Some(id), .. }) =
            self.connection.channels.get_mut(frame.channel)
        else {
            if self.is_too_soon_to_close(frame) {
                return Handled::NotYet;
            }
            self.handle_stray_frame(frame);
            return Handled::Yes;
        };
        let complete = match (frame.kind, channel.content) {
            (FrameKind::Method, Content::None) => match Method::decode(frame.payload) {
                Ok(Method::BasicPublish {
                    exchange,
                    routing_key,
                    mandatory,
                    immediate: false,
                }) => {
                    if shared.alarm.is_some() || shared.engine.store().is_congested() {
                        return self.block();
                    }
                    channel.draft = std::mem::take(&mut shared.spare_draft);
                    channel.draft.start(exchange, routing_key);
                    (channel.content, channel.mandatory) = (Content::AwaitingHeader, mandatory);
                    Ok(false)
                }
                Ok(Method::BasicAck {
                    delivery_tag,
                    multiple,
                }) => shared
                    .engine
                    .answer(id, delivery_tag, multiple, Verdict::Ack)
                    .map(|()| false),
                Ok(method) => return self.on_channel_method(frame.channel, id, method),
                Err(error) => {
                    self.fail_to_decode(error, frame.payload);
                    Ok(false)
                }
            },
            (FrameKind::Header, Content::AwaitingHeader) => {
                match ContentHeader::decode(frame.payload) {
                    Ok(ContentHeader {
                        class_id: BASIC_CLASS,
                        body_size,
                        properties,
                    }) => {
                        channel.draft.add_properties(properties);
                        channel.content = Content::AwaitingBody {
                            remaining: body_size,
                        };
                        shared
                            .engine
                            .check_message_size(body_size)
                            .map(|()| body_size == 0)
                    }
                    Ok(ContentHeader { class_id, .. }) => Err(unexpected(format!(
                        "expected content header for class 60, got one for class {class_id} instead"
                    ))),
                    Err(error) => Err(Refusal::new(
                        ReplyCode::FrameError,
                        format!("malformed content header: {error}"),
                    )),
                }
            }
            (FrameKind::Body, Content::AwaitingBody { remaining }) => {
                match remaining.checked_sub(frame.payload.len() as u64) {
                    // Many half-sent messages must not be able to outgrow the memory limit.
                    // One at a time may go on, or they could wait for each other for ever.
                    Some(1..)
                        if shared.alarm.is_some() && {
                            let this = (self.connection.id, frame.channel);
                            *shared.finishing.get_or_insert(this) != this
                        } =>
                    {
                        return self.block();
                    }
                    Some(remaining) => {
                        channel.draft.add_body(frame.payload);
                        channel.content = Content::AwaitingBody { remaining };
                        Ok(remaining == 0)
                    }
                    None => Err(unexpected(
                        "the body is longer than its content header said",
                    )),
                }
            }
            (_, Content::AwaitingHeader) => Err(unexpected(
                "expected content header for class 60, got non content header frame instead",
            )),
            (_, Content::AwaitingBody { .. }) => Err(unexpected(
                "expected content body, got non content body frame instead",
            )),
            (_, Content::None) => {
                self.fail(
                    unexpected("expected method frame, got non method frame instead"),
                    NO_METHOD,
                );
                Ok(false)
            }
        };
        let outcome = match complete {
            Ok(false) => return Handled::Yes,
            Ok(true) => self.publish(frame.channel, id),
            Err(refusal) => Err(refusal),
        };
        outcome.unwrap_or_else(|refusal| {
            let amid_content = |channel: &Channel| !matches!(channel.content, Content::None);
            let publishing = frame.kind != FrameKind::Method
                || self
                    .connection
                    .channels
                    .get(frame.channel)
                    .is_some_and(amid_content);
            self.refuse(
                frame.channel,
                refusal,
                if publishing {
                    PUBLISH
                } else {
                    blamed(frame.payload)
                },
            );
            Handled::Yes
        })
    }

    #[inline]
    fn publish(&mut self, number: u16, id: ChannelId) -> Result<Handled, Refusal> {
        let channel = self
            .connection
            .channels
            .get_mut(number)
            .expect("its content has just been completed");
        channel.content = Content::None;
        let mandatory = channel.mandatory;
        let outcome = self
            .shared
            .engine
            .publish(id, &mut channel.draft, mandatory);
        self.shared.spare_draft = std::mem::take(&mut channel.draft);
        Ok(match outcome? {
            Some(Holdup::Queue(queue)) => Handled::AndPause(Pause::Queue(queue)),
            Some(Holdup::Shipment) => Handled::AndPause(Pause::Retry),
            None if mandatory => self.pause_if_backed_up(),
            None => Handled::Yes,
        })
    }

    pub fn pause_if_backed_up(&self) -> Handled {
        if self.shared.outputs.is_backed_up(self.connection.id) {
            Handled::AndPause(Pause::Output)
        } else {
            Handled::Yes
        }
    }

    /// A publisher waits out a busy disk in silence, and is told of an alarm.
    #[cold]
    fn block(&mut self) -> Handled {
        if let Some(reason) = self
            .shared
            .alarm
            .filter(|_| self.connection.wants_blocked && !self.connection.told_blocked)
        {
            self.connection.told_blocked = true;
            self.send(0, &Method::ConnectionBlocked { reason });
        }
        Handled::NotYet
    }

    #[cold]
    fn fail_to_decode(&mut self, error: WireError, payload: &[u8]) {
        let (text, ids) = match error {
            WireError::NotUtf8 => (error.to_string(), NO_METHOD),
            _ => (format!("cannot decode: {error}"), blamed(payload)),
        };
        self.fail(Refusal::new(ReplyCode::FrameError, text), ids);
    }

    /// A client that has had its `close-ok` must find its consumers gone.
    fn is_too_soon_to_close(&mut self, frame: Frame<'_>) -> bool {
        (frame.channel, frame.kind, blamed(frame.payload)) == (0, FrameKind::Method, CLOSE)
            && (self.shared.engine.shed_consumers_of(self.connection.id)).is_err()
    }

    /// A frame on channel 0, or on a channel that is not open.
    fn handle_stray_frame(&mut self, frame: Frame<'_>) {
        let number = frame.channel;
        let method = match frame.kind {
            FrameKind::Heartbeat if number == 0 => return,
            FrameKind::Method => match Method::decode(frame.payload) {
                Ok(method) => Some(method),
                Err(error) => return self.fail_to_decode(error, frame.payload),
            },
            _ => None,
        };
        let closing = self.connection.channels.get(number).is_some();
        match (method, &self.connection.phase) {
            (Some(method), _) if number == 0 => self.on_connection_method(method),
            (Some(Method::ChannelCloseOk {}), _) if closing => {
                self.connection.channels.remove(number)
            }
            // Both sides closed it at once. The client's close-ok is still to come.
            (Some(Method::ChannelClose { .. }), _) if closing => {
                self.send(number, &Method::ChannelCloseOk {})
            }
            (_, Phase::Open { .. }) if closing => {}
            (Some(method), &Phase::Open { client, .. }) => {
                self.on_unopened_channel(client, number, &method)
            }
            (None, _) if number == 0 => self.fail(
                unexpected(format!("type {} on channel 0", frame.kind as u8)),
                NO_METHOD,
            ),
            _ => self.fail(
                unexpected("expected method frame, got non method frame instead"),
                NO_METHOD,
            ),
        }
    }
}
