//! Declaring, purging and deleting queues.

use super::binding_index::Destination;
use super::bindings::BINDINGS_PER_TURN;
use super::catalog::Stored;
use super::chores::Chore;
use super::event::{DeleteCause, EventKind, StopCause};
use super::exchanges::check_unreserved;
use super::ids::{ConnectionId, Name};
use super::queue::Queue;
use super::refusal::{Refusal, Resource, Stop};
use super::spec::{Access, Overflow, QueueSpec, QueueType};
use super::timers::Timer;
use super::users::Actor;
use super::{Engine, QueueId, VhostId};
use crate::store::Amount;
use crate::wire::ReplyCode;

/// What `queue.declare-ok` says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueStatus {
    pub name: Name,
    pub messages: u64,
    pub consumers: u64,
    pub is_new: bool,
}

fn locked(resource: Resource<'_>) -> Refusal {
    let text = format!(
        "cannot obtain exclusive access to locked {resource}. It could be originally declared on another \
         connection or the exclusive property value does not match that of the original declaration."
    );
    Refusal::new(ReplyCode::ResourceLocked, text)
}

impl QueueSpec {
    /// Makes it what a vhost with this default type takes it for.
    pub(crate) fn complete(&mut self, default: QueueType) {
        self.durable &= !self.exclusive;
        let could_be_quorum = self.durable && !self.auto_delete && !self.name.is_empty();
        let untyped = self.arguments.get("x-queue-type").is_none();
        if untyped && could_be_quorum && default == QueueType::Quorum {
            self.arguments.set("x-queue-type", QueueType::Quorum.name());
        }
    }
}

impl Engine {
    pub(super) fn queue_named(&self, vhost: VhostId, name: &str) -> Option<QueueId> {
        self.vhosts[vhost].queues.get(name.as_bytes()).copied()
    }

    /// Refuses another connection's exclusive queue, except to the operator.
    pub(super) fn find_queue(&self, actor: &Actor, name: &str) -> Result<QueueId, Refusal> {
        let resource = Resource::queue(&self.vhosts[actor.vhost].name, name);
        let id = self
            .queue_named(actor.vhost, name)
            .ok_or_else(|| Refusal::not_found(resource))?;
        match self.queues[id].owner {
            Some(owner) if actor.connection != Some(owner) && actor.user.is_some() => {
                Err(locked(resource))
            }
            _ => Ok(id),
        }
    }

    fn use_queue(&mut self, id: QueueId, is_new: bool) -> QueueStatus {
        self.queues[id].last_used = self.now.monotonic;
        self.status_of(id, is_new)
    }

    /// What a declare would answer. Unlike one, asking does not postpone `x-expires`.
    pub(crate) fn queue_status(&self, vhost: &str, name: &str) -> Option<QueueStatus> {
        let id = self.queue_named(*self.vhost_names.get(vhost)?, name)?;
        Some(self.status_of(id, false))
    }

    fn status_of(&self, id: QueueId, is_new: bool) -> QueueStatus {
        let queue = &self.queues[id];
        // What is over the limit is only waiting for the disk, to be dropped.
        let most = queue
            .settings
            .max_length
            .filter(|_| queue.settings.overflow == Overflow::DropHead);
        QueueStatus {
            name: queue.name.clone(),
            messages: queue.ready.count.min(most.unwrap_or(u64::MAX)),
            consumers: queue.declared_consumers(),
            is_new,
        }
    }

    /// A passive declare.
    pub(crate) fn check_queue(
        &mut self,
        actor: &Actor,
        name: &str,
    ) -> Result<QueueStatus, Refusal> {
        if let Some(status) = self.reply_queue_status(actor, name) {
            return status;
        }
        let id = self.find_queue(actor, name)?;
        Ok(self.use_queue(id, false))
    }

    /// An empty name asks for a generated one. The spec's `vhost` is taken from the actor.
    pub fn declare_queue(
        &mut self,
        actor: &Actor,
        mut spec: QueueSpec,
    ) -> Result<QueueStatus, Refusal> {
        if let Some(status) = self.reply_queue_status(actor, &spec.name) {
            return status;
        }
        let vhost = &self.vhosts[actor.vhost];
        spec.vhost = vhost.name.to_string();
        spec.exclusive &= actor.connection.is_some();
        spec.complete(vhost.spec.default_queue_type);
        if !spec.name.is_empty() {
            // An export may hold a durable queue that the broker once named.
            if actor.user.is_some() {
                check_unreserved("queue", &spec.name)?;
            }
        } else if spec.queue_type() == QueueType::Quorum {
            return Err(Refusal::precondition(
                "Cannot declare a server-named queue for type rabbit_quorum_queue",
            ));
        } else {
            spec.name = self.generate_name("amq.gen-");
        }
        self.check_access(actor, Access::Configure, "queue", &spec.name)?;
        let owner = actor.connection.filter(|_| spec.exclusive);
        let existing = self.queue_named(actor.vhost, &spec.name);
        if let Some(id) = existing.filter(|&id| !self.remove_if_abandoned(id)) {
            if self.queues[id].owner != owner {
                return Err(locked(spec.resource()));
            }
            spec.check_equivalent(&self.queues[id].spec)?;
            self.await_definitions(spec.durable);
            return Ok(self.use_queue(id, false));
        }
        spec.validate()?;
        if let Some(exchange) = spec.arguments.get("x-dead-letter-exchange") {
            self.check_access(actor, Access::Read, "queue", &spec.name)?;
            self.check_access(actor, Access::Write, "exchange", &exchange.to_string())?;
        }
        self.finish_namesake(&spec.vhost, Some(&spec.name));
        let serial = self.next_queue_serial;
        if spec.durable {
            self.save(Stored::Queue(&spec, serial));
        }
        let id = self.add_queue(actor.vhost, spec, serial, owner);
        self.report(actor.vhost, |engine| EventKind::QueueDeclared {
            queue: engine.queues[id].name.clone(),
        });
        Ok(self.use_queue(id, true))
    }

    pub(super) fn add_queue(
        &mut self,
        vhost: VhostId,
        spec: QueueSpec,
        serial: u64,
        owner: Option<ConnectionId>,
    ) -> QueueId {
        let queue = Queue::new(vhost, spec, serial, owner, self.now.monotonic);
        let id = self.queues.insert(Box::new(queue));
        self.vhosts[vhost]
            .queues
            .insert(self.queues[id].name.clone().into(), id);
        self.queue_serials.insert(serial, id);
        self.next_queue_serial = self.next_queue_serial.max(serial + 1);
        if let Some(owner) = owner.and_then(|owner| self.client_of(owner)) {
            owner.exclusive_queues.insert(id);
        }
        self.apply_queue_policy(id);
        id
    }

    pub(super) fn apply_queue_policy(&mut self, id: QueueId) {
        let queue = &mut self.queues[id];
        let policy = self.vhosts[queue.vhost].policies.for_queue(&queue.spec);
        let settings = queue.spec.settings(policy);
        queue.policy = policy.map(|policy| policy.name.clone());
        if settings.expires != queue.settings.expires {
            queue.last_used = self.now.monotonic;
        }
        queue.settings = settings;
        self.retry_stranded_soon();
        self.check_idle(id);
        self.schedule(id);
    }

    /// Deletes the queue if `x-expires` has run out, and otherwise sets the timer for it.
    pub(super) fn check_idle(&mut self, id: QueueId) {
        let queue = &mut self.queues[id];
        match queue.idle_deadline() {
            Some(at) if at <= self.now.monotonic => self.remove_queue(id, DeleteCause::Expired),
            Some(at) => self.timers.arm(&mut queue.idle_timer, at, Timer::Idle(id)),
            None => {}
        }
    }

    /// Deletes an auto-delete queue whose last consumer has gone: at once, if this turn allows.
    pub(super) fn abandon_queue(&mut self, id: QueueId) {
        if !self.is_tired() {
            return self.remove_queue(id, DeleteCause::AutoDelete);
        }
        self.queues[id].abandoned = true;
        match self.chores.back_mut() {
            Some(Chore::Abandoned(queues)) => queues.push(id),
            _ => self.chores.push_back(Chore::Abandoned(vec![id])),
        }
    }

    /// A consumer that has come meanwhile saves it.
    pub(super) fn remove_if_abandoned(&mut self, id: QueueId) -> bool {
        let is_due = self.queues.get_mut(id).is_some_and(|queue| {
            std::mem::take(&mut queue.abandoned) && !queue.deleted && queue.consumers.is_empty()
        });
        if is_due {
            self.remove_queue(id, DeleteCause::AutoDelete);
        }
        is_due
    }

    /// Gives how many ready messages there were.
    pub fn purge_queue(&mut self, actor: &Actor, name: &str) -> Result<u64, Stop> {
        self.check_access(actor, Access::Read, "queue", name)?;
        let id = self.find_queue(actor, name)?;
        let queue = &self.queues[id];
        let is_trimming = queue.settings.overflow == Overflow::DropHead
            && queue.exceeded(Amount::default()).is_some();
        if is_trimming || queue.requeuers > 0 {
            return Err(Stop::NotYet);
        }
        let (messages, durable) = (self.clear_ready(id), self.queues[id].spec.durable);
        // Also if it was empty: what emptied it may not be on disk yet.
        if durable {
            self.await_sync();
        }
        self.report(actor.vhost, |engine| EventKind::QueuePurged {
            queue: engine.queues[id].name.clone(),
            messages,
        });
        Ok(messages)
    }

    fn clear_ready(&mut self, id: QueueId) -> u64 {
        let queue = &mut self.queues[id];
        for slot in std::mem::take(&mut queue.returned) {
            self.store.remove(slot.list, slot.seq);
            queue.take_failures(slot.seq);
            self.watcher.forget(id, slot.seq);
        }
        for &(lane, list) in &queue.lanes {
            if let Some(first) = self.store.front_seq(list) {
                self.watcher.forget_from(id, first, Some(lane));
                self.store.remove_fresh(list);
            }
        }
        (queue.quorum_full, queue.quorum_turn) = (false, 0);
        let count = std::mem::take(&mut queue.ready).count;
        self.schedule(id);
        count
    }

    /// Gives how many ready messages went with it. Deleting what does not exist succeeds, with `None`.
    pub fn delete_queue(
        &mut self,
        actor: &Actor,
        name: &str,
        if_unused: bool,
        if_empty: bool,
    ) -> Result<Option<u64>, Stop> {
        self.check_access(actor, Access::Configure, "queue", name)?;
        let id = match self.find_queue(actor, name) {
            Err(refusal) if refusal.is_not_found() => {
                self.await_definitions(true);
                return Ok(None);
            }
            found => found?,
        };
        let queue = &self.queues[id];
        let (resource, messages) = (queue.spec.resource(), queue.ready.count);
        if queue.is_quorum() && (if_unused || if_empty) {
            let flag = if if_unused { "if-unused" } else { "if-empty" };
            let text = format!(
                "cannot delete {resource}. queue.delete operations with {flag} flag set are not supported by quorum queues"
            );
            return Err(Refusal::new(ReplyCode::NotImplemented, text).into());
        }
        if if_empty && messages > 0 {
            return Err(Refusal::precondition(format!("{resource} not empty")).into());
        }
        if if_unused && !queue.consumers.is_empty() {
            return Err(Refusal::precondition(format!("{resource} in use")).into());
        }
        // A condition might no longer hold for the last slice.
        if !(if_unused || if_empty) {
            self.shed_bindings(Destination::Queue(id))?;
        }
        self.remove_queue(id, DeleteCause::Requested);
        Ok(Some(messages))
    }

    pub(super) fn remove_queue(&mut self, id: QueueId, cause: DeleteCause) {
        self.count_definition();
        let queue = &mut self.queues[id];
        (queue.deleted, queue.settings.holds_dead_letters) = (true, false);
        while let Some(&(_, consumer)) = self.queues[id].consumers.first() {
            self.stop_consumer(consumer, StopCause::QueueDeleted);
        }
        let abandoned = if self.count_bindings_to(id) > BINDINGS_PER_TURN {
            self.chores.push_back(Chore::Unbinding(id));
            Vec::new()
        } else {
            self.remove_bindings_to(Destination::Queue(id))
        };
        let messages = self.clear_ready(id) + std::mem::take(&mut self.queues[id].unacked).count;
        let queue = &mut self.queues[id];
        self.timers
            .disarm(&mut queue.expiry_timer, Timer::Expiry(id));
        self.timers.disarm(&mut queue.idle_timer, Timer::Idle(id));
        let (vhost, name, spec, owner) = (
            queue.vhost,
            queue.name.clone(),
            queue.spec.clone(),
            queue.owner,
        );
        self.vhosts[vhost].queues.remove(name.as_bytes());
        if let Some(owner) = owner.and_then(|owner| self.client_of(owner)) {
            owner.exclusive_queues.remove(&id);
        }
        self.forget(Stored::Queue(&spec, 0));
        self.save_remains(id);
        self.report(vhost, |_| EventKind::QueueDeleted {
            queue: name,
            cause,
            messages,
        });
        self.remove_exchanges(abandoned, DeleteCause::AutoDelete);
    }

    /// The end of a deleted queue, once it has no binding, and no dead letter left to send.
    pub(super) fn free_queue(&mut self, id: QueueId) {
        let queue = self.queues.remove(id).expect("a queue is freed once");
        self.queue_serials.remove(&queue.serial);
        self.forget_remains(&queue);
        self.totals.counts += queue.counts;
        self.watcher.forget_from(id, 0, None);
        for list in queue
            .lanes
            .iter()
            .map(|&(_, list)| list)
            .chain(queue.refused_lane)
        {
            self.store.drop_list(list);
        }
    }
}
