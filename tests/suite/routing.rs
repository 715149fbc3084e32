//! The exchanges' indexes, beside the plainest reading of their rules.

use fastrand::Rng;
use warren::broker::{Broker, Config};
use warren::engine::{
    BindingSpec, DestinationKind, Engine, ExchangeSpec, Now, QueueSpec, Stop, headers, topic,
};
use warren::store::SimDisk;
use warren::wire::{Properties, RawTable, Table, Value};

const QUEUES: [&str; 4] = ["a", "b", "c", "d"];

fn naive(pattern: &[&str], key: &[&str]) -> bool {
    match (pattern, key) {
        ([], _) => key.is_empty(),
        (["#", rest @ ..], _) => (0..=key.len()).any(|taken| naive(rest, &key[taken..])),
        (_, []) => false,
        ([wanted, rest @ ..], [word, later @ ..]) => {
            (*wanted == "*" || wanted == word) && naive(rest, later)
        }
    }
}

fn naive_topic(pattern: &str, key: &str) -> bool {
    let [pattern, key] = [pattern, key].map(|text| {
        if text.is_empty() {
            Vec::new()
        } else {
            text.split('.').collect()
        }
    });
    naive(&pattern, &key)
}

fn dotted(random: &mut Rng, words: &[&str]) -> String {
    (0..random.usize(..6))
        .map(|_| *random.choice(words).unwrap())
        .collect::<Vec<_>>()
        .join(".")
}

fn pattern(random: &mut Rng) -> String {
    dotted(random, &["a", "b", "", "*", "#", "#"])
}

fn key(random: &mut Rng) -> String {
    dotted(random, &["a", "a", "b", "", "*"])
}

fn some_headers(random: &mut Rng) -> Table {
    let values = [
        Value::I8(1),
        Value::I64(1),
        Value::I32(2),
        Value::F64(1.0),
        "1".into(),
        Value::Void,
    ];
    let mut table = Table::default();
    for name in ["p", "q", "x-r"] {
        if random.bool() {
            table.set(name, random.choice(&values).unwrap().clone());
        }
    }
    table
}

#[test]
fn an_explanation_agrees_with_the_naive_matcher_and_accounts_for_each_word() {
    let mut random = Rng::with_seed(1);
    for _ in 0..20_000 {
        let (pattern, key) = (pattern(&mut random), key(&mut random));
        let explanation = topic::explain(&pattern, &key);
        assert_eq!(
            explanation.matched(),
            naive_topic(&pattern, &key),
            "{pattern:?} {key:?}"
        );
        let end = explanation
            .taken
            .iter()
            .try_fold(0, |at, taken| (taken.start == at).then_some(taken.end));
        assert!(
            end.is_some_and(|end| !explanation.matched() || end == topic::words(&key).count()),
            "{pattern:?} {key:?}"
        );
    }
}

fn queue_binding(
    exchange: &str,
    queue: &str,
    (routing_key, arguments): (String, Table),
) -> BindingSpec {
    BindingSpec {
        vhost: "/".into(),
        source: exchange.into(),
        destination_kind: DestinationKind::Queue,
        destination: queue.into(),
        routing_key,
        arguments,
    }
}

/// Binds and unbinds at random, and checks which queues each message reaches.
fn check_index(
    exchange: &str,
    binding: impl Fn(&mut Rng) -> (String, Table),
    matches: impl Fn(&BindingSpec, &str, &Table) -> bool,
) {
    let run = |engine: &mut Engine, mut random: Rng| {
        let actor = engine.operator("/").unwrap();
        for name in QUEUES {
            engine
                .declare_queue(
                    &actor,
                    QueueSpec {
                        name: name.into(),
                        ..QueueSpec::default()
                    },
                )
                .unwrap();
        }
        let mut bound: Vec<BindingSpec> = Vec::new();
        for _ in 0..200 {
            if random.usize(..8) < bound.len() {
                assert_eq!(
                    engine.unbind(&actor, bound.swap_remove(random.usize(..bound.len()))),
                    Ok(true)
                );
            } else {
                let spec = queue_binding(
                    exchange,
                    random.choice(QUEUES).unwrap(),
                    binding(&mut random),
                );
                bound.extend(engine.bind(&actor, spec.clone()).unwrap().then_some(spec));
            }
            let (key, headers) = (key(&mut random), some_headers(&mut random));
            let entries = headers.to_bytes();
            let properties = Properties {
                headers: RawTable::parse(&entries).ok(),
                ..Properties::default()
            };
            engine
                .publish_as(&actor, exchange, &key, &properties, b"")
                .unwrap();
            for queue in QUEUES {
                let expected = bound
                    .iter()
                    .any(|spec| spec.destination == queue && matches(spec, &key, &headers));
                assert_eq!(
                    engine.purge_queue(&actor, queue),
                    Ok(expected.into()),
                    "{key:?} {headers} {bound:?}"
                );
            }
        }
    };
    for seed in 0..20 {
        let mut broker =
            Broker::open(Config::default(), Now::default(), &mut SimDisk::default()).unwrap();
        broker.administer(Now::default(), |engine| run(engine, Rng::with_seed(seed)));
    }
}

#[test]
fn a_topic_exchange_agrees_with_the_naive_matcher() {
    check_index(
        "amq.topic",
        |random| (pattern(random), Table::default()),
        |spec, key, _| naive_topic(&spec.routing_key, key),
    );
}

#[test]
fn a_direct_exchange_compares_whole_keys() {
    check_index(
        "amq.direct",
        |random| (key(random), Table::default()),
        |spec, key, _| spec.routing_key == key,
    );
}

#[test]
fn a_headers_exchange_finds_what_trying_every_binding_finds() {
    let binding = |random: &mut Rng| {
        let mut arguments = some_headers(random);
        arguments.set(
            "x-match",
            random
                .choice(["all", "any", "all-with-x", "any-with-x"])
                .unwrap(),
        );
        (String::new(), arguments)
    };
    check_index("amq.headers", binding, |spec, _, message| {
        headers::explain(&spec.arguments, message).matched
    });
}

#[test]
fn a_queue_or_exchange_with_very_many_bindings_is_deleted_in_slices() {
    for delete_the_queue in [true, false] {
        let mut broker =
            Broker::open(Config::default(), Now::default(), &mut SimDisk::default()).unwrap();
        broker.administer(Now::default(), |engine| {
            let actor = engine.operator("/").unwrap();
            let exchange = ExchangeSpec {
                name: "x".into(),
                auto_delete: true,
                ..engine.exchange_view("/", "amq.topic").unwrap().spec
            };
            engine.declare_exchange(&actor, exchange).unwrap();
            engine
                .declare_queue(
                    &actor,
                    QueueSpec {
                        name: "q".into(),
                        ..QueueSpec::default()
                    },
                )
                .unwrap();
            for number in 0..9000 {
                engine
                    .bind(
                        &actor,
                        queue_binding("x", "q", (number.to_string(), Table::default())),
                    )
                    .unwrap();
            }
            let mut delete = || {
                if delete_the_queue {
                    engine
                        .delete_queue(&actor, "q", false, false)
                        .map(|gone| gone.is_some())
                } else {
                    engine.delete_exchange(&actor, "x", false)
                }
            };
            assert_eq!(
                [delete(), delete(), delete()],
                [Err(Stop::NotYet), Err(Stop::NotYet), Ok(true)]
            );
            assert_eq!(
                (engine.bindings(), engine.exchange_view("/", "x")),
                (Vec::new(), None)
            );
            assert_eq!(engine.queue_view("/", "q", 0).is_none(), delete_the_queue);
        });
    }
}
