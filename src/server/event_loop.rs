//! The broker's thread: reads in large blocks, handles every frame in them, then writes.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, anyhow};
use foldhash::HashMap;

use mio::{Events, Interest, Poll, Token, Waker};
use rustls::ServerConfig;

use super::clock::Clock;
use super::disk_threads::DiskThreads;
use super::folder::Folder;
use super::idle::Idler;
use super::listeners::{LISTENER, Listeners};
use super::logbook::Logbook;
use super::resources::Resources;
use super::socket::Socket;
use super::{Handle, Input, Job, Options};
use crate::broker::{Broker, Config};
use crate::engine::{ConnectionId, Flood, Millis, Now};
use crate::store::StoreError;

const WAKER: Token = Token(usize::MAX);

const READ_BYTES: usize = 256 << 10;
const MIN_READ_BYTES: usize = 32 << 10;
/// The longest that a flooding publisher waits between two reads.
const PACE: Millis = 2;
/// How much may be read, or written, before the loop looks around again.
const BYTES_PER_TURN: usize = 2 << 20;
/// Or for how long: thousands of sockets take their time, however little each has.
const TURN: Millis = 3;
const LEAVERS_PER_TURN: usize = 128;
/// How long clients have to answer the `connection.close` of a shutdown.
const GOODBYE: Millis = 1000;

pub(super) struct EventLoop {
    broker: Broker,
    clock: Clock,
    now: Now,
    poll: Poll,
    listeners: Listeners,
    sockets: HashMap<ConnectionId, Socket>,
    to_read: VecDeque<ConnectionId>,
    /// Sockets whose peers have gone join those a few at a time, so that a crowd holds nobody up.
    leaving: VecDeque<ConnectionId>,
    /// Publishers that are left unread until their flood ebbs, or the time is up.
    paced: Vec<(ConnectionId, Flood, Millis)>,
    more_to_write: bool,
    buffer: Vec<u8>,
    folder: Folder,
    disk: DiskThreads,
    idler: Idler,
    resources: Resources,
    logbook: Logbook,
    handle: Handle,
    inputs: mpsc::Receiver<Input>,
    jobs: Vec<Job>,
    goodbye_until: Option<Millis>,
    options: Options,
}

fn explain(error: &StoreError, options: &Options) -> anyhow::Error {
    let folder = options.data_dir.display();
    match error {
        StoreError::Damaged { .. } => anyhow!(
            "in {folder}, {error}. `warren data repair` copies what is intact to a new folder"
        ),
        _ => anyhow!("in {folder}, {error}"),
    }
}

impl EventLoop {
    pub fn open(options: Options, tls: Option<Arc<ServerConfig>>) -> anyhow::Result<Self> {
        let poll = Poll::new()?;
        let listeners = Listeners::bind(&options, tls, poll.registry())?;
        let mut folder = Folder::open(&options.data_dir)?;
        let seed = getrandom::u64().map_err(|error| anyhow!("no random numbers: {error}"))?;
        let clock = Clock::start();
        let mut broker = Broker::open(
            Config {
                seed,
                ..options.config.clone()
            },
            clock.now(),
            &mut folder,
        )
        .map_err(|error| explain(&error, &options))?;
        if let Some(preload) = &options.definitions {
            broker.administer(clock.now(), |engine| preload.apply(engine))?;
        }
        broker.take_notes();
        let (sender, inputs) = mpsc::channel();
        let handle = Handle {
            inputs: sender,
            waker: Arc::new(Waker::new(poll.registry(), WAKER)?),
        };
        Ok(Self {
            broker,
            now: clock.now(),
            clock,
            poll,
            listeners,
            sockets: HashMap::default(),
            to_read: VecDeque::new(),
            leaving: VecDeque::new(),
            paced: Vec::new(),
            more_to_write: false,
            buffer: vec![0; READ_BYTES],
            disk: DiskThreads::start(&folder, &handle)?,
            idler: Idler::default(),
            folder,
            resources: Resources::new(&options),
            logbook: Logbook::default(),
            handle,
            inputs,
            jobs: Vec::new(),
            goodbye_until: None,
            options,
        })
    }

    pub fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        self.listeners.addresses()
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    pub fn run(mut self) -> anyhow::Result<()> {
        let mut events = Events::with_capacity(1024);
        while !self.is_done() {
            let timeout = self.timeout();
            match (self.idler).wait(&mut self.poll, &mut events, timeout, self.disk.load()) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                outcome => outcome.context("cannot wait for sockets")?,
            }
            self.now = self.clock.now();
            events.iter().for_each(|event| self.note_readiness(event));
            self.turn();
        }
        self.disk.finish();
        self.broker
            .failure()
            .map_or(Ok(()), |error| Err(explain(error, &self.options)))
    }

    fn is_done(&mut self) -> bool {
        self.broker.is_stopped() && {
            let until = *self
                .goodbye_until
                .get_or_insert(self.now.monotonic + GOODBYE);
            self.sockets.is_empty() || self.now.monotonic >= until
        }
    }

    fn timeout(&self) -> Option<Duration> {
        if self.more_to_write || !self.to_read.is_empty() || !self.leaving.is_empty() {
            return Some(Duration::ZERO);
        }
        let deadlines = [
            self.broker.poll_timeout(),
            self.listeners.deadline(),
            self.paced.first().map(|&(_, _, until)| until),
            self.resources.deadline(),
            self.goodbye_until,
            self.logbook.deadline(),
        ];
        deadlines
            .into_iter()
            .flatten()
            .min()
            .map(|at| Duration::from_millis(at.saturating_sub(self.now.monotonic)))
    }

    fn note_readiness(&mut self, event: &mio::event::Event) {
        let id = ConnectionId(event.token().0 as u64);
        if event.token() == LISTENER {
            self.listeners.note_ready();
        } else if let Some(socket) = self.sockets.get_mut(&id) {
            socket.ending |= event.is_read_closed() || event.is_error();
            socket.readable |= event.is_readable() || socket.ending;
            if event.is_writable() && !std::mem::replace(&mut socket.writable, true) {
                self.write(id);
            }
            self.list_for_reading(id);
        }
    }

    fn turn(&mut self) {
        while let Ok(input) = self.inputs.try_recv() {
            match input {
                Input::Disk(done) => {
                    self.disk.note_done();
                    self.broker.handle_disk(self.now, done);
                }
                Input::Job(job) => self.jobs.push(job),
                Input::Stop => self.broker.shut_down(self.now),
            }
        }
        if let Some(shortage) = self.resources.check(self.now.monotonic, &self.folder) {
            self.broker.set_shortage(self.now, shortage);
        }
        self.do_what_is_due();
        if (self.listeners.deadline()).is_some_and(|at| at <= self.now.monotonic) {
            self.accept();
        }
        self.read_all();
        self.jobs.retain_mut(|job| !job(&mut self.broker, self.now));
        self.flush();
        self.end_pacing();
        self.logbook.write(&mut self.broker, self.now.monotonic);
    }

    /// A wide fan-out goes on for a whole turn, so that each write carries several messages.
    fn do_what_is_due(&mut self) {
        let now = self.now.monotonic;
        while self.broker.poll_timeout().is_some_and(|at| at <= now) {
            self.broker.handle_timeout(self.now);
            if !self.broker.is_output_scattered() || self.clock.now().monotonic > now + TURN {
                break;
            }
            self.start_disk_work();
        }
    }

    fn accept(&mut self) {
        self.folder.reserve_descriptors();
        for (mut socket, peer) in self.listeners.accept(self.now.monotonic) {
            let id = self.broker.connect(self.now, peer);
            let (token, interest) = (
                Token(id.0 as usize),
                Interest::READABLE | Interest::WRITABLE,
            );
            match self
                .poll
                .registry()
                .register(&mut socket.stream, token, interest)
            {
                Ok(()) => drop(self.sockets.insert(id, socket)),
                Err(_) => self.broker.handle_disconnect(self.now, id),
            }
        }
    }

    fn list_for_reading(&mut self, id: ConnectionId) {
        if let Some(socket) = self
            .sockets
            .get_mut(&id)
            .filter(|socket| socket.readable && !socket.listed)
            && self.broker.wants_bytes(id)
        {
            socket.listed = true;
            match socket.ending {
                true => self.leaving.push_back(id),
                false => self.to_read.push_back(id),
            }
        }
    }

    fn read_all(&mut self) {
        let leaving = self.leaving.len().min(LEAVERS_PER_TURN);
        self.to_read.extend(self.leaving.drain(..leaving));
        let (mut total, until) = (0, self.clock.now().monotonic + TURN);
        let share = (BYTES_PER_TURN / (self.to_read.len() + self.paced.len()).max(1))
            .clamp(MIN_READ_BYTES, READ_BYTES);
        let mut reads_left = self.to_read.len();
        while reads_left > 0 {
            reads_left -= 1;
            let has_time = total < BYTES_PER_TURN && self.now.monotonic < until;
            let Some(id) = self.to_read.pop_front_if(|_| has_time) else {
                break;
            };
            let Some(socket) = self.sockets.get_mut(&id) else {
                continue;
            };
            socket.listed = false;
            let outcome = socket.read(&mut self.buffer, share);
            // The time of arrival, for TTLs, must not be earlier than the bytes.
            self.now = self.clock.now();
            let Ok(count) = outcome else {
                self.disconnect(id);
                continue;
            };
            self.broker
                .handle_bytes(self.now, id, &self.buffer[..count]);
            let large = count >= MIN_READ_BYTES;
            match self.broker.take_flood(id).filter(|_| large) {
                Some(flood) => self.pace(id, flood),
                None => self.list_for_reading(id),
            }
            total += count;
            // An answer does not queue behind a wide fan-out.
            if self.more_to_write {
                self.write(id);
            }
            if large && self.broker.is_output_scattered() {
                // A write costs as much as a dozen messages, so more are gathered first.
                reads_left = reads_left.max(1);
                self.start_disk_work();
            } else if large {
                // What a large read has produced goes out while it is still in the processor's cache.
                self.flush();
            }
        }
    }

    fn pace(&mut self, id: ConnectionId, flood: Flood) {
        self.sockets
            .entry(id)
            .and_modify(|socket| socket.listed = true);
        self.paced.push((id, flood, self.now.monotonic + PACE));
    }

    fn end_pacing(&mut self) {
        let over = |&mut (_, flood, until): &mut _| {
            until <= self.now.monotonic || !self.broker.engine().is_flooded(flood)
        };
        self.to_read
            .extend(self.paced.extract_if(.., over).map(|(id, ..)| id));
    }

    fn flush(&mut self) {
        self.start_disk_work();
        let (mut total, until) = (0, self.clock.now().monotonic + TURN);
        self.more_to_write = false;
        while !self.more_to_write
            && let Some(id) = self.broker.poll_writable()
        {
            total += self.write(id);
            self.list_for_reading(id);
            self.more_to_write = total >= BYTES_PER_TURN || self.clock.now().monotonic >= until;
        }
        self.start_disk_work();
    }

    fn start_disk_work(&mut self) {
        while let Some(request) = self.broker.poll_disk() {
            self.disk.submit(request, self.idler.polls_for_syncs());
        }
    }

    fn write(&mut self, id: ConnectionId) -> usize {
        let Some(socket) = self.sockets.get_mut(&id) else {
            return 0;
        };
        let output = self.broker.output(id);
        let count = socket.write(output).unwrap_or_else(|_| {
            // What it sent before it went is still read; a blocked publisher's is not waited for.
            (socket.readable, socket.ending, socket.writable) = (true, true, false);
            0
        });
        let gone = socket.ending && !socket.writable && self.broker.is_blocked(id);
        if count > 0 {
            self.broker.consume_output(self.now, id, count);
        }
        if gone || self.broker.is_finished(id) {
            self.disconnect(id);
        }
        count
    }

    fn disconnect(&mut self, id: ConnectionId) {
        self.sockets.remove(&id);
        self.broker.handle_disconnect(self.now, id);
    }
}
