//! The work that the store asks of a disk.

use std::fmt;
use std::io;
use std::sync::Arc;

use super::StoreError;

/// A file in the data folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FileName {
    Checkpoint,
    NextCheckpoint,
    /// Holds back space, and is deleted when the disk fills.
    Reserve,
    Segment(u32),
    /// Transient messages that did not fit in memory.
    Spill(u32),
}

impl FileName {
    /// `None` for a file that is not the store's.
    pub fn parse(name: &str) -> Option<Self> {
        let number = name
            .trim_matches(|c: char| !c.is_ascii_digit())
            .parse()
            .unwrap_or(0);
        let files = [
            Self::Checkpoint,
            Self::NextCheckpoint,
            Self::Reserve,
            Self::Segment(number),
            Self::Spill(number),
        ];
        files.into_iter().find(|file| file.to_string() == name)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Checkpoint => f.write_str("checkpoint"),
            Self::NextCheckpoint => f.write_str("checkpoint.next"),
            Self::Reserve => f.write_str("reserve"),
            Self::Segment(number) => write!(f, "segment-{number:010}.log"),
            Self::Spill(number) => write!(f, "spill-{number:010}.tmp"),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    /// Makes an empty file, in place of any of that name.
    Create(FileName),
    Write {
        file: FileName,
        offset: u64,
        bytes: Arc<Vec<u8>>,
        /// It will be read once, in order and not soon, so a cache gains little by keeping it.
        streamed: bool,
    },
    /// Makes [`FileName::Reserve`] take up this much space, or leaves none if it cannot.
    Reserve {
        bytes: u64,
    },
    Rename {
        from: FileName,
        to: FileName,
    },
    /// Succeeds if the file is already gone.
    Remove(FileName),
    Sync(FileName),
    SyncFolder,
}

/// One stretch of a file, and where in the request's buffer it goes.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub file: FileName,
    pub offset: u64,
    pub len: usize,
    pub at: usize,
}

/// Requests may be done in any order, and at the same time.
#[derive(Clone, Debug)]
pub enum DiskRequest {
    /// Steps to take in order, stopping at the first that fails. Only a durable change syncs.
    Change { durable: bool, steps: Vec<Step> },
    Read {
        id: u64,
        extents: Vec<Extent>,
        buffer: Vec<u8>,
    },
}

#[derive(Clone, Debug)]
pub enum DiskCompletion {
    Change {
        durable: bool,
        failure: Option<FailedStep>,
    },
    Read {
        id: u64,
        buffer: Vec<u8>,
        failure: Option<StoreError>,
    },
}

#[derive(Clone, Debug)]
pub struct FailedStep {
    pub index: usize,
    pub kind: io::ErrorKind,
    pub message: String,
}

/// A data folder, real or simulated.
pub trait Disk {
    /// The store's files, with their lengths.
    fn list(&mut self) -> io::Result<Vec<(FileName, u64)>>;

    /// Fills the whole buffer, or fails.
    fn read(&mut self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    fn apply(&mut self, step: &Step) -> io::Result<()>;

    fn perform(&mut self, request: DiskRequest) -> DiskCompletion {
        match request {
            DiskRequest::Change { durable, steps } => {
                let failure = steps.iter().enumerate().find_map(|(index, step)| {
                    let error = self.apply(step).err()?;
                    Some(FailedStep {
                        index,
                        kind: error.kind(),
                        message: error.to_string(),
                    })
                });
                DiskCompletion::Change { durable, failure }
            }
            DiskRequest::Read {
                id,
                extents,
                mut buffer,
            } => {
                let failure = extents.iter().find_map(
                    |&Extent {
                         file,
                         offset,
                         len,
                         at,
                     }| {
                        let error = self.read(file, offset, &mut buffer[at..at + len]).err()?;
                        Some(StoreError::Damaged {
                            file,
                            offset,
                            problem: error.to_string(),
                        })
                    },
                );
                DiskCompletion::Read {
                    id,
                    buffer,
                    failure,
                }
            }
        }
    }
}
