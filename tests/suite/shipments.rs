//! A commit or a fan-out that takes many turns lets others in, keeps its order, and survives whole.

use fastrand::Rng;
use warren::engine::{ConnectionId, check_data, repair_data};
use warren::store::{Disk, FileName, Limits};
use warren::wire::{Method, Properties, Value};

use crate::amqp::{Frames, Reply, dead_letters, names, persistent};
use crate::machine::{Drive, Machine};

/// With tiny limits, a turn reaches one of them.
const QUEUES: [&str; 5] = ["a", "b", "c", "d", "e"];

/// The queues are bound to the fanout `x`, which also gets what dies in `q`.
fn wide(arguments: &[(&str, Value)]) -> Machine {
    let mut machine = Machine::fresh(Limits::tiny());
    let hello = Frames::hello().fanout("x", true).queue("dead", true, &[]);
    let hello = hello.queue("q", true, &[("x-dead-letter-exchange", "x".into())]);
    let bind =
        |frames: Frames, name: &&str| frames.queue(name, true, arguments).bind(name, "x", "");
    machine.visit(QUEUES.iter().fold(hello, bind));
    machine
}

fn publishes(frames: Frames, exchange: &str, key: &str, bodies: &[u8]) -> Frames {
    let publish = |frames: Frames, &body| frames.publish(exchange, key, persistent(), &[body]);
    bodies.iter().fold(frames, publish)
}

fn start(machine: &mut Machine, setup: Frames, job: Frames) -> ConnectionId {
    let id = machine.connect(setup);
    machine.replies(id);
    machine.send(id, job);
    id
}

fn bodies(machine: &mut Machine, queue: &str) -> Vec<u8> {
    Vec::from_iter(machine.drain(queue).iter().map(|it| it.body[0]))
}

/// Takes a turn at a time, and after each gives what a power cut would leave and what the client
/// has been sent. Ends once it has got `last`.
fn cuts(
    machine: &mut Machine,
    id: ConnectionId,
    last: &str,
    mut judge: impl FnMut(Machine, &[Reply]),
) {
    let (mut random, mut replies) = (Rng::with_seed(1), Vec::new());
    while !names(&replies).contains(&last) {
        replies.extend(machine.read(id, usize::MAX));
        let mut cut = machine.clone();
        cut.drive.disk.power_cut(random.u64(..));
        judge(cut.reopen().unwrap(), &replies);
        machine.fire_timers();
        (0..random.u8(..20)).for_each(|_| machine.disk_step(&mut random));
    }
}

#[test]
fn a_fan_out_lets_others_in_and_its_publisher_cannot_overtake_it() {
    let mut machine = wide(&[]);
    let job = publishes(publishes(Frames::new(), "x", "", &[1]), "", "e", &[2]);
    let id = start(&mut machine, Frames::hello().confirms(), job);
    assert!((0..3).all(|_| machine.fire_timers()));
    assert_eq!(machine.broker.engine().totals().ready, 2);
    machine.connect(publishes(Frames::hello(), "", "e", &[0]));

    let confirms = machine.replies(id);
    let Method::BasicAck { delivery_tag, .. } = confirms.last().unwrap().method() else {
        panic!("{:?}", names(&confirms));
    };
    assert_eq!(delivery_tag, 2);
    assert_eq!(bodies(&mut machine, "e"), [0, 1, 2]);
}

#[test]
fn a_large_body_reaches_even_a_few_consumers_in_slices() {
    let (mut machine, body) = (Machine::fresh(Limits::default()), vec![7; 1 << 20]);
    let consumers = QUEUES.map(|queue| {
        let hello = Frames::hello().queue(queue, false, &[]);
        let id = machine.connect(hello.bind(queue, "amq.fanout", "").consume(queue, true));
        machine.replies(id);
        id
    });
    machine.connect(Frames::hello().publish("amq.fanout", "", Properties::default(), &body));
    let mut served = Vec::new();
    while served.last() != Some(&QUEUES.len()) {
        assert!(machine.fire_timers());
        let has_it = |&&id: &&_| !machine.broker.output(id).is_empty();
        served.push(consumers.iter().filter(has_it).count());
    }
    assert!(served.ends_with(&[1, 2, 3, 4, 5]), "{served:?}");
    for id in consumers {
        assert_eq!(machine.replies(id)[0].body, body);
    }
}

#[test]
fn a_full_queue_anywhere_in_it_is_told_of() {
    let mut machine = wide(&[]);
    let full = [
        ("x-max-length", 0.into()),
        ("x-overflow", "reject-publish".into()),
    ];
    machine.visit(Frames::hello().queue("z", true, &full).bind("z", "x", ""));
    let one = || publishes(Frames::new(), "x", "", &[1]);
    let id = start(&mut machine, Frames::hello().confirms(), one());
    assert_eq!(names(&machine.replies(id)), ["basic.nack"]);
    let select = Frames::hello().method(Method::TxSelect {});
    let id = start(&mut machine, select, one().method(Method::TxCommit {}));
    assert_eq!(names(&machine.replies(id)), ["channel.close"]);
    assert_eq!(bodies(&mut machine, "e"), [1, 1]);
}

#[test]
fn it_is_finished_when_its_publisher_goes_or_the_broker_stops() {
    let mut machine = wide(&[]);
    let job = publishes(Frames::new(), "x", "", &[1]);
    let id = start(&mut machine, Frames::hello().confirms(), job);
    let mut stopped = machine.clone();
    stopped.stop();
    machine.disconnect(id);
    for mut machine in [machine, stopped.reopen().unwrap()] {
        assert_eq!(QUEUES.map(|queue| bodies(&mut machine, queue)), [[1]; 5]);
    }
}

#[test]
fn a_restart_finishes_a_fan_out_and_its_ttl_has_run_meanwhile() {
    let mut machine = wide(&[("x-message-ttl", 1000.into())]);
    let job = publishes(Frames::new(), "x", "", &[1]);
    let id = start(&mut machine, Frames::hello().confirms(), job);
    let mut finished_early = 0;
    cuts(&mut machine, id, "basic.ack", |cut, replies| {
        let ready = cut.broker.engine().totals().ready;
        assert!(ready == 5 || (ready == 0 && replies.is_empty()));
        finished_early += u32::from(ready == 5 && replies.is_empty());
        let mut late = cut.clone();
        late.advance(1000);
        let mut late = late.reopen().unwrap();
        late.work();
        assert_eq!(late.broker.engine().totals().ready, 0);
    });
    assert!(finished_early > 1);
}

#[test]
fn what_was_delivered_midway_comes_back_marked() {
    let mut machine = wide(&[]);
    let consumer = machine.connect(Frames::hello().consume("c", false));
    machine.replies(consumer);
    machine.connect(publishes(Frames::hello(), "x", "", &[1]));
    // The journal is on the disk before the first copy is made.
    machine.fire_timers();
    machine.visit_without_timers(Frames::hello().queue("synced", true, &[]));
    assert!((0..5).all(|_| machine.fire_timers()));
    cuts(&mut machine, consumer, "basic.deliver", |mut cut, seen| {
        let [again] = &cut.drain("c")[..] else {
            panic!("there should be one copy");
        };
        assert!(again.delivery().unwrap().1 || seen.is_empty());
    });
}

#[test]
fn a_commit_of_publishes_acks_and_rejections_survives_whole_or_not_at_all() {
    let mut machine = wide(&[]);
    let input = Frames::hello().queue("input", true, &dead_letters(&[]));
    let input = input.queue("brief", false, &[]).bind("brief", "x", "");
    machine.visit(publishes(input, "", "input", &[1, 2, 3, 4, 5]));
    let setup = Frames::hello().method(Method::TxSelect {}).prefetch(4);
    let id = start(&mut machine, setup.consume("input", false), Frames::new());
    let reject = |frames: Frames, delivery_tag, requeue| {
        frames.method(Method::BasicReject {
            delivery_tag,
            requeue,
        })
    };
    let job = publishes(Frames::new(), "x", "", &[6]).publish("x", "", Properties::default(), &[7]);
    let job = publishes(job, "", "e", &[8]).ack(1, false).ack(4, false);
    let job = reject(reject(job, 2, true), 3, false);
    machine.send(id, job.method(Method::TxCommit {}));

    let mut outcomes = [0, 0];
    cuts(&mut machine, id, "tx.commit-ok", |mut cut, replies| {
        let found = ["input", "dead", "a", "e"].map(|queue| bodies(&mut cut, queue));
        let is_whole = found == [&[2, 5][..], &[3], &[6], &[6, 8]];
        let is_undone = found == [&[1, 2, 3, 4, 5][..], &[], &[], &[]];
        assert!(is_whole || (is_undone && replies.is_empty()), "{found:?}");
        outcomes[usize::from(is_whole)] += 1;
    });
    assert!(outcomes[0] > 1 && outcomes[1] > 5, "{outcomes:?}");
    assert_eq!(bodies(&mut machine, "brief"), [6, 7]);
    assert_eq!(bodies(&mut machine, "e"), [6, 7, 8]);
}

#[test]
fn dead_letters_fan_out_in_order_and_none_is_halved() {
    let mut machine = wide(&[]);
    machine.visit(publishes(Frames::hello(), "", "q", &[1, 2, 3]));
    let nack = Method::BasicNack {
        delivery_tag: 3,
        multiple: true,
        requeue: false,
    };
    let watcher = machine.connect(Frames::hello().consume("e", false));
    machine.replies(watcher);
    let setup = Frames::hello().consume("q", false);
    start(&mut machine, setup, Frames::new().method(nack));
    assert_eq!(machine.broker.engine().totals().ready, 0);
    for _ in 0..3 {
        cuts(&mut machine, watcher, "basic.deliver", |mut cut, _| {
            let left = bodies(&mut cut, "q");
            for queue in QUEUES {
                assert_eq!([bodies(&mut cut, queue), left.clone()].concat(), [1, 2, 3]);
            }
        });
    }
    assert_eq!(bodies(&mut machine, "a"), [1, 2, 3]);
}

#[test]
fn a_repair_makes_no_queue_of_a_journal_and_sends_nothing_astray() {
    let mut machine = wide(&[]);
    let publish = |frames, (body, queue)| publishes(frames, "", queue, &[body]);
    let job = (1..).zip(QUEUES).fold(Frames::new(), publish);
    let job = job.method(Method::TxCommit {});
    start(
        &mut machine,
        Frames::hello().method(Method::TxSelect {}),
        job,
    );
    for turn in 0..QUEUES.len() {
        machine.fire_timers();
        machine.visit_without_timers(Frames::hello().queue(&turn.to_string(), true, &[]));
    }
    assert_eq!(machine.broker.engine().totals().ready, 0);
    let mut rescued = 0;
    for (file, len) in machine.drive.list().unwrap() {
        for offset in (0..len as usize).step_by(7) {
            let mut damaged = machine.drive.clone();
            damaged.edit(file, |bytes| bytes[offset] ^= 0x55);
            if file == FileName::Checkpoint || check_data(&mut damaged).unwrap().problems.is_empty()
            {
                continue;
            }
            let mut repaired = machine.clone();
            repaired.drive = Drive::default();
            repair_data(&mut damaged, &mut repaired.drive).unwrap();
            let mut repaired = repaired.reopen().unwrap();
            for queue in repaired.broker.engine().view(0).queues {
                let found = bodies(&mut repaired, &queue.spec.name);
                let own = QUEUES.iter().position(|name| *name == queue.spec.name);
                assert!(found.is_empty() || found == [own.unwrap() as u8 + 1]);
                rescued += found.len();
            }
        }
    }
    assert!(rescued > 0);
}
