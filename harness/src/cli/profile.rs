//! `dwellbench profile`

use std::path::PathBuf;

use dwellbench_proto::Pipeline;
use dwellbench_record::{Command, RESULT_FILE, Record};
use dwellbench_report::profile::NO_ARRIVALS;
use dwellbench_report::terminal;
use dwellbench_report::terminal::harmless;
use dwellbench_report::{REPORT_FILE, profile as shown};

use crate::analysis::profile::{DEVICES_FILE, Survey};
use crate::analysis::timeline;
use crate::cli::input::Files;
use crate::error::{Exit, Result};
use crate::machine;
use crate::out_dir::OutDir;
use crate::output;

const OUTPUTS: [&str; 3] = [RESULT_FILE, REPORT_FILE, DEVICES_FILE];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for report.html, result.json and devices.csv [default: a new one in results/runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    files: Files,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        self.files
            .keep_apart(self.out.iter().flat_map(|out| OUTPUTS.map(|name| out.join(name))))?;
        let recording = self.files.read(None, &Pipeline::default())?;
        let survey = Survey::of_file(&recording)?;
        let label = format!("profile-{}", survey.name);
        let out = OutDir::given_or_new(self.out.as_deref(), &label, &OUTPUTS)?;
        let profile = survey.profile();
        output::print(harmless(shown::headline(&profile)));
        for exhibit in shown::exhibits(&profile).chain(terminal::profile::run_lengths(&profile)) {
            output::print(format_args!("\n{}", terminal::exhibit(exhibit)));
        }
        if profile.timing.is_none() {
            output::print(format_args!("\n{NO_ARRIVALS}"));
        }
        survey.write_devices(&out)?;
        let mut record = Record::new(machine::describe(), Command::Profile(Box::new(profile)));
        record.file_timelines = timeline::of_recording(&recording, &Pipeline::default());
        out.write_record_and_report(&record)?;
        output::print(format_args!(
            "\nSaved in {}: open {REPORT_FILE}",
            harmless(out.path().display())
        ));
        Ok(Exit::Pass)
    }
}
