//! What is wrong with a scenario's text, and where.

use std::fmt;
use std::ops::Range;

/// One mistake in a scenario's text. It displays as `LINE:COLUMN: message. Suggestion`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    /// The bytes of the text to mark. Empty where something is missing.
    pub span: Range<usize>,
    pub message: String,
    /// A sentence on what to write instead.
    pub suggestion: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            line,
            column,
            message,
            suggestion,
            ..
        } = self;
        write!(f, "{line}:{column}: {message}. {suggestion}")
    }
}

impl std::error::Error for Mistake {}

/// A mistake within one line, before it is placed in the text.
#[derive(Debug)]
pub(super) struct Slip {
    pub span: Range<usize>,
    pub message: String,
    pub suggestion: String,
}

pub(super) type Parsed<T> = Result<T, Slip>;

impl Slip {
    pub fn new(
        span: &Range<usize>,
        message: impl Into<String>,
        suggestion: impl Into<String>,
    ) -> Self {
        Self {
            span: span.clone(),
            message: message.into(),
            suggestion: suggestion.into(),
        }
    }

    /// `offset` is where `text`, the line, starts in the scenario.
    pub fn place(self, line: usize, offset: usize, text: &str) -> Mistake {
        Mistake {
            line,
            column: text[..self.span.start].chars().count() + 1,
            span: offset + self.span.start..offset + self.span.end,
            message: self.message,
            suggestion: self.suggestion,
        }
    }
}

/// The candidate that `word` is most likely a slip for, if any is near.
pub(crate) fn closest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let word = word.to_lowercase();
    let slips = ((word.chars().count() + 1) / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= 4 * slips)
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= slips)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// "Did you mean ...?" if a candidate is near, else `otherwise`.
pub(super) fn suggest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
    otherwise: &str,
) -> String {
    closest(word, candidates).map_or_else(
        || otherwise.to_owned(),
        |near| format!("Did you mean `{near}`?"),
    )
}

/// `text` in backticks, cut short if it is long.
pub(super) fn cite(text: &str) -> String {
    let shown: String = text
        .chars()
        .take(40)
        .map(|c| if c.is_control() { '\u{fffd}' } else { c })
        .collect();
    let more = if text.chars().nth(40).is_some() {
        "…"
    } else {
        ""
    };
    format!("`{shown}{more}`")
}
