//! The raw log: every batch as it came, from which all else can be derived again.
//!
//! A namespace's log is segments of batches, checkpoints of the shards' state between some of
//! them, and a manifest that says which of these count. Once segments have expired, the oldest
//! checkpoint stands for them.

mod checkpoint;
mod derive;
mod folder;
mod format;
mod frames;
mod image;
mod log;
mod mend;
mod retention;
mod storage;
mod trace;
mod writer;

#[cfg(test)]
mod tests;

pub(crate) use folder::{Access, Folder};
pub(crate) use image::Image;
pub(crate) use log::{Log, Origin, Snapshot};
pub(crate) use storage::{Appender, Memory, Storage};
pub(crate) use trace::{PageBuilder, RowFilter};
pub(crate) use writer::Writer;
