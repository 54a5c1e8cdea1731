//! Keeps what a target streams during a load in a temporary file, so that memory stays flat.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::marker::PhantomData;
use std::time::Duration;

use prost::Message;
use tokio::time::Instant;

use crate::error::{Error, Result};
use crate::workers::load::nanos;

/// Messages, and when each came. The file has no name, and goes with the process.
pub struct Spool<M> {
    file: BufWriter<File>,
    origin: Instant,
    messages: PhantomData<M>,
}

impl<M: Message + Default> Spool<M> {
    pub fn new() -> Result<Self> {
        let file = BufWriter::new(tempfile::tempfile().map_err(failed)?);
        Ok(Self { file, origin: Instant::now(), messages: PhantomData })
    }

    /// Adds a message that has just come.
    pub fn push(&mut self, message: &M) -> Result<()> {
        let bytes = message.encode_to_vec();
        let header = [nanos(self.origin.elapsed()), bytes.len() as u64].map(u64::to_le_bytes);
        let written = self.file.write_all(header.as_flattened());
        written.and_then(|()| self.file.write_all(&bytes)).map_err(failed)
    }

    pub fn read(self) -> Result<Vec<(Instant, M)>> {
        let read = || {
            let mut file = BufReader::new(self.file.into_inner()?);
            file.rewind()?;
            let (mut all, mut header, mut bytes) = (Vec::new(), [[0; 8]; 2], Vec::new());
            while !file.fill_buf()?.is_empty() {
                file.read_exact(header.as_flattened_mut())?;
                let [after_ns, length] = header.map(u64::from_le_bytes);
                bytes.clear();
                file.by_ref().take(length).read_to_end(&mut bytes)?;
                all.push((self.origin + Duration::from_nanos(after_ns), M::decode(&*bytes)?));
            }
            Ok(all)
        };
        read().map_err(failed)
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
fn failed(cause: io::Error) -> Error {
    let folder = tempfile::env::temp_dir();
    Error::Inconclusive(format!("a temporary file in {} failed: {cause}", folder.display()))
}
