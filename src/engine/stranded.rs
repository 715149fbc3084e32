//! At-least-once dead-lettering: a dead letter stays in its queue until its targets have taken it.
//!
//! To the store it is a taken entry whose stamp says why it died, so a restart finds it again.

use super::dispatch::DEATH_WORK;
use super::event::{EventKind, Obstacle};
use super::ids::Millis;
use super::message::Message;
use super::queue::Slot;
use super::routing::Target;
use super::spec::{DeathReason, Overflow};
use super::timers::Timer;
use super::{Engine, QueueId};

/// As in RabbitMQ, later dead letters are not tried while this many are stranded.
pub(super) const MAX_STRANDED: usize = 32;
/// However many changes come in this time, they cost one more try.
const RETRY_DELAY: Millis = 1000;

/// A dead message that is still in its queue.
#[derive(Clone, Debug)]
pub(super) struct Stranded {
    pub slot: Slot,
    reason: DeathReason,
    /// The targets that have it already. A restart forgets them, and they then get it twice.
    reached: Vec<QueueId>,
    reported: Option<Obstacle>,
}

impl Stranded {
    pub fn new(slot: Slot, reason: DeathReason) -> Self {
        Self {
            slot,
            reason,
            reached: Vec::new(),
            reported: None,
        }
    }
}

impl Engine {
    /// Sends it where it can go, and keeps it if that is not everywhere. Its body is in memory.
    pub(super) fn offer(&mut self, id: QueueId, mut letter: Stranded) {
        let (slot, reason) = (letter.slot, letter.reason);
        let entry = self.store.taken(slot.list, slot.seq);
        let followed = self.watcher.identify(id, entry);
        let dead = Message(entry.payload.clone().expect("its body has been read"));
        let queue = &self.queues[id];
        let failures = queue.failures.get(&slot.seq).copied().unwrap_or(0);
        let (mut open, mut skipped) = (Vec::new(), letter.reached.clone());
        let obstacle = (queue.settings.holds_dead_letters)
            .then(|| self.survey(id, &dead, reason, &mut open, &mut skipped))
            .flatten();
        let Some(why) = obstacle else {
            return self.bury_dying(id, slot, reason, &letter.reached);
        };
        if !open.is_empty() {
            self.send_dead_letter(id, &dead, reason, failures, followed, &skipped);
            letter.reached.append(&mut open);
        }
        if let Some(message) = followed
            && letter.reported.replace(why.clone()).as_ref() != Some(&why)
        {
            let (vhost, queue) = (self.queues[id].vhost, self.queues[id].name.clone());
            self.report(vhost, |_| EventKind::DeadLetterHeld {
                message,
                queue,
                why,
            });
        }
        self.queues[id].stranded.push_back(letter);
        self.has_stranded = true;
    }

    /// Routes the dead letter without sending it. Of the targets that are not yet `skipped`, those
    /// that are full are added there, and the others to `open`.
    fn survey(
        &mut self,
        id: QueueId,
        dead: &Message,
        reason: DeathReason,
        open: &mut Vec<QueueId>,
        skipped: &mut Vec<QueueId>,
    ) -> Option<Obstacle> {
        let Some(exchange) = self.dead_letter_exchange(id) else {
            let exchange = self.queues[id].settings.dead_letter_exchange.as_deref()?;
            let exchange = exchange.into();
            return Some(Obstacle::MissingExchange { exchange });
        };
        let message = self.dead_letter_of(id, exchange, dead, reason, 0);
        let parts = message.parts();
        self.walk(exchange, &parts, None, |_| {});
        self.work_left -= DEATH_WORK + self.router.targets.len() as i64;
        let (mut has_route, mut full, mut cycle) = (!skipped.is_empty(), None, None);
        let reached = skipped.len();
        for &target in &self.router.targets {
            let Target::Queue(target) = target else {
                has_route = true;
                continue;
            };
            if self.queues[target].deleted {
                continue;
            }
            if self.is_cycle(id, target, dead, &parts, reason) {
                let target = self.queues[target].name.clone();
                cycle = Some(Obstacle::Cycle { target });
                continue;
            }
            has_route = true;
            if skipped[..reached].contains(&target) {
                continue;
            }
            let queue = &mut self.queues[target];
            if queue.settings.overflow != Overflow::DropHead
                && queue.refuses(parts.body.len() as u32, None).is_some()
            {
                queue.is_awaited = true;
                skipped.push(target);
                let target = queue.name.clone();
                full = Some(Obstacle::Full { target });
            } else {
                open.push(target);
            }
        }
        if has_route {
            return full;
        }
        let exchange = self.exchanges[exchange].name.clone();
        cycle.or(Some(Obstacle::NoRoute { exchange }))
    }

    /// For a change that may have opened a way. Without one, nothing is tried again.
    pub(super) fn retry_stranded_soon(&mut self) {
        if self.has_stranded {
            let at = self.now.monotonic + RETRY_DELAY;
            self.timers.arm(&mut self.retry_timer, at, Timer::Retry);
        }
    }

    pub(super) fn retry_stranded(&mut self) {
        (self.retry_timer, self.has_stranded) = (None, false);
        self.schedule_all(|queue| {
            queue.retries_left = queue.stranded.len() as u8;
            queue.retries_left > 0
        });
    }
}
