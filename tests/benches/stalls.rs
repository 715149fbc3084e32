//! Times the longest single call of the broker during each long job, which is how long other
//! clients would wait: `cargo bench --bench stalls [WORD]`. The clock is the thread's CPU time.

#[allow(dead_code, reason = "the suite uses the rest")]
#[path = "../suite/amqp.rs"]
mod amqp;

use std::time::Duration;

use amqp::{Frames, dead_letters, persistent};
use rustix::time::{ClockId, clock_gettime};
use warren::broker::{Broker, Config};
use warren::engine::{ApplyTo, ConnectionId, Engine, Now, Peer, PolicySpec};
use warren::store::{Limits, SimDisk};
use warren::wire::{Method, Properties, Table, Value};

/// As much as the server reads from a socket at once.
const READ_BYTES: usize = 256 << 10;

struct Rig {
    broker: Broker,
    disk: SimDisk,
    longest: Duration,
}

impl Rig {
    fn new() -> Self {
        let mut disk = SimDisk::default();
        let config = Config {
            store: Limits::server(),
            ..Config::default()
        };
        Self {
            broker: Broker::open(config, Now::default(), &mut disk).unwrap(),
            disk,
            longest: Duration::ZERO,
        }
    }

    fn call<T>(&mut self, work: impl FnOnce(&mut Broker, Now) -> T) -> T {
        let clock = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
        let start = clock();
        let result = work(&mut self.broker, Now::default());
        self.longest = self.longest.max(clock() - start);
        result
    }

    /// Serves the disk, the sockets and the timers until nothing is left to do.
    fn rest(&mut self) {
        loop {
            if let Some(request) = self.call(|broker, _| broker.poll_disk()) {
                let done = self.disk.perform(request);
                self.call(|broker, now| broker.handle_disk(now, done));
            } else if let Some(id) = self.broker.poll_writable() {
                self.call(|broker, now| broker.consume_output(now, id, broker.output(id).len()));
            } else if self.broker.poll_timeout() == Some(0) {
                self.call(Broker::handle_timeout);
            } else {
                return;
            }
        }
    }

    fn send(&mut self, id: ConnectionId, frames: Frames) {
        for bytes in frames.0.chunks(READ_BYTES) {
            self.call(|broker, now| broker.handle_bytes(now, id, bytes));
            self.rest();
        }
    }

    fn connect(&mut self, frames: Frames) -> ConnectionId {
        let peer = Peer {
            loopback: true,
            ..Peer::default()
        };
        let id = self.broker.connect(Now::default(), peer);
        self.send(id, frames);
        id
    }

    fn time(&mut self, job: impl FnOnce(&mut Broker, Now)) -> Duration {
        self.longest = Duration::ZERO;
        self.call(job);
        self.rest();
        self.longest
    }

    fn time_method(&mut self, id: ConnectionId, method: Method<'_>) -> Duration {
        self.time_frames(id, Frames::new().method(method))
    }

    fn time_frames(&mut self, id: ConnectionId, frames: Frames) -> Duration {
        self.time(|broker, now| broker.handle_bytes(now, id, &frames.0))
    }

    fn time_admin<T>(&mut self, job: impl FnOnce(&mut Engine) -> T) -> Duration {
        self.time(|broker, now| drop(broker.administer(now, job)))
    }
}

fn publishes(count: usize, properties: Properties<'_>, size: usize) -> Frames {
    let one = Frames::new().publish("", "q", properties, &vec![0; size]);
    Frames(one.0.repeat(count))
}

/// Each of the consumers gets `count` messages in turn with the others, and acks none.
fn with_unacked(count: usize, consumers: usize) -> (Rig, Vec<ConnectionId>) {
    let mut rig = Rig::new();
    let declare = Frames::hello().queue("dead", true, &[]);
    let publisher = rig.connect(declare.queue("q", true, &dead_letters(&[])));
    let consume = |_| rig.connect(Frames::hello().consume("q", false));
    let ids = (0..consumers).map(consume).collect();
    rig.send(publisher, publishes(count * consumers, persistent(), 16));
    assert_eq!(rig.broker.engine().totals().ready, 0);
    (rig, ids)
}

fn settle(count: usize, method: Method<'_>) -> Duration {
    let (mut rig, ids) = with_unacked(count, 1);
    rig.time_method(ids[0], method)
}

fn nack(count: usize, requeue: bool) -> Duration {
    let (delivery_tag, multiple) = (0, true);
    let nack = Method::BasicNack {
        delivery_tag,
        multiple,
        requeue,
    };
    settle(count, nack)
}

fn ack(count: usize) -> Duration {
    let (delivery_tag, multiple) = (0, true);
    let ack = Method::BasicAck {
        delivery_tag,
        multiple,
    };
    settle(count, ack)
}

fn disconnect(count: usize, consumers: usize) -> Duration {
    let (mut rig, ids) = with_unacked(count / consumers, consumers);
    let lose = |id| rig.time(|broker, now| broker.handle_disconnect(now, id));
    ids.into_iter().map(lose).max().unwrap()
}

fn purge_requeued(count: usize) -> Duration {
    let (mut rig, ids) = with_unacked(count, 1);
    rig.time(|broker, now| broker.handle_disconnect(now, ids[0]));
    let (id, queue, no_wait) = (rig.connect(Frames::hello()), "q", false);
    rig.time_method(id, Method::QueuePurge { queue, no_wait })
}

fn delete_unacked(count: usize) -> Duration {
    let (mut rig, ids) = with_unacked(count, 1);
    rig.time_frames(ids[0], Frames::new().delete_queue("q"))
}

fn in_transaction(count: usize, properties: Properties<'_>, size: usize) -> (Rig, ConnectionId) {
    let mut rig = Rig::new();
    let declare = Frames::hello().queue("q", true, &[]);
    let id = rig.connect(declare.method(Method::TxSelect {}));
    rig.send(id, publishes(count, properties, size));
    (rig, id)
}

fn roll_back(count: usize) -> Duration {
    let (mut rig, id) = in_transaction(count, persistent(), 16);
    rig.time_method(id, Method::TxRollback {})
}

fn commit_acks(count: usize) -> Duration {
    let (mut rig, ids) = with_unacked(count, 1);
    let frames = Frames::new().method(Method::TxSelect {}).ack(0, true);
    let longest = rig.time_frames(ids[0], frames.method(Method::TxCommit {}));
    assert_eq!(rig.broker.engine().totals().unacked, 0);
    longest
}

fn commit(count: usize, properties: Properties<'_>, size: usize) -> Duration {
    let (mut rig, id) = in_transaction(count, properties, size);
    let longest = rig.time_method(id, Method::TxCommit {});
    assert_eq!(rig.broker.engine().totals().ready, count as u64);
    longest
}

/// Each has a binding and a message and, if it is auto-deleted, a consumer.
fn with_queues(count: usize, exclusive: bool, auto_delete: bool) -> (Rig, ConnectionId) {
    let mut frames = Frames::hello();
    for number in 0..count {
        let queue = &format!("orders.{number}");
        let declare = Method::QueueDeclare {
            queue,
            passive: false,
            durable: true,
            exclusive,
            auto_delete,
            no_wait: false,
            arguments: Table::default(),
        };
        frames = frames.method(declare).bind(queue, "amq.topic", queue);
        frames = frames.publish("", queue, persistent(), b"");
        if auto_delete {
            frames = frames.consume(queue, true);
        }
    }
    let mut rig = Rig::new();
    let id = rig.connect(frames);
    (rig, id)
}

/// So many messages that each queue writes a page of its index. Through `q`, they die there first.
fn fan_out(count: usize, exchange: &str) -> Duration {
    const MESSAGES: usize = 50;
    let dying = [
        ("x-message-ttl", 0.into()),
        ("x-dead-letter-exchange", "amq.fanout".into()),
    ];
    let bind = |frames: Frames, n: usize| {
        let queue = &n.to_string();
        frames.queue(queue, true, &[]).bind(queue, "amq.fanout", "")
    };
    let mut rig = Rig::new();
    let id = rig.connect((0..count).fold(Frames::hello().queue("q", true, &dying), bind));
    let one = Frames::new().publish(exchange, "q", persistent(), &[0; 256]);
    let longest = rig.time_frames(id, Frames(one.0.repeat(MESSAGES)));
    let ready = rig.broker.engine().totals().ready;
    assert_eq!(ready, (count * MESSAGES) as u64);
    longest
}

fn policy(count: usize) -> Duration {
    let spec = PolicySpec {
        vhost: "/".into(),
        name: "limits".into(),
        pattern: r"^(?!amq\.)".into(),
        apply_to: ApplyTo::All,
        priority: 0,
        definition: dead_letters(&[("x-max-length", 1000.into())])
            .into_iter()
            .map(|(name, value)| (&name[2..], value))
            .collect(),
    };
    (with_queues(count, false, false).0).time_admin(|engine| engine.put_policy(spec).unwrap())
}

fn checkpoint(count: usize) -> Duration {
    let (mut rig, id) = with_queues(count, false, false);
    rig.send(id, Frames::new().queue("q", true, &[]));
    rig.longest = Duration::ZERO;
    // Enough log to make one due.
    rig.send(id, publishes(count / 400 + 40, persistent(), 1 << 20));
    rig.longest
}

fn delete_vhost(count: usize) -> Duration {
    (with_queues(count, false, false).0).time_admin(|engine| engine.delete_vhost("/"))
}

fn delete_bound(count: usize) -> Duration {
    let bind = |frames: Frames, n: usize| frames.bind("q", "amq.topic", &n.to_string());
    let mut rig = Rig::new();
    rig.connect((0..count).fold(Frames::hello().queue("q", true, &[]), bind));
    rig.time_admin(|engine| engine.delete_queue(&engine.operator("/")?, "q", true, false))
}

fn lose_owner(count: usize, auto_delete: bool) -> Duration {
    let (mut rig, id) = with_queues(count, !auto_delete, auto_delete);
    rig.time(|broker, now| broker.handle_disconnect(now, id))
}

fn delete_consumed(count: usize) -> Duration {
    let mut rig = Rig::new();
    let id = rig.connect(Frames::hello().queue("q", true, &[]));
    for _ in 0..count {
        rig.connect(Frames::hello().consume("q", true));
    }
    rig.send(id, publishes(count / 2, persistent(), 16));
    rig.time_admin(|engine| engine.delete_vhost("/"))
}

/// Sends one request for each number, in a scattered order.
fn undo(setup: Frames, count: usize, request: impl Fn(Frames, usize) -> Frames) -> Duration {
    let mut rig = Rig::new();
    let id = rig.connect(setup);
    rig.longest = Duration::ZERO;
    let scattered = (0..count).map(|n| n * 7919 % count);
    rig.send(id, scattered.fold(Frames::new(), request));
    rig.longest
}

fn delete_siblings(count: usize, exchange: &str) -> Duration {
    let bind = |frames: Frames, n: usize| {
        let queue = &n.to_string();
        frames.queue(queue, true, &[]).bind(queue, exchange, "")
    };
    let setup = (0..count).fold(Frames::hello(), bind);
    undo(setup, count, |frames, n| {
        frames.delete_queue(&n.to_string())
    })
}

fn cancel_rivals(count: usize, arguments: &[(&str, Value)]) -> Duration {
    let consume = |frames: Frames, n: usize| {
        frames.method(Method::BasicConsume {
            queue: "q",
            consumer_tag: &n.to_string(),
            no_local: false,
            no_ack: true,
            exclusive: false,
            no_wait: false,
            arguments: Table::default(),
        })
    };
    let setup = (0..count).fold(Frames::hello().queue("q", true, arguments), consume);
    undo(setup, count, |frames, n| {
        let (consumer_tag, no_wait) = (&n.to_string(), false);
        frames.method(Method::BasicCancel {
            consumer_tag,
            no_wait,
        })
    })
}

fn cancel_standbys(count: usize) -> Duration {
    let arguments = [
        ("x-queue-type", "quorum".into()),
        ("x-single-active-consumer", Value::Bool(true)),
    ];
    cancel_rivals(count, &arguments)
}

/// What is done, its usual size, and the longest call that it takes at a given size.
type Job = (&'static str, usize, fn(usize) -> Duration);

#[rustfmt::skip]
const JOBS: [Job; 27] = [
    ("disconnect with unacked deliveries", 100_000, |n| disconnect(n, 1)),
    ("disconnect two consumers that share them", 100_000, |n| disconnect(n, 2)),
    ("recover them", 100_000, |n| settle(n, Method::BasicRecover { requeue: true })),
    ("ack them at once", 100_000, ack),
    ("requeue them at once", 100_000, |n| nack(n, true)),
    ("dead-letter them at once", 100_000, |n| nack(n, false)),
    ("delete their queue", 100_000, delete_unacked),
    ("purge requeued messages", 100_000, purge_requeued),
    ("commit persistent messages of 16 B", 100_000, |n| commit(n, persistent(), 16)),
    ("commit persistent messages of 1 KiB", 10_000, |n| commit(n, persistent(), 1 << 10)),
    ("commit transient messages of 1 KiB", 10_000, |n| commit(n, Properties::default(), 1 << 10)),
    ("commit persistent messages of 1 MiB", 25, |n| commit(n, persistent(), 1 << 20)),
    ("commit acks", 100_000, commit_acks),
    ("roll back messages", 100_000, roll_back),
    ("fan out to queues", 10_000, |n| fan_out(n, "amq.fanout")),
    ("fan out dead letters to queues", 10_000, |n| fan_out(n, "")),
    ("apply a policy to queues", 10_000, policy),
    ("checkpoint durable queues", 10_000, checkpoint),
    ("delete a vhost with queues", 10_000, delete_vhost),
    ("delete a vhost with connected consumers", 1000, delete_consumed),
    ("delete a queue with bindings, if unused", 10_000, delete_bound),
    ("delete the queues of a fanout", 10_000, |n| delete_siblings(n, "amq.fanout")),
    ("delete the queues of a headers exchange", 10_000, |n| delete_siblings(n, "amq.headers")),
    ("cancel the consumers of one queue", 10_000, |n| cancel_rivals(n, &[])),
    ("cancel the standbys of a quorum queue", 10_000, cancel_standbys),
    ("disconnect the consumer of auto-delete queues", 10_000, |n| lose_owner(n, true)),
    ("disconnect the owner of exclusive queues", 10_000, |n| lose_owner(n, false)),
];

fn main() {
    let word = std::env::args().skip(1).find(|word| word != "--bench");
    for (name, usual, job) in JOBS {
        if name.contains(word.as_deref().unwrap_or_default()) {
            let [first, tenfold] = [usual, usual * 10].map(job);
            println!("{name}, {usual}: {first:.1?}; ten times as many: {tenfold:.1?}");
        }
    }
}
