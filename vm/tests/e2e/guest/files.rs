//! Files reach the guest whole, and come back whole or not at all.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use rstest::rstest;
use rustix::process::{Pid, Signal, kill_process};

use super::{Run, assert_holds};
use crate::toy::{Outcome, spawn, wait_until};

impl Run {
    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap().flatten();
        entries.map(|entry| entry.file_name().display().to_string()).collect()
    }
}

#[test]
#[ignore = "boots a guest"]
fn every_guest_gets_the_files_as_they_were_however_they_are_saved_meanwhile() {
    let run = Run::new();
    run.write("data/kept", "old\n");
    run.write("data/gone", "old\n");
    let save = "cd /host; echo 'exit 1 # and longer' >second; echo longer | tee data/kept data/new
        rm -f data/gone";
    let check = r#"test "$(cat /data/*)" = "$(echo old; echo old)""#;
    let mut command = run.scripts(&[("saves", save), ("second", check)]);
    command.args(["--copy", "data:/data", "--share", ".:/host", "--kernel-image"]).arg(run.kernel);

    let report = Outcome::of(&mut command).expect(0).stdout;

    assert_eq!(report.matches("ok    second").count(), 2, "{report}");
    assert_eq!(run.read("data/kept"), "longer\n");
}

#[test]
#[ignore = "boots a guest"]
fn many_small_files_get_the_memory_that_they_need() {
    // A disk can take minutes to make and remove so many.
    let run = Run { folder: tempfile::tempdir_in("/dev/shm").unwrap(), ..Run::new() };
    fs::create_dir(run.path("d")).unwrap();
    (0..70_000).for_each(|name| fs::write(run.path(&format!("d/{name}")), "").unwrap());
    let outcome = run.shell(&["--copy", "d"], "ls d | wc -l").expect(0);
    assert_eq!(outcome.stdout, "70000\n");
}

#[test]
#[ignore = "boots a guest"]
fn each_suite_s_file_is_kept_and_a_suite_without_one_is_no_failure() {
    let run = Run::new();
    let mut command = run.scripts(&[("a", "echo A >out"), ("b", "echo B >out"), ("c", "true")]);

    Outcome::of(command.args(["--fetch", "out"])).expect(0).says("is saved as");

    assert_eq!([run.read("out"), run.read("out.2")], ["A\n", "B\n"]);
}

#[test]
#[ignore = "boots a guest"]
fn a_file_that_no_guest_has_is_in_the_reports_as_it_is_in_the_exit_status() {
    let run = Run::new();
    let mut command = run.scripts(&[("a", "true")]);

    Outcome::of(command.args(["--fetch", "out", "--junit", "j.xml"])).expect(125);

    let results = run.results();
    assert_eq!(results["verdict"], "unknown");
    assert_eq!(results["problems"][0]["reason"], "cannot fetch \"out\": No such file or directory");
    assert_holds(&run.read("j.xml"), "<error");
}

#[test]
#[ignore = "boots a guest"]
fn a_fetch_that_takes_too_long_has_no_verdict_and_leaves_nothing() {
    let run = Run::new();
    fs::create_dir(run.path("out")).unwrap();
    let script = "mkdir d; touch d/small; truncate -s 900G d/big";
    let options = ["--boot-timeout", "30", "--fetch", "d:out/"];

    run.shell(&options, script).expect(125).says("a fetch did not end within 30 s");

    assert_eq!(run.names_in("out"), [""; 0]);
}

#[rstest]
#[case(Signal::TERM)]
#[case(Signal::KILL)]
#[ignore = "boots a guest"]
fn a_signal_during_a_fetch_leaves_nothing(#[case] signal: Signal) {
    let run = Run::new();
    fs::create_dir(run.path("out")).unwrap();
    // Whichever way the folder is listed, a whole file comes first.
    let script = "mkdir d; touch d/a; truncate -s 900G d/b; touch d/c";
    let mut runner = spawn(run.command("vm-run").args(["--fetch", "d:out/", "sh", "-c", script]));
    wait_until("the fetch begins", || !run.names_in("out").is_empty());

    kill_process(Pid::from_child(&runner), signal).unwrap();
    assert_eq!(runner.wait().unwrap().signal(), Some(signal.as_raw()));

    wait_until("nothing is left", || run.names_in("out").is_empty());
}
