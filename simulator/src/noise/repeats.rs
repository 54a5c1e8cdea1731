//! Rows that say the true status again, under a new id.

use dwellbench_proto::Span;

remark_table! {
    /// Rows that say the true status again, under a new id.
    Repeats(Repeat) {
        /// The mean time between a device's repeats.
        every = Span::from_mins(1),
        devices = 0.1,
    }
}
