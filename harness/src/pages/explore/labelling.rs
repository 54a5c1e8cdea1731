//! Draws `label`'s sample, and saves each answer to the file that `--labels` reads.
//!
//! The file is read again for every request, so it can be edited elsewhere meanwhile.

use std::fs;

use dwellbench_proto::{Pipeline, id_hash};
use dwellbench_report::status_colour;
use serde::Deserialize;
use serde_json::{Value, json};

use super::setting::Flags;
use super::{Explorer, Fleet, Recorded};
use crate::analysis::evidence::labels::{self, key};
use crate::analysis::evidence::{Answer, Evidence, EvidenceArgs, LabelFile, Runs};
use crate::analysis::label;
use crate::error::{Error, Result};
use crate::output::{self, format};

/// As many as `label` draws by itself.
const RUNS_PER_DRAW: usize = 200;

#[derive(Deserialize)]
pub struct LabelsRequest {
    flags: Flags,
    change: Option<Change>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Change {
    /// Adds runs of this status, or else of all.
    Draw { status: Option<String> },
    /// Without an answer, it takes one back.
    Answer { key: String, answer: Option<Answer> },
}

impl Explorer {
    /// Makes the change, and returns the sample as it then stands.
    pub(super) fn labels(&self, request: &LabelsRequest) -> Result<Value> {
        let known = || Error::input("what really happened is known, so there is nothing to label");
        let Fleet::Recorded(file) = &self.fleet else { return Err(known()) };
        let path = file.answers.as_ref().ok_or_else(known)?;
        let (chosen, mut pipeline) = (self.setting(&request.flags)?.pipeline, Pipeline::default());
        let rules = &mut pipeline.rules;
        (rules.status_from, rules.dedup_key, rules.decimals) =
            (chosen.rules.status_from, chosen.rules.dedup_key, chosen.rules.decimals);
        let runs = self.memos.runs.get(&pipeline, || Runs::of(&file.recording, &pipeline))?;
        let key_of = |(device, run): labels::Place| {
            let (id, run) = (&runs.devices[device].id, &runs.devices[device].runs[run]);
            key(id, run, &runs.statuses[run.status])
        };

        let _saving = self.memos.saving.lock();
        let mut sheet = LabelFile::open(path, &label::HEADER, &file.conventions, &runs)?;
        match &request.change {
            None => {}
            Some(Change::Draw { status }) => file.draw(&pipeline, status.as_deref(), &mut sheet)?,
            Some(Change::Answer { key, answer }) => {
                let gone = || Error::file("change", path, "it no longer holds that run");
                let place = sheet.runs().map(|(place, _)| place).find(|at| key_of(*at) == *key);
                sheet.answer(place.ok_or_else(gone)?, *answer)?;
            }
        }
        let item = |(place @ (device, run), answer): (labels::Place, _)| {
            let (id, run) = (&runs.devices[device].id, &runs.devices[device].runs[run]);
            let status = &runs.statuses[run.status];
            json!({
                "key": key_of(place),
                "device": id,
                "status": status,
                "colour": status_colour(status),
                "from": run.start,
                "to": run.end,
                "lasted": format::fleet(run.length()),
                "answer": answer,
            })
        };
        Ok(json!({ "statuses": runs.statuses, "runs": sheet.runs().map(item).collect::<Vec<_>>() }))
    }

    /// It changes whenever the file of answers does.
    pub(super) fn answers_digest(&self) -> Option<u64> {
        let Fleet::Recorded(file) = &self.fleet else { return None };
        Some(id_hash(&fs::read(file.answers.as_ref()?).ok()?))
    }
}

impl Recorded {
    /// The file of answers counts once it says yes or no of some run.
    pub(super) fn evidence_so_far(&self) -> EvidenceArgs {
        let mut evidence = self.evidence.clone();
        let counts = |path: &std::path::PathBuf| {
            path.exists() && !labels::is_undecided(path, &self.conventions)
        };
        evidence.labels.extend(self.answers.clone().filter(counts));
        evidence
    }

    pub(super) fn admit(&self, pipeline: &Pipeline) -> Result<()> {
        Evidence::gather(&self.recording, pipeline, &self.evidence_so_far(), &self.conventions)
            .map(drop)
    }

    fn draw(&self, pipeline: &Pipeline, status: Option<&str>, sheet: &mut LabelFile) -> Result<()> {
        let earlier =
            EvidenceArgs { labels: self.evidence_so_far().labels, ..EvidenceArgs::default() };
        let gather = || Evidence::gather(&self.recording, pipeline, &earlier, &self.conventions);
        let evidence = output::catching_warnings(gather).0?;
        let find =
            |typed| evidence.runs.status(typed).ok_or(Error::input("no run has that status"));
        let statuses = Vec::from_iter(status.map(find).transpose()?);
        let mut drawn = label::draw(&evidence, &statuses, RUNS_PER_DRAW);
        drawn.retain(|place| sheet.runs().all(|(own, _)| own != *place));
        if drawn.is_empty() {
            return Err(Error::input("no further run is left to label"));
        }
        let lines = label::lines(&self.recording, &evidence.runs, &drawn);
        sheet.add(&label::HEADER, drawn.into_iter().zip(lines))
    }
}
