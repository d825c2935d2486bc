//! `perf record -e cycles`, with a filter and with a window.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Result, ensure};
use perfsieve_harness::{PerfRecord, needs};
use rstest::rstest;

use super::{PERIOD, Pmu};
use crate::support::Workload;

needs!(Perf, Busybox);

/// `workloads/spins.c` spends equal times in `before()`, `during()` and `after()`.
#[rstest]
#[case::filter(&["--filter", "sym == during || sym == after"], &["after", "during"])]
#[case::inside(&["--inside", "./spins:window"], &["during"])]
#[case::outside(&["--outside", "./spins:window"], &["after", "before"])]
fn only_the_chosen_functions_are_sampled(
    #[case] choice: &[&str],
    #[case] wanted: &[&str],
) -> Result<()> {
    let _pmu = Pmu::require()?;
    let perf = PerfRecord::new(&format!("-e cycles -c {PERIOD} -B -N --no-bpf-event"))?;
    let perf = perf.arguments(choice);
    Workload::SPINS.install(&perf.file("spins"))?;

    perf.run(&["./spins"])?;

    let mut script = Command::new("perf");
    let script =
        script.args(["script", "-F", "ip,sym", "-i"]).arg(perf.file("perf.data")).output()?;
    ensure!(script.status.success(), "{}", String::from_utf8_lossy(&script.stderr));
    let text = String::from_utf8(script.stdout)?;
    let spinners =
        text.split_whitespace().filter(|word| ["before", "during", "after"].contains(word));
    assert_eq!(Vec::from_iter(BTreeSet::from_iter(spinners)), wanted);
    assert!(perf.recorded()?[0].dropped > 0);
    Ok(())
}
