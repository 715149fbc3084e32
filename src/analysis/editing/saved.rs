//! The form in which a browser keeps a piece of work.

const FORMAT: &str = "warren-work 1 ";
const TITLE_CHARS: usize = 60;

/// A scenario's text and when it last changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saved {
    /// Milliseconds since 1970.
    pub changed_ms: u64,
    pub text: String,
}

impl Saved {
    /// The text to store, which starts with its format version.
    pub fn encode(&self) -> String {
        format!("{FORMAT}{}\n{}", self.changed_ms, self.text)
    }

    /// `None` for anything but this version's format.
    pub fn decode(stored: &str) -> Option<Self> {
        let (changed_ms, text) = stored.strip_prefix(FORMAT)?.split_once('\n')?;
        Some(Self {
            changed_ms: changed_ms.parse().ok()?,
            text: text.to_owned(),
        })
    }

    /// What to call it in a list: the start of its first line.
    pub fn title(&self) -> String {
        let mut lines = self
            .text
            .lines()
            .map(|line| line.trim_start_matches(['/', ' ', '\t']));
        lines
            .find(|line| !line.is_empty())
            .unwrap_or("Empty")
            .chars()
            .take(TITLE_CHARS)
            .collect()
    }
}
