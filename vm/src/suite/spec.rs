//! `--suite SPEC`.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::Result;

use super::bpf::TestProgs;
use super::kselftest::Kselftest;
use super::kunit::Kunit;
use super::libtest::Libtest;
use super::perf_test::PerfTest;
use super::program::Program;
use super::{Suite, near};
use crate::digest::{Digest, Key};
use crate::error::usage;
use crate::guest::{self, Binaries, Toolbox};
use crate::host::Host;
use crate::kernel::{Blueprint, Config, Subject};
use crate::machine::Hardware;
use crate::target::Arch;

const KINDS: [&str; 5] = ["kselftest", "kunit", "perf-test", "bpf", "main"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Spec {
    Own(guest::Suite),
    Kselftest { collections: Vec<String> },
    Kunit { glob: Option<String>, kunitconfig: Vec<PathBuf> },
    PerfTest { filter: Vec<String> },
    Bpf { filter: Vec<String> },
    Program { path: PathBuf, test: String },
}

/// What suites are built with.
pub(crate) struct Workshop<'a> {
    pub host: &'a Host,
    pub subject: &'a Subject,
    pub hardware: &'a Hardware,
    /// For the tools of our own suite.
    pub toolbox: &'a Toolbox<'a>,
    /// For the suites that a tree carries.
    pub tree: &'a dyn Fn() -> Result<Blueprint>,
}

impl Spec {
    /// No argument at all means perfsieve's own suite.
    pub fn parse_all(arguments: &[OsString], kunitconfig: &[PathBuf]) -> Result<Vec<Spec>> {
        if arguments.is_empty() {
            return Ok(vec![Spec::Own(guest::Suite::Main)]);
        }
        let parse = |argument: &OsString| Spec::parse(argument, kunitconfig);
        let mut specs = arguments.iter().map(parse).collect::<Result<Vec<_>>>()?;
        let parsed = specs.clone();
        for spec in &mut specs {
            let Spec::Program { path, test } = spec else { continue };
            let is_namesake = |other: &Spec| matches!(other, Spec::Program { path: theirs, test: name } if name == test && theirs != path);
            if parsed.iter().any(is_namesake) {
                *test = path.display().to_string();
            }
        }
        Ok(specs)
    }

    fn parse(argument: &OsStr, kunitconfig: &[PathBuf]) -> Result<Spec> {
        let text =
            argument.to_str().ok_or_else(|| usage("a suite's name or path must be UTF-8"))?;
        let (kind, detail) = text.split_once(':').unwrap_or((text, ""));
        let items = detail.split(',').map(str::trim).filter(|item| !item.is_empty());
        let items = Vec::from_iter(items.map(str::to_owned));
        Ok(match (kind, detail) {
            ("main", "") => Spec::Own(guest::Suite::Main),
            ("faults", "") => Spec::Own(guest::Suite::Faults),
            ("kselftest", _) if items.is_empty() => {
                return Err(usage("name the collections, as in kselftest:size,timers"));
            }
            ("kselftest", _) => Spec::Kselftest { collections: Kselftest::normalised(items) },
            ("kunit", glob) => {
                let glob = Some(glob.to_owned()).filter(|glob| !glob.is_empty());
                Spec::Kunit { glob, kunitconfig: kunitconfig.to_vec() }
            }
            ("perf-test", _) => Spec::PerfTest { filter: items },
            ("bpf", _) => Spec::Bpf { filter: items },
            _ if text.contains('/') => Spec::Program {
                path: text.into(),
                test: text.rsplit('/').next().unwrap_or(text).to_owned(),
            },
            _ => {
                let near = near::names(kind, KINDS.map(String::from));
                return Err(usage(format!(
                    "there is no suite `{kind}`; the nearest are {near}\n  \
                     A program's path must have a slash, as in ./{text}"
                )));
            }
        })
    }

    /// As `--suite` takes it.
    pub fn to_arg(&self) -> OsString {
        let with = |kind: &str, items: &[String]| match items {
            [] => kind.into(),
            _ => format!("{kind}:{}", items.join(",")).into(),
        };
        match self {
            Spec::Own(guest::Suite::Main) => "main".into(),
            Spec::Own(guest::Suite::Faults) => "faults".into(),
            Spec::Kselftest { collections } => with("kselftest", collections),
            Spec::Kunit { glob, .. } => with("kunit", glob.as_slice()),
            Spec::PerfTest { filter } => with("perf-test", filter),
            Spec::Bpf { filter } => with("bpf", filter),
            Spec::Program { path, .. } => path.into(),
        }
    }

    /// Stands for all that the suite is made from, apart from a kernel tree.
    pub fn outside_the_tree(&self, host: &Host, arch: &'static Arch) -> Result<Digest> {
        let program = match self {
            Spec::Own(suite) => Some(Binaries::build_for(host, arch, *suite)?.suite()),
            Spec::Program { path, .. } => Some(path.clone()),
            _ => None,
        };
        let content = program.map(|path| Digest::of_file(&path)).transpose()?;
        Ok(Key::new().with(format!("{self:?}")).with_all(content).finish())
    }

    /// The files and folders that it is made from, apart from a kernel tree.
    pub fn sources(&self, host: &Host) -> Vec<PathBuf> {
        match self {
            Spec::Own(_) => guest::harness_sources(host),
            Spec::Program { path, .. } => vec![path.clone()],
            Spec::Kunit { kunitconfig, .. } => {
                kunitconfig.iter().filter(|it| it.exists()).cloned().collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether it is built from a kernel tree, and so is run from the cache, in the host's root.
    pub fn is_from_a_tree(&self) -> bool {
        matches!(self, Spec::Kselftest { .. } | Spec::PerfTest { .. } | Spec::Bpf { .. })
    }

    /// The options that a kernel from `tree` needs. It builds nothing, so a wrong call fails at once.
    pub fn kernel_needs(&self, host: &Host, tree: &Blueprint) -> Result<Config> {
        match self {
            Spec::Own(_) | Spec::PerfTest { .. } => Config::shipped(host, &["suite"]),
            Spec::Kselftest { collections } => Kselftest::kernel_needs(host, tree, collections),
            Spec::Kunit { kunitconfig, .. } => Kunit::kernel_needs(host, tree, kunitconfig),
            Spec::Bpf { .. } => TestProgs::kernel_needs(host, tree),
            Spec::Program { .. } => Ok(Config::default()),
        }
    }

    /// A suite may come out with no tests, as on a prefix of a series that is yet to add them.
    pub fn build<'a>(&self, workshop: &Workshop<'a>) -> Result<Box<dyn Suite + 'a>> {
        let &Workshop { host, hardware, toolbox, tree, .. } = workshop;
        Ok(match self {
            Spec::Own(suite) => {
                Box::new(Libtest::new(Binaries::build_for(host, hardware.arch, *suite)?, toolbox)?)
            }
            Spec::Kselftest { collections } => {
                Box::new(Kselftest::build(host, &tree()?, collections)?)
            }
            Spec::Kunit { glob, .. } => Box::new(Kunit::list(workshop, glob.as_deref())?),
            Spec::PerfTest { filter } => Box::new(PerfTest::build(host, &tree()?, filter)?),
            Spec::Bpf { filter } => Box::new(TestProgs::build(host, &tree()?, filter)?),
            Spec::Program { path, test } => Box::new(Program::at(path, test)?),
        })
    }

    /// Refuses what names no tests in `tree`, as far as that shows without a build.
    pub fn check(&self, host: &Host, tree: &dyn Fn() -> Result<Blueprint>) -> Result<()> {
        match self {
            Spec::Kselftest { collections } => Kselftest::check(host, &tree()?, collections),
            Spec::Bpf { filter } => TestProgs::check(host, &tree()?, filter),
            Spec::Program { path, test } => Program::at(path, test).map(drop),
            Spec::Own(_) | Spec::Kunit { .. } | Spec::PerfTest { .. } => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Spec> {
        Spec::parse(OsStr::new(text), &[])
    }

    #[test]
    fn a_spec_is_written_as_it_is_read() {
        for (typed, written) in [
            ("main", "main"),
            ("kunit", "kunit"),
            ("kunit:list*.a,b", "kunit:list*.a,b"),
            ("kselftest:net/forwarding/, size,size", "kselftest:net/forwarding,size"),
            ("kselftest:tools/testing/selftests/mm", "kselftest:mm"),
            ("bpf:a,b", "bpf:a,b"),
            ("./kunit:odd name", "./kunit:odd name"),
        ] {
            assert_eq!(parse(typed).unwrap().to_arg(), written);
        }
    }

    #[test]
    fn programs_with_one_file_name_are_named_by_their_paths() {
        let specs =
            Spec::parse_all(&["a/run.sh", "b/run.sh", "a/other.sh"].map(OsString::from), &[]);
        let name = |spec| if let Spec::Program { test, .. } = spec { test } else { panic!() };
        assert_eq!(
            Vec::from_iter(specs.unwrap().into_iter().map(name)),
            ["a/run.sh", "b/run.sh", "other.sh"]
        );
    }

    #[test]
    fn an_unknown_suite_gets_the_nearest_names() {
        let error = parse("kselftests:size").unwrap_err().to_string();
        assert!(error.starts_with("there is no suite `kselftests`; the nearest are kselftest, "));
    }
}
