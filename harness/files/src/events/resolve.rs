//! Finds the columns of each field: by the options, by the field's own name, or by a usual one.

use super::mapping::Origin;
use super::options::{Field, Options};
use super::usual;
use crate::table::{columns_like, listed, named_column};
use crate::{Block, is_same_name};

/// InfluxDB's name for the sensor. Without it, a table's fields would be averaged together.
const INFLUX_FIELD: &str = "_field";

pub(super) type Origins = [Origin; 8];

/// Returns what the options and the fields' own names give.
pub(super) fn plainly(columns: &[String], options: &Options) -> Result<Origins, String> {
    let mut origins = Origins::default();
    for field in Field::ALL {
        origins[field as usize] = match given(field, columns, options)? {
            Some(origin) => origin,
            None => by_own_name(field, columns, options)?,
        };
    }
    Ok(origins)
}

/// Says whether they give all that a reading needs. The usual names then add nothing.
pub(super) fn is_complete(origins: &Origins) -> bool {
    let has = |field: Field| origins[field as usize] != Origin::Nowhere;
    has(Field::Timestamp) && has(Field::DeviceId) && (has(Field::Status) || has(Field::Value))
}

/// Maps each field that the options leave open by a usual name, if just one column fits best.
/// Returns the fields that it has mapped.
pub(super) fn by_usual_names(
    origins: &mut Origins,
    first: &Block,
    options: &Options,
) -> Vec<Field> {
    let (columns, mut mapped) = (first.columns(), Vec::new());
    let inner = options.rows().map(|path| inside(columns, path));
    for field in usual::fields().into_iter().filter(|field| !options.names(*field)) {
        let lacks = |field: Field| origins[field as usize] == Origin::Nowhere;
        if field == Field::Sensor && lacks(Field::Status) && lacks(Field::Value) {
            continue;
        }
        let others = Field::ALL.into_iter().filter(|other| *other != field);
        let used: Vec<_> = others.flat_map(|it| origins[it as usize].columns()).copied().collect();
        let best = |columns: &[String]| usual::best(field, columns, |it| !used.contains(&it));
        // What an item says of itself wins over what its document says.
        let found = match inner.as_deref().map(best).filter(|found| !found.is_empty()) {
            Some(found) => found,
            None if origins[field as usize] == Origin::Nowhere => best(columns),
            None => continue,
        };
        if let [column] = found[..] {
            origins[field as usize] = with_date(field, column, first);
            mapped.push(field);
        }
    }
    mapped
}

/// Returns the names of an item's own columns, and an empty one for each other column.
fn inside(columns: &[String], path: &str) -> Vec<String> {
    let own = |column: &String| Some(column.strip_prefix(path)?.strip_prefix('.')?.to_owned());
    columns.iter().map(|column| own(column).unwrap_or_default()).collect()
}

/// A column that holds only the time of day is joined to the column `date`.
fn with_date(field: Field, column: usize, first: &Block) -> Origin {
    let is_clock = |text: &str| text.find(':').is_some_and(|at| at <= 2);
    let cell = first.records().map(|row| row.get(column)).find(|text| !text.is_empty());
    let dates = first.columns().iter().position(|name| is_same_name(name, "date"));
    match dates.filter(|_| field == Field::Timestamp && cell.is_some_and(is_clock)) {
        Some(date) => Origin::Joined(vec![date, column]),
        None => Origin::Column(column),
    }
}

/// Returns the column of the end, if the timestamp's is named like a start.
pub(super) fn end_beside(timestamp: &Origin, columns: &[String]) -> Option<usize> {
    usual::depth(&columns[*timestamp.columns().last()?], &usual::STARTS)?;
    let is_end = |name: &String| {
        usual::array_of(name).is_none() && usual::depth(name, &usual::ENDS).is_some()
    };
    columns.iter().position(is_end)
}

fn given(field: Field, columns: &[String], options: &Options) -> Result<Option<Origin>, String> {
    let given = |all: &'_ [(Field, String)]| -> Vec<String> {
        let own = all.iter().filter(|(named, _)| *named == field);
        own.map(|(_, text)| text.trim().to_owned()).collect()
    };
    let found = match (&given(&options.events.columns)[..], &given(&options.events.constants)[..]) {
        ([], []) => return Ok(None),
        ([], [text]) => return Ok(Some(Origin::Constant(text.clone()))),
        (names, []) if names.len() == 1 || field == Field::Value => {
            let found = names.iter().map(|names| by_given_names(field, columns, names));
            found.collect::<Result<Vec<_>, _>>()?.concat()
        }
        _ => return Err(format!("{field} is given twice; keep one --column or --set for it")),
    };
    Ok(Some(match found[..] {
        [] => Origin::Nowhere,
        [column] => Origin::Column(column),
        _ => Origin::Joined(found),
    }))
}

/// A name that also occurs inside an array is left to the usual names, which go by depth.
fn by_own_name(field: Field, columns: &[String], options: &Options) -> Result<Origin, String> {
    let find = |columns: &[String]| -> Vec<_> {
        field.names().iter().flat_map(|name| columns_like(columns, name)).collect()
    };
    let inner = options.rows().map(|path| find(&inside(columns, path)));
    let mut found = inner.filter(|found| !found.is_empty()).unwrap_or_else(|| find(columns));
    if field == Field::Sensor && found.is_empty() {
        found.extend(columns.iter().position(|column| column == INFLUX_FIELD));
    }
    match found[..] {
        _ if found.iter().any(|it| usual::array_of(&columns[*it]).is_some()) => Ok(Origin::Nowhere),
        [] => Ok(Origin::Nowhere),
        [column] => Ok(Origin::Column(column)),
        _ => Err(all_fit(field, &found, columns)),
    }
}

pub(super) fn all_fit(field: Field, found: &[usize], columns: &[String]) -> String {
    let names = listed(found.iter().map(|column| &columns[*column]));
    format!("the columns {names} all fit {field}; choose with --column {field}=NAME")
}

fn by_given_names(field: Field, columns: &[String], names: &str) -> Result<Vec<usize>, String> {
    let is_one_name = columns.iter().any(|column| column == names);
    let splits = |c| !is_one_name && (c == '+' || c == ',' && field == Field::Value);
    let parts = names.split(splits).filter(|name| !name.is_empty());
    parts
        .map(|name| named_column(columns, name).map_err(|why| format!("--column {field}: {why}")))
        .collect()
}

/// Says why no column gives a field that every row needs.
pub(super) fn lacks(field: Field, columns: &[String], options: &Options) -> String {
    let fitting = usual::best(field, columns, |_| true);
    if fitting.len() > 1 && !options.names(field) {
        return all_fit(field, &fitting, columns);
    }
    let names: Vec<_> = field.names().iter().copied().chain(usual::names(field)).collect();
    let mut fitting = columns.iter().filter(|column| usual::depth(column, &names).is_some());
    if let Some(array) = fitting.find_map(|column| usual::array_of(column)) {
        return format!(
            "only the items of the array {array:?} give {field}. If each item is a reading, add \
             --rows {array}"
        );
    }
    let is_time = |column: &&String| column.to_lowercase().contains("time");
    let other_way = match field {
        Field::DeviceId => {
            ". If each column is a device, add --column 'status=*' or --column 'value=*'. Only if \
             all rows are of one device, add --set device_id=NAME"
        }
        _ if columns.len() == 1 => ", or name the --delimiter",
        _ if columns.iter().filter(is_time).count() > 1 => {
            ". If each tag has a time column of its own, write * for the tag, as in --column \
             'timestamp=* Time' --column 'value=* Value'"
        }
        _ => ", or add --no-header if the first row is data",
    };
    let all = listed(columns);
    format!(
        "no column gives {field}; name one with --column {field}=NAME{other_way}. The columns are {all}"
    )
}
