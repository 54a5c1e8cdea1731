//! Opens a target file's pipeline: every server is tried, and a probe too, before any load is sent.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::{FleetTime, Span};
use dwellbench_target::{Error, Layer, Request, Result, Retry, TargetError, unique_name};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::answers::Output;
use super::columns::Run;
use super::connector::TargetFile;
use super::encoder::{Encoder, Rules};
use super::probes::{Plan, Probes, Sighting};
use super::processes::Meter;
use super::sender::{Sender, Watch};
use super::source::{Asked, Source};
use super::spec::{Read, Side, Spec};
use super::target::{FileTarget, Reader};
use super::{route, validate::validate};

/// The results must stand still so long after the last row is known to be visible.
const SETTLE: Duration = Duration::from_secs(1);
/// And so long if nothing tells when that is.
const QUIET: Duration = Duration::from_secs(10);

/// What an agent needs to send its share.
#[derive(Clone, Serialize, Deserialize)]
pub struct Share {
    /// It has no read and names no process.
    spec: Spec,
    rules: Rules,
    probe_prefix: String,
    probes: Option<(Plan, Read)>,
}

impl FileTarget {
    pub async fn open(file: &TargetFile, request: &Request) -> Result<Self> {
        let (spec, timeout, side) = (&file.spec, request.timeout, Side::Caller(file.folder()));
        let (rules, probe) = (file.rules(request), unique_name("probe"));
        let asked =
            Asked { now: request.period.start, run: rules.suffix.clone(), probe: probe.clone() };
        let run = Run {
            suffix: asked.run.clone(),
            probe: probe.clone(),
            period: request.period.clone(),
            carried: file.template.carried(),
        };
        let meter = Meter::start(&spec.processes, &file.folder())?;
        let mut sender =
            connect(spec, Encoder::new(file.template.clone(), rules.clone()), &side, timeout)
                .await?;

        let (lookout, sighting) = (probed_read(spec), Sighting::new(&probe));
        let mut outputs = Vec::new();
        for table in spec.read.all() {
            let is_probed = lookout.as_ref().is_some_and(|(key, ..)| *key == table.0);
            let output = Output::open(
                table,
                spec,
                &run,
                &side,
                timeout,
                is_probed.then(|| sighting.clone()),
            )
            .await?;
            try_reading(&output, &asked, timeout).await?;
            outputs.push(output);
        }

        let plan = |key, layer| Plan::new(key, layer, spec, request, &file.template.sensors);
        let (mut notes, mut shared_probes) = (spec.notes.clone(), None);
        if let Some((key, layer, read)) = lookout {
            let source = Source::new(&read, &spec.send, &side, timeout)?;
            let is_followed = key != "visible" && matches!(source, Source::Topic(_));
            let source = (!is_followed).then_some(source);
            let probes = sender.probe_in(source, plan(key, layer), sighting, &asked).await?;
            match sender.try_probe(&probes, request.period.start, timeout).await? {
                None => {
                    shared_probes = read.command.is_none().then(|| (probes.plan.clone(), read));
                    sender.watch = Watch::Probes(probes);
                }
                Some(why) if key == "visible" || spec.visible.probe == Some(true) => {
                    return Err(Error::Unavailable(format!("{why}; is the pipeline running?")));
                }
                Some(why) => {
                    (request.report)(&format!("{why}, so the run goes on without probes"));
                    notes.push(format!("{why}; `probe = false` in [visible] saves that wait"));
                }
            }
        }

        let or_given =
            |default: Duration| spec.visible.settle.map_or(default.min(timeout / 3), Span::as_wall);
        let reader = Reader {
            outputs,
            asked,
            settle: or_given(SETTLE),
            quiet: or_given(QUIET),
            timeout,
            is_watched_by_agents: shared_probes.is_some() || spec.visible.group.is_some(),
            push: spec
                .liberties
                .watermark
                .filter(|_| spec.liberties.waits_for_watermark)
                .map(|watermark| (plan("", Layer::Current), request.period.end + watermark)),
            read_as_of: tokio::sync::Mutex::default(),
        };
        let share =
            Share { spec: spec.for_agents(), rules, probe_prefix: probe, probes: shared_probes };
        Ok(Self::new(file, request, sender, reader, meter, &share, notes))
    }
}

/// Opens an agent's sender.
pub async fn join(
    Share { spec, rules, probe_prefix, probes }: Share,
    timeout: Duration,
) -> Result<Sender> {
    let asked = Asked { now: FleetTime(0), run: rules.suffix.clone(), probe: probe_prefix };
    let encoder = Encoder::new(validate(&spec).map_err(Error::Input)?, rules);
    let mut sender = connect(&spec, encoder, &Side::Agent, timeout).await?;
    if let Some((plan, read)) = probes {
        let source = Source::new(&read, &spec.send, &Side::Agent, timeout)?;
        let probes =
            sender.probe_in(Some(source), plan, Sighting::new(&asked.probe), &asked).await?;
        sender.watch = Watch::Probes(probes);
    }
    Ok(sender)
}

async fn connect(spec: &Spec, encoder: Encoder, side: &Side, timeout: Duration) -> Result<Sender> {
    let route = route::new(&spec.send, side, timeout)?;
    route.greet().await?;
    #[cfg(feature = "kafka")]
    if let Some(group) = &spec.visible.group {
        let topic = crate::kafka::route::topic(
            &spec.send.url,
            spec.send.topic().unwrap_or_default(),
            Some(group),
        )?;
        let offsets = crate::kafka::offsets::GroupOffsets::new(topic, group, timeout).await?;
        let mut sender = Sender::new(route, encoder);
        sender.watch = Watch::Group(Arc::new(offsets));
        return Ok(sender);
    }
    Ok(Sender::new(route, encoder))
}

/// Returns where probes are looked for. A watermark would drop their rows, which lie in the past.
fn probed_read(spec: &Spec) -> Option<(&'static str, Layer, Read)> {
    let first = spec.read.all().next();
    if let Some(own) = spec.visible.read() {
        return Some(("visible", Layer::Changes, own));
    }
    let is_possible = spec.visible.group.is_none()
        && spec.liberties.watermark.is_none()
        && spec.send.preset.is_none();
    let (key, layer, read) = first.filter(|_| spec.visible.probe.unwrap_or(is_possible))?;
    Some((key, layer, read.clone()))
}

/// A mistyped URL or query is found now, and not after the load.
async fn try_reading(output: &Output, asked: &Asked, timeout: Duration) -> Result<()> {
    let deadline = Instant::now() + Retry::FIRST_CONTACT;
    loop {
        match Retry::new(timeout).within(output.refresh(asked)).await? {
            Ok(_) => return Ok(()),
            Err(TargetError::Lost(_)) if Instant::now() < deadline => sleep(SETTLE / 10).await,
            Err(failure) => return Err(Error::unavailable(failure)),
        }
    }
}

impl Sender {
    /// Without a source, somebody else reports to the sighting.
    async fn probe_in(
        &mut self,
        source: Option<Source>,
        plan: Plan,
        sighting: Sighting,
        asked: &Asked,
    ) -> Result<Arc<Probes>> {
        let fetch = match source {
            Some(Source::Asked(fetch)) => Some(fetch),
            Some(Source::Topic(topic)) => {
                let sighting = sighting.clone();
                self.following
                    .spawn(topic.follow(Box::new(move |record| sighting.look_in(record))).await?);
                None
            }
            None => None,
        };
        Ok(Arc::new(Probes::new(plan, sighting, fetch, asked.clone())))
    }
}
