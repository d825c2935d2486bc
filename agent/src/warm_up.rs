//! Has QEMU translate what every job needs, on two CPUs at once.
//!
//! A snapshot holds no translated code, so a restored guest spends most of its first moments in
//! QEMU's translator. Its CPUs share what is translated. One of them takes the handover, and goes
//! through init's part of a job. On another, a helper executes a program that does nothing. The two
//! parts take about as long.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use perfsieve_protocol::handover::Handover;
use perfsieve_protocol::{Job, Streams};
use rustix::thread::{sched_getaffinity, sched_setaffinity};

use crate::checkpoint::FaultChecks;
use crate::link::Port;
use crate::{job, resume, system};

/// With this argument, init's program is the helper.
pub const STAND_BY: &str = "--stand-by";
/// With this one, it ends at once.
pub const DO_NOTHING: &str = "--do-nothing";

const OWN_PROGRAM: &str = "/proc/self/exe";
/// Its process is started and reaped like any job's, but executes nothing.
const NO_PROGRAM: &str = "/dev/null";

/// No process or thread is left afterwards, and init has all its CPUs again.
pub fn during_handover(port: &Port, checks: &mut FaultChecks) -> Result<Handover> {
    let allowed = sched_getaffinity(None).context("cannot list the CPUs")?;
    let (false, &[own, spare, ..]) = (port.is_in_lockstep(), &system::cpus_in(&allowed)[..]) else {
        return resume::take_handover(port, || Ok(()));
    };
    // The helper inherits its CPU.
    system::move_to_cpu(spare)?;
    // Whatever fails in the warm-up is reported when a real job meets it.
    let mut helper = start_helper().ok();
    system::move_to_cpu(own)?;

    let cue = helper.as_mut().and_then(|helper| helper.stdin.take());
    let handover = resume::take_handover(port, || port.await_input().map(|()| drop(cue)))?;
    let argv = vec![NO_PROGRAM.to_owned()];
    let job = Job { name: String::new(), argv, streams: Streams::Merged, folder_on_disk: None };
    let _ = job::run(&job, &handover.layout, port);
    let _ = checks.look_once();
    let _ = helper.as_mut().map(Child::wait);

    sched_setaffinity(None, &allowed).context("cannot give init its CPUs back")?;
    Ok(handover)
}

/// Returns once the helper stands by, so that a snapshot holds its start.
fn start_helper() -> io::Result<Child> {
    let mut command = Command::new(OWN_PROGRAM);
    command.arg(STAND_BY).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut helper = command.spawn()?;
    let _ = helper.stdout.take().map(|mut sign| sign.read(&mut [0]));
    Ok(helper)
}

/// The helper's part. The end of its input is its cue.
pub fn stand_by() -> ExitCode {
    let _ = writeln!(io::stdout());
    let _ = io::stdin().read(&mut [0]);
    let _ = Command::new(OWN_PROGRAM).arg(DO_NOTHING).exec();
    ExitCode::FAILURE
}
