//! One JSON object of a definitions file, read key by key as people write them.

use foldhash::HashSet;

use crate::scenario::quote;
use crate::wire::{Table, Value};

pub type Read<T> = Result<T, String>;

/// The keys that have not been asked for yet.
pub struct Item(Vec<(String, Value)>);

/// `auto_delete`, `auto-delete` and `autoDelete` are one key.
fn is_key(written: &str, key: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = u8> {
        let letters = text.bytes().filter(|byte| !b"_-".contains(byte));
        letters.map(|byte| byte.to_ascii_lowercase())
    }
    written == key || letters(written).eq(letters(key))
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(values) => values.is_empty(),
        Value::Table(table) => table.is_empty(),
        other => *other == Value::Void,
    }
}

impl Item {
    pub fn new(value: Value) -> Read<Self> {
        match value {
            Value::Table(table) => Ok(Self(table.0)),
            // Erlang writes an empty object as an empty list.
            empty if is_empty(&empty) => Ok(Self(Vec::new())),
            _ => Err("it should be an object, in { }".into()),
        }
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(written, _)| is_key(written, key))
    }

    /// Every value given for `key`. `null` is as good as none.
    pub fn all(&mut self, key: &str) -> Vec<Value> {
        let given = self.0.extract_if(.., |(written, _)| is_key(written, key));
        given
            .map(|(_, value)| value)
            .filter(|value| *value != Value::Void)
            .collect()
    }

    pub fn value(&mut self, key: &str) -> Read<Option<Value>> {
        let mut values = self.all(key);
        if values.len() > 1 {
            Err(format!("\"{key}\" is given twice"))
        } else {
            Ok(values.pop())
        }
    }

    pub fn text(&mut self, key: &str) -> Read<Option<String>> {
        match self.value(key)? {
            Some(value @ (Value::Text(_) | Value::I64(_))) => Ok(Some(value.to_string())),
            Some(_) => Err(format!("\"{key}\" should be text, in quotes")),
            None => Ok(None),
        }
    }

    pub fn required(&mut self, key: &str) -> Read<String> {
        self.text(key)?
            .ok_or_else(|| format!("it has no \"{key}\""))
    }

    pub fn flag(&mut self, key: &str, otherwise: bool) -> Read<bool> {
        let Some(value) = self.value(key)? else {
            return Ok(otherwise);
        };
        value
            .to_string()
            .to_lowercase()
            .parse()
            .map_err(|_| format!("\"{key}\" should be true or false"))
    }

    pub fn integer(&mut self, key: &str) -> Read<i64> {
        let Some(value) = self.value(key)? else {
            return Ok(0);
        };
        value
            .to_string()
            .parse()
            .map_err(|_| format!("\"{key}\" should be a whole number"))
    }

    pub fn table(&mut self, key: &str) -> Read<Table> {
        let item = Self::new(self.value(key)?.unwrap_or(Value::Void));
        let table = Table(
            item.map_err(|_| format!("\"{key}\" should be an object, in {{ }}"))?
                .0,
        );
        let mut seen = HashSet::default();
        if let Some((name, _)) = table.iter().find(|(name, _)| !seen.insert(*name)) {
            return Err(format!("\"{key}\" gives {} twice", quote(name)));
        }
        drop(seen);
        Ok(table)
    }

    /// A list of words, or in old exports one text with commas.
    pub fn tags(&mut self) -> Read<Vec<String>> {
        let words = match self.value("tags")? {
            Some(Value::Array(tags)) => tags
                .iter()
                .map(Value::to_string)
                .collect::<Vec<_>>()
                .join(","),
            Some(tags) => tags.to_string(),
            None => String::new(),
        };
        Ok(words
            .split(',')
            .map(str::trim)
            .filter(|tag| !tag.is_empty())
            .map(str::to_owned)
            .collect())
    }

    /// The keys that nothing asked for, if they hold anything.
    pub fn unread(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(|(_, value)| !is_empty(value))
            .map(|(key, _)| key.as_str())
    }
}
