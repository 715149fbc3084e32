//! A declaration as a list of fields. A filled form is written out as a line and parsed, so the
//! language alone decides what is valid.

use super::names::{DEAD_LETTER_EXCHANGE, DEAD_LETTER_KEY};
use super::{Draft, Part, Role};
use crate::engine::{ExchangeKind, Overflow};
use crate::scenario::{
    Action, Binding, Consumer, Producer, Table, Value, duration_text, parse_statement, quote,
    quote_if_needed,
};

/// How a field is filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// Any text, taken as it is.
    Text,
    /// A value of the language, such as `10s` or `20%`. It holds an example.
    Value(&'static str),
    /// On if the field's value is not empty.
    Flag,
    /// Values, each with its label.
    Choice(Vec<(String, String)>),
}

/// One control of a form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub label: &'static str,
    /// The option's name in the text; empty for a word that stands alone.
    pub option: &'static str,
    pub input: Input,
    /// Empty for an option that is not set.
    pub value: String,
    /// The keyword that the line has before this field.
    after: &'static str,
}

/// The common options of a declaration, and a free row for each of its others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Form {
    pub fields: Vec<Field>,
    /// Names, and values as the language writes them.
    pub rows: Vec<(String, String)>,
    /// What a row might hold.
    pub example_row: (&'static str, &'static str),
    /// The start of the line, and words that no field shows.
    opening: String,
    closing: &'static str,
}

impl Form {
    /// The form for `part`, if a line declares it.
    pub fn of(draft: &Draft, part: &Part) -> Option<Self> {
        let statement = draft.declaration(part)?;
        let names = |role: Role| {
            let nodes = draft
                .nodes()
                .filter(|node| node.role == role && node.vhost == statement.vhost);
            let mut names: Vec<_> = nodes
                .map(|node| (quote_if_needed(&node.name), node.name))
                .collect();
            if role == Role::Exchange {
                names.push((quote(""), "(default exchange)".into()));
            }
            names
        };
        let exchanges = || [vec![(String::new(), "none".into())], names(Role::Exchange)].concat();
        let mut form = Self::default();
        match &statement.action {
            Action::Exchange(it) => {
                form.start("exchange", &it.arguments, ("owner", "me"));
                form.push("Name", "", Input::Text, it.name.clone());
                let kind = ExchangeKind::from_name(&it.kind)
                    .map_or_else(|| quote(&it.kind), |kind| kind.name().into());
                form.push(
                    "Type",
                    "",
                    choices(ExchangeKind::ALL.iter().map(|kind| kind.name())),
                    kind,
                );
                form.row(
                    "Unroutable to",
                    "alternate-exchange",
                    Input::Choice(exchanges()),
                );
                form.flags(&[
                    ("durable", it.durable),
                    ("auto-delete", it.auto_delete),
                    ("internal", it.internal),
                ]);
            }
            Action::Queue(it) => {
                form.start("queue", &it.arguments, ("x-expires", "30s"));
                form.push("Name", "", Input::Text, it.name.clone());
                form.row("Message TTL", "x-message-ttl", Input::Value("10s"));
                form.row("Max length", "x-max-length", Input::Value("5"));
                form.row(
                    "When full",
                    "x-overflow",
                    choices(
                        [""].into_iter()
                            .chain(Overflow::ALL.iter().map(|it| it.name())),
                    ),
                );
                form.row(
                    "Dead letters to",
                    DEAD_LETTER_EXCHANGE,
                    Input::Choice(exchanges()),
                );
                form.row("Dead-letter key", DEAD_LETTER_KEY, Input::Value("retry"));
                form.row("Max priority", "x-max-priority", Input::Value("5"));
                form.flags(&[
                    ("durable", it.durable),
                    ("exclusive", it.exclusive),
                    ("auto-delete", it.auto_delete),
                ]);
                form.closing = if it.server_named { "server-named" } else { "" };
            }
            Action::Bind(it) => form.binding(it),
            Action::Consumer(it) => form.consumer(it, names(Role::Queue)),
            Action::Producer(it) => form.producer(it, names(Role::Exchange)),
            _ => return None,
        }
        Some(form)
    }

    /// What the form now says, or what is wrong with it.
    pub fn action(&self) -> Result<Action, String> {
        let mut line = self.opening.clone();
        for Field {
            option,
            input,
            value,
            after,
            ..
        } in &self.fields
        {
            let word = match input {
                Input::Text => quote(value),
                Input::Value(_) if option.is_empty() => keys(value),
                _ if value.trim().is_empty() => continue,
                Input::Value(_) => one_value(value),
                Input::Flag => "true".into(),
                Input::Choice(_) => value.clone(),
            };
            line += &format!(
                " {after} {option}{}{word}",
                if option.is_empty() { "" } else { "=" }
            );
        }
        for (name, value) in self.rows.iter().filter(|(name, _)| !name.trim().is_empty()) {
            line += &format!(" {}={}", quote(name.trim()), one_value(value));
        }
        match parse_statement(&format!("{line} {}", self.closing)) {
            Ok(statement) => Ok(statement.action),
            Err(mistake) => Err(format!("{}. {}", mistake.message, mistake.suggestion)),
        }
    }

    fn binding(&mut self, it: &Binding) {
        let kind = if it.to_exchange { "exchange" } else { "" };
        let opening = format!(
            "bind {kind} {} to {}",
            quote(&it.destination),
            quote(&it.source)
        );
        self.start(&opening, &it.arguments, ("x-match", "any"));
        self.push("Binding key", "", Input::Text, it.key.clone());
    }

    fn consumer(&mut self, it: &Consumer, queues: Vec<(String, String)>) {
        self.start("consumer", &it.arguments, ("x-priority", "5"));
        self.rows.extend(
            it.replies
                .as_deref()
                .map(|body| ("replies".into(), quote(body))),
        );
        self.push("Name", "", Input::Text, it.name.clone());
        self.push(
            "Queue",
            "",
            Input::Choice(queues),
            quote_if_needed(&it.queue),
        )
        .after = "on";
        self.value(
            "Each takes",
            "takes",
            "2s",
            (it.takes_ms > 0).then(|| duration_text(it.takes_ms)),
        );
        self.value(
            "Prefetch",
            "prefetch",
            "1",
            it.prefetch.map(|count| count.to_string()),
        );
        let modes = [
            ("", "when done"),
            ("manual", "when I press ack"),
            ("auto-ack", "never (auto-ack)"),
        ];
        let mode = modes[usize::from(it.manual) + 2 * usize::from(it.auto_ack)].0;
        let modes = modes
            .iter()
            .map(|&(word, label)| (word.into(), label.into()));
        self.push("Acks", "", Input::Choice(modes.collect()), mode.into());
        for (label, option, share) in [
            ("Rejects", "rejects", &it.rejects),
            ("Requeues", "requeues", &it.requeues),
            ("Dies on", "fails", &it.fails),
        ] {
            self.value(
                label,
                option,
                "20%",
                share.as_ref().map(ToString::to_string),
            );
        }
        self.flags(&[("exclusive", it.exclusive)]);
    }

    fn producer(&mut self, it: &Producer, exchanges: Vec<(String, String)>) {
        self.start(
            "producer",
            &it.message.properties,
            ("headers", "{format=pdf}"),
        );
        let persistent = it.message.is_persistent();
        self.rows
            .retain(|(name, _)| !persistent || name != "delivery-mode");
        self.rows.extend(
            it.message
                .size
                .map(|size| ("size".into(), size.to_string())),
        );
        self.push("Name", "", Input::Text, it.name.clone());
        self.push(
            "Exchange",
            "",
            Input::Choice(exchanges),
            quote_if_needed(&it.exchange),
        )
        .after = "to";
        let keys: Vec<_> = it.keys.iter().map(|key| quote_if_needed(key)).collect();
        self.push("Keys, in turn", "", Input::Value("a.b c.d"), keys.join(" "));
        self.push("Body", "", Input::Text, it.message.body.clone());
        self.value("Every", "every", "1s", it.every_ms.map(duration_text));
        self.value(
            "Times",
            "times",
            "1",
            it.times.map(|times| times.to_string()),
        );
        self.value(
            "Commits every",
            "transaction",
            "3",
            it.transaction.map(|count| count.to_string()),
        );
        self.flags(&[
            ("persistent", persistent),
            ("mandatory", it.message.mandatory),
            ("confirms", it.confirms),
            ("resends", it.resends),
        ]);
    }

    fn start(&mut self, opening: &str, table: &Table, example_row: (&'static str, &'static str)) {
        self.opening = opening.to_owned();
        self.rows = table
            .0
            .iter()
            .map(|(name, value)| (name.clone(), value.to_string()))
            .collect();
        self.example_row = example_row;
    }

    fn push(
        &mut self,
        label: &'static str,
        option: &'static str,
        mut input: Input,
        value: String,
    ) -> &mut Field {
        if let Input::Choice(choices) = &mut input
            && !choices.iter().any(|(word, _)| *word == value)
        {
            choices.push((value.clone(), value.clone()));
        }
        self.fields.push_mut(Field {
            label,
            option,
            input,
            value,
            after: "",
        })
    }

    fn value(
        &mut self,
        label: &'static str,
        option: &'static str,
        example: &'static str,
        value: Option<String>,
    ) {
        self.push(
            label,
            option,
            Input::Value(example),
            value.unwrap_or_default(),
        );
    }

    /// Gives an argument a field of its own in place of a free row.
    fn row(&mut self, label: &'static str, option: &'static str, input: Input) {
        let at = self.rows.iter().position(|(name, _)| name == option);
        let value = at.map(|at| self.rows.remove(at).1).unwrap_or_default();
        self.push(label, option, input, value);
    }

    fn flags(&mut self, flags: &[(&'static str, bool)]) {
        for &(name, on) in flags {
            self.push(
                name,
                name,
                Input::Flag,
                if on { name.into() } else { String::new() },
            );
        }
    }
}

fn choices(words: impl Iterator<Item = &'static str>) -> Input {
    let label = |word: &str| if word.is_empty() { "default" } else { word }.to_owned();
    Input::Choice(words.map(|word| (word.to_owned(), label(word))).collect())
}

/// The value that `typed` spells, if it spells exactly one.
fn parse_value(typed: &str) -> Option<Value> {
    let line = format!("queue q a=[{typed}]");
    let Action::Queue(mut queue) = parse_statement(&line)
        .ok()
        .filter(|it| it.span.end == line.len())?
        .action
    else {
        return None;
    };
    match queue.arguments.0.pop()? {
        (_, Value::List(mut values)) if values.len() == 1 && queue.arguments.0.is_empty() => {
            values.pop()
        }
        _ => None,
    }
}

/// What was typed if it is one value, else that as text: a field cannot spill into the line.
fn one_value(typed: &str) -> String {
    let typed = typed.trim();
    if parse_value(typed).is_some() {
        typed.to_owned()
    } else {
        quote(typed)
    }
}

fn keys(typed: &str) -> String {
    let list = format!("[{}]", typed.trim());
    if parse_value(&list).is_some() {
        list
    } else {
        quote(typed.trim())
    }
}
