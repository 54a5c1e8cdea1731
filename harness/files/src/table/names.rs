//! Finding a column by what a person would call it.

use crate::cell::excerpt;

/// A message lists so many columns.
const LISTED: usize = 40;

pub(super) fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// Whether two names differ only in case, spaces and punctuation.
pub fn is_same_name(one: &str, other: &str) -> bool {
    letters(one).next().is_some() && letters(one).eq(letters(other))
}

fn columns_where(columns: &[String], fits: impl Fn(&str) -> bool) -> Vec<usize> {
    (0..columns.len()).filter(|column| fits(&columns[*column])).collect()
}

/// The columns with this name, whatever the case, spaces and punctuation. Failing those, the
/// nested ones with this name, such as `payload.status` for `status`.
pub(crate) fn columns_like(columns: &[String], name: &str) -> Vec<usize> {
    let alike = |column: &str| is_same_name(name, column);
    let whole = columns_where(columns, alike);
    if !whole.is_empty() {
        return whole;
    }
    columns_where(columns, |column| column.match_indices('.').any(|(at, _)| alike(&column[at..])))
}

/// The one column that an option means: by its name, or else by its number from 1.
pub fn named_column(columns: &[String], name: &str) -> Result<usize, String> {
    let name = name.trim();
    let exact = columns_where(columns, |column| column == name);
    let found = if exact.is_empty() { columns_like(columns, name) } else { exact };
    match (&found[..], name.parse::<usize>()) {
        ([column], _) => Ok(*column),
        ([], Ok(number)) if (1..=columns.len()).contains(&number) => Ok(number - 1),
        ([], _) => {
            let nearness =
                |column: &&String| strsim::jaro(&column.to_lowercase(), &name.to_lowercase());
            let nearest = columns.iter().max_by(|a, b| nearness(a).total_cmp(&nearness(b)));
            let advice = nearest.filter(|column| nearness(column) > 0.8);
            let advice = advice.map(|column| format!(" (did you mean {column:?}?)"));
            let (advice, all) = (advice.unwrap_or_default(), listed(columns));
            Err(format!("there is no column {name:?}{advice}; the columns are {all}"))
        }
        ([first, second, ..], _) => Err(format!(
            "columns {} and {} both fit the name {name:?}; give the number of the one you mean",
            first + 1,
            second + 1
        )),
    }
}

/// Names for a message.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let mut shown: Vec<_> = names.into_iter().take(LISTED + 1).map(|name| excerpt(name)).collect();
    if let Some(last) = shown.get_mut(LISTED) {
        "...".clone_into(last);
    }
    shown.join(", ")
}
