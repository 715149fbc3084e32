//! How each language spells literals and calls. A user's text becomes code only through here.

use crate::scenario::{Table, Value};

/// A language, with the client library that its programs use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// PHP 8 with php-amqplib.
    Php,
    /// Python 3.10 with pika.
    Python,
}

/// A named argument, or a positional one if the name is empty. `None` leaves it out.
pub(super) type Argument<'a> = (&'a str, Option<String>);

impl Language {
    pub(super) fn pick<T>(self, php: T, python: T) -> T {
        if self == Self::Php { php } else { python }
    }

    pub(super) fn text(self, text: &str) -> String {
        let mut literal = String::from('"');
        for c in text.chars() {
            match c {
                '"' | '\\' | '\n' | '\r' | '\t' => literal.extend(c.escape_default()),
                '$' if self == Self::Php => literal += "\\$",
                _ if !is_hidden(c) => literal.push(c),
                _ if self == Self::Php => literal.extend(c.escape_unicode()),
                _ => literal += &format!("\\u{:04x}", u32::from(c)),
            }
        }
        literal + "\""
    }

    /// `text` with each `{n}` replaced by the variable `n`.
    pub(super) fn numbered(self, text: &str) -> String {
        let parts: Vec<_> = text.split("{n}").map(|part| self.text(part)).collect();
        let joined = parts.join(self.pick(" . $n . ", " + str(n) + "));
        joined
            .strip_suffix(self.pick(" . \"\"", " + \"\""))
            .map_or(joined.clone(), str::to_owned)
    }

    pub(super) fn comment(self, text: &str) -> String {
        // In PHP, `?>` ends the code even inside a comment.
        let text = text.replace(is_hidden, " ").replace("?>", "? >");
        format!("{} {text}", self.pick("//", "#"))
    }

    pub(super) fn boolean(self, value: bool) -> String {
        if value {
            self.pick("true", "True")
        } else {
            self.pick("false", "False")
        }
        .into()
    }

    /// An argument that is left out when it is false.
    pub(super) fn flag(self, name: &str, on: bool) -> Argument<'_> {
        (name, on.then(|| self.boolean(true)))
    }

    pub(super) fn value(self, value: &Value) -> String {
        match value {
            Value::Void => self.pick("null", "None").into(),
            Value::Bool(value) => self.boolean(*value),
            Value::Integer(_) | Value::Duration(_) => {
                value.as_integer().unwrap_or_default().to_string()
            }
            // Neither library writes floats into tables.
            Value::Float(_) => self.text(&value.to_string()),
            Value::Text(text) => self.text(text),
            Value::List(values) => {
                let list = list(values.iter().map(|value| self.value(value)));
                self.pick(format!("new AMQPArray({list})"), list)
            }
            Value::Table(table) => self.table(table),
        }
    }

    pub(super) fn table(self, table: &Table) -> String {
        let map = self.map(
            table
                .0
                .iter()
                .map(|(name, value)| (name.clone(), self.value(value))),
        );
        self.pick(format!("new AMQPTable({map})"), map)
    }

    pub(super) fn map(self, entries: impl Iterator<Item = (String, String)>) -> String {
        let entry = |(name, value): (String, String)| {
            format!("{}{}{value}", self.text(&name), self.pick(" => ", ": "))
        };
        let entries = entries.map(entry).collect::<Vec<_>>().join(", ");
        self.pick(format!("[{entries}]"), format!("{{{entries}}}"))
    }

    pub(super) fn call(self, function: &str, arguments: &[Argument]) -> String {
        let given = arguments.iter().filter_map(|(name, value)| {
            let equals = if name.is_empty() {
                ""
            } else {
                self.pick(": ", "=")
            };
            Some(format!("{name}{equals}{}", value.as_ref()?))
        });
        format!("{function}({})", given.collect::<Vec<_>>().join(", "))
    }

    /// A call of one of the channel's methods.
    pub(super) fn method(self, method: &str, arguments: &[Argument]) -> String {
        self.call(
            &format!("{}{method}", self.pick("$channel->", "channel.")),
            arguments,
        )
    }

    pub(super) fn channel(self) -> Argument<'static> {
        ("", Some(self.pick("$channel", "channel").into()))
    }

    /// An entry of one of the prelude's tables.
    pub(super) fn entry(self, table: &str, key: &str) -> String {
        format!("{}{table}[{}]", self.pick("Run::$", ""), self.text(key))
    }

    /// `call`, once for each `n` from 1 to `times`.
    pub(super) fn repeated(self, times: u64, call: &str) -> String {
        self.pick(
            format!("for ($n = 1; $n <= {times}; $n++) {call}"),
            format!("for n in range(1, {}):\n            {call}", times + 1),
        )
    }
}

pub(super) fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

pub(super) fn seconds(ms: u64) -> String {
    format!("{}.{:03}", ms / 1000, ms % 1000)
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}

/// Characters that end a line, or that would make the code read differently than it runs.
fn is_hidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}
