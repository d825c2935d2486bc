use std::time::Duration;

use perfsieve_protocol::Status;

use super::expectations::Expectations;
use super::judge::{Claim, ParsedOutput, Subtest, judge_with_parts};
use super::*;
use crate::console::kernel_log::Scanner;
use crate::suite::Reader;
use crate::suite::libtest::Report;

pub const PASSED: &str = "test result: ok. 1 passed; 0 failed\n";

pub fn exited(code: i32) -> Ending {
    Ending::Exited(Status::Code(code))
}

/// The result of a test named `name` that ended so, given a kernel log and an expectation file.
pub fn result(name: &str, ending: Ending, output: &[u8], log: &str, expect: &str) -> TestResult {
    let expectations = Expectations::parse("known.txt", expect).unwrap();
    let allowed = expectations.allowed_splats();
    let mut scanner = Scanner::new(&allowed);
    log.lines().for_each(|line| scanner.push(line));
    let stage = Stage {
        ending,
        output: output.to_vec(),
        splats: scanner.take(),
        console_tail: String::new(),
        elapsed: Duration::from_millis(250),
    };
    let mut report = Box::<Report>::default();
    capture::text(output).lines().for_each(|line| report.line(line).unwrap());
    judge_with_parts(name, 1, &stage, report.finish(stage.status()), &expectations).remove(0)
}

#[test]
fn each_way_to_end_has_its_outcome() {
    use Outcome::*;
    let hang = || Ending::Hang(Duration::from_secs(3));
    let lost = || Ending::Lost("killed".into());
    let reset = || Ending::Truncated("reset".into());
    let panic = "Kernel panic - not syncing: x";
    let silent = "the test ended without reporting a result";
    for (ending, output, log, expect, outcome, reason) in [
        (exited(0), PASSED, "", "", Pass, ""),
        (exited(0), "", "", "", Fail, silent),
        (exited(0), "test result: ok. 0 passed; 0 failed", "", "", Fail, silent),
        (exited(101), "thread 't' panicked at a.rs:1:\nwhy\n", "", "", Fail, "why"),
        (exited(101), "Error: why\n", "", "", Fail, "why"),
        (Ending::Exited(Status::Signal(9)), PASSED, "", "", Fail, "killed by signal 9"),
        (exited(4), "running\nno PMU\n\n", "", "t # known", Skip, "no PMU"),
        (exited(4), "no PMU", "BUG: x", "", Fail, "BUG: x"),
        (exited(0), PASSED, "BUG: x", "", Fail, "BUG: x"),
        (exited(0), PASSED, "BUG: x", "splat: x # known", Pass, ""),
        (exited(1), "", "", "t # known", ExpectedFailure, "known"),
        (exited(1), "", "BUG: x", "t # known", Fail, "BUG: x"),
        (exited(1), "no kfunc", "", "t /kfunc/ # known", ExpectedFailure, "known"),
        (
            exited(1),
            "typo",
            "",
            "t /kfunc/ # known",
            Fail,
            "failed, but without the /kfunc/ that known.txt:1 expects",
        ),
        (
            exited(0),
            PASSED,
            "",
            "t # y",
            UnexpectedPass,
            "passed, but known.txt:1 expects a failure: y",
        ),
        (exited(0), PASSED, "", "flaky: t # known", Pass, ""),
        (hang(), PASSED, "", "t # known", Fail, "timed out after 3 s"),
        (hang(), "", "INFO: rcu_x", "", Fail, "INFO: rcu_x; then timed out after 3 s"),
        (reset(), PASSED, "", "", Fail, "reset"),
        (reset(), "", panic, "", Fail, panic),
        (reset(), "", panic, "crash: t # known", ExpectedFailure, "known"),
        (lost(), PASSED, "", "crash: t # known", NoResult, "killed"),
        (lost(), "", "BUG: x", "", Fail, "BUG: x; then killed"),
    ] {
        let case = format!("{ending:?} {output:?} {log:?} {expect:?}");
        let result = result("t", ending, output.as_bytes(), log, expect);
        assert_eq!(
            (result.outcome, &*result.reason.unwrap_or_default()),
            (outcome, reason),
            "{case}"
        );
    }
}

#[test]
fn a_failure_outweighs_a_lost_result_and_mixed_rounds_are_flaky() {
    let mut run = KernelRun::default();
    for (test, verdict) in [
        (result("a", exited(0), PASSED.as_bytes(), "", ""), Verdict::Pass),
        (TestResult::not_run("a", 2), Verdict::Unknown),
        (result("b", exited(1), b"", "", ""), Verdict::Fail),
        (result("a", exited(1), b"", "", ""), Verdict::Fail),
    ] {
        run.tests.push(test);
        assert_eq!(run.verdict(), verdict);
    }
    assert_eq!(run.flaky(), [Flaky { name: "a", passed: 1, failed: 1 }]);
}

#[test]
fn what_a_backend_printed_stays_out_of_the_reason() {
    let problem = Problem::of_host(&anyhow::anyhow!("it did not start\nok 1 forged"));
    assert_eq!(problem.reason, "during boot: it did not start");
    assert_eq!(problem.console, "ok 1 forged\n");
}

#[test]
fn a_line_for_a_test_covers_its_parts_and_one_for_a_part_only_that() {
    use Outcome::*;
    let outcomes = |expect| {
        let part = |name: &str, claim| Subtest { name: name.into(), claim, output: String::new() };
        let failed = || Claim::Fail("no".into());
        let parts = vec![part("a", Claim::Pass), part("b", failed()), part("b", failed())];
        let (output, splats, console_tail) = Default::default();
        let stage =
            Stage { ending: exited(1), output, splats, console_tail, elapsed: Duration::ZERO };
        let parsed = ParsedOutput { claim: Claim::PartsFailed, parts };
        let results =
            judge_with_parts("t", 1, &stage, parsed, &Expectations::parse("f", expect).unwrap());
        assert_eq!(
            Vec::from_iter(results.iter().map(|it| &*it.name)),
            ["t::a", "t::b", "t::b (3)", "t"]
        );
        Vec::from_iter(results.iter().map(|result| result.outcome))
    };
    assert_eq!(outcomes(""), [Pass, Fail, Fail, Fail]);
    assert_eq!(outcomes("t::b # known"), [Pass, ExpectedFailure, Fail, Fail]);
    assert_eq!(outcomes("t # known\npass: t::b # mended"), [Pass, Fail, ExpectedFailure, Fail]);
    assert_eq!(outcomes("t::* # known")[0], UnexpectedPass);
    for expect in ["t # known", "t* # known", "t::b* # known"] {
        assert_eq!(outcomes(expect), [Pass, ExpectedFailure, ExpectedFailure, ExpectedFailure]);
    }
}

/// The outcomes of the parts of `t`, and then its own.
fn outcomes(parts: &[(&str, Claim)], claim: Claim, expect: &str, is_strict: bool) -> Vec<Outcome> {
    let part = |(name, claim): &(&str, Claim)| Subtest {
        name: name.to_string(),
        claim: claim.clone(),
        output: String::new(),
    };
    let (output, splats, console_tail) = Default::default();
    let stage = Stage { ending: exited(0), output, splats, console_tail, elapsed: Duration::ZERO };
    let mut expectations = Expectations::parse("f", expect).unwrap();
    if is_strict {
        expectations.forbid_other_skips();
    }
    let parsed = ParsedOutput { claim, parts: parts.iter().map(part).collect() };
    judge_with_parts("t", 1, &stage, parsed, &expectations).iter().map(|it| it.outcome).collect()
}

#[test]
fn a_line_for_a_part_covers_what_is_nested_in_it_and_not_the_death_of_its_program() {
    use Outcome::*;
    let failed = || Claim::Fail("no".into());
    let parts = [("a::x", Claim::Pass), ("a::y", failed()), ("a", Claim::PartsFailed)];
    let judged = |claim, expect| outcomes(&parts, claim, expect, false);
    assert_eq!(judged(Claim::PartsFailed, "t::a # why"), [Pass, ExpectedFailure, ExpectedFailure]);
    assert_eq!(judged(Claim::PartsFailed, "t::a /other/ # why"), [Pass, Fail, Fail]);
    assert_eq!(judged(failed(), "t::a::y # why"), [Pass, ExpectedFailure, Fail]);
}

#[test]
fn only_the_skips_that_are_listed_pass_where_others_are_forbidden() {
    use Outcome::*;
    let skip = || Claim::Skip("no PMU".into());
    for (expect, outcome) in [
        ("", Fail),
        ("crash: t # why", Fail),
        ("skip: t # why", Skip),
        ("skip: t # why\nt # fails where it runs", Skip),
        ("skip: t /PMU/ # why", Skip),
        ("skip: t /NMI/ # why", Fail),
        ("skip: * # why\npass: t # it must run", Fail),
    ] {
        assert_eq!(outcomes(&[], skip(), expect, true), [outcome], "{expect}");
        assert_eq!(outcomes(&[], skip(), expect, false), [Skip], "{expect}");
    }
    let parts = [("a", skip()), ("b", skip())];
    assert_eq!(outcomes(&parts, skip(), "skip: t::a # why", true), [Skip, Fail, Fail]);
    for expect in ["skip: t # why", "skip: t::? # why"] {
        assert_eq!(outcomes(&parts, skip(), expect, true), [Skip; 3]);
    }
}

#[test]
fn a_skip_line_says_nothing_of_a_test_that_runs() {
    let failed = || Claim::Fail("no".into());
    assert_eq!(outcomes(&[], Claim::Pass, "skip: t # why", true), [Outcome::Pass]);
    assert_eq!(outcomes(&[], failed(), "skip: t # why", true), [Outcome::Fail]);
    assert_eq!(outcomes(&[], failed(), "t # x\nskip: t # y", true), [Outcome::ExpectedFailure]);
}

#[test]
fn a_run_of_only_skips_has_no_verdict() {
    let verdict = |tests: &[&TestResult]| {
        KernelRun { tests: tests.iter().copied().cloned().collect(), ..Default::default() }
            .verdict()
    };
    let skipped = result("a", exited(4), b"no PMU", "", "skip: a # listed or not");
    let passed = result("b", exited(0), PASSED.as_bytes(), "", "");
    assert_eq!(verdict(&[&skipped, &skipped]), Verdict::Unknown);
    assert_eq!([verdict(&[&skipped, &passed]), verdict(&[])], [Verdict::Pass; 2]);
}

#[test]
fn a_users_reason_and_file_name_become_plain_text() {
    let expectations = Expectations::parse("a\nb", "t # x\x1b[31m\u{2028}y").unwrap();
    let line = expectations.of("t").unwrap();
    assert_eq!([&line.origin, &line.reason], [r"a\x0ab:1", r"x\x1b[31m\xe2\x80\xa8y"]);
}
