//! The grammar of each statement but `expect`.

use super::lexer::{Item, Term};
use super::line::{self, Line, duration, is_keyword, number, wrong};
use super::mistake::{Parsed, Slip, cite, suggest};
use super::syntax::*;
use super::value::Value;
use super::{expectation, limits, parse};

type Grammar = fn(&mut Line) -> Parsed<Action>;

/// Each statement's usage, whose first word is its keyword.
#[rustfmt::skip]
const STATEMENTS: &[(&str, Grammar)] = &[
    ("exchange NAME direct|fanout|topic|headers [durable] [auto-delete] [internal] [passive] [ARGUMENT=VALUE]", exchange),
    ("queue NAME [durable] [exclusive] [auto-delete] [passive] [server-named] [ARGUMENT=VALUE]", queue),
    ("bind [exchange] NAME to EXCHANGE [KEY] [ARGUMENT=VALUE]", |line| binding(line, "to").map(Action::Bind)),
    ("unbind [exchange] NAME from EXCHANGE [KEY] [ARGUMENT=VALUE]", |line| binding(line, "from").map(Action::Unbind)),
    ("purge QUEUE", |line| Ok(Action::Purge { queue: line.name("a queue")? })),
    ("delete queue|exchange|policy|user|vhost NAME [if-unused] [if-empty]", delete),
    ("vhost NAME", |line| Ok(Action::Vhost { name: line.name("a name")? })),
    ("user NAME password=TEXT [tags=[TAG ...]]", user),
    ("permissions USER [configure=REGEX] [write=REGEX] [read=REGEX]", permissions),
    ("policy NAME REGEX [apply-to=KIND] [priority=N] KEY=VALUE", policy),
    ("client NAME [user=NAME] [password=TEXT] [mechanism=NAME] [heartbeat=TIME] [frame-max=N] [channel-max=N]", client),
    ("consumer NAME on QUEUE [prefetch=N] [takes=TIME] [auto-ack] [manual] [exclusive] [rejects=SHARE] [requeues=SHARE] [fails=SHARE] [replies=BODY]", consumer),
    ("producer NAME to EXCHANGE [KEY] [\"BODY\"] [every=TIME] [times=N] [confirms] [resends] [transaction=N] [mandatory] [persistent] [PROPERTY=VALUE]", producer),
    ("cancel CONSUMER|PRODUCER", |line| Ok(Action::Cancel { name: line.name("a consumer or producer")? })),
    ("close CLIENT[/CHANNEL]", |line| parse::who(line, "").map(Action::Close)),
    ("disconnect CLIENT", |line| Ok(Action::Disconnect { name: line.name("a client")? })),
    ("freeze CLIENT", |line| Ok(Action::Freeze { name: line.name("a client")? })),
    ("reconnect CLIENT", |line| Ok(Action::Reconnect { name: line.name("a client")? })),
    ("publish EXCHANGE KEY [\"BODY\"] [times=N] [mandatory] [persistent] [PROPERTY=VALUE]", publish),
    ("get QUEUE [auto-ack] [times=N]", get),
    ("ack [\"BODY\"|tag=N] [multiple]", |line| settle(line, Verdict::Ack)),
    ("nack [\"BODY\"|tag=N] [multiple] [requeue]", |line| settle(line, Verdict::Nack)),
    ("reject [\"BODY\"|tag=N] [requeue]", |line| settle(line, Verdict::Reject)),
    ("recover", |_| Ok(Action::Recover)),
    ("prefetch N [global]", prefetch),
    ("confirms", |_| Ok(Action::Confirms)),
    ("transaction", |_| Ok(Action::Transaction)),
    ("commit", |_| Ok(Action::Commit)),
    ("rollback", |_| Ok(Action::Rollback)),
    ("update-secret \"SECRET\"", |line| Ok(Action::UpdateSecret { secret: line.text("a secret")? })),
    ("bytes \"HEX\"", bytes),
    ("wait TIME", |line| Ok(Action::Wait { ms: duration(&line.positional("a duration")?)? })),
    ("crash", |_| Ok(Action::Crash)),
    ("restart", |_| Ok(Action::Restart)),
    ("disk takes=TIME", disk),
    ("seed N", |line| number(0..=u64::MAX)(&line.positional("a number")?).map(Action::Seed)),
    ("note \"TEXT\"", |line| line.text("the text").map(Action::Note)),
    ("place producer|exchange|queue|consumer NAME X Y", place),
    ("only simulated", |line| line.require("simulated").map(|()| Action::OnlySimulated)),
    (expectation::USAGE, |line| expectation::expectation(line).map(Action::Expect)),
];

pub(super) const EXCHANGE_TYPES: [&str; 4] = ["direct", "fanout", "topic", "headers"];
pub(super) const MESSAGE_FLAGS: [&str; 4] = ["mandatory", "persistent", "confirms", "resends"];

pub(super) fn action(line: &mut Line) -> Parsed<Action> {
    let keyword = |usage: &'static str| usage.split(' ').next().unwrap_or(usage);
    let item = line.next().ok_or_else(|| line.missing("a statement"))?;
    let word = item.word();
    let is_it = |usage: &'static str| {
        item.bare()
            .is_some_and(|word| is_keyword(word, keyword(usage)))
    };
    if let Some((usage, grammar)) = STATEMENTS.iter().find(|(usage, _)| is_it(usage)) {
        line.usage = usage;
        return grammar(line);
    }
    let next = line.peek(0).and_then(Item::bare).unwrap_or("");
    let otherwise = if word.contains(':')
        || STATEMENTS
            .iter()
            .any(|(usage, _)| is_keyword(next, keyword(usage)))
    {
        "To say who acts, write the name, a colon and a space: `worker: ack`."
    } else {
        "Most lines start with exchange, queue, bind, consumer, publish, wait or expect."
    };
    let suggestion = suggest(
        word,
        STATEMENTS.iter().map(|(usage, _)| keyword(usage)),
        otherwise,
    );
    Err(Slip::new(
        &item.span,
        format!("{} is not a statement", cite(word)),
        suggestion,
    ))
}

impl Action {
    /// Whether it concerns a vhost, a user, permissions or a policy.
    pub(crate) fn is_by_an_administrator(&self) -> bool {
        use Action::*;
        matches!(
            self,
            Vhost { .. } | User { .. } | Permissions { .. } | Policy(_) | Delete { .. }
        ) && !self.is_by_a_client()
    }

    /// Whether `WHO:` may stand before it.
    pub(crate) fn is_by_a_client(&self) -> bool {
        use Action::*;
        match self {
            Delete { kind, .. } => matches!(kind, Kind::Queue | Kind::Exchange),
            Exchange(_)
            | Queue(_)
            | Bind(_)
            | Unbind(_)
            | Purge { .. }
            | Consumer(_)
            | Producer(_)
            | Publish { .. }
            | Get { .. }
            | Settle(_)
            | Recover
            | Prefetch { .. }
            | Confirms
            | Transaction
            | Commit
            | Rollback
            | UpdateSecret { .. }
            | Bytes(_) => true,
            _ => false,
        }
    }
}

fn exchange(line: &mut Line) -> Parsed<Action> {
    let name = line.name("a name")?;
    let known = EXCHANGE_TYPES.into_iter().find(|kind| line.keyword(kind));
    let kind = match known.map(str::to_owned).or_else(|| line.quoted()) {
        Some(kind) => super::lexer::short(&kind, &line.last)?,
        None => return Err(line.missing("a type (direct, fanout, topic or headers)")),
    };
    Ok(Action::Exchange(Exchange {
        name,
        kind,
        durable: line.flag("durable")?,
        auto_delete: line.flag("auto-delete")?,
        internal: line.flag("internal")?,
        passive: line.flag("passive")?,
        arguments: line.arguments(|_| true)?,
    }))
}

fn queue(line: &mut Line) -> Parsed<Action> {
    Ok(Action::Queue(Queue {
        name: line.name("a name")?,
        durable: line.flag("durable")?,
        exclusive: line.flag("exclusive")?,
        auto_delete: line.flag("auto-delete")?,
        passive: line.flag("passive")?,
        server_named: line.flag("server-named")?,
        arguments: line.arguments(|_| true)?,
    }))
}

fn binding(line: &mut Line, preposition: &'static str) -> Parsed<Binding> {
    let to_exchange = line.keyword("exchange");
    let destination = line.name("a queue")?;
    line.require(preposition)?;
    Ok(Binding {
        destination,
        to_exchange,
        source: line.name("an exchange")?,
        key: line.optional_name(&[])?.unwrap_or_default(),
        arguments: line.arguments(|_| true)?,
    })
}

fn delete(line: &mut Line) -> Parsed<Action> {
    let kind = line
        .one_of()
        .ok_or_else(|| line.missing("what kind of thing to delete"))?;
    Ok(Action::Delete {
        kind,
        name: line.name("a name")?,
        if_unused: matches!(kind, Kind::Queue | Kind::Exchange) && line.flag("if-unused")?,
        if_empty: kind == Kind::Queue && line.flag("if-empty")?,
    })
}

fn user(line: &mut Line) -> Parsed<Action> {
    Ok(Action::User {
        name: line.name("a name")?,
        tags: line.option("tags", line::names)?.unwrap_or_default(),
        password: line
            .option("password", line::text)?
            .ok_or_else(|| line.missing("password=..."))?,
    })
}

fn permissions(line: &mut Line) -> Parsed<Action> {
    Ok(Action::Permissions {
        user: line.name("a user")?,
        configure: line.option("configure", line::text)?.unwrap_or_default(),
        write: line.option("write", line::text)?.unwrap_or_default(),
        read: line.option("read", line::text)?.unwrap_or_default(),
    })
}

fn policy(line: &mut Line) -> Parsed<Action> {
    Ok(Action::Policy(Policy {
        name: line.name("a name")?,
        pattern: line.text("a pattern")?,
        apply_to: line
            .option("apply-to", line::name)?
            .map(|kind| kind.to_ascii_lowercase().replace('-', "_")),
        priority: line
            .option(
                "priority",
                number(i64::from(i32::MIN)..=i64::from(i32::MAX)),
            )?
            .unwrap_or(0),
        definition: line.arguments(|_| true)?,
    }))
}

fn own_name(line: &mut Line) -> Parsed<String> {
    let name = line.name("a name")?;
    if name.is_empty() {
        return Err(Slip::new(
            &line.last,
            "this name is empty",
            "Give it one, such as `worker`.",
        ));
    }
    Ok(name)
}

fn client(line: &mut Line) -> Parsed<Action> {
    let heartbeat = |item: &Item| match duration(item)? {
        ms if ms % 1000 == 0 && ms / 1000 <= u64::from(u16::MAX) => Ok(ms),
        _ => Err(wrong(
            item,
            "a heartbeat",
            "Write whole seconds, up to 65535s.",
        )),
    };
    Ok(Action::Client(Client {
        name: own_name(line)?,
        user: line.option("user", line::name)?,
        password: line.option("password", line::text)?,
        mechanism: line.option("mechanism", line::name)?,
        heartbeat_ms: line.option("heartbeat", heartbeat)?,
        frame_max: line.option("frame-max", number(64..=u32::MAX))?,
        channel_max: line.option("channel-max", number(1..=u16::MAX))?,
    }))
}

fn share(item: &Item) -> Parsed<Share> {
    let percent = |word: &str| {
        word.strip_suffix('%')?
            .parse()
            .ok()
            .filter(|percent| *percent <= 100)
    };
    match &item.term {
        Term::Quoted(text) => Some(Share::Containing(text.clone())),
        term => term.text().and_then(percent).map(Share::Percent),
    }
    .ok_or_else(|| {
        wrong(
            item,
            "a share",
            "Write 0% to 100%, or \"text\" for the bodies that contain it.",
        )
    })
}

fn consumer(line: &mut Line) -> Parsed<Action> {
    let name = own_name(line)?;
    line.require("on")?;
    let consumer = Consumer {
        name,
        queue: line.name("a queue")?,
        prefetch: line.option("prefetch", number(0..=u16::MAX))?,
        takes_ms: line.option("takes", duration)?.unwrap_or(0),
        auto_ack: line.flag("auto-ack")?,
        manual: line.flag("manual")?,
        exclusive: line.flag("exclusive")?,
        rejects: line.option("rejects", share)?,
        requeues: line.option("requeues", share)?,
        fails: line.option("fails", share)?,
        replies: line.option("replies", line::text)?,
        arguments: line.arguments(|name| name.starts_with("x-"))?,
    };
    let settles_itself = consumer.rejects.is_some() || consumer.requeues.is_some();
    if [consumer.auto_ack, consumer.manual, settles_itself]
        .into_iter()
        .filter(|on| *on)
        .count()
        > 1
    {
        let suggestion = "Keep one of auto-ack, manual, and rejects= or requeues=.";
        return Err(Slip::new(
            &line.span,
            "these options disagree on who settles a message",
            suggestion,
        ));
    }
    Ok(Action::Consumer(consumer))
}

fn producer(line: &mut Line) -> Parsed<Action> {
    let name = own_name(line)?;
    line.require("to")?;
    let exchange = line.name("an exchange")?;
    let keys = match line.next_if(|item| item.name.is_none() && matches!(item.term, Term::List(_)))
    {
        Some(list) => line::names(&list)?,
        None => line.optional_name(&MESSAGE_FLAGS)?.into_iter().collect(),
    };
    let every = |item: &Item| match duration(item)? {
        0 => Err(wrong(
            item,
            "a pause",
            "Write 1ms or more; to send many at once, use times= alone.",
        )),
        ms => Ok(ms),
    };
    let message = message(line)?;
    let every_ms = line.option("every", every)?;
    let most = if every_ms.is_some() {
        u64::from(u32::MAX)
    } else {
        limits::TIMES
    };
    let producer = Producer {
        name,
        exchange,
        keys,
        message,
        every_ms,
        times: line.option("times", number(1..=most))?,
        confirms: line.flag("confirms")?,
        resends: line.flag("resends")?,
        transaction: line.option("transaction", number(1..=limits::TIMES))?,
    };
    if producer.resends && !producer.confirms {
        return Err(Slip::new(
            &line.span,
            "without confirms a producer cannot know what to resend",
            "Add `confirms`.",
        ));
    }
    Ok(Action::Producer(producer))
}

fn times(line: &mut Line) -> Parsed<u64> {
    Ok(line
        .option("times", number(1..=limits::TIMES))?
        .unwrap_or(1))
}

fn publish(line: &mut Line) -> Parsed<Action> {
    Ok(Action::Publish {
        exchange: line.name("an exchange")?,
        key: line.name("a routing key")?,
        message: message(line)?,
        times: times(line)?,
    })
}

fn message(line: &mut Line) -> Parsed<Message> {
    let body = line.quoted().unwrap_or_default();
    if body.len() > limits::WRITTEN_BODY_BYTES {
        let message = format!(
            "a written body may be {} KiB long at most",
            limits::WRITTEN_BODY_BYTES >> 10
        );
        return Err(Slip::new(
            &line.last,
            message,
            "Make a large message with size=.",
        ));
    }
    let mut message = Message {
        body,
        size: line.option("size", number(0..=limits::BODY_BYTES))?,
        mandatory: line.flag("mandatory")?,
        ..Message::default()
    };
    for name in PROPERTIES {
        if let Some(value) = line.option(name, |item| property(name, item))? {
            message.properties.set(name, value);
        } else if name == "delivery-mode" && line.flag("persistent")? {
            message.properties.set(name, Value::Integer(2));
        }
    }
    Ok(message)
}

pub(super) fn property(name: &str, item: &Item) -> Parsed<Value> {
    match (name, item.value()?) {
        ("headers", table @ Value::Table(_)) => Ok(table),
        ("headers", _) => Err(wrong(
            item,
            "a table",
            "Write headers={name=value name=value}.",
        )),
        ("delivery-mode" | "priority", _) => number(0..=255)(item).map(Value::Integer),
        ("timestamp" | "size", _) => number(0..=i64::MAX)(item).map(Value::Integer),
        ("expiration", duration @ Value::Duration(_)) => Ok(duration),
        _ => line::name(item).map(Value::Text),
    }
}

fn get(line: &mut Line) -> Parsed<Action> {
    Ok(Action::Get {
        queue: line.name("a queue")?,
        auto_ack: line.flag("auto-ack")?,
        times: times(line)?,
    })
}

fn settle(line: &mut Line, verdict: Verdict) -> Parsed<Action> {
    let pick = match line.quoted() {
        Some(body) => Pick::Body(body),
        None => line
            .option("tag", number(0..=u64::MAX))?
            .map_or(Pick::Oldest, Pick::Tag),
    };
    Ok(Action::Settle(Settle {
        verdict,
        pick,
        multiple: verdict != Verdict::Reject && line.flag("multiple")?,
        requeue: verdict != Verdict::Ack && line.flag("requeue")?,
    }))
}

fn prefetch(line: &mut Line) -> Parsed<Action> {
    Ok(Action::Prefetch {
        count: number(0..=u16::MAX)(&line.positional("a count")?)?,
        global: line.flag("global")?,
    })
}

fn bytes(line: &mut Line) -> Parsed<Action> {
    let item = line.positional("the bytes")?;
    let text = line::text(&item)?;
    let bytes: Result<_, _> = text
        .split_whitespace()
        .map(|byte| u8::from_str_radix(byte, 16))
        .collect();
    bytes
        .map(Action::Bytes)
        .map_err(|_| wrong(&item, "hexadecimal", "Write bytes like \"08 00 00 ce\"."))
}

fn disk(line: &mut Line) -> Parsed<Action> {
    Ok(Action::Disk {
        takes_ms: line
            .option("takes", duration)?
            .ok_or_else(|| line.missing("takes=..."))?,
    })
}

fn place(line: &mut Line) -> Parsed<Action> {
    let kind = ["producer", "exchange", "queue", "consumer"]
        .into_iter()
        .find(|kind| line.keyword(kind));
    let coordinate = number(-1_000_000..=1_000_000);
    Ok(Action::Place {
        kind: kind
            .ok_or_else(|| line.missing("what kind of node to place"))?
            .to_owned(),
        name: line.name("a name")?,
        x: coordinate(&line.positional("X")?)?,
        y: coordinate(&line.positional("Y")?)?,
    })
}
