//! Runs tests on one kernel.

use std::time::Instant;

use anyhow::Result;

use super::decode::decode;
use super::describe::while_running;
use super::fleet;
use super::history::History;
use super::ledger::Ledger;
use super::stint::Stint;
#[allow(deprecated, reason = "released here")]
pub use crate::compat::run::SuiteRun;
use crate::guest::Image;
use crate::kernel::Kernel;
use crate::machine::{Clock, Emulation, Guests, Hardware, Machine};
use crate::progress::{note, note_once};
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
        let expectations = self.expectations.for_kernel(&self.kernel.release, self.hardware.arch);
        let outputs = self.folder.subfolder("tests")?;
        let mut ledger = Ledger::new(&expectations, &outputs, observer);
        while_running(self.folder, self.kernel, self.hardware.backend, self.hardware.arch, || {
            self.run_all(&mut ledger)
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

    fn run_all(&self, ledger: &mut Ledger<'_, '_>) -> Result<()> {
        let mut stints = Vec::new();
        self.legs.iter().try_for_each(|leg| self.stints_of(leg).map(|it| stints.extend(it)))?;
        let turns = stints.iter().map(|stint| stint.queue.len()).sum();
        let room = stints.iter().map(|stint| self.guests.count_for(&stint.machine)).min();
        let (guests, label) = (room.unwrap_or(1).min(turns), &self.kernel.label);
        if guests > 1 {
            let announce = |stint: &Stint<'_>| {
                note_once(&format!("Booting {label} in {guests} guests {}", stint.terms()));
            };
            return fleet::run(&stints, (guests, self.history), self.folder, ledger, announce);
        }
        stints.into_iter().try_for_each(|stint| {
            note(format_args!("Booting {label} {}", stint.terms()));
            stint.run(ledger)
        })
    }

    /// Exact cycles rule out CPUs in parallel, so the tests that need them get guests of their own.
    fn stints_of<'l>(&'l self, leg: &'l Leg<'_>) -> Result<Vec<Stint<'l>>> {
        let hardware = self.hardware.clone();
        let machine =
            Machine::assemble(self.kernel, hardware, &leg.image, self.folder, Clock::Real)?;
        let needs_exact_cycles = |test: &&Test| {
            matches!(leg.style, Style::Processes(suite) if suite.needs_exact_cycles(test))
                && machine.has_inexact_cycles()
        };
        let (exact, usual): (Vec<_>, Vec<_>) = leg.tests.iter().partition(needs_exact_cycles);
        let mut exact_machine = machine.twin(self.folder);
        exact_machine.emulate(Emulation::Exact);
        let stint = |(machine, tests): (Machine<'l>, Vec<&'l Test>)| {
            let in_round = |round| tests.iter().map(move |&test| (test, round));
            let queue = Vec::from_iter((1..=self.rounds).flat_map(in_round));
            (!queue.is_empty()).then_some(Stint { machine, style: leg.style, queue })
        };
        Ok([(machine, usual), (exact_machine, exact)].into_iter().filter_map(stint).collect())
    }
}
