//! Verdicts on made-up runs.

use std::fs;

use super::prefixes::state;
use super::proof::{Fault, Proof, Run, TestState};
use crate::build::patches::Series;
use crate::host::error::Status;
use crate::verdict::expectations::Expectations;
use crate::verdict::tests::{exited, result};

/// The series a/1, a/2, b/3 and four runs. In each, a letter is a test that is green, red,
/// crashed or skipped; `build` and `boot` are faults.
fn prove(runs: [&str; 4]) -> Proof {
    let folder = tempfile::tempdir().unwrap();
    let names = ["a/one.patch", "a/two.patch", "b/three.patch"];
    for name in names {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-x\n+y\n").unwrap();
    }
    fs::write(folder.path().join("series"), names.join("\n")).unwrap();
    let state = |letter| match letter {
        'g' => TestState::Green,
        'r' => TestState::Red,
        'c' => TestState::Crashed,
        _ => TestState::Skipped { reason: "no PMU".into() },
    };
    let run = |text: &str| match text {
        "build" => Run { fault: Some(Fault::Build("x.c: error".into())), ..Run::default() },
        "boot" => Run { fault: Some(Fault::Boot("panic".into())), ..Run::default() },
        _ => {
            let tests =
                text.chars().enumerate().map(|(n, letter)| (format!("t{n}"), state(letter)));
            Run { fault: None, tests: tests.collect() }
        }
    };
    Proof::new(&Series::load(folder.path()).unwrap(), &runs.map(run), String::new())
}

#[track_caller]
fn assert_objects(runs: [&str; 4], status: Status, objections: &str) {
    let proof = prove(runs);
    let text = proof.for_terminal();
    assert!(text.ends_with(&format!("is not proven:\n  {objections}\n")), "{text}");
    assert_eq!(proof.status(), status);
}

#[test]
fn a_proven_series() {
    let proof = prove(["grrsr", "grrsr", "ggrsr", "gggsr"]);
    assert_eq!(proof.status(), Status::Success);
    insta::assert_snapshot!(proof.for_terminal(), @r"
    a/one.patch
      turns nothing green
    a/two.patch
      turns green: t1
    b/three.patch
      turns green: t2

    | Green | Broken | Patch
    |------:|-------:|------
    |     0 |      0 | one
    |     1 |      0 | two
    |     1 |      0 | three

    red after the last patch: t4
    Of 5 tests, 1 pass on the base and 3 after the last patch.
    The series is proven.
    ");
    let cover = proof.for_cover_letter(2..3);
    assert!(cover.contains("| three") && !cover.contains("| two") && cover.contains("t3: no PMU"));
    assert!(cover.contains("red after the last patch: t4"), "{cover}");
}

#[test]
fn a_break_counts_even_if_a_later_patch_mends_it() {
    assert_objects(["grr", "rgr", "ggr", "ggg"], Status::KernelBad, "a/one.patch breaks 1 test");
    assert_objects(["grr", "ggr", "ggr", "sgg"], Status::KernelBad, "b/three.patch breaks 1 test");
}

#[test]
fn each_topic_must_turn_something_green() {
    assert_objects(["r", "g", "g", "g"], Status::KernelBad, "the topic b turns nothing green");
}

#[test]
fn the_patch_after_a_fault_is_compared_with_the_last_good_prefix() {
    assert_objects(["grr", "build", "ggr", "ggg"], Status::NoVerdict, "a/one.patch does not build");
    assert_objects(
        ["grr", "boot", "ggr", "ggg"],
        Status::KernelBad,
        "a/one.patch does not boot cleanly",
    );
}

#[test]
fn a_crash_is_a_break_even_in_a_test_that_was_red() {
    assert_objects(["rr", "cr", "gr", "gg"], Status::KernelBad, "a/one.patch breaks 1 test");
    assert_eq!(prove(["cr", "cr", "gr", "gg"]).status(), Status::Success, "the base crashes too");
}

#[test]
fn a_splat_is_a_crash_unless_it_is_expected() {
    let of = |log, known| {
        let expectations = Expectations::parse("known", known).unwrap();
        state(&result("t", exited(1), b"", log, known), &expectations)
    };
    assert_eq!(of("", ""), TestState::Red);
    assert_eq!(of("BUG: x", ""), TestState::Crashed);
    assert_eq!(of("BUG: x", "flaky: t # why"), TestState::Crashed);
    assert_eq!(of("BUG: x", "crash: t # why"), TestState::Red);
}

#[test]
fn a_repeat_trusts_no_cached_crash_or_break() {
    let tests = [("green".into(), TestState::Green), ("red".into(), TestState::Red)].into();
    let previous = Run { fault: None, tests };
    let stands = |test| {
        [TestState::Green, TestState::Red, TestState::Crashed]
            .map(|it| previous.may_be_followed_by(test, &it))
    };
    assert_eq!(stands("green"), [true, false, false]);
    assert_eq!(stands("red"), [true, true, false]);
    assert_eq!(stands("on the base"), [true, true, false]);
}

#[test]
fn only_bad_news_from_a_narrower_run_reaches_the_cover_letter_and_it_stays() {
    let proof = |runs, scope: &str| {
        let mut proof = prove(runs);
        proof.scope = scope.to_owned();
        proof
    };
    let (good, broken) = (["rr", "gr", "gr", "gg"], ["gr", "rr", "gr", "gg"]);
    assert!(!proof(good, " t0").displaces(&proof(good, "")));
    assert!(proof(good, "").displaces(&proof(good, " t0")));
    assert!(proof(broken, " t0").displaces(&proof(good, "")));
    assert!(!proof(good, "").displaces(&proof(broken, " t0")));
    assert!(proof(good, " t0").displaces(&proof(broken, " t0")));
}
