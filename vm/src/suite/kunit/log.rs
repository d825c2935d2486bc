//! What KUnit writes to the kernel log.

use perfsieve_protocol::Status;

use crate::suite::Reader;
use crate::suite::tap::Tap;
use crate::suite::tap::line::{Line, margin};
use crate::verdict::judge::{Claim, ParsedOutput, Subtest, level_name};

/// Before the lines of a suite. Parameters are indented further, and the suite's result not at all.
const CASE_MARGIN: &str = "    ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Case {
    pub suite: String,
    pub name: String,
}

/// The cases that `kunit.action=list` names. Newer kernels name each suite ahead of its cases.
pub(super) fn listing(log: &str) -> Vec<Case> {
    let is_word = |word: &str| {
        word.contains(char::is_alphabetic) && !word.contains([' ', '.', '/', '=', ':'])
    };
    let mut cases = Vec::new();
    let mut heading = "";
    let mut lines =
        log.lines().skip_while(|line| Line::parse(line) != Line::Version).skip(1).peekable();
    while let Some(line) = lines.next() {
        let under_heading = case_of(heading, line);
        // A suite's own name may have a dot, as `util_macros.h` does.
        let is_heading = lines.peek().is_some_and(|next| case_of(line, next).is_some());
        let is_case = |(suite, name): &(&str, &str)| !is_heading && is_word(suite) && is_word(name);
        let alone = || line.split_once('.').filter(is_case);
        match under_heading.map(|name| (heading, name)).or_else(alone) {
            Some((suite, name)) => cases.push(Case { suite: suite.into(), name: name.into() }),
            None => heading = line,
        }
    }
    cases
}

fn case_of<'a>(suite: &str, line: &'a str) -> Option<&'a str> {
    line.strip_prefix(suite)?.strip_prefix('.')
}

/// The lines of each of `cases`, which are of one suite, up to the one in which the log ends.
pub(super) fn split(cases: &[&Case], log: &str) -> Vec<String> {
    let heading = format!("{CASE_MARGIN}# Subtest: {}", cases[0].suite);
    let mut parts = vec![String::new(); cases.len()];
    // The lines since the last result, while the suite runs.
    let mut pending: Option<String> = None;
    let mut ending = String::new();
    for line in log.lines() {
        let (margin, text) = margin(line);
        let parsed = Line::parse(text);
        // A suite that does not start may have no heading.
        if matches!(&parsed, Line::Result { name, .. } if margin.is_empty() && *name == cases[0].suite)
        {
            pending.get_or_insert_default();
        }
        let Some(lines) = &mut pending else {
            pending = (line == heading).then(String::new);
            continue;
        };
        if margin == CASE_MARGIN && matches!(parsed, Line::Version | Line::Plan { .. }) {
            continue;
        }
        lines.extend([line, "\n"]);
        match (margin, parsed) {
            (CASE_MARGIN, Line::Result { name, .. }) => {
                let lines = std::mem::take(lines);
                let index = cases.iter().position(|case| case.name == name);
                index.into_iter().for_each(|index| parts[index] += &lines);
            }
            ("", Line::Result { .. }) => ending = pending.take().unwrap_or_default(),
            _ => {}
        }
    }
    let unreported = parts.iter().position(String::is_empty);
    match (pending, unreported) {
        (Some(lines), Some(index)) => {
            parts.truncate(index);
            parts.push(lines);
        }
        // Whatever happened as the suite cleaned up belongs to its last case.
        (Some(lines), None) => parts.iter_mut().rev().take(1).for_each(|last| *last += &lines),
        (None, _) if ending.is_empty() => parts.clear(),
        // A suite that is skipped, or fails to start, has only its own result.
        (None, _) => parts.iter_mut().filter(|part| part.is_empty()).for_each(|it| *it += &ending),
    }
    parts
}

/// Reads one case's lines, which end in its result. The results before that are its parameters'.
#[derive(Default)]
pub(super) struct CaseReport {
    parameters: Box<Tap>,
    /// Several, if cases share a name. KUnit cannot run those apart, so they become nested results.
    claims: Vec<Claim>,
    expectation: Option<String>,
}

impl Reader for CaseReport {
    fn line(&mut self, line: &str) -> Result<(), String> {
        if self.expectation.is_none() {
            let failed =
                ["EXPECTATION FAILED", "ASSERTION FAILED"].iter().find_map(|it| line.find(it));
            self.expectation = failed.map(|at| level_name(&line[at..]));
        }
        let (margin, text) = margin(line);
        match (margin, Line::parse(text)) {
            (CASE_MARGIN, Line::Result { claim, .. }) => self.claims.push(claim),
            ("", Line::Result { claim, .. }) if claim != Claim::Pass => self.claims.push(claim),
            _ => self.parameters.line(line)?,
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: Option<Status>) -> ParsedOutput {
        let ParsedOutput { claim: of_parameters, mut parts } =
            self.parameters.finish(Some(Status::Code(0)));
        let mut own = self.claims.first().cloned();
        if self.claims.len() > 1 {
            if self.claims.iter().any(|claim| matches!(claim, Claim::Fail(_))) {
                own = Some(Claim::PartsFailed);
            } else if self.claims.contains(&Claim::Pass) {
                own = Some(Claim::Pass);
            }
            parts.extend((1..).zip(self.claims).map(|(number, claim): (usize, _)| Subtest {
                name: number.to_string(),
                claim,
                output: String::new(),
            }));
        }
        let claim = match (own, of_parameters) {
            (None, _) => Claim::Fail("KUnit gave no result for it".to_owned()),
            (_, Claim::PartsFailed) => Claim::PartsFailed,
            (Some(Claim::Fail(reason)), _) => Claim::Fail(self.expectation.unwrap_or(reason)),
            (Some(claim), _) => claim,
        };
        ParsedOutput { claim, parts }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::read;

    const START: &str = "KTAP version 1\n1..1\n    KTAP version 1\n    # Subtest: s\n    1..3\n";

    /// The claims of the cases `a`, `b` and `c`.
    fn claims(log: &str) -> Vec<Claim> {
        let cases = ["a", "b", "c"].map(|name| Case { suite: "s".into(), name: name.into() });
        let parts = split(&cases.each_ref(), log);
        parts.iter().map(|part| read(Box::<CaseReport>::default(), part, 0).claim).collect()
    }

    #[test]
    fn lists_cases_among_other_lines() {
        let names =
            |log| Vec::from_iter(listing(log).into_iter().map(|it| it.suite + "|" + &it.name));
        assert_eq!(
            names("a.b\nTAP version 14\nl-t.one\nrcu: x.y\n1.5\nl-t.two\n"),
            ["l-t|one", "l-t|two"]
        );
        assert_eq!(
            names("KTAP version 1\nmy suite\nmy suite.a.b\nt.h\nt.h.c\n"),
            ["my suite|a.b", "t.h|c"]
        );
    }

    #[test]
    fn each_case_gets_its_own_lines() {
        let log = format!(
            "{START}    ok 1 - a\n    # b: EXPECTATION FAILED at a.c:7\n    not ok 2 b\n        \
             # Subtest: c\n        not ok 1 zero\n    not ok 3 c\nnot ok 1 s\n"
        );
        let failed = Claim::Fail("EXPECTATION FAILED at a.c:7".into());
        assert_eq!(claims(&log), [Claim::Pass, failed, Claim::PartsFailed]);
    }

    #[test]
    fn cases_with_one_name_each_have_a_result() {
        let parsed = read(Box::<CaseReport>::default(), "    not ok 1 a\n    ok 2 a\n", 0);
        let parts = Vec::from_iter(parsed.parts.iter().map(|it| (&*it.name, &it.claim)));
        assert_eq!(parts, [("1", &Claim::Fail("not ok".into())), ("2", &Claim::Pass)]);
        assert_eq!(parsed.claim, Claim::PartsFailed);
    }

    #[test]
    fn a_log_that_breaks_off_ends_with_the_case_that_was_running() {
        let silent = Claim::Fail("KUnit gave no result for it".into());
        assert_eq!(claims(&format!("{START}    ok 1 a\nBUG: x\n")), [Claim::Pass, silent]);
        assert_eq!(claims("Kernel panic\n"), []);
    }

    #[test]
    fn a_suite_that_does_not_start_speaks_for_its_cases() {
        assert_eq!(claims(&format!("{START}not ok 1 s\n")), vec![Claim::Fail("not ok".into()); 3]);
        let silent = Claim::Fail("KUnit gave no result for it".into());
        assert_eq!(claims(&format!("{START}ok 1 s\n")), vec![silent; 3]);
        assert_eq!(claims("1..1\nok 1 s # SKIP why\n"), vec![Claim::Skip("why".into()); 3]);
    }
}
