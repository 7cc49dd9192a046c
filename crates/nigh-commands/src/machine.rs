//! How much memory this process can have.

use std::fs::read_to_string;
use std::path::Path;

use nix::sys::resource::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, System};

/// The least of the machine's memory, its control groups' limits and `ulimit`. `None` if nothing
/// tells, as where /proc is hidden.
pub fn memory() -> Option<usize> {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let ulimits = [Resource::RLIMIT_AS, Resource::RLIMIT_DATA].map(getrlimit);
    let limits = ulimits.into_iter().flatten().map(|(soft, _)| soft);
    let limits = limits.chain([system.total_memory()]).chain(group_limit(Path::new("/")));
    let least = limits.filter(|bytes| (1..1 << 62).contains(bytes)).min()?;
    Some(least.try_into().unwrap_or(usize::MAX))
}

/// The least limit of our control group and those above it. A container sets one on the root that
/// it shows, and systemd on the service's own group or its slice.
fn group_limit(root: &Path) -> Option<u64> {
    let groups = read_to_string(root.join("proc/self/cgroup")).unwrap_or("0::/".into());
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let read = |group| read_to_string(root.join(mount).join(group).join(file)).ok();
        Path::new(group).ancestors().filter_map(|group| read(group)?.trim().parse().ok()).min()
    };
    groups.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_with(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        group_limit(root.path())
    }

    #[test]
    fn the_least_limit_of_our_group_and_those_above_it_counts() {
        let service = ("proc/self/cgroup", "0::/system.slice/nigh.service\n");
        let own = "sys/fs/cgroup/system.slice/nigh.service/memory.max";
        let slice = ("sys/fs/cgroup/system.slice/memory.max", "900\n");
        assert_eq!(limit_with(&[service, slice, (own, "500\n")]), Some(500));
        assert_eq!(limit_with(&[service, slice, (own, "max\n")]), Some(900));
        assert_eq!(limit_with(&[service, (own, "max\n")]), None);

        let old = ("proc/self/cgroup", "5:cpu:/a\n4:memory:/docker/a\n0::/\n");
        assert_eq!(
            limit_with(&[old, ("sys/fs/cgroup/memory/memory.limit_in_bytes", "7")]),
            Some(7)
        );
        assert_eq!(limit_with(&[("sys/fs/cgroup/memory.max", "300")]), Some(300));
    }
}
