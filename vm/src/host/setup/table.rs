//! The tables that the runner shares with scripts/set-up. Each file's head explains its columns.

use super::probe::Wanted;
use crate::host::Arch;
use crate::host::cache::Cache;

/// Each level needs all that the ones before it do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Main,
    Test,
    TestAll,
    Optional,
}

/// A line of packages.txt.
#[derive(Debug, Clone)]
pub struct Row {
    pub level: Level,
    pub purpose: &'static str,
    pub(super) build_need: BuildNeed,
    probe: &'static str,
    cells: Vec<&'static str>,
}

/// Which build checks for it before it starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BuildNeed {
    Never,
    Kernel,
    /// The option's name, without `CONFIG_`.
    KernelWithOption(&'static str),
    FullPerf,
    /// Any guest of that architecture.
    Guest(&'static Arch),
    /// The same, on a host of another.
    Cross(&'static Arch),
}

/// A line of distributions.txt.
#[derive(Debug, Clone, Copy)]
pub(super) struct Distribution {
    pub id: &'static str,
    pub refresh: Option<&'static str>,
    pub install: &'static str,
    column: usize,
}

/// With the levels that they have for somebody whose guests run `guest`.
pub fn rows(guest: &Arch) -> impl Iterator<Item = Row> {
    let parse = |line| Row::parse(line).unwrap_or_else(|| panic!("packages.txt: bad line: {line}"));
    lines_of(include_str!("../../../packages.txt")).map(parse).filter_map(move |row| {
        let level = match row.build_need {
            BuildNeed::Cross(arch) if arch.is_the_hosts() => return None,
            BuildNeed::Guest(arch) | BuildNeed::Cross(arch) if arch == guest => Level::Main,
            BuildNeed::Guest(arch) if arch.is_the_hosts() => Level::Test,
            _ => row.level,
        };
        Some(Row { level, ..row })
    })
}

pub(super) fn distributions() -> impl Iterator<Item = Distribution> {
    lines_of(include_str!("../../../distributions.txt")).enumerate().map(|(column, line)| {
        let [id, refresh, install] = line.split('|').collect::<Vec<_>>()[..] else {
            panic!("distributions.txt: bad line: {line}")
        };
        Distribution { id, refresh: Some(refresh).filter(|text| !text.is_empty()), install, column }
    })
}

impl Row {
    pub fn wanted(&self) -> Wanted {
        Wanted::parse(self.probe).expect("checked when the row was read")
    }

    pub fn is_met(&self, cache: &Cache) -> bool {
        self.wanted().is_met(cache)
    }

    pub(super) fn cell(&self, distribution: Distribution) -> Option<&'static str> {
        let cell = self.cells[distribution.column];
        Some(if cell == "=" { self.cells[0] } else { cell }).filter(|cell| *cell != "-")
    }

    /// Without the probe's alternatives, if the distribution has a package of its first choice.
    pub(super) fn narrowed_for(self, distribution: Distribution) -> Row {
        let first_choice = self.probe.split('|').next().unwrap_or_default();
        let name = first_choice.split_once(':').unwrap_or_default().1;
        let is_packaged = self.cell(distribution).is_some_and(|cell| cell.contains(name));
        if is_packaged { Row { probe: first_choice, ..self } } else { self }
    }

    fn parse(mut line: &'static str) -> Option<Row> {
        let mut word = || {
            let word;
            (word, line) = line.trim_start().split_once(' ')?;
            Some(word)
        };
        let (level, build_need) = match word()? {
            "main" => (Level::Main, BuildNeed::Never),
            "kernel" => (Level::Main, BuildNeed::Kernel),
            "test" => (Level::Test, BuildNeed::Never),
            "test-all" => (Level::TestAll, BuildNeed::Never),
            "full-perf" => (Level::TestAll, BuildNeed::FullPerf),
            "optional" => (Level::Optional, BuildNeed::Never),
            other => match other.split_once(':')? {
                ("kernel", option) => (Level::Main, BuildNeed::KernelWithOption(option)),
                ("guest", arch) => (Level::TestAll, BuildNeed::Guest(Arch::named(arch)?)),
                ("cross", arch) => (Level::TestAll, BuildNeed::Cross(Arch::named(arch)?)),
                _ => return None,
            },
        };
        let probe = word().filter(|probe| Wanted::parse(probe).is_some())?;
        let cells = distributions().map(|_| word()).collect::<Option<_>>()?;
        Some(Row { level, build_need, probe, cells, purpose: line.trim() })
    }
}

fn lines_of(table: &str) -> impl Iterator<Item = &str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}
