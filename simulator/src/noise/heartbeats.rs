//! Rows with the status `HEARTBEAT` and no value.

use dwellbench_proto::Span;

remark_table! {
    /// Rows with the status `HEARTBEAT` and no value.
    Heartbeats(Heartbeat) {
        /// The exact time between a device's heartbeats.
        every = Span::from_mins(5),
        devices = 1.0,
    }
}
