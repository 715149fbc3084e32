//! What can be declared, as plain data.

use serde::{Deserialize, Serialize};

use crate::wire::Table;

/// Declares a fieldless enum together with the words that name its variants.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$attribute])* $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.name() == name)
            }
        }
    };
}

named!(ExchangeKind { Direct = "direct", Fanout = "fanout", Topic = "topic", Headers = "headers", });
named!(DestinationKind { Queue = "queue", Exchange = "exchange", });
named!(
    #[derive(Default)]
    QueueType { #[default] Classic = "classic", Quorum = "quorum", }
);
named!(
    /// What a full queue does with one more message.
    #[derive(Default)]
    Overflow {
        #[default] DropHead = "drop-head",
        RejectPublish = "reject-publish",
        RejectPublishDlx = "reject-publish-dlx",
    }
);
named!(
    /// The `reason` in an `x-death` header.
    DeathReason {
        Rejected = "rejected",
        Expired = "expired",
        MaxLength = "maxlen",
        DeliveryLimit = "delivery_limit",
    }
);
named!(ApplyTo {
    All = "all",
    Exchanges = "exchanges",
    Queues = "queues",
    ClassicQueues = "classic_queues",
    QuorumQueues = "quorum_queues",
    Streams = "streams",
});
named!(HashAlgorithm {
    Md5 = "rabbit_password_hashing_md5",
    Sha256 = "rabbit_password_hashing_sha256",
    Sha512 = "rabbit_password_hashing_sha512",
});
named!(Access { Configure = "configure", Write = "write", Read = "read", });

/// The exchanges that every vhost starts with. The first is the default exchange.
pub const BUILT_IN_EXCHANGES: [(&str, ExchangeKind); 7] = [
    ("", ExchangeKind::Direct),
    ("amq.direct", ExchangeKind::Direct),
    ("amq.fanout", ExchangeKind::Fanout),
    ("amq.topic", ExchangeKind::Topic),
    ("amq.headers", ExchangeKind::Headers),
    ("amq.match", ExchangeKind::Headers),
    ("amq.rabbitmq.trace", ExchangeKind::Topic),
];

/// A namespace for exchanges, queues, policies and permissions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VhostSpec {
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
    /// The type of a queue that is declared without `x-queue-type`.
    pub default_queue_type: QueueType,
}

/// What `exchange.declare` says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExchangeSpec {
    pub vhost: String,
    pub name: String,
    pub kind: ExchangeKind,
    pub durable: bool,
    pub auto_delete: bool,
    pub internal: bool,
    pub arguments: Table,
}

impl ExchangeSpec {
    /// Whether it is one of the [`BUILT_IN_EXCHANGES`].
    pub fn is_built_in(&self) -> bool {
        BUILT_IN_EXCHANGES
            .iter()
            .any(|(name, _)| *name == self.name)
    }
}

/// What `queue.declare` says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueueSpec {
    pub vhost: String,
    pub name: String,
    pub durable: bool,
    pub exclusive: bool,
    pub auto_delete: bool,
    pub arguments: Table,
}

/// What `queue.bind` or `exchange.bind` says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BindingSpec {
    pub vhost: String,
    pub source: String,
    pub destination_kind: DestinationKind,
    pub destination: String,
    pub routing_key: String,
    pub arguments: Table,
}

/// Arguments for all the queues or exchanges whose names match.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicySpec {
    pub vhost: String,
    pub name: String,
    /// A regular expression over queue and exchange names.
    pub pattern: String,
    pub apply_to: ApplyTo,
    pub priority: i64,
    /// Keys without the `x-`, such as `message-ttl`.
    pub definition: Table,
}

/// Someone who may log in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserSpec {
    pub name: String,
    /// Four bytes of salt, then the hash of salt and password. Empty: no password logs in.
    pub password_hash: Vec<u8>,
    pub algorithm: HashAlgorithm,
    pub tags: Vec<String>,
}

/// Regular expressions over names. An empty one matches nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PermissionSpec {
    pub user: String,
    pub vhost: String,
    pub configure: String,
    pub write: String,
    pub read: String,
}

/// What a queue's arguments and its policy come to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueueSettings {
    pub queue_type: QueueType,
    pub message_ttl: Option<u64>,
    pub expires: Option<u64>,
    pub max_length: Option<u64>,
    pub max_length_bytes: Option<u64>,
    pub overflow: Overflow,
    pub dead_letter_exchange: Option<String>,
    pub dead_letter_routing_key: Option<String>,
    /// `at-least-once` is in force: a dead letter stays until its targets have taken it.
    pub holds_dead_letters: bool,
    /// 0 for a queue without priorities.
    pub max_priority: u8,
    pub single_active_consumer: bool,
    pub delivery_limit: Option<u64>,
    pub consumer_timeout: Option<u64>,
}
