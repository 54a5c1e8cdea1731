//! `dwellbench report`

use std::path::PathBuf;

use dwellbench_report::REPORT_FILE;
use dwellbench_report::terminal::harmless;

use crate::error::{Error, Exit, Result};
use crate::out_dir::{keep_apart, read_result, result_file, write_file};
use crate::output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A folder of results, or its result.json
    #[arg(value_name = "DIR|FILE")]
    result: PathBuf,
    /// Where the page goes [default: report.html beside the result]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let source = result_file(&self.result);
        let out = self.out.unwrap_or_else(|| source.with_file_name(REPORT_FILE));
        keep_apart(&source, &out)?;
        let html = dwellbench_report::html(&read_result(&source)?)
            .ok_or_else(|| Error::file("render", &source, "this kind of result has no report"))?;
        write_file(&out, html)?;
        output::print(format_args!("Saved as {}", harmless(out.display())));
        Ok(Exit::Pass)
    }
}
