//! `dwellbench fit`

use std::fs;
use std::path::PathBuf;

use dwellbench_proto::Span;
use dwellbench_record::{Command, RESULT_FILE};
use dwellbench_report::profile::NO_ARRIVALS;
use dwellbench_report::terminal;
use dwellbench_report::terminal::harmless;
use dwellbench_report::{REPORT_FILE, fit as shown};

use crate::analysis::fit::{self, Fitted};
use crate::analysis::profile::Survey;
use crate::cli::input::Files;
use crate::error::{Error, Exit, Result};
use crate::out_dir::OutDir;
use crate::output;

const REPORT_FILES: [&str; 2] = [RESULT_FILE, REPORT_FILE];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The scenario to write; a file of that name is replaced
    #[arg(long, value_name = "SCENARIO.toml")]
    out: PathBuf,
    /// Take a state shorter than this for a flap [default: told apart by their odds]
    #[arg(long, value_name = "D")]
    flap_below: Option<Span>,
    /// Also write report.html and result.json, with file and simulation side by side, here
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    #[command(flatten)]
    files: Files,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let Self { out, flap_below, report, files } = self;
        let reported = report.iter().flat_map(|folder| REPORT_FILES.map(|name| folder.join(name)));
        files.keep_apart(reported.chain([out.clone()]))?;
        let survey = Survey::of_file(&files.read(None)?)?;
        let Fitted { scenario, comparison } = fit::fit(&survey, flap_below)?;
        fs::write(&out, scenario).map_err(|cause| Error::file("write", &out, cause))?;

        output::print(terminal::exhibit(shown::side_by_side(&comparison)));
        output::print("\nWhat was assumed, and what the file could not tell:");
        for caveat in &comparison.caveats {
            output::print(terminal::wrapped(&format!("- {}", harmless(caveat)), "  "));
        }
        if !survey.setting.has_arrivals {
            output::print(format_args!("\n{NO_ARRIVALS}"));
        }
        if let Some(folder) = report {
            let folder = OutDir::prepare(&folder, &REPORT_FILES)?;
            folder.write_result_and_report(Command::Fit(Box::new(comparison)))?;
        }
        output::print(format_args!(
            "\nSaved as {0}. Next: dwellbench sweep {0}",
            harmless(out.display())
        ));
        Ok(Exit::Pass)
    }
}
