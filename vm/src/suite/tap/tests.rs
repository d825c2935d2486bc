use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::suite::read;

/// The claim, and each part's, in few words.
fn summary(output: &str, code: i32) -> String {
    let word = |claim: &Claim| match claim {
        Claim::Pass => "pass".to_owned(),
        Claim::Skip(reason) => format!("skip({reason})"),
        Claim::Fail(reason) => format!("fail({reason})"),
        Claim::KnownFailure(reason) => format!("known({reason})"),
        Claim::PartsFailed => "parts".to_owned(),
    };
    let parsed = read(Box::<Tap>::default(), output, code);
    let parts = parsed.parts.iter().map(|part| format!(", {}={}", part.name, word(&part.claim)));
    word(&parsed.claim) + &String::from_iter(parts)
}

#[test]
fn without_tap_the_status_decides() {
    assert_eq!(summary("ok so far\nokay\n# not ok 1 a comment\n", 0), "pass");
    assert_eq!(summary("no PMU\n\n", 4), "skip(no PMU)");
    assert_eq!(summary("", 2), "fail(exit status 2)");
}

#[test]
fn status_0_does_not_hide_what_the_tap_says() {
    for (output, expected) in [
        ("ok 1 a\nnot ok 2 b # exit=1\n", "parts, a=pass, b=fail(not ok: exit=1)"),
        ("1..0\n", "fail(its TAP has no test)"),
        ("KTAP version 1\n", "fail(its TAP has no test)"),
        ("not ok\n", "parts, 1=fail(not ok)"),
        ("1..1\nok 1 a\nBail out! no disk\n", "fail(Bail out! no disk), a=pass"),
        ("1..3\nok 1 a\n", "fail(it planned 3 results and gave 1), a=pass"),
        ("ok 1 a\nok 2 b\n1..1\n", "fail(it planned 1 results and gave 2), a=pass, b=pass"),
        ("1..2\nok 1 a\nok 1 b\n", "fail(its results are not numbered in order), a=pass, b=pass"),
        ("1..1\n  1..2\n  ok 1 b\nok 1 a\n", "fail(it planned 2 results and gave 1), a::b=pass"),
        ("  not ok 1 b\nok 1 a\n", "parts, a::b=fail(not ok)"),
        ("  ok 1 b\nnot ok 1 a\n", "parts, a::b=pass, a=fail(not ok)"),
        ("1..2\nok 1 a\n1..1\nok 1 b\n", "fail(it planned 2 results and gave 1), a=pass, b=pass"),
    ] {
        assert_eq!(summary(output, 0), expected, "{output}");
    }
    assert_eq!(summary("1..1\nok 1 a\n", 1), "fail(exit status 1), a=pass");
}

#[test]
fn directives_are_honoured() {
    let output = "1..5\nok 1 - a # skip no PMU\nnot ok 2 b # TODO later\nok 3 # XFAIL c\n\
                  ok 4 bug #7 \\# SKIP\nok 5 d # TODO done\n";
    let expected = "pass, a=skip(no PMU), b=known(later), 3=known(c), bug #7 # SKIP=pass, d=pass";
    assert_eq!(summary(output, 0), expected);
    assert_eq!(summary("TAP version 13\n1..0 # SKIP no swap\n", 0), "skip(no swap)");
    assert_eq!(
        summary("1..9\nok 1 # SKIP not root\n# Totals\n", 4),
        "skip(not root), 1=skip(not root)"
    );
    assert_eq!(summary("not ok 1 a\n", 4), "parts, a=fail(not ok)");
}

#[test]
fn both_ways_of_nesting_give_the_same_names() {
    let ktap = "KTAP version 1\n1..1\n    KTAP version 1\n    # Subtest: s\n    1..2\n    \
                ok 1 a\n        ok 1 x\n    ok 2 b\nok 1 s\n";
    let prefixed = "TAP version 13\r\n1..1\r\n# TAP version 13\r\n# 1..2\r\n# ok 1 a\r\n\
                    # # TAP version 13\r\n# # ok 1 x\r\n# ok 2 b\r\nok 1 s\r\n";
    assert_eq!([summary(ktap, 0), summary(prefixed, 0)], ["pass, s::a=pass, s::b::x=pass"; 2]);
}

#[test]
fn documents_may_follow_each_other() {
    for output in ["1..1\nok 1 a\n1..1\nok 1 b\n", "ok 1 a\n1..1\nok 1 b\n1..1\n"] {
        assert_eq!(summary(output, 0), "pass, a=pass, b=pass", "{output}");
    }
}

#[test]
fn a_failure_keeps_the_lines_before_it() {
    let parsed = read(Box::<Tap>::default(), "# fine\nok 1 a\n# expected 1\nnot ok 2 b\n", 1);
    assert_eq!(Vec::from_iter(parsed.parts.iter().map(|it| &*it.output)), ["", "# expected 1\n"]);
}

#[test]
fn endless_tap_is_cut_off() {
    let mut tap = Tap::default();
    let error = (1..).find_map(|number| tap.line(&format!("ok {number}")).err());
    assert_eq!(error.unwrap(), "its TAP does not end: it is past 100000 results");

    let mut tap = Tap::default();
    let error = (1..).find_map(|depth| tap.line(&format!("{:depth$}1..1", "")).err());
    assert_eq!(error.unwrap(), "its TAP is nested more than 16 deep");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_not_ok_is_never_lost(
        before in "(( {0,4}|# )(ok [12] é|1\\.\\.[012]|TAP version 13|Bail out!|x)\n){0,6}",
        after in "(( {0,4}|# )(ok [12] é|1\\.\\.[012]|TAP version 13|x)\n){0,6}",
        margin in " {0,4}",
    ) {
        let parsed = read(Box::<Tap>::default(), &format!("{before}{margin}not ok 1\n{after}"), 0);
        prop_assert!(matches!(parsed.claim, Claim::Fail(_) | Claim::PartsFailed));
    }
}
