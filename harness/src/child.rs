//! Forked copies of the test process.

use std::io::{self, PipeWriter, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, ensure};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process, waitpid};

use crate::guest::check;

/// A process that runs a closure. Dropping it kills it.
///
/// It shares open events and BPF variables with its parent, but has its own untouched copy of
/// any [`crate::FreshPages`]. Rings are not mapped in it. Fork only while no other thread holds
/// a lock that the closure needs.
#[derive(Debug)]
pub struct Child {
    pid: Pid,
    /// Present until the child has been started.
    starter: Option<PipeWriter>,
    reaped: bool,
}

impl Child {
    /// Runs `work` in a child, to its end. Returns the pid that it had.
    pub fn run(work: impl FnOnce() -> Result<()>) -> Result<u32> {
        let child = Self::paused(work)?;
        let pid = child.pid();
        child.finish()?;
        Ok(pid)
    }

    /// Forks a child that waits for [`Child::start`] or [`Child::finish`].
    pub fn paused(work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (mut start, starter) = io::pipe()?;
        // SAFETY: libc keeps its allocator usable across fork, and the child never returns into
        // code that expects the other threads.
        let pid = check(unsafe { libc::fork() }).context("cannot fork")?;
        let Some(pid) = Pid::from_raw(pid) else {
            drop(starter);
            exit_after(|| start.read_exact(&mut [0]).map_err(Into::into).and_then(|()| work()))
        };
        Ok(Self { pid, starter: Some(starter), reaped: false })
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw_nonzero().get().cast_unsigned()
    }

    pub fn start(&mut self) -> Result<()> {
        if let Some(mut starter) = self.starter.take() {
            starter.write_all(&[0]).context("the child died before it started")?;
        }
        Ok(())
    }

    /// Starts the child if need be, and waits. Fails if its closure did.
    pub fn finish(mut self) -> Result<()> {
        self.start()?;
        let status = self.reap()?;
        ensure!(status.exit_status() == Some(0), "child {} ended with {status:?}", self.pid());
        Ok(())
    }

    /// Sends SIGKILL and waits until the child is gone.
    pub fn kill(mut self) -> Result<()> {
        self.kill_and_reap()
    }

    fn kill_and_reap(&mut self) -> Result<()> {
        kill_process(self.pid, Signal::KILL)?;
        self.reap().map(drop)
    }

    fn reap(&mut self) -> Result<WaitStatus> {
        self.reaped = true;
        let ended = retry_on_intr(|| waitpid(Some(self.pid), WaitOptions::empty()))?;
        Ok(ended.context("waitpid returned early")?.1)
    }
}

fn exit_after(work: impl FnOnce() -> Result<()>) -> ! {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    if let Ok(Err(error)) = &outcome {
        eprintln!("child: {error:#}");
    }
    // SAFETY: `_exit` has no preconditions. It skips the destructors of the parent's values.
    unsafe { libc::_exit(i32::from(!matches!(outcome, Ok(Ok(()))))) }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.reaped {
            let _ = self.kill_and_reap();
        }
    }
}
