//! A sheet of an Excel workbook, as CSV. Its lines are the sheet's rows.

use std::io::{BufRead, BufReader, Read, Write};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use crate::error::Problem;
use crate::table::bytes::{SharedFile, Stream, piped};
use crate::table::guard::guarded;
use crate::table::source::Archive;
use crate::table::{MAX_COLUMNS, MAX_LINE_BYTES, listed, too_many_columns};

/// Of all sheets, unpacked. A million rows of ten cells take about 400 MiB.
const MAX_SHEETS_MIB: u64 = 2048;
/// Of the other parts, such as the table of texts, which are held in memory.
const MAX_HELD_MIB: u64 = 128;
/// Excel's own limit.
const MAX_ROWS: u32 = 1 << 20;

type Workbook = Xlsx<BufReader<SharedFile>>;

/// Also returns the name of the sheet. Only one may have cells, unless it is named.
pub(in crate::table) fn as_csv(
    mut archive: Archive,
    wanted: Option<&str>,
) -> Result<(String, Stream), Problem> {
    let (mut workbook, sheet) = guarded(|| {
        check_sizes(&mut archive)?;
        let mut workbook = Xlsx::new(BufReader::new(archive.into_inner()))?;
        choose(&mut workbook, wanted).map(|sheet| (workbook, sheet))
    })?;
    Ok((sheet.clone(), piped(move |out| write_sheet(&mut workbook, &sheet, out))?))
}

/// The library trusts the file, so the parts that it will read are measured first.
fn check_sizes(archive: &mut Archive) -> Result<(), Problem> {
    let (mut sheets, mut held, mut text) = (MAX_SHEETS_MIB << 20, MAX_HELD_MIB << 20, Vec::new());
    for index in 0..archive.len() {
        let part = archive.by_index(index)?;
        let name = part.name()?.to_lowercase();
        if ["/media/", "/pivotcache/", "/embeddings/"].iter().any(|unread| name.contains(unread)) {
            continue;
        }
        let (room, limit) = if name.contains("worksheets/") {
            (&mut sheets, MAX_SHEETS_MIB)
        } else {
            (&mut held, MAX_HELD_MIB)
        };
        let too_large = || format!("unpacked, it is past the limit of {limit} MiB; save it as CSV");
        if part.size() > *room {
            return Err(too_large().into());
        }
        let mut part = BufReader::new(part.take(*room));
        while (&mut part).take(MAX_LINE_BYTES as u64).read_until(b'<', &mut text)? > 0 {
            if text.len() == MAX_LINE_BYTES {
                return Err(format!("a cell is past the limit of {} MiB", text.len() >> 20).into());
            }
            text.clear();
        }
        *room = Some(part.get_ref().limit()).filter(|left| *left > 0).ok_or_else(too_large)?;
    }
    Ok(())
}

fn choose(workbook: &mut Workbook, wanted: Option<&str>) -> Result<String, Problem> {
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    if let Some(wanted) = wanted {
        let names = || sheets.iter().map(|sheet| &sheet.name);
        let found = names().find(|name| name.to_lowercase() == wanted.trim().to_lowercase());
        let absent = || format!("there is no sheet {wanted:?}; the sheets are {}", listed(names()));
        return Ok(found.cloned().ok_or_else(absent)?);
    }
    let mut filled = Vec::new();
    for sheet in sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        let mut cells = workbook.worksheet_cells_reader(&sheet.name)?;
        while let Some(cell) = cells.next_cell()? {
            if *cell.get_value() != DataRef::Empty {
                filled.push(sheet.name);
                break;
            }
        }
    }
    match &filled[..] {
        [] => Err("the workbook is empty".into()),
        [only] => Ok(only.clone()),
        all => {
            Err(format!("the sheets {} all have cells; choose with --sheet NAME", listed(all))
                .into())
        }
    }
}

fn write_sheet(workbook: &mut Workbook, sheet: &str, out: &mut dyn Write) -> Result<(), Problem> {
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    let mut at = (0, 0);
    while let Some(cell) = cells.next_cell()? {
        let (Some(text), (row, column)) = (text_of(cell.get_value()), cell.get_position()) else {
            continue;
        };
        if row >= MAX_ROWS || (row, column) < at {
            return Err("the workbook is damaged: its cells are out of order".into());
        }
        if column as usize >= MAX_COLUMNS {
            return Err(too_many_columns());
        }
        let commas = if row == at.0 { column - at.1 } else { column };
        let gap = "\n".repeat((row - at.0) as usize) + &",".repeat(commas as usize);
        write!(out, "{gap}\"{}\"", text.replace('"', "\"\"").replace('\n', " "))?;
        at = (row, column);
    }
    Ok(())
}

fn text_of(value: &DataRef<'_>) -> Option<String> {
    Some(match value {
        DataRef::Empty => return None,
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::DateTime(time) => time_text(time),
        DataRef::Error(error) => error.to_string(),
    })
}

/// A date alone and a clock alone stay so, since they may be joined.
fn time_text(time: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let clock = format!("{hour:02}:{minute:02}:{second:02}.{milli:03}");
    match time.as_f64() {
        days if days < 1.0 => clock,
        days if days.fract() == 0.0 => date,
        _ => format!("{date}T{clock}"),
    }
}
