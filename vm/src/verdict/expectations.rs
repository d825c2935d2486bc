//! Expectation files: the tests that are known to fail and the splats that are allowed.

use anyhow::{Context, Result, bail, ensure};
use glob::Pattern;
use regex::{Regex, RegexBuilder};

use super::Cause;
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    /// An exception to an earlier line.
    Pass,
    /// The test itself fails, and the kernel stays healthy.
    Fail,
    /// As `Fail`, but a pass is accepted too.
    Flaky,
    /// The test fails in any way, a splat, a panic or a hang included.
    Crash,
}

impl Expected {
    pub fn covers(self, cause: Cause) -> bool {
        match self {
            Expected::Pass => false,
            Expected::Fail | Expected::Flaky => cause == Cause::Test,
            Expected::Crash => cause != Cause::Machine,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Expectation {
    pub kind: Expected,
    pub tests: Pattern,
    pub reason: String,
    /// `FILE:LINE`.
    pub origin: String,
}

#[derive(Debug, Clone)]
enum Rule {
    Test(Expectation),
    Splat { pattern: Regex, reason: String },
}

/// Rules, each with the kernel releases that it is limited to.
#[derive(Debug, Clone, Default)]
pub struct Expectations(Vec<(Option<Pattern>, Rule)>);

impl Expectations {
    pub fn parse(file: &str, text: &str) -> Result<Expectations> {
        let mut rules = Vec::new();
        let mut releases = None;
        for (origin, line) in text::lines(file, text) {
            let (entry, reason) = split_reason(line);
            if let Some(pattern) = entry.strip_prefix("kernel:") {
                releases = Some(glob(pattern.trim()).context(origin)?);
            } else if !entry.is_empty() {
                rules.push((releases.clone(), parse_rule(entry, reason, &origin).context(origin)?));
            }
        }
        Ok(Expectations(rules))
    }

    pub fn extend(&mut self, later: Expectations) {
        self.0.extend(later.0);
    }

    /// The rules that hold for one kernel release.
    pub fn for_release(&self, release: &str) -> Expectations {
        let holds = |only: &Option<Pattern>| only.as_ref().is_none_or(|only| only.matches(release));
        Expectations(self.0.iter().filter(|(only, _)| holds(only)).cloned().collect())
    }

    /// How a test is expected to fail. The last line that matches decides.
    pub fn of(&self, test: &str) -> Option<&Expectation> {
        let last = self.tests().rfind(|expectation| expectation.tests.matches(test));
        last.filter(|expectation| expectation.kind != Expected::Pass)
    }

    pub fn tests(&self) -> impl DoubleEndedIterator<Item = &Expectation> {
        self.0.iter().filter_map(|(_, rule)| match rule {
            Rule::Test(expectation) => Some(expectation),
            Rule::Splat { .. } => None,
        })
    }

    /// The reason why a splat with this text is allowed.
    pub fn allows(&self, text: &str) -> Option<&str> {
        self.0.iter().find_map(|(_, rule)| match rule {
            Rule::Splat { pattern, reason } if pattern.is_match(text) => Some(reason.as_str()),
            _ => None,
        })
    }
}

/// A `#` inside a word, as in `CPU#0`, starts no reason.
fn split_reason(line: &str) -> (&str, &str) {
    let starts_word = |at: &usize| *at == 0 || line[..*at].ends_with(char::is_whitespace);
    match line.match_indices('#').map(|(at, _)| at).find(starts_word) {
        Some(at) => (line[..at].trim(), line[at + 1..].trim()),
        None => (line.trim(), ""),
    }
}

fn parse_rule(entry: &str, reason: &str, origin: &str) -> Result<Rule> {
    let (keyword, pattern) = match entry.split_once(':') {
        Some((keyword, rest)) if !rest.starts_with(':') => (keyword.trim(), rest.trim()),
        _ => ("fail", entry),
    };
    ensure!(!reason.is_empty(), "`{entry}` has no reason; end the line with ` # REASON`");
    let reason = reason.to_owned();
    let kind = match keyword {
        "pass" => Expected::Pass,
        "fail" => Expected::Fail,
        "flaky" => Expected::Flaky,
        "crash" => Expected::Crash,
        "splat" => {
            ensure!(!pattern.is_empty(), "`splat:` has no pattern");
            let pattern = RegexBuilder::new(pattern).multi_line(true).build()?;
            return Ok(Rule::Splat { pattern, reason });
        }
        _ => bail!("`{keyword}:` is none of fail:, pass:, flaky:, crash:, splat: and kernel:"),
    };
    Ok(Rule::Test(Expectation { kind, tests: glob(pattern)?, reason, origin: origin.to_owned() }))
}

fn glob(pattern: &str) -> Result<Pattern> {
    let is_one_word = pattern.split_whitespace().count() == 1;
    ensure!(is_one_word, "expected one glob, found `{pattern}`");
    Pattern::new(pattern).with_context(|| format!("`{pattern}` is not a valid glob"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LINES: [&str; 7] = [
        "# a comment",
        "gate::* # no gate",
        "pass: gate::refuses_* # any kernel does",
        "",
        "splat: ^BUG: soft lockup - CPU#0 # slow host",
        "kernel: 6.12.*",
        "crash: gate::race # upstream bug",
    ];

    #[test]
    fn the_shipped_files_parse_and_hold_for_their_release_alone() {
        let stock = include_str!("../../../expectations/stock-6.1.txt");
        let upstream = include_str!("../../../expectations/linux-6.12.txt");
        for (text, covered) in [(stock, [true, false]), (upstream, [false, true])] {
            let all = Expectations::parse("shipped", text).unwrap();
            let covers = |release| all.for_release(release).of("sample_gate::any").is_some();
            assert_eq!(["6.1.195", "6.12.122"].map(covers), covered);
        }
    }

    fn check(expectations: &Expectations) {
        let (old, new) = (expectations.for_release("6.1.9"), expectations.for_release("6.12.1"));
        let race = old.of("gate::race").unwrap();
        assert_eq!((race.kind, &*race.reason, &*race.origin), (Expected::Fail, "no gate", "f:2"));
        assert_eq!(new.of("gate::race").unwrap().kind, Expected::Crash);
        assert!(old.of("gate::refuses_x").is_none() && old.of("other::gate::race").is_none());
        assert_eq!(old.allows("x\nBUG: soft lockup - CPU#0 stuck"), Some("slow host"));
        assert_eq!(old.allows("BUG: soft lockup - CPU#1 stuck"), None);
    }

    #[test]
    fn lines_may_end_in_a_carriage_return_alone() {
        check(&Expectations::parse("f", &LINES.join("\r")).unwrap());
    }

    #[test]
    fn errors_name_the_line_and_the_cause() {
        for (line, cause) in [
            ("a::b", "has no reason"),
            ("a::b #", "has no reason"),
            ("a::b a reason # x", "expected one glob"),
            ("a::[ # x", "not a valid glob"),
            ("xfail: a # x", "`xfail:` is none of"),
            ("splat: ( # x", "unclosed group"),
            ("splat: # x", "has no pattern"),
            ("kernel:", "expected one glob"),
        ] {
            let error =
                format!("{:#}", Expectations::parse("f", &format!("\n{line}")).unwrap_err());
            assert!(error.starts_with("f:2: ") && error.contains(cause), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn line_ends_a_bom_and_stray_spaces_change_nothing(
            bom in "\u{feff}?",
            padding in prop::collection::vec(("[ \t]{0,3}", "[ \t]{0,3}\r?\n"), LINES.len()),
        ) {
            let lines = LINES.iter().zip(padding).map(|(line, (before, after))| before + line + &after);
            check(&Expectations::parse("f", &(bom + &lines.collect::<String>())).unwrap());
        }

        #[test]
        fn any_line_is_parsed_or_named(line in "(splat:|kernel:|pass:)?[ -~é\t]{0,30}") {
            if let Err(error) = Expectations::parse("f", &line) {
                prop_assert_eq!(error.to_string(), "f:1");
            }
        }
    }
}
