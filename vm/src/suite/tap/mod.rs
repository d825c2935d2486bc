//! Reads a program's exit status together with its TAP or KTAP, if it prints any.

pub(super) mod line;
#[cfg(test)]
mod tests;

use std::mem;

use perfsieve_protocol::{SKIP_STATUS, Status};

use self::line::{Line, margin};
use super::Reader;
use crate::verdict::judge::{Claim, ParsedOutput, Subtest, level_name};

/// Bounds for a program that never stops.
const MAX_RESULTS: usize = 100_000;
const MAX_DEPTH: usize = 16;
const MAX_PART_OUTPUT: usize = 4096;
const MAX_TEXT: usize = 24 << 20;

#[derive(Default)]
pub(super) struct Tap {
    /// The lists of results that are still open, outermost first.
    levels: Vec<Level>,
    /// The first breach of the protocol, or the reason for bailing out.
    breach: Option<String>,
    skips_all: Option<String>,
    /// The lines since the last result.
    output: String,
    last_line: String,
    results: usize,
    text_held: usize,
}

#[derive(Default)]
struct Level {
    margin: String,
    plan: Option<usize>,
    /// Whether the plan came before the results.
    was_announced: bool,
    count: usize,
    /// Whether some result had another number than its place gives it.
    is_out_of_order: bool,
    parts: Vec<Subtest>,
}

impl Reader for Tap {
    fn line(&mut self, line: &str) -> Result<(), String> {
        let (margin, text) = margin(line.trim_end());
        let parsed = Line::parse(text);
        let is_open = self.levels.iter().any(|level| level.margin == margin);
        // A line that starts with `#` is a comment, unless TAP has begun behind such a margin.
        let is_comment = margin.contains('#') && !is_open && parsed != Line::Version;
        match parsed {
            _ if is_comment => self.keep(line),
            Line::Other => self.keep(line),
            // A script may well say "ok" in prose.
            Line::Result { number: None, claim: Claim::Pass, .. } if !is_open => self.keep(line),
            Line::BailOut(reason) => {
                self.breach.get_or_insert(format!("Bail out! {reason}").trim_end().to_owned());
            }
            Line::Version => self.restart(margin),
            Line::Plan { count, skip } => self.plan(margin, count, skip),
            Line::Result { number, name, claim } => self.result(margin, number, &name, claim),
        }
        if self.results > MAX_RESULTS || self.text_held > MAX_TEXT {
            return Err(format!("its TAP does not end: it is past {} results", self.results - 1));
        }
        if self.levels.len() > MAX_DEPTH {
            return Err(format!("its TAP is nested more than {MAX_DEPTH} deep"));
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, status: Option<Status>) -> ParsedOutput {
        let bailed_out = self.breach.clone().filter(|breach| breach.starts_with("Bail out!"));
        let has_tap = !self.levels.is_empty();
        let parts = self.close_deeper_than(None);
        let has_failed_part = parts.iter().any(|part| matches!(part.claim, Claim::Fail(_)));
        let is_skip = |part: &Subtest| matches!(part.claim, Claim::Skip(_));
        let claim = match (status, self.breach) {
            (Some(status @ Status::Signal(_)), _) => Claim::Fail(status.to_string()),
            // A kselftest that finds that it cannot go on leaves its plan unmet.
            (Some(Status::Code(SKIP_STATUS)), _) if !has_failed_part && bailed_out.is_none() => {
                let said = parts.iter().rev().find_map(|part| match &part.claim {
                    Claim::Skip(reason) => Some(reason.clone()),
                    _ => None,
                });
                Claim::Skip(self.skips_all.or(said).unwrap_or(self.last_line))
            }
            // ksft_exit_fail() says this after any failure.
            (_, Some(breach)) if breach == "Bail out!" && has_failed_part => Claim::PartsFailed,
            (_, Some(breach)) => Claim::Fail(breach),
            _ if has_failed_part => Claim::PartsFailed,
            (Some(Status::Code(0)), _) if parts.is_empty() && has_tap => {
                self.skips_all.map_or(Claim::Fail("its TAP has no test".to_owned()), Claim::Skip)
            }
            (Some(Status::Code(0)), _) if has_tap && parts.iter().all(is_skip) => {
                Claim::Skip("each of its parts was skipped".to_owned())
            }
            (Some(Status::Code(0)), _) => Claim::Pass,
            (Some(status), _) => Claim::Fail(status.to_string()),
            (None, _) => Claim::Fail("it never ended".to_owned()),
        };
        ParsedOutput { claim, parts }
    }
}

impl Tap {
    fn keep(&mut self, line: &str) {
        if !line.trim().is_empty() {
            line.clone_into(&mut self.last_line);
        }
        if self.output.len() > 2 * MAX_PART_OUTPUT {
            self.output.drain(..self.output.ceil_char_boundary(MAX_PART_OUTPUT));
        }
        self.output.extend([line, "\n"]);
    }

    /// A script that runs several programs prints several documents, each with its own plan.
    fn restart(&mut self, margin: &str) {
        let orphans = self.close_deeper_than(Some(margin));
        let level = self.level(margin);
        level.parts.extend(orphans);
        let finished = mem::take(level);
        let breach = finished.breach();
        *level = Level { margin: finished.margin, parts: finished.parts, ..Level::default() };
        self.breach = self.breach.take().or(breach);
    }

    fn plan(&mut self, margin: &str, count: usize, skip: Option<&str>) {
        let is_planned = |level: &Level| level.margin == margin && level.plan.is_some();
        if self.levels.iter().any(is_planned) {
            self.restart(margin);
        }
        let orphans = self.close_deeper_than(Some(margin));
        if count == 0 && self.levels.iter().all(|level| level.margin == margin) {
            self.skips_all = skip.map(str::to_owned);
        }
        let level = self.level(margin);
        level.parts.extend(orphans);
        (level.plan, level.was_announced) = (Some(count), level.count == 0);
    }

    fn result(&mut self, margin: &str, number: Option<usize>, name: &str, claim: Claim) {
        let is_done =
            |level: &Level| level.margin == margin && level.plan.is_some() && !level.was_announced;
        if number == Some(1) && self.levels.iter().any(is_done) {
            self.restart(margin);
        }
        let mut children = self.close_deeper_than(Some(margin));
        let output = mem::take(&mut self.output);
        let output = if claim == Claim::Pass { String::new() } else { output };
        let level = self.level(margin);
        level.count += 1;
        level.is_out_of_order |= number.is_some_and(|number| number != level.count);
        let name = if name.is_empty() { level.count.to_string() } else { level_name(name) };
        for child in &mut children {
            child.name = format!("{name}::{}", child.name);
        }
        let size = output.len() + name.len() * (1 + children.len());
        // A result that only sums up its children is a test of its own where it says more.
        let has_failed = |claim: &Claim| matches!(claim, Claim::Fail(_));
        let says_more = children.is_empty()
            || has_failed(&claim) && !children.iter().any(|child| has_failed(&child.claim));
        level.parts.extend(children);
        level.parts.extend(says_more.then_some(Subtest { name, claim, output }));
        self.text_held += size;
        self.results += 1;
    }

    /// The innermost level, which is opened if `margin` is deeper than its own.
    fn level(&mut self, margin: &str) -> &mut Level {
        if self.levels.last().is_none_or(|level| level.margin.len() < margin.len()) {
            self.levels.push(Level { margin: margin.to_owned(), ..Level::default() });
        }
        self.levels.last_mut().expect("there is one now")
    }

    fn close_deeper_than(&mut self, margin: Option<&str>) -> Vec<Subtest> {
        let is_deeper = |level: &mut Level| margin.is_none_or(|it| level.margin.len() > it.len());
        let mut parts = Vec::new();
        while let Some(mut level) = self.levels.pop_if(is_deeper) {
            self.breach = self.breach.take().or(level.breach());
            level.parts.append(&mut parts);
            parts = level.parts;
        }
        parts
    }
}

impl Level {
    fn breach(&self) -> Option<String> {
        let (planned, count) = (self.plan?, self.count);
        if planned != count {
            return Some(format!("it planned {planned} results and gave {count}"));
        }
        self.is_out_of_order.then(|| "its results are not numbered in order".to_owned())
    }
}
