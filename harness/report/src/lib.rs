//! Renders dwellbench results as one HTML file, and as text for a terminal.
//!
//! A page is a function of a [`Record`] alone. It is a [`Page`] of [`Section`]s, which hold text,
//! [`Table`]s and charts ([`Plot`], [`Bars`]). The terminal shares its numbers, sentences and tables.

mod capacity;
mod chart;
#[doc(hidden)]
pub mod figure;
pub mod fit;
pub mod format;
#[doc(hidden)]
pub mod gate;
#[doc(hidden)]
pub mod overview;
mod page;
pub mod profile;
mod remarks;
mod rows;
#[doc(hidden)]
pub mod rules;
pub mod run;
mod run_lengths;
mod shape;
mod status;
pub mod sweep;
mod table;
#[doc(hidden)]
pub mod terminal;
pub mod timeline;

use dwellbench_record::{Command, Record};

pub use capacity::words as capacity_words;
pub use chart::{Axis, Bars, Chart, Plot, Unit};
pub use page::{Page, Section};
#[doc(hidden)]
pub use status::status_colour;
pub use table::{Cell, Exhibit, Table, Tone};

/// The name of the file in a folder of results.
pub const REPORT_FILE: &str = "report.html";

/// The text of a `report.html`, if this kind of result has one.
pub fn html(record: &Record) -> Option<String> {
    let mut page = page(record)?;
    if !record.further_rules.is_empty() {
        page.line(format!("Further rules apply. {}", record.further_rules.join(" ")));
    }
    Some(page.signed(record).to_string())
}

fn page(record: &Record) -> Option<Page> {
    match &record.command {
        Command::Capacity(capacity) => Some(capacity::page(capacity)),
        Command::Shape(shape) => Some(shape::page(shape)),
        Command::Run(run) => Some(run::page(run)),
        Command::Sweep(sweep) => Some(sweep::page(sweep, record)),
        Command::Profile(profile) => Some(profile::page(profile, &record.file_timelines)),
        Command::Fit(fit) => Some(fit::page(fit, record.held_out.as_ref(), &record.file_timelines)),
        Command::Mistakes(_) | Command::Check(_) => None,
    }
}
