//! What the broker decided, and why.

use serde::{Deserialize, Serialize};

use super::headers::{self, HeadersExplanation};
use super::ids::{ChannelRef, ConnectionId, MessageId, Millis, Name, Place};
use super::refusal::Refusal;
use super::spec::{BindingSpec, DeathReason, DestinationKind, ExchangeKind, Overflow};
use super::topic::{self, Explanation};
use super::view::MessageView;
use crate::wire::Table;

/// How much the broker reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Watch {
    #[default]
    Nothing,
    /// Whole journeys of at most this many new messages a second, and changes of topology.
    Sample {
        per_second: u32,
    },
    Everything,
}

/// One thing that the broker did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Millis,
    /// Empty for what concerns the whole broker.
    pub vhost: Name,
    pub kind: EventKind,
}

/// One message in one queue.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Queued {
    pub message: MessageId,
    pub queue: Name,
    pub place: Place,
}

/// Who holds a delivery.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Receiver {
    pub channel: ChannelRef,
    /// The consumer's tag; `None` for `basic.get`.
    pub consumer: Option<Name>,
}

/// What was done, with its cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum EventKind {
    /// The broker took a message. In a transaction, this is at the commit.
    Published {
        message: MessageView,
        by: Option<ChannelRef>,
        mandatory: bool,
    },
    /// An exchange tried its bindings; one event for each exchange on the way. An exchange with
    /// more than 64 bindings lists only those that matched. The default exchange lists the queues
    /// that the keys name.
    Routed {
        message: MessageId,
        exchange: Name,
        kind: ExchangeKind,
        /// The routing key, then any from `CC` and `BCC`.
        keys: Vec<String>,
        bindings: Vec<BindingVerdict>,
    },
    /// Nothing matched, so the exchange passed the message to its alternate, if that exists.
    SentToAlternate {
        message: MessageId,
        exchange: Name,
        alternate: Name,
        exists: bool,
    },
    /// The message reached no queue, and was dropped or, if mandatory, returned.
    Unroutable {
        message: MessageId,
        exchange: Name,
        returned: bool,
    },
    Enqueued {
        copy: Queued,
        priority: u8,
        expiry: Option<Expiry>,
        /// Persistent and in a durable queue: it survives a restart once it is synced.
        kept: bool,
    },
    /// A full queue would not take the message. Under `reject-publish-dlx`, `DeadLettered` follows.
    TurnedAway {
        message: MessageId,
        queue: Name,
        limit: Limit,
        overflow: Overflow,
    },
    /// The message just enqueued was not delivered at once.
    Waiting {
        copy: Queued,
        why: Wait,
    },
    Delivered {
        copy: Queued,
        to: Receiver,
        delivery_tag: u64,
        redelivered: bool,
        auto_ack: bool,
    },
    /// A direct reply-to answer went straight to the channel that asked.
    Replied {
        message: MessageId,
        to: Receiver,
        delivery_tag: u64,
    },
    Acked {
        copy: Queued,
        by: Receiver,
    },
    Requeued {
        copy: Queued,
        by: Receiver,
        cause: RequeueCause,
    },
    /// The copy left its queue unconsumed. `DeadLettered`, `DeadLetterHeld` or `Discarded` follows.
    Died {
        copy: Queued,
        death: Death,
    },
    /// `message` is how it now looks; `Routed` events follow.
    DeadLettered {
        message: MessageView,
        queue: Name,
        reason: DeathReason,
    },
    /// Under `at-least-once`, the queue keeps a dead letter that cannot yet go everywhere it
    /// should. `DeadLettered` follows when it can.
    DeadLetterHeld {
        message: MessageId,
        queue: Name,
        why: Obstacle,
    },
    /// A dead message is gone for good.
    Discarded {
        message: MessageId,
        queue: Name,
        reason: DeathReason,
        why: Discard,
    },
    /// The publisher was sent `basic.ack`, or `basic.nack` if a queue turned the message away.
    Confirmed {
        message: MessageId,
        to: ChannelRef,
        sequence: u64,
        ack: bool,
    },
    TransactionEnded {
        channel: ChannelRef,
        committed: bool,
        publishes: u64,
        settlements: u64,
    },

    ExchangeDeclared {
        exchange: Name,
    },
    ExchangeDeleted {
        exchange: Name,
        cause: DeleteCause,
    },
    QueueDeclared {
        queue: Name,
    },
    /// `messages` counts the ready and the unacked ones that went with it.
    QueueDeleted {
        queue: Name,
        cause: DeleteCause,
        messages: u64,
    },
    /// Every ready message was removed.
    QueuePurged {
        queue: Name,
        messages: u64,
    },
    Bound {
        binding: BindingSpec,
    },
    Unbound {
        binding: BindingSpec,
    },
    PolicyChanged {
        policy: Name,
        removed: bool,
    },
    ConsumerStarted {
        queue: Name,
        consumer: Receiver,
        prefetch: u16,
        auto_ack: bool,
    },
    ConsumerStopped {
        queue: Name,
        consumer: Receiver,
        cause: StopCause,
    },
    /// It became the single active consumer of its queue.
    ConsumerActivated {
        queue: Name,
        consumer: Receiver,
    },

    ConnectionOpened {
        connection: ConnectionId,
        user: Name,
    },
    /// `refusal` is set when the broker closed it.
    ConnectionClosed {
        connection: ConnectionId,
        refusal: Option<Refusal>,
    },
    ChannelOpened {
        channel: ChannelRef,
    },
    ChannelClosed {
        channel: ChannelRef,
        refusal: Option<Refusal>,
    },
    /// Publishers were blocked for this reason, or, with `None`, let go again.
    Alarm {
        reason: Option<String>,
    },
}

/// One binding, and whether it took a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BindingVerdict {
    pub destination_kind: DestinationKind,
    pub destination: Name,
    pub routing_key: Name,
    pub arguments: Table,
    pub why: Match,
}

/// Whether one binding takes a message, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Match {
    Fanout,
    Direct {
        equal: bool,
    },
    /// Explained for the first key that matched, or else for the routing key.
    Topic(Explanation),
    Headers(HeadersExplanation),
}

/// When a copy's time to live runs out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expiry {
    pub at: Millis,
    /// The message's own `expiration` was shorter than the queue's TTL, or the queue has none.
    pub own: bool,
}

/// A queue's `max-length` or `max-length-bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Length(u64),
    Bytes(u64),
}

/// Why a queue is not delivering.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    NoConsumers,
    /// Each consumer (at most 16 are listed) with what holds it back.
    ConsumersBusy(Vec<(Receiver, Hold)>),
    /// The head of the queue is being read from disk.
    Loading,
}

/// Why a consumer can take nothing more just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hold {
    Prefetch(u16),
    /// The limit that the channel's consumers share.
    ChannelPrefetch(u16),
    /// Its client is not reading what it has been sent.
    Socket,
    /// Another is the queue's single active consumer.
    Standby,
}

/// Why a delivery went back to its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequeueCause {
    /// `basic.nack` or `basic.reject`, with requeue.
    Rejected,
    Recovered,
    ChannelClosed,
    ConnectionClosed,
}

/// Why a message left its queue unconsumed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Death {
    Rejected {
        by: Receiver,
    },
    /// `deadline` is earlier than the event if the message waited behind others, or was unacked.
    Expired {
        deadline: Millis,
    },
    Overflowed {
        limit: Limit,
    },
    DeliveryLimit {
        limit: u64,
    },
}

impl Death {
    pub fn reason(&self) -> DeathReason {
        match self {
            Self::Rejected { .. } => DeathReason::Rejected,
            Self::Expired { .. } => DeathReason::Expired,
            Self::Overflowed { .. } => DeathReason::MaxLength,
            Self::DeliveryLimit { .. } => DeathReason::DeliveryLimit,
        }
    }
}

/// Why a dead message went nowhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Discard {
    NoDeadLetterExchange,
    MissingExchange {
        exchange: Name,
    },
    /// It has died in `target` before, and nobody has rejected it since.
    Cycle {
        target: Name,
    },
}

/// Why a dead letter is held.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    MissingExchange {
        exchange: Name,
    },
    NoRoute {
        exchange: Name,
    },
    /// Its only way leads where it has died before; see [`Discard::Cycle`].
    Cycle {
        target: Name,
    },
    Full {
        target: Name,
    },
}

/// Why a queue or an exchange went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeleteCause {
    Requested,
    /// A queue's last consumer, or an exchange's last binding, went.
    AutoDelete,
    /// Unused for as long as `x-expires` allows.
    Expired,
    /// The connection that owned the exclusive queue closed.
    OwnerClosed,
    VhostDeleted,
}

/// Why a consumer stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopCause {
    Cancelled,
    ChannelClosed,
    QueueDeleted,
}

impl Match {
    /// Tries one binding of an exchange of this kind. `keys` starts with the routing key.
    pub fn of(
        kind: ExchangeKind,
        binding_key: &str,
        binding_arguments: &Table,
        keys: &[impl AsRef<str>],
        headers: &Table,
    ) -> Self {
        let mut keys = keys.iter().map(AsRef::as_ref);
        match kind {
            ExchangeKind::Fanout => Self::Fanout,
            ExchangeKind::Direct => Self::Direct {
                equal: keys.any(|key| key == binding_key),
            },
            ExchangeKind::Topic => {
                let first = keys.clone().next().unwrap_or_default();
                let key = keys
                    .find(|key| topic::matches(binding_key, key))
                    .unwrap_or(first);
                Self::Topic(topic::explain(binding_key, key))
            }
            ExchangeKind::Headers => Self::Headers(headers::explain(binding_arguments, headers)),
        }
    }

    pub fn matched(&self) -> bool {
        match self {
            Self::Fanout => true,
            Self::Direct { equal } => *equal,
            Self::Topic(explanation) => explanation.matched(),
            Self::Headers(explanation) => explanation.matched,
        }
    }
}
