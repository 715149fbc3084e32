//! What a large backlog costs. These write gigabytes, and are meant for a release build:
//! `cargo test --release --test suite size:: -- --ignored --nocapture --test-threads 1`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Instant;

use warren::wire::Properties;

use super::{Link, Process, await_that};
use crate::amqp::{Frames, persistent};

const MIB: f64 = 1_048_576.0;
const BATCH: usize = 1000;

fn memory_mib(broker: &Process, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", broker.child.id())).unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .unwrap();
    line.trim_matches(|c: char| !c.is_ascii_digit())
        .parse::<f64>()
        .unwrap()
        / 1024.0
}

fn folder_mb(home: &Path) -> u64 {
    let files = fs::read_dir(home.join("data")).unwrap();
    files
        .filter_map(|file| Some(file.ok()?.metadata().ok()?.blocks() * 512))
        .sum::<u64>()
        / 1_000_000
}

fn fill(
    broker: &Process,
    queues: &[String],
    count: usize,
    size: usize,
    properties: Properties<'_>,
) {
    let declare = |frames: Frames, queue: &String| frames.queue(queue, true, &[]);
    let mut link = broker.connect(queues.iter().fold(Frames::hello(), declare));
    let publish =
        |frames: Frames, queue: &String| frames.publish("", queue, properties, &vec![7; size]);
    let batch = queues
        .iter()
        .cycle()
        .take(BATCH)
        .fold(Frames::new(), publish);
    (0..count / BATCH).for_each(|_| link.send(batch.clone()).unwrap());
    // One sync covers the whole log, so this confirm vouches for all that came before.
    link.send(Frames::new().queue("last", true, &[]).confirms().publish(
        "",
        "last",
        persistent(),
        b"",
    ))
    .unwrap();
    link.expect("basic.ack");
}

fn drain(broker: &Process, queues: &[String], count: usize, auto_ack: bool) -> Link {
    let mut link = broker.connect(queues.iter().fold(Frames::hello(), |frames, queue| {
        frames.consume(queue, auto_ack)
    }));
    (0..count).for_each(|_| drop(link.expect("basic.deliver")));
    link
}

fn start_timed(home: &Path) -> (Process, u128) {
    let start = Instant::now();
    let broker = Process::start(home, &[]);
    broker.connect(Frames::hello()).expect("channel.open-ok");
    (broker, start.elapsed().as_millis())
}

#[test]
#[ignore = "writes gigabytes"]
fn a_backlog_stays_under_32_mib() {
    for (count, size) in [(1_000_000, 1024), (10_000_000, 16)] {
        for (kept, queue_count) in [(true, 1), (true, 100), (false, 1), (false, 100)] {
            let home = tempfile::tempdir().unwrap();
            let queues: Vec<String> = (0..queue_count)
                .map(|number| format!("q{number}"))
                .collect();
            let mut broker = Process::start(home.path(), &[]);
            fill(
                &broker,
                &queues,
                count,
                size,
                if kept {
                    persistent()
                } else {
                    Properties::default()
                },
            );
            let (mut peak, mut starts) = (memory_mib(&broker, "VmHWM"), Vec::new());
            for clean in [false, true].into_iter().filter(|_| kept) {
                if clean {
                    broker.stop();
                }
                drop(broker);
                let (restarted, millis) = start_timed(home.path());
                starts.push(millis);
                broker = restarted;
            }
            drain(&broker, &queues, count, true);
            peak = peak.max(memory_mib(&broker, "VmHWM"));
            println!(
                "{count} x {size} B, persistent {kept}, {queue_count} queues: peak {peak:.1} MiB, \
                 ms to start after a kill and a clean stop {starts:?}"
            );
            assert!(peak < 32.0);
        }
    }
}

#[test]
#[ignore = "writes gigabytes"]
fn an_unacked_delivery_costs_64_bytes() {
    let (home, queues, count) = (tempfile::tempdir().unwrap(), ["q".to_owned()], 1_000_000);
    let (broker, millis) = start_timed(home.path());
    println!(
        "empty: ready in {millis} ms, {:.1} MiB",
        memory_mib(&broker, "VmRSS")
    );
    fill(&broker, &queues, count, 1024, persistent());
    let _holding = drain(&broker, &queues, count, false);
    let peak = memory_mib(&broker, "VmHWM");
    println!("{count} unacked: peak {peak:.1} MiB");
    assert!(peak < 32.0 + 64.0 * count as f64 / MIB);
}

#[test]
#[ignore = "writes gigabytes"]
fn old_messages_do_not_pin_the_log() {
    let (home, busy) = (tempfile::tempdir().unwrap(), ["busy".to_owned()]);
    let broker = Process::start(home.path(), &[]);
    // Each round leaves one message behind, in the queue `last`.
    for _ in 0..100 {
        fill(&broker, &busy, 13_000, 4096, persistent());
        drain(&broker, &busy, 13_000, true);
    }
    await_that("the folder to shrink", || folder_mb(home.path()) < 256);
    println!("after 5.3 GB: {} MB", folder_mb(home.path()));
    drain(&broker, &["last".to_owned()], 100, true);
}
