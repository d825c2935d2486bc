//! Checks the reader against Perl's `prove`, on random streams.

use std::fs;
use std::process::Command;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::Tap;
use crate::suite::read;
use crate::verdict::judge::Claim;

const STREAMS: usize = 1000;

const DESCRIPTIONS: &[&str] = &["", " a", " - b", " - c \\# TODO", " bug #7", " d # time=3ms"];
const DIRECTIVES: &[&str] =
    &["", "", "", "", " # SKIP", " # skip: why", " # TODO", " # todo why", "#TODO", " # todos"];
const TRAILERS: &[&str] = &[
    "",
    "",
    "# not ok 1 a comment\n",
    "\nokay, noise\n",
    "  not ok 9 noise\n",
    "  ---\n  stdout: |\n    not ok 1 inner\n    1..7\n  ...\n",
    "# why\n  ---\n  got: 1\n  ...\n",
];

#[derive(Debug, Clone)]
struct Point {
    is_ok: bool,
    is_numbered: bool,
    has_subtest: bool,
    text: String,
}

fn point() -> impl Strategy<Value = Point> {
    let flags = [0.8, 0.7, 0.2].map(prop::bool::weighted);
    let texts = [DESCRIPTIONS, DIRECTIVES, TRAILERS].map(select);
    (flags, texts).prop_map(|([is_ok, is_numbered, has_subtest], [name, directive, trailer])| {
        Point { is_ok, is_numbered, has_subtest, text: format!("{name}{directive}\n{trailer}") }
    })
}

/// Each of `0..8` in `fault` is one way to damage the stream.
fn stream() -> impl Strategy<Value = String> {
    let points = prop::collection::vec(point(), 0..5);
    (any::<[bool; 2]>(), points, 0..16, 0..100_usize).prop_map(|(flags, points, fault, spot)| {
        let ([has_version, is_plan_first], count) = (flags, points.len());
        let mut pieces = Vec::new();
        for (index, Point { is_ok, is_numbered, has_subtest, text }) in points.iter().enumerate() {
            let status = if *is_ok { "ok" } else { "not ok" };
            let number = index + 1 + usize::from(fault == 0 && index == spot % count);
            let number = if *is_numbered { format!(" {number}") } else { String::new() };
            let subtest = format!("# Subtest\n    ok 1 x\n    {status} 2 y\n    1..2\n");
            let subtest = if *has_subtest { &*subtest } else { "" };
            pieces.push(format!("{subtest}{status}{number}{text}"));
        }
        let planned = match fault {
            1 => count + 1,
            2 => count.saturating_sub(1),
            _ => count,
        };
        let place = match fault {
            3 => spot % (count + 1),
            _ if is_plan_first => 0,
            _ => count,
        };
        if fault != 4 {
            pieces.insert(place, format!("1..{planned}\n"));
        }
        let body = pieces.concat();
        let kept = if (5..8).contains(&fault) { spot % 12 } else { usize::MAX };
        let version = if has_version { "TAP version 13\n" } else { "" };
        version.to_owned() + &String::from_iter(body.split_inclusive('\n').take(kept))
    })
}

/// A program that prints none of these is judged by its status alone.
fn is_clearly_tap(stream: &str) -> bool {
    let starts = ["TAP version", "1..", "not ok", "ok 1", "ok - ", "# Subtest"];
    stream.lines().any(|line| starts.iter().any(|start| line.starts_with(start)))
}

fn passes(stream: &str) -> bool {
    let claim = read(Box::new(Tap::of_any_program()), stream, 0).claim;
    matches!(claim, Claim::Pass | Claim::Skip(_))
}

#[test]
fn each_verdict_is_that_of_prove() {
    let (mut runner, strategy) = (TestRunner::deterministic(), stream());
    let streams = std::iter::repeat_with(|| strategy.new_tree(&mut runner).unwrap().current());
    let streams = Vec::from_iter(streams.filter(|it| is_clearly_tap(it)).take(STREAMS));
    let folder = tempfile::tempdir().unwrap();
    let mut prove = Command::new("prove");
    prove.args(["--norc", "-Q"]).current_dir(&folder).env_remove("HARNESS_OPTIONS");
    for (index, stream) in streams.iter().enumerate() {
        fs::write(folder.path().join(format!("{index}.tap")), stream).unwrap();
        prove.arg(format!("{index}.tap"));
    }

    let report = String::from_utf8(prove.output().expect("Perl has prove").stdout).unwrap();

    assert!(report.contains(&format!("Files={STREAMS},")), "{report}");
    let (mut proved, mut current) = (vec![true; STREAMS], 0);
    for line in report.split_once("Test Summary Report").unwrap().1.lines() {
        current = line.split_once(".tap ").map_or(current, |(index, _)| index.parse().unwrap());
        proved[current] &= !line.starts_with("  Failed test") && !line.starts_with("  Parse error");
    }
    let passed = proved.iter().filter(|&&it| it).count();
    assert!((STREAMS / 4..STREAMS * 3 / 4).contains(&passed), "{passed} streams are valid");
    for (stream, proved) in streams.iter().zip(proved) {
        assert_eq!(passes(stream), proved, "\n{stream}");
        // Only directives tell the versions apart here, and an older prove knows no version 14.
        if !["SKIP", "skip", "#TODO", "todos", "#7"].iter().any(|it| stream.contains(it)) {
            let stream = stream.replace("version 13", "version 14");
            assert_eq!(passes(&stream), proved, "\n{stream}");
        }
    }
}
