//! What this process has used, as the system tells it.

use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

pub(crate) fn resident_bytes() -> usize {
    let (pid, mut system) = (Pid::from_u32(std::process::id()), System::new());
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, only_memory);
    system.process(pid).map_or(0, |process| process.memory() as usize)
}

/// In the kernel, and outside it.
pub(crate) fn cpu_times() -> [Duration; 2] {
    getrusage(UsageWho::RUSAGE_SELF).map_or([Duration::ZERO; 2], |usage| {
        [usage.system_time(), usage.user_time()]
            .map(|time| Duration::from_micros(time.num_microseconds() as u64))
    })
}
