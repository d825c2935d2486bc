//! The lines between results, and which result each of them explains.

use std::collections::HashMap;
use std::mem;

/// How much is kept of each end of what stands between two results.
const KEPT_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Comment,
    Yaml,
    /// Such as the message of a command that a script has run.
    Other,
}

#[derive(Default)]
pub(super) struct Diagnostics {
    /// By the position of the result that follows. Those between two passes are not kept.
    earlier: HashMap<usize, Gap>,
    current: Gap,
    results: usize,
    bytes: usize,
}

#[derive(Default)]
struct Gap {
    lines: Vec<(Kind, String)>,
    /// How many lines make up the start, which stays when the middle is dropped.
    start: usize,
    bytes: usize,
    /// Whether the result before it was anything but a pass.
    follows_trouble: bool,
}

impl Diagnostics {
    pub fn push(&mut self, kind: Kind, line: &str) {
        let gap = &mut self.current;
        if gap.start == gap.lines.len() && gap.bytes + line.len() < KEPT_BYTES {
            gap.start += 1;
        }
        gap.lines.push((kind, format!("{line}\n")));
        gap.bytes += line.len() + 1;
        while gap.bytes > 3 * KEPT_BYTES && gap.start + 1 < gap.lines.len() {
            gap.bytes -= gap.lines.remove(gap.start).1.len();
        }
    }

    /// Gives the result's position among those of all levels.
    pub fn note_result(&mut self, has_passed: bool, name_bytes: usize) -> usize {
        let next = Gap { follows_trouble: !has_passed, ..Gap::default() };
        let gap = mem::replace(&mut self.current, next);
        if (gap.follows_trouble || !has_passed) && !gap.lines.is_empty() {
            self.bytes += gap.bytes;
            self.earlier.insert(self.results, gap);
        }
        self.bytes += name_bytes;
        self.results += 1;
        self.results - 1
    }

    pub fn results(&self) -> usize {
        self.results
    }

    /// How much text the results hold.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// In the kernel's formats, all but YAML comes before its result.
    pub fn before(&self, position: usize) -> String {
        self.text(position, &[Kind::Comment, Kind::Other]) + &self.text(position + 1, &[Kind::Yaml])
    }

    /// In TAP, comments follow their result. One that has none gets those that no failure claims.
    pub fn after(&self, position: usize) -> String {
        let after = self.text(position + 1, &[Kind::Comment, Kind::Yaml]);
        let is_unclaimed = self.gap(position).is_some_and(|gap| !gap.follows_trouble);
        match position == 0 || is_unclaimed && after.is_empty() {
            true => self.text(position, &[Kind::Comment, Kind::Other]) + &after,
            false => self.text(position, &[Kind::Other]) + &after,
        }
    }

    fn gap(&self, position: usize) -> Option<&Gap> {
        if position == self.results { Some(&self.current) } else { self.earlier.get(&position) }
    }

    fn text(&self, position: usize, kinds: &[Kind]) -> String {
        let lines = self.gap(position).into_iter().flat_map(|gap| &gap.lines);
        lines.filter(|(kind, _)| kinds.contains(kind)).map(|(_, line)| line.as_str()).collect()
    }
}
