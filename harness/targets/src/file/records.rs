//! Finds the rows in an answer, which is CSV, a JSON array, JSON Lines or a document.

use std::borrow::Cow;

use dwellbench_files::is_same_name;
use dwellbench_target::Object;
use serde_json::Value;

/// Calls `take` for each row. `path` names an array inside each document.
pub fn each(
    answer: &[u8],
    path: Option<&str>,
    mut take: impl FnMut(&Object) -> Result<(), String>,
) -> Result<(), String> {
    let answer = answer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(answer).trim_ascii_start();
    match answer.first() {
        None => Ok(()),
        Some(b'<') => Err("the answer is HTML or XML, and not CSV or JSON".to_owned()),
        Some(b'{' | b'[') => {
            serde_json::Deserializer::from_slice(answer).into_iter().try_for_each(|document| {
                let document: Value =
                    document.map_err(|cause| format!("the answer is not JSON: {cause}"))?;
                let rows = match (path, &document) {
                    (Some(path), Value::Object(keys)) => cell(keys, path)
                        .ok_or_else(|| format!("the answer has no {path:?}, which `rows` names"))?,
                    _ => Cow::Borrowed(&document),
                };
                let rows = rows.as_array().map_or(std::slice::from_ref(&*rows), Vec::as_slice);
                let mut rows = rows.iter().filter(|row| !row.is_null());
                rows.try_for_each(|row| take(row.as_object().ok_or("a row is no JSON object")?))
            })
        }
        Some(_) => each_line(answer, take),
    }
}

fn each_line(
    answer: &[u8],
    mut take: impl FnMut(&Object) -> Result<(), String>,
) -> Result<(), String> {
    let unreadable = |cause| format!("the answer is neither JSON nor CSV: {cause}");
    let mut lines = csv::ReaderBuilder::new().trim(csv::Trim::Headers).from_reader(answer);
    let header = lines.headers().map_err(unreadable)?.clone();
    // An answer such as `OK` would otherwise be a table without rows.
    if header.len() < 2 {
        let start: String = header.as_slice().chars().take(80).collect();
        return Err(format!("the answer is neither JSON nor CSV with commas; it begins {start:?}"));
    }
    lines.records().try_for_each(|line| {
        let line = line.map_err(unreadable)?;
        let cells = line.iter().map(|text| if text.is_empty() { Value::Null } else { text.into() });
        take(&header.iter().map(str::to_owned).zip(cells).collect())
    })
}

/// A name matches whatever its case and underscores. With dots it reaches into nested JSON, also
/// where that is text in a cell.
pub fn cell<'a>(row: &'a Object, name: &str) -> Option<Cow<'a, Value>> {
    let alike = || row.iter().find(|(key, _)| is_same_name(key, name)).map(|(_, value)| value);
    if let Some(value) = row.get(name).or_else(alike) {
        return Some(Cow::Borrowed(value));
    }
    let (outer, inner) = name.split_once('.')?;
    let parsed = match cell(row, outer)? {
        Cow::Borrowed(Value::Object(keys)) => return cell(keys, inner),
        other => serde_json::from_str::<Object>(other.as_str()?).ok()?,
    };
    cell(&parsed, inner).map(|value| Cow::Owned(value.into_owned()))
}
