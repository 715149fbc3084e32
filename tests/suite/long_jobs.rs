//! Jobs that take several turns let others in between, and still keep their order and stay whole.

use fastrand::Rng;
use warren::engine::{ApplyTo, ConnectionId, Engine, PolicySpec, VhostSpec};
use warren::store::Limits;
use warren::wire::{Method, Properties, Table};

use crate::amqp::{Frames, Reply, dead_letters, persistent};
use crate::machine::Machine;

/// More than one turn settles.
const HELD: u16 = 21_000;
const QUEUES: usize = 3000;

/// A connection that holds the first `HELD` messages of `q`, where two more are ready.
fn holder() -> (Machine, ConnectionId) {
    let mut machine = Machine::fresh(Limits::default());
    let declare = Frames::hello().queue("q", true, &[]);
    let publish = |frames: Frames, n: u16| frames.publish("", "q", persistent(), &n.to_be_bytes());
    machine.visit((0..HELD + 2).fold(declare, publish));
    let id = machine.connect(Frames::hello().prefetch(HELD).consume("q", false));
    machine.replies(id);
    let (consumer_tag, no_wait) = ("q", true);
    let cancel = Method::BasicCancel {
        consumer_tag,
        no_wait,
    };
    machine.send(id, Frames::new().method(cancel));
    (machine, id)
}

fn numbers(replies: &[Reply]) -> Vec<(u16, bool)> {
    let number = |it: &Reply| {
        let (_, redelivered) = it.delivery()?;
        Some((u16::from_be_bytes([it.body[0], it.body[1]]), redelivered))
    };
    replies.iter().filter_map(number).collect()
}

fn all_in_order() -> Vec<(u16, bool)> {
    (0..HELD + 2).map(|n| (n, n < HELD)).collect()
}

#[test]
fn nothing_overtakes_a_large_requeue_and_other_queues_go_on() {
    let (machine, id) = holder();
    let nack = Method::BasicNack {
        delivery_tag: 0,
        multiple: true,
        requeue: true,
    };
    for request in [
        Some(nack),
        Some(Method::BasicRecover { requeue: true }),
        None,
    ] {
        let mut machine = machine.clone();
        match request {
            Some(method) => machine.send(id, Frames::new().method(method)),
            None => machine.disconnect(id),
        }
        assert!(machine.broker.engine().totals().unacked > 0);
        let next = machine.connect(Frames::hello().consume("q", true));
        assert_eq!(numbers(&machine.read(next, usize::MAX)), []);
        let other = Frames::hello().queue("other", false, &[]);
        let other = other.publish("", "other", Properties::default(), &[0, 7]);
        let other = machine.connect(other.consume("other", true));
        assert_eq!(numbers(&machine.read(other, usize::MAX)), [(7, false)]);
        assert!(numbers(&machine.replies(next)) == all_in_order());
    }
}

#[test]
fn a_large_answer_is_finished_whatever_comes_next() {
    let (mut acking, id) = holder();
    let mut closing = acking.clone();
    closing.disconnect(id);
    closing.stop();
    assert!(numbers(&closing.reopen().unwrap().drain("q")) == all_in_order());

    acking.send(id, Frames::new().ack(0, true).ack(HELD.into(), false));
    assert!(acking.broker.engine().totals().unacked > 0);
    let mut vanishing = acking.clone();
    let refusal = acking.replies(id).pop().unwrap();
    assert_eq!(refusal.method().name(), "channel.close");
    vanishing.disconnect(id);
    let rest = [(HELD, false), (HELD + 1, false)];
    assert_eq!(numbers(&vanishing.drain("q")), rest);
    assert_eq!(vanishing.broker.engine().totals().channels, 0);
}

/// The first queue has a message.
fn many_queues(exclusive: bool) -> (Machine, ConnectionId) {
    many_queues_with(exclusive, false)
}

fn many_queues_with(exclusive: bool, auto_delete: bool) -> (Machine, ConnectionId) {
    let declare = |frames: Frames, number: usize| {
        frames.method(Method::QueueDeclare {
            queue: &number.to_string(),
            passive: false,
            durable: true,
            exclusive,
            auto_delete,
            no_wait: true,
            arguments: Table::default(),
        })
    };
    let mut machine = Machine::fresh(Limits::default());
    let frames = (0..QUEUES).fold(Frames::hello(), declare);
    let frames = frames.bind("0", "amq.topic", "#");
    let id = machine.connect(frames.publish("", "0", persistent(), b""));
    machine.replies(id);
    (machine, id)
}

#[test]
fn a_policy_reaches_every_queue() {
    let (mut machine, _) = many_queues(false);
    let policy = PolicySpec {
        vhost: "/".into(),
        name: "short".into(),
        pattern: ".*".into(),
        apply_to: ApplyTo::All,
        priority: 0,
        definition: Table::from_iter([("max-length", 5.into())]),
    };
    let put = |engine: &mut Engine| engine.put_policy(policy).unwrap();
    machine.broker.administer(machine.now, put);
    assert!(machine.broker.engine().is_administering());
    machine.work();
    let queues = machine.broker.engine().view(0).queues;
    let limited = queues.iter().filter(|it| it.settings.max_length == Some(5));
    assert_eq!(limited.count(), QUEUES);
}

#[test]
fn every_exclusive_queue_goes_with_its_owner() {
    let (mut machine, id) = many_queues(true);
    machine.disconnect(id);
    assert!(machine.broker.engine().totals().queues > 0);
    machine.work();
    assert_eq!(machine.broker.engine().totals().queues, 0);
}

#[test]
fn the_bindings_of_an_expired_queue_neither_show_nor_pass_to_its_namesake() {
    let mut machine = Machine::fresh(Limits::default());
    let declare = Frames::hello().queue("q", true, &[("x-expires", 1000.into())]);
    let bind = |frames: Frames, n: u32| frames.bind("q", "amq.direct", &n.to_string());
    machine.visit((0..5000).fold(declare, bind));
    machine.advance(1000);
    machine.fire_timers();
    let engine = machine.broker.engine();
    assert_eq!((engine.totals().queues, engine.bindings()), (0, vec![]));

    for is_rested in [true, false] {
        let mut machine = machine.clone();
        if is_rested {
            machine.work();
        }
        let is_routed = machine.broker.administer(machine.now, |engine| {
            engine.publish_as(
                &engine.operator("/")?,
                "amq.direct",
                "4999",
                &persistent(),
                b"",
            )
        });
        assert_eq!(is_routed, Ok(!is_rested));
        machine.visit(bind(Frames::hello().queue("q", true, &[]), 4999));
        machine.stop();
        let bindings = machine.reopen().unwrap().broker.engine().bindings();
        assert_eq!(bindings.len(), 1);
    }
}

#[test]
fn nothing_of_a_half_deleted_vhost_comes_back() {
    let (mut machine, _) = many_queues(false);
    machine
        .broker
        .administer(machine.now, |engine| engine.delete_vhost("/"));
    let engine = machine.broker.engine();
    assert!(engine.is_administering());
    assert_eq!(
        (engine.export().queues, engine.bindings()),
        (vec![], vec![])
    );
    let mut crashed = machine.clone();
    // No timer fires, so only the first slice reaches the disk.
    (0..20).for_each(|_| crashed.disk_step(&mut Rng::with_seed(1)));
    crashed.drive.disk.lose_unsynced();

    for mut machine in [machine, crashed.reopen().unwrap()] {
        let spec = VhostSpec {
            name: "/".into(),
            ..VhostSpec::default()
        };
        let put = |engine: &mut Engine| engine.put_vhost(spec);
        assert_eq!(machine.broker.administer(machine.now, put), Ok(true));
        machine.stop();
        let totals = machine.reopen().unwrap().broker.engine().totals();
        assert_eq!((totals.queues, totals.ready), (0, 0));
    }
}

#[test]
fn auto_delete_queues_go_in_slices_and_not_from_under_a_newcomer() {
    let (mut machine, id) = many_queues_with(false, true);
    let names = Vec::from_iter((0..QUEUES).map(|number| number.to_string()));
    let consume = |frames: Frames, name: &String| frames.consume(name, true);
    machine.send(id, names.iter().fold(Frames::new(), consume));
    machine.replies(id);
    machine.disconnect(id);
    while machine.broker.engine().totals().consumers > 0 {
        assert!(machine.fire_timers());
    }
    assert!(machine.broker.engine().totals().queues > 2);

    // Declared without auto-delete, so the old queue would refuse it.
    let declare = Frames::hello().queue(&names[QUEUES - 1], true, &[]);
    machine.connect(declare.consume(&names[QUEUES - 2], true));
    machine.work();
    let queues = machine.broker.engine().view(0).queues;
    let left = Vec::from_iter(queues.iter().map(|it| it.spec.name.clone()));
    assert_eq!(left, names[QUEUES - 2..]);
}

#[test]
fn many_consumers_stop_in_slices_and_get_nothing_meanwhile() {
    let mut machine = Machine::fresh(Limits::default());
    let subscribe = |frames: Frames, number: u32| {
        let queue = &number.to_string();
        frames.queue(queue, false, &[]).consume(queue, true)
    };
    let id = machine.connect((0..9000).fold(Frames::hello(), subscribe));
    machine.replies(id);
    let (reply_code, reply_text, class_id, method_id) = (200, "", 0, 0);
    let mut close_connection = Frames::new();
    #[rustfmt::skip]
    Method::ConnectionClose { reply_code, reply_text, class_id, method_id }.write(0, &mut close_connection.0);
    #[rustfmt::skip]
    let close_channel = Frames::new().method(Method::ChannelClose { reply_code, reply_text, class_id, method_id });

    for request in [Some(close_connection), Some(close_channel), None] {
        let (mut machine, is_answered) = (machine.clone(), request.is_some());
        match request {
            Some(frames) => machine.send(id, frames),
            None => machine.disconnect(id),
        }
        assert!(machine.broker.engine().totals().consumers > 0);
        assert!(machine.broker.output(id).is_empty());
        machine.connect(Frames::hello().publish("", "8999", Properties::default(), &[0, 7]));
        machine.work();
        let totals = machine.broker.engine().totals();
        assert_eq!((totals.consumers, totals.channels), (0, 1));
        assert_eq!(machine.broker.output(id).is_empty(), !is_answered);
        assert_eq!(numbers(&machine.drain("8999")), [(7, false)]);
    }
}

#[test]
fn a_crowd_is_closed_in_slices_and_can_declare_nothing_meanwhile() {
    let mut machine = Machine::fresh(Limits::default());
    let crowd = Vec::from_iter((0..1000).map(|_| machine.connect(Frames::hello())));
    crowd.iter().for_each(|&id| drop(machine.replies(id)));
    let delete = |engine: &mut Engine| engine.delete_vhost("/");
    machine.broker.administer(machine.now, delete);
    assert!(machine.broker.engine().totals().connections > 0);
    machine.send(crowd[999], Frames::new().queue("late", true, &[]));

    for id in crowd {
        let last = machine.replies(id).pop().unwrap();
        assert_eq!(last.method().name(), "connection.close");
    }
    let engine = machine.broker.engine();
    assert!(!engine.is_administering());
    assert_eq!(
        (engine.totals().connections, engine.totals().queues),
        (0, 0)
    );
}

/// `q` has this many messages that expire after a second.
fn about_to_expire(count: usize) -> (Machine, ConnectionId) {
    let mut machine = Machine::fresh(Limits::default());
    let arguments = dead_letters(&[("x-message-ttl", 1000.into())]);
    let declare = Frames::hello().queue("dead", false, &[]);
    let id = machine.connect(declare.queue("q", false, &arguments));
    let one = Frames::new().publish("", "q", Properties::default(), b"");
    machine.send(id, Frames(one.0.repeat(count)));
    machine.replies(id);
    machine.advance(1100);
    (machine, id)
}

#[test]
fn a_mass_expiry_does_not_use_up_the_turns_of_others() {
    let (mut machine, _) = about_to_expire(20_000);
    machine.fire_timers();
    let declare = Frames::hello().queue("other", false, &[]);
    let publish =
        |frames: Frames, n: u8| frames.publish("", "other", Properties::default(), &[0, n]);
    let other = machine.connect((0..100).fold(declare.consume("other", true), publish));
    assert_eq!(numbers(&machine.read(other, usize::MAX)).len(), 100);
    let died = |machine: &Machine| {
        machine
            .broker
            .engine()
            .totals()
            .counts
            .died
            .iter()
            .sum::<u64>()
    };
    assert!(died(&machine) < 20_000);
    machine.work();
    assert_eq!(died(&machine), 20_000);
}

#[test]
fn a_publisher_that_outruns_expiry_is_paced_until_it_has_caught_up() {
    let (mut machine, id) = about_to_expire(20_000);
    machine.fire_timers();
    let one = || Frames::new().publish("", "q", Properties::default(), b"");
    machine.send(id, one());
    let flood = machine.broker.take_flood(id).unwrap();
    machine.work();
    assert!(!machine.broker.engine().is_flooded(flood));
    machine.send(id, one());
    assert!(machine.broker.take_flood(id).is_none());
}
