//! Checks one list of results against its plan.

use super::line::Dialect;

#[derive(Default)]
pub(super) struct Tally {
    pub dialect: Dialect,
    /// Whether it has had a line that cannot be prose.
    pub is_tap: bool,
    pub has_version: bool,
    pub totals: Option<Totals>,
    plan: Option<Plan>,
    count: usize,
    failures: usize,
    /// The place and the number of each result in which the two differ.
    misplaced: Vec<(usize, usize)>,
}

#[derive(Clone, Copy)]
struct Plan {
    count: usize,
    /// How many results came before it.
    place: usize,
}

/// What a kselftest has counted, whether or not it has printed a result for each.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    all: usize,
    failures: usize,
    skips: usize,
}

impl Tally {
    pub fn new(dialect: Dialect) -> Tally {
        Tally { dialect, ..Tally::default() }
    }

    pub fn plan(&mut self, count: usize) {
        self.is_tap = true;
        self.plan = Some(Plan { count, place: self.count });
    }

    /// Gives the result's place, counting from 1.
    pub fn add(&mut self, number: Option<usize>, has_failed: bool) -> usize {
        self.count += 1;
        self.failures += usize::from(has_failed);
        self.misplaced.extend(number.filter(|&it| it != self.count).map(|it| (self.count, it)));
        self.count
    }

    pub fn has_plan(&self) -> bool {
        self.plan.is_some()
    }

    pub fn has_trailing_plan(&self) -> bool {
        self.plan.is_some_and(|plan| plan.place > 0)
    }

    pub fn awaits_results(&self) -> bool {
        self.plan.is_some_and(|plan| self.count < plan.count)
    }

    pub fn failures(&self) -> usize {
        self.failures
    }

    /// How the list breaks its dialect's rules, if it does. A subtest's result shows that it ended.
    pub fn breach(&self, is_subtest: bool) -> Option<String> {
        let Totals { all: counted, failures, .. } = self.totals.unwrap_or_default();
        let (count, is_strict) = (self.count, !self.dialect.is_the_kernels());
        Some(match self.plan {
            _ if failures > self.failures => {
                format!("its totals count {failures} failures, and its results {}", self.failures)
            }
            None if self.is_tap && is_strict && !is_subtest => {
                "its TAP has no plan, so it may have been cut short".to_owned()
            }
            Some(plan)
                if plan.count != count && (self.totals.is_none() || counted < plan.count) =>
            {
                format!("it planned {} results and gave {count}", plan.count)
            }
            Some(plan) if is_strict && ![0, count].contains(&plan.place) => {
                "its plan is neither before nor after its results".to_owned()
            }
            Some(_) if !self.is_well_numbered() => "its results are not numbered in order".into(),
            _ => return None,
        })
    }

    fn is_well_numbered(&self) -> bool {
        match self.dialect {
            Dialect::Tap13 | Dialect::Ktap => self.misplaced.is_empty(),
            Dialect::Tap14 => {
                let (places, mut numbers): (Vec<_>, Vec<_>) =
                    self.misplaced.iter().copied().unzip();
                numbers.sort_unstable();
                places == numbers
            }
            // Each process of a kselftest has a counter of its own.
            Dialect::Kselftest => true,
        }
    }
}

impl Totals {
    /// `# Totals: pass:3 fail:0 xfail:0 xpass:0 skip:0 error:0`
    pub fn parse(line: &str) -> Option<Totals> {
        let fields = line.strip_prefix("# Totals: ").filter(|rest| rest.starts_with("pass:"))?;
        let mut totals = Totals::default();
        for field in fields.split_whitespace() {
            let (name, count) = field.split_once(':')?;
            let count = count.parse::<u32>().ok()? as usize;
            totals.all += count;
            match name {
                "fail" | "error" => totals.failures += count,
                "skip" => totals.skips += count,
                _ => {}
            }
        }
        Some(totals)
    }

    pub fn are_all_skips(self) -> bool {
        self.all > 0 && self.skips == self.all
    }
}
