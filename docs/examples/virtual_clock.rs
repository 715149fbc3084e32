//! Drives the engine with no socket, file or clock: an hour's delay passes in one step.

use std::time::Duration;

use warren::{ScenarioError, VirtualBroker};

const DELAY: &str = r#"
queue work
queue delay x-message-ttl=1h x-dead-letter-exchange="" x-dead-letter-routing-key=work
"#;

fn main() -> Result<(), ScenarioError> {
    let mut broker = VirtualBroker::load(DELAY)?;
    broker.act(r#"publish "" delay "later""#)?;

    broker.advance(Duration::from_mins(59))?;
    assert_eq!(broker.ready("work"), Some(0));
    broker.advance(Duration::from_mins(1))?;
    broker.act(r#"expect work holds "later""#)?;

    for (time, sentence) in broker.take_story() {
        println!("{:>5} s  {sentence}", time.as_secs());
    }
    Ok(())
}

#[test]
fn the_message_arrives_after_an_hour() {
    main().unwrap();
}
