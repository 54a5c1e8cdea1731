//! The page of a run.

use dwellbench_record::Run;

use super::{
    charts, dashboard, equipment, faults, fidelity, limits, policies, resources, speed, stages,
    verdict,
};
use crate::{Page, Section, Table, Tone, format, remarks, rows, timeline};

pub fn page(run: &Run) -> Page {
    let title = format!("run {}", run.setup.scenario);
    let headline = format::capitalized(&verdict::finding(run));
    let mut page = Page::new(&title, run.verdict.into(), run.verdict.name(), &headline);
    for remark in verdict::remarks(run) {
        page.warning(format::capitalized(&remark));
    }
    if run.load.delivery.batches == 0 {
        return page;
    }
    page.line(format!("{}. {}.", verdict::fleet(run), verdict::throughput(run)));
    for note in remarks::notes(&run.remarks) {
        page.line(format!("{note}."));
    }
    tiles(&mut page, run);
    page.section(differences(run));
    page.section(limits::limits(run).map(Section::from));
    page.section(faults::recoveries(run).map(Section::from));
    page.section(gap(run));
    page.section(costs(run));
    page.section(timeline::section(&run.timelines));
    page.section(equipment(run));
    page.section(layers(run));
    page.section(speed(run));
    page.section(details(run));
    page
}

fn tiles(page: &mut Page, run: &Run) {
    if let Some(figures) = run.fidelity.as_ref().map(|fidelity| &fidelity.fleet.figures) {
        let per_day = fidelity::false_per_device_day(figures, figures);
        let per_day = per_day.map(|rate| format!("{rate} per device and day")).unwrap_or_default();
        page.tile("False changes", format::count(figures.false_changes), per_day);
        if let Some(rate) = figures.miss_rate() {
            page.tile("Changes missed", format::percent(rate), "of the real ones, or never seen");
        }
        if let Some(delay) = figures.detection_delay.quantile(0.95) {
            page.tile("Detection delay", format::fleet(delay), "or less, for 95% of changes");
        }
        let leaked = fidelity::dedup_figure(run, figures.leaked_duplicates);
        page.tile("Leaked duplicates", leaked, "resends that count twice");
    }
    page.tile("Throughput", format::rate(run.load.throughput.events_per_s), "rows, end to end");
    let (name, times) = match run.visible_us() {
        Some(visible) => ("Latency until visible", visible),
        None => ("Latency", run.load.latency.ack_us.percentiles),
    };
    if let Some(p99) = times.p99 {
        let caveat = if run.load.latency.scheduled { "" } else { ", at full speed" };
        page.tile(name, format::micros(p99), format!("or less, for 99% of rows{caveat}"));
    }
}

fn differences(run: &Run) -> Section {
    let mut section = Section::new("First differences");
    for line in remarks::causes(&run.remarks.causes) {
        section.text(format::capitalized(line.trim()));
    }
    let found = verdict::differences(run);
    if !found.is_empty() {
        section.code(found.join("\n"));
    }
    if let Some(command) = &run.reproduce {
        section.text("To see it on one device:");
        section.code(command);
    }
    section
}

fn gap(run: &Run) -> Section {
    let mut section = Section::new("Policies");
    for line in policies::failures(run) {
        section.text(format!("{}.", format::capitalized(&line)));
    }
    section.exhibit(policies::gap(run));
    section
}

fn costs(run: &Run) -> Option<Section> {
    let (costs, scored) = (fidelity::costs(run)?, run.fidelity.as_ref()?);
    let mut section = Section::new(costs.title);
    section.text(
        "The dwell is how long a status must last to be reported: a longer one hides more flaps, and \
         misses more real changes. The lookback is how long copies of a row are recognised. These \
         figures hold the output against what really happened.",
    );
    section.chart(charts::outcomes(run));
    section.chart(charts::detection_delay(run));
    section.table(costs.table);
    let whole = &scored.fleet.figures;
    let statuses = scored.fleet.by_status.iter().map(|(status, figures)| (status, figures, whole));
    section.table(fidelity::breakdown("status", statuses));
    if scored.by_group.len() > 1 {
        let groups = scored.by_group.iter().map(|(name, own)| (name, &own.figures, &own.figures));
        section.table(fidelity::breakdown("group", groups));
    }
    Some(section)
}

fn equipment(run: &Run) -> Section {
    let mut section = Section::new("Watching equipment");
    section.exhibit(equipment::scores(run));
    section.exhibit(equipment::queries(run));
    section
}

fn layers(run: &Run) -> Section {
    let mut section = Section::new("Layers");
    section.chart(charts::funnel(run));
    section.chart(charts::time_per_layer(run));
    if let Some(layers) = speed::layers(run) {
        section.table(layers.table);
        section.note(format!("{}.", format::capitalized(&layers.aside)));
    }
    if run.counts.rows() > 0 {
        section.table(rows::fates(&run.counts));
    }
    section
}

fn speed(run: &Run) -> Section {
    let mut section = Section::new("Speed");
    section.chart(charts::throughput(run));
    section.chart(charts::visible_over_time(run));
    section.chart(charts::latency_over_time(run));
    section.chart(charts::latency_by_percentile(run));
    section.table(speed::latencies(run).table);
    section.exhibit(stages::stages(run));
    section.exhibit(dashboard::freshness(run));
    section.exhibit(dashboard::tiles(run));
    section
}

fn details(run: &Run) -> Section {
    let (mut section, mut table) = (Section::new("The fleet and the machine"), Table::bare("<"));
    for (label, phrases) in resources::details(run) {
        if !phrases.is_empty() {
            table.row([Tone::Dim.cell(label), phrases.join(", ").into()]);
        }
    }
    section.table(table);
    section
}
