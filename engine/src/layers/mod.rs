//! The layers, as the state of one device. They own no clock, socket or thread: rows and time go
//! in, and answers come out.

mod changes;
mod clean;
mod current;
mod dedup;
mod expired;
mod feed;
mod labels;
mod rollup;
mod runs;
mod timeline;

pub use changes::Change;
pub use clean::{Cleaner, round_value};
pub use current::{Current, Reading};
pub use dedup::SeenIds;
pub use feed::{Feed, FeedMessage};
pub use labels::{Label, Labels};
pub use rollup::{BinStats, Rollup};
pub use runs::{Boundary, Edit, Runs};
