//! `--suite PATH`, which also stands for what every suite shares.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::{Run, assert_holds};
use crate::toy::Outcome;

const WARN: &str = "echo WARNING >/sys/kernel/debug/provoke-crash/DIRECT";
const PANIC: &str = "echo PANIC >/sys/kernel/debug/provoke-crash/DIRECT";

impl Run {
    /// `vm-test` with a suite for each script.
    pub(super) fn scripts(&self, scripts: &[(&str, &str)]) -> Command {
        let mut command = self.command("vm-test");
        for (name, body) in scripts {
            fs::write(self.path(name), format!("#!/bin/sh\n{body}\n")).unwrap();
            fs::set_permissions(self.path(name), Permissions::from_mode(0o755)).unwrap();
            command.args(["--suite", &format!("./{name}")]);
        }
        command
    }
}

#[test]
#[ignore = "boots a guest"]
fn each_way_for_a_script_to_end_has_its_outcome_and_the_next_script_still_runs() {
    let run = Run::new();
    let mut command = run.scripts(&[
        ("not-ok", "echo 1..2; echo ok 1 a; echo not ok 2 b"),
        ("short", "echo 1..2; echo ok 1 a"),
        ("skips", "echo no PMU; exit 4"),
        ("warns", WARN),
        ("panics", &format!("echo ok 1 a; {PANIC}")),
        ("endless", "yes 'ok 1'"),
        ("passes", "true"),
    ]);

    Outcome::of(&mut command).expect(1);

    assert_eq!(
        run.outcomes(),
        [
            "not-ok::a pass",
            "not-ok::b fail test",
            "not-ok fail test",
            "short::a pass",
            "short fail test",
            "skips skip",
            "warns fail splat",
            "panics::a pass",
            "panics fail panic",
            "endless fail test",
            "passes pass",
        ]
    );
}

#[test]
#[ignore = "boots a guest"]
fn names_stay_text_and_the_printed_command_reproduces_a_nested_failure() {
    let run = Run::new();
    let name = "../../x $(touch made) <a> 'b' #1";
    let body = format!("cat <<'END'\nnot ok 1 {name}\nEND");
    let mut command = run.scripts(&[("it's, odd", &body), ("other", "true")]);

    let ktap = Outcome::of(command.args(["--format", "ktap", "--junit", "j.xml"])).expect(1).stdout;

    let failure = &run.results()["tests"][0];
    assert_eq!(failure["name"], format!("it's, odd::{name}"));
    assert_holds(&ktap, "\nnot ok 1 it's, odd::../../x $(touch made) <a> 'b' \\x231\n");
    assert_holds(&run.read("j.xml"), "$(touch made) &lt;a&gt;");

    let (_, arguments) = failure["reproduce"].as_str().unwrap().split_once(" vm-test ").unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("\"$0\" vm-test {arguments}"), env!("CARGO_BIN_EXE_perfsieve")]);
    let again = Outcome::of(shell.current_dir(run.path(""))).expect(1).stdout;
    assert_holds(&again, ": 2 failed (");
    assert!(!run.path("made").exists());
}

#[test]
#[ignore = "boots a guest"]
fn results_are_read_past_the_cap_on_output_and_expectations_name_them() {
    let run = Run::new();
    let body = "echo 1..10000; seq 10000 | \
                awk '{ printf \"# %200s\\n%sok %d t%d\\n\", \"x\", $1 == 5000 ? \"not \" : \"\", $1, $1 }'";
    fs::write(run.path("known"), "many::t5000 # known\n").unwrap();

    Outcome::of(run.scripts(&[("many", body)]).args(["--expect", "known"])).expect(0);

    let counts = &run.results()["counts"];
    assert_eq!((&counts["pass"], &counts["expected_failure"]), (&9999.into(), &2.into()));
}

#[test]
#[ignore = "needs a real kernel"]
fn scripts_are_listed_and_sharded_and_a_wrong_suite_is_a_wrong_call() {
    let run = Run::new();
    let mut list = run.scripts(&[("a", ""), ("b", ""), ("c", "")]);
    assert_eq!(Outcome::of(list.args(["--list", "--shard", "1/2"])).expect(0).stdout, "a\nc\n");

    for (suite, complaint) in [
        ("kunti", "the nearest are kunit"),
        ("kselftest:timer", "the nearest are timers"),
        ("bpf:perf_smaple", "the nearest are perf_sample"),
        ("kunit", "the suite kunit has no test"),
        ("./missing", "cannot run ./missing"),
    ] {
        Outcome::of(Run::new().command("vm-test").args(["--suite", suite]))
            .expect(2)
            .says(complaint);
    }
}
