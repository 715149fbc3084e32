//! Standard output and standard error.

use std::io::{ErrorKind, Write};

use anyhow::Context;

use crate::scenario::narrate::printable;

/// A reader that has had enough, as `head` does, is no error.
pub fn print(text: impl AsRef<[u8]>) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// For lines that may hold a stranger's text.
pub fn print_lines(lines: impl IntoIterator<Item = String>) -> anyhow::Result<()> {
    print(String::from_iter(
        lines.into_iter().map(|line| printable(&line) + "\n"),
    ))
}

pub fn complain(error: &anyhow::Error) {
    for line in format!("warren: {error:#}").lines() {
        eprintln!("{}", printable(line));
    }
}
