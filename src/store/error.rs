//! What stops a store.

use std::fmt;

use super::disk::FileName;
use super::format::FORMAT_VERSION;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreError {
    /// Something that was synced cannot be read back.
    Damaged {
        file: FileName,
        offset: u64,
        problem: String,
    },
    NewerFormat {
        version: u32,
    },
    /// A write or a sync failed. What it covered was never confirmed.
    Disk(String),
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged {
                file,
                offset,
                problem,
            } => {
                write!(f, "{file} is damaged at offset {offset}: {problem}")
            }
            Self::NewerFormat { version } => write!(
                f,
                "the data folder has format version {version}, and this Warren reads only up to \
                 version {FORMAT_VERSION}: use a newer Warren"
            ),
            Self::Disk(message) => write!(f, "the disk failed: {message}"),
        }
    }
}

impl std::error::Error for StoreError {}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self::Disk(error.to_string())
    }
}
