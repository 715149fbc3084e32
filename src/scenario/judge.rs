//! Decides whether an expectation holds, the same way in a simulation and over TCP.

use std::rc::Rc;

use super::clients::Clients;
use super::entry::{HappeningKind, Outcome, Seen};
use super::language::*;
use super::narrate;
use super::record::BODIES_SHOWN;

/// What was so instead.
pub(super) type Found = String;

/// Asks the broker what no client has been told.
pub(super) trait Inspector {
    fn clients(&self) -> &Clients;
    fn exists(&mut self, vhost: &str, exchange: bool, name: &str) -> Result<bool, Found>;
    /// Ready messages and consumers.
    fn counts(&mut self, vhost: &str, queue: &str) -> Result<(u64, u64), Found>;
    /// The ready messages, from the head.
    fn contents(&mut self, vhost: &str, queue: &str) -> Result<Vec<Rc<Seen>>, Found>;
    /// The ready messages of every queue.
    fn everything(&mut self) -> Result<Vec<Rc<Seen>>, Found>;
}

pub(super) fn no_queue(name: &str) -> Found {
    format!("there is no queue {}", quote_if_needed(name))
}

impl Outcome {
    pub(super) fn new(
        line: usize,
        at_ms: u64,
        expectation: &Expectation,
        verdict: Result<(), Found>,
    ) -> Self {
        Self {
            line,
            at_ms,
            expectation: expectation.to_string(),
            passed: verdict.is_ok(),
            found: verdict.err().unwrap_or_default(),
        }
    }
}

pub(super) fn judge(
    broker: &mut dyn Inspector,
    vhost: &str,
    expectation: &Expectation,
) -> Result<(), Found> {
    match expectation {
        Expectation::Messages {
            subject,
            list: List::Holds,
            patterns,
            order,
        } => {
            // Counting first spares a real broker's messages from being taken and put back in vain.
            let (ready, _) = broker.counts(vhost, subject)?;
            let may_hold = ready == patterns.len() as u64
                || (*order == Order::Ending && ready > patterns.len() as u64);
            if !may_hold {
                return Err(format!(
                    "{subject} holds {}",
                    narrate::counted(ready, "message")
                ));
            }
            let messages = if ready == 0 {
                Vec::new()
            } else {
                broker.contents(vhost, subject)?
            };
            compare(
                &format!("{subject} holds"),
                messages.len() as u64,
                &messages,
                patterns,
                *order,
            )
        }
        Expectation::Messages {
            subject,
            list,
            patterns,
            order,
        } => {
            let history = broker.clients().history(vhost, subject);
            let log = history
                .map(|history| history.log(*list).clone())
                .unwrap_or_default();
            compare(
                &format!("{subject} {list}"),
                log.count,
                &Vec::from(log.latest),
                patterns,
                *order,
            )
        }
        Expectation::Counts { subject, counts } => {
            counts.iter().try_for_each(|(counter, bounds)| {
                let (count, detail) =
                    count(broker, vhost, subject.as_deref().unwrap_or(YOU), *counter)?;
                ensure(bounds.contains(count), || {
                    format!("{counter}={count}{detail}")
                })
            })
        }
        Expectation::Exists {
            exchange,
            name,
            exists,
        } => {
            let found = broker.exists(vhost, *exchange, name)?;
            ensure(found == *exists, || {
                format!("{name} {}", if found { "exists" } else { "does not exist" })
            })
        }
        Expectation::State { subject, state } => {
            ensure(broker.clients().is(vhost, subject, *state), || {
                format!("{subject} is not {state}")
            })
        }
        Expectation::Refused {
            subject,
            code,
            text,
            closes,
        } => {
            let clients = broker.clients();
            let index = clients
                .next_refusal(vhost, subject.as_deref())
                .ok_or("nothing was refused")?;
            let happening = &clients.surprises()[index].happening;
            let (found_code, found_text, found_closes) = match &happening.kind {
                HappeningKind::Refused { code, text, closes } => {
                    (*code, text.as_str(), Some(*closes))
                }
                HappeningKind::Denied { text } => (
                    crate::wire::ReplyCode::PreconditionFailed.number(),
                    text.as_str(),
                    None,
                ),
                _ => (0, "", None),
            };
            let agrees = found_code == *code
                && text.as_ref().is_none_or(|text| found_text.contains(text))
                && closes.is_none_or(|closes| found_closes == Some(closes));
            let closed = found_closes
                .map_or_else(String::new, |closes| format!(", which closed the {closes}"));
            ensure(agrees, || {
                format!("the refusal was {found_code} {found_text}{closed}")
            })
        }
    }
}

fn ensure(holds: bool, found: impl FnOnce() -> Found) -> Result<(), Found> {
    if holds { Ok(()) } else { Err(found()) }
}

/// The count, and what it is made of where that helps.
fn count(
    broker: &mut dyn Inspector,
    vhost: &str,
    subject: &str,
    counter: Counter,
) -> Result<(u64, String), Found> {
    let history = broker.clients().history(vhost, subject);
    let count = match counter {
        Counter::Sent => history.map_or(0, |history| history.sent),
        Counter::Of(list) => history.map_or(0, |history| history.count(list)),
        Counter::Unacked => broker.clients().unacked(vhost, subject),
        Counter::Ready => broker.counts(vhost, subject)?.0,
        Counter::Consumers => broker.counts(vhost, subject)?.1,
        Counter::Repeated => return total(broker.clients().record().ledger.repeated()),
        Counter::Lost => {
            let mut present = broker.everything()?;
            present.extend(broker.clients().unfinished());
            return total(broker.clients().record().ledger.lost(&present));
        }
    };
    Ok((count, String::new()))
}

fn total(bodies: Option<Vec<(&str, i64)>>) -> Result<(u64, String), Found> {
    let too_many = || {
        format!(
            "more than {} different bodies were sent, too many to account for",
            limits::ACCOUNTED_BODIES
        )
    };
    let bodies = bodies.ok_or_else(too_many)?;
    let detail = if bodies.is_empty() {
        String::new()
    } else {
        format!(": {}", listed(bodies.iter().map(|(body, _)| *body)))
    };
    Ok((
        bodies.iter().map(|(_, count)| count.cast_unsigned()).sum(),
        detail,
    ))
}

fn listed<'a>(bodies: impl ExactSizeIterator<Item = &'a str>) -> String {
    let count = bodies.len();
    let shown: Vec<String> = bodies.take(BODIES_SHOWN).map(narrate::body).collect();
    match count {
        0 => "nothing".to_owned(),
        1..=BODIES_SHOWN => shown.join(" "),
        _ => format!("{} and {} more", shown.join(" "), count - BODIES_SHOWN),
    }
}

/// `latest` are the last of `count` messages.
fn compare(
    who: &str,
    count: u64,
    latest: &[Rc<Seen>],
    patterns: &[Pattern],
    order: Order,
) -> Result<(), Found> {
    let all = || match count - latest.len() as u64 {
        0 => format!(
            "{who} {}",
            listed(latest.iter().map(|message| message.body.as_str()))
        ),
        _ => format!("{who} {count} messages"),
    };
    let start = latest.len().checked_sub(patterns.len()).ok_or_else(all)?;
    ensure(
        order == Order::Ending || count == patterns.len() as u64,
        all,
    )?;
    let mut pairs: Vec<(&Rc<Seen>, &Pattern)> = latest[start..].iter().zip(patterns).collect();
    if order == Order::Any {
        pairs = pair_up(latest, patterns).ok_or_else(all)?;
    }
    ensure(
        pairs
            .iter()
            .all(|(message, pattern)| has_body(message, pattern)),
        all,
    )?;
    pairs.iter().try_for_each(|(message, pattern)| {
        mismatch(message, pattern).map_or(Ok(()), |found| {
            Err(format!(
                "{who} {} with {found}",
                narrate::body(&message.body)
            ))
        })
    })
}

fn has_body(message: &Seen, pattern: &Pattern) -> bool {
    message.body == pattern.body.trim_end_matches(' ')
}

/// Gives each pattern a message of its own that fits it. Failing that, it gives the first pattern
/// that has none and a spare message with its body, if there is one, to show what is wrong.
fn pair_up<'a>(
    messages: &'a [Rc<Seen>],
    patterns: &'a [Pattern],
) -> Option<Vec<(&'a Rc<Seen>, &'a Pattern)>> {
    let mut owners = vec![None; messages.len()];
    let unplaced = patterns.iter().find(|pattern| {
        !place(
            pattern,
            messages,
            &mut owners,
            &mut vec![false; messages.len()],
        )
    });
    let mut owned = messages.iter().zip(owners);
    match unplaced {
        None => owned
            .map(|(message, owner)| Some((message, owner?)))
            .collect(),
        Some(pattern) => owned
            .find(|(message, owner)| owner.is_none() && has_body(message, pattern))
            .map(|(message, _)| vec![(message, pattern)]),
    }
}

/// Finds `pattern` a free message, or one whose owner can move to another.
fn place<'a>(
    pattern: &'a Pattern,
    messages: &[Rc<Seen>],
    owners: &mut [Option<&'a Pattern>],
    tried: &mut [bool],
) -> bool {
    let fits =
        |at: usize| has_body(&messages[at], pattern) && mismatch(&messages[at], pattern).is_none();
    let free = (0..messages.len()).find(|&at| owners[at].is_none() && fits(at));
    let found = free.or_else(|| {
        (0..messages.len()).find(|&at| {
            !tried[at] && fits(at) && {
                tried[at] = true;
                owners[at].is_some_and(|owner| place(owner, messages, owners, tried))
            }
        })
    });
    found.inspect(|&at| owners[at] = Some(pattern)).is_some()
}

/// The first check that fails, with the value found.
fn mismatch(message: &Seen, pattern: &Pattern) -> Option<String> {
    pattern.checks.0.iter().find_map(|(name, wanted)| {
        let found = match name.as_str() {
            "exchange" => Value::Text(message.exchange.clone()),
            "key" => Value::Text(message.key.clone()),
            "size" => Value::Integer(message.size.cast_signed()),
            "redelivered" => Value::Bool(message.redelivered),
            property => message
                .properties
                .get(property)
                .cloned()
                .unwrap_or(Value::Void),
        };
        (!agrees(wanted, &found)).then(|| format!("{name}={found}"))
    })
}

fn agrees(wanted: &Value, found: &Value) -> bool {
    match (wanted, found) {
        (Value::Table(wanted), Value::Table(found)) => wanted
            .0
            .iter()
            .all(|(name, wanted)| agrees(wanted, found.get(name).unwrap_or(&Value::Void))),
        (Value::Table(wanted), Value::Void) => {
            !wanted.0.is_empty() && wanted.0.iter().all(|(_, value)| *value == Value::Void)
        }
        (Value::List(wanted), Value::List(found)) => {
            wanted.len() == found.len()
                && wanted
                    .iter()
                    .zip(found)
                    .all(|(wanted, found)| agrees(wanted, found))
        }
        // An expiration travels as text.
        (Value::Duration(ms), Value::Text(text)) => ms.to_string() == *text,
        _ => {
            wanted == found
                || wanted
                    .as_integer()
                    .is_some_and(|number| found.as_integer() == Some(number))
        }
    }
}
