//! The plain sentences that explain what happened, for the command line, the page and the live view.

mod events;
mod reasons;
mod story;

use std::collections::BTreeMap;

pub use self::reasons::{advice, binding, hold, miss};
pub(crate) use self::story::Story;
use super::entry::{Entry, Happening, HappeningKind, Outcome, Parting, What};
use super::language::{Verdict, duration_text, quote};
use crate::engine::{ConnectionId, Event, EventKind};

/// Remembers what recent messages and connections are called, so that sentences can name them.
#[derive(Clone, Debug, Default)]
pub struct Narrator {
    messages: Names,
    connections: Names,
    newest_connection: Option<ConnectionId>,
    ignores_tags: bool,
}

/// The latest names of one kind, by id. Older ones become numbers.
#[derive(Clone, Debug, Default)]
struct Names(BTreeMap<u64, String>);

impl Names {
    const REMEMBERED: usize = 2000;

    fn remember(&mut self, id: u64, name: String) {
        if self.0.len() >= Self::REMEMBERED && !self.0.contains_key(&id) {
            self.0.pop_first();
        }
        self.0.insert(id, name);
    }

    fn of(&self, kind: &str, id: u64) -> String {
        self.0
            .get(&id)
            .cloned()
            .unwrap_or_else(|| format!("{kind} {id}"))
    }
}

impl Narrator {
    /// Call it with every entry, in order, before asking for its sentence.
    pub fn learn(&mut self, entry: &Entry) {
        match &entry.what {
            What::Broker(event) => self.learn_event(event),
            What::Client(Happening {
                client,
                kind: HappeningKind::Connected,
                ..
            }) => {
                if let Some(id) = self.newest_connection.take() {
                    self.name_connection(id, client);
                }
            }
            _ => {}
        }
    }

    /// [`learn`](Self::learn), for a broker that no scenario drives.
    pub fn learn_event(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Published { message, .. } | EventKind::DeadLettered { message, .. }
                if !message.body.is_empty() =>
            {
                self.messages.remember(
                    message.id.0,
                    body(String::from_utf8_lossy(&message.body).trim_end_matches(' ')),
                );
            }
            EventKind::ConnectionOpened { connection, .. } => {
                self.newest_connection = Some(*connection)
            }
            _ => {}
        }
    }

    /// Calls each consumer by its connection's name, as real clients' tags are mostly random.
    pub fn ignore_tags(&mut self) {
        self.ignores_tags = true;
    }

    /// Says what to call a connection.
    pub fn name_connection(&mut self, id: ConnectionId, name: &str) {
        self.connections.remember(id.0, name.to_owned());
    }

    /// Learns from an entry, and gives its line of a full trace: time, line, and sentence or frame.
    pub fn trace(&mut self, entry: &Entry) -> String {
        self.learn(entry);
        let text = match &entry.what {
            What::Frame(it) => format!(
                "{} {} channel {}: {} {}",
                it.client,
                if it.to_broker { "->" } else { "<-" },
                it.channel,
                it.name,
                it.detail
            ),
            _ => self.entry(entry).unwrap_or_default(),
        };
        printable(&format!(
            "{:>9}  line {}  {}",
            duration_text(entry.at_ms),
            entry.line,
            text.trim_end()
        ))
    }

    /// `None` for frames, which are not told in words.
    pub fn entry(&self, entry: &Entry) -> Option<String> {
        Some(match &entry.what {
            What::Broker(event) => self.event(event),
            What::Client(it) => happening(it),
            What::Frame(_) => return None,
            What::Note(text) => text.clone(),
            What::Crashed => {
                "The broker loses power, and with it all that was not synced to disk.".to_owned()
            }
            What::Stopped => "The broker syncs its disk and stops.".to_owned(),
            What::Started => {
                "The broker starts, with its durable queues and their persistent messages."
                    .to_owned()
            }
            What::Checked(it) => outcome(it),
        })
    }
}

/// With messages and connections by number; a [`Narrator`] knows their names.
pub fn event(event: &Event) -> String {
    Narrator::default().event(event)
}

/// The sentence for an expectation, passed or failed.
pub fn outcome(outcome: &Outcome) -> String {
    if outcome.passed {
        format!("As expected: {}.", outcome.expectation)
    } else {
        format!(
            "Expected {}, but {}.",
            outcome.expectation,
            outcome.found.trim_end_matches('.')
        )
    }
}

/// The sentence for what a client did or saw.
pub fn happening(happening: &Happening) -> String {
    let Happening {
        client,
        actor,
        channel,
        kind,
    } = happening;
    match kind {
        HappeningKind::Connected => format!("{}.", does(client, "connect")),
        HappeningKind::Disconnected {
            cause: Parting::Closed,
        } => format!("{} the connection.", does(client, "close")),
        HappeningKind::Disconnected {
            cause: Parting::Died,
        } => format!("{}, and the socket closes.", does(client, "die")),
        HappeningKind::Disconnected {
            cause: Parting::Refused,
        } => format!("{} the connection.", does(client, "lose")),
        HappeningKind::Disconnected {
            cause: Parting::Lost,
        } => format!("{} touch with the broker.", does(client, "lose")),
        HappeningKind::Disconnected {
            cause: Parting::Unreachable,
        } => format!("{} to connect, so nothing is sent.", does(client, "fail")),
        HappeningKind::Declared {
            queue,
            ready,
            consumers,
        } => {
            format!(
                "{queue} has {} and {}.",
                counted(*ready, "ready message"),
                counted(*consumers, "consumer")
            )
        }
        HappeningKind::Sent { message } => {
            format!(
                "{} {} to {} with key {}.",
                does(actor, "send"),
                body(&message.body),
                exchange(&message.exchange),
                quote(&message.key)
            )
        }
        HappeningKind::Got { queue, message, .. } => {
            let again = if message.redelivered {
                ", marked as redelivered"
            } else {
                ""
            };
            format!(
                "{} {} from {queue}{again}.",
                does(actor, "get"),
                body(&message.body)
            )
        }
        HappeningKind::GotNothing { queue } => format!(
            "{} nothing: {queue} has no ready message.",
            does(actor, "get")
        ),
        HappeningKind::WorkStarted {
            message, until_ms, ..
        } => {
            format!(
                "{actor} works on {} until {}.",
                body(&message.body),
                duration_text(*until_ms)
            )
        }
        HappeningKind::WorkFinished { message, .. } => format!(
            "{} the work on {}.",
            does(actor, "complete"),
            body(&message.body)
        ),
        HappeningKind::Settled {
            tag,
            verdict,
            multiple,
            requeue,
        } => {
            let earlier = if *multiple {
                " and all earlier ones"
            } else {
                ""
            };
            let fate = match (verdict, requeue) {
                (Verdict::Ack, _) => "",
                (_, true) => ", with requeue",
                (_, false) => ", without requeue",
            };
            format!(
                "{} delivery {tag}{earlier}{fate}.",
                does(actor, &verdict.to_string())
            )
        }
        HappeningKind::Failed { message } => {
            format!("{actor} fails before finishing {}.", body(&message.body))
        }
        HappeningKind::Confirmed { message } => format!(
            "{} a confirm for {}.",
            does(actor, "get"),
            body(&message.body)
        ),
        HappeningKind::Nacked { message } => {
            format!("{} a nack for {}.", does(actor, "get"), body(&message.body))
        }
        HappeningKind::Returned {
            message,
            code,
            text,
        } => format!(
            "{} {} back: {code} {text}.",
            does(actor, "get"),
            body(&message.body)
        ),
        HappeningKind::Committed => format!("{} the transaction.", does(actor, "commit")),
        HappeningKind::RolledBack => format!("{} the transaction back.", does(actor, "roll")),
        HappeningKind::Cancelled => format!("The broker tells {actor} that it is cancelled."),
        HappeningKind::Refused { code, text, .. } if *channel > 0 => format!(
            "The broker closes {} channel {channel}: {code} {text}.",
            whose(client)
        ),
        HappeningKind::Refused { code, text, .. } => format!(
            "The broker closes {} connection: {code} {text}.",
            whose(client)
        ),
        HappeningKind::Denied { text } => format!("The broker refuses: {text}."),
        HappeningKind::Problem(problem) => format!("This cannot be done: {problem}."),
    }
}

/// `worker acks`, but `You ack`.
fn does(who: &str, verb: &str) -> String {
    if who == super::YOU {
        format!("You {verb}")
    } else {
        format!("{who} {verb}s")
    }
}

fn whose(who: &str) -> String {
    if who == super::YOU {
        "your".to_owned()
    } else {
        format!("{who}'s")
    }
}

/// A body in quotes, cut short if it is long.
pub fn body(text: &str) -> String {
    const SHOWN: usize = 40;
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => quote(&format!("{}…", &text[..end])),
        None => quote(text),
    }
}

/// A stranger's names must not steer a terminal, or start a line of their own.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// `1 message`, `2 messages`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn exchange(name: &str) -> &str {
    if name.is_empty() {
        "the default exchange"
    } else {
        name
    }
}
