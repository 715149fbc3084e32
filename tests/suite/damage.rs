//! Torn and damaged data folders: what a start, a check and a repair make of them.

use std::collections::BTreeSet;

use fastrand::Rng;
use warren::broker::Config;
use warren::engine::{DataReport, check_data, repair_data};
use warren::store::{Disk, FORMAT_VERSION, FileName, Limits, Step, StoreError};
use warren::wire::Method;

use crate::amqp::{Frames, persistent};
use crate::crashes::seeds;
use crate::machine::{Drive, Machine, config};

const QUEUES: [&str; 2] = ["left", "right"];
const MESSAGES: u32 = 40;

fn body(number: u32) -> Vec<u8> {
    format!("message {number:04} of the test").into()
}

fn publish(frames: Frames, number: u32) -> Frames {
    frames.publish("both", "", persistent(), &body(number))
}

/// A running broker whose two queues each hold all the messages, confirmed a while ago.
fn filled(limits: Limits) -> Machine {
    let mut machine = Machine::fresh(limits);
    let hello = Frames::hello().fanout("both", true).confirms();
    let id = machine.connect(QUEUES.iter().fold(hello, |frames, queue| {
        frames.queue(queue, true, &[]).bind(queue, "both", "")
    }));
    machine.replies(id);
    for number in 0..MESSAGES {
        machine.send(id, publish(Frames::new(), number));
        machine.replies(id);
    }
    machine.wait(300);
    machine
}

/// Where the message's body stands.
fn find(drive: &mut Drive, number: u32) -> (FileName, usize) {
    let body = body(number);
    let mut files = drive.list().unwrap().into_iter().rev();
    files
        .find_map(|(file, _)| {
            Some((
                file,
                drive
                    .contents(file)
                    .windows(body.len())
                    .position(|bytes| bytes == body)?,
            ))
        })
        .unwrap()
}

fn spoil(drive: &mut Drive, number: u32) -> (FileName, usize) {
    let (file, at) = find(drive, number);
    drive.edit(file, |bytes| bytes[at] ^= 1);
    (file, at)
}

/// The numbers of the messages in the queue, each of which must be intact.
fn drain(machine: &mut Machine, queue: &str) -> Vec<u32> {
    let number = |bytes: &[u8]| {
        (0..=MESSAGES)
            .find(|&number| body(number) == bytes)
            .expect("no bad byte is delivered")
    };
    machine
        .drain(queue)
        .iter()
        .map(|reply| number(&reply.body))
        .collect()
}

fn all_but(missing: u32) -> Vec<u32> {
    (0..MESSAGES).filter(|&number| number != missing).collect()
}

/// What the repair said, and a broker on the folder that it wrote.
fn repair(machine: &mut Machine) -> (DataReport, Machine) {
    let mut drive = Drive::default();
    let report = repair_data(&mut machine.drive, &mut drive).unwrap();
    assert_eq!(check_data(&mut machine.drive).unwrap(), report);
    drive.disk.lose_unsynced();
    assert_eq!(check_data(&mut drive).unwrap().problems, []);
    let config = Config {
        store: Limits {
            verify_bytes: u64::MAX,
            ..Limits::tiny()
        },
        ..Config::default()
    };
    (report, Machine::start(config, drive, machine.now).unwrap())
}

#[test]
fn a_torn_tail_is_cut_off_wherever_it_ends() {
    let mut machine = filled(Limits::default());
    let (file, _) = find(&mut machine.drive, 0);
    let before = machine.drive.contents(file).len();
    machine.visit(publish(Frames::hello().confirms(), MESSAGES));
    for len in before..machine.drive.contents(file).len() {
        let mut torn = machine.clone();
        torn.drive.edit(file, |bytes| bytes.truncate(len));
        assert_eq!(check_data(&mut torn.drive).unwrap().problems, []);
        let mut next = torn.reopen().unwrap();
        next.visit(publish(Frames::hello().confirms(), 0));
        let expected: Vec<u32> = (0..MESSAGES).chain([0]).collect();
        assert_eq!(drain(&mut next.reopen().unwrap(), "left"), expected);
    }
}

#[test]
fn damage_stops_the_start_with_its_file_and_offset() {
    for (number, clean) in [(0, true), (20, true), (0, false), (MESSAGES - 1, false)] {
        let mut machine = filled(Limits::default());
        if clean {
            machine.stop();
        }
        let (spoilt, at) = spoil(&mut machine.drive, number);
        let Some(StoreError::Damaged { file, offset, .. }) = machine.reopen().err() else {
            panic!("damage to message {number} went unnoticed");
        };
        assert_eq!(file, spoilt);
        assert!(
            (at - 120..=at).contains(&(offset as usize)),
            "{offset} is not the record that holds {at}"
        );

        let (report, mut repaired) = repair(&mut machine);
        assert_eq!((report.problems.len(), report.changes_lost), (1, !clean));
        for (queue, counted) in QUEUES.iter().zip(&report.queues) {
            assert_eq!(
                (&*counted.name, counted.intact, counted.lost),
                (*queue, u64::from(MESSAGES) - 1, 1)
            );
            assert_eq!(drain(&mut repaired, queue), all_but(number));
        }
    }
}

#[test]
fn damage_that_a_start_does_not_verify_stops_the_broker_when_it_is_read() {
    let mut machine = filled(Limits {
        verify_bytes: 0,
        ..Limits::tiny()
    });
    machine.stop();
    let (spoilt, _) = spoil(&mut machine.drive, 7);
    let mut next = machine.reopen().unwrap();
    assert!(drain(&mut next, "left").iter().all(|&number| number < 7));
    assert!(next.broker.is_stopped());
    assert!(
        matches!(next.broker.failure(), Some(&StoreError::Damaged { file, .. }) if file == spoilt)
    );
    assert_eq!(drain(&mut repair(&mut next).1, "right"), all_but(7));
}

#[test]
fn either_copy_of_the_checkpoint_is_enough_for_a_repair() {
    for copy in 0..2 {
        let mut machine = filled(Limits::tiny());
        machine.drive.edit(FileName::Checkpoint, |bytes| {
            // The format version: damage to it must not pass for a newer format.
            let at = bytes.len() / 2 * copy + 12;
            bytes[at] += 1;
        });
        assert!(matches!(
            machine.reopen().err(),
            Some(StoreError::Damaged {
                file: FileName::Checkpoint,
                ..
            })
        ));
        let (report, mut repaired) = repair(&mut machine);
        assert!(!report.changes_lost);
        assert_eq!(drain(&mut repaired, "left"), all_but(MESSAGES));
    }
}

#[test]
fn messages_outlive_the_loss_of_their_queue_s_definition() {
    let mut machine = filled(Limits {
        checkpoint_bytes: 1 << 20,
        segment_bytes: 512,
        ..Limits::default()
    });
    let (first_with_messages, _) = find(&mut machine.drive, 3);
    for (file, _) in machine
        .drive
        .list()
        .unwrap()
        .into_iter()
        .filter(|(file, _)| *file < first_with_messages)
    {
        machine.drive.apply(&Step::Remove(file)).unwrap();
    }
    assert!(matches!(
        machine.reopen().err(),
        Some(StoreError::Damaged {
            file: FileName::Checkpoint,
            ..
        })
    ));
    let (report, mut repaired) = repair(&mut machine);
    assert!(
        report.changes_lost && report.stand_ins.len() == 5,
        "{report:?}"
    );
    assert!(drain(&mut repaired, "salvaged-0").ends_with(&all_but(MESSAGES)[3..]));
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let mut machine = filled(Limits::default());
    let version = FORMAT_VERSION + 1;
    machine.drive.edit(FileName::Checkpoint, |bytes| {
        bytes[12..16].copy_from_slice(&version.to_le_bytes());
        let checksum = crc32fast::hash(&bytes[4..]);
        bytes[..4].copy_from_slice(&checksum.to_le_bytes());
    });
    let newer = Some(StoreError::NewerFormat { version });
    assert_eq!(machine.reopen().err(), newer);
    assert_eq!(check_data(&mut machine.drive).err(), newer);
}

/// Gives whether nothing but a bit was changed.
fn damage_at_random(drive: &mut Drive, random: &mut Rng) -> bool {
    let files = drive.list().unwrap();
    let (file, len) = *random.choice(&files).unwrap();
    let (at, kind) = (random.usize(..len.max(1) as usize), random.u8(..8));
    match kind {
        0 => drive.apply(&Step::Remove(file)).unwrap(),
        1 => drive.edit(file, |bytes| bytes.truncate(at)),
        2 => drive.edit(file, |bytes| {
            bytes
                .iter_mut()
                .skip(at)
                .take(300)
                .for_each(|byte| *byte = 0)
        }),
        3 => drive.edit(file, |bytes| {
            bytes
                .iter_mut()
                .skip(at)
                .take(40)
                .for_each(|byte| *byte = random.u8(..))
        }),
        _ => drive.edit(file, |bytes| {
            bytes
                .iter_mut()
                .skip(at)
                .take(1)
                .for_each(|byte| *byte ^= 1 << random.u8(..8))
        }),
    }
    kind > 3
}

#[test]
fn damage_anywhere_is_noticed_or_harmless_and_can_be_repaired() {
    let paged = Limits {
        checkpoint_bytes: 1 << 20,
        ..Limits::tiny()
    };
    let originals = [Limits::tiny(), paged, Limits::default()].map(|limits| {
        let mut machine = filled(limits);
        let get = Method::BasicGet {
            queue: "left",
            no_ack: true,
        };
        machine.visit((0..10).fold(Frames::hello(), |frames, _| frames.method(get.clone())));
        machine.wait(300);
        machine
    });
    for seed in seeds(0..400) {
        let mut random = Rng::with_seed(seed);
        let mut machine = random.choice(&originals).unwrap().clone();
        let clean = random.bool();
        if clean {
            machine.stop();
        }
        let count = random.usize(1..4);
        let flips = (0..count)
            .filter(|_| damage_at_random(&mut machine.drive, &mut random))
            .count();
        let (report, mut repaired) = repair(&mut machine);
        match Machine::start(config(Limits::tiny()), machine.drive.clone(), machine.now) {
            Err(error) => assert!(
                !report.problems.is_empty(),
                "seed {seed}: the check missed that {error}"
            ),
            // After a crash, the loss of the log's whole end cannot be told from a torn tail.
            Ok(mut next) if (clean || (count, flips) == (1, 1)) && !report.queues.is_empty() => {
                assert_eq!(report.problems, [], "seed {seed}");
                assert_eq!(
                    drain(&mut next, "left"),
                    all_but(MESSAGES)[10..],
                    "seed {seed}"
                );
                assert_eq!(drain(&mut next, "right"), all_but(MESSAGES), "seed {seed}");
            }
            Ok(_) => {}
        }
        for queue in &report.queues {
            let numbers = drain(&mut repaired, &queue.name);
            // Out of a damaged record, a sound body may come with a wrong deadline.
            let short = queue.intact - numbers.len() as u64;
            assert!(
                short <= if report.changes_lost { count as u64 } else { 0 },
                "seed {seed}: {report:?}"
            );
            if clean && !report.changes_lost {
                assert_eq!(
                    queue.intact + queue.lost,
                    if queue.name == "left" { 30 } else { 40 }
                );
                assert_eq!(
                    numbers,
                    Vec::from_iter(BTreeSet::from_iter(numbers.clone())),
                    "seed {seed}"
                );
            }
        }
        assert_eq!(repaired.broker.failure(), None, "seed {seed}");
    }
}
