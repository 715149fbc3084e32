//! A queue's state, and the order in which its messages come out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use super::VhostId;
use super::acks::Verdict;
use super::consumers::ConsumerRef;
use super::event::Limit;
use super::flood::Drain;
use super::ids::{ConnectionId, Millis, Name};
use super::journal::Verdicts;
use super::rotation::Seat;
use super::spec::{DeathReason, QueueSettings, QueueSpec, QueueType};
use super::stamp::Stamp;
use super::stranded::Stranded;
use super::view::Counts;
use crate::store::{Amount, ListId, ListKey, Store, Ticket};

const LANE_BITS: u32 = 9;
/// How many requeued messages are worth moving to make room for one.
const NEAR_END: usize = 1024;
/// Holds what `reject-publish-dlx` turned away, until it has been dead-lettered.
pub(super) const REFUSED_LANE: u16 = 256;
/// Marks a list as a shipment's journal, and no queue's.
pub(super) const JOURNAL_LANE: u16 = 257;
/// A quorum queue has two priorities: above this, and the rest.
const QUORUM_NORMAL_PRIORITY: u8 = 4;
/// It sends two urgent messages for each normal one.
const QUORUM_URGENT_SHARE: u8 = 2;

/// Where a message stands: in which of the store's lists, and where in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    pub lane: u8,
    pub list: ListId,
    pub seq: u64,
}

impl Slot {
    fn order(&self) -> (u8, u64) {
        (!self.lane, self.seq)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Head {
    pub slot: Slot,
    pub stamp: Stamp,
    pub size: u32,
    pub loaded: bool,
    pub returned: bool,
}

pub(super) enum Front {
    Empty,
    /// Not even its entry is in memory.
    Cold(ListId),
    Head(Head),
}

#[derive(Clone, Debug)]
pub(super) struct Queue {
    pub vhost: VhostId,
    pub name: Name,
    pub spec: Rc<QueueSpec>,
    pub settings: QueueSettings,
    pub policy: Option<String>,
    pub owner: Option<ConnectionId>,
    /// Names its lists in the store.
    pub serial: u64,
    /// One list for each priority in use, highest first.
    pub lanes: Vec<(u8, ListId)>,
    pub refused_lane: Option<ListId>,
    /// Shared by the lanes, so it orders all of the queue's messages by age.
    pub next_seq: u64,
    /// Requeued messages, in delivery order. To the store they are still taken.
    pub returned: VecDeque<Slot>,
    /// Many were requeued into the middle of `returned`; they are sorted in all at once.
    returned_unsorted: bool,
    /// How many channels are midway through requeueing to it. Until they are done nothing leaves,
    /// or it could overtake what is still to come back.
    pub requeuers: u32,
    /// By `seq`, the failed deliveries of a quorum queue's messages; see `Parts::failures`.
    pub failures: BTreeMap<u64, u8>,
    /// Dead messages that wait for their bodies to be read back, or for their turn.
    pub dying: VecDeque<(Slot, DeathReason)>,
    /// Those that have been tried, and that their targets would not take.
    pub stranded: VecDeque<Stranded>,
    /// How many of those are due for another try.
    pub retries_left: u8,
    /// It was too full for a dead letter that is now stranded.
    pub is_awaited: bool,
    /// A dead letter of its own is being shipped, and the next must not overtake it.
    pub is_shipping: bool,
    /// Nothing goes out of it before this sync, which covers what shipments have put in.
    pub shipped_by: Ticket,
    /// What is in `dying` and `stranded`.
    pub dead: Amount,
    pub ready: Amount,
    pub unacked: Amount,
    pub quorum_turn: u8,
    /// A quorum queue that went over its limit refuses messages until it is well under, but only
    /// from the channels that had published to it by then.
    pub quorum_full: bool,
    /// How often it has been found over its limit.
    quorum_overflows: u64,

    /// By age.
    pub consumers: BTreeSet<(u64, ConsumerRef)>,
    /// Unacked gets, and cancelled consumers that still hold deliveries. A quorum queue counts
    /// each as a consumer.
    pub unsubscribed_holders: u64,
    /// Those that may have room, by priority and then in turn.
    pub rotation: BTreeMap<Seat, ConsumerRef>,
    /// Of a queue with a single active consumer: all of them, by priority and then by age.
    pub candidates: BTreeMap<Seat, ConsumerRef>,
    /// The single active consumer, or the exclusive one.
    pub sole_consumer: Option<ConsumerRef>,
    /// Has been consumed from, so its lists say that their messages may have been delivered.
    pub exposed: bool,

    pub last_used: Millis,
    pub expiry_timer: Option<Millis>,
    pub idle_timer: Option<Millis>,
    /// It is on the engine's list of queues to look at.
    pub scheduled: bool,
    /// Or on its list of those to come back to.
    pub postponed: bool,
    /// It is to be auto-deleted, when there is time.
    pub abandoned: bool,
    /// It has something to do, and waits for the disk or for its next turn.
    pub stalled: bool,
    /// RabbitMQ applies a length limit to requeued messages before it offers them again, and to
    /// a new message before its TTL.
    pub trim_first: bool,
    /// Deleted, and staying only to send on what is `dead`, or until its bindings are gone.
    pub deleted: bool,
    pub routed_in: u64,
    pub counts: Counts,
    pub drain: Drain,
}

pub(super) fn list_key(serial: u64, lane: u16) -> ListKey {
    ListKey(serial << LANE_BITS | u64::from(lane))
}

/// The queue's serial, and the lane.
pub(super) fn split_list_key(key: ListKey) -> (u64, u16) {
    (key.0 >> LANE_BITS, (key.0 & ((1 << LANE_BITS) - 1)) as u16)
}

impl Queue {
    pub fn new(
        vhost: VhostId,
        spec: QueueSpec,
        serial: u64,
        owner: Option<ConnectionId>,
        now: Millis,
    ) -> Self {
        Self {
            vhost,
            name: spec.name.as_str().into(),
            settings: spec.settings(None),
            spec: Rc::new(spec),
            policy: None,
            owner,
            serial,
            lanes: Vec::new(),
            refused_lane: None,
            next_seq: 0,
            returned: VecDeque::new(),
            returned_unsorted: false,
            requeuers: 0,
            failures: BTreeMap::new(),
            dying: VecDeque::new(),
            stranded: VecDeque::new(),
            retries_left: 0,
            is_awaited: false,
            is_shipping: false,
            shipped_by: Ticket::default(),
            dead: Amount::default(),
            ready: Amount::default(),
            unacked: Amount::default(),
            quorum_turn: 0,
            quorum_full: false,
            quorum_overflows: 0,
            consumers: BTreeSet::new(),
            unsubscribed_holders: 0,
            rotation: BTreeMap::new(),
            candidates: BTreeMap::new(),
            sole_consumer: None,
            exposed: false,
            last_used: now,
            expiry_timer: None,
            idle_timer: None,
            scheduled: false,
            postponed: false,
            abandoned: false,
            stalled: false,
            trim_first: false,
            deleted: false,
            routed_in: 0,
            counts: Counts::default(),
            drain: Drain::default(),
        }
    }

    #[inline]
    pub fn is_quorum(&self) -> bool {
        self.settings.queue_type == QueueType::Quorum
    }

    #[inline]
    pub fn lane_for(&self, priority: u8) -> u8 {
        if self.is_quorum() {
            (priority > QUORUM_NORMAL_PRIORITY).into()
        } else {
            priority.min(self.settings.max_priority)
        }
    }

    #[inline]
    pub fn list_of(&self, lane: u8) -> Option<ListId> {
        self.lanes
            .iter()
            .find(|(other, _)| *other == lane)
            .map(|&(_, list)| list)
    }

    pub fn attach(&mut self, lane: u16, list: ListId) {
        match u8::try_from(lane) {
            Ok(lane) => self.lanes.insert(
                self.lanes.partition_point(|(other, _)| *other > lane),
                (lane, list),
            ),
            Err(_) => self.refused_lane = Some(list),
        }
    }

    #[inline]
    pub fn open_lane(&mut self, lane: u16, store: &mut Store) -> ListId {
        let existing = u8::try_from(lane).map_or(self.refused_lane, |lane| self.list_of(lane));
        existing.unwrap_or_else(|| {
            let list = store.create_list(list_key(self.serial, lane), self.spec.durable);
            if self.exposed {
                store.expose(list);
            }
            self.attach(lane, list);
            list
        })
    }

    /// What died before the restart and was not yet sent on is taken out again at once, or a purge
    /// would count it as ready. Like all that stands before it, it was taken, and so is in no page.
    /// The same goes for what an unfinished commit has answered.
    pub fn recover_lane(&mut self, lane: u8, list: ListId, verdicts: &Verdicts, store: &mut Store) {
        let key = list_key(self.serial, lane.into());
        let answered = verdicts.range((key, 0)..=(key, u64::MAX)).next_back();
        let doomed = store
            .fresh_entries(list)
            .filter(|entry| Stamp(entry.stamp).doom().is_some());
        let last = (doomed.last().map(|entry| entry.seq)).max(answered.map(|(at, _)| at.1));
        while let Some(entry) = store.front(list).filter(|entry| Some(entry.seq) <= last) {
            let (slot, size) = (
                Slot {
                    lane,
                    list,
                    seq: entry.seq,
                },
                entry.size,
            );
            let stamp = Stamp(entry.stamp);
            store.take(list);
            match (stamp.doom(), verdicts.get(&(key, slot.seq))) {
                (Some(reason), _) => self.add_dying(slot, reason, size),
                _ if self.deleted => {}
                (_, None) => self.put_back(slot, size),
                (_, Some(Verdict::Ack)) => drop(store.remove(list, slot.seq)),
                (_, Some(_)) => {
                    store.restamp(list, slot.seq, stamp.doomed(DeathReason::Rejected).0);
                    self.add_dying(slot, DeathReason::Rejected, size);
                }
            }
        }
        if self.deleted {
            store.remove_fresh(list);
        } else {
            self.ready += store.fresh(list);
        }
    }

    pub fn add_dying(&mut self, slot: Slot, reason: DeathReason, size: u32) {
        self.dying.push_back((slot, reason));
        self.dead += Amount::one(size);
    }

    /// The lane whose fresh message goes next.
    #[inline]
    fn next_lane(&self, store: &Store) -> Option<(u8, ListId)> {
        let mut waiting = self
            .lanes
            .iter()
            .copied()
            .filter(|&(_, list)| store.fresh(list).count > 0);
        let first = waiting.next()?;
        if self.is_quorum() && self.quorum_turn == QUORUM_URGENT_SHARE {
            let older =
                |normal: &(u8, ListId)| store.front_seq(normal.1) < store.front_seq(first.1);
            return waiting.next().filter(older).or(Some(first));
        }
        Some(first)
    }

    #[inline]
    pub fn front(&self, store: &Store) -> Front {
        let fresh = self.next_lane(store);
        let returned = self.returned.front();
        let returned = returned
            .filter(|slot| self.is_quorum() || fresh.is_none_or(|(lane, _)| slot.lane >= lane));
        let (lane, list, entry) = match (returned, fresh) {
            (Some(slot), _) => (slot.lane, slot.list, store.taken(slot.list, slot.seq)),
            (None, None) => return Front::Empty,
            (None, Some((lane, list))) => match store.front(list) {
                Some(entry) => (lane, list, entry),
                None => return Front::Cold(list),
            },
        };
        Front::Head(Head {
            slot: Slot {
                lane,
                list,
                seq: entry.seq,
            },
            stamp: Stamp(entry.stamp),
            size: entry.size,
            loaded: entry.payload.is_some(),
            returned: returned.is_some(),
        })
    }

    #[inline]
    pub fn take(&mut self, head: &Head, store: &mut Store) {
        if head.returned {
            self.returned.pop_front();
            if self.returned.is_empty() && self.returned.capacity() > NEAR_END {
                self.returned = VecDeque::new();
            }
        } else {
            store.take(head.slot.list);
            self.pass_turn();
        }
        self.ready -= Amount::one(head.size);
    }

    /// A fresh message has gone out.
    #[inline]
    pub fn pass_turn(&mut self) {
        self.quorum_turn = match self.quorum_turn {
            QUORUM_URGENT_SHARE => 0,
            turn => turn + 1,
        };
    }

    /// A classic queue puts it back where it was; a quorum queue, behind those returned before.
    pub fn put_back(&mut self, slot: Slot, size: u32) {
        let mut index = self.returned.len();
        let in_order = self
            .returned
            .back()
            .is_none_or(|last| last.order() < slot.order());
        if !(in_order || self.is_quorum() || self.returned_unsorted) {
            let place = self
                .returned
                .partition_point(|other| other.order() < slot.order());
            self.returned_unsorted = place.min(index - place) > NEAR_END;
            if !self.returned_unsorted {
                index = place;
            }
        }
        self.returned.insert(index, slot);
        self.ready += Amount::one(size);
    }

    /// Call before [`Self::front`].
    #[inline]
    pub fn sort_returned(&mut self) {
        if std::mem::take(&mut self.returned_unsorted) {
            self.returned.make_contiguous().sort_by_key(Slot::order);
        }
    }

    /// What `queue.declare-ok` counts. A quorum queue leaves out consumers that are on standby.
    pub fn declared_consumers(&self) -> u64 {
        let subscribed = self.consumers.len() as u64;
        match (self.is_quorum(), self.settings.single_active_consumer) {
            (false, _) => subscribed,
            (true, false) => subscribed + self.unsubscribed_holders,
            (true, true) => subscribed.min(1) + self.unsubscribed_holders,
        }
    }

    /// For a message that is leaving.
    #[inline]
    pub fn take_failures(&mut self, seq: u64) -> u8 {
        self.failures.remove(&seq).unwrap_or(0)
    }

    pub fn load(&self, head: &Head, store: &mut Store) {
        let list = head.slot.list;
        if head.returned {
            store.load_taken(
                list,
                self.returned
                    .iter()
                    .take_while(|slot| slot.list == list)
                    .map(|slot| slot.seq),
            );
        } else {
            store.load_front(list, true);
        }
    }

    /// What counts against its limits.
    #[inline]
    fn weight(&self) -> Amount {
        let mut weight = self.ready;
        if self.settings.holds_dead_letters {
            weight += self.dead;
        }
        weight
    }

    /// The limit that it would exceed with `extra`.
    #[inline]
    pub fn exceeded(&self, extra: Amount) -> Option<Limit> {
        let length = self
            .settings
            .max_length
            .filter(|&most| self.weight().count + extra.count > most);
        let bytes = self
            .settings
            .max_length_bytes
            .filter(|&most| self.weight().size + extra.size > most);
        length.map(Limit::Length).or(bytes.map(Limit::Bytes))
    }

    /// When `x-expires` runs out.
    pub fn idle_deadline(&self) -> Option<Millis> {
        self.settings
            .expires
            .filter(|_| self.consumers.is_empty())
            .map(|after| self.last_used + after)
    }

    #[inline]
    pub fn limit(&self) -> Option<Limit> {
        self.settings
            .max_length
            .map(Limit::Length)
            .or(self.settings.max_length_bytes.map(Limit::Bytes))
    }

    /// The limit in whose name a queue that rejects publishes turns this one away.
    /// `first_seen` is what `past_overflows` gave at the sender's first publish.
    pub fn refuses(&self, size: u32, first_seen: Option<u64>) -> Option<Limit> {
        if !self.is_quorum() {
            return self.exceeded(Amount::one(size));
        }
        let was_told = self.quorum_full && first_seen.is_some_and(|it| it < self.quorum_overflows);
        self.exceeded(Amount::default())
            .or(self.limit().filter(|_| was_told))
    }

    /// Not counting one that is still going on.
    pub fn past_overflows(&self) -> u64 {
        let is_over = self.exceeded(Amount::default()).is_some();
        self.quorum_overflows.saturating_sub(is_over.into())
    }

    pub fn update_quorum_full(&mut self) {
        let crowded = |amount: u64, most: Option<u64>| {
            most.is_some_and(|most| amount > most - most.div_ceil(5))
        };
        let crowded = crowded(self.weight().count, self.settings.max_length)
            || crowded(self.weight().size, self.settings.max_length_bytes);
        let is_over = self.exceeded(Amount::default()).is_some();
        self.quorum_overflows += u64::from(is_over);
        self.quorum_full = is_over || (self.quorum_full && crowded);
    }
}
