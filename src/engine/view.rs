//! The broker's state at one moment, as plain data.

use serde::{Deserialize, Serialize};

use super::event::{Hold, Receiver, Wait};
use super::ids::{ChannelRef, ConnectionId, MessageId, Millis, Name, Place};
use super::spec::{BindingSpec, ExchangeSpec, QueueSettings, QueueSpec};
use crate::wire::{Properties, Table};

/// Each list is sorted by vhost and name, or by id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub at: Millis,
    pub vhosts: Vec<Name>,
    /// The built-in ones too.
    pub exchanges: Vec<ExchangeView>,
    pub queues: Vec<QueueView>,
    /// Without the default exchange's implicit ones.
    pub bindings: Vec<BindingSpec>,
    pub connections: Vec<ConnectionView>,
}

/// An exchange, with what its policy makes of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExchangeView {
    pub spec: ExchangeSpec,
    pub alternate: Option<String>,
    pub policy: Option<String>,
    pub published_in: u64,
    pub published_out: u64,
}

/// A queue, with what its policy makes of it. Sizes are those of bodies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueView {
    pub spec: QueueSpec,
    pub settings: QueueSettings,
    pub policy: Option<String>,
    pub owner: Option<ConnectionId>,
    pub ready: u64,
    pub ready_bytes: u64,
    pub unacked: u64,
    pub unacked_bytes: u64,
    /// Dead messages that have not yet left, which are neither ready nor unacked.
    pub dead: u64,
    pub dead_bytes: u64,
    /// When `x-expires` deletes it, unless it is used first.
    pub expires_at: Option<Millis>,
    /// Why the ready messages are not moving; `None` if there are none.
    pub waiting: Option<Wait>,
    pub consumers: Vec<ConsumerView>,
    pub counts: Counts,
    /// The first ready messages in delivery order, as many as were asked for and are in memory.
    pub first_ready: Vec<QueuedView>,
    /// Likewise the oldest unacked ones.
    pub first_unacked: Vec<QueuedView>,
}

/// One message in one queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueuedView {
    pub place: Place,
    /// `None` while its body is only on disk.
    pub message: Option<MessageView>,
    pub priority: u8,
    pub expires_at: Option<Millis>,
    pub redelivered: bool,
    pub kept: bool,
    pub holder: Option<Receiver>,
}

/// A message as a consumer would get it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MessageView {
    pub id: MessageId,
    pub exchange: String,
    pub routing_key: String,
    /// As on the wire; see [`MessageView::properties`].
    pub encoded_properties: Vec<u8>,
    /// In events and views, at most the first 512 bytes.
    pub body: Vec<u8>,
    pub body_size: u64,
}

impl MessageView {
    pub(super) const PREVIEW_BYTES: usize = 512;

    pub fn properties(&self) -> Properties<'_> {
        Properties::decode(&self.encoded_properties).unwrap_or_default()
    }

    pub fn headers(&self) -> Table {
        self.properties().headers.unwrap_or_default().to_table()
    }
}

/// A subscription to a queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConsumerView {
    pub channel: ChannelRef,
    pub tag: Name,
    pub auto_ack: bool,
    pub exclusive: bool,
    /// 0 is unlimited.
    pub prefetch: u16,
    pub priority: i64,
    pub unacked: u64,
    pub arguments: Table,
    pub hold: Option<Hold>,
}

/// What a client said about itself, and what was agreed with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClientInfo {
    pub peer: Peer,
    pub properties: Table,
    pub mechanism: String,
    pub channel_max: u16,
    pub frame_max: u32,
    pub heartbeat_seconds: u16,
}

/// The two ends of a socket.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    pub remote: String,
    pub local: String,
    /// `guest` logs in only from this machine.
    pub loopback: bool,
    pub tls: bool,
}

/// A connection whose vhost is open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConnectionView {
    pub id: ConnectionId,
    pub vhost: Name,
    pub user: Name,
    pub client: ClientInfo,
    /// Wall-clock time.
    pub connected_at: Millis,
    pub channels: Vec<ChannelView>,
}

/// A channel's modes and counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChannelView {
    pub number: u16,
    pub confirms: bool,
    pub transactional: bool,
    pub prefetch: u16,
    pub shared_prefetch: u16,
    pub consumers: u64,
    pub unacked: u64,
    pub unconfirmed: u64,
    pub uncommitted_publishes: u64,
    pub uncommitted_settlements: u64,
}

/// Exact totals since the broker started, for one queue or for all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Messages put in a queue; a fan-out counts once for each.
    pub enqueued: u64,
    /// To consumers and by `basic.get`, auto-acked or not.
    pub delivered: u64,
    pub got: u64,
    pub auto_acked: u64,
    pub redelivered: u64,
    pub acked: u64,
    pub turned_away: u64,
    /// In the order of [`super::DeathReason::ALL`].
    pub died: [u64; 4],
    /// Dead messages that had a dead-letter exchange and still reached no queue.
    pub dead_letters_lost: u64,
}

/// The whole broker's counts and gauges.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub counts: Counts,
    pub published: u64,
    pub confirmed: u64,
    pub unroutable_dropped: u64,
    pub unroutable_returned: u64,
    /// Messages whose journeys were left out by [`super::Watch::Sample`].
    pub unwatched: u64,
    pub ready: u64,
    pub unacked: u64,
    /// See [`QueueView::dead`].
    pub dead: u64,
    pub connections: u64,
    pub channels: u64,
    pub consumers: u64,
    pub queues: u64,
    pub exchanges: u64,
    pub alarm: Option<String>,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.enqueued += other.enqueued;
        self.delivered += other.delivered;
        self.got += other.got;
        self.auto_acked += other.auto_acked;
        self.redelivered += other.redelivered;
        self.acked += other.acked;
        self.turned_away += other.turned_away;
        self.died = std::array::from_fn(|reason| self.died[reason] + other.died[reason]);
        self.dead_letters_lost += other.dead_letters_lost;
    }
}
