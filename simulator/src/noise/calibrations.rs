//! Rows of the kind `calibration`.

use dwellbench_proto::Span;

remark_table! {
    /// Rows of the kind `calibration`.
    Calibrations(Calibration) {
        /// The mean time between a device's calibrations.
        every = Span::from_hours(8),
        devices = 1.0,
    }
}
