//! Keeps each queue in order: what has expired or overflowed dies, and the rest goes to consumers.

use super::event::Death;
use super::queue::{Front, Head, Queue, Slot};
use super::spec::{DeathReason, Overflow};
use super::stranded::{MAX_STRANDED, Stranded};
use super::timers::Timer;
use super::{Engine, QueueId};
use crate::store::Amount;

/// How many messages may be moved before other clients get a turn.
pub(super) const WORK_PER_TURN: i64 = 10_000;
/// Dead-lettering takes about this many times as long as a delivery.
pub(super) const DEATH_WORK: i64 = 4;
/// And making or removing a queue, an exchange or a binding this many.
const DEFINITION_WORK: i64 = 20;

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

    pub(super) fn schedule_all(&mut self, mut is_due: impl FnMut(&mut Queue) -> bool) {
        for (id, queue) in &mut self.queues {
            if is_due(queue) && !std::mem::replace(&mut queue.scheduled, true) {
                self.agenda.push_back(id);
            }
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

    /// What a turn had no time for waits apart, so that it does not use up other clients' turns.
    #[inline]
    pub(super) fn postpone_agenda(&mut self) {
        while let Some(id) = self.agenda.pop_front() {
            if let Some(queue) = self.queues.get_mut(id) {
                queue.scheduled = false;
                if !std::mem::replace(&mut queue.postponed, true) {
                    self.postponed.push_back(id);
                }
            }
        }
    }

    pub(super) fn catch_up(&mut self) {
        while !self.is_tired()
            && let Some(id) = self.postponed.pop_front()
        {
            self.work_left -= 1;
            if let Some(queue) = self.queues.get_mut(id) {
                queue.postponed = false;
                self.schedule(id);
                self.run();
            }
        }
    }

    pub(crate) fn count_definition(&mut self) {
        self.work_left -= DEFINITION_WORK;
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
        if queue.requeuers > 0 {
            queue.stalled = true;
            return;
        }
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
        let deleted = queue.deleted;
        if queue.is_awaited && (deleted || queue.refuses(0, None).is_none()) {
            queue.is_awaited = false;
            self.retry_stranded_soon();
        }
        match progress {
            Progress::Made => self.schedule(id),
            Progress::Settled if deleted && self.count_bindings_to(id) == 0 => self.free_queue(id),
            _ => {}
        }
    }

    #[inline]
    fn step(&mut self, id: QueueId) -> Progress {
        let queue = &mut self.queues[id];
        if (queue.dead.count > 0 || queue.refused_lane.is_some())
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
    fn must_wait_to_bury(&mut self, id: QueueId) -> bool {
        let waits = !self.store.has_room();
        self.awaiting_room |= waits;
        waits || self.queues[id].is_shipping
    }

    pub(super) fn resume_if_room(&mut self) {
        if self.awaiting_room && self.store.has_room() {
            self.awaiting_room = false;
            self.schedule_all(|queue| queue.stalled);
        }
    }

    fn drop_head(&mut self, id: QueueId, head: &Head, death: Death) -> Progress {
        let dead_letters = self.queues[id].settings.dead_letter_exchange.is_some();
        if dead_letters && self.must_wait_to_bury(id) {
            return Progress::Loading;
        }
        let queue = &mut self.queues[id];
        if !head.loaded && dead_letters {
            queue.load(head, &mut self.store);
            return Progress::Loading;
        }
        queue.take(head, &mut self.store);
        self.kill(id, head.slot, death);
        Progress::Made
    }

    fn step_dying(&mut self, id: QueueId) -> Option<Progress> {
        let queue = &self.queues[id];
        let holds = queue.settings.holds_dead_letters;
        // A queue that no longer holds dead letters gives each a last try.
        let retry = (queue.stranded.front()).filter(|_| queue.retries_left > 0 || !holds);
        let (slot, is_retry) = match (retry, queue.dying.front()) {
            (Some(letter), _) => (letter.slot, true),
            (None, _) if queue.stranded.len() >= MAX_STRANDED => return None,
            (None, Some(&(slot, _))) => (slot, false),
            (None, None) => return self.take_refused(id),
        };
        if self.store.taken(slot.list, slot.seq).payload.is_none() {
            let stranded = queue.stranded.iter().filter(|_| is_retry);
            let next = (stranded.map(|letter| letter.slot))
                .chain(queue.dying.iter().filter(|_| !is_retry).map(|it| it.0));
            let same_list = next.take_while(|other| other.list == slot.list);
            self.store
                .load_taken(slot.list, same_list.map(|other| other.seq));
            return Some(Progress::Loading);
        }
        if self.must_wait_to_bury(id) {
            return Some(Progress::Loading);
        }
        let queue = &mut self.queues[id];
        if let Some(letter) = queue.stranded.pop_front_if(|_| is_retry) {
            queue.retries_left = queue.retries_left.saturating_sub(1);
            self.offer(id, letter);
        } else if let Some((slot, reason)) = queue.dying.pop_front() {
            if holds {
                self.offer(id, Stranded::new(slot, reason));
            } else {
                self.bury_dying(id, slot, reason, &[]);
            }
        }
        Some(Progress::Made)
    }

    /// The next of those that `reject-publish-dlx` turned away.
    fn take_refused(&mut self, id: QueueId) -> Option<Progress> {
        let queue = &mut self.queues[id];
        let list = queue
            .refused_lane
            .filter(|&list| self.store.fresh(list).count > 0)?;
        let Some(entry) = self.store.front(list) else {
            self.store.load_front(list, true);
            return Some(Progress::Loading);
        };
        let (lane, seq) = (0, entry.seq);
        queue.add_dying(Slot { lane, list, seq }, DeathReason::MaxLength, entry.size);
        self.store.take(list);
        Some(Progress::Made)
    }
}
