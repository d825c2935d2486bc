//! Runs tests that are processes, one after another in one guest.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use perfsieve_protocol::{Frame, Job, Status, Streams};

use super::ledger::{Ledger, Turn};
use crate::machine::{Guest, Machine};
use crate::suite::{Patience, Processes, Reader};
use crate::verdict::capture::text;
use crate::verdict::judge::{Account, Claim};
use crate::verdict::selection::Test;
use crate::verdict::session::{Ending, Stage};

/// Keeps the plan small under a large `--repeat`.
const MAX_JOBS_PER_BOOT: usize = 2000;

/// A reader sees only this much of a line.
const MAX_LINE: usize = 4096;

/// Returns how many of `queue` have a result now, which is none only if the guest did not boot.
pub(super) fn boot_and_run(
    machine: &mut Machine<'_>,
    suite: &dyn Processes,
    queue: &[Turn<'_>],
    ledger: &mut Ledger<'_, '_>,
) -> Result<usize> {
    let planned = &queue[..queue.len().min(MAX_JOBS_PER_BOOT)];
    let job = |(test, _): &Turn<'_>| Job {
        name: test.name.clone(),
        argv: suite.argv(test),
        streams: Streams::Merged,
    };
    let Some((mut guest, boot)) = ledger.boot(machine, planned.iter().map(job).collect()) else {
        return Ok(0);
    };
    ledger.note_boot(&boot);
    if !boot.guest_is_alive() {
        return Ok(0);
    }
    for (done, &(test, round)) in (1..).zip(planned) {
        let (stage, account, is_usable) =
            run_one(&mut guest, suite.reader(test), deadline(machine, suite, test))?;
        ledger.record((test, round), &stage, account)?;
        // Lockdep and WARN_ONCE fall silent after their first report.
        let is_last = done == planned.len();
        if !is_usable || stage.splats.iter().any(|splat| splat.allowed.is_none() || !is_last) {
            return Ok(done);
        }
    }
    ledger.finish(machine, guest)?;
    Ok(planned.len())
}

pub(super) fn deadline(machine: &Machine<'_>, suite: &dyn Processes, test: &Test) -> Duration {
    match suite.patience(test) {
        Patience::Usual => machine.test_deadline(),
        Patience::Long => machine.long_deadline(),
        Patience::Exactly(limit) => machine.hardware.timeout.unwrap_or(limit),
    }
}

/// The flag says whether the guest can run another test.
fn run_one(
    guest: &mut Guest<'_>,
    reader: Box<dyn Reader>,
    limit: Duration,
) -> Result<(Stage, Account, bool)> {
    let started = Instant::now();
    let mut lines = Lines { reader, partial: Vec::new(), objection: None };
    guest.proceed();
    let finished = guest.finish_stage(limit, &mut |frame| match frame {
        Frame::Stdout(bytes) | Frame::Stderr(bytes) => lines.push(bytes),
        _ => Ok(()),
    });
    if let Some(objection) = lines.objection {
        // With no time left, this stops the guest, and still yields what the kernel has said.
        let stage = guest.finish_stage(Duration::ZERO, &mut |_| Ok(()))?;
        let ending = Ending::Exited(Status::Signal(9));
        let stage = Stage { ending, elapsed: started.elapsed(), ..stage };
        return Ok((stage, Claim::Fail(objection).into(), false));
    }
    let stage = finished?;
    let status = stage.status();
    // A line that a crash has cut short could be taken for another.
    let last = if status.is_some() { lines.end_line() } else { Ok(()) };
    let account = last
        .map_or_else(|objection| Claim::Fail(objection).into(), |()| lines.reader.finish(status));
    Ok((stage, account, status.is_some()))
}

struct Lines {
    reader: Box<dyn Reader>,
    partial: Vec<u8>,
    objection: Option<String>,
}

impl Lines {
    fn push(&mut self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let room = MAX_LINE - self.partial.len();
            self.partial.extend(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.end_line()
                    .map_err(|objection| anyhow!(self.objection.insert(objection).clone()))?;
            }
        }
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), String> {
        let line = text(self.partial.trim_ascii_end());
        self.partial.clear();
        self.reader.line(&line)
    }
}
