//! The AMQP limits of docs/running.md: up to one is fine, and past it comes a refusal that names it,
//! without waiting for the rest.

use warren::broker::Config;
use warren::engine::{
    ApplyTo, BindingSpec, DestinationKind, Engine, ExchangeKind, ExchangeSpec, PolicySpec,
    QueueSpec,
};
use warren::store::Limits;
use warren::wire::{MAX_NESTING, Method, Properties, RawTable, Table, Value};

use crate::amqp::{Frames, persistent};
use crate::machine::{Drive, Machine, START};

fn with_queue() -> Frames {
    Frames::hello().queue("q", true, &[])
}

fn refusal(machine: &mut Machine, frames: Frames) -> Option<String> {
    let replies = machine.visit(frames);
    replies.iter().find_map(|reply| match reply.method() {
        Method::ChannelClose { reply_text, .. } => Some(format!("channel: {reply_text}")),
        Method::ConnectionClose { reply_text, .. } => Some(format!("connection: {reply_text}")),
        _ => None,
    })
}

#[track_caller]
fn assert_limit(fitting: Frames, excessive: Frames, text: &str) {
    let machine = &mut Machine::fresh(Limits::default());
    assert_eq!(refusal(machine, fitting), None);
    assert_eq!(refusal(machine, excessive).as_deref(), Some(text));
}

#[test]
fn a_frame_is_refused_by_its_first_seven_bytes() {
    let announce =
        |size: u32| Frames([&Frames::hello().0[..], &[3, 0, 1], &size.to_be_bytes()].concat());
    let text = "connection: FRAME_ERROR - type 3: {frame_too_large,131073,131064}";
    assert_limit(announce(131_072), announce(131_073), text);
}

#[test]
fn a_message_is_refused_by_its_header() {
    let announce = |size: u64| {
        let mut frames = with_queue().publish("", "q", Properties::default(), b"");
        let end = frames.0.len() - 3;
        frames.0[end - 8..end].copy_from_slice(&size.to_be_bytes());
        frames
    };
    let text = "channel: PRECONDITION_FAILED - message size 16777217 is larger than configured max size 16777216";
    assert_limit(announce(16 << 20), announce((16 << 20) + 1), text);
}

fn nested(depth: usize) -> Value {
    (1..depth).fold(Value::Void, |inner, _| Value::Array(vec![inner]))
}

#[test]
fn an_operator_cannot_store_a_table_too_deep_to_be_read_back() {
    for depth in [MAX_NESTING, MAX_NESTING + 1] {
        // Of two entries with one name, only the first is checked for its meaning.
        let table = || Table::from_iter([("max-length", 1.into()), ("max-length", nested(depth))]);
        let mut machine = Machine::fresh(Limits::default());
        machine.visit(with_queue());
        let outcomes = machine.broker.administer(machine.now, |engine| {
            let operator = engine.operator("/").unwrap();
            let queue = QueueSpec {
                name: "deep".into(),
                durable: true,
                arguments: table(),
                ..QueueSpec::default()
            };
            let exchange = ExchangeSpec {
                vhost: "/".into(),
                name: "deep".into(),
                kind: ExchangeKind::Fanout,
                durable: true,
                auto_delete: false,
                internal: false,
                arguments: table(),
            };
            let binding = BindingSpec {
                vhost: "/".into(),
                source: "amq.fanout".into(),
                destination_kind: DestinationKind::Queue,
                destination: "q".into(),
                routing_key: "".into(),
                arguments: table(),
            };
            let policy = PolicySpec {
                vhost: "/".into(),
                name: "deep".into(),
                pattern: "q".into(),
                apply_to: ApplyTo::All,
                priority: 0,
                definition: table(),
            };
            [
                engine.declare_queue(&operator, queue).is_ok(),
                engine.declare_exchange(&operator, exchange).is_ok(),
                engine.bind(&operator, binding).is_ok(),
                engine.put_policy(policy).is_ok(),
            ]
        });
        assert_eq!(outcomes, [depth == MAX_NESTING; 4]);
        machine.stop();
        machine.reopen().unwrap();
    }
}

#[test]
fn nesting_is_limited_in_arguments_and_in_headers() {
    let declare = |depth| Frames::hello().queue("q", true, &[("deep", nested(depth))]);
    let text = "connection: FRAME_ERROR - cannot decode: tables nest deeper than 128";
    assert_limit(declare(MAX_NESTING), declare(MAX_NESTING + 1), text);

    let publish = |depth| {
        let table = Table::from_iter([("deep", nested(depth))]).to_bytes();
        let properties = [&[0x20, 0][..], &(table.len() as u32).to_be_bytes(), &table].concat();
        let mut frames = with_queue().method(Method::BasicPublish {
            exchange: b"",
            routing_key: b"q",
            mandatory: false,
            immediate: false,
        });
        warren::wire::write_content(&mut frames.0, 1, &properties, b"", 4096);
        frames
    };
    let text = "connection: FRAME_ERROR - malformed properties: tables nest deeper than 128";
    assert_limit(publish(MAX_NESTING), publish(MAX_NESTING + 1), text);
}

#[test]
fn channels_are_limited_to_the_number_agreed() {
    let open = |count| {
        let mut frames = Frames::hello();
        (2..=count).for_each(|number| Method::ChannelOpen {}.write(number, &mut frames.0));
        frames
    };
    let text = "connection: NOT_ALLOWED - number of channels opened (8) has reached the negotiated channel_max (8)";
    assert_limit(open(8), open(9), text);
}

#[test]
fn a_transaction_is_refused_before_its_commit_and_leaves_nothing() {
    let config = Config {
        max_transaction_bytes: 10_000,
        ..Config::default()
    };
    let machine = &mut Machine::start(config, Drive::default(), START).unwrap();
    let publish = |frames: Frames| frames.publish("", "q", persistent(), &[0; 9000]);
    let committed = publish(with_queue().method(Method::TxSelect {})).method(Method::TxCommit {});
    let text = "channel: PRECONDITION_FAILED - the open transaction is larger than 10000 bytes; commit more often";
    let excessive = publish(publish(committed.clone()));
    assert_eq!(refusal(machine, publish(committed)), None);
    assert_eq!(refusal(machine, excessive).as_deref(), Some(text));
    assert_eq!(machine.drain("q").len(), 2);
}

#[test]
fn headers_that_no_frame_could_carry_are_refused_without_a_connection_too() {
    let mut machine = Machine::fresh(Limits::default());
    machine.visit(with_queue());
    for (len, fits) in [(131_039, true), (131_040, false)] {
        let table = Table::from_iter([("h", Value::Text(vec![0; len]))]).to_bytes();
        let properties = Properties {
            headers: RawTable::parse(&table).ok(),
            ..Properties::default()
        };
        let publish = |engine: &mut Engine| {
            engine.publish_as(&engine.operator("/")?, "", "q", &properties, b"")
        };
        assert_eq!(
            machine.broker.administer(machine.now, publish).is_ok(),
            fits
        );
    }
    assert_eq!(machine.drain("q").len(), 1);
}
