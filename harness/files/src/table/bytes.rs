//! Ways to get at a file's bytes.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, PipeReader, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use parquet::file::reader::{ChunkReader, Length};

use super::guard::guarded;
use crate::error::Problem;

pub(super) type Stream = Box<dyn Read + Send>;

/// An open file. Each clone has a position of its own.
#[derive(Clone, Debug)]
pub(super) struct SharedFile {
    file: Arc<Mutex<File>>,
    length: u64,
    position: u64,
}

impl SharedFile {
    pub(super) fn new(file: File) -> io::Result<Self> {
        Ok(Self { length: file.metadata()?.len(), file: Arc::new(file.into()), position: 0 })
    }

    /// Makes a temporary copy of what can be read only once.
    pub(super) fn copy_of(mut stream: impl Read) -> io::Result<Self> {
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut stream, &mut copy)?;
        Self::new(copy)
    }
}

impl Read for SharedFile {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().expect("no reader panics");
        file.seek(SeekFrom::Start(self.position))?;
        file.read(into).inspect(|bytes| self.position += *bytes as u64)
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(step) => self.length.checked_add_signed(step),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(Self { position, ..self.clone() }))
    }

    fn get_bytes(&self, position: u64, length: usize) -> parquet::errors::Result<bytes::Bytes> {
        if position.saturating_add(length as u64) > self.length {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; length];
        Self { position, ..self.clone() }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// Returns what `write` writes, on a thread of its own. Its error comes after its last byte.
pub(super) fn piped(
    write: impl FnOnce(&mut dyn Write) -> Result<(), Problem> + Send + 'static,
) -> io::Result<Stream> {
    let (reader, writer) = io::pipe()?;
    let writing = thread::spawn(move || {
        let mut out = BufWriter::new(writer);
        guarded(|| write(&mut out))?;
        Ok(out.flush()?)
    });
    Ok(Box::new(Piped { reader, writing: Some(writing) }))
}

struct Piped {
    reader: PipeReader,
    writing: Option<JoinHandle<Result<(), Problem>>>,
}

impl Read for Piped {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let bytes = self.reader.read(into)?;
        if let Some(writing) = self.writing.take_if(|_| bytes == 0 && !into.is_empty()) {
            writing.join().expect("it is guarded").map_err(io::Error::other)?;
        }
        Ok(bytes)
    }
}
