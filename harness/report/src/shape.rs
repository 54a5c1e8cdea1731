//! The page of `shape`.

use dwellbench_proto::Fate;
use dwellbench_record::Shape;

use crate::{Page, Section, Tone, format, rows};

pub fn page(shape: &Shape) -> Page {
    let Shape { counts, lookback, min_dwell, now, .. } = shape;
    let (kept, all) = (format::count(counts[Fate::Kept]), format::counted(counts.rows(), "row"));
    let mut page = Page::new("shape", Tone::Plain, "shaped", &format!("Kept {kept} of {all}"));
    page.line(format!("With a lookback of {lookback} and a dwell of {min_dwell}, as of {now}."));
    for (unreadable, noun) in [(shape.unreadable_rows, "row"), (shape.unreadable_values, "value")] {
        if unreadable > 0 {
            page.warning(format!("{} could not be read.", format::counted(unreadable, noun)));
        }
    }
    let mut section = Section::new("Where the rows went");
    section.chart(rows::funnel(counts).finish());
    section.table(rows::fates(counts));
    page.section(section);
    page
}
