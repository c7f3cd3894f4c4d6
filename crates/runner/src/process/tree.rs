//! A guard's descendants, as far as each system lets it find them.

pub(super) use system::{adopt_orphans, is_empty, signal};

/// As a subreaper the guard inherits every orphan, so nothing leaves its tree, not even by `setsid`.
#[cfg(target_os = "linux")]
mod system {
    use std::collections::BTreeMap;
    use std::{fs, io};

    use rustix::io::Errno;
    use rustix::process::{self as os, Pid, Signal, WaitId, WaitIdOptions};

    pub(crate) fn adopt_orphans() -> io::Result<()> {
        // Under another name, `killall -9 weir` leaves the guard to end the agent.
        let _ = fs::write("/proc/self/comm", "session-guard");
        Ok(os::set_child_subreaper(Some(os::getpid()))?)
    }

    pub(crate) fn is_empty(_leader: Pid) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(os::waitid(WaitId::All, peek), Err(Errno::CHILD))
    }

    pub(crate) fn signal(leader: Pid, signal: Signal) {
        // The kernel signals a group in one step, which a process that keeps forking cannot outrun.
        let _ = os::kill_process_group(leader, signal);
        for pid in descendants().into_iter().filter(|&pid| os::getpgid(Some(pid)) != Ok(leader)) {
            let _ = os::kill_process(pid, signal);
        }
    }

    fn descendants() -> Vec<Pid> {
        let mut children: BTreeMap<i32, Vec<i32>> = BTreeMap::new();
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let pid = entry.file_name().to_str().and_then(|name| name.parse().ok());
            if let Some((pid, parent)) = pid.and_then(|pid| Some((pid, parent_of(pid)?))) {
                children.entry(parent).or_default().push(pid);
            }
        }
        let (mut found, mut next) = (Vec::new(), vec![os::getpid().as_raw_pid()]);
        while let Some(pid) = next.pop() {
            let below = children.remove(&pid).unwrap_or_default();
            found.extend(below.iter().copied().filter_map(Pid::from_raw));
            next.extend(below);
        }
        found
    }

    /// The line reads `pid (name) state parent …`, and the name may hold anything.
    fn parent_of(pid: i32) -> Option<i32> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
    }
}

/// Elsewhere there is only the program's process group.
#[cfg(not(target_os = "linux"))]
mod system {
    use rustix::process::{self as os, Pid, Signal};

    pub(crate) fn adopt_orphans() -> std::io::Result<()> {
        Ok(())
    }

    pub(crate) fn is_empty(leader: Pid) -> bool {
        os::test_kill_process_group(leader).is_err()
    }

    pub(crate) fn signal(leader: Pid, signal: Signal) {
        let _ = os::kill_process_group(leader, signal);
    }
}
