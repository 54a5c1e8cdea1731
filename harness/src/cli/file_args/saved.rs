//! File options in a TOML file. Each key is the name of a flag.

use std::path::Path;

use toml::{Table, Value};

const FORMAT: i64 = 1;
const MAX_FILE_MIB: u64 = 1;

/// A flag without its dashes, and its text unless it is a switch.
pub type Word = (String, Option<String>);

/// A table such as `[column]` gives a `KEY=TEXT` for each entry, and a list gives each item.
pub fn read(path: &Path) -> Result<Vec<Word>, String> {
    let text = dwellbench_files::read_text(path, MAX_FILE_MIB).map_err(|why| why.to_string())?;
    let mut table: Table = text.parse().map_err(|why: toml::de::Error| why.to_string())?;
    match table.remove("format") {
        None | Some(Value::Integer(FORMAT)) => {}
        Some(other) => return Err(format!("this release reads format {FORMAT}, not {other}")),
    }
    let mut words = Vec::new();
    for (key, value) in table {
        let flag = key.replace('_', "-");
        match value {
            Value::Boolean(is_on) => words.extend(is_on.then_some((flag, None))),
            Value::Table(entries) => {
                for (name, value) in entries {
                    let named = |text| (flag.clone(), Some(format!("{name}={text}")));
                    words.extend(texts(&key, value)?.into_iter().map(named));
                }
            }
            value => {
                words.extend(texts(&key, value)?.into_iter().map(|it| (flag.clone(), Some(it))));
            }
        }
    }
    Ok(words)
}

fn texts(key: &str, value: Value) -> Result<Vec<String>, String> {
    let text = |value| match value {
        Value::String(text) => Ok(text),
        Value::Array(_) | Value::Table(_) => {
            Err(format!("{key}: write a text, or a list of texts"))
        }
        plain => Ok(plain.to_string()),
    };
    match value {
        Value::Array(items) => items.into_iter().map(text).collect(),
        value => Ok(vec![text(value)?]),
    }
}

/// Returns the text of a file that gives these words again. The `lists` are flags that can repeat.
pub fn text(words: &[Word], lists: &[&str]) -> String {
    let mut table = Table::new();
    for (flag, text) in words {
        let value = text.clone().map_or(Value::Boolean(true), Value::String);
        match table.entry(flag).or_insert(Value::Array(Vec::new())) {
            Value::Array(items) if lists.contains(&flag.as_str()) => items.push(value),
            single => *single = value,
        }
    }
    format!("format = {FORMAT}\n{}", toml::to_string_pretty(&table).expect("it holds only texts"))
}
