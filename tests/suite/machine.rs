//! A broker with its simulated disk and clock, where the test decides when each thing happens.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use fastrand::Rng;
use warren::broker::{Broker, Config};
use warren::engine::{ConnectionId, Millis, Now, Peer};
use warren::store::{
    Disk, DiskCompletion, DiskRequest, FileName, Limits, SimDisk, Step, StoreError,
};

use crate::amqp::{Frames, Inbox, Reply};

pub const START: Now = Now {
    monotonic: 0,
    wall: 1_800_000_000_000,
};

/// A simulated disk that can also be made to lie, or to lose power in the middle of a recovery.
#[derive(Clone, Default)]
pub struct Drive {
    pub disk: SimDisk,
    /// Steps that are reported as done and are not.
    pub skips: Option<fn(&Step) -> bool>,
    pub steps_left: Option<u32>,
}

impl Drive {
    pub fn contents(&mut self, file: FileName) -> Vec<u8> {
        let (_, len) = self
            .list()
            .unwrap()
            .into_iter()
            .find(|(name, _)| *name == file)
            .unwrap();
        let mut bytes = vec![0; len as usize];
        self.read(file, 0, &mut bytes).unwrap();
        bytes
    }

    pub fn edit(&mut self, file: FileName, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.contents(file);
        change(&mut bytes);
        for step in [
            Step::Create(file),
            Step::Write {
                file,
                offset: 0,
                bytes: bytes.into(),
                streamed: false,
            },
        ] {
            self.apply(&step).unwrap();
        }
    }
}

impl Disk for Drive {
    fn list(&mut self) -> io::Result<Vec<(FileName, u64)>> {
        self.disk.list()
    }

    fn read(&mut self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.disk.read(file, offset, buffer)
    }

    fn apply(&mut self, step: &Step) -> io::Result<()> {
        if let Some(left) = &mut self.steps_left {
            *left = left.checked_sub(1).ok_or(io::Error::other("no power"))?;
        }
        if self.skips.is_some_and(|skips| skips(step)) {
            return Ok(());
        }
        self.disk.apply(step)
    }
}

#[derive(Clone)]
enum Job {
    /// With how many of its steps have been taken.
    Asked(DiskRequest, usize),
    Done(DiskCompletion),
}

#[derive(Clone)]
pub struct Machine {
    pub broker: Broker,
    pub drive: Drive,
    pub now: Now,
    jobs: Vec<Job>,
    /// A server would write only to the sockets that the broker has named.
    writable: BTreeSet<ConnectionId>,
    inboxes: BTreeMap<ConnectionId, Inbox>,
}

pub fn config(store: Limits) -> Config {
    Config {
        store,
        ..Config::default()
    }
}

impl Machine {
    pub fn start(config: Config, mut drive: Drive, now: Now) -> Result<Self, StoreError> {
        Ok(Self::around(
            Broker::open(config, now, &mut drive)?,
            drive,
            now,
        ))
    }

    pub fn around(broker: Broker, drive: Drive, now: Now) -> Self {
        Self {
            broker,
            drive,
            now,
            jobs: Vec::new(),
            writable: BTreeSet::new(),
            inboxes: BTreeMap::new(),
        }
    }

    pub fn fresh(store: Limits) -> Self {
        Self::start(config(store), Drive::default(), START).unwrap()
    }

    /// Another broker on the disk as it now is.
    pub fn reopen(&self) -> Result<Self, StoreError> {
        Self::start(
            self.broker.engine().config().clone(),
            self.drive.clone(),
            self.now,
        )
    }

    pub fn connect(&mut self, frames: Frames) -> ConnectionId {
        let id = self.broker.connect(
            self.now,
            Peer {
                loopback: true,
                ..Peer::default()
            },
        );
        self.inboxes.insert(id, Inbox::default());
        self.send(id, frames);
        id
    }

    pub fn send(&mut self, id: ConnectionId, frames: Frames) {
        self.broker.handle_bytes(self.now, id, &frames.0);
    }

    pub fn disconnect(&mut self, id: ConnectionId) {
        self.inboxes.remove(&id);
        self.broker.handle_disconnect(self.now, id);
    }

    /// Takes at most `most` bytes of the connection's output.
    pub fn read_bytes(&mut self, id: ConnectionId, most: usize) -> Vec<u8> {
        self.writable
            .extend(std::iter::from_fn(|| self.broker.poll_writable()));
        let output = self.broker.output(id);
        if output.is_empty() {
            return Vec::new();
        }
        assert!(self.writable.contains(&id), "output was not announced");
        let bytes = output[..most.min(output.len())].to_vec();
        if bytes.len() == output.len() {
            self.writable.remove(&id);
        }
        self.broker.consume_output(self.now, id, bytes.len());
        bytes
    }

    pub fn read(&mut self, id: ConnectionId, most: usize) -> Vec<Reply> {
        let bytes = self.read_bytes(id, most);
        let inbox = self.inboxes.get_mut(&id).unwrap();
        inbox.add(&bytes);
        std::iter::from_fn(|| inbox.take()).collect()
    }

    /// Everything that the connection gets without any time passing.
    pub fn replies(&mut self, id: ConnectionId) -> Vec<Reply> {
        let mut replies = Vec::new();
        loop {
            self.work();
            if self.broker.output(id).is_empty() {
                return replies;
            }
            replies.extend(self.read(id, usize::MAX));
        }
    }

    /// A connection that sends the frames, reads what comes, and goes.
    pub fn visit(&mut self, frames: Frames) -> Vec<Reply> {
        let id = self.connect(frames);
        let replies = self.replies(id);
        self.disconnect(id);
        replies
    }

    /// Like [`Self::visit`], but no long job goes on meanwhile.
    pub fn visit_without_timers(&mut self, frames: Frames) {
        let id = self.connect(frames);
        while self.step_first_job() {}
        self.disconnect(id);
    }

    /// Empties the queue.
    pub fn drain(&mut self, queue: &str) -> Vec<Reply> {
        let mut replies = self.visit(Frames::hello().consume(queue, true));
        replies.retain(|reply| reply.delivery().is_some());
        replies
    }

    pub fn advance(&mut self, millis: Millis) {
        self.now.monotonic += millis;
        self.now.wall += millis;
    }

    /// Gives whether anything was due.
    pub fn fire_timers(&mut self) -> bool {
        let due = self
            .broker
            .poll_timeout()
            .is_some_and(|at| at <= self.now.monotonic);
        if due {
            self.broker.handle_timeout(self.now);
        }
        due
    }

    fn collect_jobs(&mut self) {
        let requests = std::iter::from_fn(|| self.broker.poll_disk());
        self.jobs
            .extend(requests.map(|request| Job::Asked(request, 0)));
    }

    /// Takes one step of any one request, or reports any one that is finished.
    pub fn disk_step(&mut self, random: &mut Rng) {
        self.collect_jobs();
        if !self.jobs.is_empty() {
            self.step_job(random.usize(..self.jobs.len()));
        }
    }

    /// Gives whether there was one.
    fn step_first_job(&mut self) -> bool {
        self.collect_jobs();
        let first = (!self.jobs.is_empty()).then(|| self.step_job(0));
        first.is_some()
    }

    fn step_job(&mut self, index: usize) {
        let job = match self.jobs.remove(index) {
            Job::Done(done) => return self.broker.handle_disk(self.now, done),
            Job::Asked(DiskRequest::Change { durable, steps }, taken) if taken < steps.len() => {
                let one = DiskRequest::Change {
                    durable,
                    steps: vec![steps[taken].clone()],
                };
                let mut done = self.drive.perform(one);
                if let DiskCompletion::Change {
                    failure: Some(failure),
                    ..
                } = &mut done
                {
                    failure.index = taken;
                    Job::Done(done)
                } else {
                    Job::Asked(DiskRequest::Change { durable, steps }, taken + 1)
                }
            }
            Job::Asked(DiskRequest::Change { durable, .. }, _) => {
                Job::Done(DiskCompletion::Change {
                    durable,
                    failure: None,
                })
            }
            Job::Asked(read, _) => Job::Done(self.drive.perform(read)),
        };
        self.jobs.push(job);
    }

    /// Does all that can be done without any time passing.
    pub fn work(&mut self) {
        for _ in 0..300_000 {
            if !self.step_first_job() && !self.fire_timers() {
                return;
            }
        }
        panic!("the broker never comes to rest");
    }

    /// Lets time pass, with a disk that takes none.
    pub fn wait(&mut self, millis: Millis) {
        let end = self.now.monotonic + millis;
        self.work();
        while self.now.monotonic < end {
            let next = self.broker.poll_timeout().map_or(end, |at| at.min(end));
            self.advance(next - self.now.monotonic);
            self.work();
        }
    }

    pub fn stop(&mut self) {
        self.broker.shut_down(self.now);
        self.work();
        assert!(self.broker.is_stopped());
    }
}
