//! The text of a scenario, from a file or built in.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use dwellbench_files::read_text;
use dwellbench_simulator::{Segment, SettingError};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::diagnostic::{self, closest};
use super::{FORMAT, Settings, lookalike};
use crate::error::{Error, Result};

/// Names and texts, ordered by name.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));
/// Hundreds of times the longest shipped scenario.
const MAX_MIB: u64 = 1;

#[derive(Debug)]
pub struct Source {
    /// The built-in name, or the file's without its extension.
    pub name: String,
    /// How messages refer to it.
    label: String,
    pub text: Cow<'static, str>,
}

impl Source {
    /// Reads the file at `given`, or failing that takes it as a built-in name.
    pub fn find(given: &Path) -> Result<Self> {
        if given.exists() && !given.is_dir() {
            return Self::read(given);
        }
        Self::built_in(&given.to_string_lossy())
    }

    /// Whether a file is a scenario: it is named like one, or holds TOML.
    pub fn is_at(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
            || Self::read(path).is_ok_and(|source| DeTable::parse(&source.text).is_ok())
    }

    /// One that is in no file yet.
    pub fn of_text(label: &str, text: String) -> Self {
        Self { name: label.to_owned(), label: label.to_owned(), text: text.into() }
    }

    pub fn all_built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().map(|&(name, text)| Self {
            name: name.to_owned(),
            label: format!("scenarios/{name}.toml"),
            text: text.into(),
        })
    }

    pub fn built_in(name: &str) -> Result<Self> {
        Self::all_built_in().find(|source| source.name == name).ok_or_else(|| {
            let names: Vec<_> = BUILT_IN.iter().map(|(name, _)| *name).collect();
            let advice = match closest(name, &names) {
                Some(meant) => format!("did you mean {meant}?"),
                None => format!("the built-in ones are {}", names.join(", ")),
            };
            Error::Input(format!("no file or built-in scenario is named {name:?}; {advice}"))
        })
    }

    fn read(path: &Path) -> Result<Self> {
        let unreadable = |cause: &str| Error::file("read the scenario", path, cause);
        let text = read_text(path, MAX_MIB).map_err(|cause| unreadable(&cause.to_string()))?;
        if text.trim().is_empty() {
            return Err(unreadable(
                "it is empty; `dwellbench scenarios factory` prints an example",
            ));
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, label: path.display().to_string(), text: text.into() })
    }

    pub fn parse(&self) -> Result<Settings> {
        // A later format's keys would be called misspelt, so the format is looked at first.
        #[derive(Deserialize)]
        struct Versioned {
            format: Option<Spanned<u32>>,
        }
        let invalid = |error: toml::de::Error| match error
            .span()
            .and_then(|place| lookalike::behind(&self.text, place.start))
        {
            Some((place, message)) => self.complain(Some(place), &message),
            None => self.complain(error.span(), &diagnostic::in_plain_words(error.message())),
        };
        let Versioned { format } = toml::from_str(&self.text).map_err(invalid)?;
        if let Some(format) = format.filter(|format| *format.get_ref() != FORMAT) {
            let message = format!(
                "this dwellbench reads scenarios of format {FORMAT}; upgrade it, or write \
                 format = {FORMAT}"
            );
            return Err(self.complain(Some(format.span()), &message));
        }
        toml::from_str(&self.text).map_err(invalid)
    }

    /// Shows where the refused setting stands.
    pub fn refuse(&self, error: &SettingError) -> Error {
        self.complain(self.place_of(&error.path), &error.to_string())
    }

    /// The place of as much of `path` as the text has.
    fn place_of(&self, path: &[Segment]) -> Option<Range<usize>> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let found = path.iter().scan(&root, |value, segment| {
            let inner = match segment {
                Segment::Key(key) => value.get(key),
                Segment::Index(index) => value.get(index),
            }?;
            *value = inner.get_ref();
            Some(inner.span())
        });
        found.last()
    }

    fn complain(&self, place: Option<Range<usize>>, message: &str) -> Error {
        Error::Input(diagnostic::render(&self.label, &self.text, place, message))
    }
}
