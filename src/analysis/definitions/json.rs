//! JSON as AMQP values, in both directions. Tables keep their order, and repeated names too.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::wire::{Table, Value};

/// A value that serde reads from plain JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct FromJson(pub Value);

/// A value or a table that serde writes as plain JSON.
#[derive(Clone, Copy, Debug)]
pub struct AsJson<'a, T>(pub &'a T);

impl<'de> Deserialize<'de> for FromJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue).map(Self)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Void)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        i64::try_from(number)
            .map(Value::I64)
            .map_err(|_| E::custom("a number too large for AMQP"))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::F64(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut values = Vec::new();
        while let Some(FromJson(value)) = items.next_element()? {
            values.push(value);
        }
        Ok(Value::Array(values))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut table = Table::default();
        while let Some((name, FromJson(value))) = entries.next_entry()? {
            table.0.push((name, value));
        }
        Ok(Value::Table(table))
    }
}

impl Serialize for AsJson<'_, Table> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, AsJson(value))))
    }
}

impl Serialize for AsJson<'_, Value> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Void => serializer.serialize_unit(),
            Value::Bool(flag) => serializer.serialize_bool(*flag),
            Value::Text(bytes) | Value::Bytes(bytes) => {
                serializer.serialize_str(&String::from_utf8_lossy(bytes))
            }
            Value::F32(number) => serializer.serialize_f64(f64::from(*number)),
            Value::F64(number) => serializer.serialize_f64(*number),
            Value::Decimal { scale, digits } => {
                serializer.serialize_f64(f64::from(*digits) / 10f64.powi(i32::from(*scale)))
            }
            Value::Timestamp(seconds) => serializer.serialize_u64(*seconds),
            Value::Array(values) => serializer.collect_seq(values.iter().map(AsJson)),
            Value::Table(table) => AsJson(table).serialize(serializer),
            integer => serializer.serialize_i64(integer.as_integer().unwrap_or_default()),
        }
    }
}

/// Stray commas that are stepped over, so that what follows can still be checked and drawn.
const MAX_STRAY_COMMAS: usize = 10;

/// A line, counted from 1, and what is wrong there. It quotes nothing, as that might be a password.
pub(super) type Slip = (usize, String);

/// About how many values `text` holds, and never far fewer, without the memory that they take.
pub(super) fn count_values(text: &str) -> usize {
    text.bytes().filter(|byte| b",[{".contains(byte)).count()
}

/// The value that `text` spells, if any, and the slips in it.
pub(super) fn parse(text: &str) -> (Option<Value>, Vec<Slip>) {
    let mut text = text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let mut slips = Vec::new();
    loop {
        let error = match serde_json::from_str(&text) {
            Ok(FromJson(value)) => return (Some(value), slips),
            Err(error) => error,
        };
        let line_start: usize = text
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1))
            .map(str::len)
            .sum();
        let at = text.floor_char_boundary((line_start + error.column()).saturating_sub(1));
        let (before, found) = (text[..at].trim_end(), text[at..].chars().next());
        let message = error.to_string();
        let message = message.split(" at line ").next().unwrap_or_default();
        if let Some(bracket @ (']' | '}')) = found
            && before.ends_with(',')
        {
            let comma = before.len() - 1;
            let cause = format!(
                "a stray comma before the {bracket} on line {}. JSON allows none there",
                error.line()
            );
            slips.push((before.lines().count(), cause));
            if slips.len() < MAX_STRAY_COMMAS {
                text.replace_range(comma..=comma, " ");
                continue;
            }
        } else {
            let column = text
                .get(line_start..at)
                .map_or(0, |start| start.chars().count())
                + 1;
            let cause = match found {
                _ if text.trim().is_empty() => "the file is empty",
                _ if error.is_eof() => "the file ends in the middle. It may have been cut short",
                Some('“' | '”' | '„' | '‘' | '’' | '＂') => {
                    "a curly quote, as word processors and blogs make them. Use straight quotes"
                }
                Some('\0') => "a zero byte, as in UTF-16. Save the file as UTF-8",
                Some('\'') => "a single quote. JSON takes double quotes",
                Some('`') => "a Markdown fence. Delete the lines of backticks",
                Some('/' | '#') => "a comment. JSON has none",
                Some('，' | '：' | '｛' | '｝' | '［' | '］') => {
                    "full-width punctuation. Type its ASCII form"
                }
                Some(c) if !c.is_ascii() && (c.is_whitespace() || c == '\u{200b}') => {
                    "a no-break or invisible space. Type a plain one"
                }
                _ => message,
            };
            slips.push((
                error.line().max(1),
                format!("not JSON at column {column}: {cause}"),
            ));
        }
        return (None, slips);
    }
}
