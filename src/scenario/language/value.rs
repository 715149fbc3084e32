//! The values of arguments, headers and properties.

use super::limits;

/// What follows `=`. A bare word takes the first type it can be read as; quoted, it is text.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub enum Value {
    Void,
    Bool(bool),
    Integer(i64),
    /// Milliseconds. The broker sees an integer.
    Duration(u64),
    Float(f64),
    Text(String),
    List(Vec<Value>),
    Table(Table),
}

/// Names and values, in the order written. No name appears twice.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Table(pub Vec<(String, Value)>);

impl Table {
    /// The value of `name`, if it has one.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value)
    }

    /// Replaces the value of `name`, or adds it at the end.
    pub fn set(&mut self, name: &str, value: Value) {
        match self.0.iter_mut().find(|(key, _)| key == name) {
            Some(entry) => entry.1 = value,
            None => self.0.push((name.to_owned(), value)),
        }
    }
}

impl Value {
    /// Reads an unquoted word. A number counts only in its usual spelling, so `007` stays text.
    pub(super) fn from_word(word: &str) -> Self {
        let is = |keyword: &str| word.eq_ignore_ascii_case(keyword);
        if is("void") {
            Self::Void
        } else if is("true") || is("false") {
            Self::Bool(is("true"))
        } else if let Some(integer) = word.parse::<i64>().ok().filter(|n| n.to_string() == word) {
            Self::Integer(integer)
        } else if let Some(ms) = parse_duration(word) {
            Self::Duration(ms)
        } else if let Some(float) = decimal(word) {
            Self::Float(float)
        } else {
            Self::Text(word.to_owned())
        }
    }

    /// The text, if this is text.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// An integer, or a duration's milliseconds.
    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Self::Integer(integer) => Some(*integer),
            Self::Duration(ms) => i64::try_from(*ms).ok(),
            _ => None,
        }
    }
}

fn digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Up to 15 digits, both sides of the division are exact, so its result is the nearest `f64`.
/// That spares the page a general parser.
fn decimal(word: &str) -> Option<f64> {
    let (whole, fraction) = word.strip_prefix('-').unwrap_or(word).split_once('.')?;
    if !digits(whole) || !digits(fraction) || whole.len() + fraction.len() > 15 {
        return None;
    }
    let scaled: i64 = word.replace('.', "").parse().ok()?;
    Some(scaled as f64 / 10u64.pow(fraction.len() as u32) as f64)
}

pub(super) const UNITS: [(&str, u64); 5] = [
    ("d", 86_400_000),
    ("h", 3_600_000),
    ("m", 60_000),
    ("s", 1000),
    ("ms", 1),
];

/// The milliseconds in `250ms`, `1.5s`, `30m`, `2h` or `1d`.
pub(super) fn parse_duration(word: &str) -> Option<u64> {
    let (number, unit) = word.split_at(word.find(|c: char| c.is_ascii_alphabetic())?);
    let (_, unit_ms) = UNITS
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    if !digits(whole) || !digits(fraction) || fraction.len() > 6 {
        return None;
    }
    let scale = 10u64.pow(fraction.len() as u32);
    let part = fraction.parse::<u64>().ok()? * unit_ms;
    let ms = whole
        .parse::<u64>()
        .ok()?
        .checked_mul(*unit_ms)?
        .checked_add(part / scale)?;
    (part % scale == 0 && ms <= limits::TIME_MS).then_some(ms)
}
