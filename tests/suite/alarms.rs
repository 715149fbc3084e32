//! Short of memory or disk, publishers wait while consumers go on.

use warren::broker::Shortage;
use warren::engine::ConnectionId;
use warren::store::Limits;
use warren::wire::Method;

use crate::amqp::{Frames, Reply, dead_letters, names, persistent};
use crate::machine::Machine;

fn message(queue: &str) -> Frames {
    Frames::new().publish("", queue, persistent(), &[7; 500])
}

#[test]
fn an_alarm_blocks_publishers_only_and_lifts() {
    for (memory, reason) in [(true, "low on memory"), (false, "low on disk")] {
        let mut machine = Machine::fresh(Limits::default());
        let publisher = machine.connect(Frames::hello().queue("q", true, &[]).confirms());
        machine.send(publisher, message("q"));
        machine.replies(publisher);

        machine.broker.set_shortage(
            machine.now,
            Shortage {
                memory,
                disk: !memory,
            },
        );
        machine.send(publisher, message("q"));
        let replies = machine.replies(publisher);
        assert_eq!(
            Vec::from_iter(replies.iter().map(Reply::method)),
            [Method::ConnectionBlocked { reason }]
        );
        assert_eq!(machine.drain("q").len(), 1);

        machine
            .broker
            .set_shortage(machine.now, Shortage::default());
        assert_eq!(
            names(&machine.replies(publisher)),
            ["connection.unblocked", "basic.ack"]
        );
        assert_eq!(machine.drain("q").len(), 1);
    }
}

/// A disk that was filled by publishing to the queues in turn. Gives the blocked publisher, and
/// how many messages it sent.
fn full_disk(queues: &[&str]) -> (Machine, ConnectionId, usize) {
    // The server's sizes, divided by 512.
    let mut machine = Machine::fresh(Limits {
        window_bytes: 16 << 10,
        read_bytes: 1 << 10,
        unwritten_bytes: 4 << 10,
        segment_bytes: 16 << 10,
        checkpoint_bytes: 64 << 10,
        reserve_bytes: 64 << 10,
        ..Limits::default()
    });
    machine.drive.disk.capacity = Some(2 << 20);
    let hello = Frames::hello().confirms().queue("dead", true, &[]);
    let publisher = machine.connect(queues.iter().fold(hello, |frames, queue| {
        frames.queue(queue, true, &dead_letters(&[]))
    }));
    let mut sent = 0;
    while !names(&machine.replies(publisher)).contains(&"connection.blocked") {
        machine.send(publisher, message(queues[sent % queues.len()]));
        sent += 1;
    }
    assert!(sent > 3000, "only {sent} messages fit");
    (machine, publisher, sent)
}

/// Consumes with a prefetch, answering each message, and gives how many there were.
fn work_off(machine: &mut Machine, queue: &str, answer: fn(u64) -> Frames) -> usize {
    let consumer = machine.connect(Frames::hello().prefetch(10).consume(queue, false));
    let mut count = 0;
    loop {
        machine.wait(20);
        let tags: Vec<_> = machine
            .replies(consumer)
            .iter()
            .filter_map(Reply::delivery)
            .collect();
        if tags.is_empty() {
            machine.disconnect(consumer);
            return count;
        }
        count += tags.len();
        tags.into_iter()
            .for_each(|(tag, _)| machine.send(consumer, answer(tag)));
    }
}

fn ack(tag: u64) -> Frames {
    Frames::new().ack(tag, false)
}

#[test]
fn a_full_disk_is_drained_and_the_alarm_lifts() {
    let (mut machine, publisher, sent) = full_disk(&["q"]);
    assert_eq!(work_off(&mut machine, "q", ack), sent);
    assert_eq!(
        names(&machine.replies(publisher)),
        ["connection.unblocked", "basic.ack"]
    );
    machine.stop();
    assert!(machine.drive.disk.used_bytes() < 256 << 10);
}

#[test]
fn a_full_disk_is_drained_after_a_crash() {
    let (mut machine, _, sent) = full_disk(&["q"]);
    machine.drive.disk.lose_unsynced();
    let mut machine = machine.reopen().unwrap();
    assert_eq!(work_off(&mut machine, "q", ack), sent - 1);
    machine.wait(1000);
    assert_eq!(machine.broker.alarm(), None);
}

#[test]
fn draining_one_of_two_interleaved_queues_frees_a_full_disk() {
    let (mut machine, _, sent) = full_disk(&["a", "b"]);
    let drained = work_off(&mut machine, "a", ack);
    machine.wait(1000);
    assert_eq!(machine.broker.alarm(), None);
    assert_eq!(drained + work_off(&mut machine, "b", ack), sent);
}

#[test]
fn a_full_disk_is_drained_through_a_dead_letter_queue() {
    let (mut machine, _, sent) = full_disk(&["q"]);
    let reject = |delivery_tag| {
        Frames::new().method(Method::BasicReject {
            delivery_tag,
            requeue: false,
        })
    };
    let rejected = work_off(&mut machine, "q", reject);
    let mut dead = 0;
    for _ in 0..20 {
        machine.wait(1000);
        dead += work_off(&mut machine, "dead", ack);
    }
    assert!(dead >= rejected, "{dead} of {rejected} came out");
    assert_eq!(dead + work_off(&mut machine, "q", ack), sent);
    assert_eq!(machine.broker.alarm(), None);
}

#[test]
fn a_failed_sync_confirms_nothing_and_stops_the_broker() {
    let mut machine = Machine::fresh(Limits::default());
    let publisher = machine.connect(Frames::hello().queue("q", true, &[]).confirms());
    machine.replies(publisher);
    machine.drive.disk.fail_syncs = true;
    machine.send(publisher, message("q"));
    assert_eq!(names(&machine.replies(publisher)), ["connection.close"]);
    assert!(machine.broker.is_stopped());
}

/// Or half-sent messages that together reach the memory limit would wait for each other for ever.
#[test]
fn under_an_alarm_half_sent_messages_are_finished_one_at_a_time() {
    let mut machine = Machine::fresh(Limits::default());
    let whole = Frames::hello()
        .queue("q", true, &[])
        .publish("", "q", persistent(), &[7; 1 << 20])
        .0;
    let parts: Vec<_> = whole
        .chunks(400_000)
        .map(|part| Frames(part.into()))
        .collect();
    let [first, second] = [(); 2].map(|()| machine.connect(parts[0].clone()));
    machine.broker.set_shortage(
        machine.now,
        Shortage {
            memory: true,
            disk: false,
        },
    );
    for id in [first, second] {
        machine.send(id, parts[1].clone());
    }
    assert_eq!(
        [first, second].map(|id| machine.broker.wants_bytes(id)),
        [true, false]
    );
    for id in [second, first] {
        machine.send(id, parts[2].clone());
    }
    assert_eq!(machine.drain("q").len(), 2);
}

#[test]
fn a_stop_does_not_wait_for_room_that_never_comes() {
    let (mut machine, _, sent) = full_disk(&["q"]);
    machine.drive.disk.capacity = Some(0);
    machine.broker.shut_down(machine.now);
    machine.wait(1000);
    let failure = machine.broker.failure().unwrap().to_string();
    assert!(failure.contains("too full for a clean stop"), "{failure}");

    machine.drive.disk.capacity = None;
    machine.drive.disk.lose_unsynced();
    assert_eq!(machine.reopen().unwrap().drain("q").len(), sent - 1);
}
