//! What every file of a log is made of: a signature, and then checksummed frames.
//!
//! A frame is a length (4 bytes), the XXH3 of the payload seeded with that length (8 bytes), and
//! the payload, a protobuf message. Numbers are little-endian. A frame without a payload is a mark,
//! which says that all before it had been synced.

use std::io::{BufReader, Read};
use std::path::PathBuf;

use bytes::Bytes;
use prost::Message;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::storage::{Storage, cannot};
use crate::Error;

/// The last two bytes are the format's number.
pub(super) const SIGNATURE: &[u8; 12] = b"dwellbench\x01\x00";
const HEAD_BYTES: usize = 12;

fn head(payload: &[u8]) -> [u8; HEAD_BYTES] {
    let length = u32::try_from(payload.len()).expect("a device's state is less than 4 GiB");
    let mut head = [0; HEAD_BYTES];
    head[..4].copy_from_slice(&length.to_le_bytes());
    head[4..].copy_from_slice(&xxh3_64_with_seed(payload, length.into()).to_le_bytes());
    head
}

pub(super) fn mark() -> [u8; HEAD_BYTES] {
    head(&[])
}

/// Adds a frame with `message`.
pub(super) fn push(out: &mut Vec<u8>, message: &impl Message) {
    let start = out.len() + HEAD_BYTES;
    out.resize(start, 0);
    message.encode(out).expect("a vector grows");
    let head = head(&out[start..]);
    out[start - HEAD_BYTES..start].copy_from_slice(&head);
}

/// Reads a file's frames.
pub(super) struct Frames {
    path: PathBuf,
    input: BufReader<Box<dyn Read + Send>>,
    /// The end of the last sound frame.
    offset: u64,
    length: u64,
}

impl Frames {
    /// Reads the first `length` bytes, which must be there, or else the whole file.
    pub fn open(storage: &dyn Storage, name: &str, length: Option<u64>) -> Result<Self, Error> {
        let path = storage.path(name);
        let (input, found) = storage.read(name).map_err(cannot("read", path.clone()))?;
        let length = length.unwrap_or(found);
        let mut frames = Self { path, input: BufReader::new(input), offset: 0, length };
        if found < length {
            return Err(frames.damaged_at(found, "it is cut short"));
        }
        match frames.take(SIGNATURE.len() as u64)?.as_deref().and_then(<[u8]>::split_last_chunk) {
            Some((name, format)) if *name == SIGNATURE[..10] && *format != SIGNATURE[10..] => {
                Err(Error::UnknownFormat { path: frames.path, format: u16::from_le_bytes(*format) })
            }
            Some((name, _)) if *name == SIGNATURE[..10] => {
                Ok(Self { offset: SIGNATURE.len() as u64, ..frames })
            }
            _ => Err(frames.damaged_at(0, "it does not begin as the files of dwellbench do")),
        }
    }

    /// The next message, or `None` at the end.
    pub fn next<M: Message + Default>(&mut self) -> Result<Option<M>, Error> {
        while self.offset < self.length {
            let start = self.offset;
            let payload = self.payload()?;
            let payload = payload.ok_or_else(|| self.damaged_at(start, "a checksum is wrong"))?;
            if !payload.is_empty() {
                let unreadable = |_| self.damaged_at(start, "a message cannot be read");
                return M::decode(Bytes::from(payload)).map(Some).map_err(unreadable);
            }
        }
        Ok(None)
    }

    /// The message with which the file must begin.
    pub fn first<M: Message + Default>(&mut self) -> Result<M, Error> {
        self.next()?.ok_or_else(|| self.damaged("it is cut short"))
    }

    /// Returns the length of a file without its torn tail, and that of the tail. What lies before a
    /// mark or before the byte `known` is no torn tail, but rows that were acked.
    pub fn sound_length(
        storage: &dyn Storage,
        name: &str,
        known: u64,
    ) -> Result<(u64, u64), Error> {
        let mut frames = Self::open(storage, name, None)?;
        while frames.payload()?.is_some() {}
        if frames.offset < frames.length {
            let whole =
                Self::open(storage, name, None)?.take(frames.length - SIGNATURE.len() as u64)?;
            let sound = usize::try_from(frames.offset).unwrap_or(usize::MAX) - SIGNATURE.len();
            let (whole, mark) = (whole.unwrap_or_default(), mark());
            if whole.get(sound..).is_some_and(|rest| rest.windows(HEAD_BYTES).any(|at| at == mark))
            {
                return Err(frames.damaged("a checksum is wrong"));
            }
        }
        // A manifest may count a last mark that was never synced.
        if frames.offset + (HEAD_BYTES as u64) < known {
            return Err(
                frames.damaged("it is cut short or overwritten, and acked rows are missing")
            );
        }
        Ok((frames.offset, frames.length - frames.offset))
    }

    pub fn damaged(&self, problem: &'static str) -> Error {
        self.damaged_at(self.offset, problem)
    }

    fn damaged_at(&self, offset: u64, problem: &'static str) -> Error {
        Error::Damaged { path: self.path.clone(), offset, problem }
    }

    /// `None` if what follows is no whole and sound frame.
    fn payload(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let Some(found) = self.take(HEAD_BYTES as u64)? else { return Ok(None) };
        let length = u64::from(u32::from_le_bytes([found[0], found[1], found[2], found[3]]));
        let payload = self.take(length)?.filter(|payload| head(payload) == *found);
        Ok(payload.inspect(|_| self.offset += HEAD_BYTES as u64 + length))
    }

    /// So many bytes, if there are as many.
    fn take(&mut self, count: u64) -> Result<Option<Vec<u8>>, Error> {
        let fits = count <= self.length - self.offset;
        let Some(capacity) = usize::try_from(count).ok().filter(|_| fits) else { return Ok(None) };
        let mut bytes = Vec::with_capacity(capacity);
        match self.input.by_ref().take(count).read_to_end(&mut bytes) {
            Ok(read) => Ok((read == capacity).then_some(bytes)),
            Err(cause) => Err(cannot("read", self.path.clone())(cause)),
        }
    }
}
