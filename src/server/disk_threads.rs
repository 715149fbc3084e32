//! Disk work, off the broker's thread. What may sync has a thread to itself, so reads never wait
//! behind a sync.

use std::io;
use std::sync::mpsc;
use std::thread::JoinHandle;

use super::{Folder, Handle, Input};
use crate::store::{Disk, DiskRequest};

struct Worker {
    requests: mpsc::Sender<DiskRequest>,
    thread: JoinHandle<()>,
}

impl Worker {
    fn start(name: &str, mut folder: Folder, broker: Handle) -> io::Result<Self> {
        let (requests, inbox) = mpsc::channel();
        let work = move || {
            inbox
                .into_iter()
                .for_each(|request| broker.send(Input::Disk(folder.perform(request))))
        };
        Ok(Self {
            requests,
            thread: std::thread::Builder::new().name(name.into()).spawn(work)?,
        })
    }
}

pub(super) struct DiskThreads {
    durable: Worker,
    other: Worker,
}

impl DiskThreads {
    pub fn start(folder: &Folder, broker: &Handle) -> io::Result<Self> {
        Ok(Self {
            durable: Worker::start("log", folder.clone(), broker.clone())?,
            other: Worker::start("reads", folder.clone(), broker.clone())?,
        })
    }

    pub fn submit(&self, request: DiskRequest) {
        let durable = matches!(request, DiskRequest::Change { durable: true, .. });
        let worker = if durable { &self.durable } else { &self.other };
        worker
            .requests
            .send(request)
            .expect("a disk thread runs until it is told to finish");
    }

    /// Returns once they have let go of the folder.
    pub fn finish(self) {
        for Worker { requests, thread } in [self.durable, self.other] {
            drop(requests);
            thread.join().expect("disk work does not panic");
        }
    }
}
