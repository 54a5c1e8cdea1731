//! The setting that the page shows. It travels as flags, in the address and in every question.

use clap::{Args, FromArgMatches};
use dwellbench_proto::{Pipeline, Span};
use serde::Deserialize;

use super::Explorer;
use crate::analysis::sweep::Axes;
use crate::error::{Error, Result};
use crate::scenario::RuleArgs;

/// The page may set these. None of them names a file.
pub const PAGE_FLAGS: [&str; 10] = [
    "lookback",
    "min-dwell",
    "goal",
    "status-dwell",
    "damp-above",
    "damp-window",
    "damp-dwell",
    "status-from",
    "dedup-key",
    "decimals",
];
/// The slider stops at so many seconds. All the dwells that `sweep` tries by itself are among them.
const STOPS: [i64; 15] = [0, 2, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 300, 600];

/// Each has its name, without the dashes, and its value.
pub type Flags = Vec<(String, String)>;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct SettingArgs {
    /// The lookback to start with [default: the scenario's, else 6h]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    lookback: Option<Span>,
    /// The dwell to start with [default: the scenario's, else 2m]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    min_dwell: Option<Span>,
    /// A limit that the settings must meet, as for `sweep`; may be repeated [default: the scenario's]
    #[arg(long, value_name = "TEXT")]
    goal: Vec<String>,
    #[command(flatten)]
    pub rules: RuleArgs,
}

/// A question that needs nothing else.
#[derive(Deserialize)]
pub struct OfSetting {
    pub flags: Flags,
}

#[derive(Debug)]
pub struct Setting {
    pub pipeline: Pipeline,
    /// Without any, those of the scenario hold.
    pub goals: Vec<String>,
}

impl SettingArgs {
    pub fn apply(&self, pipeline: &mut Pipeline) -> Result<()> {
        self.rules.apply(pipeline)?;
        pipeline.lookback = self.lookback.unwrap_or(pipeline.lookback);
        pipeline.min_dwell = self.min_dwell.unwrap_or(pipeline.min_dwell);
        pipeline.validate().map_err(|error| Error::Input(format!("the pipeline's {error}")))
    }

    fn parse(flags: &Flags) -> Result<Self> {
        if let Some((name, _)) = flags.iter().find(|(name, _)| !PAGE_FLAGS.contains(&&**name)) {
            return Err(Error::Input(format!("the page cannot set --{name}")));
        }
        let command = Self::augment_args(clap::Command::new("explore").no_binary_name(true));
        let words = flags.iter().map(|(name, value)| format!("--{name}={value}"));
        let parsed = command.try_get_matches_from(words).and_then(|it| Self::from_arg_matches(&it));
        parsed.map_err(|error| {
            let text = error.to_string();
            Error::input(text.trim_start_matches("error: ").split("\n\n").next().unwrap_or(&text))
        })
    }
}

impl Explorer {
    pub(super) fn setting(&self, flags: &Flags) -> Result<Setting> {
        let (args, mut pipeline) = (SettingArgs::parse(flags)?, self.base.clone());
        args.apply(&mut pipeline)?;
        Ok(Setting { pipeline, goals: args.goal })
    }

    /// Returns the pipeline without its own dwell, which stands among the stops of the slider. So
    /// both are the same wherever the slider is.
    pub(super) fn along_stops(&self, chosen: &Pipeline) -> (Pipeline, Axes) {
        let own = [self.base.min_dwell, chosen.min_dwell];
        let axes = Axes::of([chosen.lookback], STOPS.map(Span::from_secs).into_iter().chain(own));
        (Pipeline { min_dwell: self.base.min_dwell, ..chosen.clone() }, axes)
    }
}
