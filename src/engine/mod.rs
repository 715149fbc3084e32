//! Vhosts, exchanges, routing, queues, consumers, timers and events. Knows nothing of frames.
//!
//! An operation changes state and schedules the queues that it touched; `run` then settles them.
//! What clients must be told collects in `notices`, and why it happened in the watcher's events.

mod acks;
mod admin;
mod arguments;
mod binding_index;
mod bindings;
mod catalog;
mod channels;
mod chores;
mod closing;
mod config;
mod confirms;
mod consumers;
mod dead_letter;
mod death_record;
mod definitions;
mod deliver;
mod direct_reply;
mod dispatch;
mod enqueue;
mod event;
mod exchanges;
mod fetch;
mod flood;
pub mod headers;
mod ids;
mod inspect;
mod journal;
mod lifecycle;
mod listing;
mod message;
mod name_pattern;
mod notice;
mod policy;
mod publish;
mod queue;
mod queues;
mod refusal;
mod restore;
mod rotation;
mod routing;
mod salvage;
mod sharded;
mod shipments;
mod sorted_list;
mod spec;
mod stamp;
mod stranded;
mod timers;
pub mod topic;
mod topic_trie;
mod transactions;
mod unacked;
mod users;
mod view;
mod watcher;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use slotmap::SlotMap;

pub(crate) use acks::Verdict;
pub use arguments::QUEUE_ARGUMENTS;
pub use config::Config;
pub(crate) use consumers::ConsumeRequest;
pub use dead_letter::DroppedDeadLetters;
pub use definitions::{Definition, Definitions};
pub use event::*;
pub use fetch::{Fetch, FetchMode, Fetched};
pub use flood::Flood;
pub use ids::*;
pub use listing::{BindingFilter, BindingWalk};
pub(crate) use message::{Draft, Message};
pub(crate) use notice::Notice;
pub use policy::{POLICY_KEYS, Policies};
pub(crate) use publish::Holdup;
pub use queues::QueueStatus;
pub use refusal::{Refusal, Stop};
pub(crate) use routing::Reach;
pub use salvage::{DataReport, QueueReport, check_data, repair_data};
pub use shipments::Receipt;
pub use spec::*;
pub(crate) use timers::Timers;
pub use users::{Actor, LoginFailure};
pub use view::*;

use crate::store::{Store, Ticket};

slotmap::new_key_type! {
    struct VhostId;
    pub(crate) struct ExchangeId;
    pub(crate) struct QueueId;
    pub(crate) struct ClientId;
    pub(crate) struct ChannelId;
}

/// Names are keyed as bytes, because a publish does not promise that they are text.
#[derive(Clone, Debug, Default)]
struct Vhost {
    name: Name,
    spec: VhostSpec,
    /// It is out of reach, and its contents are being removed.
    deleted: bool,
    default_exchange: ExchangeId,
    exchanges: HashMap<Arc<[u8]>, ExchangeId>,
    queues: HashMap<Arc<[u8]>, QueueId>,
    /// The channels that wait for direct replies, by their addresses.
    requesters: HashMap<Arc<[u8]>, ChannelId>,
    policies: Policies,
    permissions: BTreeMap<String, users::Permission>,
}

/// Everything that a broker holds, apart from the state of its sockets.
#[derive(Clone, Debug)]
pub struct Engine {
    config: Config,
    now: Now,
    calendar: timers::Calendar,
    store: Store,

    users: BTreeMap<String, UserSpec>,
    /// Changes with any permission, so that channels check again what they remember.
    access_epoch: u64,
    vhosts: SlotMap<VhostId, Vhost>,
    vhost_names: BTreeMap<Name, VhostId>,
    exchanges: SlotMap<ExchangeId, exchanges::Exchange>,
    /// How many bindings lead to each destination from each source.
    sources: BTreeMap<(binding_index::Destination, ExchangeId), usize>,
    queues: SlotMap<QueueId, Box<queue::Queue>>,
    queue_serials: HashMap<u64, QueueId>,
    clients: SlotMap<ClientId, channels::Client>,
    client_ids: BTreeMap<ConnectionId, ClientId>,
    channels: SlotMap<ChannelId, channels::Channel>,
    consumer_count: usize,
    fetches: BTreeMap<ConnectionId, fetch::FetchState>,
    glimpse: Option<fetch::Glimpse>,

    next_queue_serial: u64,
    seats_taken: u64,
    next_connection: u64,
    next_consumer: u64,
    message_ids: catalog::MessageIds,
    randoms_drawn: u64,

    agenda: VecDeque<QueueId>,
    postponed: VecDeque<QueueId>,
    chores: VecDeque<chores::Chore>,
    shipments: VecDeque<shipments::Shipment>,
    /// The connections that wait for one of those.
    shippers: HashSet<ConnectionId>,
    /// The last slice of one filled the log, so the next room there is for others.
    publishers_go_first: bool,
    /// For the current operation, if it has begun a shipment and has no channel.
    receipt: Option<Receipt>,
    work_left: i64,
    /// Some queue has a dead letter for which the store has no room.
    awaiting_room: bool,
    /// Some queue has a dead letter that its targets would not take.
    has_stranded: bool,
    retry_timer: Option<Millis>,
    dropped_dead_letters: Option<DroppedDeadLetters>,
    /// The last queue in which a published message had to wait.
    last_backlogged: Option<QueueId>,
    timers: Timers<timers::Timer>,
    /// The channels that owe confirms.
    confirming: Vec<ChannelId>,
    /// Those whose next confirm waits for a sync.
    awaiting_sync: Vec<ChannelId>,
    notices: Vec<Notice>,
    /// The sync that the reply to the current operation must wait for.
    reply_after: Option<Ticket>,
    definitions_synced_by: Ticket,
    stopping: bool,

    watcher: watcher::Watcher,
    totals: Totals,
    router: routing::Router,
    draft: Draft,
    death_scratch: death_record::Scratch,
}
