//! Brokers that the harness starts, by a program that the user names.

use std::io;
use std::path::Path;
use std::process::Stdio;

use dwellbench_target::{Error, Result};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

/// They are killed when dropped, and their folders removed.
#[derive(Debug)]
pub struct Brokers {
    running: Vec<Child>,
    _data: TempDir,
}

impl Brokers {
    /// Runs `PROGRAM broker NUMBER BROKERS FOLDER` for each of `brokers`, counting from 1. The
    /// process must become the broker, and end when its standard input does.
    pub async fn start(program: &Path, brokers: &str) -> Result<Self> {
        // Otherwise the run would go to brokers that it has not started.
        for address in brokers.split(',') {
            TcpListener::bind(address).await.map_err(|cause| {
                Error::Input(format!("--kafka-start cannot start a broker on {address}: {cause}"))
            })?;
        }
        let data = TempDir::new().map_err(Error::unavailable)?;
        let start = |number: usize| {
            let mut command = Command::new(program);
            command
                .args(["broker", &number.to_string(), brokers])
                .arg(data.path().join(number.to_string()));
            command.stdin(Stdio::piped()).stdout(io::stderr()).kill_on_drop(true);
            // The terminal's Ctrl-C goes to a whole group, and the run has yet to wind up.
            #[cfg(unix)]
            command.process_group(0);
            command.spawn().map_err(|cause| Error::file("run", program, cause))
        };
        let running = (1..=brokers.split(',').count()).map(start).collect::<Result<_>>()?;
        Ok(Self { running, _data: data })
    }

    pub fn count(&self) -> usize {
        self.running.len()
    }

    /// Returns an error if one has ended by itself.
    pub fn check(&mut self) -> Result<()> {
        match self.running.iter_mut().find_map(|broker| broker.try_wait().ok().flatten()) {
            Some(status) => Err(Error::Unavailable(format!("a broker ended early ({status})"))),
            None => Ok(()),
        }
    }

    /// Sends SIGKILL to one, and waits until it is gone.
    pub async fn kill_one(&mut self) -> io::Result<()> {
        self.running.pop().ok_or(io::Error::other("no broker is left"))?.kill().await
    }

    pub async fn stop(mut self) {
        while !self.running.is_empty() {
            self.kill_one().await.ok();
        }
    }
}
