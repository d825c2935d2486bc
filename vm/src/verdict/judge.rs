//! Weighs what a test says of itself against what the kernel said and what was expected.

use std::collections::HashSet;

use super::expectations::{Expectation, Expectations, Expected};
use super::{Cause, Outcome, TestResult, kernel_trouble};
use crate::console::capture::text;
use crate::console::session::Stage;

const MAX_NAME_CHARACTERS: usize = 200;

/// Starts a line that the runner has added to a job's output, such as the news of an OOM kill.
const REMARK: &str = "perfsieve: ";

/// A test's own word on how it went.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Claim {
    Pass,
    Skip(String),
    Fail(String),
    /// It failed, as its author knew that it would.
    KnownFailure(String),
    /// It failed only because some of its parts did.
    PartsFailed,
}

/// What a suite has read from one test's output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ParsedOutput {
    pub claim: Claim,
    pub parts: Vec<Subtest>,
}

/// A result that is nested in a test.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subtest {
    /// Below the test's, with `::` between its levels.
    pub name: String,
    pub claim: Claim,
    /// What led up to it, unless it passed.
    pub output: String,
}

impl From<Claim> for ParsedOutput {
    fn from(claim: Claim) -> ParsedOutput {
        ParsedOutput { claim, parts: Vec::new() }
    }
}

/// The results of a test's parts, and then its own.
///
/// A line of `expectations` that matches the test covers the failures of its parts, and lets the
/// other parts pass.
pub fn judge_with_parts(
    name: &str,
    round: u32,
    stage: &Stage,
    parsed: ParsedOutput,
    expectations: &Expectations,
) -> Vec<TestResult> {
    let expected = expectations.of(name);
    let mut names = HashSet::new();
    let judge_part = |part: Subtest| {
        let full_name = unique(format!("{name}::{}", part.name), &mut names);
        let line = expectations.tests().rfind(|line| line.tests.matches(&full_name));
        let known = match line.filter(|line| !line.tests.matches(name)) {
            Some(_) => expectations.of(&full_name),
            None => expected.filter(|_| matches!(part.claim, Claim::Fail(_))),
        };
        let bare = TestResult { output: part.output, ..TestResult::not_run(&full_name, round) };
        weigh(bare, None, part.claim, known)
    };
    let mut results = Vec::from_iter(parsed.parts.into_iter().map(judge_part));
    results.iter_mut().for_each(|result| check_reason(result, expectations));

    let failed = Vec::from_iter(results.iter().filter(|part| part.outcome == Outcome::Fail));
    let mut expected = expected;
    let claim = match (parsed.claim, &failed[..]) {
        (Claim::PartsFailed, []) => {
            Claim::KnownFailure("only as its parts were expected to".into())
        }
        (Claim::PartsFailed, [first, rest @ ..]) => {
            expected = expected.filter(|known| known.kind == Expected::Crash);
            let more =
                if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            Claim::Fail(format!("{}{more} failed", &first.name[name.len() + 2..]))
        }
        (claim, _) => claim,
    };
    let mut own = judge_alone(name, round, stage, claim, expected);
    check_reason(&mut own, expectations);
    results.push(own);
    results
}

/// A failure that is expected for one reason must not hide one for another.
fn check_reason(result: &mut TestResult, expectations: &Expectations) {
    let known = expectations.of(&result.name).zip(expectations.reason_pattern_of(&result.name));
    let Some((known, pattern)) = known.filter(|_| result.outcome == Outcome::ExpectedFailure)
    else {
        return;
    };
    let mut evidence = result.splats.iter().map(|splat| &splat.text).chain([&result.output]);
    if !evidence.any(|text| pattern.is_match(text)) {
        result.outcome = Outcome::Fail;
        result.reason =
            Some(format!("failed, but without the /{pattern}/ that {} expects", known.origin));
    }
}

fn judge_alone(
    name: &str,
    round: u32,
    stage: &Stage,
    claim: Claim,
    expected: Option<&Expectation>,
) -> TestResult {
    let bare = TestResult {
        seconds: stage.elapsed.as_secs_f64(),
        output: text(&stage.output),
        splats: stage.splats.clone(),
        ..TestResult::not_run(name, round)
    };
    let mut result = weigh(bare, kernel_trouble(stage), claim, expected);
    let remark = result.output.lines().next_back().and_then(|line| line.strip_prefix(REMARK));
    if let (Outcome::Fail, Some(reason), Some(remark)) =
        (result.outcome, &mut result.reason, remark)
    {
        *reason += &format!("; {remark}");
    }
    result
}

/// The kernel's trouble outweighs whatever the test claims.
fn weigh(
    bare: TestResult,
    trouble: Option<(Cause, String)>,
    claim: Claim,
    expected: Option<&Expectation>,
) -> TestResult {
    let trouble = trouble.or_else(|| match &claim {
        Claim::Fail(reason) => Some((Cause::Test, one_line(reason))),
        Claim::PartsFailed => Some((Cause::Test, "some of its parts failed".to_owned())),
        Claim::Pass | Claim::Skip(_) | Claim::KnownFailure(_) => None,
    });
    let cause = trouble.as_ref().map(|(cause, _)| *cause);
    let (outcome, reason) = match (trouble, claim, expected) {
        (Some((Cause::Machine, reason)), ..) => (Outcome::NoResult, Some(reason)),
        (Some((cause, _)), _, Some(known)) if known.kind.covers(cause) => {
            (Outcome::ExpectedFailure, Some(known.reason.clone()))
        }
        (Some((_, reason)), ..) => (Outcome::Fail, Some(reason)),
        (None, Claim::Skip(reason), _) => {
            (Outcome::Skip, Some(one_line(&reason)).filter(|reason| !reason.is_empty()))
        }
        (None, Claim::KnownFailure(reason), known) => (
            Outcome::ExpectedFailure,
            Some(known.map_or(one_line(&reason), |it| it.reason.clone())),
        ),
        (None, _, Some(Expectation { kind, origin, reason, .. })) if *kind != Expected::Flaky => (
            Outcome::UnexpectedPass,
            Some(format!("passed, but {origin} expects a failure: {reason}")),
        ),
        (None, ..) => (Outcome::Pass, None),
    };
    TestResult { outcome, cause, reason, ..bare }
}

/// Two results of one name would look like two rounds of one test.
fn unique(name: String, taken: &mut HashSet<String>) -> String {
    let name = if taken.contains(&name) { format!("{name} ({})", taken.len() + 1) } else { name };
    taken.insert(name.clone());
    name
}

/// One level of a name, from text that a guest or a tree has chosen.
pub fn level_name(chosen: &str) -> String {
    let plain = text(chosen.trim().as_bytes()).replace('\n', "\\x0a");
    plain.chars().take(MAX_NAME_CHARACTERS).collect()
}

fn one_line(line: &str) -> String {
    line.trim().chars().take(300).collect()
}
