//! From a scenario's names to the broker's and back.
//!
//! A simulation keeps them as they are, but for server-named queues. On a shared broker they get
//! a prefix, so that a run meets nothing that was there before.

use foldhash::HashMap;

use super::entry::Seen;
use super::language::{DEFAULT_VHOST, Table, Value};

/// The user that a client is unless it says otherwise.
pub(super) const GUEST: &str = "guest";

#[derive(Clone, Debug)]
pub(super) struct Naming {
    /// One topic word, or empty to change nothing.
    pub prefix: String,
    /// The one vhost that the run shares with others. Without it, vhosts get the prefix, and
    /// what is in them does not.
    pub shared_vhost: Option<String>,
    /// Dead letters carry keys between the default exchange, where a key is a queue's name, and
    /// others. So then all keys and patterns get the prefix as a first word, which keeps every match.
    pub prefixes_keys: bool,
    /// Who stands in for guest.
    pub user: String,
    pub password: String,
    /// The names that the broker chose, by the scenario's.
    pub server_named: HashMap<String, String>,
    /// The reverse, with every name that a label has stood for.
    pub labels: HashMap<String, String>,
}

impl Default for Naming {
    fn default() -> Self {
        Self {
            prefix: String::new(),
            shared_vhost: None,
            prefixes_keys: false,
            user: GUEST.to_owned(),
            password: GUEST.to_owned(),
            server_named: HashMap::default(),
            labels: HashMap::default(),
        }
    }
}

impl Naming {
    fn prefixed(&self, name: &str) -> String {
        let dot = if self.prefix.is_empty() || name.is_empty() {
            ""
        } else {
            "."
        };
        [&self.prefix, dot, name].concat()
    }

    pub fn vhost(&self, name: &str) -> String {
        self.shared_vhost
            .clone()
            .filter(|_| name == DEFAULT_VHOST)
            .unwrap_or_else(|| self.prefixed(name))
    }

    pub fn user(&self, name: &str) -> String {
        if name == GUEST {
            self.user.clone()
        } else {
            self.prefixed(name)
        }
    }

    pub fn exchange(&self, name: &str) -> String {
        let reserved = name.is_empty() || name.starts_with("amq.");
        if reserved || self.shared_vhost.is_none() {
            name.to_owned()
        } else {
            self.prefixed(name)
        }
    }

    pub fn queue(&self, name: &str) -> String {
        self.server_named
            .get(name)
            .cloned()
            .unwrap_or_else(|| self.exchange(name))
    }

    /// A routing or binding key, as used with `exchange`.
    pub fn key(&self, exchange: &str, key: &str) -> String {
        if exchange.is_empty() && !key.is_empty() {
            self.queue(key)
        } else if self.prefixes_keys {
            self.prefixed(key)
        } else {
            key.to_owned()
        }
    }

    pub fn label(&self, real: &str) -> Option<&str> {
        self.labels.get(real).map(String::as_str)
    }

    pub fn add_label(&mut self, label: &str, real: &str) {
        self.server_named.insert(label.to_owned(), real.to_owned());
        self.labels.insert(real.to_owned(), label.to_owned());
    }

    /// The arguments of a queue or an exchange.
    pub fn arguments(&self, arguments: &Table) -> crate::wire::Table {
        let target = arguments
            .get("x-dead-letter-exchange")
            .and_then(Value::as_text)
            .unwrap_or("");
        let mut arguments = arguments.clone();
        for (name, value) in &mut arguments.0 {
            match name.as_str() {
                "x-dead-letter-exchange" | "alternate-exchange" => {
                    rename(value, &|name| self.exchange(name))
                }
                "x-dead-letter-routing-key" => rename(value, &|key| self.key(target, key)),
                _ => {}
            }
        }
        (&arguments).into()
    }

    pub fn properties(&self, message: &Seen) -> Table {
        let mut properties = message.properties.clone();
        for (name, value) in &mut properties.0 {
            match (name.as_str(), value) {
                ("reply-to", value) => rename(value, &|name| self.queue(name)),
                ("user-id", value) => rename(value, &|name| self.user(name)),
                ("headers", Value::Table(headers)) => {
                    let copies = headers
                        .0
                        .iter_mut()
                        .filter(|(name, _)| name == "CC" || name == "BCC");
                    copies.for_each(|(_, keys)| {
                        rename(keys, &|key| self.key(&message.exchange, key))
                    });
                }
                _ => {}
            }
        }
        properties
    }

    /// A name or a reply text, as the scenario would write it.
    pub fn inward(&self, text: &str) -> String {
        match self.label(text) {
            Some(label) => label.to_owned(),
            None if self.prefix.is_empty() => text.to_owned(),
            None => text
                .replace(&format!("{}.", self.prefix), "")
                .replace(&self.prefix, ""),
        }
    }

    pub fn inward_message(&self, mut message: Seen) -> Seen {
        if self.prefix.is_empty() && self.server_named.is_empty() {
            return message;
        }
        message.exchange = self.inward(&message.exchange);
        message.key = self.inward(&message.key);
        for (name, value) in &mut message.properties.0 {
            rename(value, &|text| {
                if name == "user-id" && text == self.user {
                    GUEST.to_owned()
                } else {
                    self.inward(text)
                }
            });
        }
        message
    }
}

/// Changes every text within `value`.
fn rename(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::Text(text) => *text = change(text),
        Value::List(values) => values.iter_mut().for_each(|value| rename(value, change)),
        Value::Table(table) => table
            .0
            .iter_mut()
            .for_each(|(_, value)| rename(value, change)),
        _ => {}
    }
}
