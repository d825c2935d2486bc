use anyhow::Result;

use crate::commands::options::machine::MachineOptions;
use crate::guest::Image;
use crate::host::Host;
use crate::kernel::Kernel;
use crate::machine::Guests;
use crate::machine::{Backend, Clock};
use crate::run::command::{Connection, Finished, OneCommand, Output};
use crate::run::history::History;
use crate::run::suite::{Leg, Observer, TestRun};
use crate::run_folder::RunFolder;
use crate::suite::Style;
use crate::suite::libtest::Invocation;
use crate::target::Arch;
use crate::verdict::KernelRun;
use crate::verdict::expectations::Expectations;
use crate::verdict::selection::Test;

pub mod folder {
    pub use crate::run_folder::{ConsoleLog, RunFolder};
}

pub mod options {
    pub use crate::commands::options::run::RunOptions;
}

#[deprecated = "run `perfsieve vm-run`"]
pub struct CommandRun<'a> {
    pub kernel: &'a Kernel,
    pub machine: &'a MachineOptions,
    pub image: &'a Image,
    pub argv: Vec<String>,
    pub clock: Clock,
}

impl CommandRun<'_> {
    pub fn output(&self, host: &Host) -> Result<Output> {
        self.with(|command| command.output(host))
    }

    pub fn run(&self, connection: Connection<'_>) -> Result<Finished> {
        self.with(|command| command.run(connection))
    }

    fn with<T>(&self, action: impl FnOnce(OneCommand<'_>) -> T) -> T {
        let &CommandRun { kernel, image, clock, .. } = self;
        let (hardware, argv) = (&self.machine.hardware(Arch::default_guest()), self.argv.clone());
        action(OneCommand { kernel, hardware, image, argv, clock })
    }
}

#[deprecated = "run `perfsieve vm-test`"]
pub struct SuiteRun<'a> {
    pub kernel: &'a Kernel,
    pub machine: &'a MachineOptions,
    pub image: &'a Image,
    pub tests: &'a [Test],
    pub rounds: u32,
    pub expectations: &'a Expectations,
    pub folder: &'a RunFolder,
}

impl SuiteRun<'_> {
    pub fn run(&self, observer: Observer<'_>) -> Result<KernelRun> {
        let &SuiteRun { kernel, machine, image, tests, rounds, expectations, folder } = self;
        let legs = &[Leg { style: Style::Processes(&Invocation), image: image.clone(), tests }];
        TestRun {
            guests: Guests::ONE,
            history: &History::default(),
            kernel,
            hardware: &machine.hardware(Arch::default_guest()),
            legs,
            rounds,
            expectations,
            folder,
        }
        .run(observer)
    }
}

impl RunFolder {
    #[deprecated = "run `perfsieve vm-run`"]
    pub fn describing<T>(
        &self,
        kernel: &Kernel,
        backend: Backend,
        run: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        crate::run::describe::while_running(self, kernel, backend, Arch::default_guest(), run)
    }
}
