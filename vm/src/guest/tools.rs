//! The programs that some test modules find on the guest's `PATH`.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Binaries, Image};
use crate::host::Host;
use crate::kernel::{Blueprint, Subject};
use crate::patches::Series;
use crate::source::Source;
use crate::target::{Arch, Base};
use crate::userspace::{self, Platform};
use crate::verdict::selection::Test;

/// A tool is built only if a selected test is in a module that needs it.
const TOOLS_BY_MODULE: [(&str, &[Tool]); 6] = [
    ("hardware_pmu::perf_record", &[Tool::Perf, Tool::Busybox]),
    ("record_filter", &[Tool::Perf, Tool::Busybox]),
    ("record_window", &[Tool::Perf, Tool::Busybox]),
    ("stat_shared", &[Tool::Perf, Tool::Busybox]),
    ("kernel_selftest", &[Tool::TestProgs]),
    ("upstream_perf", &[Tool::Perf, Tool::UpstreamPerf, Tool::UpstreamFilterTest, Tool::Busybox]),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Tool {
    #[value(skip)]
    Busybox,
    /// perf with the series applied
    Perf,
    /// Linux 6.12's perf
    #[value(name = "perf-upstream")]
    UpstreamPerf,
    #[value(skip)]
    UpstreamFilterTest,
    /// The tree's BPF selftest runner, with the series' tests
    #[value(name = "test_progs")]
    TestProgs,
}

impl Tool {
    fn name(self) -> &'static str {
        match self {
            Tool::Busybox => "busybox",
            Tool::Perf => "perf",
            Tool::UpstreamPerf => "perf-upstream",
            Tool::UpstreamFilterTest => "record_bpf_filter.sh",
            Tool::TestProgs => "test_progs",
        }
    }

    /// Whether `--tools-from` decides what it is built from.
    pub(crate) fn is_from_a_tree(self) -> bool {
        matches!(self, Tool::Perf | Tool::TestProgs)
    }

    pub fn needed_by(test: &Test) -> &'static [Tool] {
        let row = TOOLS_BY_MODULE.iter().find(|(module, _)| test.is_in(module));
        row.map_or(&[], |(_, tools)| tools)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum ToolsFrom {
    /// The base's source with perfsieve's series
    Default,
    /// The source and patches under test
    Tree,
}

impl fmt::Display for ToolsFrom {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == ToolsFrom::Tree { "tree" } else { "default" })
    }
}

/// Knows where tools come from.
pub struct Toolbox<'a> {
    host: &'a Host,
    /// Whose tools are built if there is no tree.
    base: &'static Base,
    arch: &'static Arch,
    tree: Option<(&'a Source, &'a Series)>,
}

impl<'a> Toolbox<'a> {
    /// Builds tools from the default source and series, whichever kernel boots.
    pub fn new(host: &'a Host) -> Self {
        Toolbox { host, base: Base::DEFAULT, arch: Arch::default_guest(), tree: None }
    }

    pub fn from_tree(host: &'a Host, source: &'a Source, series: &'a Series) -> Self {
        Toolbox { tree: Some((source, series)), ..Toolbox::new(host) }
    }

    pub(crate) fn of(host: &'a Host, origin: ToolsFrom, subject: &'a Subject) -> Self {
        let blueprint = subject.blueprint().filter(|_| origin == ToolsFrom::Tree);
        Toolbox {
            host,
            base: subject.base(),
            arch: subject.arch(),
            tree: blueprint.map(|it| (&it.source, &it.series)),
        }
    }

    /// Adds the suite and whatever `tests` need.
    pub(crate) fn equip(
        &self,
        binaries: &Binaries,
        tests: &[Test],
        image: &mut Image,
    ) -> Result<()> {
        image.add_suite(binaries)?;
        self.install(tests.iter().flat_map(Tool::needed_by).copied(), image)?;
        Ok(())
    }

    pub fn install(&self, tools: impl IntoIterator<Item = Tool>, image: &mut Image) -> Result<()> {
        for tool in BTreeSet::from_iter(tools) {
            let path = self.provide(tool);
            image.add_program(
                &path.with_context(|| format!("the guest needs {}", tool.name()))?,
                tool.name(),
            )?;
            if tool == Tool::Busybox {
                image.add_link(Path::new("/usr/bin/env"), Path::new("/bin/busybox"))?;
            }
        }
        Ok(())
    }

    /// Builds or finds one tool.
    pub fn provide(&self, tool: Tool) -> Result<PathBuf> {
        match tool {
            Tool::Busybox => busybox(&Platform::open(self.host, self.arch)?),
            Tool::Perf => self.build_in_tree(userspace::perf_for),
            Tool::UpstreamPerf => userspace::upstream_perf_for(self.host, self.arch),
            Tool::UpstreamFilterTest => userspace::upstream_filter_test(self.host),
            Tool::TestProgs => self.build_in_tree(userspace::test_progs_for),
        }
    }

    fn build_in_tree(
        &self,
        build: fn(&Host, &'static Arch, &Source, &Series) -> Result<PathBuf>,
    ) -> Result<PathBuf> {
        if let Some((source, series)) = self.tree {
            return build(self.host, self.arch, source, series);
        }
        let ours = Blueprint::ours(self.host, self.base, self.arch)?;
        build(self.host, self.arch, &ours.source, &ours.series)
    }
}

pub(super) fn busybox(platform: &Platform) -> Result<PathBuf> {
    let found = platform.which("busybox");
    found.context("it is not installed; the `doctor` command names what is missing")
}
