//! What the runs on all prefixes of a series show, and how that is told.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::build::patches::Series;
use crate::host::error::Status;

/// What happened on one prefix.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Why no test counts.
    pub fault: Option<Fault>,
    pub tests: BTreeMap<String, TestState>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    Build(String),
    /// Trouble before the first test or after the last.
    Boot(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum TestState {
    Green,
    Red,
    /// Red with a splat, panic, hang or reset that no expectation allows.
    Crashed,
    Skipped {
        reason: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Proof {
    /// The command line's filters and the like, if they are not the defaults.
    pub scope: String,
    base: Run,
    tip: Run,
    rows: Vec<Row>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Row {
    name: String,
    subject: String,
    topic: Option<String>,
    fault: Option<Fault>,
    turns_green: Vec<String>,
    breaks: Vec<String>,
}

impl Proof {
    /// `runs` starts with the base's, and has one more for each patch.
    pub fn new(series: &Series, runs: &[Run], scope: String) -> Proof {
        let mut rows = Vec::new();
        let mut last = &runs[0];
        for (patch, run) in series.patches().iter().zip(&runs[1..]) {
            let (before, after) = (last, if run.fault.is_none() { run } else { last });
            let that = |change: fn(&TestState, &TestState) -> bool| {
                let has_changed = |(name, state): &(&String, &TestState)| {
                    change(before.tests.get(*name).unwrap_or(&TestState::Red), state)
                };
                after.tests.iter().filter(has_changed).map(|(name, _)| name.clone()).collect()
            };
            rows.push(Row {
                name: patch.name.clone(),
                subject: patch.subject.clone(),
                topic: patch.topic().map(str::to_owned),
                fault: run.fault.clone(),
                turns_green: that(|old, new| *old != TestState::Green && *new == TestState::Green),
                breaks: that(TestState::is_broken_by),
            });
            last = after;
        }
        Proof { scope, base: runs[0].clone(), tip: last.clone(), rows }
    }

    /// A prefix that does not build leaves the verdict open, unless another is plainly bad.
    pub fn status(&self) -> Status {
        if self.objections().is_empty() {
            Status::Success
        } else if self.rows.iter().any(|row| row.fault.is_some()) && !self.breaks_something() {
            Status::NoVerdict
        } else {
            Status::KernelBad
        }
    }

    /// Whether the cover letter should show this instead of `old`. Bad news stays until the same
    /// run is repeated, and a narrower proof does not displace that of the whole suite.
    pub fn displaces(&self, old: &Proof) -> bool {
        self.scope == old.scope
            || (!old.breaks_something() && (!old.scope.is_empty() || self.breaks_something()))
    }

    fn breaks_something(&self) -> bool {
        let is_bad =
            |row: &Row| !row.breaks.is_empty() || matches!(row.fault, Some(Fault::Boot(_)));
        self.rows.iter().any(is_bad)
    }

    /// Why the series is not proven; empty if it is.
    fn objections(&self) -> Vec<String> {
        let mut objections = Vec::new();
        let mut gains: Vec<(Option<&str>, usize)> = Vec::new();
        for Row { name, topic, fault, turns_green, breaks, .. } in &self.rows {
            objections.extend(fault.iter().map(|fault| format!("{name} {}", fault.headline())));
            if !breaks.is_empty() {
                objections.push(format!("{name} breaks {}", tests(breaks.len())));
            }
            match gains.iter_mut().find(|(other, _)| *other == topic.as_deref()) {
                Some((_, gain)) => *gain += turns_green.len(),
                None => gains.push((topic.as_deref(), turns_green.len())),
            }
        }
        for (topic, _) in gains.iter().filter(|(_, gain)| *gain == 0) {
            objections.push(match topic {
                Some(topic) => format!("the topic {topic} turns nothing green"),
                None if gains.len() == 1 => "the series turns nothing green".to_owned(),
                None => "the patches outside any topic turn nothing green".to_owned(),
            });
        }
        objections
    }

    /// Every test by name, then the table and the verdict.
    pub fn for_terminal(&self) -> String {
        let mut text = String::new();
        for Row { name, fault, turns_green, breaks, .. } in &self.rows {
            let lines = fault.iter().map(|fault| format!("  {fault}\n"));
            let lines =
                lines.chain(turns_green.iter().map(|test| format!("  turns green: {test}\n")));
            let lines: String =
                lines.chain(breaks.iter().map(|test| format!("  breaks: {test}\n"))).collect();
            text += &format!(
                "{name}\n{}",
                if lines.is_empty() { "  turns nothing green\n" } else { &lines }
            );
        }
        text += &format!("\n{}\n", self.table(0..self.rows.len()));
        text + &self.verdict()
    }

    /// The rows of the patches in `range`, the verdict and its limits.
    pub fn for_cover_letter(&self, range: Range<usize>) -> String {
        let mut text = format!(
            "`perfsieve series prove{}` booted the base and each prefix\nof the series under QEMU, and \
             counted the tests that each patch\nturns green or breaks:\n\n{}\n{}\n\
             What emulation could not test:\n\n  - Events that need a hardware PMU, apart from cycles on arm64.\n",
            self.scope,
            self.table(range),
            self.verdict(),
        );
        text += "  - Races and memory ordering, wherever QEMU ran without KVM and its\n    CPUs took turns, as they do before version 10.\n";
        for (name, state) in &self.tip.tests {
            if let TestState::Skipped { reason } = state {
                text += &format!("  - {name}: {reason}\n");
            }
        }
        text
    }

    /// In Markdown.
    fn table(&self, range: Range<usize>) -> String {
        let mut text = "| Green | Broken | Patch\n|------:|-------:|------\n".to_owned();
        for Row { subject, fault, turns_green, breaks, .. } in &self.rows[range] {
            let count = |tests: &[String]| {
                if fault.is_some() { "-".to_owned() } else { tests.len().to_string() }
            };
            text += &format!("| {:>5} | {:>6} | {subject}\n", count(turns_green), count(breaks));
        }
        text
    }

    fn verdict(&self) -> String {
        let (base, tip) = (self.base.green().len(), self.tip.green().len());
        let total = tests(self.tip.tests.len());
        let is_red =
            |(_, state): &(_, &TestState)| matches!(state, TestState::Red | TestState::Crashed);
        let red = self.tip.tests.iter().filter(is_red);
        let mut tally: String =
            red.map(|(name, _)| format!("red after the last patch: {name}\n")).collect();
        tally += &format!("Of {total}, {base} pass on the base and {tip} after the last patch.\n");
        match &self.objections()[..] {
            [] => tally + "The series is proven.\n",
            objections => {
                format!("{tally}The series is not proven:\n  {}\n", objections.join("\n  "))
            }
        }
    }
}

impl Fault {
    fn headline(&self) -> &'static str {
        match self {
            Fault::Build(_) => "does not build",
            Fault::Boot(_) => "does not boot cleanly",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Fault::Build(detail) | Fault::Boot(detail)) = self;
        write!(formatter, "{}: {detail}", self.headline())
    }
}

impl TestState {
    fn is_broken_by(&self, next: &TestState) -> bool {
        self != next && (*self == TestState::Green || *next == TestState::Crashed)
    }
}

impl Run {
    /// Whether a cached `state` for the next prefix can stand. A crash or a break may be the host's
    /// doing, so a repeat looks at it again.
    pub fn may_be_followed_by(&self, test: &str, state: &TestState) -> bool {
        *state != TestState::Crashed
            && !self.tests.get(test).is_some_and(|it| it.is_broken_by(state))
    }

    fn green(&self) -> BTreeSet<&str> {
        let green = self.tests.iter().filter(|(_, state)| **state == TestState::Green);
        green.map(|(name, _)| name.as_str()).collect()
    }
}

fn tests(count: usize) -> String {
    format!("{count} test{}", if count == 1 { "" } else { "s" })
}
