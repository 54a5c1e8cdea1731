//! The files of a table that is a folder, as Spark and data lakes write one.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::Value;
use walkdir::WalkDir;

use crate::error::Problem;

const DELTA_LOG: &str = "_delta_log";
/// How Hive and Spark name the partition of a missing value.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) type Partitions = Vec<(String, String)>;

/// Returns each file with its partitions, in order of their names.
pub(super) fn files(folder: &Path) -> Result<Vec<(PathBuf, Partitions)>, Problem> {
    if folder.join(DELTA_LOG).is_dir() {
        return delta_files(folder);
    }
    if let Some(table) = delta_table_above(folder) {
        return Err(part_of_delta(&table).into());
    }
    let (mut files, mut walk) = (
        Vec::new(),
        WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter(),
    );
    while let Some(entry) = walk.next().transpose()? {
        if let Some(format) = logged_format(Path::new(entry.file_name())) {
            return Err(format!(
                "{} belongs to {format} table, whose folder also keeps outdated files. Name a \
                 Delta table's own folder, and export any other",
                entry.path().display()
            )
            .into());
        }
        match (is_hidden(entry.file_name()), entry.file_type()) {
            (true, kind) if kind.is_dir() => walk.skip_current_dir(),
            (false, kind) if kind.is_file() && entry.metadata()?.len() > 0 => {
                files.push((entry.path().to_owned(), partitions(entry.path())));
            }
            _ => {}
        }
    }
    if files.is_empty() { Err("there are no files in this folder".into()) } else { Ok(files) }
}

/// Such as `_SUCCESS`, `.part-0.crc` and `__MACOSX`, but not the partition `_year=2026`.
pub(super) fn is_hidden(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

/// Returns the format of table that this path is part of the log of.
pub(super) fn logged_format(path: &Path) -> Option<&'static str> {
    path.iter().find_map(|name| match &*name.to_string_lossy() {
        DELTA_LOG => Some("a Delta"),
        ".hoodie" => Some("a Hudi"),
        name => name.ends_with(".metadata.json").then_some("an Iceberg"),
    })
}

/// Returns the keys and values of the folders right above a file that are named `key=value`.
pub(super) fn partitions(file: &Path) -> Partitions {
    let partition = |name: &OsStr| {
        let (key, value) = name.to_str()?.split_once('=')?;
        Some((decoded(key), if value == NULL_PARTITION { String::new() } else { decoded(value) }))
    };
    let mut found: Vec<_> = file.iter().rev().skip(1).map_while(partition).collect();
    found.reverse();
    found
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Returns the Delta table that a file or a folder lies in.
pub(crate) fn delta_table_above(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    path.ancestors().skip(1).find(|folder| folder.join(DELTA_LOG).is_dir()).map(Path::to_owned)
}

pub(crate) fn part_of_delta(table: &Path) -> String {
    format!(
        "it is part of a Delta table, whose folder also keeps outdated files; name {} instead",
        table.display()
    )
}

/// Replays the log from its first commit, and returns the files that are left, oldest first.
fn delta_files(table: &Path) -> Result<Vec<(PathBuf, Partitions)>, Problem> {
    let refuse = |why: &str| -> Problem {
        format!("this Delta table {why}, so dwellbench cannot read it; export it as Parquet").into()
    };
    let log = table.join(DELTA_LOG);
    let version = |entry: std::io::Result<std::fs::DirEntry>| {
        entry.ok()?.file_name().to_str()?.split('.').next()?.parse::<u64>().ok()
    };
    let last = log.read_dir()?.filter_map(version).max().ok_or_else(|| refuse("has no commit"))?;
    let (mut live, mut actions) = (BTreeMap::new(), 0..);
    for version in 0..=last {
        let commit = File::open(log.join(format!("{version:020}.json")))
            .map_err(|_| refuse("keeps its early commits only in a checkpoint"))?;
        for action in serde_json::Deserializer::from_reader(BufReader::new(commit)).into_iter() {
            let action: Value =
                action.map_err(|why| format!("commit {version} is damaged: {why}"))?;
            let mapping = &action["metaData"]["configuration"]["delta.columnMapping.mode"];
            if mapping.as_str().is_some_and(|mode| mode != "none") {
                return Err(refuse("maps its columns to other names"));
            }
            if action["add"]["deletionVector"].is_object() {
                return Err(refuse("has deletion vectors"));
            }
            if let Some(path) = action["remove"]["path"].as_str() {
                live.remove(&decoded(path));
            }
            if let Some(path) = action["add"]["path"].as_str() {
                let values = action["add"]["partitionValues"].as_object().into_iter().flatten();
                let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
                let values: Partitions =
                    values.map(|(key, value)| (key.clone(), text(value))).collect();
                live.insert(decoded(path), (actions.next(), values));
            }
        }
    }
    if live.keys().any(|path| path.starts_with('/') || path.contains(":/") || path.contains("../"))
    {
        return Err(refuse("has files outside its folder"));
    }
    let mut files: Vec<_> = live.into_iter().collect();
    files.sort_by_key(|(_, (nth, _))| *nth);
    Ok(files.into_iter().map(|(path, (_, values))| (table.join(path), values)).collect())
}
