//! Chooses tests by filter and shard.

use std::str::FromStr;

use anyhow::{Error, Result, anyhow, ensure};
use glob::Pattern;
use perfsieve_protocol::needs::Need;

use crate::guest::Tool;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Test {
    pub name: String,
    /// It needs a long build, so it runs only if a filter asks for it.
    pub is_extra: bool,
    pub needs: Vec<Need>,
}

impl Test {
    pub fn named(name: String) -> Test {
        Test { name, is_extra: false, needs: Vec::new() }
    }

    pub fn tools(&self) -> impl Iterator<Item = Tool> {
        self.needs.iter().copied().filter_map(Tool::meeting)
    }
}

/// Every filter must match, or a misspelt one would quietly test less. A filter that is a test's
/// whole name selects that test alone, so that `case_1` can be run without `case_10`.
pub fn select(tests: &[Test], filters: &[String]) -> Result<Vec<Test>> {
    let mut chosen: Vec<bool> =
        tests.iter().map(|test| filters.is_empty() && !test.is_extra).collect();
    for filter in filters {
        let is_whole_name = tests.iter().any(|test| test.name == *filter);
        let glob = Pattern::new(filter).ok();
        let matches = |name: &str| match is_whole_name {
            true => name == filter,
            false => name.contains(filter) || glob.as_ref().is_some_and(|glob| glob.matches(name)),
        };
        ensure!(
            tests.iter().any(|test| matches(&test.name)),
            "no test matches `{filter}`; `vm-test --list` prints the names"
        );
        for (test, chosen) in tests.iter().zip(&mut chosen) {
            *chosen |= matches(&test.name);
        }
    }
    ensure!(chosen.contains(&true), "the suite has no tests");
    Ok(tests
        .iter()
        .zip(chosen)
        .filter(|(_, chosen)| *chosen)
        .map(|(test, _)| test.clone())
        .collect())
}

/// The `index`th of `count` parts, counting from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Whether it gets what is at `position` of a list, counting from 0. Dealing tests out in
    /// turn spreads each module's slow ones.
    pub fn holds(self, position: usize) -> bool {
        position % self.count == self.index - 1
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Shard> {
        let parse = || {
            let (index, count) = text.split_once('/')?;
            let (index, count) = (index.parse().ok()?, count.parse().ok()?);
            (1..=count).contains(&index).then_some(Shard { index, count })
        };
        parse().ok_or_else(|| anyhow!("expected I/N with I from 1 to N, such as 1/4"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn suite() -> Vec<Test> {
        let test = |name: &str| Test { is_extra: name == "slow::one", ..Test::named(name.into()) };
        ["a::case_1", "a::case_10", "b::one", "slow::one"].map(test).into()
    }

    fn names(tests: Vec<Test>) -> String {
        Vec::from_iter(tests.into_iter().map(|test| test.name)).join(" ")
    }

    #[test]
    fn filters_select_by_part_glob_or_whole_name() {
        for (filters, expected) in [
            ("", "a::case_1 a::case_10 b::one"),
            ("one", "b::one slow::one"),
            ("case_1", "a::case_1 a::case_10"),
            ("a::case_1", "a::case_1"),
            ("b::* a*0 b::", "a::case_10 b::one"),
        ] {
            let filters = Vec::from_iter(filters.split_whitespace().map(String::from));
            assert_eq!(names(select(&suite(), &filters).unwrap()), expected);
        }
    }

    #[test]
    fn a_filter_that_matches_nothing_is_named_even_beside_one_that_does() {
        let error = select(&suite(), &["one".into(), "[typo".into()]).unwrap_err();
        assert!(error.to_string().contains("`[typo`"));
    }

    #[test]
    fn shards_partition_the_tests() {
        let shard = |text: &str| {
            let shard = text.parse::<Shard>().unwrap();
            let held = suite().into_iter().enumerate().filter(|(at, _)| shard.holds(*at));
            names(held.map(|(_, test)| test).collect())
        };
        assert_eq!(
            ["1/3", "2/3", "3/3", "5/5"].map(shard),
            ["a::case_1 slow::one", "a::case_10", "b::one", ""]
        );
        for bad in ["0/2", "3/2", "1/0", "1", "-1/2", "a/b"] {
            assert!(bad.parse::<Shard>().is_err(), "{bad}");
        }
    }
}
