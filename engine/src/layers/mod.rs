//! The layers, as the state of one device. They own no clock, socket or thread: rows and time go
//! in, and answers come out.

mod changes;
mod clean;
mod current;
mod dedup;
mod expired;
mod feed;
mod labels;
mod level;
mod packed;
mod rollup;
mod row_rule;
mod run_dwell;
mod runs;
pub(crate) mod saved;
mod timeline;
mod watch;
pub(crate) mod windows;

pub use changes::Change;
pub(crate) use changes::window_edge;
pub use clean::{Cleaner, round_value};
pub(crate) use clean::{clean_kind, clean_status};
pub use current::{Current, Reading};
pub use dedup::SeenIds;
pub use feed::{Feed, FeedMessage};
pub use labels::{Label, Labels};
pub(crate) use level::{level, thresholds};
pub use rollup::{BinStats, Rollup};
pub use row_rule::RowRule;
pub use run_dwell::RunDwell;
pub use runs::{Boundary, Edit, Runs};
pub(crate) use watch::{Alert, Context, Firing, Position, Rules, Watch, chance_of_outlier};
