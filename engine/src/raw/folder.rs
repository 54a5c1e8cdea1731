//! The data folder: a lock, and a numbered folder for each namespace.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dwellbench_proto::Pipeline;

use super::storage::{self, Disk, UNFINISHED, cannot};
use super::{Log, Origin};
use crate::Error;

const LOCK: &str = "dwellbench.lock";
/// A namespace's own name is only in its manifest, so no name is ever taken for a path.
const NAMESPACE: &str = "namespace-";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// No file changes, and other readers may have the folder too.
    Read,
    Write,
}

impl Access {
    pub(super) fn check(self) -> io::Result<()> {
        if self == Self::Write { Ok(()) } else { Err(io::ErrorKind::ReadOnlyFilesystem.into()) }
    }
}

#[derive(Debug)]
pub(crate) struct Folder {
    access: Access,
    path: PathBuf,
    lock: Arc<File>,
    next_number: AtomicU64,
}

impl Folder {
    /// Whether an engine has ever opened it.
    pub fn exists(path: &Path) -> bool {
        path.join(LOCK).exists()
    }

    /// Locks a folder, which is made if it is new, and opens the logs in it.
    pub fn open(path: &Path, access: Access) -> Result<(Self, Vec<Log>), Error> {
        let failed = || cannot("open the data folder", path.to_owned());
        let lock = match access {
            Access::Read => File::open(path.join(LOCK)),
            Access::Write => fs::create_dir_all(path).and_then(|()| File::create(path.join(LOCK))),
        };
        let lock = lock.map_err(failed())?;
        let locked = if access == Access::Read { lock.try_lock_shared() } else { lock.try_lock() };
        locked.map_err(|error| match error {
            TryLockError::WouldBlock => Error::FolderInUse(path.to_owned()),
            TryLockError::Error(cause) => failed()(cause),
        })?;
        let folder = Self {
            access,
            path: path.to_owned(),
            lock: Arc::new(lock),
            next_number: AtomicU64::new(1),
        };
        let mut logs = Vec::new();
        for entry in fs::read_dir(path).map_err(failed())? {
            let found = entry.map_err(failed())?.path();
            let stem = found.file_stem().and_then(|stem| stem.to_str()?.strip_prefix(NAMESPACE));
            let Some(number) = stem.and_then(|digits| digits.parse::<u32>().ok()) else { continue };
            folder.next_number.fetch_max(u64::from(number) + 1, Ordering::Relaxed);
            match found.extension() {
                None => logs.push(Log::open(Arc::new(folder.disk(found)))?),
                Some(ending) if ending == UNFINISHED && access == Access::Write => {
                    fs::remove_dir_all(&found).map_err(cannot("remove", found.clone()))?;
                }
                Some(_) => {}
            }
        }
        Ok((folder, logs))
    }

    /// A new, empty log. After a crash it is there whole or not at all.
    pub fn create(&self, origin: &Origin, pipeline: &Pipeline) -> Result<Log, Error> {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let path = self.path.join(format!("{NAMESPACE}{number}"));
        let unfinished = path.with_extension(UNFINISHED);
        self.access
            .check()
            .and_then(|()| fs::create_dir(&unfinished))
            .map_err(cannot("create", unfinished.clone()))?;
        Log::prepare(&self.disk(unfinished.clone()), origin, pipeline)
            .and_then(|()| {
                storage::rename(&unfinished, &path).map_err(cannot("create", path.clone()))
            })
            .inspect_err(|_| drop(fs::remove_dir_all(&unfinished)))?;
        Log::open(Arc::new(self.disk(path)))
    }

    fn disk(&self, folder: PathBuf) -> Disk {
        Disk { folder, _lock: Arc::clone(&self.lock), access: self.access }
    }
}
