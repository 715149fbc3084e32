//! Sends the same random operations to Warren and to RabbitMQ, and compares all that clients see.
//!
//! `make test-rabbitmq` runs a few seeds. `SEEDS=0..500` chooses others.

mod client;
mod oddities;
mod script;
mod side;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::{Duration, Instant};
use std::{env, thread};

use self::script::Step;
use self::side::{Seen, Side};
use warren::server::{Options, Server};

/// Of all the outcomes that RabbitMQ's own races allow, Warren's must be one. So a difference
/// counts if it shows at each of these pauses between looks, in milliseconds.
const PAUSES: [u64; 4] = [1, 3, 10, 40];
const SHRINKING_TIME: Duration = Duration::from_secs(8);

struct Difference {
    step: usize,
    story: String,
}

#[test]
#[ignore = "needs RabbitMQ at RABBITMQ_URL"]
fn random_operations_have_the_same_effects_on_rabbitmq() {
    let seeds = env::var("SEEDS").unwrap_or("0..25".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is like 0..500");
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    assert_alike("seed", seeds.map(|seed| (seed, script::generate(seed))));
}

#[test]
#[ignore = "needs RabbitMQ at RABBITMQ_URL"]
fn odd_requests_get_the_same_replies_from_rabbitmq() {
    assert_alike("script", (0..).zip(oddities::scripts()));
}

fn assert_alike(kind: &str, scripts: impl Iterator<Item = (u64, Vec<Step>)>) {
    let url = env::var("RABBITMQ_URL").expect("RABBITMQ_URL names a broker on this machine");
    let rabbitmq = url.rsplit(':').next().unwrap().trim_end_matches('/');
    let folder = tempfile::tempdir().unwrap();
    let warren = Server::start(Options::new(folder.path())).unwrap();
    let ports = [warren.address().port(), rabbitmq.parse().unwrap()];
    let mut failed = Vec::new();
    for (number, steps) in scripts {
        if let Some(difference) = lasting_difference(ports, &steps, &PAUSES) {
            println!(
                "{kind} {number}:\n{}",
                shrink(ports, steps, difference).story
            );
            failed.push(number);
        }
    }
    assert!(failed.is_empty(), "the brokers differ on {kind} {failed:?}");
}

fn lasting_difference(ports: [u16; 2], steps: &[Step], pauses: &[u64]) -> Option<Difference> {
    let attempt = |&pause| compare(ports, steps, Duration::from_millis(pause));
    pauses
        .iter()
        .map(attempt)
        .collect::<Option<Vec<_>>>()?
        .pop()
}

fn compare(ports: [u16; 2], steps: &[Step], pause: Duration) -> Option<Difference> {
    let mut sides = ports.map(Side::open);
    let mut queues = BTreeSet::new();
    let mut story = String::new();
    for (index, step) in steps.iter().enumerate() {
        queues.extend(step.declared_queue());
        let [Some(done), _] = sides.each_mut().map(|side| side.perform(step)) else {
            continue;
        };
        let [ours, theirs] = settle(&mut sides, &queues, pause);
        writeln!(story, "  client {}: {done}", step.client).unwrap();
        for topic in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            let [ours, theirs] =
                [&ours, &theirs].map(|seen| seen.get(topic).map_or(&[][..], |it| it));
            story += &tell(topic, ours, theirs);
        }
        if ours != theirs {
            let story = story.replace(script::PREFIX, "");
            return Some(Difference { step: index, story });
        }
        queues.retain(|queue| ours[*queue] != ["gone"]);
        sides.iter_mut().for_each(Side::forget);
    }
    None
}

/// The lines that agree, but for the dull ones, and then the first that does not.
fn tell(topic: &str, ours: &[String], theirs: &[String]) -> String {
    let agreeing = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
    let notable = |line: &&String| topic.starts_with("client") && !line.ends_with("-ok");
    let lines = ours[..agreeing].iter().filter(notable);
    let mut told: String = lines
        .map(|line| format!("      {topic}: {line}\n"))
        .collect();
    if ours != theirs {
        for (broker, lines) in [("Warren:  ", ours), ("RabbitMQ:", theirs)] {
            let line = lines.get(agreeing).map_or("nothing", |line| line);
            writeln!(told, "    ! {topic}, {broker} {line}").unwrap();
        }
    }
    told
}

/// Looks at both until they agree twice running, or have had ample time to.
fn settle(sides: &mut [Side; 2], queues: &BTreeSet<&'static str>, pause: Duration) -> [Seen; 2] {
    let mut agreed = None;
    for _ in 0..12 {
        let [ours, theirs] = sides.each_mut().map(|side| side.look(queues));
        let agrees = ours == theirs && !sides.iter().any(Side::awaits_confirms);
        if agrees && agreed.as_ref() == Some(&ours) {
            return [ours, theirs];
        }
        agreed = agrees.then_some(ours);
        thread::sleep(pause);
    }
    sides.each_mut().map(|side| side.look(queues))
}

/// Leaves out ever smaller runs of steps, as long as some difference remains.
fn shrink(ports: [u16; 2], mut steps: Vec<Step>, mut difference: Difference) -> Difference {
    let deadline = Instant::now() + SHRINKING_TIME;
    steps.truncate(difference.step + 1);
    for length in [16, 4, 1, 1] {
        let mut end = steps.len() - 1;
        while end > 0 && Instant::now() < deadline {
            let start = end.saturating_sub(length);
            let fewer = [&steps[..start], &steps[end..]].concat();
            if let Some(smaller) = lasting_difference(ports, &fewer, &PAUSES[1..2]) {
                steps = fewer[..=smaller.step].to_vec();
                difference = smaller;
            }
            end = start.min(steps.len() - 1);
        }
    }
    difference
}
