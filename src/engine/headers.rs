//! What a headers binding means, header by header.

use serde::{Deserialize, Serialize};

use super::refusal::{Refusal, printed};
use crate::wire::{Table, Value};

/// How a headers binding judged a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeadersExplanation {
    /// One satisfied header is enough (`x-match` is `any`); otherwise all are needed.
    pub any: bool,
    pub checks: Vec<HeaderCheck>,
    pub matched: bool,
}

/// One of a binding's arguments, beside the message's header of that name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeaderCheck {
    pub name: String,
    /// `Void` asks only that the header be present.
    pub wanted: Value,
    pub found: Option<Value>,
    /// `None` for a name that starts with `x-`, which takes no part in the match.
    pub satisfied: Option<bool>,
}

/// A binding's `x-match`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mode {
    pub any: bool,
    with_x: bool,
}

impl Mode {
    pub fn of(arguments: &Table) -> Result<Self, Refusal> {
        let Some(value) = arguments.get("x-match") else {
            return Ok(Self::default());
        };
        let (any, with_x) = match value.as_str() {
            Some("all") => (false, false),
            Some("any") => (true, false),
            Some("all-with-x") => (false, true),
            Some("any-with-x") => (true, true),
            Some(other) => {
                return Err(Refusal::precondition(format!(
                    "Invalid x-match field value <<\"{other}\">>; \
                     expected all, any, all-with-x, or any-with-x"
                )));
            }
            None => {
                return Err(Refusal::precondition(format!(
                    "Invalid x-match field type {} (value {}); expected longstr",
                    value.type_name(),
                    printed(value)
                )));
            }
        };
        Ok(Self { any, with_x })
    }

    fn counts(self, name: &str) -> bool {
        name != "x-match" && (self.with_x || !name.starts_with("x-"))
    }

    pub fn conditions(self, arguments: &Table) -> impl Iterator<Item = (&str, &Value)> {
        arguments.iter().filter(move |(name, _)| self.counts(name))
    }

    pub fn matches(self, arguments: &Table, headers: &Table) -> bool {
        let mut conditions = self.conditions(arguments);
        let holds = |(name, wanted)| satisfies(wanted, headers.get(name));
        if self.any {
            conditions.any(holds)
        } else {
            conditions.all(holds)
        }
    }
}

fn satisfies(wanted: &Value, found: Option<&Value>) -> bool {
    found.is_some_and(|found| *wanted == Value::Void || same_value(wanted, found))
}

/// Equality that ignores the width of a number, and whether a string was sent as bytes.
pub(super) fn same_value(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Text(text), Value::Bytes(bytes)) | (Value::Bytes(bytes), Value::Text(text)) => {
            text == bytes
        }
        (Value::F32(narrow), Value::F64(wide)) | (Value::F64(wide), Value::F32(narrow)) => {
            f64::from(*narrow) == *wide
        }
        _ => {
            left == right
                || left
                    .as_integer()
                    .is_some_and(|n| right.as_integer() == Some(n))
        }
    }
}

/// Tries a binding's arguments on a message's headers.
pub fn explain(arguments: &Table, headers: &Table) -> HeadersExplanation {
    let mode = Mode::of(arguments).unwrap_or_default();
    let checks = arguments
        .iter()
        .filter(|(name, _)| *name != "x-match")
        .map(|(name, wanted)| {
            let found = headers.get(name);
            HeaderCheck {
                name: name.into(),
                wanted: wanted.clone(),
                found: found.cloned(),
                satisfied: mode.counts(name).then(|| satisfies(wanted, found)),
            }
        });
    HeadersExplanation {
        any: mode.any,
        checks: checks.collect(),
        matched: mode.matches(arguments, headers),
    }
}
