//! Where a log's files are: in a folder, or in memory.

use std::collections::HashMap;
use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Access;
use crate::Error;

/// A flat set of named files.
pub(crate) trait Storage: Debug + Send + Sync {
    /// Whether the files outlive the process.
    fn is_durable(&self) -> bool;
    /// A file's name in messages.
    fn path(&self, name: &str) -> PathBuf;
    /// Opens a file, which is made if it is new, and cuts it to `length`.
    fn append_at(&self, name: &str, length: u64) -> io::Result<Box<dyn Appender>>;
    /// Opens a file, and tells its length.
    fn read(&self, name: &str) -> io::Result<(Box<dyn Read + Send>, u64)>;
    /// Replaces `to` in one step. That, and every file made before, then survives a power cut.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn names(&self) -> io::Result<Vec<String>>;
    /// Removes every file. After a crash they are all there or all gone.
    fn destroy(&self) -> io::Result<()>;
}

pub(crate) trait Appender: Write + Debug + Send {
    /// Returns once what was written survives a power cut.
    fn sync(&mut self) -> io::Result<()>;
}

/// Says what could not be done to which file.
pub(super) fn cannot(action: &'static str, path: PathBuf) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Storage { action, path, cause: Arc::new(cause) }
}

/// One namespace's folder.
#[derive(Debug)]
pub(super) struct Disk {
    pub folder: PathBuf,
    /// The data folder stays locked while anything can write to it.
    pub _lock: Arc<File>,
    pub access: Access,
}

impl Disk {
    fn writable(&self, name: &str) -> io::Result<PathBuf> {
        self.access.check().map(|()| self.path(name))
    }
}

/// The ending of a namespace's folder while it is being made or removed.
pub(super) const UNFINISHED: &str = "tmp";

/// Renames, and makes that last.
pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    // Elsewhere a folder cannot be opened as a file.
    match to.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

impl Appender for File {
    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}

impl Storage for Disk {
    fn is_durable(&self) -> bool {
        true
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn append_at(&self, name: &str, length: u64) -> io::Result<Box<dyn Appender>> {
        let mut file =
            File::options().write(true).create(true).truncate(false).open(self.writable(name)?)?;
        file.set_len(length)?;
        file.seek(SeekFrom::Start(length))?;
        Ok(Box::new(file))
    }

    fn read(&self, name: &str) -> io::Result<(Box<dyn Read + Send>, u64)> {
        let file = File::open(self.path(name))?;
        let length = file.metadata()?.len();
        Ok((Box::new(file), length))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        rename(&self.writable(from)?, &self.path(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.writable(name)?)
    }

    fn names(&self) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(&self.folder)?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn destroy(&self) -> io::Result<()> {
        self.access.check()?;
        let doomed = self.folder.with_extension(UNFINISHED);
        if self.folder.exists() {
            rename(&self.folder, &doomed)?;
        }
        fs::remove_dir_all(doomed)
    }
}

/// For a namespace that holds raw rows without a data folder.
#[derive(Debug, Default)]
pub(crate) struct Memory(Mutex<HashMap<String, MemoryFile>>);

impl Memory {
    pub(super) fn take_files(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        let files = std::mem::take(&mut *self.0.lock()).into_iter();
        files.map(|(name, file)| (name, std::mem::take(&mut *file.bytes.lock())))
    }
}

#[derive(Clone, Debug, Default)]
struct MemoryFile {
    bytes: Arc<Mutex<Vec<u8>>>,
    read_to: u64,
}

impl Read for MemoryFile {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let bytes = self.bytes.lock();
        let mut cursor = Cursor::new(&*bytes);
        cursor.set_position(self.read_to);
        cursor.read(into).inspect(|read| self.read_to += *read as u64)
    }
}

impl Write for MemoryFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Appender for MemoryFile {
    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Storage for Memory {
    fn is_durable(&self) -> bool {
        false
    }

    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }

    fn append_at(&self, name: &str, length: u64) -> io::Result<Box<dyn Appender>> {
        let file = self.0.lock().entry(name.to_owned()).or_default().clone();
        file.bytes.lock().truncate(length.try_into().unwrap_or(usize::MAX));
        Ok(Box::new(file))
    }

    fn read(&self, name: &str) -> io::Result<(Box<dyn Read + Send>, u64)> {
        let file = self.0.lock().get(name).cloned().ok_or(io::ErrorKind::NotFound)?;
        let length = file.bytes.lock().len() as u64;
        Ok((Box::new(file), length))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut files = self.0.lock();
        let file = files.remove(from).ok_or(io::ErrorKind::NotFound)?;
        files.insert(to.to_owned(), file);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.0.lock().remove(name);
        Ok(())
    }

    fn names(&self) -> io::Result<Vec<String>> {
        Ok(self.0.lock().keys().cloned().collect())
    }

    fn destroy(&self) -> io::Result<()> {
        self.0.lock().clear();
        Ok(())
    }
}
