//! Where bytes come from: a file that can be read more than once.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use flate2::read::MultiGzDecoder;

use super::text::Text;
use crate::FileError;
use crate::error::Problem;

/// A file, or a temporary copy of a pipe: rows that are out of order are read twice, and Parquet
/// from its end. Only one table of a source may be open at a time.
#[derive(Debug)]
pub struct Source {
    name: PathBuf,
    copy: Option<File>,
}

pub(super) enum Content {
    Parquet(File),
    Text(Text),
}

impl Source {
    /// `-` is standard input.
    pub fn new(path: &Path) -> Result<Self, FileError> {
        let (name, copy) = if path == Path::new("-") {
            (Path::new("standard input"), copied(io::stdin().lock()).map(Some))
        } else if path.is_file() {
            (path, Ok(None))
        } else {
            (path, File::open(path).and_then(copied).map(Some))
        };
        let copy = copy.map_err(|error| FileError::new(name, error))?;
        Ok(Self { name: name.to_owned(), copy })
    }

    /// What messages call it.
    pub fn name(&self) -> &Path {
        &self.name
    }

    pub(super) fn open(&self, encoding: Option<&'static Encoding>) -> Result<Content, Problem> {
        let mut file =
            self.copy.as_ref().map_or_else(|| File::open(&self.name), File::try_clone)?;
        let mut magic = Vec::new();
        file.rewind()?;
        (&file).take(4).read_to_end(&mut magic)?;
        file.rewind()?;
        Ok(match magic[..] {
            [b'P', b'A', b'R', b'1'] => Content::Parquet(file),
            [b'P', b'K', 3, 4] => {
                return Err("this is a workbook or a zip archive; save the table as CSV".into());
            }
            [0x1f, 0x8b, ..] => Content::Text(Text::open(MultiGzDecoder::new(file), encoding)?),
            _ => Content::Text(Text::open(file, encoding)?),
        })
    }
}

fn copied(mut pipe: impl Read) -> io::Result<File> {
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut copy)?;
    Ok(copy)
}
