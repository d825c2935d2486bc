//! The series' own BPF selftests, run by the kernel tree's `test_progs`.

use std::process::Command;

use anyhow::{Context, Result};
use perfsieve_harness::needs;

use crate::support::Base;

needs!(TestProgs);

#[test]
#[ignore = "needs the kernel tree's test_progs"]
fn perf_sample() -> Result<()> {
    assert_passes("perf_sample")?;
    match Base::running()? {
        Base::Lts => Ok(()),
        // The routes to a field that only a newer verifier allows.
        Base::Mainline => assert_passes("perf_needs"),
    }
}

#[test]
#[ignore = "needs the kernel tree's test_progs"]
fn perf_gate() -> Result<()> {
    assert_passes("perf_gate")
}

fn assert_passes(test: &str) -> Result<()> {
    let run = Command::new("test_progs").args(["-t", test]).output();
    let output = run.context("cannot run test_progs")?;
    let report = String::from_utf8_lossy(&output.stdout);
    println!("{report}{}", String::from_utf8_lossy(&output.stderr));

    assert!(output.status.success(), "test_progs ended with {}", output.status);
    // It also succeeds when it finds no such test, or skips it.
    let prefix = format!(" {test}/");
    let subtests: Vec<_> = report.lines().filter(|line| line.contains(&prefix)).collect();
    assert!(!subtests.is_empty(), "no subtest ran");
    assert!(subtests.iter().all(|line| line.ends_with(":OK")), "not every subtest passed");
    let summary = format!("Summary: 1/{} PASSED, 0 SKIPPED, 0", subtests.len());
    assert!(report.contains(&summary), "the report lacks {summary:?}");
    Ok(())
}
