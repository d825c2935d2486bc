//! The leader of a process group: a shell that ends the group when a pipe from the runner closes.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::host::cache::Lock;

#[derive(Debug)]
pub(super) struct Watchdog(Child);

/// What happens to the group when the runner dies.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    Abrupt,
    /// SIGTERM comes a second before SIGKILL. A killed git would leave `index.lock` behind, and
    /// then refuse to work in the user's `series edit` tree.
    Gentle,
}

impl Watchdog {
    pub(super) fn spawn(ending: Ending, lock: Option<&Lock>) -> Result<Watchdog> {
        let held = lock.map(Lock::share).transpose()?;
        let notice = match ending {
            Ending::Abrupt => "",
            Ending::Gentle => "kill -s TERM 0; command -p sleep 1;",
        };
        Command::new("/bin/sh")
            .arg("-c")
            .arg(format!("trap '' HUP INT TERM; read -r _; {notice} kill -s KILL 0"))
            .stdin(Stdio::piped())
            .stdout(held.map_or_else(Stdio::null, Stdio::from))
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map(Watchdog)
            .context("cannot start /bin/sh")
    }

    /// Makes `command` start in this group.
    pub(super) fn adopt<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.process_group(self.group().as_raw_pid())
    }

    pub(super) fn kill_group(&self) {
        let _ = kill_process_group(self.group(), Signal::KILL);
    }

    /// Valid until the drop, since the leader is not reaped before.
    fn group(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.kill_group();
        let _ = self.0.wait();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    /// The signal that ends a shell with these traps when the runner's end of the pipe closes.
    fn fatal_signal(ending: Ending, traps: &str) -> Option<i32> {
        let mut watchdog = Watchdog::spawn(ending, None).unwrap();
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("{traps} echo; exec sleep 600")]).stdout(Stdio::piped());
        let mut child = watchdog.adopt(&mut shell).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        drop(watchdog.0.stdin.take());
        child.wait().unwrap().signal()
    }

    #[test]
    fn a_gentle_ending_asks_first_and_then_insists() {
        assert_eq!(fatal_signal(Ending::Abrupt, ""), Some(Signal::KILL.as_raw()));
        assert_eq!(fatal_signal(Ending::Gentle, ""), Some(Signal::TERM.as_raw()));
        assert_eq!(fatal_signal(Ending::Gentle, "trap '' TERM;"), Some(Signal::KILL.as_raw()));
    }
}
