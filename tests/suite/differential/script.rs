//! Makes a seed's steps.
//!
//! Nothing is asked whose outcome AMQP leaves open: a time to live is zero or long, consumers have
//! distinct priorities, and each dead-letter queue is fed by one queue.

use fastrand::Rng;
use warren::wire::{Method, Properties, RawTable, Table, Value};

/// Begins every name.
pub const PREFIX: &str = "scripted-";
/// Only the first may own exclusive queues, as it is the one that looks at all queues.
pub const CLIENTS: usize = 3;
/// The second half takes the dead letters of the first.
pub const QUEUES: [&str; 6] = [
    "scripted-q0",
    "scripted-q1",
    "scripted-q2",
    "scripted-d0",
    "scripted-d1",
    "scripted-d2",
];
const BOUND: usize = QUEUES.len() / 2;
pub const EXCHANGES: [&str; 3] = ["scripted-x0", "scripted-x1", "scripted-x2"];
const KINDS: [&str; 4] = ["direct", "fanout", "topic", "headers"];
const KEYS: [&str; 6] = ["a", "a", "b", "a.b", "a..b", ""];
const PATTERNS: [&str; 9] = ["a", "b", "a.b", "", "#", "*", "a.#", "*.b", "#.*.b"];
const RANDOM_STEPS: usize = 70;

#[derive(Clone)]
pub struct Step {
    pub client: usize,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    Send(Method<'static>),
    Publish {
        method: Method<'static>,
        properties: Vec<u8>,
        body: String,
    },
    Consume {
        method: Method<'static>,
        is_quorum: bool,
    },
    Get {
        queue: &'static str,
        no_ack: bool,
        is_quorum: bool,
    },
    Cancel,
    /// Of the deliveries that the client holds.
    Settle {
        nth: usize,
        multiple: bool,
        verdict: Verdict,
    },
    Close {
        whole_connection: bool,
    },
    Drain(&'static str),
}

#[derive(Clone, Copy)]
pub enum Verdict {
    Ack,
    Nack { requeue: bool },
    Reject { requeue: bool },
}

impl Step {
    pub fn declared_queue(&self) -> Option<&'static str> {
        match self.action {
            Action::Send(Method::QueueDeclare { queue, .. }) => Some(queue),
            _ => None,
        }
    }
}

/// Where a queue's dead letters go.
pub fn partner(queue: &str) -> &'static str {
    let index = QUEUES.iter().position(|it| *it == queue).unwrap();
    QUEUES[(index + BOUND) % QUEUES.len()]
}

pub fn generate(seed: u64) -> Vec<Step> {
    let mut rng = Rng::with_seed(seed);
    let mut script = Script {
        is_quorum: QUEUES.map(|_| rng.u8(..100) < 30),
        // Few queues make for deep histories; more make for routing.
        width: rng.usize(1..=BOUND),
        has_transactions: rng.bool(),
        has_priorities: rng.bool(),
        rng,
        declarations: Vec::new(),
        bindings: Vec::new(),
        steps: Vec::new(),
    };
    script.set_up();
    for _ in 0..RANDOM_STEPS {
        script.random_step();
    }
    for client in 0..CLIENTS {
        let whole_connection = false;
        script.push(client, Action::Close { whole_connection });
    }
    for queue in QUEUES {
        script.push(0, Action::Drain(queue));
    }
    script.steps
}

struct Script {
    rng: Rng,
    is_quorum: [bool; QUEUES.len()],
    width: usize,
    has_transactions: bool,
    has_priorities: bool,
    declarations: Vec<Method<'static>>,
    /// The method that undoes each.
    bindings: Vec<Method<'static>>,
    steps: Vec<Step>,
}

impl Script {
    fn push(&mut self, client: usize, action: Action) {
        self.steps.push(Step { client, action });
    }

    fn percent(&mut self, chance: u8) -> bool {
        self.rng.u8(..100) < chance
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn maybe<T: Clone>(&mut self, chance: u8, choices: &[T]) -> Option<T> {
        self.percent(chance).then(|| self.pick(choices))
    }

    fn bound_queue(&mut self) -> &'static str {
        QUEUES[self.rng.usize(..self.width)]
    }

    fn any_queue(&mut self) -> usize {
        self.rng.usize(..self.width) + BOUND * usize::from(self.percent(25))
    }

    fn set_up(&mut self) {
        for exchange in EXCHANGES {
            let declaration = self.exchange(exchange);
            self.declarations.push(declaration);
        }
        for index in (0..self.width).chain(BOUND..BOUND + self.width) {
            let declaration = self.queue(index);
            self.declarations.push(declaration);
        }
        for declaration in self.declarations.clone() {
            self.push(0, Action::Send(declaration));
        }
        for _ in 0..2 + 2 * self.width {
            let binding = self.binding();
            self.push(0, Action::Send(binding));
        }
        for client in 0..CLIENTS {
            let (mode, qos) = (self.mode(), self.qos());
            for method in [mode, qos] {
                if self.percent(60) {
                    self.push(client, Action::Send(method));
                }
            }
        }
    }

    fn random_step(&mut self) {
        let mut client = self.rng.usize(..CLIENTS);
        let index = self.any_queue();
        let (queue, no_wait) = (QUEUES[index], false);
        let action = match self.rng.u8(..100) {
            0..35 => self.publish(),
            35..55 => self.settle(),
            55..61 => self.consume(index),
            61..63 => Action::Cancel,
            63..65 => Action::Close {
                whole_connection: self.percent(25),
            },
            65..78 => Action::Get {
                queue,
                no_ack: self.percent(15),
                is_quorum: self.is_quorum[index],
            },
            roll => Action::Send(match roll {
                ..85 => match self.transactional_client() {
                    Some(number) => {
                        client = number;
                        self.pick(&[
                            Method::TxCommit {},
                            Method::TxCommit {},
                            Method::TxRollback {},
                        ])
                    }
                    None => self.mode(),
                },
                85..87 => self.mode(),
                87..89 => self.qos(),
                89..91 => self.binding(),
                91 => self.pick(&self.bindings.clone()),
                92 => Method::BasicRecover { requeue: true },
                93 => Method::QueuePurge { queue, no_wait },
                94 => Method::QueueDelete {
                    queue,
                    if_unused: self.percent(40),
                    if_empty: self.percent(40),
                    no_wait,
                },
                95..98 => self.pick(&self.declarations.clone()),
                _ => self.likely_mistake(index),
            }),
        };
        if let Action::Send(Method::QueueDeclare {
            exclusive: true, ..
        }) = action
        {
            client = 0;
        }
        self.push(client, action);
    }

    fn transactional_client(&self) -> Option<usize> {
        let selects = |step: &&Step| matches!(step.action, Action::Send(Method::TxSelect {}));
        self.steps.iter().rfind(selects).map(|step| step.client)
    }

    fn mode(&mut self) -> Method<'static> {
        match self.has_transactions && self.percent(60) {
            true => Method::TxSelect {},
            false => Method::ConfirmSelect { no_wait: false },
        }
    }

    fn qos(&mut self) -> Method<'static> {
        Method::BasicQos {
            prefetch_size: 0,
            prefetch_count: self.rng.u16(..4),
            global: self.percent(12),
        }
    }

    fn likely_mistake(&mut self, index: usize) -> Method<'static> {
        let exchange = self.pick(&EXCHANGES);
        match self.rng.u8(..6) {
            0 | 1 => self.queue(index),
            2 => self.exchange(exchange),
            3 => Method::BasicAck {
                delivery_tag: self.pick(&[0, 1, 2, 999]),
                multiple: self.percent(50),
            },
            4 => Method::ExchangeDelete {
                exchange,
                if_unused: self.percent(50),
                no_wait: false,
            },
            _ => Method::TxCommit {},
        }
    }

    fn exchange(&mut self, exchange: &'static str) -> Method<'static> {
        let alternate = self.maybe(30, &EXCHANGES);
        Method::ExchangeDeclare {
            exchange,
            kind: self.pick(&KINDS),
            passive: false,
            durable: self.percent(30),
            auto_delete: self.percent(15),
            internal: self.percent(5),
            no_wait: false,
            arguments: table([("alternate-exchange", alternate.map(Value::from))]),
        }
    }

    fn queue(&mut self, index: usize) -> Method<'static> {
        let is_quorum = self.is_quorum[index];
        let is_bound = index < BOUND;
        let has_priorities = self.has_priorities && !is_quorum;
        let mut number = |applies: bool, chance: u8, choices: &[i32]| {
            self.maybe(chance, choices)
                .filter(|_| applies)
                .map(Value::I32)
        };
        let mut arguments = table([
            ("x-max-length", number(is_bound, 35, &[0, 1, 2, 3, 5])),
            ("x-max-length-bytes", number(is_bound, 15, &[5, 12, 30])),
            ("x-max-priority", number(has_priorities, 60, &[1, 3, 5])),
            (
                "x-message-ttl",
                number(is_bound && !is_quorum, 10, &[0, 600_000]),
            ),
            (
                "x-delivery-limit",
                number(is_bound && is_quorum, 50, &[0, 1, 2]),
            ),
        ]);
        let overflows = ["drop-head", "reject-publish", "reject-publish-dlx"];
        // How far a commit overshoots the limit of a quorum queue that rejects is a race.
        let known = match is_quorum {
            true => 2 - usize::from(self.has_transactions),
            false => 3,
        };
        if let Some(overflow) = self.maybe(50, &overflows[..known]) {
            arguments.set("x-overflow", overflow);
        }
        if self.percent(if is_bound { 70 } else { 40 }) {
            arguments.set("x-dead-letter-exchange", "");
            arguments.set("x-dead-letter-routing-key", partner(QUEUES[index]));
        }
        if self.percent(15) {
            arguments.set("x-single-active-consumer", true);
        }
        if is_quorum {
            arguments.set("x-queue-type", "quorum");
        }
        Method::QueueDeclare {
            queue: QUEUES[index],
            passive: false,
            durable: is_quorum || self.percent(40),
            exclusive: !is_quorum && self.percent(5),
            auto_delete: !is_quorum && self.percent(10),
            no_wait: false,
            arguments,
        }
    }

    fn headers(&mut self) -> Table {
        let values = [
            "1".into(),
            Value::I32(1),
            Value::I64(1),
            Value::I32(2),
            Value::Void,
        ];
        table(["h", "i", "x-j"].map(|name| (name, self.maybe(35, &values))))
    }

    fn binding(&mut self) -> Method<'static> {
        let (source, routing_key, no_wait) = (self.pick(&EXCHANGES), self.pick(&PATTERNS), false);
        let mut arguments = self.headers();
        if let Some(mode) = self.maybe(40, &["all", "any", "all-with-x", "any-with-x"]) {
            arguments.set("x-match", mode);
        }
        if let Some(destination) = self.maybe(20, &EXCHANGES) {
            self.bindings.push(Method::ExchangeUnbind {
                destination,
                source,
                routing_key,
                no_wait,
                arguments: arguments.clone(),
            });
            return Method::ExchangeBind {
                destination,
                source,
                routing_key,
                no_wait,
                arguments,
            };
        }
        let (queue, exchange) = (self.bound_queue(), source);
        self.bindings.push(Method::QueueUnbind {
            queue,
            exchange,
            routing_key,
            arguments: arguments.clone(),
        });
        Method::QueueBind {
            queue,
            exchange,
            routing_key,
            no_wait,
            arguments,
        }
    }

    fn publish(&mut self) -> Action {
        let (exchange, routing_key) = match self.maybe(45, &EXCHANGES) {
            Some(exchange) => (exchange, self.pick(&KEYS)),
            None => ("", self.bound_queue()),
        };
        let mut headers = self.headers();
        if let Some(name) = self.maybe(12, &["CC", "BCC"]) {
            let keys = [self.bound_queue(), self.pick(&KEYS)];
            headers.set(name, Value::Array(vec![self.pick(&keys).into()]));
        }
        let headers = headers.to_bytes();
        let priority = self.maybe(40, &[0, 1, 2, 4, 5, 9]);
        // RabbitMQ notices a zero late in a quorum queue, and in a message that jumps the queue.
        let is_late = self.is_quorum.contains(&true) || priority > Some(0);
        let expirations: &[&[u8]] = match is_late {
            true => &[b"600000"],
            false => &[b"600000", b"0"],
        };
        let properties = Properties {
            headers: self.percent(50).then(|| RawTable::parse(&headers).unwrap()),
            delivery_mode: self.maybe(50, &[1, 2]),
            priority,
            expiration: self.maybe(12, expirations),
            user_id: self.maybe(2, &[b"guest", b"other"]).map(|name| &name[..]),
            ..Properties::default()
        };
        Action::Publish {
            method: Method::BasicPublish {
                exchange: exchange.as_bytes(),
                routing_key: routing_key.as_bytes(),
                mandatory: self.percent(30),
                immediate: false,
            },
            properties: properties.to_bytes(),
            body: format!("m{}{}", self.steps.len(), ".".repeat(self.rng.usize(..5))),
        }
    }

    fn consume(&mut self, index: usize) -> Action {
        let number = self.steps.len() as i32;
        let priority = if self.percent(50) { number } else { -number };
        Action::Consume {
            method: Method::BasicConsume {
                queue: QUEUES[index],
                consumer_tag: format!("c{number}").leak(),
                no_local: false,
                no_ack: self.percent(12),
                exclusive: self.percent(6),
                no_wait: false,
                arguments: table([("x-priority", Some(Value::I32(priority)))]),
            },
            is_quorum: self.is_quorum[index],
        }
    }

    fn settle(&mut self) -> Action {
        let requeue = self.percent(50);
        let verdicts = [
            Verdict::Ack,
            Verdict::Nack { requeue },
            Verdict::Reject { requeue },
        ];
        let verdict = self.pick(&verdicts);
        // RabbitMQ dead-letters a batch from a priority queue one priority at a time.
        let is_reordered = self.has_priorities && !requeue && !matches!(verdict, Verdict::Ack);
        Action::Settle {
            nth: self.rng.usize(..8),
            multiple: self.percent(30) && !is_reordered,
            verdict,
        }
    }
}

fn table<const N: usize>(entries: [(&str, Option<Value>); N]) -> Table {
    let present = |(name, value): (_, Option<Value>)| Some((name, value?));
    entries.into_iter().filter_map(present).collect()
}
