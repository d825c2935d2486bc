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
    let (megabytes, milliseconds) = cost(testbed, count, "")?;
    Ok([(Figure::ResultsMemory(count), megabytes), (Figure::ResultsTime(count), milliseconds)])
}

/// The processor time for `count` results, of which `lines` have an expectation. Half are globs.
pub fn time_with_expectations(testbed: &Testbed<'_>, count: u32, lines: u32) -> Result<u64> {
    let line = |index: u32| {
        let separator = if index.is_multiple_of(2) { '_' } else { '?' };
        format!("flaky: many::test{separator}{} # known\n", index * (count / lines))
    };
    Ok(cost(testbed, count, &String::from_iter((1..=lines).map(line)))?.1)
}

/// In megabytes and milliseconds.
fn cost(testbed: &Testbed<'_>, count: u32, expectations: &str) -> Result<(u64, u64)> {
    let step = Step::start(format!("Reporting {count} results"));
    let folder = testbed.host.cache.scratch()?;
    let script = folder.path().join("many");
    fs::write(
        &script,
        format!("#!/bin/sh\necho 1..{count}\nseq {count} | sed 's/.*/ok & test_&/'\n"),
    )?;
    fs::set_permissions(&script, Permissions::from_mode(0o755))?;
    let known = folder.path().join("known");
    fs::write(&known, expectations)?;

    let mut command = testbed.vm_test()?;
    command.args(["--format", "json", "--suite"]).arg(script).arg("--expect").arg(known);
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
    Ok((peak_kib.context("no peak of memory")? * 1024 / 1_000_000, nanoseconds / 1_000_000))
}
