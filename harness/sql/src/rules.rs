//! The rules of a pipeline, as SQL expressions.

use dwellbench_files::Syntax;
use dwellbench_proto::{ByPrefix, Damping, DeviceDwell, Pipeline, RowRules};

use crate::Dialect;

/// A full half would carry the number just below it up to one.
const ALMOST_HALF: &str = "4.9999999999999994e-1";

pub struct Rules<'a> {
    pub pipeline: &'a Pipeline,
    pub dialect: Dialect,
}

impl Rules<'_> {
    /// Chooses by the start of the device id. The longest prefix that fits comes first.
    fn by_device(&self, expressions: &ByPrefix<String>) -> String {
        let (groups, others) = expressions.cases();
        let case = |(prefix, own): &(String, String)| {
            format!(
                "\n            when {} then {own}",
                self.dialect.starts_with("device_id", prefix)
            )
        };
        let cases: String = groups.iter().map(case).collect();
        if cases.is_empty() {
            others
        } else {
            format!("case{cases}\n            else {others} end")
        }
    }

    fn of_rows(&self, expression: impl Fn(&RowRules) -> String) -> String {
        self.by_device(&self.pipeline.row_rules().map(expression))
    }

    /// Returns whether a clean column has one of the names of a setting.
    fn is_among(&self, column: &str, names: impl Iterator<Item = String>) -> String {
        let names: Vec<_> = names.map(|name| self.dialect.literal(&name)).collect();
        if names.is_empty() {
            "false".to_owned()
        } else {
            format!("{column} in ({})", names.join(", "))
        }
    }

    pub fn has_ignored_status(&self) -> String {
        let names = self.pipeline.ignored_statuses.iter();
        self.is_among("clean_status", names.map(|name| name.trim().to_uppercase()))
    }

    pub fn has_kind(&self, names: &[String]) -> String {
        let clean = |name: &String| match name.trim() {
            "" => "telemetry".to_owned(),
            name => name.to_lowercase(),
        };
        self.is_among("kind", names.iter().map(clean))
    }

    /// The dialects' own `round` takes a half to the even side, or works on decimals.
    pub fn value(&self) -> String {
        self.of_rows(|rules| {
            let most = f64::MAX / rules.decimals.scale().unwrap_or(1.0);
            let rounded = rules.decimals.scale().map_or_else(
                || "sent_value".to_owned(),
                |scale| format!("sign(sent_value) * floor(abs(sent_value) * {scale:e} + {ALMOST_HALF}) / {scale:e}"),
            );
            format!("case when abs(sent_value) <= {most:e} then {rounded} end")
        })
    }

    pub fn lacks_id(&self) -> String {
        self.of_rows(|rules| {
            if rules.dedup_key.has_id() { "event_id = ''" } else { "false" }.to_owned()
        })
    }

    /// Returns the status of a telemetry row, if any device takes it from a value.
    pub fn status(&self) -> Option<String> {
        let status = self.by_device(&self.pipeline.row_rules().map(|rules| {
            let Some(rule) = &rules.status_from else { return "clean_status".to_owned() };
            let other = rule.sensor().map(|it| format!("when sensor <> {} then '' ", self.dialect.literal(it)));
            let [(high, above), (low, below)] =
                [rule.above(), rule.below()].map(|(status, limit)| (self.dialect.literal(status), limit));
            format!(
                "case {}when \"value\" > {above:e} then {high} when \"value\" < {below:e} then {low} else '' end",
                other.unwrap_or_default()
            )
        }));
        (status != "clean_status").then_some(status)
    }

    pub fn key_text(&self) -> String {
        self.of_rows(|rules| {
            if rules.dedup_key.has_id() { "event_id" } else { "sensor" }.to_owned()
        })
    }

    pub fn key_time(&self) -> String {
        self.of_rows(|rules| {
            if rules.dedup_key.has_timestamp() { "timestamp_us" } else { "0" }.to_owned()
        })
    }

    /// Returns how long a run must last, in microseconds.
    pub fn dwell(&self) -> String {
        self.by_device(&self.pipeline.dwells().map(|DeviceDwell { min_dwell, by_status, damping, .. }| {
            let own = by_status.iter().map(|(status, dwell)| {
                format!("when status = {} then {} ", self.dialect.literal(status), dwell.micros())
            });
            let (own, others) = (own.collect::<Vec<_>>().concat(), min_dwell.micros());
            let own = if own.is_empty() { others.to_string() } else { format!("case {own}else {others} end") };
            let Some(Damping { above, window, dwell, .. }) = *damping else { return own };
            let one_too_many = self.dialect.shifted("lag", "timestamp_us", u32::from(above) + 1);
            let (window, dwell) = (window.micros(), dwell.micros());
            format!("greatest({own}, case when timestamp_us - {one_too_many} < {window} then {dwell} else 0 end)")
        }))
    }
}
