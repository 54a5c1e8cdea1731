//! Rows of the kind `diagnostic`, which the default pipeline does not know.

use dwellbench_proto::Span;

remark_table! {
    /// Rows of the kind `diagnostic`, which the default pipeline does not know.
    UnknownKinds(UnknownKind) {
        /// The mean time between a device's rows of that kind.
        every = Span::from_hours(12),
        devices = 1.0,
    }
}
