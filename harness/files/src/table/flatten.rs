//! From a JSON object to a row of cells. A nested key is the column `outer.inner`.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::block::{Block, Cell};
use super::{MAX_COLUMNS, MAX_NESTING, too_many_columns};
use crate::error::Problem;

/// So many items of an array are columns. A waveform would otherwise use them all up.
const ARRAY_ITEMS: usize = 64;
/// The most bytes in a key, with the keys that lead to it.
const MAX_PATH_BYTES: usize = 4096;

/// Puts the leaves of an object into the cells of a row.
#[derive(Default)]
pub(super) struct Flattener {
    pub(super) block: Block,
    names: Vec<String>,
    shared_names: Arc<[String]>,
    by_name: HashMap<String, usize>,
    /// Keys mostly come in the same order, so this column is tried before hashing.
    likely: usize,
    path: String,
    depth: usize,
    pub(super) past_limit: Option<Problem>,
}

impl Flattener {
    pub(super) fn begin(&mut self) {
        self.block.cells.truncate(self.block.row_start());
        self.path.clear();
        (self.likely, self.depth) = (0, 0);
    }

    pub(super) fn take_block(&mut self) -> Block {
        if self.shared_names.len() < self.names.len() {
            self.shared_names = self.names[..].into();
        }
        let columns = Arc::clone(&self.shared_names);
        Block { columns, typed: true, ..std::mem::take(&mut self.block) }
    }

    fn refuse<E: de::Error>(&mut self, limit: impl Into<Problem>) -> E {
        self.past_limit = Some(limit.into());
        E::custom("past a limit")
    }

    fn column<E: de::Error>(&mut self) -> Result<usize, E> {
        if self.names.get(self.likely) == Some(&self.path) {
            return Ok(self.likely);
        }
        if let Some(column) = self.by_name.get(&self.path) {
            return Ok(*column);
        }
        if self.names.len() == MAX_COLUMNS {
            return Err(self.refuse(too_many_columns()));
        }
        if self.path.len() > MAX_PATH_BYTES {
            let limit = format!("a key is longer than the limit of {MAX_PATH_BYTES} bytes");
            return Err(self.refuse(limit));
        }
        self.by_name.insert(self.path.clone(), self.names.len());
        self.names.push(self.path.clone());
        Ok(self.names.len() - 1)
    }

    fn leaf<E: de::Error>(&mut self, text: &str) -> Result<(), E> {
        let column = self.column()?;
        self.likely = column + 1;
        let index = self.block.row_start() + column;
        if self.block.cells.len() <= index {
            self.block.cells.resize(index + 1, Cell::default());
        }
        self.block.cells[index] = self.block.store(text);
        Ok(())
    }

    /// Calls `child` until it finds no more, each time with the path that leads to a child.
    fn children<E: de::Error>(
        &mut self,
        mut child: impl FnMut(&mut Self) -> Result<bool, E>,
    ) -> Result<(), E> {
        if self.depth == MAX_NESTING {
            let limit = format!("the nesting is deeper than the limit of {MAX_NESTING}");
            return Err(self.refuse(limit));
        }
        if self.depth > 0 {
            self.path.push('.');
        }
        let prefix = self.path.len();
        self.depth += 1;
        while child(self)? {
            self.path.truncate(prefix);
        }
        self.depth -= 1;
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Flattener {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Flattener {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.leaf(text)
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.leaf("")
    }

    fn visit_bool<E: de::Error>(self, truth: bool) -> Result<(), E> {
        self.leaf(if truth { "true" } else { "false" })
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        self.leaf(itoa::Buffer::new().format(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        self.leaf(itoa::Buffer::new().format(number))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        self.leaf(zmij::Buffer::new().format(number))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        self.children(|row| match map.next_key_seed(Key(&mut row.path))? {
            Some(()) => map.next_value_seed(row).map(|()| true),
            None => Ok(false),
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let mut indexes = 0..ARRAY_ITEMS;
        self.children(|row| match indexes.next() {
            Some(index) => {
                write!(row.path, "{index}").map_err(de::Error::custom)?;
                Ok(items.next_element_seed(row)?.is_some())
            }
            None => Ok(items.next_element::<IgnoredAny>()?.is_some()),
        })
    }
}

/// Adds a key to the path, without a string of its own.
struct Key<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<(), E> {
        self.0.push_str(key);
        Ok(())
    }
}
