//! What clients have been promised, from what they sent and saw alone. A broken promise panics.
//!
//! The model does not predict the broker. For each copy of a message it knows how sure each event
//! of its life is, and so where it must, may and must not be.

use std::collections::BTreeMap;

use warren::engine::Millis;
use warren::wire::Value;

use super::topology::{Queue, TTL};
use crate::amqp::Reply;

/// A message's number, and the queue that this copy was published to.
pub type Key = (u32, Queue);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Known {
    #[default]
    No,
    Maybe,
    /// It has happened, and a crash may undo it.
    Done,
    Synced,
}

impl Known {
    pub fn raise(&mut self, to: Self) {
        *self = to.max(*self);
    }

    pub fn replace(&mut self, from: Self, to: Self) {
        if *self == from {
            *self = to;
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Copy {
    pub publisher: u32,
    pub priority: u8,
    pub size: usize,
    pub ttl: Option<Millis>,
    pub sent_at: Millis,
    /// By then the broker had it, if it ever did.
    pub stored_by: Option<Millis>,
    /// Survives a restart.
    pub kept: bool,
    pub stored: Known,
    /// It was acked, or rejected where nothing takes dead letters.
    pub removed: Known,
    /// It is no longer in its first queue.
    pub left: Known,
    /// A purge, a delete or an auto-ack that no client saw the end of may have taken it.
    pub may_vanish: bool,
    pub rejected: bool,
    /// Some client has it unacked.
    pub held: bool,
    /// From its first queue, and from the dead-letter queue.
    pub delivered: [bool; 2],
    /// The least `x-delivery-count` that it can have, and what a crash may take that back to.
    pub count: i64,
    pub synced_count: i64,
}

/// What one publish or commit did, all of which or none must survive a crash.
#[derive(Clone, Debug, Default)]
pub struct Whole {
    pub stored: Vec<Key>,
    pub removed: Vec<Key>,
    pub left: Vec<Key>,
}

#[derive(Clone, Default)]
pub struct Model {
    pub copies: BTreeMap<Key, Copy>,
    pub wholes: Vec<Whole>,
    pub ever_read: [bool; Queue::ALL.len()],
    /// For each spare definition: whether it exists, and how sure that is.
    pub spares: [(bool, Known); 3],
    /// How many copies audits have found that had to be there.
    pub proven: u64,
}

pub fn body(number: u32, size: usize) -> Vec<u8> {
    let mut body = vec![(number % 251) as u8; size + 4];
    body[..4].copy_from_slice(&number.to_be_bytes());
    body
}

impl Model {
    pub fn copy(&mut self, key: Key) -> &mut Copy {
        self.copies
            .get_mut(&key)
            .unwrap_or_else(|| panic!("{key:?} is back, or was never published"))
    }

    fn each_known(&mut self, from: Known, to: Known) {
        for copy in self.copies.values_mut() {
            for known in [&mut copy.stored, &mut copy.removed, &mut copy.left] {
                known.replace(from, to);
            }
        }
        self.spares
            .iter_mut()
            .for_each(|(_, known)| known.replace(from, to));
    }

    pub fn raise(&mut self, whole: &Whole, to: Known) {
        (whole.stored.iter()).for_each(|&key| self.copy(key).stored.raise(to));
        (whole.removed.iter()).for_each(|&key| self.copy(key).removed.raise(to));
        (whole.left.iter()).for_each(|&key| self.copy(key).left.raise(to));
    }

    pub fn all_synced(&mut self) {
        self.each_known(Known::Done, Known::Synced);
        self.copies
            .values_mut()
            .for_each(|copy| copy.synced_count = copy.count);
    }

    pub fn restart(&mut self, stopped_at: Millis) {
        self.each_known(Known::Done, Known::Maybe);
        for copy in self.copies.values_mut() {
            copy.count = copy.synced_count;
            copy.stored_by.get_or_insert(stopped_at);
            if !copy.kept {
                copy.stored = Known::No;
            }
        }
    }

    /// Whatever is in the queue may be taken out unseen.
    pub fn may_empty(&mut self, queue: Queue) {
        for (_, copy) in self.copies.iter_mut().filter(|(key, _)| key.1 == queue) {
            copy.may_vanish |= copy.left < Known::Done;
        }
    }

    /// Everything in the queue is taken out. Gives what that certainly covers.
    pub fn empty(&mut self, queue: Queue) -> Vec<Key> {
        self.may_empty(queue);
        let stored = self
            .copies
            .iter_mut()
            .filter(|(key, copy)| key.1 == queue && copy.stored >= Known::Done);
        stored
            .map(|(&key, copy)| {
                copy.left.raise(Known::Done);
                key
            })
            .collect()
    }

    /// Checks a message that came out of the queue, and says which copy it is.
    pub fn identify(&mut self, from: Queue, reply: &Reply, now: Millis) -> Key {
        let number = u32::from_be_bytes(*reply.body.first_chunk().unwrap());
        let death = reply.header("x-death").map(|deaths| match deaths {
            Value::Array(deaths) => match &deaths[..] {
                [Value::Table(death)] => death.clone(),
                _ => panic!("message {number} has the deaths {deaths:?}"),
            },
            other => panic!("x-death is {other}"),
        });
        assert_eq!(
            death.is_some(),
            from == Queue::Dead,
            "x-death of {number} in {from:?}"
        );
        let text = |name| {
            death
                .as_ref()
                .map(|death| death.get(name).unwrap().as_bytes().unwrap())
        };
        let key = (number, text("queue").map_or(from, Queue::named));
        let ever_read = self.ever_read[from as usize];
        let copy = self.copy(key);
        let require =
            |holds: bool, what: &str| assert!(holds, "{key:?} in {from:?} {what}: {copy:?}");

        require(copy.stored != Known::No, "should not have been kept");
        require(copy.removed < Known::Done, "is back after its ack");
        require(!copy.held, "is also with another consumer");
        require(reply.body == body(number, copy.size), "has the wrong body");
        require(
            reply.properties().priority == Some(copy.priority),
            "has the wrong priority",
        );
        let redelivered = reply.delivery().unwrap().1;
        require(
            redelivered || !copy.delivered[usize::from(death.is_some())],
            "is not marked redelivered",
        );
        require(
            ever_read || !redelivered,
            "is marked redelivered in a queue that nobody has read",
        );
        let just = match text("reason") {
            None => true,
            Some(b"rejected") => copy.rejected,
            Some(b"expired") => copy.ttl.is_some_and(|ttl| copy.sent_at + ttl <= now),
            Some(b"maxlen") => matches!(key.1, Queue::Short | Queue::Strict),
            Some(reason) => reason == b"delivery_limit" && key.1 == Queue::Counted,
        };
        require(just, "died without cause");
        require(
            death
                .as_ref()
                .is_none_or(|death| death.get("count") == Some(&Value::I64(1))),
            "died twice",
        );
        require(
            !from.is_quorum() || delivery_count(reply) >= copy.count,
            "has lost count of its deliveries",
        );
        key
    }

    /// A client has been handed the message.
    pub fn deliver(&mut self, from: Queue, reply: &Reply, now: Millis) -> Key {
        let key = self.identify(from, reply, now);
        let copy = self.copy(key);
        copy.held = true;
        copy.stored.raise(Known::Done);
        copy.delivered[usize::from(from == Queue::Dead)] = true;
        if from == Queue::Dead {
            copy.left.raise(Known::Done);
        } else if from.is_quorum() {
            copy.count = delivery_count(reply) + 1;
        }
        key
    }

    /// Whether `later` had to come out of its queue before `earlier`.
    pub fn is_out_of_order(&self, earlier: Key, later: Key) -> bool {
        let (a, b, queue) = (&self.copies[&earlier], &self.copies[&later], earlier.1);
        let older = (a.publisher == b.publisher && later.0 < earlier.0)
            || b.stored_by.is_some_and(|by| by < a.sent_at);
        older && queue == later.1 && queue.lane(a.priority) == queue.lane(b.priority)
    }

    /// Judges all that the queues hold while no client is connected. After a restart, that is then
    /// what they are known to hold.
    pub fn audit(&mut self, contents: &[(Queue, Vec<Reply>)], now: Millis, restarted: bool) {
        let mut found = BTreeMap::new();
        for (queue, replies) in contents {
            let keys: Vec<Key> = replies
                .iter()
                .map(|reply| self.identify(*queue, reply, now))
                .collect();
            for &key in &keys {
                assert_eq!(found.insert(key, *queue), None, "{key:?} is there twice");
            }
            // A quorum queue sends what was requeued in the order in which it came back.
            if *queue != Queue::Dead && (restarted || !queue.is_quorum()) {
                self.check_order(*queue, &keys);
            }
        }
        for (key, copy) in &self.copies {
            let owed = copy.stored >= Known::Done && copy.removed == Known::No && !copy.may_vanish;
            assert!(
                found.contains_key(key) || !owed,
                "{key:?} is lost: {copy:?}"
            );
            self.proven += u64::from(owed);
            if found.get(key) == Some(&key.1) {
                assert!(
                    copy.left < Known::Done,
                    "{key:?} is back in its queue: {copy:?}"
                );
                let overdue =
                    key.1 == Queue::Delay && copy.stored_by.is_some_and(|by| by + TTL <= now);
                assert!(!overdue, "{key:?} has outlived its TTL at {now}: {copy:?}");
            }
        }
        for whole in std::mem::take(&mut self.wholes) {
            self.check_whole(&whole, &found);
        }
        self.copies.retain(|key, _| found.contains_key(key));
        for (key, copy) in &mut self.copies {
            (copy.stored, copy.removed, copy.may_vanish) = (Known::Synced, Known::No, false);
            if found[key] == key.1 {
                copy.left = Known::No;
            }
        }
    }

    fn check_order(&self, queue: Queue, keys: &[Key]) {
        let mut last_in_lane = BTreeMap::new();
        for &key in keys {
            let lane = queue.lane(self.copies[&key].priority);
            let lower_came_first = last_in_lane.range(..lane).next().is_some();
            assert!(
                queue.is_quorum() || !lower_came_first,
                "{key:?} came after a lower priority"
            );
            if let Some(earlier) = last_in_lane.insert(lane, key) {
                assert!(
                    !self.is_out_of_order(earlier, key),
                    "{earlier:?} came before {key:?}"
                );
            }
        }
    }

    fn check_whole(&self, whole: &Whole, found: &BTreeMap<Key, Queue>) {
        let (mut happened, mut did_not) = (false, false);
        for key in &whole.stored {
            let copy = &self.copies[key];
            let would_be_there = copy.kept && copy.removed == Known::No && !copy.may_vanish;
            happened |= found.contains_key(key);
            did_not |= would_be_there && !found.contains_key(key);
        }
        for key in &whole.removed {
            let copy = &self.copies[key];
            happened |=
                copy.stored == Known::Synced && !copy.may_vanish && !found.contains_key(key);
            did_not |= found.contains_key(key);
        }
        did_not |= whole.left.iter().any(|key| found.get(key) == Some(&key.1));
        let copies = || {
            whole
                .stored
                .iter()
                .map(|key| (&self.copies[key], found.get(key)))
        };
        assert!(
            !(happened && did_not),
            "only part of {whole:?} has survived: {:?}",
            Vec::from_iter(copies())
        );
    }
}

fn delivery_count(reply: &Reply) -> i64 {
    reply
        .header("x-delivery-count")
        .map_or(0, |count| count.as_integer().unwrap())
}
