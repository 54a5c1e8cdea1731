//! Whether a liberty explains what a pipeline answered in place of the model's row.
//!
//! Each function takes all that was answered under one key, and names the first liberty under which
//! some choice of kept rows gives that.

use dwellbench_proto::{Fate, FleetTime, Span};

use super::KeptRow;
use super::outputs::{Deduplicated, RetainedBin, Transitions, means_agree};
use crate::model::{Candidate, NO_STATUS, Permitted};
use crate::{Bin, Current, DeviceModel, Liberty};

pub(super) fn first_that(
    model: &DeviceModel<'_>,
    explains: impl Fn(&Permitted<'_>) -> bool,
) -> Option<Liberty> {
    model.permitted().iter().find(|permitted| explains(permitted)).map(|it| it.liberty)
}

/// Whether so many of these rows can be kept, and more than one choice is open.
fn can_keep<'c, 'a: 'c>(count: u64, rows: impl Iterator<Item = &'c Candidate<'a>>) -> bool {
    let (least, most) =
        rows.fold((0, 0), |(least, most), it| (least + u64::from(it.certain), most + 1));
    least < most && (least..=most).contains(&count)
}

pub(super) fn kept_row(
    model: &DeviceModel<'_>,
    &KeptRow { timestamp, event_id }: &KeptRow<'_>,
    found: &[&KeptRow<'_>],
) -> Option<Liberty> {
    first_that(model, |permitted| {
        let stamped = permitted.stamped(timestamp, timestamp).iter();
        can_keep(found.len() as u64, stamped.filter(|it| it.row.event_id == event_id))
    })
}

pub(super) fn kept_count(model: &DeviceModel<'_>, found: &[&Deduplicated]) -> Option<Liberty> {
    let [Deduplicated { kept, duplicates, .. }] = found else { return None };
    let counts = model.counts();
    let is_whole =
        kept.checked_add(*duplicates) == Some(counts[Fate::Kept] + counts[Fate::Duplicate]);
    first_that(model, |permitted| is_whole && can_keep(*kept, permitted.rows.iter()))
}

pub(super) fn current(model: &DeviceModel<'_>, found: &[&Current<'_>]) -> Option<Liberty> {
    first_that(model, |Permitted { rows, ties, .. }| {
        let last_certain = rows.iter().rposition(|it| it.certain);
        let first_possible = last_certain.map_or(0, |last| {
            let tied = rows.partition_point(|it| it.row.timestamp < rows[last].row.timestamp);
            if *ties { tied } else { last }
        });
        match found {
            [] => last_certain.is_none(),
            [found] => {
                rows[first_possible..].iter().any(|it| model.state_after(&it.row) == **found)
            }
            _ => false,
        }
    })
}

pub(super) fn bin(
    model: &DeviceModel<'_>,
    &Bin { sensor, start, .. }: &Bin<'_>,
    found: &[&RetainedBin<'_>],
) -> Option<Liberty> {
    let (width, instant) = (model.bin(), Span::from_micros(1));
    first_that(model, |permitted| {
        let values = |certain| -> Vec<_> {
            let rows = permitted.stamped(start, start + width - instant).iter();
            let rows = rows.filter(|it| it.certain == certain && it.row.sensor == sensor);
            rows.filter_map(|it| it.row.value).collect()
        };
        let is_aligned = start.0.rem_euclid(width.micros()) == 0;
        match found {
            [] => values(true).is_empty(),
            [found] => is_aligned && can_make(&found.bin, &values(true), values(false)),
            _ => false,
        }
    })
}

/// Whether a bin fits all the certain values and some of the others. Which of them make up the
/// mean is not searched: it must lie between that of the least ones and that of the greatest.
fn can_make(bin: &Bin<'_>, certain: &[f64], mut optional: Vec<f64>) -> bool {
    let fits = |value: &f64| (bin.min..=bin.max).contains(value);
    optional.retain(fits);
    optional.sort_by(f64::total_cmp);
    let more = usize::try_from(bin.count).ok().and_then(|count| count.checked_sub(certain.len()));
    let Some(more) = more.filter(|more| *more <= optional.len() && bin.count > 0) else {
        return false;
    };
    let is_value = |end: &f64| certain.contains(end) || more > 0 && optional.contains(end);
    let mean = |chosen: &[f64]| certain.iter().chain(chosen).map(|x| x / bin.count as f64).sum();
    let (least, most): (f64, f64) =
        (mean(&optional[..more]), mean(&optional[optional.len() - more..]));
    certain.iter().all(fits)
        && is_value(&bin.min)
        && is_value(&bin.max)
        && means_agree(bin.mean, bin.mean.max(least).min(most))
}

/// A row more can only add transitions, and a tied row put elsewhere adds at most two.
pub(super) fn transitions(
    model: &DeviceModel<'_>,
    after: FleetTime,
    found: &[&Transitions],
) -> Option<Liberty> {
    let found = match found {
        [] => 0,
        [found] => found.most,
        _ => return None,
    };
    first_that(model, |permitted| {
        let states = states_after(permitted, after);
        let (mut fewest, mut all, mut tied) = (Vec::new(), Vec::new(), 0);
        for rows in states.chunk_by(|a, b| a.row.timestamp == b.row.timestamp) {
            all.extend(rows.iter().map(|it| it.row.status));
            if permitted.ties && is_mixed(rows) {
                tied += rows.len();
            } else {
                fewest.extend(rows.iter().filter(|it| it.certain).map(|it| it.row.status));
            }
        }
        let count = |statuses: &[usize]| statuses.array_windows().filter(|[a, b]| a != b).count();
        (count(&fewest) as u64..=(count(&all) + 2 * tied) as u64).contains(&found)
    })
}

/// The rows with a status that are stamped after a window's edge.
pub(super) fn states_after<'a>(permitted: &Permitted<'a>, edge: FleetTime) -> Vec<Candidate<'a>> {
    let counts = |it: &&Candidate<'_>| it.row.status != NO_STATUS && it.row.timestamp > edge;
    permitted.rows.iter().filter(counts).copied().collect()
}

pub(super) fn is_mixed(rows: &[Candidate<'_>]) -> bool {
    rows.iter().any(|it| it.row.status != rows[0].row.status)
}
