//! Runs tests on one kernel, booting again whenever a test has left it in doubt.

use std::time::Instant;

use anyhow::Result;

use super::decode::decode;
use super::describe::while_running;
use super::history::History;
use super::ledger::{Ledger, Turn};
use super::{boots, fleet, processes};
#[allow(deprecated, reason = "released here")]
pub use crate::compat::run::SuiteRun;
use crate::guest::Image;
use crate::kernel::Kernel;
use crate::machine::{Clock, Guests, Hardware, Machine};
use crate::progress::note;
use crate::run_folder::RunFolder;
use crate::suite::Style;
use crate::verdict::expectations::Expectations;
use crate::verdict::selection::Test;
use crate::verdict::{KernelRun, TestResult};

/// Told of each result as soon as it is known. Traces are decoded only later.
pub type Observer<'a> = &'a mut dyn FnMut(&TestResult) -> Result<()>;

/// Some tests of one suite, and the guest that they run in.
pub(crate) struct Leg<'a> {
    pub style: Style<'a>,
    pub image: Image,
    pub tests: &'a [Test],
}

pub(crate) struct TestRun<'a> {
    pub kernel: &'a Kernel,
    pub hardware: &'a Hardware,
    pub legs: &'a [Leg<'a>],
    pub rounds: u32,
    pub guests: Guests,
    /// For spreading tests over guests.
    pub history: &'a History,
    pub expectations: &'a Expectations,
    pub folder: &'a RunFolder,
}

impl TestRun<'_> {
    /// Gives one result for each test and round, after those of its parts, whatever the kernel does.
    pub fn run(&self, observer: Observer<'_>) -> Result<KernelRun> {
        let started = Instant::now();
        let expectations = self.expectations.for_release(&self.kernel.release);
        let outputs = self.folder.subfolder("tests")?;
        let mut ledger = Ledger::new(&expectations, &outputs, observer);
        while_running(self.folder, self.kernel, self.hardware.backend, self.hardware.arch, || {
            self.legs.iter().try_for_each(|leg| self.run_leg(leg, &mut ledger))
        })?;

        let mut run = ledger.run;
        let of_tests = run.tests.iter_mut().flat_map(|test| &mut test.splats);
        let of_problems = run.problems.iter_mut().flat_map(|problem| &mut problem.splats);
        decode(
            self.kernel,
            self.hardware,
            of_tests.chain(of_problems).chain(&mut run.allowed_splats),
        );
        Ok(KernelRun {
            label: self.kernel.label.clone(),
            image: self.kernel.image.clone(),
            folder: self.folder.path().to_owned(),
            seconds: started.elapsed().as_secs_f64(),
            ..run
        })
    }

    fn run_leg(&self, leg: &Leg<'_>, ledger: &mut Ledger<'_, '_>) -> Result<()> {
        let hardware = self.hardware.clone();
        let mut machine =
            Machine::assemble(self.kernel, hardware, &leg.image, self.folder, Clock::Real)?;
        let needs_exact_cycles = |test: &&Test| {
            matches!(leg.style, Style::Processes(suite) if suite.needs_exact_cycles(test))
                && machine.has_inexact_cycles()
        };
        // Exact cycles rule out CPUs in parallel, so those tests get guests of their own.
        let (exact, usual): (Vec<_>, Vec<_>) = leg.tests.iter().partition(needs_exact_cycles);
        if !usual.is_empty() {
            self.run_on(&mut machine, leg.style, &usual, ledger)?;
        }
        if !exact.is_empty() {
            machine.make_cycles_exact();
            self.run_on(&mut machine, leg.style, &exact, ledger)?;
        }
        ledger.run.version = machine.version.or(ledger.run.version.take());
        Ok(())
    }

    fn run_on(
        &self,
        machine: &mut Machine<'_>,
        style: Style<'_>,
        tests: &[&Test],
        ledger: &mut Ledger<'_, '_>,
    ) -> Result<()> {
        let in_round = |round| tests.iter().map(move |&test| (test, round));
        let queue = Vec::from_iter((1..=self.rounds).flat_map(in_round));
        let limit = match style {
            Style::Processes(suite) => {
                let limits = tests.iter().map(|test| processes::deadline(machine, suite, test));
                limits.min().unwrap_or_else(|| machine.test_deadline())
            }
            Style::Boots(_) => machine.long_deadline(),
        };
        let guests = match style {
            Style::Processes(_) => self.guests.count_for(machine).min(queue.len()),
            // One boot runs them all.
            Style::Boots(_) => 1,
        };
        note(format_args!(
            "Booting {}{} with {}; a test may take {} s",
            self.kernel.label,
            if guests > 1 { format!(" in {guests} guests") } else { String::new() },
            machine.accelerator,
            limit.as_secs_f64(),
        ));

        match style {
            Style::Processes(suite) if guests > 1 => {
                let owners =
                    self.history.spread(&Vec::from_iter(queue.iter().map(|it| it.0)), guests);
                fleet::run(
                    machine,
                    self.folder,
                    (&queue, &owners),
                    ledger,
                    &|machine, turns, ledger| {
                        work_through(machine, Style::Processes(suite), turns, ledger)
                    },
                )
            }
            _ => work_through(machine, style, &queue, ledger),
        }
    }
}

fn work_through(
    machine: &mut Machine<'_>,
    style: Style<'_>,
    mut queue: &[Turn<'_>],
    ledger: &mut Ledger<'_, '_>,
) -> Result<()> {
    while !queue.is_empty() {
        let done = match style {
            Style::Processes(suite) => processes::boot_and_run(machine, suite, queue, ledger)?,
            Style::Boots(suite) => boots::boot_and_read(machine, suite, queue, ledger)?,
        };
        if done == 0 {
            ledger.give_up(queue)?;
            break;
        }
        queue = &queue[done..];
    }
    ledger.note_accelerator(&machine.accelerator.to_string());
    Ok(())
}
