//! How long each test took to pass, and whether its last run failed. This only ever orders tests.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::host::Arch;
use crate::host::cache::Cache;
use crate::host::files;
use crate::suite::selection::Test;
use crate::verdict::{KernelRun, Outcome, TestResult, Verdict};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct History(BTreeMap<String, LastRun>);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct LastRun {
    seconds: f64,
    failed: bool,
}

impl History {
    /// Empty if there is none, or it is damaged.
    pub fn load(cache: &Cache, arch: &Arch) -> History {
        let text = files::read_or_empty(&path(cache, arch)).unwrap_or_default();
        serde_json::from_str(&text).unwrap_or_default()
    }

    /// Adds what `run` says of `tests`, and not of their nested results.
    pub fn record<'a>(
        cache: &Cache,
        arch: &Arch,
        tests: impl Iterator<Item = &'a Test>,
        run: &KernelRun,
    ) -> Result<()> {
        let _only_writer = cache.lock("history")?;
        let mut history = History::load(cache, arch);
        history.add(tests, &run.tests);
        files::replace(&path(cache, arch), serde_json::to_vec(&history)?)
    }

    fn add<'a>(&mut self, tests: impl Iterator<Item = &'a Test>, results: &[TestResult]) {
        let mut latest: BTreeMap<&str, Option<LastRun>> =
            tests.map(|test| (test.name.as_str(), None)).collect();
        for result in results.iter().filter(|it| it.outcome != Outcome::NoResult) {
            if let Some(last) = latest.get_mut(result.name.as_str()) {
                let failed = result.outcome.verdict() == Verdict::Fail;
                let failed = failed || last.is_some_and(|round| round.failed);
                // A failure comes at once or after a deadline, and says little of the next run.
                let earlier = last.as_ref().or(self.0.get(&result.name));
                let kept = earlier.filter(|_| result.outcome != Outcome::Pass);
                let seconds = kept.map_or(result.seconds, |it| it.seconds);
                *last = Some(LastRun { seconds, failed });
            }
        }
        self.0.extend(latest.into_iter().filter_map(|(name, it)| Some((name.to_owned(), it?))));
    }

    pub fn has_failed(&self, test: &Test) -> bool {
        self.0.get(&test.name).is_some_and(|last| last.failed)
    }

    /// Which of `guests` is to run each of `tests`. The longest goes first, to the guest with the
    /// least to do. A test that has never run counts as an average one.
    pub fn spread(&self, tests: &[&Test], guests: usize) -> Vec<usize> {
        let known = Vec::from_iter(tests.iter().map(|it| Some(self.0.get(&it.name)?.seconds)));
        let (sum, count) = known.iter().flatten().fold((0.0, 0.0), |(s, n), it| (s + it, n + 1.0));
        let average = if count > 0.0 { sum / count } else { 1.0 };
        let seconds = |index: usize| known[index].unwrap_or(average).max(f64::EPSILON);

        let mut longest_first = Vec::from_iter(0..tests.len());
        longest_first.sort_by(|&one, &other| seconds(other).total_cmp(&seconds(one)));
        let (mut loads, mut owners) = (vec![0.0_f64; guests], vec![0; tests.len()]);
        for index in longest_first {
            let idlest = (0..guests).min_by(|&one, &other| loads[one].total_cmp(&loads[other]));
            owners[index] = idlest.unwrap_or_default();
            loads[owners[index]] += seconds(index);
        }
        owners
    }
}

fn path(cache: &Cache, arch: &Arch) -> PathBuf {
    cache.root().join(format!("history-{arch}.json"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread(seconds: &[Option<f64>], guests: usize) -> Vec<usize> {
        let test = |index: usize| Test::named(index.to_string());
        let tests = Vec::from_iter((0..seconds.len()).map(test));
        let last = |(test, seconds): (&Test, &Option<f64>)| {
            Some((test.name.clone(), LastRun { seconds: (*seconds)?, failed: false }))
        };
        let history = History(tests.iter().zip(seconds).filter_map(last).collect());
        history.spread(&Vec::from_iter(&tests), guests)
    }

    #[test]
    fn the_longest_test_gets_a_guest_to_itself_wherever_it_stands() {
        assert_eq!(spread(&[1.0, 1.0, 1.0, 3.0].map(Some), 2), [1, 1, 1, 0]);
    }

    #[test]
    fn only_a_pass_replaces_the_time_of_a_test() {
        let (test, mut history) = (Test::named("a".to_owned()), History::default());
        let runs = [
            (Outcome::Fail, 9.0),
            (Outcome::Pass, 2.0),
            (Outcome::Fail, 120.0),
            (Outcome::ExpectedFailure, 50.0),
            (Outcome::Skip, 0.0),
        ];
        let remembered = runs.map(|(outcome, seconds)| {
            let result = TestResult { outcome, seconds, ..TestResult::not_run("a", 1) };
            history.add([&test].into_iter(), &[result]);
            (history.0["a"].seconds, history.has_failed(&test))
        });
        assert_eq!(
            remembered,
            [(9.0, true), (2.0, false), (2.0, true), (2.0, false), (2.0, false)]
        );
    }

    #[test]
    fn tests_that_are_unknown_or_took_no_time_are_dealt_out_in_turn() {
        assert_eq!(spread(&[None; 5], 2), [0, 1, 0, 1, 0]);
        assert_eq!(spread(&[Some(0.0); 3], 3), [0, 1, 2]);
    }
}
