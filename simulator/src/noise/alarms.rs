//! Rows of the kind `alarm`.

use dwellbench_proto::Span;

remark_table! {
    /// Rows of the kind `alarm`.
    Alarms(Alarm) {
        /// The mean time between a device's alarms.
        every = Span::from_hours(4),
        devices = 1.0,
    }
}
