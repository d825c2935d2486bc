//! Finds out what the tests say about one prefix, building and running as little as it can.
//!
//! A prefix's results are cached under its patches, so a repeat builds nothing. Each test's result
//! is also cached under the kernel and the tools that it ran with, so a patch that changes neither
//! runs nothing, and one that changes only perf runs only the tests that use perf.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::Inquiry;
use super::proof::{Colour, Fault, Run};
use crate::digest::{Digest, Key};
use crate::error::OrUsage;
use crate::guest::{Binaries, Suite, Tool, Toolbox};
use crate::host::Host;
use crate::kernel::{Blueprint, Kernel};
use crate::machine::MachineOptions;
use crate::patches::Series;
use crate::progress::note;
use crate::run::suite::SuiteRun;
use crate::run_folder::RunFolder;
use crate::series::memo::Memo;
use crate::tree::Toolchain;
use crate::verdict::expectations::{Expectations, Expected};
use crate::verdict::selection::{Test, select};
use crate::verdict::{Cause, KernelRun, Outcome, TestResult};

pub struct Trial<'a> {
    host: &'a Host,
    blueprint: &'a Blueprint,
    machine: &'a MachineOptions,
    binaries: Binaries,
    tests: Vec<Test>,
    expectations: Expectations,
    folder: RunFolder,
    /// All that a test's result depends on but the kernel and the tools.
    key: Key,
}

type Tools = BTreeMap<Tool, Digest>;

impl<'a> Trial<'a> {
    pub fn prepare(
        host: &'a Host,
        args: Inquiry<'a>,
        blueprint: &'a Blueprint,
    ) -> Result<Trial<'a>> {
        let expectations = args.expectations;
        args.machine.hardware().check()?;
        let binaries = Binaries::build(host, Suite::Main)?;
        let tests = select(&binaries.tests()?, args.filters).or_usage("cannot select tests")?;
        let key = Key::new()
            .with(Digest::of_file(&binaries.suite())?)
            .with(Digest::of_file(&binaries.program("init"))?)
            .with(format!("{:?} {expectations:?}", args.machine.to_args()));
        let (folder, machine) = (args.folder, args.machine);
        Ok(Trial { host, blueprint, machine, binaries, tests, expectations, folder, key })
    }

    pub fn run(&self, series: &Series, previous: &Run) -> Result<Run> {
        let key = (self.key.clone())
            .with_all(self.tests.iter().map(|test| &test.name))
            .with(self.blueprint.source.digest())
            .with(self.blueprint.target.config_digest(self.blueprint.version()?))
            .with(Toolchain::from_environment().digest()?)
            .with(series.digest());
        let memo = Memo::<Run>::new(self.host, "prefix", key);
        let stands =
            |run: &Run| run.tests.iter().all(|(test, it)| previous.may_be_followed_by(test, it));
        if let Some(run) = memo.get().filter(stands) {
            return Ok(run);
        }
        let blueprint = self.blueprint.with_series(series.clone());
        let toolbox = Toolbox::from_tree(self.host, &blueprint.source, series);
        let (kernel, tools) = match (blueprint.build(self.host), self.tools(&toolbox)?) {
            (Ok(kernel), Ok(tools)) => (kernel, tools),
            (Err(error), _) | (_, Err(error)) => {
                return Ok(Run {
                    fault: Some(Fault::Build(format!("{error:#}"))),
                    ..Run::default()
                });
            }
        };
        let run = self.test(&kernel, &toolbox, &tools, series, previous)?;
        if run.fault.is_none() {
            memo.set(&run)?;
        }
        Ok(run)
    }

    /// The inner error is the patches' fault, and the outer one the host's.
    fn tools(&self, toolbox: &Toolbox<'_>) -> Result<Result<Tools>> {
        let mut tools = Tools::new();
        for &tool in BTreeSet::from_iter(self.tests.iter().flat_map(Tool::needed_by)) {
            let digest = match (toolbox.provide(tool), tool) {
                (Ok(path), _) => Digest::of_file(&path)?,
                (Err(error), Tool::Perf | Tool::TestProgs) => return Ok(Err(error)),
                (Err(error), _) => return Err(error),
            };
            tools.insert(tool, digest);
        }
        Ok(Ok(tools))
    }

    fn test(
        &self,
        kernel: &Kernel,
        toolbox: &Toolbox<'_>,
        tools: &Tools,
        series: &Series,
        previous: &Run,
    ) -> Result<Run> {
        let kernel_key = self.key.clone().with(Digest::of_file(&kernel.image)?);
        let memo = Memo::<BTreeMap<String, Colour>>::new(self.host, "tests", kernel_key);
        let mut known = memo.get().unwrap_or_default();
        let id = |test: &Test| {
            let digests = Tool::needed_by(test).iter().map(|tool| tools[tool]);
            Key::new().with(&test.name).with_all(digests).finish().short().to_owned()
        };
        let mut run = Run::default();
        let mut stale = Vec::new();
        for test in &self.tests {
            match known.get(&id(test)).filter(|it| previous.may_be_followed_by(&test.name, it)) {
                Some(colour) => _ = run.tests.insert(test.name.clone(), colour.clone()),
                None => stale.push(test.clone()),
            }
        }
        if stale.is_empty() {
            return Ok(run);
        }

        let booted = self.boot(kernel, toolbox, &stale, series)?;
        if let Some(problem) = booted.problems.first() {
            let reason = format!("{}\n  See {}", problem.reason, booted.folder.display());
            return Ok(Run { fault: Some(Fault::Boot(reason)), ..Run::default() });
        }
        let expectations = self.expectations.for_release(&kernel.release);
        for (test, result) in stale.iter().zip(&booted.tests) {
            let colour = colour(result, &expectations);
            if !previous.may_be_followed_by(&test.name, &colour) {
                let (reason, folder) = (result.reason.as_deref(), booted.folder.display());
                note(format_args!("{}: {}\n  See {folder}", test.name, reason.unwrap_or("failed")));
            }
            known.insert(id(test), colour.clone());
            run.tests.insert(test.name.clone(), colour);
        }
        memo.set(&known)?;
        Ok(run)
    }

    fn boot(
        &self,
        kernel: &Kernel,
        toolbox: &Toolbox<'_>,
        tests: &[Test],
        series: &Series,
    ) -> Result<KernelRun> {
        let suite_run = SuiteRun {
            kernel,
            machine: self.machine,
            image: &toolbox.image_for(&self.binaries, tests)?,
            tests,
            rounds: 1,
            expectations: &self.expectations,
            folder: &self.folder.subfolder(&format!("prefix-{}", series.patches().len()))?,
        };
        let run = suite_run.run(&mut |_| Ok(()))?;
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
