//! Drives the engine with no socket, file or clock: an hour's delay passes in one step.

use warren::broker::{Broker, Config};
use warren::engine::{Now, QueueSpec, Watch};
use warren::scenario::narrate;
use warren::store::SimDisk;
use warren::wire::{Properties, Table};

const HOUR: u64 = 3_600_000;

fn at(millis: u64) -> Now {
    Now {
        monotonic: millis,
        wall: millis,
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut disk = SimDisk::default();
    let mut broker = Broker::open(Config::default(), at(0), &mut disk)?;
    broker.watch(Watch::Everything);
    broker.administer(at(0), |engine| {
        let actor = engine.operator("/")?;
        let arguments = Table::from_iter([
            ("x-message-ttl", (HOUR as i64).into()),
            ("x-dead-letter-exchange", "".into()),
            ("x-dead-letter-routing-key", "work".into()),
        ]);
        engine.declare_queue(
            &actor,
            QueueSpec {
                name: "work".into(),
                ..QueueSpec::default()
            },
        )?;
        engine.declare_queue(
            &actor,
            QueueSpec {
                name: "delay".into(),
                arguments,
                ..QueueSpec::default()
            },
        )?;
        engine.publish_as(&actor, "", "delay", &Properties::default(), b"later")
    })?;

    // Do the disk's work at once, and jump from each deadline to the next.
    let mut now = 0;
    loop {
        while let Some(request) = broker.poll_disk() {
            broker.handle_disk(at(now), disk.perform(request));
        }
        let Some(deadline) = broker.poll_timeout() else {
            break;
        };
        now = now.max(deadline);
        broker.handle_timeout(at(now));
    }

    for event in broker.take_events() {
        println!("{:>7} ms  {}", event.at, narrate::event(&event));
    }
    assert_eq!(now, HOUR);
    assert_eq!(
        broker
            .engine()
            .queue_view("/", "work", 0)
            .map(|queue| queue.ready),
        Some(1)
    );
    Ok(())
}

#[test]
fn the_message_arrives_after_an_hour() {
    main().unwrap();
}
