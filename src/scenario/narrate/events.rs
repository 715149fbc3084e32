//! One sentence for each kind of broker event.

use super::{Narrator, binding, counted, does, exchange, hold, whose};
use crate::engine::*;
use crate::scenario::language::{Table, duration_text, quote};

impl Narrator {
    fn message(&self, id: MessageId) -> String {
        self.messages.of("message", id.0)
    }

    fn client(&self, id: ConnectionId) -> String {
        self.connections.of("connection", id.0)
    }

    fn receiver(&self, receiver: &Receiver) -> String {
        receiver
            .consumer
            .as_deref()
            .filter(|_| !self.ignores_tags)
            .map_or_else(|| self.client(receiver.channel.connection), str::to_owned)
    }

    /// Why a queue is not delivering, as a clause.
    pub fn wait(&self, why: &Wait) -> String {
        match why {
            Wait::NoConsumers => "it has no consumer".to_owned(),
            Wait::Loading => "its next message is being read from disk".to_owned(),
            Wait::ConsumersBusy(holds) => {
                let holds = holds
                    .iter()
                    .map(|(who, why)| format!("{} {}", self.receiver(who), hold(*why)));
                holds.collect::<Vec<_>>().join(", and ")
            }
        }
    }

    /// The sentence for an event.
    pub fn event(&self, event: &Event) -> String {
        let name = |id: &MessageId| self.message(*id);
        match &event.kind {
            EventKind::Published {
                message,
                by,
                mandatory,
            } => format!(
                "{} {} to {} with key {}{}.",
                does(
                    &by.map_or_else(|| "An operator".to_owned(), |by| self.client(by.connection)),
                    "send"
                ),
                name(&message.id),
                exchange(&message.exchange),
                quote(&message.routing_key),
                if *mandatory { ", as mandatory" } else { "" }
            ),
            EventKind::Routed {
                message,
                exchange,
                keys,
                bindings,
                ..
            } => routed(
                &name(message),
                exchange,
                keys.first().map_or("", String::as_str),
                bindings,
            ),
            EventKind::SentToAlternate {
                message,
                exchange,
                alternate,
                exists: true,
            } => {
                format!(
                    "{exchange} passes {} to its alternate exchange, {alternate}.",
                    name(message)
                )
            }
            EventKind::SentToAlternate {
                exchange,
                alternate,
                ..
            } => format!("The alternate exchange of {exchange}, {alternate}, does not exist."),
            EventKind::Unroutable {
                message,
                returned: true,
                ..
            } => {
                format!(
                    "No queue takes {}, and it is mandatory, so it goes back to its publisher.",
                    name(message)
                )
            }
            EventKind::Unroutable { message, .. } => {
                format!("No queue takes {}, so it is dropped.", name(message))
            }
            EventKind::Enqueued {
                copy,
                priority,
                expiry,
                ..
            } => {
                let priority = if *priority > 0 {
                    format!(" at priority {priority}")
                } else {
                    String::new()
                };
                let expiry = expiry.map_or_else(String::new, |Expiry { at, own }| {
                    let cause = if own {
                        "its own expiration"
                    } else {
                        "the queue's TTL"
                    };
                    format!(
                        "; by {cause} it expires in {}",
                        duration_text(at.saturating_sub(event.at))
                    )
                });
                format!(
                    "{} takes {}{priority}{expiry}.",
                    copy.queue,
                    name(&copy.message)
                )
            }
            EventKind::TurnedAway {
                message,
                queue,
                limit,
                overflow,
            } => {
                format!(
                    "{queue} turns {} away: it is at {}, and its overflow is {}.",
                    name(message),
                    full(*limit),
                    overflow.name()
                )
            }
            EventKind::Waiting { copy, why } => format!(
                "{} keeps {} waiting: {}.",
                copy.queue,
                name(&copy.message),
                self.wait(why)
            ),
            EventKind::Delivered {
                copy,
                to,
                redelivered,
                auto_ack,
                ..
            } => format!(
                "{} delivers {} to {}{}{}.",
                copy.queue,
                name(&copy.message),
                self.receiver(to),
                if *redelivered {
                    ", marked as redelivered"
                } else {
                    ""
                },
                if *auto_ack {
                    ", and forgets it, as no ack will come"
                } else {
                    ""
                }
            ),
            EventKind::Replied { message, to, .. } => format!(
                "The reply {} goes straight to {}, through no queue.",
                name(message),
                self.receiver(to)
            ),
            EventKind::Acked { copy, by } => format!(
                "{} {}, so {} forgets it.",
                does(&self.receiver(by), "ack"),
                name(&copy.message),
                copy.queue
            ),
            EventKind::Requeued { copy, by, cause } => {
                let by = self.receiver(by);
                let cause = match cause {
                    RequeueCause::Rejected => format!("{by} turned it down with requeue"),
                    RequeueCause::Recovered => format!("{by} asked to recover"),
                    RequeueCause::ChannelClosed => {
                        format!("{} channel closed before an ack", whose(&by))
                    }
                    RequeueCause::ConnectionClosed => {
                        format!("{} connection closed before an ack", whose(&by))
                    }
                };
                format!(
                    "{} takes {} back: {cause}.",
                    copy.queue,
                    name(&copy.message)
                )
            }
            EventKind::Died { copy, death } => format!(
                "{} gives up {}: {}.",
                copy.queue,
                name(&copy.message),
                self.death(death, event.at)
            ),
            EventKind::DeadLettered {
                message,
                queue,
                reason,
            } => format!(
                "{queue} dead-letters {} ({}) to {} with key {}.",
                name(&message.id),
                reason.name(),
                exchange(&message.exchange),
                quote(&message.routing_key)
            ),
            EventKind::DeadLetterHeld {
                message,
                queue,
                why,
            } => {
                let why = match why {
                    Obstacle::MissingExchange { exchange } => {
                        format!("the exchange {exchange} does not exist")
                    }
                    Obstacle::NoRoute { exchange: through } => {
                        format!("{} routes it to no queue", exchange(through))
                    }
                    Obstacle::Cycle { target } => {
                        format!("it could only go to {target}, where it has died before")
                    }
                    Obstacle::Full { target } => format!("{target} is full"),
                };
                format!(
                    "{queue} keeps the dead letter {} for later: {why}.",
                    name(message)
                )
            }
            EventKind::Discarded {
                message,
                queue,
                why,
                ..
            } => {
                let why = match why {
                    Discard::NoDeadLetterExchange => format!("{queue} has no dead-letter exchange"),
                    Discard::MissingExchange { exchange } => {
                        format!("the dead-letter exchange of {queue}, {exchange}, does not exist")
                    }
                    Discard::Cycle { target } => format!(
                        "it has died in {target} before, and a cycle with no rejection in it would never end"
                    ),
                };
                format!("The broker drops {}: {why}.", name(message))
            }
            EventKind::Confirmed {
                message,
                to,
                ack: true,
                ..
            } => format!(
                "The broker confirms {} to {}.",
                name(message),
                self.client(to.connection)
            ),
            EventKind::Confirmed { message, to, .. } => {
                format!(
                    "The broker nacks {} to {}: a queue turned it away.",
                    name(message),
                    self.client(to.connection)
                )
            }
            EventKind::TransactionEnded {
                channel,
                committed,
                publishes,
                settlements,
            } => format!(
                "{}{} a transaction of {} and {}.",
                does(
                    &self.client(channel.connection),
                    if *committed { "commit" } else { "roll" }
                ),
                if *committed { "" } else { " back" },
                counted(*publishes, "message"),
                counted(*settlements, "acknowledgement")
            ),
            EventKind::ExchangeDeclared { exchange } => format!("Exchange {exchange} is declared."),
            EventKind::ExchangeDeleted { exchange, cause } => format!(
                "Exchange {exchange} is deleted{}.",
                deleted(*cause, "binding")
            ),
            EventKind::QueueDeclared { queue } => format!("Queue {queue} is declared."),
            EventKind::QueueDeleted {
                queue,
                cause,
                messages,
            } => {
                let with = if *messages > 0 {
                    format!(" with its {}", counted(*messages, "message"))
                } else {
                    String::new()
                };
                format!(
                    "Queue {queue} is deleted{with}{}.",
                    deleted(*cause, "consumer")
                )
            }
            EventKind::QueuePurged { queue, messages } => format!(
                "{queue} is purged of {}.",
                counted(*messages, "ready message")
            ),
            EventKind::Bound { binding } => format!(
                "{} is bound to {}{}.",
                binding.destination,
                binding.source,
                terms(binding)
            ),
            EventKind::Unbound { binding } => format!(
                "{} is no longer bound to {}{}.",
                binding.destination,
                binding.source,
                terms(binding)
            ),
            EventKind::PolicyChanged { policy, removed } => format!(
                "Policy {policy} is {}.",
                if *removed { "removed" } else { "set" }
            ),
            EventKind::ConsumerStarted {
                queue,
                consumer,
                prefetch,
                auto_ack,
            } => {
                let terms = match (auto_ack, prefetch) {
                    (true, _) => "auto-ack, which no prefetch limits".to_owned(),
                    (false, 0) => "no prefetch limit".to_owned(),
                    (false, limit) => format!("a prefetch limit of {limit}"),
                };
                format!(
                    "{} subscribes to {queue}, with {terms}.",
                    self.receiver(consumer)
                )
            }
            EventKind::ConsumerStopped {
                queue,
                consumer,
                cause,
            } => {
                let cause = match cause {
                    StopCause::Cancelled => "it was cancelled",
                    StopCause::ChannelClosed => "its channel closed",
                    StopCause::QueueDeleted => "the queue was deleted",
                };
                format!(
                    "{} stops consuming from {queue}: {cause}.",
                    self.receiver(consumer)
                )
            }
            EventKind::ConsumerActivated { queue, consumer } => format!(
                "{} becomes the single active consumer of {queue}.",
                self.receiver(consumer)
            ),
            EventKind::ConnectionOpened { connection, user } => {
                format!("Connection {} opens, for user {user}.", connection.0)
            }
            EventKind::ConnectionClosed {
                connection,
                refusal,
            } => closed(
                &format!("{} connection", whose(&self.client(*connection))),
                refusal.as_ref(),
            ),
            EventKind::ChannelOpened { channel } => format!(
                "{} channel {}.",
                does(&self.client(channel.connection), "open"),
                channel.number
            ),
            EventKind::ChannelClosed { channel, refusal } => closed(
                &format!(
                    "{} channel {}",
                    whose(&self.client(channel.connection)),
                    channel.number
                ),
                refusal.as_ref(),
            ),
            EventKind::Alarm {
                reason: Some(reason),
            } => format!("The broker blocks publishers: {reason}."),
            EventKind::Alarm { reason: None } => "The broker lets publishers go on.".to_owned(),
        }
    }

    fn death(&self, death: &Death, now: Millis) -> String {
        match death {
            Death::Rejected { by } => {
                format!("{} turned it down without requeue", self.receiver(by))
            }
            // A real broker's timers are a few milliseconds late, which explains nothing.
            Death::Expired { deadline } if now > deadline + 50 => {
                format!(
                    "it expired {} ago, but only a ready message at the head can leave",
                    duration_text(now - deadline)
                )
            }
            Death::Expired { .. } => "it has expired".to_owned(),
            Death::Overflowed { limit } => format!(
                "the queue is over {}, and drops from its head",
                full(*limit)
            ),
            Death::DeliveryLimit { limit } => {
                format!("it came back more often than the delivery limit of {limit}")
            }
        }
    }
}

fn routed(message: &str, name: &str, key: &str, bindings: &[BindingVerdict]) -> String {
    const LISTED: usize = 4;
    // The engine lists a destination's bindings together. One that matched makes the others irrelevant.
    let destinations = bindings.chunk_by(|a, b| {
        (a.destination_kind, &a.destination) == (b.destination_kind, &b.destination)
    });
    let deciding = destinations.map(|verdicts| {
        let matched = verdicts.iter().find(|verdict| verdict.why.matched());
        matched.map_or(verdicts, std::slice::from_ref)
    });
    let list = |matched: bool, conjunction: &str| {
        let all: Vec<_> = deciding
            .clone()
            .filter(|verdicts| verdicts[0].why.matched() == matched)
            .collect();
        let listed = all.iter().take(LISTED).map(|verdicts| {
            let destination = &verdicts[0].destination;
            let why: Vec<String> = verdicts
                .iter()
                .take(LISTED)
                .map(|verdict| binding(verdict, key))
                .collect();
            if name.is_empty() {
                destination.to_string()
            } else {
                format!("{destination} ({})", why.join("; "))
            }
        });
        let more = (all.len() > LISTED).then(|| format!("{} more", all.len() - LISTED));
        listed.chain(more).collect::<Vec<_>>().join(conjunction)
    };
    match (
        name,
        list(true, " and ").as_str(),
        list(false, " or ").as_str(),
    ) {
        ("", "", _) => format!(
            "The default exchange finds no queue named {} for {message}.",
            quote(key)
        ),
        ("", matched, _) => format!("The default exchange routes {message} by name to {matched}."),
        (_, "", "") => format!("{name} has no binding for {message}."),
        (_, "", missed) => format!("{name} does not route {message} to {missed}."),
        (_, matched, "") => format!("{name} routes {message} to {matched}."),
        (_, matched, missed) => {
            format!("{name} routes {message} to {matched}, but not to {missed}.")
        }
    }
}

fn full(limit: Limit) -> String {
    match limit {
        Limit::Length(length) => format!("its limit of {}", counted(length, "message")),
        Limit::Bytes(bytes) => format!("its limit of {}", counted(bytes, "byte")),
    }
}

fn deleted(cause: DeleteCause, dependant: &str) -> String {
    match cause {
        DeleteCause::Requested => String::new(),
        DeleteCause::AutoDelete => {
            format!(": it is auto-delete, and its last {dependant} has gone")
        }
        DeleteCause::Expired => ": it went unused for as long as x-expires allows".to_owned(),
        DeleteCause::OwnerClosed => ": it is exclusive, and its connection has closed".to_owned(),
        DeleteCause::VhostDeleted => ": its vhost is deleted".to_owned(),
    }
}

fn terms(binding: &BindingSpec) -> String {
    match (binding.routing_key.as_str(), binding.arguments.is_empty()) {
        ("", true) => String::new(),
        (key, true) => format!(" with key {}", quote(key)),
        ("", false) => format!(" with {}", Table::from(&binding.arguments)),
        (key, false) => format!(
            " with key {} and {}",
            quote(key),
            Table::from(&binding.arguments)
        ),
    }
}

fn closed(what: &str, refusal: Option<&Refusal>) -> String {
    match refusal {
        Some(refusal) => format!(
            "The broker closes {what}: {} {refusal}.",
            refusal.code.number()
        ),
        None => format!("That is the end of {what}."),
    }
}
