//! Reads a program's exit status together with its TAP or KTAP, if it prints any.

#[cfg(test)]
mod against_prove;
mod diagnostics;
mod document;
mod ending;
pub(super) mod line;
mod tally;
#[cfg(test)]
mod tests;

use perfsieve_protocol::Status;

use self::diagnostics::Diagnostics;
use self::document::Document;
use self::ending::{Ending, Part};
use self::line::Dialect;
use super::Reader;
use crate::verdict::judge::{Claim, ParsedOutput, Subtest};

/// Bounds for a program that never stops.
const MAX_RESULTS: usize = 100_000;
const MAX_DEPTH: usize = 16;
const MAX_TEXT: usize = 24 << 20;

/// The default is for a test of the kernel's tree.
#[derive(Default)]
pub(super) struct Tap {
    document: Document,
    diagnostics: Diagnostics,
    last_line: String,
}

impl Tap {
    /// For a program whose dialect only its output can tell.
    pub fn of_any_program() -> Tap {
        Tap { document: Document::new(Dialect::Tap13), ..Tap::default() }
    }
}

impl Reader for Tap {
    fn line(&mut self, line: &str) -> Result<(), String> {
        let line = line.trim_end();
        if line.is_empty() {
            return Ok(());
        }
        let kind = self.document.read(line, &mut self.diagnostics);
        if kind.is_some() || !self.document.has_tap() {
            line.clone_into(&mut self.last_line);
        }
        if let Some(kind) = kind {
            self.diagnostics.push(kind, line);
        }
        let results = self.diagnostics.results();
        if results > MAX_RESULTS || self.diagnostics.bytes() > MAX_TEXT {
            return Err(format!("its TAP does not end: it is past {} results", results - 1));
        }
        if self.document.depth() > MAX_DEPTH {
            return Err(format!("its TAP is nested more than {MAX_DEPTH} deep"));
        }
        Ok(())
    }

    fn finish(self: Box<Self>, status: Option<Status>) -> ParsedOutput {
        let Tap { document, diagnostics, last_line } = *self;
        let (claim, parts) = document.conclude(Ending::of_program(status));
        let subtest = |Part { name, claim, position, is_the_kernels }| {
            let output = match claim {
                Claim::Pass | Claim::PartsFailed => String::new(),
                _ if is_the_kernels => diagnostics.before(position),
                _ => diagnostics.after(position),
            };
            Subtest { name, claim, output }
        };
        let claim = match claim {
            Claim::Skip(reason) if reason.is_empty() => Claim::Skip(last_line),
            claim => claim,
        };
        ParsedOutput { claim, parts: parts.into_iter().map(subtest).collect() }
    }
}
