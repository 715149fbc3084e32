//! Connections and channels, as far as they hold consumers, deliveries and exclusive queues.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use foldhash::HashMap;
use slab::Slab;

use super::acks::Debt;
use super::chores::Chore;
use super::confirms::Confirms;
use super::consumers::{Consumer, ConsumerRef};
use super::direct_reply::ReplyConsumer;
use super::event::{EventKind, RequeueCause};
use super::ids::{ChannelRef, ConnectionId, Millis};
use super::notice::Notice;
use super::refusal::Refusal;
use super::timers::Timer;
use super::transactions::Transaction;
use super::unacked::Unacked;
use super::users::Actor;
use super::view::ClientInfo;
use super::{ChannelId, ClientId, Engine, ExchangeId, QueueId};
use crate::wire::ReplyCode;

/// What may be sent to a client before it has been seen to read anything.
const FIRST_ROOM_BYTES: i64 = 32 << 10;

#[derive(Clone, Debug)]
pub(super) struct Client {
    pub id: ConnectionId,
    pub actor: Actor,
    /// `None` for the engine's own short-lived clients, which views leave out.
    pub info: Option<Rc<ClientInfo>>,
    pub connected_at: Millis,
    pub channels: BTreeMap<u16, ChannelId>,
    pub exclusive_queues: BTreeSet<QueueId>,
    /// How many more bytes of deliveries its output can take.
    pub room: i64,
    /// Consumers that are waiting for room.
    pub held: VecDeque<ConsumerRef>,
}

#[derive(Clone, Debug)]
pub(super) struct Channel {
    pub at: ChannelRef,
    pub client: ClientId,
    pub actor: Actor,
    /// Also cancelled consumers and gets, for as long as they hold deliveries.
    pub consumers: Slab<Consumer>,
    pub tags: HashMap<Rc<str>, usize>,
    pub getters: HashMap<QueueId, usize>,
    pub reply_consumer: Option<ReplyConsumer>,
    /// Its consumers are being stopped in slices, and get nothing more.
    pub is_closing: bool,
    /// For consumers that start from now on.
    pub prefetch: u16,
    pub shared_prefetch: u16,
    /// Unacked deliveries to consumers, which is what `shared_prefetch` limits.
    pub consumer_unacked: u64,
    /// Consumers that are waiting for the shared limit.
    pub held: VecDeque<ConsumerRef>,
    /// For quorum queues that reject publishes, their `past_overflows` when it first published there.
    pub quorum_overflows: HashMap<QueueId, u64>,
    pub last_tag: u64,
    pub unacked: Unacked,
    pub debt: Debt,
    pub ack_timer: Option<Millis>,
    pub confirms: Option<Confirms>,
    pub transaction: Option<Transaction>,
    /// The exchange that it was last allowed to publish to, and under which permissions.
    pub checked_exchange: Option<(ExchangeId, u64)>,
}

impl Engine {
    pub(crate) fn new_connection_id(&mut self) -> ConnectionId {
        self.next_connection += 1;
        ConnectionId(self.next_connection)
    }

    pub(crate) fn open_client(
        &mut self,
        id: ConnectionId,
        actor: &mut Actor,
        info: Option<ClientInfo>,
    ) -> ClientId {
        actor.connection = Some(id);
        let client = self.clients.insert(Client {
            id,
            actor: actor.clone(),
            info: info.map(Rc::new),
            connected_at: self.now.wall,
            channels: BTreeMap::new(),
            exclusive_queues: BTreeSet::new(),
            room: FIRST_ROOM_BYTES,
            held: VecDeque::new(),
        });
        self.client_ids.insert(id, client);
        self.report(actor.vhost, |_| EventKind::ConnectionOpened {
            connection: id,
            user: actor.user.clone().unwrap_or_default(),
        });
        client
    }

    pub(super) fn client_of(&mut self, id: ConnectionId) -> Option<&mut Client> {
        self.clients.get_mut(*self.client_ids.get(&id)?)
    }

    /// Does nothing if it is not open. Without a refusal, one with many consumers takes some turns.
    pub(crate) fn close_client(&mut self, id: ConnectionId, refusal: Option<Refusal>) {
        if refusal.is_none() && self.shed_consumers_of(id).is_err() {
            return self.chores.push_back(Chore::Leaving(id));
        }
        let Some(client) = self.client_ids.remove(&id) else {
            return;
        };
        while let Some((_, &channel)) = self.clients[client].channels.first_key_value() {
            self.remove_channel(channel, RequeueCause::ConnectionClosed);
        }
        let client = (self.clients.remove(client)).expect("an id is removed with its client");
        let queues = client.exclusive_queues.into_iter().rev().collect();
        self.advance(Chore::Ownerless(queues));
        self.report(client.actor.vhost, |_| EventKind::ConnectionClosed {
            connection: id,
            refusal,
        });
    }

    /// Closes it with `CONNECTION_FORCED`. Gives whether it was open.
    pub fn close_connection(&mut self, connection: ConnectionId, reason: &str) -> bool {
        let open = self.client_ids.contains_key(&connection);
        if open {
            let refusal = Refusal::new(ReplyCode::ConnectionForced, reason);
            self.close_client(connection, Some(refusal.clone()));
            self.notices.push(Notice::ConnectionClosed {
                connection,
                refusal,
            });
        }
        open
    }

    /// Many take some turns; see [`Self::is_administering`].
    pub(crate) fn force_close(&mut self, which: impl Fn(&Actor) -> bool, reason: &str) {
        let chosen = (self.client_ids.iter().rev())
            .filter(|&(_, &client)| which(&self.clients[client].actor));
        let connections = chosen.map(|(&id, _)| id).collect();
        self.advance(Chore::Eviction(connections, reason.into()));
    }

    pub(crate) fn open_channel(&mut self, client: ClientId, number: u16) -> ChannelId {
        let owner = &mut self.clients[client];
        let at = ChannelRef {
            connection: owner.id,
            number,
        };
        let id = self.channels.insert(Channel {
            at,
            client,
            actor: owner.actor.clone(),
            consumers: Slab::new(),
            tags: HashMap::default(),
            getters: HashMap::default(),
            reply_consumer: None,
            is_closing: false,
            prefetch: 0,
            shared_prefetch: 0,
            consumer_unacked: 0,
            held: VecDeque::new(),
            quorum_overflows: HashMap::default(),
            last_tag: 0,
            unacked: Unacked::default(),
            debt: Debt::default(),
            ack_timer: None,
            confirms: None,
            transaction: None,
            checked_exchange: None,
        });
        owner.channels.insert(number, id);
        self.report(self.channels[id].actor.vhost, |_| {
            EventKind::ChannelOpened { channel: at }
        });
        id
    }

    pub(crate) fn close_channel(&mut self, id: ChannelId, refusal: Option<Refusal>) {
        let (vhost, channel) = (self.channels[id].actor.vhost, self.channels[id].at);
        self.report(vhost, |_| EventKind::ChannelClosed { channel, refusal });
        self.remove_channel(id, RequeueCause::ChannelClosed);
    }

    fn remove_channel(&mut self, id: ChannelId, cause: RequeueCause) {
        self.finish_answers_of(id);
        self.abandon_transaction(id);
        self.stop_reply_consumer(id);
        self.stop_consumers(&[id], usize::MAX);
        self.requeue_all(id, cause);
        let mut channel = self.channels.remove(id).expect("a channel is closed once");
        self.timers
            .disarm(&mut channel.ack_timer, Timer::AckTimeout(id));
        self.clients[channel.client]
            .channels
            .remove(&channel.at.number);
        if channel.debt.is_owed() {
            // Under a new id, so that nothing but the chore can reach it.
            channel.debt.is_last = true;
            let id = self.channels.insert(channel);
            self.chores.push_back(Chore::Answers(id));
        }
    }

    pub(crate) fn set_prefetch(&mut self, id: ChannelId, count: u16, shared: bool) {
        let channel = &mut self.channels[id];
        if shared {
            channel.shared_prefetch = count;
        } else {
            // In RabbitMQ this lifts the shared limit, though not the other way round.
            (channel.prefetch, channel.shared_prefetch) = (count, 0);
        }
        self.release_channel(id);
    }

    /// Says how many more bytes of deliveries the client's output can take.
    pub(crate) fn set_room(&mut self, id: ClientId, bytes: i64) {
        let Some(client) = self.clients.get_mut(id) else {
            return;
        };
        client.room = bytes;
        // One that fills the room again goes to the back, so the queues take turns.
        while self.clients[id].room > 0
            && let Some(consumer) = self.clients[id].held.pop_front()
        {
            self.rejoin(consumer);
            self.run();
        }
    }

    pub(crate) fn consumer_count(&self) -> usize {
        self.consumer_count
    }
}
