//! What this machine is, and what this process takes of it.

use std::num::NonZero;
use std::thread;

use dwellbench_record::Machine;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

/// How many threads can run at once.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Leaves out the host's name, since results get shared.
pub fn describe() -> Machine {
    let wanted = RefreshKind::nothing()
        .with_cpu(CpuRefreshKind::nothing())
        .with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(wanted).ok();
    let cpu = system.as_ref().and_then(|system| system.cpus().first());
    Machine {
        os: std::env::consts::OS.to_owned(),
        arch: std::env::consts::ARCH.to_owned(),
        cpu: cpu.map(|cpu| cpu.brand().trim().to_owned()).unwrap_or_default(),
        cores: cores(),
        memory_bytes: system.as_ref().map_or(0, System::total_memory),
    }
}
