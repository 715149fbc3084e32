//! Keeps each queue in order: what has expired or overflowed dies, and the rest goes to consumers.

use super::event::Death;
use super::queue::{Front, Head, Slot};
use super::spec::{DeathReason, Overflow};
use super::timers::Timer;
use super::{Engine, QueueId};
use crate::store::Amount;

/// How many messages may be moved before other clients get a turn.
pub(super) const WORK_PER_TURN: i64 = 20_000;
/// Dead-lettering takes about this many times as long as a delivery.
const DEATH_WORK: i64 = 4;

enum Progress {
    Made,
    Settled,
    Loading,
}

impl Engine {
    #[inline]
    pub(super) fn schedule(&mut self, id: QueueId) {
        if let Some(queue) = self.queues.get_mut(id)
            && !std::mem::replace(&mut queue.scheduled, true)
        {
            self.agenda.push_back(id);
        }
    }

    /// Does what the last operation left to do, as far as this turn allows.
    #[inline]
    pub(crate) fn run(&mut self) {
        while !self.is_tired()
            && let Some(id) = self.agenda.pop_front()
        {
            self.settle(id);
        }
    }

    #[inline]
    pub(crate) fn is_tired(&self) -> bool {
        self.work_left <= 0
    }

    pub(super) fn settle(&mut self, id: QueueId) {
        let Some(queue) = self.queues.get_mut(id) else {
            return;
        };
        queue.scheduled = false;
        queue.sort_returned();
        let progress = loop {
            match self.step(id) {
                Progress::Made if !self.is_tired() => self.work_left -= 1,
                progress => break progress,
            }
        };
        let queue = &mut self.queues[id];
        queue.stalled = !matches!(progress, Progress::Settled);
        if queue.is_quorum() {
            queue.update_quorum_full();
        }
        match progress {
            Progress::Made => self.schedule(id),
            Progress::Settled if queue.deleted => self.free_queue(id),
            _ => {}
        }
    }

    #[inline]
    fn step(&mut self, id: QueueId) -> Progress {
        let queue = &mut self.queues[id];
        if (!queue.dying.is_empty() || queue.refused_lane.is_some())
            && let Some(progress) = self.step_dying(id)
        {
            return progress;
        }
        let queue = &mut self.queues[id];
        let head = match queue.front(&self.store) {
            Front::Head(head) => head,
            Front::Empty => {
                queue.trim_first = false;
                return Progress::Settled;
            }
            Front::Cold(list) => {
                self.store.load_front(list, false);
                return Progress::Loading;
            }
        };
        let limit = queue
            .exceeded(Amount::default())
            .filter(|_| queue.settings.overflow == Overflow::DropHead);
        let overflowed = limit.map(|limit| Death::Overflowed { limit });
        queue.trim_first &= overflowed.is_some();
        if let Some(death) = overflowed.clone().filter(|_| queue.trim_first) {
            return self.drop_head(id, &head, death);
        }
        if let Some(limit) = queue
            .settings
            .delivery_limit
            .filter(|&limit| head.stamp.deliveries() > limit)
        {
            return self.drop_head(id, &head, Death::DeliveryLimit { limit });
        }
        let deadline = head
            .stamp
            .deadline()
            .map(|deadline| self.calendar.moment_of(deadline));
        if let Some(deadline) = deadline.filter(|&deadline| deadline <= self.now.monotonic) {
            return self.drop_head(id, &head, Death::Expired { deadline });
        }
        if let Some(consumer) = self.next_consumer(id) {
            let queue = &mut self.queues[id];
            if !head.loaded {
                queue.load(&head, &mut self.store);
                return Progress::Loading;
            }
            queue.take(&head, &mut self.store);
            self.deliver_stored(id, consumer, &head);
            return Progress::Made;
        }
        if let Some(death) = overflowed {
            return self.drop_head(id, &head, death);
        }
        if let Some(deadline) = deadline {
            self.timers.arm(
                &mut self.queues[id].expiry_timer,
                deadline,
                Timer::Expiry(id),
            );
        }
        Progress::Settled
    }

    /// Dead letters are written anew, so like publishers they wait for a disk that is behind or full.
    #[inline]
    fn must_wait_for_room(&mut self) -> bool {
        let waits = !self.store.has_room();
        self.awaiting_room |= waits;
        waits
    }

    pub(super) fn resume_if_room(&mut self) {
        if self.awaiting_room && self.store.has_room() {
            self.awaiting_room = false;
            let stalled = self.queues.iter().filter(|(_, queue)| queue.stalled);
            for id in stalled.map(|(id, _)| id).collect::<Vec<_>>() {
                self.schedule(id);
            }
        }
    }

    fn drop_head(&mut self, id: QueueId, head: &Head, death: Death) -> Progress {
        let dead_letters = self.queues[id].settings.dead_letter_exchange.is_some();
        if dead_letters && self.must_wait_for_room() {
            return Progress::Loading;
        }
        let queue = &mut self.queues[id];
        if !head.loaded && dead_letters {
            queue.load(head, &mut self.store);
            return Progress::Loading;
        }
        queue.take(head, &mut self.store);
        self.work_left -= DEATH_WORK;
        self.kill(id, head.slot, death);
        Progress::Made
    }

    fn step_dying(&mut self, id: QueueId) -> Option<Progress> {
        let queue = &mut self.queues[id];
        let Some(&(slot, reason)) = queue.dying.front() else {
            let list = queue
                .refused_lane
                .filter(|&list| self.store.fresh(list).count > 0)?;
            let Some(entry) = self.store.front(list) else {
                self.store.load_front(list, true);
                return Some(Progress::Loading);
            };
            queue.dying.push_back((
                Slot {
                    lane: 0,
                    list,
                    seq: entry.seq,
                },
                DeathReason::MaxLength,
            ));
            self.store.take(list);
            return Some(Progress::Made);
        };
        if self.store.taken(slot.list, slot.seq).payload.is_none() {
            let same_list = queue
                .dying
                .iter()
                .take_while(|(other, _)| other.list == slot.list);
            self.store
                .load_taken(slot.list, same_list.map(|(other, _)| other.seq));
            return Some(Progress::Loading);
        }
        if self.must_wait_for_room() {
            return Some(Progress::Loading);
        }
        self.queues[id].dying.pop_front();
        self.work_left -= DEATH_WORK;
        self.bury(id, slot, reason);
        Some(Progress::Made)
    }
}
