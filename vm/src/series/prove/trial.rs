//! Finds out what the tests say about one prefix, building and running as little as it can.
//!
//! A prefix's results are cached under its patches, so a repeat builds nothing. Each test's result
//! is also cached under the kernel and the tools that it ran with, so a patch that changes neither
//! runs nothing, and one that changes only perf runs only the tests that use perf.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, bail};

use super::Inquiry;
use super::proof::{Colour, Fault, Run};
use crate::digest::{Digest, Key};
use crate::guest::{Image, Toolbox, ToolsFrom};
use crate::host::Host;
use crate::kernel::{Blueprint, Kernel, Subject};
use crate::machine::Guests;
use crate::patches::Series;
use crate::progress::note;
use crate::run::history::History;
use crate::run::programme::Selection;
use crate::run::suite::{Leg, TestRun};
use crate::series::memo::Memo;
use crate::suite::Workshop;
use crate::target::Base;
use crate::verdict::expectations::{Expectations, Expected};
use crate::verdict::{Cause, KernelRun, Outcome, TestResult};

pub struct Trial<'a> {
    host: &'a Host,
    /// The tip's, so that every prefix has the same config.
    blueprint: Blueprint,
    inquiry: &'a Inquiry,
    /// All that a test's result depends on but the tree.
    key: Key,
}

/// A test's own result and those of its parts.
type Colours = BTreeMap<String, Colour>;

impl<'a> Trial<'a> {
    pub fn prepare(host: &'a Host, inquiry: &'a Inquiry, tip: &Blueprint) -> Result<Trial<'a>> {
        let Inquiry { programme, hardware, expectations, tools, .. } = inquiry;
        hardware.check()?;
        let mut subject = Subject::Tree(Box::new(tip.clone()));
        programme.fit(host, &mut subject, &|_| Ok(tip.clone()))?;
        subject.require(hardware.kernel_needs(host)?);
        let blueprint = subject.blueprint().unwrap_or(tip).clone();

        let specs = programme.specs.iter().map(|spec| spec.outside_the_tree(host, hardware.arch));
        let mut key = Key::new().with_all(specs.collect::<Result<Vec<_>>>()?).with(format!(
            "{hardware:?} {expectations:?} {tools} {:?}",
            Image::bare(host, hardware.arch)?
        ));
        if tip.target.base != Base::DEFAULT {
            // It decides the default tools.
            key = key.with(tip.target.base.name);
        }
        if programme.setup.uses_the_users_files() {
            // They may have changed since the last run.
            key = key.with(RandomState::new().hash_one(()).to_le_bytes());
        }
        let trial = Trial { host, blueprint, inquiry, key };
        trial.in_workshop(&subject, |workshop| programme.select(workshop).map(drop))?;
        Ok(trial)
    }

    pub fn run(&self, series: &Series, previous: &Run) -> Result<Run> {
        let Blueprint { source, target, .. } = &self.blueprint;
        let key = (self.key.clone())
            .with_all(&self.inquiry.programme.filters)
            .with(source.digest())
            .with(target.config_digest(self.blueprint.version()?))
            .with(target.toolchain.digest()?)
            .with(series.digest());
        let memo = Memo::<Run>::new(self.host, "prefix", key);
        if let Some(run) = memo.get().filter(|run| stand(&run.tests, previous)) {
            return Ok(run);
        }
        let subject = Subject::Tree(Box::new(self.blueprint.with_series(series.clone())));
        let run = self.in_workshop(&subject, |workshop| {
            let build = || {
                let kernel = subject.kernel(self.host)?;
                let selections = self.inquiry.programme.select_existing(workshop)?;
                anyhow::Ok((kernel, ids(&selections)?, selections))
            };
            match build() {
                Ok((kernel, ids, selections)) => {
                    self.test(&kernel, selections, &ids, series, previous)
                }
                Err(error) => {
                    Ok(Run { fault: Some(Fault::Build(format!("{error:#}"))), ..Run::default() })
                }
            }
        })?;
        if run.fault.is_none() {
            memo.set(&run)?;
        }
        Ok(run)
    }

    fn in_workshop<T>(
        &self,
        subject: &Subject,
        work: impl FnOnce(&Workshop<'_>) -> Result<T>,
    ) -> Result<T> {
        let (host, Inquiry { hardware, tools, .. }) = (self.host, self.inquiry);
        let own = subject.blueprint().filter(|_| *tools == ToolsFrom::Tree);
        let tree = &|| {
            own.cloned().map_or_else(|| Blueprint::ours(host, subject.base(), subject.arch()), Ok)
        };
        work(&Workshop {
            host,
            subject,
            hardware,
            toolbox: &Toolbox::of(host, *tools, subject),
            tree,
        })
    }

    fn test(
        &self,
        kernel: &Kernel,
        mut selections: Vec<Selection<'_>>,
        ids: &BTreeMap<String, String>,
        series: &Series,
        previous: &Run,
    ) -> Result<Run> {
        // Modules are not in the image, but the entry is named after them too.
        let modules = kernel.modules().map(|path| path.into_os_string().into_encoded_bytes());
        let kernel_key = self.key.clone().with(Digest::of_file(&kernel.image)?).with_all(modules);
        let memo = Memo::<BTreeMap<String, Colours>>::new(self.host, "tests", kernel_key);
        let mut known = memo.get().unwrap_or_default();
        let mut run = Run::default();
        for selection in &mut selections {
            selection.tests.retain(|test| {
                let colours = known.get(&ids[&test.name]).filter(|it| stand(it, previous));
                colours.map(|colours| run.tests.extend(colours.clone())).is_none()
            });
        }
        let legs =
            self.inquiry.programme.legs(self.host, self.inquiry.hardware.arch, &selections)?;
        if legs.is_empty() {
            return Ok(run);
        }

        let booted = self.boot(kernel, &legs, series)?;
        if let Some(problem) = booted.problems.first() {
            let reason = format!("{}\n  See {}", problem.reason, booted.folder.display());
            return Ok(Run { fault: Some(Fault::Boot(reason)), ..Run::default() });
        }
        let expectations =
            self.inquiry.expectations.for_kernel(&kernel.release, self.inquiry.hardware.arch);
        let mut colours = Colours::new();
        for result @ TestResult { name, .. } in &booted.tests {
            let colour = colour(result, &expectations);
            if !previous.may_be_followed_by(name, &colour) {
                let (reason, folder) = (result.reason.as_deref(), booted.folder.display());
                note(format_args!("{name}: {}\n  See {folder}", reason.unwrap_or("failed")));
            }
            run.tests.insert(name.clone(), colour.clone());
            colours.insert(name.clone(), colour);
            // A test's own result follows those of its parts.
            known.extend(ids.get(name).map(|id| (id.clone(), std::mem::take(&mut colours))));
        }
        memo.set(&known)?;
        Ok(run)
    }

    fn boot(&self, kernel: &Kernel, legs: &[Leg<'_>], series: &Series) -> Result<KernelRun> {
        let Inquiry { hardware, expectations, folder, .. } = self.inquiry;
        let folder = &folder.subfolder(&format!("prefix-{}", series.patches().len()))?;
        let run = TestRun {
            kernel,
            hardware,
            legs,
            rounds: 1,
            guests: Guests::ONE,
            history: &History::default(),
            expectations,
            folder,
        }
        .run(&mut |_| Ok(()))?;
        let of_problems =
            run.problems.iter().map(|problem| (Some(problem.cause), Some(&problem.reason)));
        let mut causes =
            of_problems.chain(run.tests.iter().map(|test| (test.cause, test.reason.as_ref())));
        if let Some((_, reason)) = causes.find(|(cause, _)| *cause == Some(Cause::Machine)) {
            bail!("no verdict on {}: {}", kernel.label, reason.cloned().unwrap_or_default());
        }
        Ok(run)
    }
}

/// What each selected test's result is cached under, given the kernel. This builds its tools.
fn ids(selections: &[Selection<'_>]) -> Result<BTreeMap<String, String>> {
    let mut ids = BTreeMap::new();
    for Selection { suite, tests, .. } in selections {
        for test in tests {
            let id = Key::new().with(&test.name).with(suite.fingerprint(test)?).finish();
            ids.insert(test.name.clone(), id.short().to_owned());
        }
    }
    Ok(ids)
}

/// Whether cached results can stand after the `previous` prefix's.
fn stand(colours: &Colours, previous: &Run) -> bool {
    colours.iter().all(|(test, colour)| previous.may_be_followed_by(test, colour))
}

pub(super) fn colour(result: &TestResult, expectations: &Expectations) -> Colour {
    let flaky = expectations.of(&result.name).filter(|known| known.kind == Expected::Flaky);
    match (result.outcome, flaky) {
        (Outcome::Fail, _) if result.cause != Some(Cause::Test) => Colour::Crashed,
        (_, Some(known)) => Colour::Skipped { reason: format!("flaky: {}", known.reason) },
        (Outcome::Pass | Outcome::UnexpectedPass, _) => Colour::Green,
        (Outcome::Skip, _) => Colour::Skipped { reason: result.reason.clone().unwrap_or_default() },
        (Outcome::Fail | Outcome::ExpectedFailure | Outcome::NoResult, _) => Colour::Red,
    }
}
