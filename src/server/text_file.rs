//! Reading a file that a user names.

use std::io::Read;
use std::path::Path;

use anyhow::Context;

/// The text of a file of this kind, which is refused unread if it is longer than `most_bytes`.
pub fn read_at_most(path: &Path, most_bytes: usize, kind: &str) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(most_bytes as u64 + 1)
        .read_to_end(&mut bytes)?;
    anyhow::ensure!(
        bytes.len() <= most_bytes,
        "{kind} may be {} MiB long at most",
        most_bytes >> 20
    );
    String::from_utf8(bytes)
        .ok()
        .context("this is not UTF-8 text; save it as UTF-8")
}
