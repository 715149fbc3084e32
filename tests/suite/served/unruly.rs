//! Clients that misbehave and resources that run out, while others keep being served.

use std::io::{Read, Write};
use std::net::Shutdown;

use tempfile::tempdir;
use warren::wire::{Method, Value};

use super::{Link, Process, await_that};
use crate::amqp::{Frames, dead_letters, persistent};

fn fill(broker: &Process, queue: &str, count: u64, size: usize) {
    let mut link = broker.connect(Frames::hello().queue(queue, true, &[]).confirms());
    for _ in 0..count {
        link.send(Frames::new().publish("", queue, persistent(), &vec![1; size]))
            .unwrap();
    }
    while !matches!(link.expect("basic.ack").method(), Method::BasicAck { delivery_tag, .. } if delivery_tag == count)
    {
    }
}

/// A publish of a large body, without its last bytes.
fn unfinished(size: usize, missing: usize) -> Frames {
    let mut frames =
        Frames::hello()
            .confirms()
            .publish("", "nowhere", persistent(), &vec![1; size]);
    frames.0.truncate(frames.0.len() - missing);
    frames
}

#[test]
fn clients_that_stall_or_hoard_hold_up_nobody_and_lose_nothing() {
    let home = tempdir().unwrap();
    let broker = Process::start(home.path(), &[]);
    fill(&broker, "backlog", 200, 100_000);
    let mut never_acks = broker.connect(Frames::hello().prefetch(20).consume("backlog", false));
    never_acks.expect("basic.deliver");
    let never_reads = broker.connect(Frames::hello().consume("backlog", false));
    let stalled = [
        broker.connect(Frames::new()),
        broker.connect(Frames(b"AMQ".into())),
        broker.connect(unfinished(100, 3)),
        broker.connect(unfinished(4 << 20, 1 << 20)),
    ];
    broker.assert_serving();

    drop((never_acks, never_reads, stalled));
    let mut consumer = broker.connect(Frames::hello().consume("backlog", true));
    for _ in 0..200 {
        assert_eq!(consumer.expect("basic.deliver").body.len(), 100_000);
    }
}

#[test]
fn a_client_that_vanishes_with_replies_unread_gives_its_messages_back() {
    let home = tempdir().unwrap();
    let broker = Process::start(home.path(), &[]);
    fill(&broker, "backlog", 1, 16 << 20);
    let mut getter = broker.connect(Frames::hello());
    getter.expect("channel.open-ok");
    getter
        .send(Frames::new().method(Method::BasicGet {
            queue: "backlog",
            no_ack: false,
        }))
        .unwrap();
    getter.stream.peek(&mut [0]).unwrap();
    drop(getter);
    let mut consumer = broker.connect(Frames::hello().consume("backlog", true));
    assert_eq!(consumer.expect("basic.deliver").delivery(), Some((1, true)));
}

#[test]
fn a_huge_body_is_refused_when_it_is_announced() {
    let home = tempdir().unwrap();
    let broker = Process::start(home.path(), &[]);
    for size in [(16 << 20) + 1, u64::MAX] {
        let mut frames = Frames::hello().publish("", "q", persistent(), b"");
        let at = frames.0.len() - 12;
        frames.0[at..at + 8].copy_from_slice(&size.to_be_bytes());
        let refusal = broker.connect(frames).expect("channel.close");
        assert!(matches!(
            refusal.method(),
            Method::ChannelClose {
                reply_code: 406,
                ..
            }
        ));
    }
    broker.assert_serving();
}

#[test]
#[cfg(target_os = "linux")]
fn a_storm_of_connections_leaves_no_descriptor_behind() {
    let home = tempdir().unwrap();
    let broker = Process::start(home.path(), &[]);
    broker.assert_serving();
    let before = super::endurance::descriptors(&broker);
    let mut regular = broker.connect(
        Frames::hello()
            .queue("newcomer", true, &[])
            .consume("newcomer", true),
    );
    let whole = Frames::hello()
        .queue("", false, &[("x-expires", Value::I64(1))])
        .0;
    for number in 0..1000 {
        drop(broker.connect(Frames(whole[..whole.len().min(number % 400)].into())));
    }
    regular.assert_served();
    drop(regular);
    await_that("the sockets to close", || {
        super::endurance::descriptors(&broker) <= before
    });
}

#[test]
fn out_of_descriptors_new_clients_wait_and_the_store_goes_on() {
    let home = tempdir().unwrap();
    let broker = Process::start_after("ulimit -n 100", home.path(), &[]);
    let mut regular = broker.connect(Frames::hello().queue("q", true, &[]).confirms());
    regular.expect("confirm.select-ok");
    let crowd: Vec<Link> = (0..100).map(|_| broker.connect(Frames::hello())).collect();
    broker.await_log("new clients must wait");
    // Enough for new segments and a checkpoint, each of which needs a descriptor.
    for _ in 0..10 {
        regular
            .send(Frames::new().publish("", "q", persistent(), &vec![1; 4 << 20]))
            .unwrap();
        regular.expect("basic.ack");
    }
    drop(crowd);
    broker.assert_serving();
}

#[test]
fn a_memory_alarm_lifts_when_the_blocked_hoarder_vanishes() {
    let home = tempdir().unwrap();
    let broker = Process::start(home.path(), &["--memory-limit", "80MB"]);
    fill(&broker, "q", 1, 10);
    let mut hoarder = broker.connect(Frames::hello().method(Method::TxSelect {}));
    let message = Frames::new().publish("", "q", persistent(), &vec![1; 1 << 20]);
    let mut sender = hoarder.stream.try_clone().unwrap();
    let sending = std::thread::spawn(move || while sender.write_all(&message.0).is_ok() {});
    hoarder.expect("connection.blocked");
    let mut publisher = broker.connect(Frames::hello().confirms().publish(
        "",
        "q",
        persistent(),
        b"late",
    ));
    publisher.expect("connection.blocked");
    broker
        .connect(Frames::hello().consume("q", true))
        .expect("basic.deliver");

    hoarder.stream.shutdown(Shutdown::Both).unwrap();
    sending.join().unwrap();
    drop(hoarder);
    publisher.expect("connection.unblocked");
    publisher.expect("basic.ack");
}

#[test]
fn a_low_disk_blocks_publishers_while_consumers_go_on() {
    let home = tempdir().unwrap();
    fill(&Process::start(home.path(), &[]), "q", 1, 10);
    let broker = Process::start(home.path(), &["--disk-free-limit", "1000PB"]);
    let mut consumer = broker.connect(Frames::hello().consume("q", true));
    consumer.expect("basic.deliver");
    let blocked = broker
        .connect(Frames::hello().publish("", "q", persistent(), b""))
        .expect("connection.blocked");
    assert_eq!(
        blocked.method(),
        Method::ConnectionBlocked {
            reason: "low on disk"
        }
    );
}

#[test]
fn dropped_dead_letters_are_logged_without_flooding_the_log() {
    let home = tempdir().unwrap();
    let mut broker = Process::start(home.path(), &[]);
    let mut link = broker.connect(Frames::hello().confirms().queue(
        "q",
        true,
        &dead_letters(&[("x-max-length", Value::I64(0))]),
    ));
    for _ in 0..50 {
        link.send(Frames::new().publish("", "q", persistent(), b""))
            .unwrap();
        link.expect("basic.ack");
    }
    drop(link);
    broker.stop();
    let log = broker.log();
    let counts = log.split("dead letters dropped: ").skip(1);
    let counts: Vec<u64> = counts
        .map(|rest| rest.split(',').next().unwrap().parse().unwrap())
        .collect();
    assert!(
        counts.len() < 10 && counts.iter().sum::<u64>() == 50,
        "{log}"
    );
    assert!(
        log.contains(
            "from queue \"q\" in vhost \"/\": its dead-letter exchange routes to no queue"
        ),
        "{log}"
    );
}

#[test]
fn a_client_that_never_finishes_its_handshake_is_hung_up_on() {
    let home = tempdir().unwrap();
    let broker = Process::start(home.path(), &[]);
    for mut link in [&b""[..], b"AMQ"].map(|start| broker.connect(Frames(start.into()))) {
        assert_eq!(link.stream.read(&mut [0]).unwrap(), 0);
    }
    broker.await_log("the handshake timed out");
}
