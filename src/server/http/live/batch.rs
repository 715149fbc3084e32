//! The events between two looks at the broker, and which of them a user may see.

use foldhash::HashMap;

use super::sight::Sight;
use crate::engine::{
    BindingVerdict, ConnectionId, DestinationKind, Discard, Event, EventKind as E, MessageId, Name,
    Obstacle, View,
};

/// Whose the connections and the exclusive queues are, or lately were.
#[derive(Default)]
pub(super) struct Owners {
    connections: HashMap<ConnectionId, Name>,
    /// By a queue's name: its vhost, and its user if that is known.
    queues: HashMap<Name, Vec<(Name, Option<Name>)>>,
}

impl Owners {
    pub fn of(view: &View) -> Self {
        let mut owners = Self::default();
        let connections = view.connections.iter();
        owners.connections = connections.map(|it| (it.id, it.user.clone())).collect();
        for queue in &view.queues {
            if let Some(owner) = queue.owner {
                let user = owners.connections.get(&owner).cloned();
                owners.add_queue(
                    queue.spec.vhost.as_str().into(),
                    queue.spec.name.as_str().into(),
                    user,
                );
            }
        }
        owners
    }

    fn add_queue(&mut self, vhost: Name, queue: Name, user: Option<Name>) {
        self.queues.entry(queue).or_default().push((vhost, user));
    }

    pub fn is_open_to(&self, user: &str, vhost: &str, queue: &str) -> bool {
        let mut owners = self.queues.get(queue).into_iter().flatten();
        owners.all(|(place, owner)| **place != *vhost || owner.as_deref() == Some(user))
    }
}

pub(super) struct Batch {
    events: Vec<Event>,
    owners: Owners,
    pub is_sampled: bool,
}

impl Batch {
    /// `owners` are those before the events, and `after` those after them.
    pub fn new(events: Vec<Event>, mut owners: Owners, after: &Owners, is_sampled: bool) -> Self {
        owners.connections.extend(after.connections.clone());
        for (queue, users) in &after.queues {
            owners
                .queues
                .entry(queue.clone())
                .or_default()
                .extend_from_slice(users);
        }
        let mut declared = foldhash::HashSet::default();
        for Event { vhost, kind, .. } in &events {
            match kind {
                E::ConnectionOpened { connection, user } => {
                    owners.connections.insert(*connection, user.clone());
                }
                E::QueueDeclared { queue } => {
                    declared.insert((vhost, queue));
                }
                // No look has seen this queue, so it may have been anybody's exclusive one.
                E::QueueDeleted { queue, .. } if declared.contains(&(vhost, queue)) => {
                    owners.add_queue(vhost.clone(), queue.clone(), None);
                }
                _ => {}
            }
        }
        Self {
            events,
            owners,
            is_sampled,
        }
    }

    pub fn reshapes(&self) -> bool {
        self.events.iter().any(|event| {
            matches!(
                event.kind,
                E::ExchangeDeclared { .. }
                    | E::ExchangeDeleted { .. }
                    | E::QueueDeclared { .. }
                    | E::QueueDeleted { .. }
                    | E::Bound { .. }
                    | E::Unbound { .. }
                    | E::PolicyChanged { .. }
            )
        })
    }

    /// A binding that was tried counts as an event.
    pub fn events_per_message(&self) -> Option<usize> {
        let (mut messages, mut events) = (0, 0);
        for event in &self.events {
            match &event.kind {
                E::Published { .. } => (messages, events) = (messages + 1, events + 1),
                E::Routed { bindings, .. } => events += 1 + bindings.len(),
                E::Enqueued { .. } | E::Waiting { .. } | E::Delivered { .. } => events += 1,
                _ => {}
            }
        }
        usize::checked_div(events, messages)
    }

    pub fn seen_by<'a>(&'a self, sight: &'a Sight<'_>) -> impl Iterator<Item = Event> + 'a {
        // The message whose routing is being reported, if the user may see it.
        let mut shown = None;
        let events = self.events.iter().enumerate();
        events.filter_map(move |(index, event)| {
            if let E::Published { message, .. } | E::DeadLettered { message, .. } = &event.kind {
                shown = self.shows_trip(sight, index).then_some(message.id);
            }
            self.shows(sight, event, shown)
                .then(|| without_strangers(sight, event.clone()))?
        })
    }

    fn is_own(&self, sight: &Sight<'_>, connection: ConnectionId) -> bool {
        let user = self.owners.connections.get(&connection);
        user.is_some_and(|user| **user == *sight.user)
    }

    /// Whether the user sent the message that sets out at `start`, or could have received it.
    fn shows_trip(&self, sight: &Sight<'_>, start: usize) -> bool {
        let Event { vhost, kind, .. } = &self.events[start];
        let reads_queue = |queue: &str| sight.reads_queue(vhost, queue, &self.owners);
        let (message, is_source) = match kind {
            E::Published { message, by, .. } if sight.knows(vhost, &message.exchange) => (
                message,
                by.is_some_and(|by| self.is_own(sight, by.connection)),
            ),
            E::DeadLettered { message, queue, .. } if sight.knows(vhost, queue) => {
                (message, reads_queue(queue))
            }
            _ => return false,
        };
        let routing = self.events[start + 1..]
            .iter()
            .map_while(|event| match &event.kind {
                E::Routed { bindings, .. } => Some(&bindings[..]),
                E::SentToAlternate { .. } => Some(&[][..]),
                _ => None,
            });
        let mut reached = routing
            .flatten()
            .filter(|it| it.destination_kind == DestinationKind::Queue && it.why.matched())
            .peekable();
        // Who reads an exchange could bind a queue to it. Nobody can to the default exchange,
        // where a message that finds no queue may be a reply meant for somebody else.
        is_source
            || match (reached.peek(), message.exchange.as_str()) {
                (Some(_), _) => reached.any(|binding| reads_queue(&binding.destination)),
                (None, "") => sight.administers && sight.reads(vhost, &message.routing_key),
                (None, exchange) => sight.reads(vhost, exchange),
            }
    }

    /// There is no catch-all here, so that a new kind of event has to be thought about.
    fn shows(&self, sight: &Sight<'_>, event: &Event, shown: Option<MessageId>) -> bool {
        let knows = |name: &str| sight.knows(&event.vhost, name);
        let reads = |queue: &str| sight.reads_queue(&event.vhost, queue, &self.owners);
        let is_shown = |message: &MessageId| shown == Some(*message);
        let is_own = |connection| self.is_own(sight, connection) && sight.knows_vhost(&event.vhost);
        match &event.kind {
            E::Published { message, .. } | E::DeadLettered { message, .. } => is_shown(&message.id),
            E::Routed {
                message, exchange, ..
            }
            | E::Unroutable {
                message, exchange, ..
            } => is_shown(message) && knows(exchange),
            E::SentToAlternate {
                message,
                exchange,
                alternate,
                ..
            } => is_shown(message) && knows(exchange) && knows(alternate),
            E::Replied { message, to, .. } => is_shown(message) || is_own(to.channel.connection),
            E::Enqueued { copy, .. }
            | E::Waiting { copy, .. }
            | E::Delivered { copy, .. }
            | E::Acked { copy, .. }
            | E::Requeued { copy, .. }
            | E::Died { copy, .. } => reads(&copy.queue),
            E::Discarded {
                queue,
                why: Discard::Cycle { target },
                ..
            } => reads(queue) && knows(target),
            E::DeadLetterHeld {
                queue,
                why: Obstacle::Cycle { target } | Obstacle::Full { target },
                ..
            } => reads(queue) && knows(target),
            E::DeadLetterHeld { queue, .. }
            | E::Discarded { queue, .. }
            | E::TurnedAway { queue, .. } => reads(queue),
            E::Confirmed { to, .. } => {
                is_own(to.connection) || (sight.administers && sight.is_member(&event.vhost))
            }
            E::ExchangeDeclared { exchange: name }
            | E::ExchangeDeleted { exchange: name, .. }
            | E::QueueDeclared { queue: name }
            | E::QueueDeleted { queue: name, .. }
            | E::QueuePurged { queue: name, .. }
            | E::ConsumerStarted { queue: name, .. }
            | E::ConsumerStopped { queue: name, .. }
            | E::ConsumerActivated { queue: name, .. } => knows(name),
            E::Bound { binding } | E::Unbound { binding } => sight.knows_binding(binding),
            E::PolicyChanged { .. } => sight.makes_policies && sight.knows_vhost(&event.vhost),
            E::ConnectionOpened { connection, .. } | E::ConnectionClosed { connection, .. } => {
                sight.monitors || is_own(*connection)
            }
            E::ChannelOpened { channel }
            | E::ChannelClosed { channel, .. }
            | E::TransactionEnded { channel, .. } => sight.monitors || is_own(channel.connection),
            E::Alarm { .. } => true,
        }
    }
}

/// Takes out of a routing what the user may not know, and drops it if the rest would mislead.
fn without_strangers(sight: &Sight<'_>, mut event: Event) -> Option<Event> {
    if let E::Routed { keys, bindings, .. } = &mut event.kind {
        // The others may be blind copies, and no sentence needs them.
        keys.truncate(1);
        let outline = |bindings: &[BindingVerdict]| {
            (
                bindings.is_empty(),
                bindings.iter().any(|it| it.why.matched()),
            )
        };
        let whole = outline(bindings);
        bindings.retain(|binding| sight.knows(&event.vhost, &binding.destination));
        if outline(bindings) != whole {
            return None;
        }
    }
    Some(event)
}
