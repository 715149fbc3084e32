//! A mixed load in which every message is accounted for: through kills, and for a long time.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;
use std::{fs, io};

use tempfile::tempdir;
use warren::wire::{Method, Properties, Value};

use super::{Link, Process, await_that};
use crate::amqp::{Frames, dead_letters};

/// Nobody reads the first, so its messages all expire into `dead`. The last gets transient ones.
const PUBLISHED_TO: [&str; 5] = ["delay", "work", "ranked", "quorum", "transient"];
const CONSUMED: [&str; 5] = ["dead", "work", "ranked", "quorum", "transient"];
const BATCH: u64 = 50;

#[derive(Default)]
struct Ledger {
    sent: u64,
    confirmed: u64,
    /// Confirmed, and not yet acked by the consumer.
    owed: HashSet<u64>,
    acked: HashSet<u64>,
    seen: HashSet<(String, u64)>,
    repeats: u64,
}

struct Load<'a> {
    ledger: &'a Mutex<Ledger>,
    address: SocketAddr,
    queues: &'a [&'a str],
    pause: Duration,
    over: AtomicBool,
}

fn topology() -> Frames {
    Frames::hello()
        .queue("dead", true, &[])
        .queue(
            "delay",
            true,
            &dead_letters(&[("x-message-ttl", Value::I64(100))]),
        )
        .queue("work", true, &dead_letters(&[]))
        .queue("ranked", true, &[("x-max-priority", Value::I64(4))])
        .queue(
            "quorum",
            true,
            &[
                ("x-queue-type", "quorum".into()),
                ("x-delivery-limit", Value::I64(100_000)),
            ],
        )
        .queue("transient", true, &[])
}

fn body(number: u64) -> Vec<u8> {
    number.to_be_bytes().repeat(1 + number as usize % 251)
}

impl Load<'_> {
    fn publish(&self) -> io::Result<()> {
        let mut link = Link::open(self.address, topology().confirms())?;
        let (first, mut confirmed) = (self.ledger.lock().unwrap().sent, 0);
        while !self.over.load(Ordering::Relaxed) {
            let mut frames = Frames::new();
            self.ledger.lock().unwrap().sent += BATCH;
            let end = confirmed + BATCH;
            for number in first + confirmed..first + end {
                let queue = self.queues[number as usize % self.queues.len()];
                let (delivery_mode, priority) = (
                    Some(if queue == "transient" { 1 } else { 2 }),
                    Some((number % 7) as u8),
                );
                frames = frames.publish(
                    "",
                    queue,
                    Properties {
                        delivery_mode,
                        priority,
                        ..Properties::default()
                    },
                    &body(number),
                );
            }
            link.send(frames)?;
            while confirmed < end {
                if let Method::BasicAck { delivery_tag, .. } = link.receive()?.method() {
                    let ledger = &mut *self.ledger.lock().unwrap();
                    let numbers = first + confirmed..first + delivery_tag;
                    ledger
                        .owed
                        .extend(numbers.filter(|number| !ledger.acked.contains(number)));
                    ledger.confirmed +=
                        delivery_tag - std::mem::replace(&mut confirmed, delivery_tag);
                }
            }
            sleep(self.pause);
        }
        Ok(())
    }

    /// Requeues some, rejects some, and now and then drops its connection. Ends with the broker.
    fn consume(&self) -> io::Result<()> {
        loop {
            let hello = topology().prefetch(200);
            let mut link = Link::open(
                self.address,
                CONSUMED
                    .iter()
                    .fold(hello, |frames, queue| frames.consume(queue, false)),
            )?;
            for _ in 0..5000 {
                let reply = link.receive()?;
                let Method::BasicDeliver {
                    consumer_tag,
                    delivery_tag,
                    redelivered,
                    ..
                } = reply.method()
                else {
                    continue;
                };
                let (queue, number) = (
                    str::from_utf8(consumer_tag).unwrap(),
                    u64::from_be_bytes(*reply.body.first_chunk().unwrap()),
                );
                assert_eq!(reply.body, body(number));
                let mut ledger = self.ledger.lock().unwrap();
                let again = !ledger.seen.insert((queue.into(), number));
                assert!(
                    redelivered || !again,
                    "{number} came from {queue} again, unmarked"
                );
                ledger.repeats += u64::from(ledger.acked.contains(&number));
                let requeue = number % 19 == 0 && !redelivered;
                let answer = if requeue || (queue == "work" && number % 3 == 0) {
                    Method::BasicReject {
                        delivery_tag,
                        requeue,
                    }
                } else {
                    ledger.acked.insert(number);
                    ledger.owed.remove(&number);
                    Method::BasicAck {
                        delivery_tag,
                        multiple: false,
                    }
                };
                drop(ledger);
                link.send(Frames::new().method(answer))?;
            }
        }
    }
}

/// Runs the load for as long as `meanwhile` takes, and kills the broker. With `settle`, it first
/// stops publishing and waits for all that is owed.
fn run(
    broker: Process,
    ledger: &Mutex<Ledger>,
    queues: &[&str],
    pause: Duration,
    settle: bool,
    meanwhile: impl FnOnce(&Process),
) {
    let load = Load {
        ledger,
        address: broker.address,
        queues,
        pause,
        over: AtomicBool::new(false),
    };
    scope(|threads| {
        let broker = broker;
        let publisher = threads.spawn(|| load.publish());
        threads.spawn(|| load.consume());
        meanwhile(&broker);
        if settle {
            load.over.store(true, Ordering::Relaxed);
            publisher.join().unwrap().unwrap();
            await_that("every confirmed message", || {
                ledger.lock().unwrap().owed.is_empty()
            });
            let Ledger {
                confirmed, repeats, ..
            } = *ledger.lock().unwrap();
            println!("{confirmed} confirmed, none lost, {repeats} delivered again after an ack");
        }
    });
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

#[test]
fn nothing_confirmed_is_lost_to_kill_9() {
    let (home, ledger) = (tempdir().unwrap(), Mutex::<Ledger>::default());
    let (kills, mut random) = (setting("WARREN_KILLS", 5), fastrand::Rng::with_seed(1));
    for round in 0..=kills {
        let enough = ledger.lock().unwrap().confirmed + random.u64(500..4000);
        run(
            Process::start(home.path(), &[]),
            &ledger,
            &PUBLISHED_TO[..4],
            Duration::ZERO,
            round == kills,
            |_| {
                await_that("confirms", || ledger.lock().unwrap().confirmed >= enough);
            },
        );
    }
}

#[cfg(target_os = "linux")]
pub fn descriptors(broker: &Process) -> usize {
    fs::read_dir(format!("/proc/{}/fd", broker.child.id()))
        .unwrap()
        .count()
}

#[test]
#[ignore = "takes 20 minutes"]
#[cfg(target_os = "linux")]
fn soak() {
    let (home, ledger) = (tempdir().unwrap(), Mutex::<Ledger>::default());
    run(
        Process::start(home.path(), &[]),
        &ledger,
        &PUBLISHED_TO,
        Duration::from_millis(40),
        true,
        |broker| {
            // One old message, which must not pin the log.
            let old = Frames::hello().confirms().queue("old", true, &[]).publish(
                "",
                "old",
                crate::amqp::persistent(),
                b"old",
            );
            broker.connect(old).expect("basic.ack");
            for minute in 1..=setting("WARREN_MINUTES", 20) {
                sleep(Duration::from_secs(60));
                let status =
                    fs::read_to_string(format!("/proc/{}/status", broker.child.id())).unwrap();
                let kib = |field: &str| {
                    status
                        .split(field)
                        .nth(1)
                        .unwrap()
                        .split_whitespace()
                        .next()
                        .unwrap()
                        .parse::<u64>()
                        .unwrap()
                };
                let files = fs::read_dir(home.path().join("data")).unwrap();
                let disk_mb = files
                    .filter_map(|file| file.ok()?.metadata().ok())
                    .map(|file| file.len())
                    .sum::<u64>()
                    / 1_000_000;
                let (resident, heap, descriptors) =
                    (kib("VmRSS:"), kib("RssAnon:"), descriptors(broker));
                let confirmed = ledger.lock().unwrap().confirmed;
                println!(
                    "minute {minute}: {confirmed} confirmed, {resident} KiB resident ({heap} heap), {disk_mb} MB of files, {descriptors} descriptors"
                );
                assert!(heap < 32 << 10 && disk_mb < 256 && descriptors < 80);
            }
            assert_eq!(
                broker
                    .connect(Frames::hello().consume("old", true))
                    .expect("basic.deliver")
                    .body,
                b"old"
            );
        },
    );
}
