//! Clauses that say why: a binding's verdict, what holds a consumer back, what to do about a refusal.

use crate::engine::headers::{HeaderCheck, HeadersExplanation};
use crate::engine::topic::{self, Miss};
use crate::engine::{BindingVerdict, Hold, Match};
use crate::scenario::language::{Value, quote};

/// Why a binding takes, or does not take, a message with this routing key.
pub fn binding(verdict: &BindingVerdict, key: &str) -> String {
    let pattern = quote(&verdict.routing_key);
    match &verdict.why {
        Match::Fanout => "a fanout exchange ignores keys".to_owned(),
        Match::Direct { equal: true } => format!("the key equals {pattern}"),
        Match::Direct { equal: false } => format!("the key is not {pattern}"),
        Match::Topic(explanation) => match explanation.miss {
            None => format!("{pattern} matches"),
            Some(at) => format!("in {pattern}, {}", miss(at, &verdict.routing_key, key)),
        },
        Match::Headers(explanation) => headers(explanation),
    }
}

/// Where a topic pattern failed on a key.
pub fn miss(miss: Miss, pattern: &str, key: &str) -> String {
    let word = |text: &str, index: usize| quote(topic::words(text).nth(index).unwrap_or_default());
    match miss {
        Miss::Differs {
            pattern_word,
            key_word,
        } => {
            format!(
                "{} is wanted, but word {} of the key is {}",
                word(pattern, pattern_word),
                key_word + 1,
                word(key, key_word)
            )
        }
        Miss::KeyTooShort { pattern_word } => format!(
            "{} needs a word, but the key has none left",
            word(pattern, pattern_word)
        ),
        Miss::KeyTooLong { key_word } => {
            format!(
                "the pattern has ended, but word {} of the key, {}, is left over",
                key_word + 1,
                word(key, key_word)
            )
        }
    }
}

fn headers(explanation: &HeadersExplanation) -> String {
    let clause = |HeaderCheck {
                      name,
                      wanted,
                      found,
                      satisfied,
                  }: &HeaderCheck| match found {
        None => format!("{name} is missing"),
        Some(found) if *satisfied == Some(true) => format!("{name} is {}", Value::from(found)),
        Some(found) => format!(
            "{name} is {}, not {}",
            Value::from(found),
            Value::from(wanted)
        ),
    };
    let deciding = explanation
        .checks
        .iter()
        .filter(|check| check.satisfied == Some(explanation.matched));
    let clauses: Vec<String> = deciding.map(clause).collect();
    match (clauses.is_empty(), explanation.any) {
        (true, false) => "the binding asks for no header".to_owned(),
        (true, true) => "the binding asks for any of no headers".to_owned(),
        (false, _) => clauses.join(" and "),
    }
}

/// What holds a consumer back, to follow its name.
pub fn hold(hold: Hold) -> String {
    match hold {
        Hold::Prefetch(limit) => format!("is at its prefetch limit of {limit}"),
        Hold::ChannelPrefetch(limit) => {
            format!("is on a channel at its shared prefetch limit of {limit}")
        }
        Hold::Socket => "has not read what it was sent".to_owned(),
        Hold::Standby => "stands by while another is the single active consumer".to_owned(),
    }
}

/// What to do about a refusal, from its reply code and text.
pub fn advice(code: u16, text: &str) -> Option<&'static str> {
    #[rustfmt::skip]
    const ADVICE: &[(u16, &str, &str)] = &[
        (406, "inequivalent arg", "Declaring again cannot change a queue or an exchange. Delete it first, use another name, or use a policy."),
        (406, "unknown delivery tag", "Settle each delivery once, on the channel that received it, and never under auto-ack."),
        (406, "fast reply consumer", "Consume from amq.rabbitmq.reply-to with auto-ack first, on the channel that publishes."),
        (406, "reply consumer", "A channel may have one consumer of amq.rabbitmq.reply-to, with auto-ack."),
        (406, "timed out", "Ack sooner, or raise x-consumer-timeout."),
        (406, "user_id", "Leave user-id out, or set it to the user that logged in."),
        (406, "not transactional", "Start a transaction on the channel first."),
        (406, "cannot switch", "A channel has confirms or transactions, not both. Open another channel."),
        (406, "invalid", "Check the name, type and range of that value."),
        (404, "", "Declare it first, and check its spelling and the vhost."),
        (405, "", "An exclusive queue belongs to the connection that declared it. Use that connection, or a queue that is not exclusive."),
        (403, "exclusive use", "An exclusive consumer shares its queue with no other. Cancel one of them."),
        (403, "reserved prefix", "Names that start with amq. are the broker's. Choose another."),
        (403, "default exchange", "The default exchange cannot be changed. It reaches every queue by its name."),
        (403, "internal exchange", "Only another exchange can send to an internal one."),
        (403, "Login was refused", "Check the user and password. The user guest logs in only from the broker's own machine."),
        (403, "refused for user", "Give the user that permission in this vhost."),
        (530, "vhost", "Check that the vhost exists and that the user has permissions in it."),
    ];
    ADVICE
        .iter()
        .find(|(of, part, _)| *of == code && text.contains(part))
        .map(|(_, _, advice)| *advice)
}
