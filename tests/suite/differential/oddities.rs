//! Short scripts of requests that are wrong or nearly so, to compare refusals word for word.

use warren::wire::{Method, Properties, RawTable, Table, Value};

use super::script::{Action, EXCHANGES, QUEUES, Step};

const QUEUE: &str = QUEUES[0];
const EXCHANGE: &str = EXCHANGES[0];
const MISSING: &str = "scripted-missing";

const QUEUE_ARGUMENTS: [&str; 18] = [
    "x-expires",
    "x-message-ttl",
    "x-dead-letter-exchange",
    "x-dead-letter-routing-key",
    "x-dead-letter-strategy",
    "x-max-length",
    "x-max-length-bytes",
    "x-max-priority",
    "x-overflow",
    "x-queue-mode",
    "x-queue-version",
    "x-queue-type",
    "x-queue-leader-locator",
    "x-single-active-consumer",
    "x-delivery-limit",
    "x-consumer-timeout",
    "x-max-age",
    "x-unheard-of",
];

fn values() -> [Value; 8] {
    [
        Value::I32(-1),
        Value::U8(0),
        Value::I64(60_000),
        Value::I64(1 << 40),
        Value::F64(1.5),
        Value::Bool(true),
        "odd".into(),
        Value::Void,
    ]
}

fn queue(queue: &'static str, is_quorum: bool, mut arguments: Table) -> Action {
    if is_quorum {
        arguments.set("x-queue-type", "quorum");
    }
    Action::Send(Method::QueueDeclare {
        queue,
        passive: false,
        durable: is_quorum,
        exclusive: false,
        auto_delete: false,
        no_wait: false,
        arguments,
    })
}

fn exchange(exchange: &'static str, kind: &'static str, arguments: Table) -> Action {
    Action::Send(Method::ExchangeDeclare {
        exchange,
        kind,
        passive: false,
        durable: false,
        auto_delete: false,
        internal: false,
        no_wait: false,
        arguments,
    })
}

fn bind(queue: &'static str, exchange: &'static str, arguments: Table) -> Action {
    Action::Send(Method::QueueBind {
        queue,
        exchange,
        routing_key: "",
        no_wait: false,
        arguments,
    })
}

fn consume(queue: &'static str, no_ack: bool, arguments: Table) -> Action {
    consume_as("c", queue, no_ack, arguments)
}

fn consume_as(
    consumer_tag: &'static str,
    queue: &'static str,
    no_ack: bool,
    arguments: Table,
) -> Action {
    Action::Send(Method::BasicConsume {
        queue,
        consumer_tag,
        no_local: false,
        no_ack,
        exclusive: false,
        no_wait: false,
        arguments,
    })
}

fn publish(exchange: &'static str, properties: Properties) -> Action {
    Action::Publish {
        method: Method::BasicPublish {
            exchange: exchange.as_bytes(),
            routing_key: QUEUE.as_bytes(),
            mandatory: true,
            immediate: false,
        },
        properties: properties.to_bytes(),
        body: "m".into(),
    }
}

pub fn scripts() -> Vec<Vec<Step>> {
    let scripts = [odd_counts(), odd_names(), odd_messages(), odd_arguments()].concat();
    let step = |action| Step { client: 0, action };
    let steps = |actions: Vec<Action>| actions.into_iter().map(step).collect();
    scripts.into_iter().map(steps).collect()
}

fn odd_arguments() -> Vec<Vec<Action>> {
    let none = Table::default;
    let mut scripts = Vec::new();
    for value in values() {
        let with = |name: &str| Table::from_iter([(name, value.clone())]);
        for is_quorum in [false, true] {
            let plain = queue(QUEUE, is_quorum, none());
            let is_worded_alike = |name: &&str| *name != "x-queue-type" || value != Value::Void;
            for name in QUEUE_ARGUMENTS.into_iter().filter(is_worded_alike) {
                let odd = queue(QUEUE, is_quorum, with(name));
                scripts.push(vec![odd.clone(), plain.clone(), odd]);
            }
            for name in ["x-priority", "x-cancel-on-ha-failover", "x-stream-offset"] {
                scripts.push(vec![plain.clone(), consume(QUEUE, false, with(name))]);
            }
        }
        let odd = exchange(EXCHANGE, "headers", with("alternate-exchange"));
        scripts.push(vec![
            odd.clone(),
            exchange(EXCHANGE, "headers", none()),
            odd,
            queue(QUEUE, false, none()),
            bind(QUEUE, EXCHANGE, with("x-match")),
        ]);
    }
    scripts
}

/// None of these can change what a broker has from the start.
fn odd_names() -> Vec<Vec<Action>> {
    let (none, no_wait) = (Table::default, false);
    let mut requests = vec![
        queue("amq.scripted-q", false, none()),
        exchange(EXCHANGE, "odd", none()),
        exchange(EXCHANGE, "Topic", none()),
    ];
    for name in ["", "amq.direct", "amq.scripted-x"] {
        requests.push(exchange(name, "fanout", none()));
    }
    for name in ["", MISSING, "amq.scripted-x", "amq.rabbitmq.trace"] {
        requests.extend([
            bind(QUEUE, name, none()),
            publish(name, Properties::default()),
        ]);
        for (destination, source) in [(name, EXCHANGE), (EXCHANGE, name)] {
            requests.push(Action::Send(Method::ExchangeUnbind {
                destination,
                source,
                routing_key: "",
                no_wait,
                arguments: none(),
            }));
        }
    }
    for queue in ["", MISSING, "amq.rabbitmq.reply-to"] {
        requests.extend([
            bind(queue, EXCHANGE, none()),
            consume(queue, false, none()),
            consume(queue, true, none()),
        ]);
        let methods = [
            Method::QueuePurge { queue, no_wait },
            Method::BasicGet {
                queue,
                no_ack: false,
            },
            Method::QueueUnbind {
                queue,
                exchange: EXCHANGE,
                routing_key: "",
                arguments: none(),
            },
        ];
        requests.extend(methods.map(Action::Send));
    }
    let methods = [
        Method::ChannelFlow { active: false },
        Method::BasicRecover { requeue: false },
        Method::TxRollback {},
        Method::BasicQos {
            prefetch_size: 1,
            prefetch_count: 1,
            global: false,
        },
    ];
    requests.extend(methods.map(Action::Send));

    // Twice, because a channel remembers its last queue until a refusal closes it.
    let set_up = [
        exchange(EXCHANGE, "topic", none()),
        queue(QUEUE, false, none()),
    ];
    let script = |request: Action| [&set_up[..], &[request.clone(), request]].concat();
    requests.into_iter().map(script).collect()
}

fn odd_messages() -> Vec<Vec<Action>> {
    let mut messages = Vec::new();
    let mut add = |properties: Properties| messages.push(publish("", properties));
    for expiration in ["", "-1", "1.5", "9999 ", "soon", "315360000001"] {
        add(Properties {
            expiration: Some(expiration.as_bytes()),
            ..Properties::default()
        });
    }
    add(Properties {
        reply_to: Some(b"amq.rabbitmq.reply-to"),
        ..Properties::default()
    });
    for name in ["CC", "BCC", "x-death", "x-delivery-count"] {
        for value in [
            Value::I32(3),
            "odd".into(),
            Value::Array(vec![Value::I32(3)]),
        ] {
            let headers = Table::from_iter([(name, value)]).to_bytes();
            add(Properties {
                headers: Some(RawTable::parse(&headers).unwrap()),
                ..Properties::default()
            });
        }
    }
    let script = |(message, is_quorum): (&Action, bool)| {
        let declare = queue(QUEUE, is_quorum, Table::default());
        vec![declare, message.clone(), Action::Drain(QUEUE)]
    };
    let cases = messages.iter().flat_map(|it| [(it, false), (it, true)]);
    cases.map(script).collect()
}

/// Whom a queue counts among its consumers: a get, one on standby, one that was cancelled.
fn odd_counts() -> Vec<Vec<Action>> {
    let script = |(is_quorum, is_single): (bool, bool)| {
        let arguments = Table::from_iter([("x-single-active-consumer", is_single.into())]);
        let message = publish("", Properties::default());
        vec![
            queue(QUEUE, is_quorum, arguments),
            message.clone(),
            message,
            Action::Send(Method::BasicGet {
                queue: QUEUE,
                no_ack: false,
            }),
            consume_as("a", QUEUE, false, Table::default()),
            consume_as("b", QUEUE, false, Table::default()),
            Action::Send(Method::BasicCancel {
                consumer_tag: "a",
                no_wait: false,
            }),
            Action::Send(Method::BasicAck {
                delivery_tag: 0,
                multiple: true,
            }),
        ]
    };
    [(false, true), (true, false), (true, true)]
        .map(script)
        .into()
}
