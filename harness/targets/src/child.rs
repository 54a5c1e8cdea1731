//! A server that this process starts, so that its CPU and memory are its own.

use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use dwellbench_engine::client::Peer;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, Signal, System};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub const TOKEN_VARIABLE: &str = "DWELLBENCH_TOKEN";
/// A server prints this and then its address once it is ready.
pub const READY: &str = "listening on ";

/// This same binary, serving on loopback. It is killed when dropped, and exits by itself if this
/// process dies first.
#[derive(Debug)]
pub struct ChildServer {
    process: Child,
    arguments: Vec<String>,
    pub peer: Peer,
}

impl ChildServer {
    /// Starts the subcommand in `arguments`, and waits until it listens.
    pub async fn start(arguments: &[impl ToString]) -> io::Result<Self> {
        Self::start_as(Command::new(env::current_exe()?), arguments).await
    }

    /// The same with another build of dwellbench, or with a tool that wraps one.
    pub async fn start_as(mut command: Command, arguments: &[impl ToString]) -> io::Result<Self> {
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        command.args(&arguments).args(["--listen", "127.0.0.1:0", "--exit-with-stdin"]);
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
            Some(peer) => Ok(Self { process, arguments, peer }),
            None => Err(io::Error::other("it ended before it listened")),
        }
    }

    /// Sends SIGKILL, and waits until it is gone.
    pub async fn kill(&mut self) -> io::Result<()> {
        self.process.kill().await
    }

    /// Starts it again as it was first started, on another port.
    pub async fn restart(&mut self) -> io::Result<()> {
        *self = Self::start(&self.arguments).await?;
        Ok(())
    }

    /// Stops the process, or lets it continue.
    pub fn set_frozen(&self, frozen: bool) -> io::Result<()> {
        let id = Pid::from_u32(self.process.id().ok_or(io::Error::other("it has ended"))?);
        let mut system = System::new().map_err(io::Error::other)?;
        let only = ProcessesToUpdate::Some(&[id]);
        system.refresh_processes_specifics(only, true, ProcessRefreshKind::nothing());
        let signal = if frozen { Signal::Stop } else { Signal::Continue };
        match system.process(id).and_then(|process| process.kill_with(signal)) {
            Some(true) => Ok(()),
            _ => Err(io::Error::other("the signal could not be sent")),
        }
    }

    /// Closes its standard input, so that it exits by itself and a profiler can write its file.
    pub async fn finish(mut self, timeout: Duration) {
        tokio::time::timeout(timeout, self.process.wait()).await.ok();
    }

    /// Ends it. If it had ended already, and not by [`kill`](Self::kill), says how.
    pub async fn stop(mut self) -> Option<String> {
        let early_end = self.process.id().and_then(|_| self.process.try_wait().ok().flatten());
        self.kill().await.ok();
        early_end.map(|status| status.to_string())
    }
}
