//! A disk in memory that can lose, tear and reorder whatever was not synced.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::sync::Arc;

use super::disk::{Disk, DiskCompletion, DiskRequest, FileName, Step};

const CHUNK: usize = 4096;

/// Clones share the chunks that neither has changed.
#[derive(Clone, Debug, Default)]
struct Contents {
    chunks: Vec<Rc<[u8; CHUNK]>>,
    len: usize,
}

impl Contents {
    fn write(&mut self, mut offset: usize, mut bytes: &[u8]) {
        self.len = self.len.max(offset + bytes.len());
        self.chunks
            .resize_with(self.len.div_ceil(CHUNK), || Rc::new([0; CHUNK]));
        while !bytes.is_empty() {
            let target = &mut Rc::make_mut(&mut self.chunks[offset / CHUNK])[offset % CHUNK..];
            let count = target.len().min(bytes.len());
            target[..count].copy_from_slice(&bytes[..count]);
            (offset, bytes) = (offset + count, &bytes[count..]);
        }
    }

    fn read(&self, mut offset: usize, mut buffer: &mut [u8]) {
        while !buffer.is_empty() {
            let source = &self.chunks[offset / CHUNK][offset % CHUNK..];
            let count = source.len().min(buffer.len());
            buffer[..count].copy_from_slice(&source[..count]);
            (offset, buffer) = (offset + count, &mut buffer[count..]);
        }
    }
}

#[derive(Clone, Debug, Default)]
struct File {
    current: Contents,
    synced: Contents,
    unsynced: Vec<(usize, Arc<Vec<u8>>)>,
    /// A failed sync has left something in `current` that no later sync will write.
    forgetful: bool,
    reserved: u64,
}

/// A change of the folder: a name that goes, and a name that comes to mean a file.
type Relink = (Option<FileName>, Option<(FileName, u64)>);

#[derive(Clone, Debug, Default)]
pub struct SimDisk {
    /// Writes past this many bytes in all find the disk full.
    pub capacity: Option<u64>,
    /// Syncs fail. As on Linux, what they were to write can still be read, and is never written.
    pub fail_syncs: bool,
    files: BTreeMap<u64, File>,
    next_file: u64,
    names: BTreeMap<FileName, u64>,
    synced_names: BTreeMap<FileName, u64>,
    unsynced_names: Vec<Relink>,
}

fn relink(names: &mut BTreeMap<FileName, u64>, (old, new): Relink) {
    names.retain(|name, file| Some(*name) != old && new.is_none_or(|(_, moved)| moved != *file));
    names.extend(new);
}

impl SimDisk {
    /// As [`Disk::perform`], for callers that have no other use for the trait.
    pub fn perform(&mut self, request: DiskRequest) -> DiskCompletion {
        Disk::perform(self, request)
    }

    pub fn used_bytes(&self) -> u64 {
        let files = self.names.values().map(|id| &self.files[id]);
        files
            .map(|file| file.current.len as u64 + file.reserved)
            .sum()
    }

    /// A power cut in which nothing unsynced reached the disk.
    pub fn lose_unsynced(&mut self) {
        self.cut(|_| 0);
    }

    /// A power cut in which any part of what was unsynced may have reached the disk.
    pub fn power_cut(&mut self, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        self.cut(|below| random.u32(..below as u32) as usize);
    }

    fn cut(&mut self, mut choose: impl FnMut(usize) -> usize) {
        for change in std::mem::take(&mut self.unsynced_names) {
            if choose(2) == 1 {
                relink(&mut self.synced_names, change);
            }
        }
        self.names = self.synced_names.clone();
        self.forget_unnamed();
        for file in self.files.values_mut() {
            for (offset, bytes) in std::mem::take(&mut file.unsynced) {
                let (start, end) = match choose(5) {
                    0 => continue,
                    1 => (0, choose(bytes.len() + 1)),
                    2 => (choose(bytes.len() + 1), bytes.len()),
                    _ => (0, bytes.len()),
                };
                file.synced.write(offset + start, &bytes[start..end]);
            }
            file.current = file.synced.clone();
        }
    }

    fn forget_unnamed(&mut self) {
        let renamed = self
            .unsynced_names
            .iter()
            .filter_map(|(_, new)| new.as_ref().map(|new| &new.1));
        let mut named: Vec<u64> = self.synced_names.values().chain(renamed).copied().collect();
        named.sort_unstable();
        self.files.retain(|id, _| named.binary_search(id).is_ok());
    }

    fn id(&self, name: FileName) -> io::Result<u64> {
        self.names
            .get(&name)
            .copied()
            .ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn file(&mut self, name: FileName) -> io::Result<&mut File> {
        let id = self.id(name)?;
        Ok(self.files.get_mut(&id).expect("a named file is kept"))
    }

    fn change_names(&mut self, change: Relink) {
        relink(&mut self.names, change);
        let name = change.0.or(change.1.map(|(name, _)| name));
        if matches!(name, Some(FileName::Spill(_))) {
            // The folder is never synced for these, and whether they survive makes no difference.
            relink(&mut self.synced_names, change);
            self.forget_unnamed();
        } else {
            self.unsynced_names.push(change);
        }
    }

    fn create(&mut self, name: FileName, reserved: u64) {
        self.next_file += 1;
        self.files.insert(
            self.next_file,
            File {
                reserved,
                ..File::default()
            },
        );
        self.change_names((None, Some((name, self.next_file))));
    }

    fn make_room(&self, bytes: u64) -> io::Result<()> {
        let full = bytes > 0
            && self
                .capacity
                .is_some_and(|most| self.used_bytes() + bytes > most);
        if full {
            Err(ErrorKind::StorageFull.into())
        } else {
            Ok(())
        }
    }
}

impl Disk for SimDisk {
    fn list(&mut self) -> io::Result<Vec<(FileName, u64)>> {
        Ok(self
            .names
            .iter()
            .map(|(&name, id)| (name, self.files[id].current.len as u64))
            .collect())
    }

    fn read(&mut self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let contents = &self.file(file)?.current;
        if offset as usize + buffer.len() > contents.len {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        contents.read(offset as usize, buffer);
        Ok(())
    }

    fn apply(&mut self, step: &Step) -> io::Result<()> {
        match *step {
            Step::Create(name) => self.create(name, 0),
            Step::Reserve { bytes } => {
                self.change_names((Some(FileName::Reserve), None));
                self.make_room(bytes.max(1))?;
                self.create(FileName::Reserve, bytes);
            }
            Step::Write {
                file: name,
                offset,
                ref bytes,
                ..
            } => {
                let len = self.file(name)?.current.len as u64;
                self.make_room((offset + bytes.len() as u64).saturating_sub(len))?;
                let file = self.file(name)?;
                file.current.write(offset as usize, bytes);
                if !matches!(name, FileName::Spill(_)) {
                    file.unsynced.push((offset as usize, bytes.clone()));
                }
            }
            Step::Rename { from, to } => {
                self.change_names((Some(from), Some((to, self.id(from)?))))
            }
            Step::Remove(name) => self.change_names((Some(name), None)),
            Step::Sync(name) => {
                let fail = self.fail_syncs;
                let file = self.file(name)?;
                let unsynced = std::mem::take(&mut file.unsynced);
                if fail {
                    file.forgetful = true;
                    return Err(io::Error::other("the sync failed"));
                }
                if file.forgetful {
                    for (offset, bytes) in unsynced {
                        file.synced.write(offset, &bytes);
                    }
                } else if !unsynced.is_empty() {
                    file.synced = file.current.clone();
                }
            }
            Step::SyncFolder => {
                self.unsynced_names.clear();
                self.synced_names = self.names.clone();
                self.forget_unnamed();
            }
        }
        Ok(())
    }
}
