//! What `perf stat --for-each-cgroup` adds to a switch, for the `perf` that is on the `PATH`.

use anyhow::{Context, Result, ensure};
use perfsieve_harness::{Cgroup, PerfStat};

use crate::Case;
use crate::cgroup::{ROUND_TRIPS, added, per_switch, with_cgroups};

pub const CASES: &[Case] = &[
    ("stat/shared-counters", || with_cgroups(200, |all| added_by("--shared-counters", all))),
    ("stat/bpf-counters", || with_cgroups(200, |all| added_by("--bpf-counters", all))),
];

/// Those of the `cgroup/` cases.
const EVENTS: &str = "context-switches,cpu-clock,task-clock,cpu-migrations,page-faults,\
    minor-faults,major-faults,alignment-faults";

fn added_by(option: &str, cgroups: &[Cgroup]) -> Result<u64> {
    let bare = per_switch(cgroups)?;
    // perf is to start outside the cgroups that it watches.
    Cgroup::leave()?;
    let names = Vec::from_iter(cgroups.iter().map(|cgroup| cgroup.name()[1..].to_owned()));
    let list = names.join(",");
    let perf = PerfStat::start(&["-x,", "-e", EVENTS, "--for-each-cgroup", &list, option])?;
    let counted = per_switch(cgroups)?;
    let output = perf.finish()?;

    let switches = names.iter().map(|name| switches_of(name, &output));
    let switches = switches.collect::<Result<Vec<_>>>()?;
    let [first, idle @ .., last] = &switches[..] else { unreachable!("there are cgroups") };
    ensure!(
        *last >= ROUND_TRIPS && idle.iter().all(|&count| count == 0),
        "the counts are wrong: {switches:?}"
    );
    added(bare, counted, *first)
}

fn switches_of(cgroup: &str, output: &str) -> Result<u64> {
    let fields = format!(",,context-switches,{cgroup},");
    let line = output.lines().find_map(|line| line.split_once(&fields));
    match line.with_context(|| format!("perf has no count for {cgroup}:\n{output}"))?.0 {
        "<not counted>" => Ok(0),
        count => count.parse().with_context(|| format!("the count of {cgroup} is {count}")),
    }
}
