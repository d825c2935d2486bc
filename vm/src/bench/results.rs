//! What many results cost the runner itself, apart from its guest.

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use super::Testbed;
use super::targets::Figure;
use crate::host::process::Group;
use crate::host::progress::Step;

/// The memory and the processor time for `count` results of one script.
pub fn measure(testbed: &Testbed<'_>, count: u32) -> Result<[(Figure, u64); 2]> {
    let step = Step::start(format!("Reporting {count} results"));
    let folder = testbed.host.cache.scratch()?;
    let script = folder.path().join("many");
    fs::write(
        &script,
        format!("#!/bin/sh\necho 1..{count}\nseq {count} | sed 's/.*/ok & test_&/'\n"),
    )?;
    fs::set_permissions(&script, Permissions::from_mode(0o755))?;

    let mut command = testbed.vm_test()?;
    command.args(["--format", "json", "--suite"]).arg(script);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut runner = Group::spawn(&mut command)?;
    // The report comes last and does not fit in the pipe, so the runner waits with all its work done.
    let mut report = runner.stdout.take().context("the output is piped")?;
    report.read_exact(&mut [0]).context("the runner gave no report")?;
    let status = fs::read_to_string(format!("/proc/{}/status", runner.id()))?;
    let schedule = fs::read_to_string(format!("/proc/{}/schedstat", runner.id()))?;
    io::copy(&mut report, &mut io::sink())?;
    ensure!(runner.wait()?.success(), "the run with {count} results failed");
    step.finish();

    let first_number = |text: &str| text.split_whitespace().next()?.parse::<u64>().ok();
    let peak_kib = status.split_once("VmHWM:").and_then(|(_, rest)| first_number(rest));
    let nanoseconds = first_number(&schedule).context("the host has no scheduler statistics")?;
    Ok([
        (Figure::ResultsMemory(count), peak_kib.context("no peak of memory")? * 1024 / 1_000_000),
        (Figure::ResultsTime(count), nanoseconds / 1_000_000),
    ])
}
