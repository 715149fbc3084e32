//! Under `at-least-once`, no power cut loses a dead letter or, with one target, repeats it.

use fastrand::Rng;
use warren::store::Limits;
use warren::wire::{Method, Value};

use crate::amqp::{Frames, dead_letters, persistent};
use crate::machine::Machine;

/// More than are tried at a time.
const COUNT: u8 = 40;

#[test]
fn each_arrives_once_wherever_the_power_fails() {
    let rejects = ("x-overflow", Value::from("reject-publish"));
    let source = dead_letters(&[
        ("x-queue-type", "quorum".into()),
        ("x-dead-letter-strategy", "at-least-once".into()),
        ("x-message-ttl", 50.into()),
        rejects.clone(),
    ]);
    let small = [("x-max-length", 7.into()), rejects];
    for seed in 0..10 {
        let (mut random, mut machine) = (Rng::with_seed(seed), Machine::fresh(Limits::tiny()));
        let frames = Frames::hello().queue("q", true, &source).confirms();
        let publish = |frames: Frames, n| frames.publish("", "q", persistent(), &[n]);
        machine.visit((0..COUNT).fold(frames, publish));
        let mut arrived = Vec::new();
        for round in 0..20 {
            if round == 3 {
                machine.visit(Frames::hello().queue("dead", true, &small));
            }
            machine.advance(1000);
            for _ in 0..random.u32(..150) {
                machine.fire_timers();
                machine.disk_step(&mut random);
            }
            if random.bool() {
                machine.drive.disk.power_cut(random.u64(..));
                machine = machine.reopen().unwrap();
            }
            if round > 3 {
                // Its commit makes the acks durable.
                let taker = Frames::hello().method(Method::TxSelect {});
                let taker = machine.connect(taker.consume("dead", false));
                let replies = machine.replies(taker);
                let cancel = Method::BasicCancel {
                    consumer_tag: "dead",
                    no_wait: true,
                };
                let done = Frames::new().method(cancel).ack(0, true);
                machine.send(taker, done.method(Method::TxCommit {}));
                machine.work();
                machine.disconnect(taker);
                arrived.extend(replies.into_iter().flat_map(|reply| reply.body));
            }
        }
        arrived.sort();
        assert_eq!(arrived, Vec::from_iter(0..COUNT), "seed {seed}");
        assert_eq!(machine.broker.engine().totals().dead, 0);
    }
}
