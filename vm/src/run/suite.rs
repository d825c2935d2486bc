//! Runs tests on one kernel, booting again whenever a test has left it in doubt.

use std::time::Instant;

use anyhow::Result;
use perfsieve_protocol::{Job, Streams};

use super::decode::decode;
use crate::guest::{Image, SUITE_PATH};
use crate::kernel::Kernel;
use crate::machine::{Clock, Guest, Machine, MachineOptions};
use crate::progress::note;
use crate::run_folder::RunFolder;
use crate::verdict::capture::tail;
use crate::verdict::expectations::Expectations;
use crate::verdict::kernel_log::Splat;
use crate::verdict::selection::Test;
use crate::verdict::session::Stage;
use crate::verdict::{KernelRun, Outcome, Problem, TestResult, judge};

/// How much guest text one kernel's results hold in memory. Past it, each keeps only its end.
const TEXT_BUDGET: usize = 6 << 20;
const TEXT_PAST_BUDGET: usize = 1024;

/// Keeps the plan small under a large `--repeat`.
const MAX_JOBS_PER_BOOT: usize = 2000;

/// Told of each result as soon as it is known. Traces are decoded only later.
pub type Observer<'a> = &'a mut dyn FnMut(&TestResult) -> Result<()>;

pub struct SuiteRun<'a> {
    pub kernel: &'a Kernel,
    pub machine: &'a MachineOptions,
    /// From [`Toolbox::image_for`](crate::guest::Toolbox::image_for).
    pub image: &'a Image,
    pub tests: &'a [Test],
    pub rounds: u32,
    pub expectations: &'a Expectations,
    pub folder: &'a RunFolder,
}

impl SuiteRun<'_> {
    /// Gives one result for each test and round, whatever the kernel does.
    pub fn run(&self, observer: Observer<'_>) -> Result<KernelRun> {
        let started = Instant::now();
        let mut machine = Machine::assemble(
            self.kernel,
            self.machine.hardware(),
            self.image,
            self.folder,
            Clock::Real,
        )?;
        let in_round = |round| self.tests.iter().map(move |test| (test, round));
        let queue = Vec::from_iter((1..=self.rounds).flat_map(in_round));
        let mut progress = Progress {
            run: KernelRun::default(),
            expectations: &self.expectations.for_release(&self.kernel.release),
            outputs: self.folder.subfolder("tests")?,
            text_held: 0,
            observer,
        };
        note(format_args!(
            "Booting {} with {}; a test may take {} s",
            self.kernel.label,
            machine.accelerator,
            machine.test_deadline().as_secs_f64(),
        ));
        super::describe::while_running(self.folder, self.kernel, self.machine.backend, || {
            while progress.run.tests.len() < queue.len() {
                let rest = &queue[progress.run.tests.len()..];
                progress.boot_and_test(&mut machine, rest)?;
            }
            Ok(())
        })?;

        let mut run = progress.run;
        let of_tests = run.tests.iter_mut().flat_map(|test| &mut test.splats);
        let of_problems = run.problems.iter_mut().flat_map(|problem| &mut problem.splats);
        decode(
            self.kernel,
            &self.machine.hardware(),
            of_tests.chain(of_problems).chain(&mut run.allowed_splats),
        );
        Ok(KernelRun {
            label: self.kernel.label.clone(),
            image: self.kernel.image.clone(),
            version: machine.version,
            accelerator: machine.accelerator.to_string(),
            folder: self.folder.path().to_owned(),
            seconds: started.elapsed().as_secs_f64(),
            ..run
        })
    }
}

struct Progress<'a, 'o> {
    run: KernelRun,
    expectations: &'a Expectations,
    outputs: RunFolder,
    text_held: usize,
    observer: Observer<'o>,
}

impl<'a> Progress<'a, '_> {
    /// Records at least one result, so that the run always ends.
    fn boot_and_test(&mut self, machine: &mut Machine<'_>, queue: &[(&Test, u32)]) -> Result<()> {
        let planned = &queue[..queue.len().min(MAX_JOBS_PER_BOOT)];
        let jobs = planned.iter().map(|(test, _)| job(test)).collect();
        let Some(mut guest) = self.boot(machine, jobs) else {
            let not_run = queue.iter().map(|(test, round)| TestResult::not_run(&test.name, *round));
            self.run.tests.extend(not_run);
            return Ok(());
        };
        for (index, (test, round)) in planned.iter().enumerate() {
            let limit =
                if test.is_extra { machine.long_deadline() } else { machine.test_deadline() };
            guest.proceed();
            let stage = guest.finish_stage(limit, &mut |_| Ok(()))?;
            self.record(judge(&test.name, *round, &stage, self.expectations.of(&test.name)))?;
            // Lockdep and WARN_ONCE fall silent after their first report.
            let is_last = index + 1 == planned.len();
            let is_spent = stage.splats.iter().any(|splat| splat.allowed.is_none() || !is_last);
            if !stage.guest_is_alive() || is_spent {
                return Ok(());
            }
        }
        let end = guest.finish_stage(machine.boot_deadline(), &mut |_| Ok(()))?;
        self.note_problem(&end, "after the last test");
        Ok(())
    }

    /// The host's own failure is a problem too, so that the results so far are still reported.
    fn boot(&mut self, machine: &mut Machine<'_>, jobs: Vec<Job>) -> Option<Guest<'a>> {
        match machine.boot(jobs, self.expectations) {
            Ok((guest, boot)) => {
                self.run.boots += 1;
                let is_silencing = |splat: &&Splat| splat.kind.turns_lockdep_off();
                if let Some(splat) = boot.splats.iter().find(is_silencing) {
                    note(format_args!("warning: lockdep is off since boot: {}", splat.headline));
                }
                self.note_problem(&boot, "during boot");
                boot.guest_is_alive().then_some(guest)
            }
            Err(error) => {
                note(format_args!("error: {error:#}"));
                self.run.problems.push(Problem::of_host(&error));
                None
            }
        }
    }

    /// A kernel that warns while it boots does so at each boot, and once is enough.
    fn note_problem(&mut self, stage: &Stage, when: &str) {
        let KernelRun { problems, allowed_splats, .. } = &mut self.run;
        let is_new = |problem: &Problem| !problems.iter().any(|old| problem.repeats(old));
        problems.extend(Problem::find(stage, when).filter(is_new));
        for splat in stage.splats.iter().filter(|splat| splat.allowed.is_some()) {
            if !allowed_splats.iter().any(|old| old.allowed == splat.allowed) {
                allowed_splats.push(splat.clone());
            }
        }
    }

    fn record(&mut self, mut result: TestResult) -> Result<()> {
        if result.round == 1 {
            self.outputs.write(&format!("{}.log", result.name), &result.output)?;
        } else if result.outcome != Outcome::Pass {
            self.outputs.write(&format!("{}.{}.log", result.name, result.round), &result.output)?;
        }
        // What a passing test said must not crowd out what a failing one will say.
        let budget = if result.outcome == Outcome::Pass { TEXT_BUDGET / 4 } else { TEXT_BUDGET };
        let splats = result.splats.iter_mut().map(|splat| &mut splat.text);
        for text in splats.chain([&mut result.output]) {
            if self.text_held + text.len() > budget {
                *text = tail(text, TEXT_PAST_BUDGET);
            }
            self.text_held += text.len();
        }
        (self.observer)(&result)?;
        self.run.tests.push(result);
        Ok(())
    }
}

fn job(test: &Test) -> Job {
    let argv = [SUITE_PATH, &test.name, "--exact", "--include-ignored", "--nocapture", "--quiet"];
    Job { name: test.name.clone(), argv: argv.map(String::from).into(), streams: Streams::Merged }
}
