//! The regular expressions of policies and permissions.

use std::rc::Rc;

use fancy_regex::{BytesMode, Regex, RegexBuilder};

use super::refusal::Refusal;

#[derive(Clone, Debug)]
pub(super) enum NamePattern {
    Everything,
    Regex(Rc<Regex>),
}

impl NamePattern {
    pub fn new(pattern: &str) -> Result<Self, Refusal> {
        if matches!(pattern, "" | ".*") {
            return Ok(Self::Everything);
        }
        let mut builder = RegexBuilder::new(pattern);
        // RabbitMQ matches bytes, so `\w` is ASCII there too.
        match builder
            .bytes_mode(BytesMode::Ascii)
            .backtrack_limit(100_000)
            .build()
        {
            Ok(regex) => Ok(Self::Regex(Rc::new(regex))),
            Err(error) => Err(Refusal::precondition(format!(
                "'{pattern}' is not a regular expression: {error}"
            ))),
        }
    }

    /// A match that takes too long counts as none, which for a permission is the safe answer.
    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Everything => true,
            Self::Regex(regex) => regex.is_match(name.as_bytes()).unwrap_or(false),
        }
    }
}
