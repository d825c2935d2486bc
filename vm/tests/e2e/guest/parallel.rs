//! `--guests`.

use std::collections::BTreeSet;
use std::fs;

use super::interruptions::through;
use super::{Run, assert_holds};
use crate::toy::Outcome;

#[test]
#[ignore = "boots a guest"]
fn the_report_is_that_of_one_guest_crashes_and_rounds_included() {
    let outcomes = |guests: &str| {
        let run = Run::new();
        let tests = "kernel_that::panics kernel_that::warns process_that::fails process_that::skips survivor";
        let report = Outcome::of(&mut run.faults(&format!("--repeat 2 --guests {guests} {tests}")))
            .expect(1);
        let lines = report.stdout.lines().take(10);
        (run.outcomes(), Vec::from_iter(lines.map(|it| it.split(" (").next().unwrap().to_owned())))
    };
    let alone = outcomes("1");
    assert_eq!(alone.0.len(), 10);
    assert_eq!(outcomes("3"), alone);
    assert_eq!(outcomes("auto"), alone);
}

/// Neither script ends unless the other runs at the same time.
#[test]
#[ignore = "boots a guest"]
fn scripts_of_separate_suites_run_at_once_each_with_its_console() {
    let run = Run::new();
    fs::create_dir(run.path("s")).unwrap();
    let meet = |own, other| format!("touch /s/{own}; until [ -e /s/{other} ]; do sleep 0.1; done");
    let mut command = run.scripts(&[("a", &meet("a", "b")), ("b", &meet("b", "a"))]);

    Outcome::of(command.args(["--guests", "8", "--share", "s:/s"])).expect(0).says("in 2 guests");

    assert_eq!(run.outcomes(), ["a pass", "b pass"]);
    assert_holds(&run.read("run/guest-2/console.log"), "Linux version");
}

#[test]
#[ignore = "boots a guest"]
fn in_a_crowd_only_the_tests_of_races_have_cpus_in_parallel_unless_the_user_chooses() {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let (_, cores) = status.split_once("Cpus_allowed_list:\t").unwrap();
    let core = cores.split(['-', ',', '\n']).next().unwrap();
    let ways = |arguments: &str| {
        let run = Run::new();
        let mut command = run.command("vm-test");
        command.args(["--accel", "tcg"]).args(arguments.split(' '));
        Outcome::of(&mut through(&["taskset", "-c", core], &command)).expect(0);
        let results = run.results();
        let ways = results["accelerator"].as_str().unwrap().split("; ");
        let ways = BTreeSet::from_iter(ways.map(|way| way.ends_with("CPUs in parallel")));
        (Vec::from_iter(ways), run.outcomes())
    };
    let plain = "perf_event_read_sample::smoke shared_cgroups::totals::a_total_starts";
    let mixed = format!("--repeat 2 {plain} sample_stress::closing::case_1");
    let (alone, outcomes) = ways(&mixed);
    let can_be_parallel = alone == [true];

    let both = if can_be_parallel { vec![false, true] } else { vec![false] };
    assert_eq!(ways(&format!("--guests 2 {mixed}")), (both, outcomes));
    assert_eq!(ways(&format!("--guests 2 {plain}")).0, [false]);
    if can_be_parallel {
        assert_eq!(ways(&format!("--guests 2 --emulation parallel {plain}")).0, [true]);
    }
}

#[test]
#[ignore = "boots a guest"]
fn what_guests_cannot_share_is_refused_and_auto_then_takes_one() {
    for (arguments, complaint) in [
        ("--guests 0", "from 1 to 256, or auto"),
        ("--guests 2 --fetch /init", "2 guests would overwrite each other's --fetch"),
    ] {
        Outcome::of(&mut Run::new().faults(arguments)).expect(2).says(complaint);
    }
    let run = Run::new();
    Outcome::of(&mut run.faults("--guests auto --fetch /init survivor process_that::skips"))
        .expect(0);
    assert_eq!(run.results()["boots"], 1);
}
