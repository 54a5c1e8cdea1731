//! Tables with columns for each device or tag, which `--column 'status=*'` describes.

use super::mapping::{Mapping, Origin};
use super::options::{Field, Options};
use crate::error::Problem;
use crate::table::{Rows, listed};
use crate::{FileError, Record, Source, Table};

/// The fields that the text under `*` goes into, and what the new table calls their columns.
const NAMED: [(Field, &str); 3] = [
    (Field::DeviceId, "device from *"),
    (Field::Sensor, "sensor from *"),
    (Field::EventId, "id from *"),
];

/// Makes a row of each group of columns in which `*` stands for the same text.
struct Lengthener {
    /// The longest come first, and so get the columns that a shorter one fits too.
    patterns: Vec<String>,
    /// The columns that other fields read.
    claimed: Vec<usize>,
    /// Each of these new columns holds what the field would, and then the text under `*`.
    named: Vec<(&'static str, Origin)>,
    /// How many columns have been sorted into the next two.
    sorted: usize,
    shared: Vec<usize>,
    /// For each text under `*`, its column of each pattern.
    groups: Vec<(String, Vec<Option<usize>>)>,
    joined: String,
    /// Whether `--default` fills a pattern's empty cells.
    has_default: bool,
}

/// The text under `*` names the device, unless there is one already and the cells are only values.
pub(super) fn lengthen(
    table: Table,
    options: &Options,
    source: &Source,
) -> Result<(Table, Options), FileError> {
    let columns = table.first().columns();
    let is_pattern = |name: &String| name.contains('*') && !columns.contains(name);
    let starred: Vec<_> = options.events.columns.iter().filter(|it| is_pattern(&it.1)).collect();
    let has_default = starred.iter().any(|it| options.default_of(it.0).is_some());
    let mut options = options.clone();
    if starred.is_empty() {
        return Ok((table, options));
    }
    let problem = |why| FileError::new(source.name(), why);
    let mut others = options.clone();
    others.events.columns.iter_mut().filter(|it| is_pattern(&it.1)).for_each(|it| it.1.clear());
    (others.events.filters, others.records.comparisons) = Default::default();
    let mapping = Mapping::partial(table.first(), &others).map_err(problem)?;
    let names_device =
        !mapping.has(Field::DeviceId) || starred.iter().any(|it| it.0 == Field::Status);
    let is_named = |field| match field {
        Field::DeviceId => names_device,
        Field::Sensor => !names_device,
        _ => !names_device && mapping.has(field),
    };
    let mut named = Vec::new();
    for (field, name) in NAMED.into_iter().filter(|(field, _)| is_named(*field)) {
        options.events.constants.retain(|it| it.0 != field);
        options.events.columns.retain(|it| it.0 != field);
        options.events.columns.push((field, name.to_owned()));
        named.push((name, mapping.of(field).clone()));
    }
    let mut patterns: Vec<_> = starred.iter().map(|it| it.1.trim().to_owned()).collect();
    patterns.sort_by_key(|pattern| std::cmp::Reverse(pattern.len()));
    let claimed = mapping.origins.iter().flat_map(Origin::columns).copied().collect();
    let (sorted, shared, groups, joined) = Default::default();
    let mut lengthener =
        Lengthener { patterns, claimed, named, sorted, shared, groups, joined, has_default };
    lengthener.sort(columns);
    let is_unmet = |nth: &usize| lengthener.groups.iter().all(|(_, own)| own[*nth].is_none());
    if let Some(nth) = (0..lengthener.patterns.len()).find(is_unmet) {
        let (pattern, all) = (&lengthener.patterns[nth], listed(columns));
        return Err(problem(format!("no column fits {pattern:?}; the columns are {all}")));
    }
    Ok((table.rewritten(move |record, rows| lengthener.add(record, rows))?, options))
}

impl Lengthener {
    fn sort(&mut self, columns: &[String]) {
        for (column, name) in columns.iter().enumerate().skip(self.sorted) {
            let under_star = |(nth, pattern): (usize, &String)| {
                let (before, after) = pattern.split_once('*')?;
                let text = name.strip_prefix(before)?.strip_suffix(after)?.trim();
                (!text.is_empty() && !self.claimed.contains(&column)).then_some((nth, text))
            };
            let Some((nth, text)) = self.patterns.iter().enumerate().find_map(under_star) else {
                self.shared.push(column);
                continue;
            };
            let known = self.groups.iter().position(|(own, _)| own == text);
            let group = known.unwrap_or_else(|| {
                self.groups.push((text.to_owned(), vec![None; self.patterns.len()]));
                self.groups.len() - 1
            });
            self.groups[group].1[nth] = Some(column);
        }
        self.sorted = columns.len();
    }

    /// A group whose cells are all empty makes no row, unless there is a default.
    fn add(&mut self, record: Record<'_>, rows: &mut Rows) -> Result<(), Problem> {
        self.sort(record.columns());
        let cell = |column: &Option<usize>| column.map_or("", |column| record.get(column));
        for (text, own) in self
            .groups
            .iter()
            .filter(|it| self.has_default || it.1.iter().any(|it| !cell(it).is_empty()))
        {
            for column in &self.shared {
                rows.set(&record.columns()[*column], record.get(*column))?;
            }
            self.patterns.iter().zip(own).try_for_each(|(name, it)| rows.set(name, cell(it)))?;
            for (name, origin) in &self.named {
                match origin.text(&record, &mut self.joined) {
                    "" => rows.set(name, text)?,
                    before => rows.set(name, &[before, "/", text].concat())?,
                }
            }
            rows.end(record.line())?;
        }
        Ok(())
    }
}
