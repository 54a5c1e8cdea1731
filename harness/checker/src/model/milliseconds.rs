//! The model of a pipeline that cuts timestamps to milliseconds as rows come in.

use dwellbench_proto::FleetTime;

use super::DeviceModel;

pub(crate) fn whole_millis(time: FleetTime) -> FleetTime {
    FleetTime(time.0.saturating_sub(time.0.rem_euclid(1000)))
}

impl DeviceModel<'_> {
    pub(crate) fn has_finer_times(&self) -> bool {
        self.rows().iter().any(|row| whole_millis(row.timestamp) != row.timestamp)
    }

    pub(crate) fn cut_to_millis(&self) -> Self {
        let mut cleaned = self.cleaned.clone();
        for row in &mut cleaned.rows {
            row.timestamp = whole_millis(row.timestamp);
        }
        let (liberties, fleet_lead) = self.allowed;
        Self::of_cleaned(cleaned, self.pipeline)
            .with_further_rules(self.further.clone())
            .allowing(liberties, fleet_lead)
    }
}
