//! Expectation files: the tests that are known to fail and the splats that are allowed.

mod releases;

use anyhow::{Context, Result, bail, ensure};
use glob::Pattern;
use regex::{Regex, RegexBuilder};

use self::releases::Releases;
use super::Cause;
use crate::console::kernel_log::AllowedSplat;
use crate::host::Arch;
use crate::host::text;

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
    Test { expectation: Expectation, output: Option<Regex> },
    Splat(AllowedSplat),
}

/// The kernels that a rule is limited to.
#[derive(Debug, Clone, Default)]
struct Scope {
    releases: Option<Releases>,
    arch: Option<&'static Arch>,
}

#[derive(Debug, Clone, Default)]
pub struct Expectations {
    rules: Vec<(Scope, Rule)>,
    /// Those that follow a `tools: tree` line.
    for_the_trees_tools: Vec<(Scope, Rule)>,
    warnings: Vec<String>,
}

impl Expectations {
    pub fn parse(file: &str, text: &str) -> Result<Expectations> {
        let mut all = Expectations::default();
        let mut scope = Scope::default();
        let mut is_for_the_trees_tools = false;
        for (origin, line) in text::lines(file, text) {
            let (entry, reason) = split_reason(line);
            let (keyword, value) = split_keyword(entry);
            if keyword == "kernel" {
                let named = Releases::parse(value).context(origin.clone())?;
                if !named.can_match() {
                    all.warnings.push(format!(
                        "{origin}: `{entry}` matches no release, so the lines below it never \
                         apply; name releases like 6.1.y, 6.1.19* or 6.3..6.12"
                    ));
                }
                scope = Scope { releases: Some(named), arch: None };
                is_for_the_trees_tools = false;
            } else if keyword == "arch" {
                let [one, other] = Arch::GUESTS;
                let unknown = || format!("{origin}: `arch:` takes {one} or {other}, not `{value}`");
                scope.arch = Some(Arch::named(value).with_context(unknown)?);
            } else if keyword == "tools" {
                ensure!(value == "tree", "{origin}: `tools:` takes only `tree`");
                is_for_the_trees_tools = true;
            } else if !entry.is_empty() {
                let rule = parse_rule(entry, reason, &origin).context(origin)?;
                let rules = if is_for_the_trees_tools {
                    &mut all.for_the_trees_tools
                } else {
                    &mut all.rules
                };
                rules.push((scope.clone(), rule));
            }
        }
        Ok(all)
    }

    /// About lines that parse, yet cannot do what their writer meant.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn extend(&mut self, later: Expectations) {
        self.rules.extend(later.rules);
        self.for_the_trees_tools.extend(later.for_the_trees_tools);
        self.warnings.extend(later.warnings);
    }

    /// For a guest whose perf is the tested tree's own. Those rules then have the last word.
    pub fn use_the_trees_tools(&mut self) {
        self.rules.append(&mut self.for_the_trees_tools);
    }

    /// The rules that hold for one kernel release.
    pub fn for_release(&self, release: &str) -> Expectations {
        self.within(|scope| scope.releases.as_ref().is_none_or(|only| only.holds(release)))
    }

    /// The rules that hold for one kernel release on one architecture.
    pub fn for_kernel(&self, release: &str, arch: &Arch) -> Expectations {
        self.for_release(release).within(|scope| scope.arch.is_none_or(|only| only == arch))
    }

    fn within(&self, holds: impl Fn(&Scope) -> bool) -> Expectations {
        let rules = self.rules.iter().filter(|(scope, _)| holds(scope)).cloned().collect();
        Expectations { rules, ..Expectations::default() }
    }

    /// How a test is expected to fail. The last line that matches decides.
    pub fn of(&self, test: &str) -> Option<&Expectation> {
        let last = self.tests().rfind(|expectation| expectation.tests.matches(test));
        last.filter(|expectation| expectation.kind != Expected::Pass)
    }

    /// What the output of a test must match for [`Self::of`] to cover its failure.
    pub fn reason_pattern_of(&self, test: &str) -> Option<&Regex> {
        self.test_rules().rfind(|(expectation, _)| expectation.tests.matches(test))?.1
    }

    pub fn tests(&self) -> impl DoubleEndedIterator<Item = &Expectation> {
        self.test_rules().map(|(expectation, _)| expectation)
    }

    pub fn allowed_splats(&self) -> Vec<AllowedSplat> {
        let splat = |(_, rule): &(Scope, Rule)| match rule {
            Rule::Splat(allowed) => Some(allowed.clone()),
            Rule::Test { .. } => None,
        };
        self.rules.iter().filter_map(splat).collect()
    }

    fn test_rules(&self) -> impl DoubleEndedIterator<Item = (&Expectation, Option<&Regex>)> {
        self.rules.iter().filter_map(|(_, rule)| match rule {
            Rule::Test { expectation, output } => Some((expectation, output.as_ref())),
            Rule::Splat(_) => None,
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

/// The colons of a test's name, as in `kernel::boots`, end no keyword.
fn split_keyword(entry: &str) -> (&str, &str) {
    match entry.split_once(':') {
        Some((keyword, rest)) if !rest.starts_with(':') && !keyword.contains('/') => {
            (keyword.trim(), rest.trim())
        }
        _ => ("fail", entry),
    }
}

fn parse_rule(entry: &str, reason: &str, origin: &str) -> Result<Rule> {
    let (keyword, pattern) = split_keyword(entry);
    ensure!(!reason.is_empty(), "`{entry}` has no reason; end the line with ` # REASON`");
    let reason = reason.to_owned();
    let kind = match keyword {
        "pass" => Expected::Pass,
        "fail" => Expected::Fail,
        "flaky" => Expected::Flaky,
        "crash" => Expected::Crash,
        "splat" => {
            ensure!(!pattern.is_empty(), "`splat:` has no pattern");
            return Ok(Rule::Splat(AllowedSplat { pattern: regex(pattern)?, reason }));
        }
        _ => bail!(
            "`{keyword}:` is none of fail:, pass:, flaky:, crash:, splat:, kernel:, arch: and tools:"
        ),
    };
    let (tests, output) = split_output_pattern(pattern)?;
    ensure!(kind != Expected::Pass || output.is_none(), "`pass:` takes no /PATTERN/");
    let expectation = Expectation { kind, tests: glob(tests)?, reason, origin: origin.to_owned() };
    Ok(Rule::Test { expectation, output })
}

/// `GLOB` or `GLOB /REGEX/`.
fn split_output_pattern(entry: &str) -> Result<(&str, Option<Regex>)> {
    let (tests, rest) = entry.split_once(char::is_whitespace).unwrap_or((entry, ""));
    let Some(rest) = rest.trim_start().strip_prefix('/') else { return Ok((entry, None)) };
    let pattern = rest.strip_suffix('/').filter(|pattern| !pattern.is_empty());
    let pattern = pattern.with_context(|| format!("`/{rest}` is not a pattern between slashes"))?;
    Ok((tests, Some(regex(pattern)?)))
}

fn regex(pattern: &str) -> Result<Regex> {
    Ok(RegexBuilder::new(pattern).multi_line(true).build()?)
}

fn glob(pattern: &str) -> Result<Pattern> {
    let is_one_word = pattern.split_whitespace().count() == 1;
    ensure!(is_one_word, "expected one glob, found `{pattern}`");
    Pattern::new(pattern).with_context(|| format!("`{pattern}` is not a valid glob"))
}

#[cfg(test)]
mod tests;
