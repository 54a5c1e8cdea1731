//! The processor time and the memory of the processes that a target file names.

use std::collections::{HashMap, HashSet};
use std::iter;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use dwellbench_proto::pb;
use dwellbench_target::{Error, Result};
use parking_lot::Mutex;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use super::spec::Processes;

/// A peak of memory or a process that is shorter than this may be missed.
const EVERY: Duration = Duration::from_millis(500);
/// Linux keeps no more of a process's name.
const NAME_BYTES: usize = 15;
/// No real tree of processes is deeper, and a reused id could make a circle.
const MAX_DEPTH: usize = 64;

#[derive(Clone)]
pub struct Meter(Arc<Mutex<State>>);

struct State {
    system: System,
    names: Vec<String>,
    pids: HashSet<Pid>,
    /// Of every process that was ever seen, so that one which ends still counts.
    cpu_ms: HashMap<(Pid, u64), u64>,
    peak_bytes: u64,
}

impl Meter {
    /// Returns `None` if no process is named. Each name and id must be running.
    pub fn start(wanted: &Processes, folder: &Path) -> Result<Option<Self>> {
        let mut pids: HashSet<_> = wanted.pids.iter().copied().map(Pid::from_u32).collect();
        for path in wanted.pid_files.iter().map(|file| folder.join(file)) {
            let text = dwellbench_files::read_text(&path, 1)
                .map_err(|it| Error::file("read", &path, it))?;
            let pid = text.split_whitespace().next().and_then(|word| word.parse::<Pid>().ok());
            pids.insert(
                pid.ok_or_else(|| Error::file("read", &path, "it begins with no process id"))?,
            );
        }
        if pids.is_empty() && wanted.names.is_empty() {
            return Ok(None);
        }
        let (system, names) = (System::new().map_err(Error::unavailable)?, wanted.names.clone());
        let mut state = State { system, names, pids, cpu_ms: HashMap::new(), peak_bytes: 0 };
        state.sample();
        let running = state.system.processes();
        let no_pid = state.pids.iter().find(|pid| !running.contains_key(pid));
        let no_name =
            state.names.iter().find(|name| !running.values().any(|it| is_named(it, name)));
        let absent = no_pid
            .map(|pid| format!("has the id {pid}"))
            .or(no_name.map(|name| format!("is named {name:?}")));
        if let Some(absent) = absent {
            return Err(Error::Input(format!("[processes]: no process on this machine {absent}")));
        }
        let state = Arc::new(Mutex::new(state));
        let watched = Arc::downgrade(&state);
        std::thread::spawn(move || keep_sampling(&watched));
        Ok(Some(Self(state)))
    }

    /// It blocks for some milliseconds.
    pub fn stats(&self) -> pb::ProcessStats {
        self.0.lock().sample()
    }
}

fn keep_sampling(state: &Weak<Mutex<State>>) {
    while state.upgrade().map(|state| state.lock().sample()).is_some() {
        std::thread::sleep(EVERY);
    }
}

fn is_named(process: &Process, name: &str) -> bool {
    let own = process.name().as_encoded_bytes();
    own == name.as_bytes() || own.len() == NAME_BYTES && name.as_bytes().starts_with(own)
}

impl State {
    /// A process counts with all its descendants, but never dwellbench itself or what that starts.
    fn sample(&mut self) -> pb::ProcessStats {
        let wanted = ProcessRefreshKind::nothing().with_memory().with_cpu().without_tasks();
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let (running, own) = (self.system.processes(), Pid::from_u32(std::process::id()));
        let is_chosen = |process: &Process| {
            self.pids.contains(&process.pid())
                || self.names.iter().any(|name| is_named(process, name))
        };
        let mut resident_bytes = 0;
        for process in running.values() {
            let line =
                iter::successors(Some(process), |it| running.get(&it.parent()?)).take(MAX_DEPTH);
            if line.take_while(|it| it.pid() != own).any(is_chosen) {
                resident_bytes += process.memory();
                self.cpu_ms
                    .insert((process.pid(), process.start_time()), process.accumulated_cpu_time());
            }
        }
        self.peak_bytes = self.peak_bytes.max(resident_bytes);
        pb::ProcessStats {
            resident_bytes,
            peak_resident_bytes: self.peak_bytes,
            cpu_ms: self.cpu_ms.values().sum(),
        }
    }
}
