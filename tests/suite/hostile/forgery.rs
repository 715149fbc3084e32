//! Changes bytes of a data folder and then mends its checksums, so that the parsers behind them
//! meet nonsense. A start, a check and a repair may refuse it, and must not panic or hang.

use warren::engine::{check_data, repair_data};
use warren::store::{Disk, FileName, Limits};
use warren::wire::{Method, Value};

use super::conversation::Dice;
use crate::amqp::{Frames, dead_letters, persistent};
use crate::machine::Machine;

/// Its checkpoint and its log both hold most kinds of record.
fn original() -> Machine {
    let mut machine = Machine::fresh(Limits {
        checkpoint_bytes: 1 << 20,
        ..Limits::tiny()
    });
    for restart in [true, false] {
        let arguments = dead_letters(&[
            ("x-max-priority", Value::I64(2)),
            ("x-max-length", Value::I64(5)),
        ]);
        let mut frames = Frames::hello()
            .fanout("x", true)
            .queue("dead", true, &[])
            .queue("q", true, &arguments)
            .bind("q", "x", "");
        for _ in 0..7 {
            frames = frames.publish("x", "", persistent(), b"body");
        }
        frames = frames
            .method(Method::BasicGet {
                queue: "q",
                no_ack: false,
            })
            .queue("gone", true, &[])
            .delete_queue("gone");
        machine.visit(frames.method(Method::QueuePurge {
            queue: "dead",
            no_wait: false,
        }));
        machine.wait(300);
        if restart {
            machine = machine.reopen().unwrap();
        }
    }
    machine
}

fn mend_checksum(bytes: &mut [u8]) {
    let checksum = crc32fast::hash(&bytes[4..]);
    bytes[..4].copy_from_slice(&checksum.to_le_bytes());
}

fn mend_checksums(file: FileName, mut bytes: &mut [u8]) {
    if file == FileName::Checkpoint {
        return bytes.chunks_mut(bytes.len() / 2).for_each(mend_checksum);
    }
    while let Some(len) = bytes
        .get(20..24)
        .map(|len| u32::from_le_bytes(len.try_into().unwrap()) as usize)
        && let Some(block) = bytes.split_off_mut(..len).filter(|_| len >= 25)
    {
        mend_checksum(block);
    }
}

pub fn forge(choices: &[u8]) {
    thread_local!(static ORIGINAL: Machine = original());
    let (mut machine, dice) = (ORIGINAL.with(Machine::clone), &mut Dice(choices));
    let files = machine.drive.list().unwrap();
    while !dice.0.is_empty() {
        let (file, _) = files[dice.below(files.len())];
        machine.drive.edit(file, |bytes| {
            let (at, count) = (dice.below(bytes.len()), dice.below(12) + 1);
            let run = dice.below(2) == 1;
            let byte = dice.byte();
            bytes
                .iter_mut()
                .skip(at)
                .take(if run { count } else { 1 })
                .for_each(|old| *old = byte);
            if dice.below(8) < 7 {
                mend_checksums(file, bytes);
            }
        });
    }
    let checked = check_data(&mut machine.drive);
    assert_eq!(
        repair_data(&mut machine.drive, &mut warren::store::SimDisk::default()),
        checked
    );
    drop(machine.reopen());
}

#[test]
fn no_number_in_a_definition_overflows() {
    let mut original = original();
    original.stop();
    for name in ["clock_skew", "unused_message_id", "serial"] {
        for number in [i64::MIN, -1, 1 << 46, 1 << 61, i64::MAX] {
            let mut machine = original.clone();
            machine.drive.edit(FileName::Checkpoint, |bytes| {
                let field = format!("{name}l").into_bytes();
                let at = bytes.windows(field.len()).position(|bytes| bytes == field);
                bytes[at.unwrap() + field.len()..][..8].copy_from_slice(&number.to_be_bytes());
                mend_checksums(FileName::Checkpoint, bytes);
            });
            if let Ok(mut machine) = machine.reopen() {
                let hello = Frames::hello().queue("new", true, &[]);
                machine.visit(hello.publish("", "new", persistent(), b"new"));
                assert_eq!(machine.drain("new").len(), 1, "{name} {number}");
            }
        }
    }
}
