//! The project's own programs for the guest: init and the harness.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::cargo::Package;
use super::libraries;
use crate::host::Host;
use crate::process;
use crate::target::Arch;
use crate::userspace::Platform;
use crate::verdict::selection::{Test, parse_listing};

const INIT: &str = "init";

const AGENT: Package = Package {
    name: "perfsieve-agent",
    title: "the guest's init",
    kind: "agent",
    sources: &["agent"],
    variables: &[],
};

const HARNESS: Package = Package {
    name: "perfsieve-harness",
    title: "the guest's programs",
    kind: "guest",
    sources: &["bpf-progs", "harness"],
    variables: &["CLANG"],
};

pub(crate) fn harness_sources(host: &Host) -> Vec<PathBuf> {
    HARNESS.sources.iter().map(|name| host.assets.root().join(name)).collect()
}

/// A libtest binary of the harness.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Suite {
    #[default]
    Main,
    /// Tests that misbehave on purpose, for testing the runner
    Faults,
}

impl Suite {
    fn target(self) -> &'static str {
        match self {
            Suite::Main => "suite",
            Suite::Faults => "faults",
        }
    }
}

/// A program in the cache.
#[derive(Debug, Clone)]
pub(super) struct Program {
    pub path: PathBuf,
    pub libraries: Vec<PathBuf>,
}

impl Program {
    /// It takes only Rust and a linker to build.
    pub fn init(host: &Host, platform: &Platform) -> Result<Program> {
        let folder = AGENT.build(host, platform, &["--bins"], |_| Ok(()))?;
        Program::at(host, platform, folder.join(INIT))
    }

    fn at(host: &Host, platform: &Platform, path: PathBuf) -> Result<Program> {
        Ok(Program { libraries: libraries::of_stored(host, platform, &path)?, path })
    }
}

#[derive(Debug, Clone)]
pub struct Binaries {
    folder: PathBuf,
    pub(super) platform: Platform,
    pub(super) init: Program,
    pub(super) suite: Program,
}

impl Binaries {
    /// Starts cargo only if the cache has nothing for these sources.
    pub fn build(host: &Host, suite: Suite) -> Result<Binaries> {
        Binaries::build_for(host, Arch::default_guest(), suite)
    }

    pub(crate) fn build_for(host: &Host, arch: &'static Arch, suite: Suite) -> Result<Binaries> {
        let platform = Platform::open(host, arch)?;
        let targets = ["--bins", "--test", suite.target()];
        let folder =
            HARNESS.build(host, &platform, &targets, |it| list_tests(&platform, suite, it))?;
        let suite = Program::at(host, &platform, folder.join(suite.target()))?;
        Ok(Binaries { folder, init: Program::init(host, &platform)?, platform, suite })
    }

    /// One of the guest's programs, such as `init` or `bench`.
    pub fn program(&self, name: &str) -> PathBuf {
        if name == INIT { self.init.path.clone() } else { self.folder.join(name) }
    }

    pub fn suite(&self) -> PathBuf {
        self.suite.path.clone()
    }

    pub fn tests(&self) -> Result<Vec<Test>> {
        let read = |name| fs::read_to_string(self.folder.join(name)).context("cannot list tests");
        Ok(parse_listing(&read("all.list")?, &read("ignored.list")?))
    }
}

/// Listing runs no test, so it is safe on the host.
fn list_tests(platform: &Platform, suite: Suite, entry: &Path) -> Result<()> {
    for (file, flags) in [("all.list", None), ("ignored.list", Some("--ignored"))] {
        let mut list = platform.command(&entry.join(suite.target()));
        let listing = process::stdout(list.args(["--list", "--format", "terse"]).args(flags))?;
        fs::write(entry.join(file), listing).context("cannot store the list of tests")?;
    }
    Ok(())
}
