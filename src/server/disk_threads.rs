//! Disk work, off the broker's thread. What may sync has a thread to itself, so reads never wait
//! behind a sync.

use std::io;
use std::sync::mpsc;
use std::thread::JoinHandle;

use super::politeness::Politeness;
use super::{Folder, Handle, Input};
use crate::store::{Disk, DiskRequest, Step};

struct Worker {
    /// Each with whether the broker will poll for its end.
    requests: mpsc::Sender<(DiskRequest, bool)>,
    thread: JoinHandle<()>,
}

impl Worker {
    fn start(name: &str, mut folder: Folder, broker: Handle) -> io::Result<Self> {
        let (requests, inbox) = mpsc::channel();
        let work = move || {
            let mut politeness = Politeness::default();
            for (request, is_polled) in inbox {
                politeness.set(is_polled);
                broker.send(Input::Disk(folder.perform(request)));
            }
        };
        Ok(Self {
            requests,
            thread: std::thread::Builder::new().name(name.into()).spawn(work)?,
        })
    }
}

/// The most that a sync may cover to count as brief.
const BRIEF_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DiskLoad {
    None,
    /// A sync of a little, for which a client is probably waiting.
    BriefSync,
    Other,
}

fn is_brief_sync(request: &DiskRequest) -> bool {
    let DiskRequest::Change { steps, .. } = request else {
        return false;
    };
    matches!(&steps[..], [Step::Write { bytes, .. }, Step::Sync(_)] if bytes.len() <= BRIEF_BYTES)
}

pub(super) struct DiskThreads {
    durable: Worker,
    other: Worker,
    in_flight: usize,
    load: DiskLoad,
    is_polite: bool,
}

impl DiskThreads {
    pub fn start(folder: &Folder, broker: &Handle) -> io::Result<Self> {
        Ok(Self {
            durable: Worker::start("log", folder.clone(), broker.clone())?,
            other: Worker::start("reads", folder.clone(), broker.clone())?,
            in_flight: 0,
            load: DiskLoad::None,
            is_polite: false,
        })
    }

    pub fn load(&self) -> DiskLoad {
        self.load
    }

    pub fn note_done(&mut self) {
        self.in_flight -= 1;
        if self.in_flight == 0 {
            self.load = DiskLoad::None;
        }
    }

    pub fn submit(&mut self, request: DiskRequest, polls_for_syncs: bool) {
        self.in_flight += 1;
        self.load = match self.in_flight == 1 && is_brief_sync(&request) {
            true => DiskLoad::BriefSync,
            false => DiskLoad::Other,
        };
        let durable = matches!(request, DiskRequest::Change { durable: true, .. });
        let worker = if durable { &self.durable } else { &self.other };
        let is_polled = polls_for_syncs && self.load == DiskLoad::BriefSync;
        worker
            .requests
            .send((request, is_polled))
            .expect("a disk thread runs until it is told to finish");
        // A polite thread does not start by itself, and the sync should go before any other output.
        if durable && (std::mem::replace(&mut self.is_polite, is_polled) || is_polled) {
            std::thread::yield_now();
        }
    }

    /// Returns once they have let go of the folder.
    pub fn finish(self) {
        for Worker { requests, thread } in [self.durable, self.other] {
            drop(requests);
            thread.join().expect("disk work does not panic");
        }
    }
}
