//! `dwellbench compare`, where it shows many results and judges none.

use std::path::{Path, PathBuf};

use dwellbench_report::overview::{Overview, markdown, page, terminal};

use super::gate::Format;
use crate::error::{Error, Exit, Result};
use crate::experiments::compare::many;
use crate::out_dir::OutDir;
use crate::output;

const PAGE_FILE: &str = "compare.html";
const FILES: [(&str, Format); 2] =
    [("compare.md", Format::Markdown), ("compare.json", Format::Json)];

pub fn side_by_side(paths: &[PathBuf], format: Format, out: Option<&Path>) -> Result<Exit> {
    let mut entries = Vec::new();
    for path in paths {
        entries.extend(many::read(path)?);
    }
    publish(&Overview::side_by_side(&entries), format, out)
}

pub fn trend(folder: &Path, format: Format, out: Option<&Path>) -> Result<Exit> {
    // A gate whose candidate was left out by mistake must not exit with 0.
    let trend = Overview::trend(folder, &many::read(folder)?).ok_or_else(|| {
        Error::Input(format!(
            "a trend needs two results of one scenario and target, and {} has none such; add a \
             candidate to judge against it, or --side-by-side for a table",
            folder.display()
        ))
    })?;
    publish(&trend, format, out)
}

fn render(overview: &Overview, format: Format) -> Result<String> {
    match format {
        Format::Table => Ok(terminal::render(overview)),
        Format::Markdown => Ok(markdown::render(overview)),
        Format::Json => Ok(serde_json::to_string_pretty(overview).expect("every key is text")),
        Format::Junit => Err(Error::input(
            "--format junit: a table or a trend has no checks; give one baseline and one candidate",
        )),
    }
}

fn publish(overview: &Overview, format: Format, out: Option<&Path>) -> Result<Exit> {
    output::print(render(overview, format)?);
    let Some(out) = out else { return Ok(Exit::Pass) };
    let out = OutDir::prepare(out, &[PAGE_FILE, FILES[0].0, FILES[1].0])?;
    out.write(PAGE_FILE, &page::render(overview))?;
    for (name, format) in FILES {
        out.write(name, &(render(overview, format)? + "\n"))?;
    }
    output::note(format_args!("Saved in {}: open {PAGE_FILE}", out.path().display()));
    Ok(Exit::Pass)
}
