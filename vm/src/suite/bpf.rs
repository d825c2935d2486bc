//! The BPF selftests' `test_progs`.

use std::path::PathBuf;

use anyhow::Result;
use glob::Pattern;
use perfsieve_protocol::Status;

use super::deny_list::DenyList;
use super::kselftest::{fragments, timeout};
use super::{Execution, Processes, Reader, Suite, Timeout, in_folder, near};
use crate::build::kernel::{Config, KernelSpec};
use crate::build::userspace::test_progs::{self, Catalogue, FOLDER};
use crate::guest::Image;
use crate::host::Host;
use crate::host::digest::Digest;
use crate::host::error::usage;
use crate::host::progress::note_once;
use crate::suite::selection::Test;
use crate::verdict::judge::{Claim, ParsedOutput, Subtest, level_name};

const PREFIX: &str = "bpf::";
const MAX_SUBTESTS: usize = 100_000;

pub(super) struct TestProgs {
    /// The program and the files that it loads.
    folder: PathBuf,
    tests: Vec<Test>,
    denied: DenyList,
    timeout: Timeout,
}

impl TestProgs {
    pub fn check(host: &Host, tree: &KernelSpec, filter: &[String]) -> Result<()> {
        let catalogue = Catalogue::of(host, tree)?;
        match filter.iter().find(|item| !catalogue.names().any(|name| matches(item, name))) {
            Some(item) => {
                let near = near::names(item, catalogue.names().map(String::from));
                Err(usage(format!(
                    "no test of test_progs matches `{item}`; the nearest are {near}"
                )))
            }
            None => Ok(()),
        }
    }

    pub fn kernel_needs(host: &Host, tree: &KernelSpec) -> Result<Config> {
        let patched = tree.patched(host)?;
        let own = fragments(FOLDER, tree.settings.arch, |file| patched.text(file))?;
        let wishes =
            Config::shipped(host, &["kselftest", "test-progs"])?.meeting(own).into_wishes();
        Ok(wishes.merged(Config::shipped(host, &["suite"])?))
    }

    /// Only the tests that `filter` chooses are compiled, since all of them take very long.
    pub fn build(host: &Host, tree: &KernelSpec, filter: &[String]) -> Result<TestProgs> {
        let catalogue = Catalogue::of(host, tree)?;
        let is_chosen =
            |name: &&str| filter.is_empty() || filter.iter().any(|it| matches(it, name));
        let (patched, mut denied) = (tree.patched(host)?, DenyList::default());
        for ending in [String::new(), format!(".{}", tree.settings.arch.processor())] {
            let file = format!("{FOLDER}/DENYLIST{ending}");
            denied.add(&file, &patched.text(&file)?);
        }
        let may_run = |name: &&str| !denied.denies(name) || filter.iter().any(|it| it == name);
        let (names, left_out): (Vec<_>, Vec<_>) =
            catalogue.names().filter(is_chosen).partition(may_run);
        if !left_out.is_empty() {
            note_once(&format!(
                "The tree's DENYLIST leaves out {}; give a test's whole name to run it anyway",
                left_out.join(", ")
            ));
        }
        let settings = format!("{FOLDER}/settings");
        let timeout = timeout(&settings, &patched.text(&settings)?)?;
        let folder = match names.is_empty() {
            true => PathBuf::new(),
            false => test_progs::install(host, tree, &catalogue, &names)?,
        };
        let tests = names.iter().map(|name| Test::named(format!("{PREFIX}{name}"))).collect();
        Ok(TestProgs { folder, tests, denied, timeout })
    }
}

/// A part of the name, as for `test_progs -t`, or a glob.
fn matches(item: &str, name: &str) -> bool {
    name.contains(item) || Pattern::new(item).is_ok_and(|glob| glob.matches(name))
}

fn own_name(test: &Test) -> &str {
    &test.name[PREFIX.len()..]
}

impl Suite for TestProgs {
    fn tests(&self) -> &[Test] {
        &self.tests
    }

    fn equip(&self, _: &[Test], image: &mut Image) -> Result<()> {
        image.show(&self.folder);
        Ok(())
    }

    fn fingerprint(&self, _: &Test) -> Result<Digest> {
        Ok(Digest::of(self.folder.as_os_str().as_encoded_bytes()))
    }

    fn execution(&self) -> Execution<'_> {
        Execution::Processes(self)
    }
}

impl Processes for TestProgs {
    fn argv(&self, test: &Test) -> Vec<String> {
        let mut argv = vec!["./test_progs", "--allow", own_name(test)];
        let denied = self.denied.subtests_of(own_name(test));
        argv.extend(denied.iter().flat_map(|subtests| ["--deny", subtests]));
        in_folder(&self.folder, &argv)
    }

    fn timeout(&self, _: &Test) -> Timeout {
        self.timeout
    }

    fn reader(&self, test: &Test) -> Box<dyn Reader> {
        Box::new(Report { name: own_name(test).to_owned(), ..Report::default() })
    }
}

#[derive(Default)]
struct Report {
    name: String,
    claim: Option<Claim>,
    parts: Vec<Subtest>,
    /// The first failed check since the last result.
    failure: Option<String>,
    /// After its results, the program repeats those that failed.
    is_repeating: bool,
}

impl Reader for Report {
    fn line(&mut self, line: &str) -> Result<(), String> {
        self.is_repeating |= line.starts_with("All error logs:");
        let Some((subtest, outcome)) = self.result_in(line).filter(|_| !self.is_repeating) else {
            if self.failure.is_none() && line.contains(":FAIL:") {
                self.failure = Some(level_name(line));
            }
            return Ok(());
        };
        let claim = match outcome.split(' ').next() {
            Some("OK") => Claim::Pass,
            Some("SKIP") => Claim::Skip(String::new()),
            _ => Claim::Fail(self.failure.take().unwrap_or_else(|| "test_progs says FAIL".into())),
        };
        match subtest {
            Some(name) => {
                self.parts.push(Subtest { name: level_name(name), claim, output: String::new() })
            }
            None => self.claim = Some(claim),
        }
        match self.parts.len() > MAX_SUBTESTS {
            true => Err(format!("it gave more than {MAX_SUBTESTS} results")),
            false => Ok(()),
        }
    }

    fn finish(self: Box<Self>, status: Option<Status>) -> ParsedOutput {
        let has_failed_part = self.parts.iter().any(|part| matches!(part.claim, Claim::Fail(_)));
        let claim = match (self.claim, status) {
            (_, Some(status @ Status::Signal(_))) => Claim::Fail(status.to_string()),
            (None, _) => Claim::Fail("test_progs gave no result for it".to_owned()),
            _ if has_failed_part => Claim::PartsFailed,
            (Some(Claim::Pass), Some(status @ Status::Code(1..))) => {
                Claim::Fail(status.to_string())
            }
            (Some(claim), _) => claim,
        };
        ParsedOutput { claim, parts: self.parts }
    }
}

impl Report {
    /// `#7 NAME:OK`, `#7 NAME:OK (SKIP: 1/3)` or `#7/2 NAME/SUBTEST:FAIL`.
    fn result_in<'a>(&self, line: &'a str) -> Option<(Option<&'a str>, &'a str)> {
        let (_, rest) = line.strip_prefix('#')?.split_once(' ')?;
        let rest = rest.trim_start().strip_prefix(&self.name)?;
        let (subtest, outcome) = match rest.strip_prefix('/') {
            Some(rest) => rest.rsplit_once(':').map(|(name, outcome)| (Some(name), outcome))?,
            None => (None, rest.strip_prefix(':')?),
        };
        ["OK", "SKIP", "FAIL"]
            .iter()
            .any(|it| outcome.starts_with(it))
            .then_some((subtest, outcome))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::read;

    fn parsed(output: &str, code: i32) -> ParsedOutput {
        read(Box::new(Report { name: "t".into(), ..Report::default() }), output, code)
    }

    #[test]
    fn subtests_are_counted_once() {
        let failure = "f:FAIL:size actual 1\n#1/2     t/a: b:FAIL\n#1       t:FAIL\n";
        let ParsedOutput { claim, parts } =
            parsed(&format!("#1/1     t/one:OK\n{failure}\nAll error logs:\n{failure}"), 1);
        assert_eq!(claim, Claim::PartsFailed);
        assert_eq!(
            Vec::from_iter(parts.into_iter().map(|part| (part.name, part.claim))),
            [
                ("one".into(), Claim::Pass),
                ("a: b".into(), Claim::Fail("f:FAIL:size actual 1".into()))
            ]
        );
    }

    #[test]
    fn only_the_tests_own_result_passes_it() {
        assert_eq!(parsed("#1 t:OK (SKIP: 1/2)\n", 0).claim, Claim::Pass);
        assert_eq!(parsed("#1 t:SKIP\n", 0).claim, Claim::Skip(String::new()));
        assert!(matches!(parsed("#1 t2:OK\nSummary: 1/0 PASSED\n", 0).claim, Claim::Fail(_)));
    }
}
