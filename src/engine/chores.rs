//! Jobs that may be too long for one turn. Each is begun at once, and what is left of it goes on a
//! slice at a time between other clients' turns.

use super::binding_index::Destination;
use super::dispatch::WORK_PER_TURN;
use super::event::DeleteCause;
use super::ids::ConnectionId;
use super::refusal::Stop;
use super::shipments::Publish;
use super::timers::Timer;
use super::{ChannelId, Engine, ExchangeId, QueueId, VhostId};

/// Applying a policy to a queue takes about this many times as long as a delivery.
const POLICY_WORK: i64 = 8;
/// And closing a connection this many.
const EVICTION_WORK: i64 = 50;

/// Lists are worked through from the end.
#[derive(Clone, Debug)]
pub(super) enum Chore {
    /// What the channel's `Debt` says.
    Answers(ChannelId),
    /// A connection that has gone, and whose consumers are being stopped.
    Leaving(ConnectionId),
    /// The exclusive queues of a connection that has closed.
    Ownerless(Vec<QueueId>),
    /// Auto-delete queues that have lost their last consumers.
    Abandoned(Vec<QueueId>),
    /// Connections to close, and why.
    Eviction(Vec<ConnectionId>, String),
    /// The bindings of a queue that went without warning.
    Unbinding(QueueId),
    /// What a transaction had published before it was rolled back. Freeing it takes time.
    Undone(Vec<Publish>),
    Policies(Contents),
    /// It has lost its name and its record, so a restart would finish the job.
    DeletedVhost(Contents),
}

#[derive(Clone, Debug)]
pub(super) struct Contents {
    pub vhost: VhostId,
    pub queues: Vec<QueueId>,
    exchanges: Vec<ExchangeId>,
}

impl Engine {
    pub(super) fn contents_of(&self, vhost: VhostId) -> Contents {
        let queues = self.queues.iter().filter(|(_, it)| it.vhost == vhost);
        let exchanges = self.exchanges.iter().filter(|(_, it)| it.vhost == vhost);
        Contents {
            vhost,
            queues: queues.map(|(id, _)| id).collect(),
            exchanges: exchanges.map(|(id, _)| id).collect(),
        }
    }

    /// Does as much as this turn allows, and keeps the rest for later.
    pub(super) fn advance(&mut self, mut chore: Chore) {
        let outcome = match &mut chore {
            Chore::Answers(id) => self.pay_debt(*id),
            Chore::Leaving(id) => {
                (self.shed_consumers_of(*id)).map(|()| self.close_client(*id, None))
            }
            Chore::Ownerless(queues) => self.work_through(queues, |engine, id| {
                engine.remove_queue_in_slices(id, DeleteCause::OwnerClosed)
            }),
            Chore::Abandoned(queues) => self.work_through(queues, |engine, id| {
                engine.remove_if_abandoned(id);
                Ok(())
            }),
            Chore::Eviction(connections, reason) => self.evict(connections, reason),
            Chore::Unbinding(id) => self.unbind_queue(*id).map(|()| self.schedule(*id)),
            Chore::Undone(publishes) => {
                let count = publishes.len().min(WORK_PER_TURN as usize);
                publishes.truncate(publishes.len() - count);
                self.work_left -= count as i64;
                publishes.is_empty().then_some(()).ok_or(Stop::NotYet)
            }
            Chore::Policies(contents) => self.reapply_policies(contents),
            Chore::DeletedVhost(contents) => self.empty_vhost(contents),
        };
        if outcome.is_err() {
            self.chores.push_back(chore);
        }
    }

    pub(super) fn do_chores(&mut self) {
        while !self.is_tired()
            && let Some(chore) = self.chores.pop_front()
        {
            self.advance(chore);
        }
    }

    pub(super) fn finish_chores(&mut self) {
        let left = self.work_left;
        while let Some(chore) = self.chores.pop_front() {
            self.work_left = WORK_PER_TURN;
            self.advance(chore);
        }
        self.work_left = left;
    }

    /// Call before a name is used anew: what is left of its last bearer has the same keys in the
    /// catalog.
    pub(super) fn finish_namesake(&mut self, vhost: &str, queue: Option<&str>) {
        let is_namesake = |chore: &Chore| match (chore, queue) {
            (Chore::DeletedVhost(it), None) => *self.vhosts[it.vhost].name == *vhost,
            (&Chore::Unbinding(id), Some(name)) => {
                (self.queues.get(id)).is_some_and(|it| it.spec.vhost == vhost && *it.name == *name)
            }
            _ => false,
        };
        if self.chores.iter().any(is_namesake) {
            self.finish_chores();
        }
    }

    /// For an operation that its caller will ask for again, once others have had a turn.
    pub(super) fn give_way(&mut self) -> Stop {
        self.work_left = 0;
        self.timers
            .arm(&mut None, self.now.monotonic, Timer::NextTurn);
        Stop::NotYet
    }

    /// Whether a change of policy, or the deletion of a vhost or a user, is still under way.
    pub fn is_administering(&self) -> bool {
        self.chores.iter().any(|chore| {
            matches!(
                chore,
                Chore::Policies(_) | Chore::DeletedVhost(_) | Chore::Eviction(..)
            )
        })
    }

    /// Whether the connection's next request must wait for its last one to be carried out.
    pub(crate) fn is_busy_for(&self, connection: ConnectionId) -> bool {
        let is_its = |&id| (self.channels.get(id)).is_some_and(|it| it.at.connection == connection);
        let mut chores = self.chores.iter();
        self.shippers.contains(&connection)
            || chores.any(|chore| matches!(chore, Chore::Answers(id) if is_its(id)))
    }

    fn work_through<T: Copy>(
        &mut self,
        items: &mut Vec<T>,
        work: impl Fn(&mut Self, T) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        while let Some(&item) = items.last() {
            if self.is_tired() {
                return Err(Stop::NotYet);
            }
            work(self, item)?;
            items.pop();
        }
        Ok(())
    }

    fn evict(&mut self, connections: &mut Vec<ConnectionId>, reason: &str) -> Result<(), Stop> {
        self.work_through(connections, |engine, id| {
            engine.work_left -= EVICTION_WORK;
            engine.close_connection(id, reason);
            Ok(())
        })
    }

    fn remove_queue_in_slices(&mut self, id: QueueId, cause: DeleteCause) -> Result<(), Stop> {
        if self.queues.get(id).is_some_and(|queue| !queue.deleted) {
            self.shed_bindings(Destination::Queue(id))?;
            self.remove_queue(id, cause);
        }
        Ok(())
    }

    fn unbind_queue(&mut self, id: QueueId) -> Result<(), Stop> {
        self.shed_bindings(Destination::Queue(id))?;
        let abandoned = self.remove_bindings_to(Destination::Queue(id));
        self.remove_exchanges(abandoned, DeleteCause::AutoDelete);
        Ok(())
    }

    fn reapply_policies(&mut self, contents: &mut Contents) -> Result<(), Stop> {
        self.work_through(&mut contents.exchanges, |engine, id| {
            engine.work_left -= POLICY_WORK;
            if engine.exchanges.contains_key(id) {
                engine.apply_exchange_policy(id);
            }
            Ok(())
        })?;
        self.work_through(&mut contents.queues, |engine, id| {
            engine.work_left -= POLICY_WORK;
            if engine.queues.get(id).is_some_and(|queue| !queue.deleted) {
                engine.apply_queue_policy(id);
            }
            Ok(())
        })
    }

    fn empty_vhost(&mut self, contents: &mut Contents) -> Result<(), Stop> {
        // Its connections go first.
        if (self.chores.iter()).any(|chore| matches!(chore, Chore::Eviction(..))) {
            return Err(Stop::NotYet);
        }
        self.work_through(&mut contents.queues, |engine, id| {
            engine.remove_queue_in_slices(id, DeleteCause::VhostDeleted)?;
            engine.unbind_queue(id)?;
            // Its dead letters have nowhere to go.
            if engine.queues.contains_key(id) {
                engine.free_queue(id);
            }
            Ok(())
        })?;
        self.work_through(&mut contents.exchanges, |engine, id| {
            if engine.exchanges.contains_key(id) {
                engine.shed_bindings(Destination::Exchange(id))?;
                engine.remove_exchanges(vec![id], DeleteCause::VhostDeleted);
            }
            Ok(())
        })?;
        self.vhosts.remove(contents.vhost);
        Ok(())
    }
}
