//! Whether a scenario can run on a real broker, and under which names.

use std::hash::{BuildHasher, RandomState};

use super::Target;
use crate::scenario::language::*;
use crate::scenario::naming::{GUEST, Naming};

/// A scenario that waits longer than this is left to the simulation.
const LONGEST_MS: u64 = 60_000;

pub(super) struct Plan {
    pub naming: Naming,
    /// The run makes vhosts of its own through the management API.
    pub own_vhosts: bool,
}

impl Plan {
    /// The error is why the scenario is skipped.
    pub fn new(
        statements: &[&Statement],
        duration_ms: u64,
        target: &Target,
    ) -> Result<Self, &'static str> {
        if let Some(reason) = statements.iter().copied().find_map(needs_a_simulation) {
            return Err(reason);
        }
        if duration_ms > LONGEST_MS {
            return Err("it waits for more than a minute");
        }
        let texts: Vec<String> = statements.iter().copied().map(without_prose).collect();
        if peeking_would_show(statements, &texts) {
            return Err(
                "looking into a real queue counts as a delivery, which a later line would notice",
            );
        }
        let prefix = format!("warren-{:012x}", RandomState::new().hash_one(0) >> 16);
        let too_long = |word: &str| word.len() + prefix.len() >= limits::NAME_BYTES;
        let reaches_out = |text: &String| {
            // The pseudo-queue is each channel's own, but a name that extends it is somebody's address.
            text.contains("amq.rabbitmq.reply-to.")
                || text.replace("amq.rabbitmq.reply-to", "").contains("amq.")
                || (too_long(text) && (text.contains('"') || text.split(' ').any(too_long)))
        };
        let own_vhosts =
            statements.iter().copied().any(administers) || texts.iter().any(reaches_out);
        if own_vhosts && target.management.is_none() {
            return Err(
                "it uses vhosts, users, policies, raw bytes, amq.* or very long names, so it needs --scratch-broker",
            );
        }
        let forwards = |text: &String| {
            text.contains("x-dead-letter-exchange") || text.contains("alternate-exchange=\"\"")
        };
        let naming = Naming {
            prefix,
            shared_vhost: (!own_vhosts).then(|| target.vhost.clone()),
            prefixes_keys: !own_vhosts && texts.iter().any(forwards),
            user: target.user.clone(),
            password: target.password.clone(),
            ..Naming::default()
        };
        Ok(Self { naming, own_vhosts })
    }
}

fn needs_a_simulation(statement: &Statement) -> Option<&'static str> {
    match &statement.action {
        Action::Crash | Action::Restart | Action::Disk { .. } => {
            Some("it controls the broker's power or disk")
        }
        Action::OnlySimulated => Some("it says `only simulated`"),
        Action::User { name, .. }
        | Action::Delete {
            kind: Kind::User,
            name,
            ..
        } if name == GUEST => Some("it changes the user that runs it"),
        _ => None,
    }
}

fn administers(statement: &Statement) -> bool {
    statement.vhost != DEFAULT_VHOST
        || match &statement.action {
            Action::Vhost { name } => name != DEFAULT_VHOST,
            Action::Bytes(_) => true,
            action => action.is_by_an_administrator(),
        }
}

/// A statement's text without what cannot be a name. Searching all of it errs on the safe side.
fn without_prose(statement: &Statement) -> String {
    let mut action = statement.action.clone();
    match &mut action {
        Action::Publish { message, .. } | Action::Producer(Producer { message, .. }) => {
            message.body.clear()
        }
        Action::Consumer(consumer) => consumer.replies = None,
        Action::Expect(Expectation::Messages { patterns, .. }) => patterns.clear(),
        Action::Note(_) | Action::Settle(_) | Action::Expect(Expectation::Refused { .. }) => {
            return String::new();
        }
        _ => {}
    }
    action.to_string()
}

/// A client can look into a queue only by taking its messages and putting them back.
fn peeking_would_show(statements: &[&Statement], texts: &[String]) -> bool {
    let peeks = |statement: &Statement| match &statement.action {
        Action::Expect(Expectation::Messages { list, patterns, .. }) => {
            *list == List::Holds && !patterns.is_empty()
        }
        Action::Expect(Expectation::Counts { counts, .. }) => {
            counts.iter().any(|(counter, _)| *counter == Counter::Lost)
        }
        _ => false,
    };
    let Some(first) = statements.iter().copied().position(peeks) else {
        return false;
    };
    let counts_deliveries = texts.iter().any(|text| text.contains("quorum"));
    statements[first + 1..]
        .iter()
        .any(|statement| match &statement.action {
            Action::Expect(Expectation::Messages { patterns, .. }) => patterns
                .iter()
                .any(|pattern| pattern.checks.get("redelivered").is_some()),
            Action::Expect(_) => false,
            _ => counts_deliveries,
        })
}
