//! What an agent did for a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Machine, Usage};

/// One of those that `--agents` named.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Agent {
    /// As `--agents` takes it.
    pub address: String,
    /// How many devices its share has. They follow those of the agent before it.
    pub devices: u32,
    /// Its rows that the target acked.
    pub rows_acked: u64,
    /// Its session broke off, and with it went the figures of what it was doing.
    pub lost: bool,
    /// What its process took.
    pub usage: Usage,
    /// Where it ran.
    pub machine: Machine,
}

impl Agent {
    /// One that has done nothing yet.
    pub fn new(address: String, machine: Machine) -> Self {
        Self { address, devices: 0, rows_acked: 0, lost: false, usage: Usage::default(), machine }
    }
}
