//! Data folders that earlier versions wrote stay readable.

use std::fs;

use warren::engine::{Now, check_data};
use warren::store::{Disk, FileName, Limits, Step};
use warren::wire::Value;

use crate::amqp::{Frames, Reply, persistent};
use crate::machine::{Drive, Machine, START, config};

fn bodies(replies: &[Reply]) -> Vec<&str> {
    replies
        .iter()
        .map(|reply| str::from_utf8(&reply.body).unwrap())
        .collect()
}

/// Written at `START` by a broker that was then killed, so part of it is in the checkpoint and part
/// in the log after it.
#[test]
fn version_1() {
    let mut drive = Drive::default();
    for entry in fs::read_dir(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/data-1"
    ))
    .unwrap()
    {
        let entry = entry.unwrap();
        let (file, bytes) = (
            FileName::parse(entry.file_name().to_str().unwrap()).unwrap(),
            fs::read(entry.path()).unwrap(),
        );
        drive.apply(&Step::Create(file)).unwrap();
        drive
            .apply(&Step::Write {
                file,
                offset: 0,
                bytes: bytes.into(),
                streamed: false,
            })
            .unwrap();
    }
    assert_eq!(check_data(&mut drive).unwrap().problems, []);
    let now = Now {
        wall: START.wall + 59_000,
        ..START
    };
    let mut machine = Machine::start(config(Limits::default()), drive, now).unwrap();

    let engine = machine.broker.engine();
    assert_eq!(
        engine.authenticate("ann", b"secret", false).unwrap().tags,
        ["monitoring"]
    );
    let permission = &engine
        .export()
        .permissions
        .into_iter()
        .find(|permission| permission.user == "ann")
        .unwrap();
    assert_eq!(
        [&permission.vhost, &permission.configure, &permission.read],
        ["商店", "^$", "^orders"]
    );
    assert_eq!(
        engine.queue_view("/", "delay", 0).unwrap().policy.unwrap(),
        "one-minute"
    );
    assert!(engine.queue_view("/", "deleted", 0).is_none());

    machine.visit(Frames::hello().publish("news", "", persistent(), b"new"));
    assert_eq!(
        bodies(&machine.drain("ranked")),
        ["2a", "2b", "2c", "1a", "1b", "1c", "0a", "0b", "0c", "new"]
    );
    let quorum = machine.drain("quorum");
    assert_eq!(bodies(&quorum), ["tried twice"]);
    assert_eq!(quorum[0].header("x-delivery-count"), Some(Value::I64(2)));
    assert_eq!(quorum[0].delivery(), Some((1, true)));

    machine.wait(999);
    let dead = machine.drain("dead");
    assert_eq!(bodies(&dead), ["rejected"]);
    let deaths = dead[0].header("x-death").unwrap().to_string();
    assert!(
        deaths.contains("rejected") && deaths.contains("delay"),
        "{deaths}"
    );
    machine.wait(1);
    assert_eq!(bodies(&machine.drain("dead")), ["waiting"]);
}
