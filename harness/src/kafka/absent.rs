//! What stands in for Kafka in a build without it. No URL parses, so no host can exist.

#![expect(clippy::unused_async, reason = "the signatures are those of the real ones")]

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use dwellbench_proto::Pipeline;
use dwellbench_record::FaultKind;

use super::{NodeArgs, Serving};
use crate::error::{Error, Result};
use crate::scenario::{Scenario, Shards};
use crate::target::Target;

pub const NOT_BUILT: &str =
    "this dwellbench was built without Kafka; build it with `--features kafka`";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Url {}

impl FromStr for Url {
    type Err = String;

    fn from_str(_: &str) -> Result<Self, String> {
        Err(NOT_BUILT.to_owned())
    }
}

impl fmt::Display for Url {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

impl Url {
    pub fn can_suffer(&self, _: FaultKind) -> bool {
        match *self {}
    }

    pub fn has_watermark(&self) -> bool {
        match *self {}
    }

    pub fn admit(&self, _: &Scenario, _: bool) -> Result<()> {
        match *self {}
    }
}

#[derive(Debug)]
pub enum Host {}

impl Host {
    pub async fn start(url: &Url) -> Result<Self> {
        match *url {}
    }

    pub async fn open(
        &self,
        _: &Pipeline,
        _: Option<Shards>,
        _: Duration,
    ) -> Result<Arc<dyn Target>> {
        match *self {}
    }

    pub async fn harm(&mut self, _: FaultKind) -> io::Result<()> {
        match *self {}
    }

    pub async fn heal(&mut self, _: FaultKind) -> io::Result<()> {
        match *self {}
    }

    pub async fn stop(self) {
        match self {}
    }
}

pub fn join(_: &str, _: &str, _: usize, _: Duration) -> Result<Arc<dyn Target>> {
    Err(Error::input(NOT_BUILT))
}

pub async fn serve(_: &NodeArgs, _: Serving<'_>) -> Result<()> {
    Err(Error::input(NOT_BUILT))
}
