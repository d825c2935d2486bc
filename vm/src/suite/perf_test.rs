//! `perf test`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use perfsieve_protocol::Status;
use regex::Regex;

use super::{Execution, Processes, Reader, Suite, Timeout, in_folder};
use crate::build::kernel::KernelSpec;
use crate::build::tree::sandbox_for;
use crate::build::userspace::{self, PerfVariant, Platform};
use crate::guest::Image;
use crate::host::Host;
use crate::host::digest::{Digest, Key};
use crate::host::process;
use crate::suite::selection::Test;
use crate::verdict::judge::{Claim, ParsedOutput, Subtest, level_name};

/// `  5: TITLE`, and `  5:1: TITLE` or `  5.1: TITLE` for a subtest.
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ *(\d+)(?:[.:](\d+))?: (.*)$"));
static OUTCOME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^.*?(?: subtest (\d+))?: (Ok|Skip|FAILED!)(?: \((.*)\))?$"));

pub(super) struct PerfTest {
    perf: PathBuf,
    /// Where perf finds its shell tests.
    folder: PathBuf,
    tests: Vec<Test>,
    entries: BTreeMap<String, Entry>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Entry {
    number: String,
    title: String,
    subtests: Vec<String>,
}

impl PerfTest {
    pub fn build(host: &Host, tree: &KernelSpec, filter: &[String]) -> Result<PerfTest> {
        let KernelSpec { source, series, settings, jobs } = tree;
        let perf =
            userspace::perf_variant(host, settings.arch, source, series, *jobs, PerfVariant::Lean)?;
        let folder = userspace::perf_tests(host, tree)?;
        // Listing runs no test, but it runs the patches' code.
        let platform = Platform::open(host, settings.arch)?;
        let sandbox = sandbox_for(host, series)?.reading([&perf, &folder]);
        let mut list = platform.command(&perf);
        list.args(["test", "list", "--"]).args(filter).current_dir(&folder);
        list.env("PERF_CONFIG", "/dev/null");
        let output = process::capture(&mut sandbox.reading(platform.folders()).confine(list)?)?;
        let listing =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(output.status.success(), "`perf test list` failed ({})\n{listing}", output.status);

        let mut suite = PerfTest { perf, folder, tests: Vec::new(), entries: BTreeMap::new() };
        for entry in parse_listing(&listing) {
            let mut name = format!("perf-test::{}", level_name(&entry.title));
            if suite.entries.contains_key(&name) {
                name += &format!(" ({})", entry.number);
            }
            suite.entries.insert(name.clone(), entry);
            suite.tests.push(Test::named(name));
        }
        Ok(suite)
    }
}

impl Suite for PerfTest {
    fn tests(&self) -> &[Test] {
        &self.tests
    }

    fn equip(&self, _: &[Test], image: &mut Image) -> Result<()> {
        image.show(&self.folder);
        image.add_program(&self.perf, "perf")
    }

    fn fingerprint(&self, _: &Test) -> Result<Digest> {
        let paths = [&self.perf, &self.folder].map(|path| path.as_os_str().as_encoded_bytes());
        Ok(Key::new().with_all(paths).finish())
    }

    fn execution(&self) -> Execution<'_> {
        Execution::Processes(self)
    }
}

impl Processes for PerfTest {
    fn argv(&self, test: &Test) -> Vec<String> {
        in_folder(&self.folder, &["perf", "test", "-v", &self.entries[&test.name].number])
    }

    fn timeout(&self, _: &Test) -> Timeout {
        Timeout::Long
    }

    fn reader(&self, test: &Test) -> Box<dyn Reader> {
        Box::new(Report { entry: self.entries[&test.name].clone(), ..Report::default() })
    }
}

fn parse_listing(listing: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for found in listing.lines().filter_map(|line| NUMBERED.captures(line)) {
        let (number, title) = (found[1].to_owned(), found[3].trim().to_owned());
        match entries.last_mut().filter(|_| found.get(2).is_some()) {
            Some(entry) => entry.subtests.push(title),
            None => entries.push(Entry { number, title, subtests: Vec::new() }),
        }
    }
    entries
}

/// perf exits with 0 whatever its tests say, so each listed test must be seen to end.
#[derive(Default)]
struct Report {
    entry: Entry,
    /// By the subtest's number, or under 0.
    claims: BTreeMap<usize, Claim>,
    /// With `-v`, older versions give the outcome without a number, on the line after this one.
    follows_end: bool,
}

impl Reader for Report {
    fn line(&mut self, line: &str) -> Result<(), String> {
        let follows_end = std::mem::replace(&mut self.follows_end, line == "---- end ----");
        let numbered = NUMBERED.captures(line).filter(|found| found[1] == self.entry.number);
        if let Some(outcome) = OUTCOME.captures(line).filter(|_| follows_end || numbered.is_some())
        {
            let subtest = numbered.and_then(|found| found.get(2)).or(outcome.get(1));
            let subtest = subtest.and_then(|number| number.as_str().parse().ok());
            let claim = match &outcome[2] {
                "Ok" => Claim::Pass,
                "Skip" => Claim::Skip(outcome.get(3).map_or("", |it| it.as_str()).to_owned()),
                _ => Claim::Fail("perf says FAILED!".to_owned()),
            };
            let count = self.entry.subtests.len();
            self.claims.insert(subtest.unwrap_or(0).min(count + 1), claim);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, status: Option<Status>) -> ParsedOutput {
        let whole = self.claims.remove(&0);
        let silent =
            || whole.clone().unwrap_or(Claim::Fail("perf gave no result for it".to_owned()));
        let part = |(number, title): (usize, &String)| Subtest {
            name: level_name(title),
            claim: self.claims.remove(&number).unwrap_or_else(silent),
            output: String::new(),
        };
        let parts = Vec::from_iter((1..).zip(&self.entry.subtests).map(part));
        let claim = match status {
            Some(signal @ Status::Signal(_)) => Claim::Fail(signal.to_string()),
            _ if parts.iter().any(|part| matches!(part.claim, Claim::Fail(_))) => {
                Claim::PartsFailed
            }
            Some(status) if status != Status::Code(0) => Claim::Fail(status.to_string()),
            _ if parts.is_empty() => silent(),
            _ if parts.iter().any(|part| part.claim == Claim::Pass) => Claim::Pass,
            _ => Claim::Skip("each of its parts was skipped".to_owned()),
        };
        ParsedOutput { claim, parts }
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::read;

    fn parsed(listing: &str, output: &str) -> ParsedOutput {
        let [entry] = parse_listing(listing).try_into().unwrap();
        read(Box::new(Report { entry, ..Report::default() }), output, 0)
    }

    #[test]
    fn old_and_new_versions_give_the_same_account() {
        let old = parsed(
            "  4: Read\n  4:1: By mmap\n  4:2: In user space\n",
            "  4: Read :\n  4.1: By mmap :\n--- start ---\nx: Ok\n---- end ----\nRead subtest 1: FAILED!\n\
             ---- end ----\nRead subtest 2: Skip (permissions)\n",
        );
        let new = parsed(
            "  4: Read\n  4.1: By mmap\n  4.2: In user space\n",
            "  4: Read :\nx: Ok\n  4.1: By mmap   : FAILED!\n  4.2: In user space : Skip (permissions)\n",
        );
        assert_eq!(old, new);
        assert_eq!(new.claim, Claim::PartsFailed);
        assert_eq!(
            (&*new.parts[1].name, &new.parts[1].claim),
            ("In user space", &Claim::Skip("permissions".into()))
        );
    }

    #[test]
    fn a_test_without_an_outcome_fails() {
        assert_eq!(parsed("  7: a: b\n", "  7: a: b : Ok\n").claim, Claim::Pass);
        assert!(matches!(parsed("  7: a\n", "  8: b : Ok\n").claim, Claim::Fail(_)));
    }
}
