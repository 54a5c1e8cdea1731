//! `dwellbench fit`

use std::fs;
use std::path::{Path, PathBuf};

use dwellbench_proto::Pipeline;
use dwellbench_record::{Command, FitVerdict, HeldOut, RESULT_FILE, Record};
use dwellbench_report::profile::NO_ARRIVALS;
use dwellbench_report::terminal::{self, harmless, prose, style, wrapped};
use dwellbench_report::{REPORT_FILE, fit as shown};

use crate::analysis::evidence::{Evidence, EvidenceArgs};
use crate::analysis::fit::{self, Fitted};
use crate::analysis::profile::Survey;
use crate::analysis::timeline;
use crate::cli::input::Files;
use crate::error::{Error, Exit, Result};
use crate::out_dir::{OutDir, keep_apart, write_file};
use crate::{machine, output};

const REPORT_FILES: [&str; 2] = [RESULT_FILE, REPORT_FILE];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The scenario to write; an earlier one is kept as SCENARIO.toml.bak
    #[arg(long, value_name = "SCENARIO.toml")]
    out: PathBuf,
    /// Also write report.html and result.json, with file and simulation side by side, here
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    evidence: EvidenceArgs,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let Self { out, report, files, evidence: given } = self;
        let reported = report.iter().flat_map(|folder| REPORT_FILES.map(|name| folder.join(name)));
        for output in reported.chain([out.clone()]) {
            let mut inputs = files.paths.iter().chain(given.paths());
            inputs.try_for_each(|input| keep_apart(input, &output))?;
        }
        let (conventions, pipeline) = (files.conventions(), Pipeline::default());
        let recording = files.read(None, &pipeline)?;
        let evidence = Evidence::gather(&recording, &pipeline, &given, &conventions)?;
        let survey = Survey::of_file(&recording)?;
        let Fitted { scenario, comparison, held_out } =
            fit::fit(&recording, &survey, &evidence, given.flap_below)?;
        keep_earlier(&out, &scenario)?;
        write_file(&out, scenario)?;

        output::print(terminal::exhibit(shown::side_by_side(&comparison)));
        output::print("\nWhat was assumed, and what the file could not tell:");
        for caveat in &comparison.caveats {
            output::print(wrapped(&format!("- {caveat}"), "  "));
        }
        if !survey.setting.has_arrivals {
            output::print(format_args!("\n{NO_ARRIVALS}"));
        }
        if let Some(folder) = report {
            let mut record = Record::new(machine::describe(), Command::Fit(Box::new(comparison)));
            record.held_out = Some(held_out.clone());
            record.file_timelines = timeline::of_recording(&recording, &pipeline);
            OutDir::prepare(&folder, &REPORT_FILES)?.write_record_and_report(&record)?;
        }
        output::print(format_args!("\n{}", terminal::exhibit(shown::held_out(&held_out))));
        output::print(format_args!("\nSaved as {}.\n", harmless(out.display())));
        let verdict = format!("{} {}", shown::verdict(&held_out), use_of(&held_out));
        output::print(prose(style(shown::tone(&held_out)), &verdict));
        Ok(Exit::Pass)
    }
}

/// Copies the scenario that is about to be replaced, since it may have been edited.
fn keep_earlier(out: &Path, scenario: &str) -> Result<()> {
    let earlier = out.is_file().then(|| fs::read(out)).transpose();
    let earlier = earlier.map_err(|cause| Error::file("read", out, cause))?;
    let Some(earlier) = earlier.filter(|it| !it.is_empty() && it != scenario.as_bytes()) else {
        return Ok(());
    };
    let numbered = (2..u32::MAX).map(|number| format!("bak{number}"));
    let mut copies =
        ["bak".to_owned()].into_iter().chain(numbered).map(|it| out.with_added_extension(it));
    let copy = copies.find(|copy| !copy.exists()).expect("a folder has fewer files");
    write_file(&copy, earlier)?;
    output::note(format_args!("The earlier {} is kept as {}.", out.display(), copy.display()));
    Ok(())
}

fn use_of(test: &HeldOut) -> &'static str {
    if test.verdict == FitVerdict::Close {
        "Use the scenario for load and for what-ifs. To choose settings, sweep the file itself."
    } else {
        "Use the scenario only as a rough load. To choose settings, sweep the file itself."
    }
}
