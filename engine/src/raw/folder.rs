//! The data folder: a lock, and a numbered folder for each namespace.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dwellbench_proto::Pipeline;

use super::Log;
use super::storage::{self, Disk, UNFINISHED, cannot};
use crate::Error;

const LOCK: &str = "dwellbench.lock";
/// A namespace's own name is only in its manifest, so no name is ever taken for a path.
const NAMESPACE: &str = "namespace-";

#[derive(Debug)]
pub(crate) struct Folder {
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
    pub fn open(path: &Path) -> Result<(Self, Vec<Log>), Error> {
        let failed = || cannot("open the data folder", path.to_owned());
        let lock = fs::create_dir_all(path)
            .and_then(|()| File::create(path.join(LOCK)))
            .map_err(failed())?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::FolderInUse(path.to_owned()),
            TryLockError::Error(cause) => failed()(cause),
        })?;
        let folder =
            Self { path: path.to_owned(), lock: Arc::new(lock), next_number: AtomicU64::new(1) };
        let mut logs = Vec::new();
        for entry in fs::read_dir(path).map_err(failed())? {
            let found = entry.map_err(failed())?.path();
            let stem = found.file_stem().and_then(|stem| stem.to_str()?.strip_prefix(NAMESPACE));
            let Some(number) = stem.and_then(|digits| digits.parse::<u32>().ok()) else { continue };
            folder.next_number.fetch_max(u64::from(number) + 1, Ordering::Relaxed);
            match found.extension() {
                None => logs.push(Log::open(Arc::new(folder.disk(found)))?),
                Some(ending) if ending == UNFINISHED => {
                    fs::remove_dir_all(&found).map_err(cannot("remove", found.clone()))?;
                }
                Some(_) => {}
            }
        }
        Ok((folder, logs))
    }

    /// A new, empty log. After a crash it is there whole or not at all.
    pub fn create(&self, name: &str, pipeline: &Pipeline, shards: u32) -> Result<Log, Error> {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let path = self.path.join(format!("{NAMESPACE}{number}"));
        let unfinished = path.with_extension(UNFINISHED);
        fs::create_dir(&unfinished).map_err(cannot("create", unfinished.clone()))?;
        Log::prepare(&self.disk(unfinished.clone()), name, pipeline, shards)
            .and_then(|()| {
                storage::rename(&unfinished, &path).map_err(cannot("create", path.clone()))
            })
            .inspect_err(|_| drop(fs::remove_dir_all(&unfinished)))?;
        Log::open(Arc::new(self.disk(path)))
    }

    fn disk(&self, folder: PathBuf) -> Disk {
        Disk { folder, _lock: Arc::clone(&self.lock) }
    }
}
