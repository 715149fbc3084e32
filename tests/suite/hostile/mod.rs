//! Seeded runs of what the fuzzers in `tests/fuzz` explore.

mod codec;
mod conversation;
mod forgery;

use std::panic::catch_unwind;

use fastrand::Rng;
use warren::wire::{Frame, Properties, RawTable, Table, Value};

use crate::amqp::Frames;
use crate::crashes::seeds;

fn survives(usual_seeds: u64, make: impl Fn(&mut Rng) -> Vec<u8>, run: fn(&[u8])) {
    let panics = |&seed: &u64| {
        let bytes = make(&mut Rng::with_seed(seed));
        catch_unwind(|| run(&bytes)).is_err()
    };
    let failed: Vec<u64> = seeds(0..usual_seeds).filter(panics).take(10).collect();
    assert!(failed.is_empty(), "these seeds panic: {failed:?}");
}

fn noise(random: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| random.u8(..)).collect()
}

#[test]
fn nothing_that_clients_send_panics_the_broker() {
    survives(300, |random| noise(random, 4000), conversation::converse);
}

#[test]
fn no_forged_folder_panics_a_start_or_a_repair() {
    survives(1000, |random| noise(random, 14), forgery::forge);
}

#[test]
fn mangled_frames_are_refused_or_read_back_the_same() {
    let nested = Value::Array(vec![
        Value::Table(Table::from_iter([("a", Value::I32(1))])),
        Value::F64(0.5),
    ]);
    let headers = Table::from_iter([("nested", nested.clone()), ("text", "é".into())]).to_bytes();
    let properties = Properties {
        headers: RawTable::parse(&headers).ok(),
        ..crate::amqp::persistent()
    };
    let stream = Frames::hello()
        .queue("q", true, &[("nested", nested)])
        .publish("", "q", properties, &headers)
        .0;
    let (mut frames, mut rest) = (Vec::new(), &stream[8..]);
    while let Ok(Some(frame)) = Frame::parse(rest, usize::MAX) {
        frames.push(rest.split_off(..frame.wire_len()).unwrap());
    }
    let mangled = |random: &mut Rng| {
        let mut bytes = random.choice(&frames).unwrap().to_vec();
        for _ in 0..random.u8(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = if random.bool() {
                random.u8(..)
            } else {
                *random.choice(b"\0\x01AFSVtxI").unwrap()
            };
        }
        bytes
    };
    survives(20_000, mangled, codec::decode);
}
