//! The further rules in the protocol. Those of runs are arguments of a query, and those of rows
//! are settings of the pipeline.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::{Damping, Rules};
use crate::{Dwell, Pipeline, PipelineError, Span, pb};

impl Rules {
    fn run_rules(&self) -> Option<pb::RunRules> {
        let dwells = self.status_dwell.iter().map(|(status, span)| (status.clone(), span.micros()));
        let damping = self.damping.map(|Damping { above, window, dwell }| pb::Damping {
            above: above.into(),
            window_us: window.micros(),
            dwell_us: dwell.micros(),
        });
        let rules = pb::RunRules { status_dwell_us: dwells.collect(), damping };
        (rules != pb::RunRules::default()).then_some(rules)
    }

    fn set_run_rules(&mut self, given: pb::RunRules) -> Result<(), PipelineError> {
        let dwell = |(status, micros)| Ok((status, Span::from_wire("rules.status_dwell", micros)?));
        self.status_dwell =
            given.status_dwell_us.into_iter().map(dwell).collect::<Result<_, _>>()?;
        let damping = |given: pb::Damping| {
            Ok(Damping {
                above: given.above.try_into().unwrap_or(u16::MAX),
                window: Span::from_wire("rules.damping.window", given.window_us)?,
                dwell: Span::from_wire("rules.damping.dwell", given.dwell_us)?,
            })
        };
        self.damping = given.damping.map(damping).transpose()?;
        Ok(())
    }

    pub(crate) fn row_rules(&self) -> Option<pb::RowRules> {
        let rules = pb::RowRules {
            dedup_key: self.dedup_key.map(|key| key.to_string()),
            decimals: self.decimals.map(|decimals| decimals.to_string()),
            status_from: self.status_from.as_ref().map(ToString::to_string),
        };
        (rules != pb::RowRules::default()).then_some(rules)
    }

    fn set_row_rules(&mut self, given: pb::RowRules) -> Result<(), PipelineError> {
        self.dedup_key = parsed("rules.dedup_key", given.dedup_key)?;
        self.decimals = parsed("rules.decimals", given.decimals)?;
        self.status_from = parsed("rules.status_from", given.status_from)?;
        Ok(())
    }
}

fn parsed<T: FromStr<Err = &'static str>>(
    key: &'static str,
    text: Option<String>,
) -> Result<Option<T>, PipelineError> {
    text.map(|text| text.parse().map_err(|problem| PipelineError { key, problem })).transpose()
}

impl Pipeline {
    /// Returns the same pipeline with the dwells and the damping that a query names.
    pub fn asked(mut self, mut dwell: pb::Dwell) -> Result<Self, PipelineError> {
        self.rules.set_run_rules(dwell.rules.take().unwrap_or_default())?;
        for rules in self.rules_by_prefix.values_mut() {
            rules.set_run_rules(pb::RunRules::default())?;
        }
        for (prefix, given) in std::mem::take(&mut dwell.rules_by_prefix) {
            self.rules_by_prefix.entry(prefix).or_default().set_run_rules(given)?;
        }
        Dwell { min_dwell: self.min_dwell, by_prefix: self.min_dwell_by_prefix } =
            dwell.try_into()?;
        self.validate_rules().map(|()| self)
    }

    /// Returns the argument of a query for these dwells, with this pipeline's further rules.
    pub fn asking(&self, dwell: Dwell) -> pb::Dwell {
        let rules_by_prefix = self.of_each_group(Rules::run_rules);
        pb::Dwell { rules: self.rules.run_rules(), rules_by_prefix, ..dwell.into() }
    }

    pub(crate) fn of_each_group<T>(&self, part: fn(&Rules) -> Option<T>) -> BTreeMap<String, T> {
        let groups = self.rules_by_prefix.iter();
        groups.filter_map(|(prefix, rules)| Some((prefix.clone(), part(rules)?))).collect()
    }

    pub(crate) fn set_row_rules(
        &mut self,
        of_all: Option<pb::RowRules>,
        by_prefix: BTreeMap<String, pb::RowRules>,
    ) -> Result<(), PipelineError> {
        for (prefix, given) in by_prefix {
            self.rules_by_prefix.entry(prefix).or_default().set_row_rules(given)?;
        }
        self.rules.set_row_rules(of_all.unwrap_or_default())
    }
}
