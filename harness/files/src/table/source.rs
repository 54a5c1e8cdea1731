//! Where bytes come from, and what is inside their compression.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use file_format::FileFormat;
use flate2::read::MultiGzDecoder;
use parquet::file::reader::Length;
use zip::ZipArchive;

use super::bytes::{SharedFile, Stream, piped};
use super::folder;
use super::text::Text;
use crate::FileError;
use crate::error::Problem;

/// The signature of a format is within so many bytes.
const HEAD_BYTES: u64 = 1024;
/// The most archives and compressions around one table.
const MAX_WRAPPERS: usize = 3;
/// Parquet and zip are read from their end, so inside another file they are first unpacked.
const MAX_UNPACKED_GIB: u64 = 4;
const WORKBOOK_PART: &str = "xl/workbook.xml";

pub(super) type Archive = ZipArchive<SharedFile>;

/// A file that can be read more than once. A pipe is first copied to a temporary file.
#[derive(Debug)]
pub struct Source {
    name: PathBuf,
    place: Place,
    /// The keys and values in the names of its folders, such as `device_id=pump-1`.
    pub(crate) partitions: Vec<(String, String)>,
    /// Whether it was found in a folder or an archive.
    pub(crate) is_member: bool,
}

#[derive(Debug)]
enum Place {
    Path,
    Copy(SharedFile),
    Entry(Archive, usize),
}

pub(super) enum Content {
    Parquet(SharedFile),
    Workbook(Archive),
    Avro(Stream),
    Text(Text),
}

impl Source {
    /// `-` is standard input.
    pub fn new(path: &Path) -> Result<Self, FileError> {
        let (name, place) = if path == Path::new("-") {
            (Path::new("standard input"), SharedFile::copy_of(io::stdin().lock()).map(Place::Copy))
        } else if path.is_file() {
            (path, Ok(Place::Path))
        } else {
            (path, File::open(path).and_then(SharedFile::copy_of).map(Place::Copy))
        };
        let place = place.map_err(|error| FileError::new(name, error))?;
        let partitions = folder::partitions(path);
        Ok(Self { name: name.to_owned(), place, partitions, is_member: false })
    }

    /// Returns the tables of a folder or a zip archive, in order of their names, or else the file.
    pub(crate) fn all_in(path: &Path) -> Result<Vec<Self>, FileError> {
        if !path.is_dir() {
            return Ok(Self::new(path)?.unzipped());
        }
        let files = folder::files(path).map_err(|why| FileError::new(path, why))?;
        let member =
            |(name, partitions)| Self { name, place: Place::Path, partitions, is_member: true };
        Ok(files.into_iter().map(member).flat_map(Self::unzipped).collect())
    }

    /// What is wrong with an archive shows when it is opened.
    fn unzipped(self) -> Vec<Self> {
        let file = self.file().ok().flatten();
        let is_zip =
            |file: &SharedFile| head_of(file.clone()).is_ok_and(|it| it.1 == FileFormat::Zip);
        let archive = file.filter(is_zip).and_then(|file| Archive::new(file).ok());
        let Some(archive) = archive.filter(|it| !is_office(it) && !tables_in(it).is_empty()) else {
            return vec![self];
        };
        let member = |(entry, index): (PathBuf, usize)| Self {
            partitions: [self.partitions.clone(), folder::partitions(&entry)].concat(),
            name: self.name.join(entry.strip_prefix("/").unwrap_or(&entry)),
            place: Place::Entry(archive.clone(), index),
            is_member: true,
        };
        tables_in(&archive).into_iter().map(member).collect()
    }

    /// What messages call it.
    pub fn name(&self) -> &Path {
        &self.name
    }

    fn file(&self) -> io::Result<Option<SharedFile>> {
        match &self.place {
            Place::Path => SharedFile::new(File::open(&self.name)?).map(Some),
            Place::Copy(copy) => Ok(Some(copy.clone())),
            Place::Entry(..) => Ok(None),
        }
    }

    pub(super) fn open(&self, encoding: Option<&'static Encoding>) -> Result<Content, Problem> {
        let mut file = self.file()?;
        let mut stream = match (&self.place, &file) {
            (Place::Entry(archive, index), _) => entry(archive.clone(), *index)?,
            (_, file) => Box::new(file.clone().expect("only an entry has none")),
        };
        for _ in 0..=MAX_WRAPPERS {
            let (head, format) = head_of(&mut stream)?;
            let is_binary = encoding.is_none() && is_binary(&head);
            let (whole, file) = (Cursor::new(head).chain(stream), file.take());
            stream = match format {
                FileFormat::Gzip => Box::new(MultiGzDecoder::new(whole)),
                FileFormat::Zstandard => Box::new(zstd::Decoder::new(whole)?),
                FileFormat::ApacheAvro => return Ok(Content::Avro(Box::new(whole))),
                FileFormat::ApacheParquet => return Ok(Content::Parquet(seekable(file, whole)?)),
                FileFormat::Zip => {
                    let archive = Archive::new(seekable(file, whole)?).map_err(|cause| {
                        format!("the workbook or zip archive is damaged: {cause}")
                    })?;
                    if archive.index_for_name(WORKBOOK_PART).is_some() {
                        return Ok(Content::Workbook(archive));
                    }
                    only_entry(archive)?
                }
                other if is_binary && other != FileFormat::ArbitraryBinaryData => {
                    return Err(unsupported(other));
                }
                _ => return Ok(Content::Text(Text::open(whole, encoding)?)),
            };
        }
        Err(format!("it is packed more than {MAX_WRAPPERS} times, which is the limit").into())
    }
}

fn head_of(stream: impl Read) -> io::Result<(Vec<u8>, FileFormat)> {
    let mut head = Vec::new();
    stream.take(HEAD_BYTES).read_to_end(&mut head)?;
    let format = FileFormat::from_bytes(&head);
    Ok((head, format))
}

/// Text can begin like a signature, as a device `MZ-1` does.
fn is_binary(head: &[u8]) -> bool {
    let is_broken = str::from_utf8(head).is_err_and(|error| error.error_len().is_some());
    Encoding::for_bom(head).is_none() && (is_broken || head.contains(&0))
}

fn unsupported(format: FileFormat) -> Problem {
    let advice = match format.kind() {
        file_format::Kind::Archive | file_format::Kind::Compressed => "unpack it first",
        _ => "export the table as CSV or Parquet",
    };
    let name = match format {
        FileFormat::CompoundFileBinary => "an Office file from before 2007, or with a password",
        _ => &format!("in the format {}", format.name()),
    };
    format!("this is {name}, which dwellbench does not read; {advice}").into()
}

fn seekable(file: Option<SharedFile>, stream: impl Read) -> Result<SharedFile, Problem> {
    let most = MAX_UNPACKED_GIB << 30;
    match file {
        Some(file) => Ok(file),
        None => Some(SharedFile::copy_of(stream.take(most))?)
            .filter(|it| it.len() < most)
            .ok_or_else(|| {
                format!("unpacked, it is past the limit of {MAX_UNPACKED_GIB} GiB; unpack it first")
                    .into()
            }),
    }
}

fn is_office(archive: &Archive) -> bool {
    [WORKBOOK_PART, "[Content_Types].xml"].iter().any(|part| archive.index_for_name(part).is_some())
}

/// Returns no entry of an archive that holds a Delta table or the like, since some are outdated.
fn tables_in(archive: &Archive) -> Vec<(PathBuf, usize)> {
    let name = |index| Some((PathBuf::from(archive.name_for_index(index)?.ok()?.as_ref()), index));
    let mut entries: Vec<_> = (0..archive.len()).filter_map(name).collect();
    if entries.iter().any(|(path, _)| folder::logged_format(path).is_some()) {
        return Vec::new();
    }
    entries.retain(|(path, _)| {
        !path.to_string_lossy().ends_with('/') && !path.iter().any(folder::is_hidden)
    });
    entries.sort();
    entries
}

fn only_entry(archive: Archive) -> Result<Stream, Problem> {
    match tables_in(&archive)[..] {
        _ if is_office(&archive) => {
            Err("this is an Office file, but no .xlsx workbook; save the table as CSV".into())
        }
        [(_, index)] => Ok(entry(archive, index)?),
        _ => Err("this zip archive does not hold just one table; unpack it first".into()),
    }
}

fn entry(mut archive: Archive, index: usize) -> io::Result<Stream> {
    piped(move |out| Ok(io::copy(&mut archive.by_index(index)?, out).map(drop)?))
}
