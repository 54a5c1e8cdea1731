//! What this machine is, and what this process takes of it.

use std::num::NonZero;
use std::thread;

use dwellbench_record::Machine;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

/// How many threads can run at once.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// This machine's memory, or its container's if that is less.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub total_bytes: u64,
    pub free_bytes: u64,
}

/// Where it cannot be told, it sets no limit.
pub fn memory() -> Memory {
    let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let Ok(system) = System::new_with_specifics(wanted) else {
        return Memory { total_bytes: u64::MAX, free_bytes: u64::MAX };
    };
    let (total, free) = (system.total_memory(), system.available_memory());
    // A container's own figure for what is free counts the page cache as taken.
    system.cgroup_limits().map_or(Memory { total_bytes: total, free_bytes: free }, |group| Memory {
        total_bytes: total.min(group.total_memory),
        free_bytes: free.min(group.total_memory.saturating_sub(group.rss)),
    })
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
