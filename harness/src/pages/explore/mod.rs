//! The page of `explore`: what a setting costs, each device under it, and labelling.
//!
//! Every question carries the page's [`setting`] as flags. Whatever is worked out for the whole
//! fleet is worked out for all stops of the dwell's slider at once, and kept in a [`memo`].

mod costs;
mod devices;
mod exports;
mod labelling;
mod memo;
mod setting;
mod timelines;

use std::path::PathBuf;

use dwellbench_proto::Pipeline;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

pub use self::exports::Invocation;
use self::memo::Memo;
pub use self::setting::{PAGE_FLAGS, SettingArgs};
use super::{Site, exchange};
use crate::analysis::evidence::{Conventions, EvidenceArgs};
use crate::error::Result;
use crate::output::format;
use crate::recording::Recording;
use crate::scenario::{RuleArgs, Scenario};

pub enum Fleet {
    Simulated(Box<Scenario>),
    Recorded(Box<Recorded>),
}

/// The user's rows, and the evidence on them.
pub struct Recorded {
    pub recording: Recording,
    pub conventions: Conventions,
    /// It does not name the file of answers.
    pub evidence: EvidenceArgs,
    /// Answers are saved here. There is no such file if the truth is known.
    pub answers: Option<PathBuf>,
}

pub struct Explorer {
    pub fleet: Fleet,
    /// The page's flags change this.
    pub base: Pipeline,
    pub plan_devices: Option<u64>,
    pub invocation: Invocation,
    /// They were raised while the input was read.
    pub warnings: Vec<String>,
    pub memos: Memos,
}

#[derive(Default)]
pub struct Memos {
    costs: Memo<Value>,
    advice: Memo<Value>,
    devices: Memo<devices::Census>,
    history: Memo<crate::analysis::timeline::DeviceHistory>,
    runs: Memo<crate::analysis::evidence::Runs>,
    /// It is held from reading the file of answers until that is written again.
    saving: parking_lot::Mutex<()>,
}

impl Site for Explorer {
    const PAGE: &str = include_str!("../../../pages/explore.html");

    fn answer(&self, question: &str, body: &[u8]) -> Option<Result<Value>> {
        Some(match question {
            "about" => exchange(body, |_: IgnoredAny| Ok(self.about())),
            "costs" => exchange(body, |request| self.costs(&request)),
            "advice" => exchange(body, |request| self.advice(&request)),
            "devices" => exchange(body, |request| self.devices(&request)),
            "lengths" => exchange(body, |request| self.lengths(&request)),
            "runs" => exchange(body, |request| self.runs(&request)),
            "timeline" => exchange(body, |request| self.timeline(&request)),
            "labels" => exchange(body, |request| self.labels(&request)),
            "export" => exchange(body, |request| self.export(&request)),
            _ => return None,
        })
    }
}

impl Explorer {
    /// Refuses flags and evidence that no page could show.
    pub fn admit(&self) -> Result<()> {
        let setting = self.setting(&self.invocation.setting)?;
        match &self.fleet {
            Fleet::Simulated(_) => self.admit_goals(&setting),
            Fleet::Recorded(file) => file.admit(&setting.pipeline),
        }
    }

    fn name(&self) -> &str {
        match &self.fleet {
            Fleet::Simulated(scenario) => &scenario.name,
            Fleet::Recorded(file) => &file.recording.name,
        }
    }

    fn device_count(&self) -> u64 {
        match &self.fleet {
            Fleet::Simulated(scenario) => scenario.fleet.devices().into(),
            Fleet::Recorded(file) => file.recording.devices.len() as u64,
        }
    }

    fn about(&self) -> Value {
        let devices = format::counted(self.device_count(), "device");
        let (summary, answers, goals) = match &self.fleet {
            Fleet::Simulated(scenario) => {
                let lasts = scenario.settings.fleet.duration;
                let summary = format!("A simulated fleet of {devices} over {lasts}");
                (summary, None, &scenario.settings.goals.meet[..])
            }
            Fleet::Recorded(file) => {
                let rows = format::counted(file.recording.row_count(), "row");
                let answers = file.answers.as_ref().map(|path| path.display().to_string());
                (format!("{rows} of {devices}"), answers, &[][..])
            }
        };
        let mut defaults = RuleArgs::flags(&self.base.rules);
        defaults.push(("lookback", self.base.lookback.to_string()));
        defaults.push(("min-dwell", self.base.min_dwell.to_string()));
        defaults.extend(goals.iter().map(|goal| ("goal", goal.clone())));
        json!({
            "name": self.name(),
            "summary": summary,
            "answers": answers,
            "flags": self.invocation.setting,
            "defaults": defaults,
            "warnings": self.warnings,
        })
    }
}
