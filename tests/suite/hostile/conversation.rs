//! Turns any bytes into a conversation: well-formed methods in any order, mangled frames, a slow
//! disk, an operator and crashes. The broker must not panic, and must still serve a newcomer.

use fastrand::Rng;
use warren::engine::{
    ApplyTo, ConnectionId, POLICY_KEYS, PermissionSpec, PolicySpec, QUEUE_ARGUMENTS, VhostSpec,
    Watch,
};
use warren::store::Limits;
use warren::wire::{MAX_NESTING, Method, Properties, RawTable, Table, Value, write_content};

use crate::amqp::{Frames, persistent};
use crate::machine::Machine;

const QUEUES: [&str; 8] = ["a", "b", "a", "b", "c", "", "队列", "amq.rabbitmq.reply-to"];
const EXCHANGES: [&str; 8] = [
    "",
    "",
    "",
    "x",
    "y",
    "amq.topic",
    "amq.fanout",
    "amq.headers",
];
const KEYS: [&str; 8] = ["a", "b", "c", "", "#", "*.b", "a.b", "#.#.a..*"];
const WORDS: [&str; 12] = [
    "",
    "x",
    "a",
    "b",
    "amq.fanout",
    "quorum",
    "classic",
    "reject-publish",
    "reject-publish-dlx",
    "drop-head",
    "any",
    "all",
];
const HEADERS: [&str; 8] = [
    "CC",
    "BCC",
    "x-death",
    "x-match",
    "x-priority",
    "alternate-exchange",
    "x-consumer-timeout",
    "h",
];

/// Reads choices off the bytes; past their end, each is the first.
pub struct Dice<'a>(pub &'a [u8]);

impl Dice<'_> {
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().map_or(0, |&byte| byte)
    }

    pub fn below(&mut self, end: usize) -> usize {
        let high = if end > 256 { self.byte() } else { 0 };
        usize::from(u16::from_be_bytes([high, self.byte()])) % end
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    fn flag(&mut self) -> bool {
        self.below(2) == 1
    }

    fn rarely(&mut self) -> bool {
        self.below(12) == 11
    }

    fn value(&mut self) -> Value {
        match self.below(16) {
            0..=4 => Value::I64(self.pick(&[0, 1, 2, 3, 50, 255])),
            5..=9 => self.pick(&WORDS).into(),
            10 => self.flag().into(),
            11 => Value::I64(self.pick(&[-1, i64::MIN, i64::MAX, 1 << 32, 315_360_000_000])),
            12 => Value::Array(
                (0..self.below(3))
                    .map(|_| self.pick(&KEYS).into())
                    .collect(),
            ),
            13 => Value::Text(vec![self.byte(); self.pick(&[1, 255, 256])]),
            14 => (self.below(4) + 1..MAX_NESTING + 1)
                .fold(Value::Void, |inner, _| Value::Array(vec![inner])),
            _ => self.pick(&[
                Value::Void,
                Value::F64(f64::NAN),
                Value::Timestamp(u64::MAX),
                Value::U8(9),
            ]),
        }
    }

    fn table(&mut self, names: &[&str]) -> Table {
        (0..self.pick(&[0, 0, 1, 1, 2]))
            .map(|_| (self.pick(names), self.value()))
            .collect()
    }

    /// Mostly valid, or few queues would ever exist.
    fn queue_arguments(&mut self) -> Table {
        let mut table = if self.rarely() {
            self.table(&QUEUE_ARGUMENTS)
        } else {
            Table::default()
        };
        for _ in 0..self.below(4) {
            let number = Value::I64(self.pick(&[1, 2, 0, 50]));
            let (name, value) = match self.below(11) {
                10 => {
                    table.set("x-queue-type", "quorum");
                    table.set("x-overflow", "reject-publish");
                    table.set("x-dead-letter-exchange", self.pick(&EXCHANGES));
                    ("x-dead-letter-strategy", "at-least-once".into())
                }
                0 | 1 => ("x-dead-letter-exchange", self.pick(&EXCHANGES).into()),
                2 => ("x-dead-letter-routing-key", self.pick(&KEYS).into()),
                3 => ("x-overflow", self.pick(&WORDS[7..10]).into()),
                4 => ("x-queue-type", "quorum".into()),
                5 => ("x-single-active-consumer", true.into()),
                _ => (
                    self.pick(&[
                        "x-message-ttl",
                        "x-max-length",
                        "x-max-length-bytes",
                        "x-max-priority",
                        "x-expires",
                        "x-delivery-limit",
                    ]),
                    number,
                ),
            };
            table.set(name, value);
        }
        table
    }

    fn method(&mut self) -> Method<'static> {
        let (queue, exchange, routing_key) = (
            self.pick(&QUEUES),
            self.pick(&EXCHANGES[2..]),
            self.pick(&KEYS),
        );
        let (no_wait, rare, flag) = (self.rarely(), self.rarely(), self.flag());
        let (delivery_tag, consumer_tag) = (
            self.pick(&[0, 0, 1, 2, 3, u64::MAX]),
            self.pick(&["", "t", "u"]),
        );
        let multiple = delivery_tag == 0 || self.flag();
        match self.below(40) {
            0..=5 => Method::QueueDeclare {
                queue,
                passive: rare,
                durable: self.below(4) > 0,
                exclusive: self.rarely(),
                auto_delete: self.rarely(),
                no_wait,
                arguments: self.queue_arguments(),
            },
            6 | 7 => Method::ExchangeDeclare {
                exchange,
                kind: self.pick(&["direct", "topic", "fanout", "headers", "odd"]),
                passive: rare,
                durable: flag,
                auto_delete: self.rarely(),
                internal: self.rarely(),
                no_wait,
                arguments: self.table(&HEADERS),
            },
            8..=10 => Method::QueueBind {
                queue,
                exchange,
                routing_key,
                no_wait,
                arguments: self.table(&HEADERS),
            },
            11 => Method::QueueUnbind {
                queue,
                exchange,
                routing_key,
                arguments: self.table(&HEADERS),
            },
            12 => Method::ExchangeBind {
                destination: self.pick(&EXCHANGES),
                source: exchange,
                routing_key,
                no_wait,
                arguments: self.table(&HEADERS),
            },
            13 => Method::ExchangeUnbind {
                destination: self.pick(&EXCHANGES),
                source: exchange,
                routing_key,
                no_wait,
                arguments: Table::default(),
            },
            14 => Method::ExchangeDelete {
                exchange,
                if_unused: rare,
                no_wait,
            },
            15 => Method::QueueDelete {
                queue,
                if_unused: rare,
                if_empty: self.rarely(),
                no_wait,
            },
            16 => Method::QueuePurge { queue, no_wait },
            17 => Method::BasicQos {
                prefetch_size: rare.into(),
                prefetch_count: self.pick(&[0, 1, 2, u16::MAX]),
                global: flag,
            },
            18..=21 => Method::BasicConsume {
                queue,
                consumer_tag,
                no_local: false,
                no_ack: flag,
                exclusive: rare,
                no_wait,
                arguments: self.table(&HEADERS),
            },
            22 => Method::BasicCancel {
                consumer_tag,
                no_wait,
            },
            23..=25 => Method::BasicGet {
                queue,
                no_ack: rare,
            },
            26 | 27 => Method::BasicAck {
                delivery_tag,
                multiple,
            },
            28..=30 => Method::BasicNack {
                delivery_tag,
                multiple,
                requeue: flag,
            },
            31 => Method::BasicReject {
                delivery_tag,
                requeue: flag,
            },
            32 => Method::BasicRecover { requeue: !rare },
            33 => Method::ConfirmSelect { no_wait },
            34 => Method::TxSelect {},
            35 | 36 => Method::TxCommit {},
            37 => Method::TxRollback {},
            _ => self.pick(&[
                Method::ChannelOpen {},
                Method::ChannelClose {
                    reply_code: 200,
                    reply_text: "",
                    class_id: 0,
                    method_id: 0,
                },
                Method::ChannelCloseOk {},
                Method::ChannelFlow { active: flag },
                Method::ConnectionClose {
                    reply_code: 200,
                    reply_text: "",
                    class_id: 0,
                    method_id: 0,
                },
                Method::ConnectionCloseOk {},
                Method::ConnectionTuneOk {
                    channel_max: 0,
                    frame_max: 0,
                    heartbeat: 1,
                },
                Method::BasicRecoverAsync { requeue: true },
                Method::BasicGetEmpty {},
                Method::BasicPublish {
                    exchange: b"",
                    routing_key: b"a",
                    mandatory: false,
                    immediate: flag,
                },
            ]),
        }
    }

    fn publish(&mut self, channel: u16, out: &mut Vec<u8>) {
        let (exchange, routing_key) = (
            self.pick(&EXCHANGES).as_bytes(),
            self.pick(&KEYS[..4]).as_bytes(),
        );
        Method::BasicPublish {
            exchange,
            routing_key,
            mandatory: self.flag(),
            immediate: false,
        }
        .write(channel, out);
        let headers = self.table(&HEADERS).to_bytes();
        let properties = Properties {
            headers: RawTable::parse(&headers).ok().filter(|_| self.flag()),
            delivery_mode: Some(self.pick(&[2, 1])),
            priority: Some(self.pick(&[0, 1, 5, 255])),
            expiration: self.rarely().then(|| {
                self.pick(&["0", "1", "40", "315360000000", "-1", "é"])
                    .as_bytes()
            }),
            reply_to: self.rarely().then_some(b"amq.rabbitmq.reply-to"),
            ..Properties::default()
        };
        write_content(
            out,
            channel,
            &properties.to_bytes(),
            &vec![7; self.pick(&[0, 1, 30, 300])],
            208,
        );
    }

    fn mangle(&mut self, bytes: &mut Vec<u8>) {
        for _ in 0..=self.below(3) {
            let at = self.below(bytes.len() + 1);
            match self.below(8) {
                0 => bytes.truncate(at),
                1 => bytes.insert(at, self.byte()),
                _ => bytes
                    .iter_mut()
                    .skip(at)
                    .take(1)
                    .for_each(|byte| *byte = self.byte()),
            }
        }
    }
}

fn join(machine: &mut Machine) -> ConnectionId {
    let mut frames = Frames::hello();
    Method::ChannelOpen {}.write(2, &mut frames.0);
    machine.connect(frames)
}

/// Reopens whatever the broker closes, so that the conversation goes on.
fn listen(machine: &mut Machine, id: &mut ConnectionId) {
    for reply in machine.read(*id, usize::MAX) {
        let mut answer = Frames::new();
        match reply.method() {
            Method::ChannelClose { .. } => {
                Method::ChannelCloseOk {}.write(reply.channel, &mut answer.0)
            }
            Method::ChannelCloseOk {} => {}
            Method::ConnectionClose { .. } | Method::ConnectionCloseOk {} => {
                machine.disconnect(*id);
                return *id = join(machine);
            }
            _ => continue,
        }
        Method::ChannelOpen {}.write(reply.channel, &mut answer.0);
        machine.send(*id, answer);
    }
}

fn administer(machine: &mut Machine, dice: &mut Dice<'_>) {
    machine
        .broker
        .administer(machine.now, |engine| match dice.below(12) {
            0 => {
                engine.delete_vhost("/");
                engine
                    .put_vhost(VhostSpec {
                        name: "/".into(),
                        ..VhostSpec::default()
                    })
                    .unwrap();
                let all = PermissionSpec::everything("guest", "/");
                engine.put_permission(all).unwrap();
            }
            1 => drop(engine.delete_policy("/", "p")),
            2..=6 => {
                let arguments = dice
                    .queue_arguments()
                    .0
                    .into_iter()
                    .map(|(name, value)| (name[2..].to_owned(), value));
                let definition = arguments
                    .filter(|(name, _)| POLICY_KEYS.contains(&&**name))
                    .collect();
                let (vhost, name, pattern) = ("/".into(), "p".into(), "^[abc]$".into());
                drop(engine.put_policy(PolicySpec {
                    vhost,
                    name,
                    pattern,
                    apply_to: ApplyTo::All,
                    priority: 0,
                    definition,
                }));
            }
            7 | 8 => drop(engine.peek(&engine.operator("/").unwrap(), dice.pick(&QUEUES), 3, 10)),
            _ => drop((engine.view(3), engine.export(), engine.totals())),
        });
}

pub fn converse(choices: &[u8]) {
    let dice = &mut Dice(choices);
    let mut machine = Machine::fresh(Limits::tiny());
    machine.broker.watch(Watch::Everything);
    let mut ids = [(); 2].map(|()| join(&mut machine));
    while !dice.0.is_empty() {
        let (id, channel) = (
            &mut ids[dice.below(2)],
            if dice.rarely() {
                dice.pick(&[2, 2, 2, 2, 2, 0, 3, u16::MAX])
            } else {
                1
            },
        );
        let mut frames = Frames::new();
        match dice.below(64) {
            0..=25 => dice.method().write(channel, &mut frames.0),
            26..=41 => dice.publish(channel, &mut frames.0),
            42..=49 => (0..dice.below(12))
                .for_each(|_| machine.disk_step(&mut Rng::with_seed(dice.byte().into()))),
            50..=53 => machine.work(),
            54..=56 => {
                machine.advance(dice.pick(&[1, 60, 60, 60, 1000, 1_800_001]));
                machine.fire_timers();
            }
            57 => {
                machine.now.wall = dice.pick(&[
                    0,
                    machine.now.wall.saturating_sub(5000),
                    machine.now.wall + 86_400_000,
                    1 << 42,
                ])
            }
            58 | 59 => administer(&mut machine, dice),
            60 => {
                machine.disconnect(*id);
                *id = join(&mut machine);
            }
            61 => {
                let mut hello = Frames::hello();
                dice.mangle(&mut hello.0);
                let stranger = machine.connect(hello);
                machine.read_bytes(stranger, usize::MAX);
                machine.disconnect(stranger);
            }
            _ if dice.below(4) < 3 => continue,
            _ => {
                machine.drive.disk.power_cut(dice.byte().into());
                machine = machine.reopen().unwrap();
                machine.broker.watch(Watch::Everything);
                ids = [(); 2].map(|()| join(&mut machine));
                continue;
            }
        }
        if dice.below(32) == 31 {
            dice.mangle(&mut frames.0);
        }
        let rest = Frames(frames.0.split_off(dice.below(frames.0.len() + 1)));
        machine.send(*id, frames);
        machine.send(*id, rest);
        if !dice.rarely() {
            listen(&mut machine, id);
        }
        machine.broker.take_events();
    }
    let replies = machine.visit(
        Frames::hello()
            .queue("newcomer", true, &[])
            .publish("", "newcomer", persistent(), b"hello")
            .consume("newcomer", true),
    );
    assert!(replies.iter().any(|reply| reply.body == b"hello"));
    machine.stop();
    assert_eq!(machine.broker.failure(), None);
    machine.reopen().unwrap();
}
