//! Puts a question to the engine, and prints the answer.

use dwellbench_files::{DeviceLine, ResultRow, csv_line};
use dwellbench_proto::{Dwell, Pipeline, Span, pb};
use dwellbench_target::{EngineNamespace, Replies, TargetError, pages, rows};
use futures::TryStreamExt;

use super::{Fired, Period, Question};
use crate::driver::verify;
use crate::error::{Error, Result};
use crate::output;
use crate::scenario::RuleArgs;

impl Period {
    fn request(&self, target: &EngineNamespace) -> pb::WindowRequest {
        pb::WindowRequest {
            selection: Some(target.selection(&self.moment.devices.ids)),
            now_us: self.moment.now.map(|now| now.0),
            window_us: self.window.map(Span::micros),
        }
    }
}

impl Fired {
    fn request(&self, target: &EngineNamespace) -> pb::AlertsRequest {
        let selection = Some(target.selection(&self.devices.ids));
        pb::AlertsRequest { selection, after_us: self.after.map(|time| time.0) }
    }
}

impl Question {
    pub(super) async fn answer(self, target: &EngineNamespace) -> Result<()> {
        match self {
            Self::Current(devices) => {
                by_device(rows!(target.engine(), current, target.selection(&devices.ids)).await?)
            }
            Self::Changes { period, min_dwell, rules } => {
                let pb::WindowRequest { selection, now_us, window_us } = period.request(target);
                let dwell = dwell(target, min_dwell, &rules).await?;
                let request = pb::ChangesRequest { selection, now_us, window_us, dwell };
                by_device(rows!(target.engine(), changes, request).await?)
            }
            Self::Rollup { period, bin } => {
                let pb::WindowRequest { selection, now_us, window_us } = period.request(target);
                let bin_us = bin.map(Span::micros);
                let request = pb::BinsRequest { selection, now_us, window_us, bin_us };
                by_device(rows!(target.equipment(), bins, request).await?)
            }
            Self::Hopping { period, size, hop } => {
                let pb::WindowRequest { selection, now_us, window_us } = period.request(target);
                let [size_us, hop_us] = [size, hop].map(|span| span.map(Span::micros));
                let request = pb::HoppingRequest { selection, now_us, window_us, size_us, hop_us };
                by_device(rows!(target.windows(), hopping, request).await?)
            }
            Self::Sessions { period, gap } => {
                let pb::WindowRequest { selection, now_us, window_us } = period.request(target);
                let gap_us = gap.map(Span::micros);
                let request = pb::SessionsRequest { selection, now_us, window_us, gap_us };
                by_device(rows!(target.windows(), sessions, request).await?)
            }
            Self::Levels(period) => {
                by_device(rows!(target.equipment(), levels, period.request(target)).await?)
            }
            Self::Flapping { period, above } => {
                let pb::WindowRequest { selection, now_us, window_us } = period.request(target);
                let request = pb::FlappingRequest { selection, now_us, window_us, above };
                by_device(rows!(target.equipment(), flapping, request).await?)
            }
            Self::Silent { moment, after, until } => {
                let request = pb::SilentRequest {
                    selection: Some(target.selection(&moment.devices.ids)),
                    now_us: moment.now.map(|now| now.0),
                    after_us: after.map(Span::micros),
                    until_us: until.map(Span::micros),
                };
                by_device(rows!(target.equipment(), silent, request).await?)
            }
            Self::Outliers { period, above } => {
                let pb::WindowRequest { selection, now_us, window_us } = period.request(target);
                let request = pb::OutliersRequest { selection, now_us, window_us, above };
                outliers(pages!(target.equipment(), outliers, request)).await
            }
            Self::Alerts(fired) => {
                by_time(rows!(target.equipment(), alerts, fired.request(target)).await?)
            }
            Self::Digests(fired) => {
                by_time(rows!(target.equipment(), digests, fired.request(target)).await?)
            }
            Self::Devices(devices) => {
                let table =
                    rows!(target.equipment(), devices, target.selection(&devices.ids)).await?;
                by_device(table.iter().flat_map(DeviceLine::all_of).collect())
            }
        }
    }
}

/// Returns the dwells that the flags ask for, or `None` if they leave it to the namespace.
async fn dwell(
    target: &EngineNamespace,
    min_dwell: Option<Span>,
    rules: &RuleArgs,
) -> Result<Option<pb::Dwell>> {
    let plain = min_dwell.map(|dwell| pb::Dwell::from(Dwell::from(dwell)));
    if *rules == RuleArgs::default() {
        return Ok(plain);
    }
    // The default namespace is listed only once it is in use.
    let own = target.namespaces().await?.into_iter().find(|it| it.name == target.name);
    let own = own.and_then(|namespace| namespace.pipeline).unwrap_or_default();
    let asked =
        Pipeline::try_from(own).and_then(|it| plain.into_iter().try_fold(it, Pipeline::asked));
    let mut asked = asked.map_err(Error::inconclusive)?;
    rules.apply_to_query(&mut asked)?;
    asked.min_dwell = min_dwell.unwrap_or(asked.min_dwell);
    Ok(Some(asked.asking(asked.dwell())))
}

async fn outliers(pages: Replies<pb::OutliersPage>) -> Result<()> {
    let pages: Vec<_> = pages.try_collect().await?;
    let counts = verify::count_outliers(&pages);
    by_device(pages.into_iter().flat_map(|page| page.rows).collect())?;
    output::note(dwellbench_report::run::equipment::outliers(counts));
    Ok(())
}

/// Prints CSV, and says whether it is still being read.
pub(super) fn print<Row: ResultRow>(with_header: bool, rows: &[Row]) -> Result<bool> {
    let lines =
        with_header.then(|| Row::HEADER.to_owned()).into_iter().chain(rows.iter().map(csv_line));
    output::rows(&lines.map(|line| line + "\n").collect::<String>())
}

fn by_device<Row: ResultRow>(mut rows: Vec<Row>) -> Result<()> {
    rows.sort_by(|a, b| a.device_id().cmp(b.device_id()));
    print(true, &rows).map(drop)
}

fn by_time(mut rows: Vec<pb::Alert>) -> Result<()> {
    rows.sort_by(|a, b| (a.at_us, &a.device_id).cmp(&(b.at_us, &b.device_id)));
    print(true, &rows).map(drop)
}

/// The header comes once the stream is open. It ends when nobody reads on.
pub(super) async fn follow(target: &EngineNamespace) -> Result<()> {
    let mut notices = target.follow();
    notices.try_next().await?;
    let mut is_read = print::<pb::Alert>(true, &[])?;
    while is_read {
        let closed = || TargetError::Lost("the engine closed the stream".to_owned());
        let pb::Notice { mut alerts, digest } = notices.try_next().await?.ok_or_else(closed)?;
        alerts.extend(digest.into_iter().flat_map(|digest| digest.rows));
        is_read = print(false, &alerts)?;
    }
    Ok(())
}
