//! The flags that say which runs of a file were real.

use std::path::PathBuf;

use dwellbench_proto::Span;

use crate::error::{Error, Result};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Evidence on which runs of a file were real")]
#[group(skip)]
pub struct EvidenceArgs {
    /// Answers on the runs that `label` drew; may be repeated
    #[arg(long, value_name = "CSV")]
    pub labels: Vec<PathBuf>,
    #[arg(
        long,
        value_name = "CSV",
        help = "A maintenance log: device_id, started_at, ended_at, status"
    )]
    pub incidents: Option<PathBuf>,
    /// The log holds every incident of this length or more, for its devices, statuses and days
    /// [default: it may lack any]
    #[arg(long, value_name = "D", requires = "incidents")]
    pub complete_above: Option<Span>,
    #[arg(
        long,
        value_name = "CSV",
        conflicts_with_all = ["labels", "incidents", "flap_below", "real_above"],
        help = "Every true episode: device_id, started_at, status"
    )]
    pub truth: Option<PathBuf>,
    /// How far the times of the log or the truth may be off [default: 5m for a log, 1s for a truth]
    #[arg(long, value_name = "D")]
    pub tolerance: Option<Span>,
    /// Where there is no evidence, take a shorter run for a flap [default: from the runs' lengths]
    #[arg(long, value_name = "D")]
    pub flap_below: Option<Span>,
    /// Where there is no evidence, take a run of this length or more for real [default: likewise]
    #[arg(long, value_name = "D")]
    pub real_above: Option<Span>,
}

impl EvidenceArgs {
    /// Returns the files that are read, which no output may replace.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.labels.iter().chain(&self.incidents).chain(&self.truth)
    }

    /// Refuses all of these flags, since a scenario needs no evidence.
    pub fn refuse_for_scenario(&self) -> Result<()> {
        let flags = [
            ("labels", !self.labels.is_empty()),
            ("incidents", self.incidents.is_some()),
            ("truth", self.truth.is_some()),
            ("tolerance", self.tolerance.is_some()),
            ("flap-below", self.flap_below.is_some()),
            ("real-above", self.real_above.is_some()),
        ];
        flags.into_iter().find(|(_, given)| *given).map_or(Ok(()), |(flag, _)| {
            Err(Error::Input(format!("--{flag} is for a file; a scenario knows its truth")))
        })
    }

    /// Returns what is wrong with these flags together, if anything is.
    pub fn contradiction(&self) -> Option<String> {
        if self.tolerance.is_some() && self.incidents.is_none() && self.truth.is_none() {
            return Some("--tolerance is for the times of --incidents or --truth".to_owned());
        }
        let (below, above) = self.flap_below.zip(self.real_above)?;
        (below > above).then(|| {
            format!("--flap-below {below} exceeds --real-above {above}; no run can be both")
        })
    }
}
