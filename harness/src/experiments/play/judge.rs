//! Holds a target's answers against the model of each device on a tape.

use std::collections::HashMap;
use std::time::Duration;

use dwellbench_checker::{Answers, Conformance, DeviceModel, Layer, Question};
use dwellbench_proto::{Pipeline, Span, pb};
use rayon::prelude::*;

use super::Tape;
use crate::driver::verify::{page_devices, totals};
use crate::error::Result;
use crate::output::Progress;
use crate::target::{Target, retrying};

pub struct Judge<'a> {
    pub tape: &'a Tape,
    pub pipeline: &'a Pipeline,
    pub target: &'a dyn Target,
    pub patience: Duration,
}

/// The rows of a whole-fleet answer that no page has taken yet, by device.
struct ByDevice<T>(Option<HashMap<String, Vec<T>>>);

impl<T> ByDevice<T> {
    fn new(rows: Option<Vec<T>>, id: fn(&T) -> &str) -> Self {
        Self(rows.map(|rows| {
            let mut all = HashMap::<_, Vec<_>>::new();
            for row in rows {
                all.entry(id(&row).to_owned()).or_default().push(row);
            }
            all
        }))
    }

    fn take(&mut self, ids: &[String]) -> Option<Vec<T>> {
        let all = self.0.as_mut()?;
        Some(ids.iter().filter_map(|id| all.remove(id)).flatten().collect())
    }

    fn rest(self) -> Option<Vec<T>> {
        Some(self.0?.into_values().flatten().collect())
    }
}

impl Judge<'_> {
    pub async fn judge(
        &self,
        changes: Option<Vec<pb::Change>>,
        feed: Option<Vec<pb::FeedMessage>>,
        stats: &pb::NamespaceStats,
    ) -> Result<Conformance> {
        let Self { tape, pipeline, target, patience } = *self;
        let mut changes = ByDevice::new(changes, |change| &change.device_id);
        let mut feed =
            ByDevice::new(feed, |told| told.change.as_ref().map_or("", |change| &change.device_id));
        let (now, dwell, liberties) = (tape.end(), pipeline.dwell(), target.liberties());
        let lead =
            if liberties.watermark.is_some() { tape.recording.lead(pipeline) } else { Span::ZERO };
        let size = page_devices(tape.rows(), tape.devices() as u64) as usize;
        let (mut found, progress) =
            (Conformance::default(), Progress::new("checking", tape.devices() as u64));
        for first in (0..tape.devices()).step_by(size) {
            let page = first..tape.devices().min(first + size);
            let ids: Vec<_> = page.clone().map(|index| tape.device_id(index)).collect();
            let asked = retrying(patience, || target.answers(&ids, now)).await?;
            let answers = Answers { changes: changes.take(&ids), feed: feed.take(&ids), ..asked };
            let model = |(index, id)| {
                DeviceModel::new(tape.rows_of(index, id), pipeline, now).allowing(liberties, lead)
            };
            let models: Vec<_> =
                page.into_par_iter().zip(ids.par_iter().map(String::as_str)).map(model).collect();
            let mut answers = answers.by_device();
            for (device, model) in ids.iter().zip(&models) {
                found.compare(
                    model,
                    Question { device, now, dwell: dwell.of(device), window: None },
                    &mut answers,
                );
            }
            found.reject_rest(answers);
            progress.advance(ids.len() as u64);
            // So that Ctrl-C is heard.
            tokio::task::yield_now().await;
        }
        let strangers =
            Answers { changes: changes.rest(), feed: feed.rest(), ..Answers::default() };
        found.reject_rest(strangers.by_device());
        if target.layers().contains(&Layer::Clean) {
            found.expect_without_device(tape.recording.without_device * tape.copies as u64);
            found.compare_totals(&totals(target, stats, now, patience).await?);
        }
        Ok(found)
    }
}
