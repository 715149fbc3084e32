//! Times the patterns that make a backtracking matcher explode: `cargo bench --bench topic`.

use std::time::Instant;

use warren::broker::{Broker, Config};
use warren::engine::{BindingSpec, DestinationKind, Now};
use warren::store::SimDisk;
use warren::wire::{Properties, Table};

const ROUNDS: u32 = 10_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let key = "a.".repeat(127) + "a";
    for (unit, count) in [("#.", 127), ("#.a.", 63), ("#.*.", 63)] {
        let mut broker = Broker::open(Config::default(), Now::default(), &mut SimDisk::default())?;
        let each = broker.administer(Now::default(), |engine| {
            let actor = engine.operator("/")?;
            let binding = BindingSpec {
                vhost: "/".into(),
                source: "amq.topic".into(),
                destination_kind: DestinationKind::Exchange,
                destination: "amq.fanout".into(),
                routing_key: unit.repeat(count) + "z",
                arguments: Table::default(),
            };
            engine.bind(&actor, binding)?;
            let start = Instant::now();
            for _ in 0..ROUNDS {
                engine.publish_as(&actor, "amq.topic", &key, &Properties::default(), b"")?;
            }
            Ok::<_, warren::engine::Refusal>(start.elapsed() / ROUNDS)
        })?;
        println!("{count} times {unit} then z, against a 255-byte key: {each:?} a publish");
    }
    Ok(())
}
