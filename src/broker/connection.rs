//! One connection's state, its clocks, and the ways in which it ends.

use std::fmt;

use super::Shared;
use super::channels::{Channel, Channels};
use super::output::Output;
use crate::engine::{
    Actor, ClientId, ClientInfo, ConnectionId, Millis, Name, Peer, QueueId, Refusal,
};
use crate::wire::{FRAME_MAX, Method, ReplyCode, write_heartbeat};

/// How long a client has from connecting until its vhost is open.
pub const HANDSHAKE_TIMEOUT: Millis = 10_000;
/// How long a closing connection has to answer, or to read what is left.
const CLOSE_TIMEOUT: Millis = 30_000;
/// A blocked client is not read from, so only a write can show that it has gone, and with it
/// perhaps the cause of the alarm.
const PROBE_INTERVAL: Millis = 500;

/// One line for the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectionNote {
    pub connection: ConnectionId,
    pub peer: String,
    pub user: Option<Name>,
    /// Something was refused or went wrong.
    pub is_problem: bool,
    pub text: String,
}

impl fmt::Display for ConnectionNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "connection {} from {}", self.connection.0, self.peer)?;
        if let Some(user) = &self.user {
            write!(f, ", user {user:?}")?;
        }
        // A client chooses parts of the text, and must not be able to forge a line.
        write!(f, ": {}", self.text.replace(char::is_control, "\u{fffd}"))
    }
}

#[derive(Clone, Debug)]
pub(super) enum Phase {
    AwaitingHeader,
    AwaitingLogin,
    AwaitingTune,
    AwaitingOpen,
    Open {
        client: ClientId,
        actor: Actor,
    },
    /// The broker has sent `connection.close`.
    Closing,
    Finished,
}

/// Why a connection's input is not being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pause {
    /// Its next frame is tried again after any disk completion or timeout.
    Retry,
    Queue(QueueId),
    Output,
}

#[derive(Clone, Debug)]
pub(super) struct Connection {
    pub id: ConnectionId,
    pub phase: Phase,
    pub info: ClientInfo,
    pub user: Option<Name>,
    pub channels: Channels,
    /// An incomplete frame or, while paused, everything that has not been handled.
    pub input: Vec<u8>,
    pub pause: Option<Pause>,
    pub wants_blocked: bool,
    pub told_blocked: bool,
    pub timer: Option<Millis>,
    /// When the handshake, or the close, must be over.
    pub deadline: Millis,
    pub last_received: Millis,
    pub last_sent: Millis,
}

impl Connection {
    pub fn new(id: ConnectionId, peer: Peer, now: Millis) -> Self {
        Self {
            id,
            phase: Phase::AwaitingHeader,
            info: ClientInfo {
                peer,
                frame_max: FRAME_MAX,
                ..ClientInfo::default()
            },
            user: None,
            channels: Channels::default(),
            input: Vec::new(),
            pause: None,
            wants_blocked: false,
            told_blocked: false,
            timer: None,
            deadline: now + HANDSHAKE_TIMEOUT,
            last_received: now,
            last_sent: now,
        }
    }
}

/// A connection at work.
pub(super) struct Session<'a> {
    pub connection: &'a mut Connection,
    pub shared: &'a mut Shared,
}

impl Session<'_> {
    pub fn output(&mut self) -> &mut Output {
        self.shared
            .outputs
            .touch(self.connection.id)
            .expect("a connection has an output")
    }

    pub fn send(&mut self, channel: u16, method: &Method<'_>) {
        method.write(channel, self.output().bytes());
    }

    pub fn note(&mut self, is_problem: bool, text: fmt::Arguments<'_>) {
        if let Some(notes) = &mut self.shared.notes {
            let Connection { id, info, user, .. } = &*self.connection;
            notes.push(ConnectionNote {
                connection: *id,
                peer: info.peer.remote.clone(),
                user: user.clone(),
                is_problem,
                text: text.to_string(),
            });
        }
    }

    /// Sends what the engine has to say so far, so that it comes before what follows.
    #[inline]
    pub fn flush(&mut self) {
        let Shared {
            engine, outputs, ..
        } = &mut *self.shared;
        engine.send_confirms(false);
        outputs.pass_on(engine.notices());
    }

    /// Sends heartbeats, ends what has timed out, and sets the timer for the next time.
    pub fn check_time(&mut self) {
        let now = self.shared.now;
        let heartbeat = Millis::from(self.connection.info.heartbeat_seconds) * 1000;
        let blocked = self.shared.alarm.is_some() && self.connection.pause == Some(Pause::Retry);
        let next = match self.connection.phase {
            Phase::Open { .. } if blocked => {
                self.connection.last_received = now;
                self.send_heartbeat_every(PROBE_INTERVAL)
            }
            Phase::Open { .. } if heartbeat == 0 => {
                return self
                    .shared
                    .timers
                    .disarm(&mut self.connection.timer, self.connection.id);
            }
            Phase::Open { .. } => {
                if self
                    .connection
                    .pause
                    .is_some_and(|pause| pause != Pause::Output)
                {
                    self.connection.last_received = now;
                }
                if now > self.connection.last_received + 2 * heartbeat + heartbeat / 2 {
                    self.hang_up(&format!(
                        "missed heartbeats from client, timeout: {}s",
                        heartbeat / 1000
                    ));
                    return self.shared.outputs.discard(self.connection.id);
                }
                self.send_heartbeat_every(heartbeat / 2)
            }
            _ if now < self.connection.deadline => self.connection.deadline,
            Phase::Closing | Phase::Finished => {
                self.connection.phase = Phase::Finished;
                return self.shared.outputs.discard(self.connection.id);
            }
            _ => return self.hang_up("the handshake timed out"),
        };
        self.shared
            .timers
            .arm(&mut self.connection.timer, next, self.connection.id);
    }

    /// Gives when the next is due.
    fn send_heartbeat_every(&mut self, interval: Millis) -> Millis {
        if self.shared.now >= self.connection.last_sent + interval {
            write_heartbeat(self.output().bytes());
            self.connection.last_sent = self.shared.now;
        }
        self.connection.last_sent + interval
    }

    /// Closes its part of the engine, and starts the clock on what is left.
    pub fn end(&mut self, phase: Phase, refusal: Option<Refusal>) {
        self.flush();
        self.shared.engine.close_client(self.connection.id, refusal);
        self.shared
            .engine
            .notices()
            .retain(|notice| !notice.is_for(self.connection.id));
        self.shared.engine.take_sync();
        self.connection.channels = Channels::default();
        self.connection.phase = phase;
        self.connection.deadline = self.shared.now + CLOSE_TIMEOUT;
        if self.connection.pause.take().is_some() {
            self.shared.paused.retain(|&id| id != self.connection.id);
            self.receive(&[]);
        }
        self.output();
        self.check_time();
    }

    /// Closes the socket without a word, as RabbitMQ does during the handshake.
    pub fn hang_up(&mut self, why: &str) {
        self.note(true, format_args!("{why}"));
        self.end(Phase::Finished, None);
    }

    pub fn lose_socket(&mut self) {
        if let Phase::Open { .. } = self.connection.phase {
            self.note(
                true,
                format_args!("the client closed the socket without closing the connection"),
            );
        }
        self.end(Phase::Finished, None);
        self.shared
            .timers
            .disarm(&mut self.connection.timer, self.connection.id);
    }

    /// Closes the connection with the reason, blaming the method with these ids.
    pub fn fail(&mut self, refusal: Refusal, (class_id, method_id): (u16, u16)) {
        match self.connection.phase {
            Phase::Closing | Phase::Finished => return,
            Phase::AwaitingHeader => return self.hang_up(&refusal.text),
            _ => {}
        }
        self.note(
            refusal.code != ReplyCode::ConnectionForced,
            format_args!("closed: {refusal}"),
        );
        self.flush();
        let (reply_code, reply_text) = (refusal.code.number(), &refusal.to_string());
        self.send(
            0,
            &Method::ConnectionClose {
                reply_code,
                reply_text,
                class_id,
                method_id,
            },
        );
        self.end(Phase::Closing, Some(refusal));
    }

    /// Closes the channel or the connection, as the code says.
    #[cold]
    pub fn refuse(&mut self, number: u16, refusal: Refusal, ids: (u16, u16)) {
        let id = self
            .connection
            .channels
            .get(number)
            .and_then(|channel| channel.id);
        let Some(id) = id.filter(|_| !refusal.code.closes_connection()) else {
            return self.fail(refusal, ids);
        };
        self.flush();
        self.shared.engine.close_channel(id, Some(refusal.clone()));
        self.send_channel_close(number, &refusal, ids);
    }

    pub fn send_channel_close(
        &mut self,
        number: u16,
        refusal: &Refusal,
        (class_id, method_id): (u16, u16),
    ) {
        let Some(channel) = self.connection.channels.get_mut(number) else {
            return;
        };
        *channel = Channel::default();
        self.flush();
        self.note(true, format_args!("channel {number} closed: {refusal}"));
        let (reply_code, reply_text) = (refusal.code.number(), &refusal.to_string());
        self.send(
            number,
            &Method::ChannelClose {
                reply_code,
                reply_text,
                class_id,
                method_id,
            },
        );
    }
}
