//! `--agents`

use dwellbench_engine::client::Peer;
use dwellbench_targets::Address;

use crate::error::{Error, Result};

/// Each is a connection, and tells of its progress ten times a second.
const MAX_AGENTS: usize = 1000;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct AgentArgs {
    /// Divide the devices among these running `dwellbench agent`s
    #[arg(long, value_name = "ADDR,ADDR", help_heading = "Load", value_delimiter = ',')]
    #[arg(value_parser = |text: &str| text.trim().parse::<Peer>())]
    agents: Vec<Peer>,
}

impl AgentArgs {
    /// None means that this process does the work.
    pub fn list(&self) -> Result<Vec<Peer>> {
        let agents = &self.agents;
        if agents.len() > MAX_AGENTS {
            return Err(Error::Input(format!("--agents takes at most {MAX_AGENTS}")));
        }
        match agents.iter().enumerate().find(|(place, agent)| agents[..*place].contains(agent)) {
            Some((_, agent)) => Err(Error::Input(format!("--agents names {agent} twice"))),
            None => Ok(agents.clone()),
        }
    }

    /// The same, for agents that must reach a target.
    pub fn aimed_at(&self, target: &Address) -> Result<Vec<Peer>> {
        match self.agents.iter().find(|agent| target.is_child() && !agent.is_loopback()) {
            Some(agent) => Err(Error::Input(format!(
                "--agents: {agent} is not on loopback, so it cannot reach the engine that this \
                 command would start there; start `dwellbench engine` where the agents can reach \
                 it, and name it with --target"
            ))),
            None => self.list(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_agents_on_loopback_can_use_an_engine_that_the_command_starts() {
        let agent = |text: &str| AgentArgs { agents: vec![text.parse().unwrap()] };
        for near in ["127.0.0.1:1", "LocalHost:1", "[::1]:1"] {
            assert!(agent(near).aimed_at(&"engine".parse().unwrap()).is_ok(), "{near}");
        }
        let (far, running) = (agent("agent.invalid:1"), "grpc://engine.invalid:1".parse().unwrap());
        assert!(far.aimed_at(&"null".parse().unwrap()).is_err());
        assert!(far.aimed_at(&running).is_ok());
    }
}
