//! A server that this process starts, so that its CPU and memory are its own.

use std::process::Stdio;
use std::{env, io};

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::connect::{Peer, TOKEN_VARIABLE};
use crate::listen::READY;

/// This same binary, serving on loopback. It is killed when dropped, and exits by itself if this
/// process dies first.
#[derive(Debug)]
pub struct ChildServer {
    process: Child,
    pub peer: Peer,
}

impl ChildServer {
    /// Starts the subcommand in `arguments`, and waits until it listens.
    pub async fn start(arguments: &[&str]) -> io::Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(arguments).args(["--listen", "127.0.0.1:0", "--exit-with-stdin"]);
        command.env_remove(TOKEN_VARIABLE);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        // The terminal's Ctrl-C goes to a whole group, and the child has yet to give its figures.
        #[cfg(unix)]
        command.process_group(0);
        #[cfg(windows)]
        command.creation_flags(0x200); // CREATE_NEW_PROCESS_GROUP
        let mut process = command.spawn()?;
        let stdout = process.stdout.take().expect("standard output is piped");
        let first_line = BufReader::new(stdout).lines().next_line().await?.unwrap_or_default();
        match first_line.strip_prefix(READY).and_then(|address| address.parse().ok()) {
            Some(peer) => Ok(Self { process, peer }),
            None => Err(io::Error::other("it ended before it listened")),
        }
    }

    /// Ends it. If it had ended already, says how.
    pub async fn stop(mut self) -> Option<String> {
        let early_end = self.process.try_wait().ok().flatten();
        self.process.kill().await.ok();
        early_end.map(|status| status.to_string())
    }
}
