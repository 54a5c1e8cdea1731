//! A file is written beside its place and renamed once it is whole. So a full disk leaves the earlier
//! file as it was, and an interrupted command leaves none that looks whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The files of this process that are not whole yet.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the files that are being written. Call it before an exit that runs no destructor.
pub fn remove_unfinished_files() {
    unfinished().drain(..).for_each(|path| drop(fs::remove_file(path)));
}

/// It has the file that is being written and the one that this will replace, unless the place is a
/// pipe or a device. Dropping it removes the first.
#[derive(Debug, Default)]
pub(super) struct Replacement(Option<(PathBuf, PathBuf)>);

impl Replacement {
    pub fn begin(path: &Path) -> io::Result<(File, Self)> {
        let earlier = fs::metadata(path).ok();
        // A name such as /dev/stdout can lead to a file that is open already.
        let is_descriptor =
            ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].map(|it| path.starts_with(it));
        if is_descriptor.contains(&true) || earlier.as_ref().is_some_and(|it| !it.is_file()) {
            return Ok((File::create(path)?, Self(None)));
        }
        // A link goes on leading to the file.
        let place = if earlier.is_some() { path.canonicalize()? } else { path.to_owned() };
        let name = place.file_name().ok_or(io::ErrorKind::InvalidFilename)?;
        let beside = place.with_file_name(format!(".{}.partial", name.display()));
        if earlier.is_some() {
            // A file that may not be written may not be replaced either.
            File::options().append(true).open(&place)?;
        }
        unfinished().push(beside.clone());
        let replacement = Self(Some((beside.clone(), place)));
        let file = File::create(beside)?;
        earlier.map_or(Ok(()), |earlier| file.set_permissions(earlier.permissions()))?;
        Ok((file, replacement))
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.as_ref().map_or(Ok(()), |(beside, place)| fs::rename(beside, place))
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        if let Some((beside, _)) = &self.0 {
            fs::remove_file(beside).ok();
            unfinished().retain(|path| path != beside);
        }
    }
}

/// Writes a whole file, or leaves what was there.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (mut file, replacement) = Replacement::begin(path)?;
    file.write_all(bytes)?;
    drop(file);
    replacement.finish()
}
