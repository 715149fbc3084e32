//! One program for all the targets, so that it is built once. `WARREN_FUZZ` chooses among them.

#![no_main]

// The suite uses more of these two than the fuzzers do.
#[allow(dead_code)]
#[path = "../suite/amqp.rs"]
mod amqp;
#[path = "../suite/hostile/codec.rs"]
mod codec;
#[path = "../suite/hostile/conversation.rs"]
mod conversation;
#[path = "../suite/hostile/forgery.rs"]
mod forgery;
#[allow(dead_code)]
#[path = "../suite/machine.rs"]
mod machine;

use std::sync::LazyLock;

use warren::analysis::{definitions, link, warnings};
use warren::classroom::{Gradebook, HandIn, Lesson, Progress};
use warren::scenario::{Options, Simulation, parse, parse_partly};

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("WARREN_FUZZ").as_deref() {
        Ok("frames") => codec::decode,
        Ok("connection") => conversation::converse,
        Ok("log") => forgery::forge,
        Ok("scenario") => scenario,
        Ok("link") => link,
        Ok("lesson") => lesson,
        Ok("hand-in") => hand_in,
        Ok("definitions") => definitions,
        other => panic!("WARREN_FUZZ names no target: {other:?}"),
    });

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

fn scenario(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (scenario, mistakes) = parse_partly(&text);
    warnings::of_scenario(&scenario);
    if mistakes.is_empty() {
        let printed = scenario.to_string();
        assert_eq!(parse(&printed).unwrap().to_string(), printed);
        Simulation::new(&scenario, Options::default()).run_to_end(300);
    }
}

fn link(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    drop(link::decode(&text));
    assert_eq!(link::decode(&link::encode(&text).unwrap()).unwrap(), text);
}

fn lesson(bytes: &[u8]) {
    if let Ok(lesson) = Lesson::open(&String::from_utf8_lossy(bytes)) {
        for exercise in lesson.exercises("ann").iter().take(2) {
            drop(exercise.judge("a.#"));
        }
    }
}

fn hand_in(bytes: &[u8]) {
    static ASSIGNMENT: LazyLock<Lesson> = LazyLock::new(|| {
        Lesson::read(include_str!("../fixtures/classroom/week-1.lesson")).unwrap()
    });
    if let Ok(progress) = Progress::read(bytes) {
        progress.hand_in(&ASSIGNMENT, 0).write();
    }
    if HandIn::read(bytes).is_ok() {
        let mut book = Gradebook::new(ASSIGNMENT.clone());
        book.add("file", bytes);
        book.csv();
    }
}

fn definitions(bytes: &[u8]) {
    let report = definitions::read(&String::from_utf8_lossy(bytes), &Default::default());
    warnings::of_definitions(&report.definitions);
    definitions::write(&report.definitions, None);
    definitions::to_scenario(&report.definitions, &report.findings);
}
