//! Gives one setting of a scenario each of several values.

use std::str::FromStr;

use toml::{Table, Value};

use crate::error::{Error, Result};
use crate::scenario::{Scenario, in_plain_words};

/// Keys that a sweep sets itself, or that no answer depends on, and what to say about them.
const FIXED: [(&str, &str); 6] = [
    ("fleet.seed", "use --seeds"),
    ("pipeline.lookback", "use --lookback"),
    ("pipeline.min_dwell", "use --min-dwell"),
    ("load", "no answer depends on it"),
    ("goals", "use --goal"),
    ("format", "no answer depends on it"),
];

/// `KEY=A,B`
#[derive(Clone, Debug)]
pub struct Vary {
    pub key: String,
    pub values: Vec<String>,
}

impl FromStr for Vary {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, values) = text.split_once('=').unwrap_or_default();
        let (key, values) = (key.trim(), values.split(',').map(str::trim));
        if key.is_empty() || values.clone().any(str::is_empty) {
            return Err("write a key and its values, like noise.outages.every=2h,12h".to_owned());
        }
        let is_within = |fixed: &str| format!("{key}.").starts_with(&format!("{fixed}."));
        if let Some((_, advice)) = FIXED.iter().find(|(fixed, _)| is_within(fixed)) {
            return Err(format!("{key} cannot be varied; {advice}"));
        }
        Ok(Self { key: key.to_owned(), values: values.map(str::to_owned).collect() })
    }
}

impl Vary {
    /// The scenario with one of the values.
    pub fn apply(&self, scenario: &Scenario, value: &str) -> Result<Scenario> {
        let refuse =
            |problem: String| Error::Input(format!("--vary {}={value}: {problem}", self.key));
        let mut root = Value::try_from(&scenario.settings).map_err(|e| refuse(e.to_string()))?;
        let slot = self.key.split('.').try_fold(&mut root, enter).map_err(refuse)?;
        *slot = value.parse().unwrap_or_else(|_| value.into());
        let text = toml::to_string(&root).map_err(|e| refuse(e.to_string()))?;
        let settings = toml::from_str(&text).map_err(|e| refuse(in_plain_words(e.message())))?;
        let varied = Scenario::new(&scenario.name, settings).map_err(|e| refuse(e.to_string()))?;
        if !varied.fleet.group_names().eq(scenario.fleet.group_names()) {
            return Err(refuse("the groups must keep their names".to_owned()));
        }
        Ok(varied)
    }
}

/// A table's entry, which is added if need be, or a group by its name.
fn enter<'v>(value: &'v mut Value, key: &str) -> Result<&'v mut Value, String> {
    match value {
        Value::Table(table) => Ok(table.entry(key).or_insert_with(|| Table::new().into())),
        Value::Array(groups) => groups
            .iter_mut()
            .find(|group| group.get("name").and_then(Value::as_str) == Some(key))
            .ok_or_else(|| format!("the scenario has no group named `{key}`")),
        _ => Err(format!("what comes before `{key}` is a value, and has no keys")),
    }
}
