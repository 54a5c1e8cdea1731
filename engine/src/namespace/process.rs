//! What this process has used of the machine.

use dwellbench_proto::pb;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// The memory and processor time of this whole process. Only Linux tells the peak; elsewhere it is
/// what is resident now.
pub fn process_stats() -> pb::ProcessStats {
    let (Ok(pid), Ok(mut system)) = (sysinfo::get_current_pid(), System::new()) else {
        return pb::ProcessStats::default();
    };
    let wanted = ProcessRefreshKind::nothing().with_memory().with_cpu().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    system.process(pid).map_or_else(pb::ProcessStats::default, |process| pb::ProcessStats {
        resident_bytes: process.memory(),
        peak_resident_bytes: peak_resident_bytes().unwrap_or(0).max(process.memory()),
        cpu_ms: process.accumulated_cpu_time(),
    })
}

fn peak_resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(peak.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}
