//! One seed's run: clients, a slow disk and disasters, in a random order.

use fastrand::Rng;
use warren::broker::{Broker, Config, Shortage};
use warren::engine::Watch;
use warren::store::{Limits, Step};

use super::client::{Client, Mode, Scene, Traffic, Verdict};
use super::model::{Known, Model};
use super::topology::{FANOUT, IDLE_EXPIRY, Queue, Spare, TTL};
use crate::amqp::Frames;
use crate::machine::{Drive, Machine, START};

const STEPS: u32 = 900;
const CLIENTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    DiskStep,
    Read,
    Tick,
    Publish,
    Answer(Verdict),
    EndTransaction,
    Consume,
    Get,
    Purge,
    Replace,
    ChangeSpare,
    Reconnect,
    Rest,
    Alarm,
    FillDisk,
    FailSyncs,
    Stop,
    Kill,
    PowerCut,
}

/// Each run multiplies these by factors of its own, so that runs differ in kind.
const WEIGHTS: [(Action, u32); 21] = [
    (Action::DiskStep, 700),
    (Action::Read, 300),
    (Action::Tick, 60),
    (Action::Publish, 120),
    (Action::Answer(Verdict::Ack), 120),
    (Action::Answer(Verdict::Reject), 30),
    (Action::Answer(Verdict::Requeue), 30),
    (Action::EndTransaction, 80),
    (Action::Consume, 30),
    (Action::Get, 30),
    (Action::Purge, 3),
    (Action::Replace, 2),
    (Action::ChangeSpare, 10),
    (Action::Reconnect, 8),
    (Action::Rest, 3),
    (Action::Alarm, 1),
    (Action::FillDisk, 2),
    (Action::FailSyncs, 1),
    (Action::Stop, 1),
    (Action::Kill, 2),
    (Action::PowerCut, 4),
];

/// What a run went through.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub published: u64,
    pub proven: u64,
    pub power_cuts: u64,
    pub cuts_in_recovery: u64,
    pub kills: u64,
    pub clean_stops: u64,
    pub failed_syncs: u64,
    pub full_disks: u64,
}

pub struct World<'a> {
    random: Rng,
    machine: Machine,
    model: Model,
    traffic: Traffic,
    clients: Vec<Client>,
    connections: u32,
    spare_changes: [u32; 3],
    watch: Watch,
    tally: &'a mut Tally,
}

fn limits(random: &mut Rng) -> Limits {
    let mut pick = |sizes: &[usize]| *random.choice(sizes).unwrap();
    let tiny = Limits {
        reserve_bytes: pick(&[0, 4096]) as u64,
        ..Limits::tiny()
    };
    if pick(&[0, 1, 2]) == 0 {
        return tiny;
    }
    let (page, segment) = (pick(&[1, 2, 4, 16]), pick(&[256, 512, 2048, 8192, 1 << 20]));
    Limits {
        window_bytes: pick(&[0, 512, 2048, 8192, 1 << 20]),
        read_bytes: pick(&[1, 300, 4096]),
        min_page_entries: page,
        max_page_entries: page * pick(&[1, 4]),
        unwritten_bytes: pick(&[256, 4096, 1 << 20]),
        segment_bytes: segment as u32,
        checkpoint_bytes: (segment * pick(&[1, 2, 4])) as u64,
        spare_segments: pick(&[0, 2, 6]),
        prefill_bytes: pick(&[0, 4096]) as u32,
        ..tiny
    }
}

impl<'a> World<'a> {
    pub fn run(seed: u64, skips: Option<fn(&Step) -> bool>, tally: &'a mut Tally) {
        let mut world = Self::new(seed, skips, tally);
        let weights = WEIGHTS.map(|(action, weight)| {
            let factors = if weight >= 60 {
                &[1, 2, 4][..]
            } else {
                &[0, 1, 2, 4]
            };
            (action, weight * world.random.choice(factors).unwrap())
        });
        let total: u32 = weights.iter().map(|(_, weight)| weight).sum();
        for _ in 0..STEPS {
            let mut left = world.random.u32(..total);
            let chosen = weights
                .iter()
                .find(|(_, weight)| left.checked_sub(*weight).map(|rest| left = rest).is_none());
            world.act(chosen.unwrap().0);
            world.notice_commits();
            if world.machine.broker.failure().is_some() {
                world.fail();
            }
        }
        world.finish();
    }

    fn new(seed: u64, skips: Option<fn(&Step) -> bool>, tally: &'a mut Tally) -> Self {
        let mut random = Rng::with_seed(seed);
        let config = Config {
            seed,
            store: limits(&mut random),
            ..Config::default()
        };
        let mut machine = Machine::start(config, Drive::default(), START).unwrap();
        let hello = Frames::hello().fanout(FANOUT, true);
        machine.visit(
            Queue::ALL
                .iter()
                .fold(hello, |frames, queue| queue.declare(frames)),
        );
        machine.drive.skips = skips;
        let targets = &Queue::ALL[..Queue::Dead as usize];
        let traffic = Traffic {
            queues: (0..random.usize(1..6))
                .map(|_| *random.choice(targets).unwrap())
                .collect(),
            transient_percent: *random.choice(&[0, 0, 20, 60]).unwrap(),
            fanout_percent: *random.choice(&[0, 0, 10, 40]).unwrap(),
            max_size: *random.choice(&[0, 40, 40, 200, 1000]).unwrap(),
            published: 0,
        };
        let watch = *random
            .choice(&[
                Watch::Nothing,
                Watch::Nothing,
                Watch::Sample { per_second: 5 },
                Watch::Everything,
            ])
            .unwrap();
        let model = Model {
            spares: [(false, Known::Synced); 3],
            ..Model::default()
        };
        let mut world = Self {
            random,
            machine,
            model,
            traffic,
            clients: Vec::new(),
            connections: 0,
            spare_changes: [0; 3],
            watch,
            tally,
        };
        world.open_doors();
        world
    }

    fn open_doors(&mut self) {
        self.machine.broker.watch(self.watch);
        (0..CLIENTS).for_each(|_| self.connect());
    }

    fn connect(&mut self) {
        let modes = [
            Mode::Confirms,
            Mode::Confirms,
            Mode::Transactions,
            Mode::Plain,
        ];
        self.connections += 1;
        let mode = *self.random.choice(&modes).unwrap();
        self.clients
            .push(Client::connect(&mut self.machine, self.connections, mode));
    }

    fn act(&mut self, action: Action) {
        let (machine, random) = (&mut self.machine, &mut self.random);
        match action {
            Action::DiskStep => machine.disk_step(random),
            Action::Tick => {
                machine.advance(random.u64(..TTL / 4));
                machine.fire_timers();
                machine.broker.take_events();
            }
            Action::Reconnect => {
                let client = self.clients.swap_remove(random.usize(..CLIENTS));
                machine.disconnect(client.id);
                client.end(&mut self.model);
                self.connect();
            }
            Action::Rest => self.rest(),
            Action::Alarm => {
                let shortage = Shortage {
                    memory: random.u8(..4) == 0,
                    disk: random.u8(..3) == 0,
                };
                machine.broker.set_shortage(machine.now, shortage);
            }
            Action::FillDisk => {
                let disk = &mut machine.drive.disk;
                let room = disk.used_bytes() + random.u64(..2000);
                disk.capacity = disk.capacity.xor(Some(room));
                self.tally.full_disks += u64::from(disk.capacity.is_some());
            }
            Action::FailSyncs => machine.drive.disk.fail_syncs = true,
            Action::Stop => self.stop(),
            Action::Kill => self.crash(false),
            Action::PowerCut => self.crash(true),
            _ => self.act_as_client(action),
        }
    }

    fn act_as_client(&mut self, action: Action) {
        let random = &mut self.random;
        let queue = match random.u8(..8) {
            0 if self.traffic.fanout_percent > 0 => *random.choice(&Queue::FANNED_OUT).unwrap(),
            _ => *random.choice(&self.traffic.queues).unwrap(),
        };
        let source = if queue.dead_letters() && random.bool() {
            Queue::Dead
        } else {
            queue
        };
        let auto_ack = source != Queue::Dead && random.u8(..8) == 0;
        let unread = self
            .clients
            .iter()
            .all(|client| !client.reads.contains(&queue));
        let most = if random.u8(..8) == 0 {
            random.usize(1..200)
        } else {
            usize::MAX
        };
        let client = &mut self.clients[random.usize(..CLIENTS)];
        let scene = &mut Scene {
            machine: &mut self.machine,
            model: &mut self.model,
            random,
            spare_changes: &mut self.spare_changes,
        };
        match action {
            Action::Read => drop(client.read(scene, most)),
            _ if !client.can_send(scene.machine, scene.model) => {}
            Action::Publish => client.publish(scene, &mut self.traffic),
            Action::Answer(verdict) => client.answer(scene, verdict),
            Action::EndTransaction => client.end_transaction(scene),
            Action::Consume => client.consume(scene, source, auto_ack),
            Action::Get => client.get(scene, source, auto_ack),
            Action::Purge => client.purge(scene, queue, unread),
            Action::Replace => client.replace(scene, queue),
            _ => client.change_spare(scene),
        }
        client.can_send(scene.machine, scene.model);
    }

    fn notice_commits(&mut self) {
        for client in &mut self.clients {
            client.notice_commit(&self.machine, &mut self.model);
        }
    }

    /// Gives whether any client got anything.
    fn read_all(&mut self) -> bool {
        self.notice_commits();
        let scene = &mut Scene {
            machine: &mut self.machine,
            model: &mut self.model,
            random: &mut self.random,
            spare_changes: &mut self.spare_changes,
        };
        self.clients
            .iter_mut()
            .fold(false, |any, client| client.read(scene, usize::MAX) | any)
    }

    fn heal(&mut self) {
        let machine = &mut self.machine;
        (machine.drive.disk.capacity, machine.drive.disk.fail_syncs) = (None, false);
        machine
            .broker
            .set_shortage(machine.now, Shortage::default());
    }

    /// With a healthy disk, alarms lift, everyone is answered, and everything is soon synced.
    fn rest(&mut self) {
        self.heal();
        self.machine.work();
        for _ in 0..2 {
            if self.machine.broker.alarm().is_some() {
                self.machine.wait(500);
            }
        }
        if self.machine.broker.failure().is_some() {
            return;
        }
        assert_eq!(self.machine.broker.alarm(), None);
        while self.read_all() {
            self.machine.work();
        }
        for client in &mut self.clients {
            assert!(
                client.can_send(&self.machine, &mut self.model) && client.is_owed_nothing(),
                "stuck: {client:?}"
            );
        }
        for queue in self.machine.broker.engine().view(0).queues {
            let idle = queue
                .consumers
                .iter()
                .any(|consumer| consumer.hold.is_none());
            assert!(queue.ready == 0 || !idle, "stuck: {queue:?}");
        }
        self.machine.wait(200);
        self.model.all_synced();
    }

    fn stop(&mut self) {
        self.machine.broker.shut_down(self.machine.now);
        if self.random.u8(..4) == 0 {
            (0..self.random.u8(..12)).for_each(|_| self.machine.disk_step(&mut self.random));
            return self.crash(true);
        }
        self.heal();
        self.machine.wait(500);
        assert!(self.machine.broker.is_stopped());
        if self.machine.broker.failure().is_none() {
            self.read_all();
            self.model.all_synced();
            self.tally.clean_stops += 1;
            self.restart(true);
        }
    }

    /// The broker has stopped by itself, which only a failed sync may make it do.
    fn fail(&mut self) {
        let failure = self.machine.broker.failure().unwrap().to_string();
        assert_eq!(failure, "the disk failed: the sync failed");
        self.tally.failed_syncs += 1;
        self.machine.drive.disk.fail_syncs = false;
        self.machine.work();
        let power_cut = self.random.bool();
        self.crash(power_cut);
    }

    fn crash(&mut self, power_cut: bool) {
        if self.random.bool() {
            self.read_all();
        }
        self.tally.power_cuts += u64::from(power_cut);
        self.tally.kills += u64::from(!power_cut);
        self.restart(power_cut);
    }

    fn restart(&mut self, power_cut: bool) {
        self.clients
            .drain(..)
            .for_each(|client| client.end(&mut self.model));
        self.model.restart(self.machine.now.monotonic);
        self.machine.advance(self.random.u64(..TTL));
        let (config, now) = (
            self.machine.broker.engine().config().clone(),
            self.machine.now,
        );
        let mut drive = std::mem::take(&mut self.machine.drive);
        drive.disk.fail_syncs = false;
        if power_cut {
            drive.disk.power_cut(self.random.u64(..));
        }
        while self.random.u8(..4) == 0 {
            drive.steps_left = Some(self.random.u32(..12));
            // Either it fails for want of power, or it gets as far as its first checkpoint.
            if let Ok(broker) = Broker::open(config.clone(), now, &mut drive) {
                let mut machine = Machine::around(broker, drive, now);
                machine.work();
                drive = machine.drive;
            }
            drive.steps_left = None;
            drive.disk.power_cut(self.random.u64(..));
            self.tally.cuts_in_recovery += 1;
        }
        self.machine = Machine::start(config, drive, now).unwrap_or_else(|error| panic!("{error}"));
        self.check_definitions();
        let id = self
            .machine
            .connect(Queue::Transient.declare(Frames::hello()));
        self.machine.disconnect(id);
        let mut twin = self.machine.clone();
        twin.drive.disk.capacity = None;
        audit(&mut twin, &mut self.model, true);
        self.open_doors();
    }

    fn check_definitions(&mut self) {
        let engine = self.machine.broker.engine();
        let definitions = engine.export();
        for (spare, (exists, known)) in Spare::ALL.into_iter().zip(&mut self.model.spares) {
            let found = spare.is_in(&definitions);
            assert!(
                found == *exists || *known == Known::Maybe,
                "the spare {spare:?} exists: {found}"
            );
            (*exists, *known) = (found, Known::Synced);
        }
        for queue in Queue::ALL {
            let found = engine.queue_view("/", queue.name(), 0);
            assert_eq!(
                found.is_some(),
                queue != Queue::Transient,
                "whether {queue:?} exists"
            );
            if let Some(at) = found.and_then(|view| view.expires_at) {
                assert_eq!(at, self.machine.now.monotonic + IDLE_EXPIRY);
            }
        }
    }

    /// The running broker must still have its transient messages too, and must give its disk back.
    fn finish(mut self) {
        self.rest();
        if self.machine.broker.failure().is_some() {
            self.fail();
        }
        for client in self.clients.drain(..) {
            self.machine.disconnect(client.id);
            client.end(&mut self.model);
        }
        audit(&mut self.machine, &mut self.model, false);
        self.machine.stop();
        let mut next = self.machine.reopen().unwrap();
        assert_eq!(next.broker.engine().totals().ready, 0);
        next.work();
        let segments = warren::store::Disk::list(&mut next.drive).unwrap();
        let most = next.broker.engine().config().store.spare_segments + 3;
        assert!(segments.len() <= most, "an empty broker keeps {segments:?}");
        self.tally.published += u64::from(self.traffic.published);
        self.tally.proven += self.model.proven;
    }
}

fn audit(machine: &mut Machine, model: &mut Model, restarted: bool) {
    machine.work();
    let mut contents = Vec::new();
    for queue in Queue::ALL {
        if machine
            .broker
            .engine()
            .queue_view("/", queue.name(), 0)
            .unwrap()
            .ready
            > 0
        {
            contents.push((queue, machine.drain(queue.name())));
        }
    }
    assert_eq!(machine.broker.failure(), None);
    model.audit(&contents, machine.now.monotonic, restarted);
}
