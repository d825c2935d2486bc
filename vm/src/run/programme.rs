//! Which suites and tests a command runs, and what that asks of the kernel and the guest.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::history::History;
use super::suite::Leg;
use crate::error::{OrUsage, usage};
use crate::guest::{Image, Setup};
use crate::host::Host;
use crate::kernel::{Blueprint, Subject};
use crate::suite::{Spec, Style, Suite, Workshop};
use crate::target::Arch;
use crate::verdict::selection::{Shard, Test, select};

#[derive(Debug, Clone)]
pub(crate) struct Programme {
    pub specs: Vec<Spec>,
    pub filters: Vec<String>,
    pub setup: Setup,
}

/// A suite that has been built, and those of its tests that are to run.
pub(crate) struct Selection<'a> {
    spec: &'a Spec,
    pub suite: Box<dyn Suite + 'a>,
    pub tests: Vec<Test>,
}

impl Programme {
    /// Refuses a wrong call before anything is built, and adds to the kernel what the run needs.
    pub fn fit(
        &self,
        host: &Host,
        subject: &mut Subject,
        tree: &dyn Fn(&Subject) -> Result<Blueprint>,
    ) -> Result<()> {
        self.setup.check()?;
        for spec in &self.specs {
            spec.check(host, &|| tree(subject))?;
            subject.require(self.setup_for(spec)?.kernel_needs(host)?);
            let needs = subject.blueprint().map(|blueprint| spec.kernel_needs(host, blueprint));
            subject.require(needs.transpose()?.unwrap_or_default());
        }
        Ok(())
    }

    /// Builds the suites. Each must have tests, and each filter must match one.
    pub fn select<'a>(&'a self, workshop: &Workshop<'a>) -> Result<Vec<Selection<'a>>> {
        let suites = self.build(workshop)?;
        if let Some(empty) = suites.iter().find(|it| it.suite.tests().is_empty()) {
            return Err(usage(format!("the suite {} has no test", empty.spec.to_arg().display())));
        }
        let filters = Vec::from_iter(self.filters.iter().map(|it| widened(it, &suites)));
        let chosen = select(&all_tests(&suites), &filters).or_usage("cannot select tests")?;
        Ok(narrowed(suites, chosen))
    }

    /// Like [`select`](Self::select), for a tree that may not have all the tests yet.
    pub fn select_existing<'a>(&'a self, workshop: &Workshop<'a>) -> Result<Vec<Selection<'a>>> {
        let suites = self.build(workshop)?;
        let all = all_tests(&suites);
        let matches = |filters: &[String]| select(&all, filters).unwrap_or_default();
        let chosen = match &self.filters[..] {
            [] => matches(&[]),
            filters => filters.iter().flat_map(|it| matches(&[widened(it, &suites)])).collect(),
        };
        Ok(narrowed(suites, chosen))
    }

    /// The guest for each selection. Each suite gets guests of its own, with the root that it needs.
    pub fn legs<'a>(
        &self,
        host: &Host,
        arch: &'static Arch,
        selections: &'a [Selection<'_>],
    ) -> Result<Vec<Leg<'a>>> {
        let leg = |Selection { spec, suite, tests }: &'a Selection<'_>| {
            let mut image = Image::bare(host, arch)?;
            suite.equip(tests, &mut image)?;
            self.setup_for(spec)?.apply(&mut image)?;
            Ok(Leg { style: suite.style(), image, tests })
        };
        selections.iter().filter(|it| !it.tests.is_empty()).map(leg).collect()
    }

    /// The files and folders outside the kernel's tree that the tests are made from.
    pub fn sources(&self, host: &Host) -> Vec<PathBuf> {
        let of_suites = self.specs.iter().flat_map(|spec| spec.sources(host));
        of_suites.chain(self.setup.copies.iter().map(|copy| copy.host.clone())).collect()
    }

    fn build<'a>(&'a self, workshop: &Workshop<'a>) -> Result<Vec<Selection<'a>>> {
        let build = |spec: &'a Spec| {
            Ok(Selection { spec, suite: spec.build(workshop)?, tests: Vec::new() })
        };
        self.specs.iter().map(build).collect()
    }

    fn setup_for(&self, spec: &Spec) -> Result<Setup> {
        let starts_in_current_folder = matches!(spec, Spec::Program { .. });
        let mut setup = Setup { starts_in_current_folder, ..self.setup.clone() };
        if spec.is_from_a_tree() {
            setup.require_host_root(&format!("--suite {}", spec.to_arg().display()))?;
        }
        Ok(setup)
    }
}

/// Keeps one shard of the selected tests. Those that one boot runs together stay together.
pub(crate) fn keep_shard(selections: &mut [Selection<'_>], shard: Shard) {
    let mut index = 0;
    for Selection { suite, tests, .. } in selections {
        let queue = Vec::from_iter(tests.iter());
        let (mut rest, mut kept) = (&queue[..], Vec::new());
        while !rest.is_empty() {
            let count = match suite.style() {
                Style::Processes(_) => 1,
                Style::Boots(boots) => boots.arguments(rest).1,
            };
            let (batch, later) = rest.split_at(count);
            if shard.holds(index) {
                kept.extend(batch.iter().copied().cloned());
            }
            (rest, index) = (later, index + 1);
        }
        *tests = kept;
    }
}

/// Keeps the order otherwise. The tests that one boot runs together have the kernel's order.
pub(crate) fn put_failed_first(selections: &mut [Selection<'_>], history: &History) {
    for Selection { suite, tests, .. } in selections.iter_mut() {
        if matches!(suite.style(), Style::Processes(_)) {
            tests.sort_by_key(|test| !history.has_failed(test));
        }
    }
    selections.sort_by_key(|it| !it.tests.iter().any(|test| history.has_failed(test)));
}

pub(crate) fn all_tests(selections: &[Selection<'_>]) -> Vec<Test> {
    selections.iter().flat_map(|it| it.suite.tests()).cloned().collect()
}

/// A nested result cannot run alone, so its name stands for the test that it is part of.
fn widened(filter: &str, suites: &[Selection<'_>]) -> String {
    let nesting = suites.iter().filter(|it| !matches!(it.spec, Spec::Own(_)));
    let holds = |test: &&Test| {
        filter
            .strip_prefix(&test.name)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
    };
    let holder =
        nesting.flat_map(|it| it.suite.tests()).filter(holds).max_by_key(|it| it.name.len());
    holder.map_or(filter, |test| &test.name).to_owned()
}

/// A test that two suites have runs once.
fn narrowed(mut suites: Vec<Selection<'_>>, chosen: Vec<Test>) -> Vec<Selection<'_>> {
    let mut names: HashSet<_> = chosen.into_iter().map(|test| test.name).collect();
    for Selection { suite, tests, .. } in &mut suites {
        tests.extend(suite.tests().iter().filter(|test| names.remove(&test.name)).cloned());
    }
    suites
}
