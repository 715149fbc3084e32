//! RabbitMQ's definitions files: the one reader, the one writer, and the way to and from scenarios.
//!
//! `docs/definitions.md` says what is read.

mod item;
pub mod json;
mod read;
mod scenario;
#[cfg(test)]
mod tests;
mod write;

use std::fmt;

#[cfg(not(target_arch = "wasm32"))]
pub(crate) use self::{item::Item, read::hashed_user, write::RABBITMQ_VERSION};
pub use read::read;
pub use scenario::{LEFT_OUT, from_scenario, to_scenario};
pub use write::write;

use crate::engine::Definitions;

/// The longest file that is read, in bytes.
pub const MAX_BYTES: usize = 32 << 20;
/// Values in a file. A real export reaches [`MAX_BYTES`] first.
const MAX_VALUES: usize = 3_000_000;
/// Entries in all of a file's lists together.
const MAX_ENTRIES: usize = 400_000;
/// Findings of each severity that a report keeps. One more counts the rest.
const MAX_FINDINGS: usize = 1000;
/// Findings of each kind that a message spells out.
const MAX_LISTED: usize = 100;

/// Whether `text` is meant as a definitions file: no scenario starts like JSON.
pub fn looks_like(text: &str) -> bool {
    let mut lines = text
        .trim_start_matches('\u{feff}')
        .split(['\n', '\r'])
        .map(str::trim_start);
    // What is pasted from a page may come under a comment or in a Markdown fence.
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(['/', '*', '#', '`']));
    first.is_some_and(|line| line.starts_with(['{', '[']))
}

/// Where a file is going.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target<'a> {
    /// What the broker already has. The file may refer to it, and must not contradict it.
    pub existing: Option<&'a Definitions>,
    /// Puts everything in this vhost, which must exist, and imports no vhosts, users or permissions.
    pub vhost: Option<&'a str>,
    /// Leaves the password of a user who already exists as it is.
    pub keep_passwords: bool,
    /// Random bytes, from which passwords that the file gives in the clear are salted.
    pub salt: [u8; 4],
}

/// What was made of a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// All that can be imported. Each part has been checked, against the rest and the target.
    pub definitions: Definitions,
    pub findings: Vec<Finding>,
}

/// Something in a file that is not imported as written. It never holds a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub severity: Severity,
    /// Such as `queue jobs` or `line 87`.
    pub subject: String,
    pub reason: String,
    /// Whether it concerns a user, and so must stay out of anything that is shared.
    pub personal: bool,
}

/// What a [`Finding`] means for an import.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The file is not a definitions file as it stands. No import accepts it.
    Unreadable,
    /// An import accepts the file only if told to skip what it cannot make.
    LeftOut,
    /// Without effect, here and in RabbitMQ or on a single node.
    Ignored,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.subject, self.reason)
    }
}

/// Why nothing was imported. It displays one cause a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refused {
    pub causes: Vec<Finding>,
    /// Whether skipping would let the rest load.
    pub can_skip: bool,
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("nothing was imported:")?;
        listed(self.causes.iter())
            .iter()
            .try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl std::error::Error for Refused {}

impl Report {
    /// All or nothing: the report itself if its definitions may be imported. Whoever imports them
    /// shows the findings that remain.
    pub fn accept(self, skip_unsupported: bool) -> Result<Self, Refused> {
        let has = |severity| {
            self.findings
                .iter()
                .any(|finding| finding.severity == severity)
        };
        let can_skip = !has(Severity::Unreadable);
        if can_skip && (skip_unsupported || !has(Severity::LeftOut)) {
            return Ok(self);
        }
        let causes = self
            .findings
            .into_iter()
            .filter(|finding| finding.severity != Severity::Ignored);
        Err(Refused {
            causes: causes.collect(),
            can_skip,
        })
    }
}

/// A line for each of the first findings, and one that counts the rest.
fn listed<'a>(mut findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let mut lines: Vec<_> = findings
        .by_ref()
        .take(MAX_LISTED)
        .map(Finding::to_string)
        .collect();
    lines.extend(
        Some(findings.count())
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more")),
    );
    lines
}
