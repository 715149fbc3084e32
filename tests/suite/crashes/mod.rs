//! The seeded simulation of crashes. `WARREN_SEEDS=FROM..TO` runs other seeds.

mod client;
mod model;
mod topology;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use warren::store::{FileName, Limits, Step};
use warren::wire::{Method, Properties};
use world::{Tally, World};

use crate::amqp::{Frames, dead_letters, names};
use crate::machine::Machine;

fn breaks_a_promise(seed: u64, skips: Option<fn(&Step) -> bool>, tally: &mut Tally) -> bool {
    catch_unwind(AssertUnwindSafe(|| World::run(seed, skips, tally))).is_err()
}

/// The seeds that `WARREN_SEEDS` names, or the usual ones.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    std::env::var("WARREN_SEEDS").map_or(usual, |range| {
        let (from, to) = range.split_once("..").expect("WARREN_SEEDS is FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    })
}

#[test]
fn no_promise_is_broken() {
    let mut tally = Tally::default();
    let broken = seeds(0..300).filter(|&seed| breaks_a_promise(seed, None, &mut tally));
    let broken: Vec<u64> = broken
        .inspect(|seed| println!("that was seed {seed}"))
        .take(10)
        .collect();
    println!("{tally:#?}");
    assert!(broken.is_empty(), "these seeds break a promise: {broken:?}");
}

#[test]
fn nothing_is_delivered_during_a_stop() {
    let mut machine = Machine::fresh(Limits::default());
    let arguments = dead_letters(&[
        ("x-queue-type", "quorum".into()),
        ("x-delivery-limit", 0.into()),
    ]);
    let hello = Frames::hello().queue("dead", false, &[]);
    let hello = hello.queue("q", true, &arguments).consume("q", false);
    // It closes first, so its message reaches the limit while the next consumer is still there.
    let holder = machine.connect(hello.publish("", "q", Properties::default(), b"held"));
    let waiter = machine.connect(Frames::hello().consume("dead", true));
    machine.replies(holder);
    machine.replies(waiter);
    machine.stop();
    assert_eq!(names(&machine.replies(waiter)), ["connection.close"]);
}

#[test]
fn a_stale_request_for_a_body_stalls_no_queue() {
    let (queue, no_wait) = ("q", false);
    let mut machine = Machine::fresh(Limits::tiny());
    machine.visit(Frames::hello().queue(queue, false, &[]));
    let [purged, kept] = [b"purged", b"wanted"].map(|body| {
        let hello = Frames::hello().publish("", queue, Properties::default(), body);
        let no_ack = false;
        let holder = machine.connect(hello.method(Method::BasicGet { queue, no_ack }));
        machine.replies(holder);
        holder
    });
    let consumer = machine.connect(Frames::hello().consume(queue, true));
    machine.replies(consumer);
    machine.disconnect(purged);
    machine.send(
        kept,
        Frames::new().method(Method::QueuePurge { queue, no_wait }),
    );
    machine.disconnect(kept);
    let replies = machine.replies(consumer);
    assert_eq!(
        Vec::from_iter(replies.iter().map(|it| &it.body)),
        [b"wanted"]
    );
}

fn assert_noticed(skips: fn(&Step) -> bool) {
    let first = (0..300).find(|&seed| breaks_a_promise(seed, Some(skips), &mut Tally::default()));
    println!(
        "noticed by seed {}",
        first.expect("a missing sync is noticed")
    );
}

#[test]
fn it_notices_a_log_that_is_not_synced() {
    assert_noticed(|step| matches!(step, Step::Sync(FileName::Segment(_))));
}

#[test]
fn it_notices_a_checkpoint_that_is_not_synced() {
    assert_noticed(|step| matches!(step, Step::Sync(FileName::NextCheckpoint)));
}

#[test]
fn it_notices_a_folder_that_is_not_synced() {
    assert_noticed(|step| matches!(step, Step::SyncFolder));
}

#[test]
fn a_get_is_answered_when_its_message_goes_before_it_is_read_back() {
    let (queue, no_wait, no_ack) = ("q", false, true);
    let purge = Frames::new().method(Method::QueuePurge { queue, no_wait });
    for (removal, answer) in [
        (purge, "basic.get-empty"),
        (Frames::new().delete_queue(queue), "channel.close"),
    ] {
        let mut machine = Machine::fresh(Limits::tiny());
        let hello = Frames::hello().queue(queue, false, &[]);
        let remover = machine.connect(hello.publish("", queue, Properties::default(), b"cold"));
        let getter = machine.connect(Frames::hello());
        machine.replies(getter);
        machine.send(
            getter,
            Frames::new().method(Method::BasicGet { queue, no_ack }),
        );
        machine.send(remover, removal);
        let replies = machine.replies(getter);
        assert_eq!(names(&replies), [answer]);
    }
}
