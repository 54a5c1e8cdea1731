//! What a table's columns and first records show of a mapping that misses something.

use crate::Record;
use crate::cell::excerpt;
use crate::events::mapping::{Mapping, Origin};
use crate::events::options::{Field, Options};
use crate::events::{resolve, usual};

pub(in crate::events) fn of_columns(
    mapping: &Mapping,
    first: &[Record<'_>],
    options: &Options,
    doubtful_mark: Option<&str>,
) -> impl Iterator<Item = String> {
    let doubts = [
        one_item(mapping, options),
        nested_status(mapping, options),
        unread_end(mapping, options),
        unread_signal(mapping, first, options),
        doubtful_mark.map(unproven_mark),
    ];
    doubts.into_iter().flatten()
}

fn unproven_mark(value: &str) -> String {
    let (mark, other, why) = if value.contains(',') {
        ("comma", "point", "since")
    } else {
        ("point", "comma", "though")
    };
    format!(
        "the {mark} in {} is read as a decimal mark, {why} semicolons part the cells. Add \
         --decimal {mark} if it is one, or --decimal {other} if it marks thousands",
        excerpt(value)
    )
}

fn one_item(mapping: &Mapping, options: &Options) -> Option<String> {
    let column = &mapping.columns[*mapping.of(Field::Timestamp).columns().first()?];
    let array = usual::array_of(column).filter(|array| Some(*array) != options.rows())?;
    let second = column.replacen(&format!("{array}.0."), &format!("{array}.1."), 1);
    (second != *column && mapping.columns.contains(&second)).then(|| {
        format!(
            "only the first item of the array {array:?} is read. If each item is a reading, add \
             --rows {array} and leave the 0 out of the names"
        )
    })
}

/// Home Assistant has its `state` at the top, and may have an attribute `status`.
fn nested_status(mapping: &Mapping, options: &Options) -> Option<String> {
    let taken =
        mapping.of(Field::Status).columns().first().filter(|_| !options.names(Field::Status))?;
    let best =
        usual::best(Field::Status, &mapping.columns, |it| it == *taken || mapping.is_unused(it));
    let rival = best.first().filter(|_| !best.contains(taken) && options.rows().is_none())?;
    let [taken, rival] = [taken, rival].map(|column| excerpt(&mapping.columns[*column]));
    Some(format!(
        "the status is read from {taken}, though {rival} may be it. Choose with --column status=NAME"
    ))
}

fn unread_end(mapping: &Mapping, options: &Options) -> Option<String> {
    let end = resolve::end_beside(mapping.of(Field::Timestamp), &mapping.columns)?;
    let name = excerpt(&mapping.columns[end]);
    (mapping.is_unused(end) && options.records.ended_at.is_none()).then(|| {
        format!(
            "the column {name} is not read, so each status lasts until the next row. If it ends the \
             status, add --ended-at {name}"
        )
    })
}

/// The column must differ between the rows of one device.
fn unread_signal(mapping: &Mapping, first: &[Record<'_>], options: &Options) -> Option<String> {
    if options.names(Field::Sensor) || mapping.has(Field::Sensor) {
        return None;
    }
    let (mut one, mut other) = (String::new(), String::new());
    let (devices, earliest): (&Origin, _) = (mapping.of(Field::DeviceId), first.first()?);
    let device = devices.text(earliest, &mut one);
    let mut varies = |column: &usize| {
        let differs = |row: &&Record<'_>| row.get(*column) != earliest.get(*column);
        first.iter().filter(differs).any(|row| devices.text(row, &mut other) == device)
    };
    let fitting = usual::best(Field::Sensor, &mapping.columns, |column| mapping.is_unused(column));
    let name = excerpt(&mapping.columns[fitting.into_iter().find(&mut varies)?]);
    Some(format!(
        "the column {name} is not read, so the signals that it may name count as one. If it does, \
         add --column sensor={name}"
    ))
}
