//! Builds rows by the names of their cells. A nested key of JSON is the column `outer.inner`.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt::{self, Write};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::block::{Block, Cell};
use super::{MAX_COLUMNS, MAX_NESTING, too_deep, too_many_columns};
use crate::error::Problem;

/// So many items of an array are columns. A waveform would otherwise use them all up.
const ARRAY_ITEMS: usize = 64;
/// The most bytes in a key, with the keys that lead to it.
const MAX_PATH_BYTES: usize = 4096;

/// Small objects with many different keys make far more cells than bytes.
const BLOCK_CELLS: usize = 1 << 20;

/// Returns the JSON object or array in a cell, which may be in base64.
pub(crate) fn json_in(text: &str) -> Option<Cow<'_, str>> {
    match text.as_bytes() {
        [b'{', .., b'}'] | [b'[', .., b']'] => Some(text.into()),
        [b'e', b'y' | b'w', ..] | [b'W', b'3' | b'w' | b'y', ..] => {
            let decoded = String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?;
            Some(decoded.into())
        }
        _ => None,
    }
}

/// An array on the way to the rows, and the cells of the row that held it.
pub(super) struct Held {
    pub(super) path: String,
    pub(super) array: String,
    pub(super) around: Vec<(usize, String)>,
}

/// Puts named texts and the leaves of JSON into the cells of a row.
#[derive(Default)]
pub(super) struct Flattener {
    pub(super) block: Block,
    names: Vec<String>,
    shared_names: Arc<[String]>,
    by_name: HashMap<String, usize>,
    /// The paths that have columns below them.
    parents: HashSet<String>,
    /// Keys mostly come in the same order, so this column is tried before hashing.
    likely: usize,
    path: String,
    depth: usize,
    /// Where the text of the row that is being made begins.
    text_start: usize,
    /// An array at this path, or on the way to it, stays one cell.
    rows_path: Option<String>,
    /// The column of that cell, in the row that is being made.
    held: Option<usize>,
    /// Otherwise JSON in a text is read only where other rows have an object.
    pub(super) opens_every_cell: bool,
    /// What comes out of a cell does not replace another cell.
    is_in_cell: bool,
    pub(super) past_limit: Option<Problem>,
}

impl Flattener {
    pub(super) fn holding(rows_path: Option<&str>) -> Self {
        Self { rows_path: rows_path.map(str::to_owned), ..Self::default() }
    }

    pub(super) fn begin(&mut self) {
        self.block.cells.truncate(self.block.row_start());
        self.path.clear();
        (self.likely, self.depth, self.held) = (0, 0, None);
        self.text_start = self.block.text.len();
    }

    pub(super) fn is_full(&self) -> bool {
        self.block.cells.len().max(self.block.rows.len()) >= BLOCK_CELLS
    }

    pub(super) fn take_block(&mut self) -> Block {
        if self.shared_names.len() < self.names.len() {
            self.shared_names = self.names[..].into();
        }
        let columns = Arc::clone(&self.shared_names);
        self.text_start = 0;
        Block { columns, typed: true, ..std::mem::take(&mut self.block) }
    }

    #[inline]
    pub(super) fn column_named(&mut self, name: &str) -> Result<usize, Problem> {
        let column = match self.names.get(self.likely) {
            Some(likely) if likely == name => self.likely,
            _ => self.by_name.get(name).copied().map_or_else(|| self.add_column(name), Ok)?,
        };
        self.likely = column + 1;
        Ok(column)
    }

    pub(super) fn add_column(&mut self, name: &str) -> Result<usize, Problem> {
        if self.names.len() == MAX_COLUMNS {
            return Err(too_many_columns());
        }
        if name.len() > MAX_PATH_BYTES {
            return Err(format!("a key is longer than the limit of {MAX_PATH_BYTES} bytes").into());
        }
        let parents = name.match_indices('.').take(MAX_NESTING);
        self.parents.extend(parents.map(|(at, _)| name[..at].to_owned()));
        self.by_name.entry(name.to_owned()).or_insert(self.names.len());
        self.names.push(name.to_owned());
        Ok(self.names.len() - 1)
    }

    #[inline]
    pub(super) fn put(&mut self, column: usize, text: &str) {
        let index = self.block.row_start() + column;
        if self.block.cells.len() <= index {
            self.block.cells.resize(index + 1, Cell::default());
        }
        if !self.is_in_cell || self.block.cells[index].span().is_empty() {
            self.block.cells[index] = self.block.store(text);
        }
    }

    pub(super) fn set(&mut self, name: &str, text: &str) -> Result<(), Problem> {
        self.column_named(name).map(|column| self.put(column, text))
    }

    /// Sets a cell, unless it has a text.
    pub(super) fn fill(&mut self, name: &str, text: &str) -> Result<(), Problem> {
        self.is_in_cell = true;
        let outcome = self.set(name, text);
        self.is_in_cell = false;
        outcome
    }

    /// Adds what is inside the cell of this name, if it holds JSON.
    pub(super) fn open_cell(&mut self, name: &str, text: &str) -> Result<(), Problem> {
        if let Some(json) = json_in(text) {
            name.clone_into(&mut self.path);
            self.depth = 1;
            self.open(&json);
        }
        self.past_limit.take().map_or(Ok(()), Err)
    }

    /// Adds an item of the array that was held at `path`. An array of plain values is one row.
    pub(super) fn add_item(&mut self, path: &str, json: &str) -> Result<(), Problem> {
        path.clone_into(&mut self.path);
        self.depth = 1;
        let inside = json.strip_prefix('[').map(str::trim_start);
        let is_tuple = inside.is_some_and(|items| !items.starts_with(['[', '{', ']']));
        let mut parser = serde_json::Deserializer::from_str(json);
        let outcome = if is_tuple {
            parser.deserialize_any(&mut *self)
        } else {
            self.deserialize(&mut parser)
        };
        outcome.map_err(|error| self.past_limit.take().unwrap_or(error.into()))
    }

    /// Takes the row that is being made apart, if it holds an array on the way to the rows.
    pub(super) fn take_held(&mut self) -> Option<Held> {
        let column = self.held?;
        let cells = &self.block.cells[self.block.row_start()..];
        let text = |cell: &Cell| self.block.text[cell.span()].to_owned();
        // The cells around it may hold the whole array too, as text or in base64.
        let path = self.names[column].clone();
        let is_around = |at: usize| !is_on_the_way(&self.names[at], &path);
        let others =
            cells.iter().enumerate().filter(|(at, it)| !it.span().is_empty() && is_around(*at));
        let (array, around) =
            (text(&cells[column]), others.map(|(at, it)| (at, text(it))).collect());
        self.block.text.truncate(self.text_start);
        self.begin();
        Some(Held { path, array, around })
    }

    /// Text that only looks like JSON adds what can be read of it.
    fn open(&mut self, json: &str) {
        let (length, depth) = (self.path.len(), self.depth);
        let was_in_cell = std::mem::replace(&mut self.is_in_cell, true);
        if json.starts_with(['{', '[']) {
            self.deserialize(&mut serde_json::Deserializer::from_str(json)).ok();
        }
        self.path.truncate(length);
        (self.depth, self.is_in_cell) = (depth, was_in_cell);
    }

    fn refuse<E: de::Error>(&mut self, limit: Problem) -> E {
        self.past_limit = Some(limit);
        E::custom("past a limit")
    }

    #[inline]
    fn leaf<E: de::Error>(&mut self, text: &str) -> Result<(), E> {
        let path = std::mem::take(&mut self.path);
        let outcome = self.set(&path, text);
        self.path = path;
        outcome.map_err(|limit| self.refuse(limit))
    }

    fn hold<E: de::Error>(&mut self, array: &str) -> Result<(), E> {
        let was_in_cell = std::mem::replace(&mut self.is_in_cell, false);
        let outcome = self.leaf(array);
        (self.held, self.is_in_cell) = (self.by_name.get(&self.path).copied(), was_in_cell);
        outcome
    }

    /// Calls `child` until it finds no more, each time with the path that leads to a child.
    fn children<E: de::Error>(
        &mut self,
        mut child: impl FnMut(&mut Self) -> Result<bool, E>,
    ) -> Result<(), E> {
        if self.depth == MAX_NESTING {
            return Err(self.refuse(too_deep()));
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

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if !self.rows_path.as_ref().is_some_and(|rows| is_on_the_way(&self.path, rows)) {
            return deserializer.deserialize_any(self);
        }
        let json = <&RawValue>::deserialize(deserializer)?.get();
        if json.starts_with('[') {
            return self.hold(json);
        }
        serde_json::Deserializer::from_str(json).deserialize_any(self).map_err(de::Error::custom)
    }
}

/// Returns whether `path` is `goal`, or leads to it.
fn is_on_the_way(path: &str, goal: &str) -> bool {
    goal.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl<'de> Visitor<'de> for &mut Flattener {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.leaf(text)?;
        if let Some(json) = json_in(text)
            && (self.opens_every_cell || self.parents.contains(&self.path))
        {
            self.open(&json);
        }
        self.past_limit.take().map_or(Ok(()), |limit| Err(self.refuse(limit)))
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

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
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
