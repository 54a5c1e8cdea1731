//! Writes the KQL that deploys a dwellbench pipeline on Kusto.
//!
//! The script's text is `templates/pipeline.kql`.

mod deployment;
mod literal;
mod prefix;
mod requests;
mod rules;
mod script;
mod storage;

use dwellbench_proto::Span;

pub use deployment::Deployment;
pub use literal::timespan;
pub use prefix::{NamePrefix, NamePrefixError};
pub use requests::{MAPPING, ingest_inline, own_query};
pub use script::script;

/// What a deployment decides beyond the pipeline's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// Starts the name of every table, view and function.
    pub prefix: NamePrefix,
    /// How long rows are kept as they were sent.
    pub raw_retention: Span,
    /// How much of what is queried stays on the cluster's own disks.
    pub hot_cache: Span,
}

impl Default for Options {
    fn default() -> Self {
        let week = Span::from_hours(7 * 24);
        Self { prefix: NamePrefix::default(), raw_retention: week, hot_cache: week }
    }
}
