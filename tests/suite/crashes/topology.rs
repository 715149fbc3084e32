//! The queues that every run has.

use warren::engine::Millis;
use warren::wire::Value;

use crate::amqp::{Frames, dead_letters};

pub const TTL: Millis = 300;
pub const IDLE_EXPIRY: Millis = 1_000_000_000;
pub const FANOUT: &str = "everyone";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    Plain,
    Ranked,
    Quorum,
    Transient,
    /// Nacks what does not fit.
    Full,
    /// Its messages may have a TTL of their own.
    Retry,
    Delay,
    Short,
    /// Nacks and dead-letters what does not fit.
    Strict,
    /// A quorum queue with a delivery limit.
    Counted,
    Dead,
}

use Queue::*;

impl Queue {
    /// `Dead` is last, so that it is drained last.
    pub const ALL: [Self; 11] = [
        Plain, Ranked, Quorum, Transient, Full, Retry, Delay, Short, Strict, Counted, Dead,
    ];
    pub const FANNED_OUT: [Self; 5] = [Plain, Ranked, Quorum, Transient, Delay];

    pub fn name(self) -> &'static str {
        [
            "plain",
            "ranked",
            "quorum",
            "transient",
            "full",
            "retry",
            "delay",
            "short",
            "strict",
            "counted",
            "dead",
        ][self as usize]
    }

    pub fn named(name: &[u8]) -> Self {
        Self::ALL
            .into_iter()
            .find(|queue| queue.name().as_bytes() == name)
            .unwrap()
    }

    pub fn dead_letters(self) -> bool {
        matches!(self, Retry | Delay | Short | Strict | Counted)
    }

    pub fn is_quorum(self) -> bool {
        matches!(self, Quorum | Counted)
    }

    pub fn refuses(self) -> bool {
        matches!(self, Full | Strict)
    }

    pub fn keeps(self, persistent: bool) -> bool {
        self != Transient && (persistent || self.is_quorum())
    }

    /// Messages of one lane keep their order.
    pub fn lane(self, priority: u8) -> u8 {
        match self {
            Ranked => priority.min(3),
            Quorum | Counted => (priority > 4).into(),
            _ => 0,
        }
    }

    pub fn declare(self, frames: Frames) -> Frames {
        let number = Value::I64;
        let quorum = ("x-queue-type", "quorum".into());
        let limit = ("x-max-length", number(6));
        let arguments = match self {
            Plain => vec![("x-expires", number(IDLE_EXPIRY as i64))],
            Transient | Dead => vec![],
            Ranked => vec![("x-max-priority", number(3))],
            Quorum => vec![quorum, ("x-delivery-limit", number(100_000))],
            Full => vec![limit, ("x-overflow", "reject-publish".into())],
            Retry => dead_letters(&[]),
            Delay => dead_letters(&[("x-message-ttl", number(TTL as i64))]),
            Short => dead_letters(&[limit]),
            Strict => dead_letters(&[limit, ("x-overflow", "reject-publish-dlx".into())]),
            Counted => dead_letters(&[quorum, ("x-delivery-limit", number(2))]),
        };
        let frames = frames.queue(self.name(), self != Transient, &arguments);
        if Self::FANNED_OUT.contains(&self) {
            frames.bind(self.name(), FANOUT, "")
        } else {
            frames
        }
    }
}

/// A definition that comes and goes during a run, and has no part in routing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spare {
    Queue,
    Exchange,
    Binding,
}

impl Spare {
    pub const ALL: [Self; 3] = [Self::Queue, Self::Exchange, Self::Binding];

    pub fn change(self, exists: bool) -> Frames {
        use warren::wire::{Method, Table};
        let frames = Frames::new();
        match (self, exists) {
            (Self::Queue, true) => frames.queue("spare", true, &[]),
            (Self::Queue, false) => frames.delete_queue("spare"),
            (Self::Exchange, true) => frames.fanout("spare", true),
            (Self::Exchange, false) => frames.method(Method::ExchangeDelete {
                exchange: "spare",
                if_unused: false,
                no_wait: false,
            }),
            (Self::Binding, true) => frames.bind(Dead.name(), "amq.direct", "spare"),
            (Self::Binding, false) => frames.method(Method::QueueUnbind {
                queue: Dead.name(),
                exchange: "amq.direct",
                routing_key: "spare",
                arguments: Table::default(),
            }),
        }
    }

    pub fn is_in(self, definitions: &warren::engine::Definitions) -> bool {
        match self {
            Self::Queue => definitions.queues.iter().any(|queue| queue.name == "spare"),
            Self::Exchange => definitions
                .exchanges
                .iter()
                .any(|exchange| exchange.name == "spare"),
            Self::Binding => definitions
                .bindings
                .iter()
                .any(|binding| binding.routing_key == "spare"),
        }
    }
}
