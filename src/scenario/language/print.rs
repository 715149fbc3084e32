//! From the syntax tree back to text. Whatever a name holds, it stays one word of one line.

use std::fmt::{self, Display, Formatter};

use super::lexer::{ends_word, lookalike};
use super::line::is_keyword;
use super::statement::{EXCHANGE_TYPES, MESSAGE_FLAGS};
use super::syntax::*;
use super::value::{Table, UNITS, Value};

/// `text` in quotes.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ if c.is_control() => quoted.extend(c.escape_unicode()),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// A name or key as it can be typed: bare where that is safe, else in quotes.
pub fn quote_if_needed(text: &str) -> String {
    let mut reserved = ["exchange", "refused"].into_iter().chain(MESSAGE_FLAGS);
    let bare = !text.is_empty()
        && !text.starts_with("//")
        && !text.starts_with('\'')
        && !text.ends_with(':')
        && !text
            .chars()
            .any(|c| ends_word(c) || c == ',' || lookalike(c).is_some())
        && !reserved.any(|keyword| is_keyword(text, keyword));
    if bare { text.to_owned() } else { quote(text) }
}

/// `250ms`, `1.5s`, `30m`: the shortest usual spelling.
pub fn duration_text(ms: u64) -> String {
    match UNITS
        .iter()
        .find(|(_, unit_ms)| ms.is_multiple_of(*unit_ms))
    {
        _ if ms == 0 => "0s".to_owned(),
        Some((unit, unit_ms)) if *unit_ms > 1 || ms < 1000 => format!("{}{unit}", ms / unit_ms),
        _ => format!(
            "{}.{}s",
            ms / 1000,
            format!("{:03}", ms % 1000).trim_end_matches('0')
        ),
    }
}

/// The words of a line so far.
#[derive(Default)]
struct Words(Vec<String>);

fn words(first: impl Display) -> Words {
    Words::default().word(first)
}

impl Words {
    fn word(mut self, word: impl Display) -> Self {
        self.0.push(word.to_string());
        self
    }

    fn all(self, words: impl IntoIterator<Item = impl Display>) -> Self {
        words.into_iter().fold(self, Self::word)
    }

    fn name(self, name: &str) -> Self {
        self.word(quote_if_needed(name))
    }

    fn flag(self, name: &str, on: bool) -> Self {
        self.all(on.then_some(name))
    }

    fn option(self, name: &str, value: Option<impl Display>) -> Self {
        self.all(value.map(|value| format!("{name}={value}")))
    }

    fn text(self, name: &str, value: &Option<String>) -> Self {
        self.option(name, value.as_deref().map(quote_if_needed))
    }

    fn table(self, table: &Table) -> Self {
        self.all(
            table
                .0
                .iter()
                .map(|(name, value)| format!("{}={value}", quote_if_needed(name))),
        )
    }

    fn properties(self, properties: &Table) -> Self {
        self.all(
            properties
                .0
                .iter()
                .map(|(name, value)| match (name.as_str(), value) {
                    ("delivery-mode", Value::Integer(2)) => "persistent".to_owned(),
                    ("redelivered", Value::Bool(true)) => name.clone(),
                    _ => format!("{name}={value}"),
                }),
        )
    }

    fn message(self, message: &Message) -> Self {
        self.all((!message.body.is_empty()).then(|| quote(&message.body)))
            .option("size", message.size)
            .flag("mandatory", message.mandatory)
            .properties(&message.properties)
    }

    fn binding(self, binding: &Binding, preposition: &str) -> Self {
        self.flag("exchange", binding.to_exchange)
            .name(&binding.destination)
            .word(preposition)
            .name(&binding.source)
            .all((!binding.key.is_empty()).then(|| quote_if_needed(&binding.key)))
            .table(&binding.arguments)
    }
}

impl Display for Words {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}

fn list(names: &[String]) -> String {
    format!(
        "[{}]",
        Words::default().all(names.iter().map(|name| quote_if_needed(name)))
    )
}

impl Statement {
    /// The line to write where `vhost` is in force: see [`Scenario::vhost_at`].
    pub fn text_in(&self, vhost: &str) -> String {
        Words::default()
            .all(
                self.pinned
                    .then(|| words("at").word(duration_text(self.at_ms))),
            )
            .all((self.vhost != vhost).then(|| words("in").name(&self.vhost)))
            .all(self.who.as_ref().map(|who| format!("{who}:")))
            .word(&self.action)
            .to_string()
    }
}

/// The line to write where the default vhost is in force.
impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text_in(DEFAULT_VHOST))
    }
}

impl Display for Scenario {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut vhost = DEFAULT_VHOST;
        for statement in &self.statements {
            writeln!(f, "{}", statement.text_in(vhost))?;
            if let Action::Vhost { name } = &statement.action {
                vhost = name;
            }
        }
        Ok(())
    }
}

impl Display for Who {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let quoted = self.name.contains('/') || self.name.starts_with('#');
        f.write_str(&if quoted {
            quote(&self.name)
        } else {
            quote_if_needed(&self.name)
        })?;
        // A channel's name cannot be quoted, so what would end the word is replaced.
        let unsafe_in_word = |c: char| ends_word(c) || lookalike(c).is_some();
        self.channel
            .iter()
            .try_for_each(|channel| write!(f, "/{}", channel.replace(unsafe_in_word, "_")))
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Duration(ms) => f.write_str(&duration_text(*ms)),
            Self::Float(value) if value.fract() == 0.0 => write!(f, "{value}.0"),
            Self::Float(value) => write!(f, "{value}"),
            Self::Text(text) if Self::from_word(text) == *self => {
                f.write_str(&quote_if_needed(text))
            }
            Self::Text(text) => f.write_str(&quote(text)),
            Self::List(values) => write!(f, "[{}]", Words::default().all(values)),
            Self::Table(table) => write!(f, "{{{table}}}"),
        }
    }
}

/// `name=value name=value`, without braces.
impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Words::default().table(self).fmt(f)
    }
}

impl Display for Share {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Containing(text) => f.write_str(&quote(text)),
        }
    }
}

impl Display for Bounds {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.min, self.max) {
            (min, max) if min == max => write!(f, "{min}"),
            (min, u64::MAX) => write!(f, "{min}.."),
            (0, max) => write!(f, "..{max}"),
            (min, max) => write!(f, "{min}..{max}"),
        }
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        words(quote(&self.body)).properties(&self.checks).fmt(f)
    }
}

impl Display for Action {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let repeated = |times: &u64| (*times != 1).then_some(*times);
        match self {
            Self::Exchange(it) => words("exchange")
                .name(&it.name)
                .word(if EXCHANGE_TYPES.contains(&it.kind.as_str()) {
                    it.kind.clone()
                } else {
                    quote(&it.kind)
                })
                .flag("durable", it.durable)
                .flag("auto-delete", it.auto_delete)
                .flag("internal", it.internal)
                .flag("passive", it.passive)
                .table(&it.arguments),
            Self::Queue(it) => words("queue")
                .name(&it.name)
                .flag("durable", it.durable)
                .flag("exclusive", it.exclusive)
                .flag("auto-delete", it.auto_delete)
                .flag("passive", it.passive)
                .flag("server-named", it.server_named)
                .table(&it.arguments),
            Self::Bind(binding) => words("bind").binding(binding, "to"),
            Self::Unbind(binding) => words("unbind").binding(binding, "from"),
            Self::Purge { queue } => words("purge").name(queue),
            Self::Delete {
                kind,
                name,
                if_unused,
                if_empty,
            } => words("delete")
                .word(kind)
                .name(name)
                .flag("if-unused", *if_unused)
                .flag("if-empty", *if_empty),
            Self::Vhost { name } => words("vhost").name(name),
            Self::User {
                name,
                password,
                tags,
            } => words("user")
                .name(name)
                .option("password", Some(quote_if_needed(password)))
                .option("tags", (!tags.is_empty()).then(|| list(tags))),
            Self::Permissions {
                user,
                configure,
                write,
                read,
            } => words("permissions")
                .name(user)
                .option("configure", Some(quote(configure)))
                .option("write", Some(quote(write)))
                .option("read", Some(quote(read))),
            Self::Policy(it) => words("policy")
                .name(&it.name)
                .word(quote(&it.pattern))
                .text("apply-to", &it.apply_to)
                .option("priority", (it.priority != 0).then_some(it.priority))
                .table(&it.definition),
            Self::Client(it) => words("client")
                .name(&it.name)
                .text("user", &it.user)
                .text("password", &it.password)
                .text("mechanism", &it.mechanism)
                .option("heartbeat", it.heartbeat_ms.map(duration_text))
                .option("frame-max", it.frame_max)
                .option("channel-max", it.channel_max),
            Self::Consumer(it) => words("consumer")
                .name(&it.name)
                .word("on")
                .name(&it.queue)
                .option("prefetch", it.prefetch)
                .option(
                    "takes",
                    (it.takes_ms > 0).then(|| duration_text(it.takes_ms)),
                )
                .flag("auto-ack", it.auto_ack)
                .flag("manual", it.manual)
                .flag("exclusive", it.exclusive)
                .option("rejects", it.rejects.as_ref())
                .option("requeues", it.requeues.as_ref())
                .option("fails", it.fails.as_ref())
                .option("replies", it.replies.as_deref().map(quote))
                .table(&it.arguments),
            Self::Producer(it) => words("producer")
                .name(&it.name)
                .word("to")
                .name(&it.exchange)
                .all(match it.keys.as_slice() {
                    [] if it.message.body.is_empty() => None,
                    [key] => Some(quote_if_needed(key)),
                    keys => Some(list(keys)),
                })
                .message(&it.message)
                .option("every", it.every_ms.map(duration_text))
                .option("times", it.times)
                .flag("confirms", it.confirms)
                .flag("resends", it.resends)
                .option("transaction", it.transaction),
            Self::Cancel { name } => words("cancel").name(name),
            Self::Close(who) => words("close").word(who),
            Self::Disconnect { name } => words("disconnect").name(name),
            Self::Freeze { name } => words("freeze").name(name),
            Self::Reconnect { name } => words("reconnect").name(name),
            Self::Publish {
                exchange,
                key,
                message,
                times,
            } => words("publish")
                .name(exchange)
                .name(key)
                .message(message)
                .option("times", repeated(times)),
            Self::Get {
                queue,
                auto_ack,
                times,
            } => words("get")
                .name(queue)
                .flag("auto-ack", *auto_ack)
                .option("times", repeated(times)),
            Self::Settle(it) => words(it.verdict)
                .all(match &it.pick {
                    Pick::Oldest => None,
                    Pick::Body(body) => Some(quote(body)),
                    Pick::Tag(tag) => Some(format!("tag={tag}")),
                })
                .flag("multiple", it.multiple)
                .flag("requeue", it.requeue),
            Self::Recover => words("recover"),
            Self::Prefetch { count, global } => {
                words("prefetch").word(count).flag("global", *global)
            }
            Self::Confirms => words("confirms"),
            Self::Transaction => words("transaction"),
            Self::Commit => words("commit"),
            Self::Rollback => words("rollback"),
            Self::UpdateSecret { secret } => words("update-secret").word(quote(secret)),
            Self::Bytes(bytes) => words("bytes").word(quote(
                &Words::default()
                    .all(bytes.iter().map(|byte| format!("{byte:02x}")))
                    .to_string(),
            )),
            Self::Wait { ms } => words("wait").word(duration_text(*ms)),
            Self::Crash => words("crash"),
            Self::Restart => words("restart"),
            Self::Disk { takes_ms } => {
                words("disk").option("takes", Some(duration_text(*takes_ms)))
            }
            Self::Seed(seed) => words("seed").word(seed),
            Self::Note(text) => words("note").word(quote(text)),
            Self::Place { kind, name, x, y } => {
                words("place").word(kind).name(name).word(x).word(y)
            }
            Self::OnlySimulated => words("only simulated"),
            Self::Expect(expectation) => words("expect").word(expectation),
        }
        .fmt(f)
    }
}

/// What follows `expect`.
impl Display for Expectation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let start = Words::default();
        match self {
            Self::Messages {
                subject,
                list,
                patterns,
                order,
            } => start
                .name(subject)
                .word(list)
                .flag("nothing", patterns.is_empty())
                .flag("...", *order == Order::Ending)
                .all(patterns)
                .flag("any-order", *order == Order::Any),
            Self::Counts { subject, counts } => start
                .all(subject.as_deref().map(quote_if_needed))
                .all(match counts.as_slice() {
                    [(Counter::Ready, Bounds { max: 0, .. })] => vec!["empty".to_owned()],
                    _ => counts
                        .iter()
                        .map(|(counter, bounds)| format!("{counter}={bounds}"))
                        .collect(),
                }),
            Self::Exists {
                exchange,
                name,
                exists,
            } => start
                .flag("exchange", *exchange)
                .name(name)
                .word(if *exists { "exists" } else { "gone" }),
            Self::State { subject, state } => start.name(subject).word(state),
            Self::Refused {
                subject,
                code,
                text,
                closes,
            } => start
                .all(subject.as_deref().map(quote_if_needed))
                .word("refused")
                .word(code)
                .all(text.as_deref().map(quote))
                .all(closes),
        }
        .fmt(f)
    }
}
