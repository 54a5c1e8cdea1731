//! A namespace's log as one message, which a Kafka node stores in place of the records before it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use dwellbench_proto::Pipeline;

use super::storage::{Storage, cannot};
use super::{Log, Memory, Origin};
use crate::Error;
use crate::shard::pool::Shards;

#[derive(prost::Message)]
pub(crate) struct Image {
    #[prost(btree_map = "string, bytes", tag = "1")]
    files: BTreeMap<String, Bytes>,
}

impl Log {
    pub fn image(&self) -> Result<Image, Error> {
        let storage = &self.snapshot.storage;
        let read = |name: String| {
            let mut bytes = Vec::new();
            storage.read(&name)?.0.read_to_end(&mut bytes)?;
            Ok((name, bytes.into()))
        };
        let files = storage.names().and_then(|names| names.into_iter().map(read).collect());
        Ok(Image { files: files.map_err(cannot("read", storage.path("")))? })
    }

    /// Returns the image of a namespace without a log, which has one checkpoint and no rows.
    pub fn image_of(shards: &Shards, origin: &Origin, pipeline: &Pipeline) -> Result<Image, Error> {
        let memory = Arc::new(Memory::default());
        Self::prepare(&*memory, origin, pipeline)?;
        Self::open(memory.clone())?.begin_segment(Some(shards))?;
        let files = memory.take_files().map(|(name, bytes)| (name, bytes.into()));
        Ok(Image { files: files.collect() })
    }
}

impl Image {
    pub fn open(self) -> Result<Log, Error> {
        let memory = Memory::default();
        for (name, bytes) in self.files {
            let written = memory.append_at(&name, 0).and_then(|mut file| file.write_all(&bytes));
            written.map_err(cannot("write", memory.path(&name)))?;
        }
        Log::open(Arc::new(memory))
    }
}
