//! What bots and people get from a run.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Run, SERIES_KERNEL, STOCK_KERNEL, assert_holds, perfsieve, source_tarball};
use crate::toy::Outcome;

const SMOKE: &str = "perf_event_read_sample::smoke";

#[test]
#[ignore = "boots a guest"]
fn other_programs_read_our_ktap_and_junit_despite_the_guest_s_noise() {
    let run = Run::new();
    let mut command =
        run.faults("--format ktap --junit run/out/junit.xml ::prints_noise ::skips survivor");
    fs::write(run.path("ktap"), Outcome::of(&mut command).expect(1).stdout).unwrap();
    let python = || {
        let mut python = Command::new("python3");
        python.arg("-B").current_dir(run.path(""));
        python
    };

    let mut tar = Command::new("tar");
    tar.args(["-xf", &source_tarball("6.1"), "--strip-components=1", "--wildcards"]);
    Outcome::of(tar.arg("*/tools/testing/kunit").current_dir(run.path(""))).expect(0);
    // It exits without a word if it is anywhere else.
    let kunit = "tools/testing/kunit/kunit.py";
    let parsed = Outcome::of(python().arg(kunit).arg("parse").arg(run.path("ktap"))).expect(1);
    assert_holds(&parsed.stdout, "Ran 3 tests: passed: 1, failed: 1, skipped: 1");
    assert!(!parsed.stdout.contains("errors:"), "{}", parsed.stdout);

    let script = "import xml.etree.ElementTree as xml\n\
        for case in xml.parse('run/out/junit.xml').iter('testcase'): print(case[0].tag)";
    let parsed = Outcome::of(python().args(["-c", script])).expect(0);
    assert_eq!(parsed.stdout, "failure\nskipped\nsystem-out\n");

    assert_holds(&run.read("run/console.log"), "Linux version");
    assert_holds(&run.read("run/config"), "CONFIG_LKDTM=y");
    assert_holds(&run.read("run/versions.txt"), "QEMU emulator version");
    assert_holds(&run.read("run/qemu-command.txt"), " -kernel ");
}

#[test]
#[ignore = "boots a guest"]
fn repeating_finds_a_flaky_test_and_its_command_reproduces_it() {
    let run = Run::new();
    let mut command =
        run.faults("--format json --repeat 2 --shard 1/2 ::passes_every ::prints_noise");
    let document: Value =
        serde_json::from_str(&Outcome::of(&mut command).expect(1).stdout).unwrap();
    assert_eq!((&document["version"], &document["verdict"]), (&json!(1), &json!("fail")));
    let (kernel, name) = (&document["kernels"][0], "process_that::passes_every_other_time");
    assert_eq!(kernel["flaky"], json!([{"name": name, "passed": 1, "failed": 1}]));
    assert_eq!(kernel["counts"], json!({"pass": 1, "fail": 1}));

    let line = kernel["tests"][1]["reproduce"].as_str().unwrap();
    let arguments = shlex::split(line.strip_prefix("cargo xtask ").unwrap()).unwrap();
    let again = Outcome::of(perfsieve().args(arguments)).expect(1);
    assert_holds(&again.stdout, &format!("flaky: {name} failed 1 of 2 rounds"));
}

#[test]
#[ignore = "boots a guest"]
fn two_images_give_one_table() {
    let run = Run::new();
    let mut command = run.command("vm-test");
    let stdout =
        Outcome::of(command.arg("--kernel-image").arg(&*STOCK_KERNEL).arg(SMOKE)).expect(1).stdout;
    let row = stdout.lines().find(|line| line.starts_with(SMOKE)).unwrap();
    assert_eq!(Vec::from_iter(row.split_whitespace()), [SMOKE, "ok", "FAIL"]);
}

#[test]
#[ignore = "boots a guest"]
fn the_command_that_reproduces_a_failure_has_the_toolchain_s_settings() {
    // A launcher is in no cache key, so with the kernel built, none has to be installed.
    LazyLock::force(&SERIES_KERNEL);
    let mut command = perfsieve();
    command.args(["vm-test", "--suite", "faults", "::fails"]).env("CC", "ccache gcc");
    let stdout = Outcome::of(&mut command).expect(1).stdout;
    assert_holds(&stdout, "env 'CC=ccache gcc' cargo xtask vm-test ");
}

#[test]
#[ignore = "needs a kernel and the guest's programs"]
fn a_wrong_call_is_named_and_boots_nothing() {
    for (arguments, complaint) in [
        ("survivor nothing", "no test matches `nothing`"),
        ("--expect missing.txt", "cannot read missing.txt"),
        ("--expect bad.txt", "bad.txt:2: `survivor` has no reason"),
        ("--shard 3/2", "expected I/N"),
        ("--timeout 0", "expected seconds"),
        ("--memory 8M", "needs --memory"),
        ("--junit bad.txt/junit.xml", "cannot write bad.txt/junit.xml"),
    ] {
        let run = Run::new();
        fs::write(run.path("bad.txt"), "\nsurvivor\n").unwrap();
        Outcome::of(&mut run.faults(arguments)).expect(2).says(complaint);
        assert!(!run.path("run/console.log").exists());
    }
}
