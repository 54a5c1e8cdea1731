//! From a target file to an open target, where dwellbench was called or on an agent.

use std::fmt::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::{Batch, Carried, FleetTime};
use dwellbench_target::{
    Connector, Error, Opened, Request, Result, Target, Ticket, async_trait, unique_name,
};

use super::encoder::{Encoder, Rules};
use super::message::Template;
use super::spec::{ConnectionPer, Spec};
use super::target::FileTarget;
use super::{opening, route, validate::validate};
use crate::mqtt;

const PREVIEWED: usize = 5;

#[derive(Debug)]
pub struct TargetFile {
    path: PathBuf,
    pub(super) spec: Spec,
    pub(super) template: Template,
}

impl TargetFile {
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = dwellbench_files::read_text(path, 1)
            .map_err(|cause| format!("it cannot be read: {cause}"))?;
        let spec: Spec = toml::from_str(&text).map_err(|error| {
            let is_other = text.parse::<toml::Table>().is_ok_and(|keys| !keys.contains_key("send"));
            if is_other {
                return "it has no [send], so it is no target file; `dwellbench init --target http` writes one".to_owned();
            }
            // The line itself is not shown, since it may be a secret that was put there by mistake.
            let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count()) + 1;
            let message = error.message();
            let is_secret = message.contains("environment variable");
            let message = if is_secret { "a target file holds no secret; write { env = \"NAME\" }" } else { message };
            format!("line {line}: {message}")
        })?;
        Ok(Self { path: path.to_owned(), template: validate(&spec)?, spec })
    }

    pub(super) fn folder(&self) -> PathBuf {
        Path::new(".").join(self.path.parent().unwrap_or(Path::new("")))
    }

    pub(super) fn rules(&self, request: &Request) -> Rules {
        let send = &self.spec.send;
        let names_device = super::pattern::has(&send.url.rest, "device_id");
        Rules {
            suffix: send.device_suffix.clone().unwrap_or_else(|| unique_name("@run")),
            future_limit: request.pipeline.future_limit,
            gateway_size: request.gateway_size,
            needs_device: names_device || mqtt::connection_per(send) == Some(ConnectionPer::Device),
        }
    }
}

impl fmt::Display for TargetFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

#[async_trait]
impl Connector for TargetFile {
    async fn open(&self, request: &Request) -> Result<Opened> {
        self.admit(request)?;
        Ok(Opened::new(FileTarget::open(self, request).await?))
    }

    fn admit(&self, request: &Request) -> Result<()> {
        let (carried, rules) = (self.carried(), request.pipeline.row_rules());
        let is_judged = self.spec.read.all().next().is_some();
        let any_rule = |holds: fn(&dwellbench_proto::RowRules) -> bool| {
            is_judged && rules.iter().any(|(_, it)| holds(it))
        };
        let problem = if request.keep {
            "--keep has no meaning, since nothing is ever removed from the pipeline"
        } else if request.replays {
            "only dwellbench's engine can replay; in [replay], set mend = false and no backfill"
        } else if carried.lacks_id && any_rule(|it| it.dedup_key.has_id()) {
            "the message has no \"$event_id\", so every row would be malformed; add one, or --dedup-key timestamp"
        } else if carried.lacks_status
            && self.spec.read.changes.is_some()
            && !any_rule(|it| it.status_from.is_some())
        {
            "the message has no \"$status\", so there would be no change; add one, or --status-from"
        } else if self
            .spec
            .visible
            .settle
            .is_some_and(|settle| 2 * settle.as_wall() > request.timeout)
        {
            "`settle` is more than half of --timeout; raise that"
        } else {
            return Ok(());
        };
        Err(Error::Input(format!("{self}: {problem}")))
    }

    fn has_watermark(&self) -> bool {
        self.spec.liberties.watermark.is_some()
    }

    fn carried(&self) -> Carried {
        self.template.carried()
    }

    fn preview(&self, request: &Request, rows: &Batch) -> Result<String> {
        self.admit(request)?;
        let mut encoder = Encoder::new(self.template.clone(), self.rules(request));
        let mut shown = String::new();
        for message in encoder.encode(rows, FleetTime::MAX, None).iter().take(PREVIEWED) {
            let (to, json) = (
                route::destination(&self.spec.send, &message),
                String::from_utf8_lossy(message.json),
            );
            writeln!(shown, "{to}\n{json}").expect("memory takes any text");
        }
        Ok(shown)
    }
}

/// A target file on an agent, which gets its content in the ticket and never opens a file.
#[derive(Debug)]
pub struct Joined;

impl Joined {
    pub const URL: &str = "target-file:";
}

impl fmt::Display for Joined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::URL)
    }
}

#[async_trait]
impl Connector for Joined {
    async fn open(&self, _: &Request) -> Result<Opened> {
        Err(Error::input("name a target file by its path, which ends in .toml"))
    }

    async fn join_async(&self, ticket: &Ticket, timeout: Duration) -> Result<Arc<dyn Target>> {
        Ok(Arc::new(FileTarget::sending(opening::join(ticket.details()?, timeout).await?)))
    }
}
