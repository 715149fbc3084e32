//! Connections and channels: joins the wire and the engine behind one face that does no I/O.
//!
//! Inputs are the `handle_*` calls and outputs the `poll_*` calls. Any number of inputs may be fed
//! before the outputs are collected.

mod channels;
mod connection;
mod frames;
mod handshake;
mod methods;
mod output;

use std::collections::VecDeque;

use foldhash::HashMap;

pub use crate::engine::Config;
use crate::engine::{
    ConnectionId, Draft, DroppedDeadLetters, Engine, Event, Flood, Millis, Now, Peer, Refusal,
    Timers, Watch,
};
use crate::store::{Disk, DiskCompletion, DiskRequest, StoreError};
use crate::wire::{Method, ReplyCode};
use channels::Content;
use connection::{Connection, Pause, Phase, Session};
pub use connection::{ConnectionNote, HANDSHAKE_TIMEOUT};
use output::Outputs;

/// What all connections together may hold of undelivered deliveries, roughly, and each one's share.
const OUTPUT_BYTES: usize = 4 << 20;
const OUTPUT_BYTES_EACH: std::ops::RangeInclusive<usize> = (16 << 10)..=(512 << 10);

/// Shortages that only the broker's host can see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shortage {
    pub memory: bool,
    pub disk: bool,
}

/// What connections share.
#[derive(Clone, Debug)]
struct Shared {
    engine: Engine,
    outputs: Outputs,
    timers: Timers<ConnectionId>,
    now: Millis,
    /// Connections with input that they could not go on with.
    paused: VecDeque<ConnectionId>,
    /// One of them can go on at once.
    resume_now: bool,
    alarm: Option<&'static str>,
    /// The channel that may finish its message in spite of the alarm.
    finishing: Option<(ConnectionId, u16)>,
    spare_draft: Draft,
    notes: Option<Vec<ConnectionNote>>,
}

/// A whole broker, with no socket, file, clock or thread of its own.
#[derive(Clone, Debug)]
pub struct Broker {
    shared: Shared,
    connections: HashMap<ConnectionId, Connection>,
    shortage: Shortage,
    stopping: bool,
}

impl Broker {
    /// Recovers whatever the disk holds. Only here is the disk used directly.
    pub fn open(config: Config, now: Now, disk: &mut dyn Disk) -> Result<Self, StoreError> {
        let shared = Shared {
            engine: Engine::open(config, now, disk)?,
            outputs: Outputs::default(),
            timers: Timers::default(),
            now: now.monotonic,
            paused: VecDeque::new(),
            resume_now: false,
            alarm: None,
            finishing: None,
            spare_draft: Draft::default(),
            notes: None,
        };
        Ok(Self {
            shared,
            connections: HashMap::default(),
            shortage: Shortage::default(),
            stopping: false,
        })
    }

    /// For looking; [`Self::administer`] is for changing.
    pub fn engine(&self) -> &Engine {
        &self.shared.engine
    }

    /// Works on the engine directly. Before reporting a durable change as done, take
    /// [`Engine::take_sync`] inside `work` and wait for [`Engine::is_synced`].
    pub fn administer<T>(&mut self, now: Now, work: impl FnOnce(&mut Engine) -> T) -> T {
        self.turn(now, |broker| work(&mut broker.shared.engine))
    }

    /// Sets how much [`Self::take_events`] gives from now on.
    pub fn watch(&mut self, watch: Watch) {
        self.shared.engine.watch(watch);
    }

    /// What has been reported since the last call.
    pub fn take_events(&mut self) -> Vec<Event> {
        self.shared.engine.take_events()
    }

    /// What a log should say about connections. None are kept until this is first called.
    pub fn take_notes(&mut self) -> Vec<ConnectionNote> {
        self.shared.notes.replace(Vec::new()).unwrap_or_default()
    }

    /// What has been dropped since this last gave something.
    pub fn take_dropped_dead_letters(&mut self) -> Option<DroppedDeadLetters> {
        self.shared.engine.take_dropped_dead_letters()
    }

    /// A socket has been accepted.
    pub fn connect(&mut self, now: Now, peer: Peer) -> ConnectionId {
        self.turn(now, |broker| {
            let id = broker.shared.engine.new_connection_id();
            broker.shared.outputs.open(id);
            broker
                .connections
                .insert(id, Connection::new(id, peer, broker.shared.now));
            let stopping = broker.stopping;
            broker.with_session(id, |session| {
                if stopping {
                    session.hang_up("the broker is stopping")
                } else {
                    session.check_time()
                }
            });
            id
        })
    }

    /// Takes all the bytes, and keeps those that it cannot use yet.
    pub fn handle_bytes(&mut self, now: Now, from: ConnectionId, bytes: &[u8]) {
        self.turn(now, |broker| {
            broker.with_session(from, |session| session.receive(bytes))
        });
    }

    /// The socket is gone, whichever side closed it. This is the last call for its id.
    pub fn handle_disconnect(&mut self, now: Now, id: ConnectionId) {
        self.turn(now, |broker| {
            broker.with_session(id, |session| session.lose_socket());
            broker.connections.remove(&id);
            broker.shared.outputs.close(id);
        });
    }

    /// Call once [`Self::poll_timeout`] is due. Long jobs go on here.
    pub fn handle_timeout(&mut self, now: Now) {
        self.turn(now, |broker| {
            broker.shared.engine.handle_timeout();
            broker.flush();
            while let Some(id) = broker.shared.timers.pop_due(broker.shared.now) {
                broker.with_session(id, |session| {
                    session.connection.timer = None;
                    session.check_time();
                });
            }
            broker.resume_paused();
        });
    }

    /// A request from [`Self::poll_disk`] is done.
    pub fn handle_disk(&mut self, now: Now, done: DiskCompletion) {
        self.turn(now, |broker| {
            let Shared {
                engine, outputs, ..
            } = &mut broker.shared;
            engine.handle_disk(done);
            engine.send_confirms(true);
            outputs.release(|ticket| engine.is_synced(ticket));
            if let Some(error) = broker.failure().map(StoreError::to_string) {
                broker.stop(&Refusal::new(ReplyCode::InternalError, error));
            }
            broker.flush();
            broker.update_alarm();
            broker.resume_paused();
        });
    }

    /// Blocks publishers for as long as something is short.
    pub fn set_shortage(&mut self, now: Now, shortage: Shortage) {
        self.turn(now, |broker| {
            broker.shortage = shortage;
            broker.shared.engine.set_disk_low(shortage.disk);
            broker.update_alarm();
        });
    }

    /// When [`Self::handle_timeout`] is next due. It may be due already.
    pub fn poll_timeout(&self) -> Option<Millis> {
        let Shared {
            engine,
            timers,
            now,
            resume_now,
            ..
        } = &self.shared;
        [
            engine.next_timeout(),
            timers.next(),
            resume_now.then_some(*now),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Work for the disk. Each request is answered once, by [`Self::handle_disk`].
    pub fn poll_disk(&mut self) -> Option<DiskRequest> {
        let request = self.shared.engine.poll_disk()?;
        // Handing over a block makes room for the next.
        self.shared.resume_now |=
            !self.shared.paused.is_empty() && matches!(request, DiskRequest::Change { .. });
        Some(request)
    }

    /// A connection that has new output, has finished, or wants bytes again.
    pub fn poll_writable(&mut self) -> Option<ConnectionId> {
        self.shared.outputs.next_writable()
    }

    /// Whether many connections have a little new output each.
    pub fn is_output_scattered(&self) -> bool {
        self.shared.outputs.is_scattered()
    }

    /// What may be sent now. Report how much was with [`Self::consume_output`].
    pub fn output(&self, id: ConnectionId) -> &[u8] {
        self.shared.outputs.sendable(id)
    }

    /// Says that the first `count` bytes of the output were sent, which may make room for more.
    pub fn consume_output(&mut self, now: Now, id: ConnectionId, count: usize) {
        self.turn(now, |broker| {
            let Shared {
                engine,
                outputs,
                now,
                resume_now,
                ..
            } = &mut broker.shared;
            let (Some(connection), Some(left)) =
                (broker.connections.get_mut(&id), outputs.consume(id, count))
            else {
                return;
            };
            connection.last_sent = *now;
            *resume_now |= connection.pause == Some(Pause::Output);
            if let Phase::Open { client, .. } = connection.phase {
                let share = OUTPUT_BYTES / engine.consumer_count().max(1);
                let share = share.clamp(*OUTPUT_BYTES_EACH.start(), *OUTPUT_BYTES_EACH.end());
                engine.set_room(client, share as i64 - left as i64);
            }
        });
    }

    /// Whether its output has all been sent and its socket should now be closed.
    pub fn is_finished(&self, id: ConnectionId) -> bool {
        let finished = |connection: &Connection| matches!(connection.phase, Phase::Finished);
        self.connections.get(&id).is_none_or(finished) && self.shared.outputs.is_empty(id)
    }

    /// While this is false, more input would only pile up.
    pub fn wants_bytes(&self, id: ConnectionId) -> bool {
        self.connections
            .get(&id)
            .is_some_and(|connection| connection.pause.is_none())
    }

    /// Why publishers are blocked, if they are.
    pub fn alarm(&self) -> Option<&'static str> {
        self.shared.alarm
    }

    /// Whether its input waits for what may never come: an alarm to lift, or its output to be read.
    pub fn is_blocked(&self, id: ConnectionId) -> bool {
        let pause = self
            .connections
            .get(&id)
            .and_then(|connection| connection.pause);
        pause.is_some_and(|pause| pause == Pause::Output || self.alarm().is_some())
    }

    /// Call straight after [`Self::handle_bytes`]. While [`Engine::is_flooded`], it pays to leave that
    /// connection unread for a moment.
    pub fn take_flood(&mut self, publisher: ConnectionId) -> Option<Flood> {
        self.shared.engine.take_flood(publisher)
    }

    /// Closes every connection and the store. Keep serving the disk until [`Self::is_stopped`].
    pub fn shut_down(&mut self, now: Now) {
        let text = "broker forced connection closure with reason 'shutdown'";
        self.turn(now, |broker| {
            broker.stop(&Refusal::new(ReplyCode::ConnectionForced, text))
        });
    }

    /// The last checkpoint is written, or the disk has failed.
    pub fn is_stopped(&self) -> bool {
        self.engine().store().is_closed() || self.failure().is_some()
    }

    /// Why the broker has stopped by itself.
    pub fn failure(&self) -> Option<&StoreError> {
        self.engine().store().failure()
    }

    #[inline]
    fn turn<T>(&mut self, now: Now, work: impl FnOnce(&mut Self) -> T) -> T {
        self.shared.now = self.shared.now.max(now.monotonic);
        self.shared.engine.begin_turn(now);
        let result = work(self);
        self.flush();
        self.shared.engine.take_sync();
        self.shared.engine.end_turn();
        result
    }

    /// Settles the queues, and passes on what the engine has to say.
    fn flush(&mut self) {
        let Shared {
            engine, outputs, ..
        } = &mut self.shared;
        engine.run();
        engine.send_confirms(false);
        outputs.pass_on(engine.notices());
        for (id, channel, refusal) in std::mem::take(&mut outputs.closures) {
            self.with_session(id, |session| match channel {
                Some(number) => session.send_channel_close(number, &refusal, (0, 0)),
                None => session.fail(refusal, (0, 0)),
            });
        }
    }

    #[inline]
    fn with_session(&mut self, id: ConnectionId, work: impl FnOnce(&mut Session<'_>)) {
        if let Some(connection) = self.connections.get_mut(&id) {
            work(&mut Session {
                connection,
                shared: &mut self.shared,
            });
        }
    }

    fn connection_ids(&self) -> Vec<ConnectionId> {
        let mut ids: Vec<_> = self.connections.keys().copied().collect();
        ids.sort();
        ids
    }

    fn resume_paused(&mut self) {
        self.shared.resume_now = false;
        self.shared.finishing.take_if(|(id, number)| {
            let channel = self
                .connections
                .get(id)
                .and_then(|connection| connection.channels.get(*number));
            channel.is_none_or(|channel| matches!(channel.content, Content::None))
        });
        for _ in 0..self.shared.paused.len() {
            // Those that do not get a turn stay at the front.
            if self.shared.engine.is_tired() {
                self.shared.resume_now = !self.stopping;
                break;
            }
            if let Some(id) = self.shared.paused.pop_front() {
                self.with_session(id, |session| session.resume());
            }
        }
    }

    fn update_alarm(&mut self) {
        let alarm = match (
            self.shortage.memory,
            self.engine().store().is_short_of_space(),
        ) {
            (true, true) => Some("low on disk & memory"),
            (true, false) => Some("low on memory"),
            (false, true) => Some("low on disk"),
            (false, false) => None,
        };
        if alarm == std::mem::replace(&mut self.shared.alarm, alarm) {
            return;
        }
        self.shared.engine.set_alarm(alarm.map(String::from));
        self.shared.resume_now = true;
        for id in self
            .connection_ids()
            .into_iter()
            .filter(|_| alarm.is_none())
        {
            self.with_session(id, |session| {
                if std::mem::take(&mut session.connection.told_blocked)
                    && matches!(session.connection.phase, Phase::Open { .. })
                {
                    session.send(0, &Method::ConnectionUnblocked {});
                }
            });
        }
    }

    fn stop(&mut self, refusal: &Refusal) {
        if std::mem::replace(&mut self.stopping, true) {
            return;
        }
        self.flush();
        self.shared.engine.begin_stop();
        if self.failure().is_some() {
            self.shared.outputs.drop_held();
        }
        for id in self.connection_ids() {
            self.with_session(id, |session| session.fail(refusal.clone(), (0, 0)));
        }
        self.shared.engine.force_close(|_| true, &refusal.text);
        self.shared.engine.close_store();
    }
}
