//! A scenario as a program for a real broker, in PHP with php-amqplib or in Python with pika.
//!
//! A program is the scenario's own calls, followed by a fixed prelude that keeps time and stands
//! in for the consumers' work. It prints what each client receives.

mod calls;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};

pub use syntax::Language;

use crate::scenario::{Action, DEFAULT_VHOST, Scenario, Statement, Value, Who, YOU};
use calls::Calls;
use syntax::{Argument, list, seconds};

/// An exported program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub file_name: &'static str,
    pub code: String,
    /// The lines that no client can perform, such as `crash`. The code's first comment has them too.
    pub left_out: Vec<String>,
}

/// The program that does what the clients of `scenario` do.
pub fn export(scenario: &Scenario, language: Language) -> Program {
    let statements = scenario.in_order();
    let mut writer = Writer::new(language);
    let is_instant = |it: &&Statement| matches!(&it.action, Action::Consumer(it) if it.takes_ms == 0 && !it.manual);
    let has_instant_consumer = statements.iter().any(is_instant);
    for (index, statement) in statements.iter().enumerate() {
        writer.wait_until(statement.at_ms);
        writer.statement(statement);
        // A block ends by waiting for the broker, so that the next line finds this one's effects.
        let next = statements.get(index + 1).map(|next| &next.action);
        let must_settle = match statement.action {
            Action::Publish { .. } => {
                has_instant_consumer || !matches!(next, Some(Action::Publish { .. }))
            }
            Action::Settle(_)
            | Action::Recover
            | Action::Commit
            | Action::Producer(_)
            | Action::Consumer(_) => true,
            _ => false,
        };
        if must_settle {
            writer.end_block();
        }
    }
    writer.wait_until(scenario.duration_ms());
    writer.finish()
}

/// A client, and the name of one of its channels.
type Channel<'a> = (&'a str, &'a str);

/// Lines that name nobody have a connection in each vhost. Its "client" is the vhost, and this
/// is its channel, which no scenario can name.
const ANYONE: &str = " ";

struct Writer<'a> {
    language: Language,
    calls: Calls<'a>,
    body: String,
    left_out: Vec<String>,
    now_ms: u64,
    /// The channel whose block is open, and the calls in it.
    block: Option<(Channel<'a>, Vec<String>)>,
    /// The statement that started each consumer and producer, and its channel.
    actors: BTreeMap<&'a str, (&'a Statement, Channel<'a>)>,
    /// How each client connects: its vhost, and its user if it names one.
    clients: BTreeMap<&'a str, (&'a str, Option<String>)>,
    passwords: BTreeMap<&'a str, &'a str>,
}

impl<'a> Writer<'a> {
    fn new(language: Language) -> Self {
        Self {
            language,
            calls: Calls {
                language,
                server_named: BTreeSet::new(),
            },
            body: String::new(),
            left_out: Vec::new(),
            now_ms: 0,
            block: None,
            actors: BTreeMap::new(),
            clients: BTreeMap::new(),
            passwords: BTreeMap::new(),
        }
    }

    fn statement(&mut self, statement: &'a Statement) {
        let it = self.language;
        let text = |text: &str| Some(it.text(text));
        let own_name = statement.role();
        let who = statement
            .who
            .as_ref()
            .map_or(own_name.unwrap_or(YOU), |who| &who.name);
        let channel = match &statement.who {
            Some(who) => self.channel_of(who),
            None if who == YOU && statement.vhost != DEFAULT_VHOST => {
                (statement.vhost.as_str(), ANYONE)
            }
            None => (who, ""),
        };
        if let Some(calls) = self.calls.of(who, &statement.action) {
            self.clients
                .entry(channel.0)
                .or_insert((&statement.vhost, None));
            self.actors
                .extend(own_name.map(|name| (name, (statement, channel))));
            self.call_on(channel, calls);
            return self.note_gaps(statement);
        }
        match &statement.action {
            Action::Client(client) => {
                self.note_gaps(statement);
                let login = client.user.as_deref().map(|user| {
                    let password = client
                        .password
                        .as_deref()
                        .or(self.passwords.get(user).copied());
                    list(
                        [user, password.unwrap_or("guest")]
                            .into_iter()
                            .map(|word| it.text(word)),
                    )
                });
                self.clients.insert(&client.name, (&statement.vhost, login));
            }
            Action::Cancel { name } => match self.actors.get(name.as_str()) {
                Some(&(
                    Statement {
                        action: Action::Consumer(_),
                        ..
                    },
                    channel,
                )) => {
                    self.call_on(
                        channel,
                        vec![it.method("basic_cancel", &[("", text(name))])],
                    );
                }
                _ => self.code(&it.pick(
                    format!("{} = true", it.entry("stopped", name)),
                    it.call("stopped.add", &[("", text(name))]),
                )),
            },
            Action::Close(who) => {
                let (client, channel) = self.channel_of(who);
                self.code(&it.call(
                    "close",
                    &[
                        ("", text(client)),
                        ("", who.channel.as_ref().and(text(channel))),
                    ],
                ));
            }
            Action::Disconnect { name } => {
                self.code(&it.call("close", &[("", text(self.client_of(name)))]))
            }
            Action::Reconnect { name } => {
                let client = self.client_of(name);
                self.code(&it.call("close", &[("", text(client))]));
                let own = self
                    .actors
                    .values()
                    .filter(|(_, channel)| channel.0 == client);
                for (started, _) in own.copied().collect::<Vec<_>>() {
                    self.statement(started);
                    if matches!(started.action, Action::Producer(_)) {
                        self.left_out.push(format!(
                            "line {}: the producer's count, which starts again from 1",
                            statement.line
                        ));
                    }
                }
            }
            Action::Expect(_) | Action::Note(_) => {
                self.line(&it.comment(&statement.action.to_string()))
            }
            Action::Vhost { name } if name == DEFAULT_VHOST => {}
            Action::Wait { .. }
            | Action::Seed(_)
            | Action::Place { .. }
            | Action::OnlySimulated => {}
            action => {
                if let Action::User { name, password, .. } = action {
                    self.passwords.insert(name, password);
                }
                self.left_out
                    .push(format!("line {}: {action}", statement.line));
                self.line(&it.comment(&format!("left out: {action}")));
            }
        }
    }

    /// Lists the parts of an exported statement that its calls do not honour.
    fn note_gaps(&mut self, statement: &Statement) {
        let gap = match &statement.action {
            Action::Consumer(consumer) if consumer.fails.is_some() => "fails=",
            Action::Client(it)
                if it.mechanism.is_some()
                    || it.heartbeat_ms.is_some()
                    || it.frame_max.is_some()
                    || it.channel_max.is_some() =>
            {
                "the connection's tuning"
            }
            Action::Producer(producer) if producer.resends => "resends",
            Action::Bind(binding)
                if binding
                    .arguments
                    .0
                    .iter()
                    .any(|(_, value)| matches!(value, Value::Float(_))) =>
            {
                "decimals, which are sent as text"
            }
            _ => return,
        };
        self.left_out
            .push(format!("line {}: {gap}", statement.line));
    }

    fn client_of(&self, name: &'a str) -> &'a str {
        self.actors.get(name).map_or(name, |(_, channel)| channel.0)
    }

    fn channel_of(&self, who: &'a Who) -> Channel<'a> {
        match (&who.channel, self.actors.get(who.name.as_str())) {
            (Some(channel), _) => (self.client_of(&who.name), channel),
            (None, Some((_, channel))) => *channel,
            (None, None) => (&who.name, ""),
        }
    }

    fn call_on(&mut self, channel: Channel<'a>, calls: Vec<String>) {
        if self
            .block
            .as_ref()
            .is_some_and(|(open, _)| *open != channel)
        {
            self.end_block();
        }
        self.block
            .get_or_insert((channel, Vec::new()))
            .1
            .extend(calls);
    }

    fn end_block(&mut self) {
        let Some(((client, name), calls)) =
            self.block.take().filter(|(_, calls)| !calls.is_empty())
        else {
            return;
        };
        let it = self.language;
        let (vhost, login) = self
            .clients
            .get(client)
            .cloned()
            .unwrap_or((DEFAULT_VHOST, None));
        let (client, name) = if name == ANYONE {
            (format!("{YOU}@{client}"), "")
        } else {
            (client.to_owned(), name)
        };
        let who: [Argument; 4] = [
            ("client", Some(it.text(&client))),
            ("name", (!name.is_empty()).then(|| it.text(name))),
            ("vhost", (vhost != DEFAULT_VHOST).then(|| it.text(vhost))),
            ("login", login),
        ];
        let calls: String = calls
            .iter()
            .map(|call| format!("\n        {call}{}", it.pick(";", "")))
            .collect();
        match it {
            Language::Php => {
                let action = (
                    "action",
                    Some(format!("function (AMQPChannel $channel) {{{calls}\n    }}")),
                );
                self.code(&it.call("acting", &[&who[..], &[action]].concat()));
            }
            Language::Python => self.code(&format!(
                "with {} as channel:{calls}",
                it.call("acting", &who)
            )),
        }
    }

    fn wait_until(&mut self, ms: u64) {
        if ms > self.now_ms {
            self.code(&format!("wait({})", seconds(ms - self.now_ms)));
            self.now_ms = ms;
        }
    }

    fn code(&mut self, code: &str) {
        self.line(&format!("{code}{}", self.language.pick(";", "")));
    }

    fn line(&mut self, line: &str) {
        self.end_block();
        self.body += &format!("    {line}\n");
    }

    fn finish(mut self) -> Program {
        self.code("finish()");
        let Self {
            language: it,
            body,
            left_out,
            ..
        } = self;
        let file_name = it.pick("scenario.php", "scenario.py");
        let usage = format!(
            "Run: {} {file_name} [amqp://guest:guest@localhost:5672]",
            it.pick("php", "python3")
        );
        let needs = it.pick(
            "It needs PHP 8 and php-amqplib.",
            "It needs Python 3.10 and pika.",
        );
        let header = [format!("A Warren scenario. {needs}"), usage].into_iter();
        let header = header.chain(left_out.iter().map(|line| format!("Left out, {line}")));
        let header: String = header.map(|line| it.comment(&line) + "\n").collect();
        let prelude = it.pick(include_str!("prelude.php"), include_str!("prelude.py"));
        // The scenario goes first, where a reader looks: after the imports, and before the helpers.
        let helpers_start = prelude
            .find(it.pick("final class", "URL ="))
            .unwrap_or_default();
        let (imports, helpers) = prelude
            .trim_start_matches("<?php\n")
            .split_at(helpers_start - it.pick("<?php\n".len(), 0));
        let code = match it {
            Language::Php => format!(
                "<?php\n{header}{imports}function main(): void\n{{\n{body}}}\n\n{helpers}\nmain();\n"
            ),
            Language::Python => {
                format!("{header}{imports}\ndef main() -> None:\n{body}\n\n{helpers}\n\nmain()\n")
            }
        };
        Program {
            file_name,
            code,
            left_out,
        }
    }
}
