//! The file options, which every command that reads events shares.

mod flags;
mod saved;

use std::path::{Path, PathBuf};

use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser};
use dwellbench_files::{Delivered, EventFiles, EventOptions, Field, RecordOptions};
use dwellbench_proto::Pipeline;

use self::flags::Flags;
use self::saved::Word;
use crate::analysis::evidence::Conventions;
use crate::error::{Error, Result};
use crate::out_dir::{keep_apart, write_file};
use crate::output::{self, format};

/// The flags that name the saved file, and are not in it.
const OF_SAVING: [&str; 2] = ["options", "save-options"];
const REPEATABLE: [&str; 4] = ["column", "set", "default", "where"];
/// The flags about how times and numbers are written.
const OF_TEXT: [&str; 6] =
    ["timezone", "repeated-hour", "date-order", "time-format", "year", "decimal"];

/// How to read a file of events: the flags, on top of what `--options` has saved.
#[derive(Clone, Debug, Default)]
pub struct FileArgs {
    flags: Box<Flags>,
    words: Vec<Word>,
}

impl Args for FileArgs {
    fn augment_args(command: Command) -> Command {
        Flags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args_for_update(command)
    }
}

impl FromArgMatches for FileArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (flags, typed) = (Box::new(Flags::from_arg_matches(matches)?), typed_words(matches));
        let Some(path) = &flags.options else { return Ok(Self { flags, words: typed }) };
        let wrong =
            |why| clap::Error::raw(ErrorKind::InvalidValue, format!("{}: {why}", path.display()));
        let mut words = saved::read(path).map_err(wrong)?;
        words.retain(|saved| typed.iter().all(|typed| subject(typed) != subject(saved)));
        words.extend(typed);
        Ok(Self { flags: parse(&words).map_err(wrong)?.into(), words })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

fn typed_words(matches: &ArgMatches) -> Vec<Word> {
    let mut words = Vec::new();
    for arg in Flags::command().get_arguments() {
        let (id, flag) = (arg.get_id().as_str(), arg.get_long().unwrap_or_default());
        if matches.value_source(id) == Some(ValueSource::CommandLine) {
            let texts = matches.get_raw(id).into_iter().flatten().map(|it| it.to_string_lossy());
            let takes_text = arg.get_action().takes_values();
            words
                .extend(texts.map(|text| (flag.to_owned(), takes_text.then(|| text.into_owned()))));
        }
    }
    words
}

/// Returns what a word is about. Conditions add up, so each is about itself.
fn subject((flag, text): &Word) -> (&str, Option<String>) {
    let field = || Some(text.as_ref()?.split_once('=')?.0.parse::<Field>().ok()?.to_string());
    match flag.as_str() {
        "column" | "set" => ("column", field()),
        "default" => (flag, field()),
        "where" => (flag, text.clone()),
        _ => (flag, None),
    }
}

fn parse(words: &[Word]) -> Result<Flags, String> {
    let typed = |(flag, text): &Word| match text {
        Some(text) => format!("--{flag}={text}"),
        None => format!("--{flag}"),
    };
    let arguments = std::iter::once(String::new()).chain(words.iter().map(typed));
    Flags::try_parse_from(arguments).map_err(|error| match error.kind() {
        ErrorKind::UnknownArgument | ErrorKind::DisplayHelp => {
            let key = error.get(ContextKind::InvalidArg).map(ToString::to_string);
            let command = Flags::command();
            let known = command.get_arguments().filter_map(clap::Arg::get_long);
            let known: Vec<_> = known.filter(|flag| !OF_SAVING.contains(flag)).collect();
            let key = key.as_deref().unwrap_or("help").trim_start_matches('-');
            format!("{key} is no file option; those are {}", known.join(", "))
        }
        _ => {
            let text = error.to_string();
            text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ").to_owned()
        }
    })
}

impl FileArgs {
    /// The name of a flag that was given, if any was.
    pub fn any_given(&self) -> Option<&str> {
        self.words.last().map(|(flag, _)| flag.as_str())
    }

    /// The name of a flag that was given about how times or numbers are written, if any was.
    pub fn first_about_text(&self) -> Option<&str> {
        self.words.iter().map(|(flag, _)| flag.as_str()).find(|flag| OF_TEXT.contains(flag))
    }

    pub fn conventions(&self) -> Conventions {
        let EventOptions { times, table, .. } = self.flags.events();
        Conventions { times, encoding: table.encoding }
    }

    /// Also saves them, if that was asked for. The saved file replaces none of the `inputs`.
    pub fn options(&self, inputs: &[PathBuf]) -> Result<(EventOptions, RecordOptions)> {
        if let Some(path) = &self.flags.save_options {
            inputs.iter().try_for_each(|input| keep_apart(input, path))?;
            self.save(path)?;
        }
        Ok((self.flags.events(), self.flags.records()))
    }

    fn save(&self, path: &Path) -> Result<()> {
        if path.exists() && saved::read(path).and_then(|words| parse(&words)).is_err() {
            let why = "holds something other than file options, and is left as it is";
            return Err(Error::Input(format!("--save-options: {} {why}", path.display())));
        }
        let mut words = self.words.clone();
        words.retain(|(flag, _)| !OF_SAVING.contains(&flag.as_str()));
        let text = saved::text(&words, &REPEATABLE);
        write_file(path, text)?;
        output::note(format_args!("From now on, --options {} says the same.", path.display()));
        Ok(())
    }

    /// `-` is standard input.
    pub fn open(&self, paths: &[PathBuf]) -> Result<EventFiles> {
        let (events, records) = self.options(paths)?;
        let is_in_parts = paths.len() > 1 || paths.iter().any(|path| path.is_dir());
        let is_filtered = self.words.iter().any(|(flag, _)| flag == "where");
        if records.year.is_some() && (is_in_parts || is_filtered) {
            output::warn(
                "--year is that of the first row that is read of each file; if some begin in a later \
                 year, join the files in order, and leave out --where",
            );
        }
        Ok(EventFiles::open(paths, events)?.with_records(records))
    }
}

/// Tells the user how the files were understood, and what was wrong with them.
pub fn explain(delivered: &Delivered, pipeline: &Pipeline) {
    let Delivered { notes, now, .. } = delivered;
    notes.understood.iter().for_each(output::note);
    if notes.left_out > 0 {
        output::note(format_args!("--where left out {}.", format::counted(notes.left_out, "row")));
    }
    if delivered.after_now > 0 {
        let rows = format::counted(delivered.after_now, "row");
        output::note(format_args!("--now left out {rows} with a later arrival."));
    }
    if delivered.sorted {
        output::note("The rows were not in order of arrival, and have been sorted.");
    }
    if !delivered.has_arrivals {
        let repeats = if notes.has_ids { ", and every repeat of an id is a duplicate" } else { "" };
        output::note(format_args!(
            "There are no arrivals: all rows arrive at {now}, in file order, so the lookback and \
             the future check have nothing to go by{repeats}."
        ));
    }
    notes.warnings_under(pipeline).iter().for_each(output::warn);
}
