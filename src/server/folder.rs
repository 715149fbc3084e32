//! The data folder on a real disk.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::num::NonZeroU64;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, bail};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

use super::page_cache::{PageCache, drop_pages, thread_time};
use crate::store::{Disk, FileName, Limits, Step};

const MAX_OPEN_FILES: usize = 32;
/// A read or write this large is part of filling or draining in bulk.
const BULK_BYTES: usize = 320 << 10;

/// Clones share the lock on the folder, and its open files.
#[derive(Clone, Debug)]
pub struct Folder(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    path: PathBuf,
    /// Locked for as long as it is open.
    directory: File,
    files: Mutex<BTreeMap<FileName, Arc<File>>>,
    /// Descriptors held back, so that clients cannot take the last one from the store.
    spare_descriptors: Mutex<Vec<File>>,
    cache: Mutex<PageCache>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Folder {
    /// Makes the folder if need be, readable by its owner only, and locks it.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let context = || format!("cannot use {} as the data folder", path.display());
        let missing = path
            .ancestors()
            .take_while(|path| !path.as_os_str().is_empty() && !path.exists())
            .count();
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .with_context(context)?;
        // A power cut must not take the folder itself.
        for parent in path
            .canonicalize()
            .with_context(context)?
            .ancestors()
            .skip(1)
            .take(missing)
        {
            File::open(parent)
                .and_then(|parent| parent.sync_all())
                .with_context(context)?;
        }
        let directory = File::open(path).with_context(context)?;
        if fs::read_dir(path).with_context(context)?.next().is_none() {
            // A mounted volume may belong to somebody else. Its files are private in any case.
            directory
                .set_permissions(Permissions::from_mode(0o700))
                .ok();
        }
        match directory.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(
                "another Warren is already using the data folder {}",
                path.display()
            ),
            outcome => outcome.with_context(context)?,
        }
        let spares = (0..MAX_OPEN_FILES + 4)
            .map(|_| directory.try_clone())
            .collect::<Result<_, _>>()
            .with_context(context)?;
        Ok(Self(Arc::new(Inner {
            path: path.into(),
            directory,
            files: Mutex::default(),
            spare_descriptors: Mutex::new(spares),
            cache: Mutex::default(),
        })))
    }

    pub(super) fn free_bytes(&self) -> io::Result<u64> {
        let status = rustix::fs::fstatvfs(&self.0.directory)?;
        Ok(status.f_bavail.saturating_mul(status.f_frsize))
    }

    fn path(&self, name: FileName) -> PathBuf {
        self.0.path.join(name.to_string())
    }

    fn file(&self, name: FileName, create: bool) -> io::Result<Arc<File>> {
        if let Some(file) = locked(&self.0.files).get(&name).filter(|_| !create) {
            return Ok(file.clone());
        }
        let mut options = OpenOptions::new();
        options
            .read(true)
            .write(true)
            .create(create)
            .truncate(create)
            .mode(0o600);
        let file = loop {
            match options.open(self.path(name)) {
                Err(error) if is_out_of_descriptors(&error) && self.give_up_descriptor() => {}
                outcome => break Arc::new(outcome?),
            }
        };
        let mut files = locked(&self.0.files);
        if files.len() >= MAX_OPEN_FILES {
            files.pop_first();
        }
        files.insert(name, file.clone());
        Ok(file)
    }

    fn give_up_descriptor(&self) -> bool {
        locked(&self.0.spare_descriptors).pop().is_some()
            || locked(&self.0.files).pop_first().is_some()
    }

    /// Takes back the descriptors that the store has closed, before clients can have them.
    pub(super) fn reserve_descriptors(&self) {
        let wanted = (MAX_OPEN_FILES + 4).saturating_sub(locked(&self.0.files).len());
        let mut spares = locked(&self.0.spare_descriptors);
        spares.truncate(wanted);
        let missing = wanted - spares.len();
        spares.extend((0..missing).map_while(|_| self.0.directory.try_clone().ok()));
    }

    fn forget(&self, name: FileName) {
        locked(&self.0.files).remove(&name);
        locked(&self.0.cache).forget(name);
    }

    fn remove(&self, name: FileName) -> io::Result<()> {
        self.forget(name);
        match fs::remove_file(self.path(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    fn write(&self, name: FileName, offset: u64, bytes: &[u8], streamed: bool) -> io::Result<()> {
        let file = self.file(name, false)?;
        if matches!(name, FileName::Segment(_)) && offset == 0 && bytes.len() >= BULK_BYTES {
            // Syncs are quicker when the file need not grow. If there is no room, the write says so.
            fallocate(
                &*file,
                FallocateFlags::empty(),
                0,
                Limits::server().segment_bytes.into(),
            )
            .ok();
        }
        if !streamed {
            locked(&self.0.cache).forget(name);
            return file.write_all_at(bytes, offset);
        }
        let start = thread_time();
        file.write_all_at(bytes, offset)?;
        locked(&self.0.cache).note_streamed(name, bytes.len(), thread_time() - start);
        Ok(())
    }

    fn sync(&self, name: FileName) -> io::Result<()> {
        let file = self.file(name, false)?;
        file.sync_data()?;
        if locked(&self.0.cache).is_passed_by(name) {
            drop_pages(&file, None);
        }
        Ok(())
    }

    fn reserve(&self, bytes: u64) -> io::Result<()> {
        // The space is taken while the length stays 0, so that a backup need not copy it.
        #[cfg(target_os = "linux")]
        let flags = FallocateFlags::KEEP_SIZE;
        #[cfg(not(target_os = "linux"))]
        let flags = FallocateFlags::empty();
        let file = self.file(FileName::Reserve, true)?;
        match fallocate(&*file, flags, 0, bytes) {
            Err(Errno::OPNOTSUPP) => file.write_all_at(&vec![0; bytes as usize], 0),
            outcome => Ok(outcome?),
        }
    }
}

pub(super) fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::MFILE | Errno::NFILE)
    )
}

impl Disk for Folder {
    fn list(&mut self) -> io::Result<Vec<(FileName, u64)>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.0.path)? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_str().and_then(FileName::parse) {
                files.push((name, entry.metadata()?.len()));
            }
        }
        Ok(files)
    }

    fn read(&mut self, name: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let file = self.file(name, false)?;
        if offset > 0 && buffer.len() >= BULK_BYTES && locked(&self.0.cache).is_passed_by(name) {
            drop_pages(&file, NonZeroU64::new(offset));
        }
        file.read_exact_at(buffer, offset)
    }

    fn apply(&mut self, step: &Step) -> io::Result<()> {
        match *step {
            Step::Create(name) => self.file(name, true).map(drop),
            Step::Write {
                file,
                offset,
                ref bytes,
                streamed,
            } => self.write(file, offset, bytes, streamed),
            Step::Reserve { bytes } => self
                .reserve(bytes)
                .or_else(|error| self.remove(FileName::Reserve).and(Err(error))),
            Step::Rename { from, to } => {
                self.forget(from);
                self.forget(to);
                fs::rename(self.path(from), self.path(to))
            }
            Step::Remove(name) => self.remove(name),
            Step::Sync(name) => self.sync(name),
            Step::SyncFolder => self.0.directory.sync_all(),
        }
    }
}
