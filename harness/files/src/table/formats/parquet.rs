//! Parquet, column by column. A field of a group is the column `group.field`. A field with a list
//! or a map in it is a column of JSON.

use std::sync::Arc;

use parquet::column::reader::ColumnReader;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::schema::types::{ColumnDescPtr, Type};

use super::parquet_cells::{Column, MAX_BLOCK_BYTES};
use super::parquet_nested;
use crate::error::Problem;
use crate::table::block::{Block, Cell, Flaw, RowEnd};
use crate::table::bytes::SharedFile;
use crate::table::guard::guarded;
use crate::table::{Decoder, MAX_COLUMNS, too_many_columns};

const BLOCK_CELLS: usize = 1 << 15;
const UNEVEN: &str = "the file is damaged: its columns differ in length";

pub(in crate::table) struct Parquet {
    file: SerializedFileReader<SharedFile>,
    /// The columns that have one value a row, with their places in the file.
    leaves: Vec<(usize, ColumnDescPtr)>,
    /// The other fields, row by row. Their columns come last.
    nested: Option<RowIter<'static>>,
    pub(in crate::table) leaves_out_nested: bool,
    columns: Arc<[String]>,
    next_group: usize,
    readers: Vec<ColumnReader>,
    left_in_group: usize,
    rows_read: u64,
}

impl Parquet {
    pub(in crate::table) fn open(file: SharedFile, with_nested: bool) -> Result<Self, Problem> {
        guarded(|| {
            let reader = SerializedFileReader::new(file.clone())?;
            let schema = reader.metadata().file_metadata().schema_descr();
            let all = schema.columns().iter().cloned().enumerate();
            let (leaves, repeated): (Vec<_>, Vec<_>) =
                all.partition(|it| it.1.max_rep_level() == 0);
            if schema.num_columns() > MAX_COLUMNS {
                return Err(too_many_columns());
            }
            let mut columns: Vec<_> = leaves.iter().map(|(_, leaf)| leaf.path().string()).collect();
            let mut fields: Vec<_> =
                repeated.iter().map(|it| schema.get_column_root_ptr(it.0)).collect();
            fields.dedup_by(|a, b| Arc::ptr_eq(a, b));
            let (leaves_out_nested, mut nested) = (!fields.is_empty() && !with_nested, None);
            if !fields.is_empty() && with_nested {
                columns.extend(fields.iter().map(|field| field.name().to_owned()));
                let wanted = Type::group_type_builder(schema.name()).with_fields(fields).build()?;
                let rows = RowIter::from_file_into(Box::new(SerializedFileReader::new(file)?));
                nested = Some(rows.project(Some(wanted))?);
            }
            Ok(Self {
                file: reader,
                leaves,
                nested,
                leaves_out_nested,
                columns: columns.into(),
                next_group: 0,
                readers: Vec::new(),
                left_in_group: 0,
                rows_read: 0,
            })
        })
    }

    fn read_block(&mut self) -> Result<Option<Block>, Problem> {
        let width = self.columns.len();
        if self.left_in_group == 0 {
            if self.next_group == self.file.num_row_groups() || width == 0 {
                return Ok(None);
            }
            let group = self.file.get_row_group(self.next_group)?;
            let readers = self.leaves.iter().map(|(index, _)| group.get_column_reader(*index));
            self.readers = readers.collect::<Result<_, _>>()?;
            self.left_in_group = group.metadata().num_rows().try_into().or(Err(UNEVEN))?;
            self.next_group += 1;
        }
        let rows = self.left_in_group.min(BLOCK_CELLS / width);
        self.left_in_group -= rows;
        let mut block =
            Block { columns: Arc::clone(&self.columns), typed: true, ..Block::default() };
        block.cells.resize(rows * width, Cell::default());
        for (index, (reader, (_, leaf))) in self.readers.iter_mut().zip(&self.leaves).enumerate() {
            if (Column { block: &mut block, index, width, leaf }).read(reader)? != rows {
                return Err(UNEVEN.into());
            }
        }
        let roots = self.file.metadata().file_metadata().schema().get_fields();
        for row in 0..rows {
            if let Some(nested) = &mut self.nested {
                let fields = nested.next().ok_or(UNEVEN)??;
                for (column, (name, field)) in
                    (self.leaves.len()..width).zip(fields.get_column_iter())
                {
                    let kind = roots.iter().find(|root| root.name() == name);
                    let json = parquet_nested::json(field, kind.map(AsRef::as_ref));
                    let json = Some(json).filter(|json| !json.is_null());
                    let text = json.map(|json| json.to_string()).unwrap_or_default();
                    if block.text.len() + text.len() > MAX_BLOCK_BYTES {
                        return Err(
                            format!("the cells of {} are too long", self.columns[column]).into()
                        );
                    }
                    block.cells[row * width + column] = block.store(&text);
                }
            }
            self.rows_read += 1;
            block.rows.push(RowEnd {
                cells: (row + 1) * width,
                line: self.rows_read,
                flaw: Flaw::None,
            });
        }
        Ok(Some(block))
    }
}

impl Decoder for Parquet {
    fn next_block(&mut self) -> Result<Option<Block>, Problem> {
        guarded(|| self.read_block())
    }
}
