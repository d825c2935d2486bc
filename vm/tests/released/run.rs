use std::ffi::OsString;
use std::fmt::Debug;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use perfsieve::guest::Image;
use perfsieve::host::Host;
use perfsieve::kernel::Kernel;
use perfsieve::machine::{Backend, Clock, MachineOptions, Sink};
use perfsieve::run::command::{CommandRun, Connection, Finished, Output};
use perfsieve::run::folder::{ConsoleLog, RunFolder};
use perfsieve::run::options::RunOptions;
use perfsieve::run::suite::{Observer, SuiteRun};
use perfsieve::run::terminal::{self, Keyboard, RawTerminal};
use perfsieve::verdict::expectations::Expectations;
use perfsieve::verdict::selection::Test;
use perfsieve::verdict::{KernelRun, Problem, TestResult};
use perfsieve_protocol::{Status, Streams};
use tempfile::TempDir;

use crate::is;

fn command_run<'a>(value: CommandRun<'a>)
where
    CommandRun<'static>: Send + Sync,
{
    let CommandRun { kernel, machine, image, argv, clock } = value;
    is::<&'a Kernel>(kernel);
    is::<&'a MachineOptions>(machine);
    is::<&'a Image>(image);
    is::<Vec<String>>(argv);
    is::<Clock>(clock);
    let _: fn(&CommandRun<'a>, &Host) -> Result<Output> = CommandRun::output;
    let _: fn(&CommandRun<'a>, Connection<'_>) -> Result<Finished> = CommandRun::run;
}

fn connection<'a>(value: Connection<'a>) {
    let Connection { input, streams, sink, is_attended, gdb_socket, expectations, folder } = value;
    is::<Box<dyn Read + Send>>(input);
    is::<Streams>(streams);
    is::<Sink<'a>>(sink);
    is::<bool>(is_attended);
    is::<Option<PathBuf>>(gdb_socket);
    is::<&'a Expectations>(expectations);
    is::<&'a RunFolder>(folder);
}

fn finished(value: Finished)
where
    Finished: Send + Sync,
{
    let Finished { status, problems } = value;
    is::<Option<Status>>(status);
    is::<Vec<Problem>>(problems);
}

fn output(value: Output)
where
    Output: Debug + Send + Sync,
{
    let Output { status, stdout, stderr } = value;
    is::<Status>(status);
    is::<String>(stdout);
    is::<String>(stderr);
}

fn run_folder()
where
    RunFolder: Debug + Send + Sync,
{
    let _: fn(&Host) -> Result<RunFolder> = RunFolder::create;
    let _: fn(&Path) -> Result<RunFolder> = RunFolder::at;
    let _: fn(&Path, Option<&Path>) -> Result<RunFolder> = RunFolder::around;
    let _: fn(&RunFolder, &str) -> Result<RunFolder> = RunFolder::subfolder;
    let _: fn(&RunFolder) -> &Path = RunFolder::path;
    let _: fn(&RunFolder) -> Result<TempDir> = RunFolder::scratch;
    let _: fn(&RunFolder) -> Result<ConsoleLog> = RunFolder::console;
}

fn run_folder_write(this: &RunFolder, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
    RunFolder::write(this, name, contents)
}

fn run_folder_describing<T>(
    this: &RunFolder,
    kernel: &Kernel,
    backend: Backend,
    run: impl FnOnce() -> Result<T>,
) -> Result<T> {
    RunFolder::describing::<T>(this, kernel, backend, run)
}

fn console_log()
where
    ConsoleLog: Send + Sync,
{
    let _: fn(&mut ConsoleLog, &[u8]) -> Result<()> = ConsoleLog::append;
}

fn run_options(value: RunOptions)
where
    RunOptions: clap::Args + Clone + Debug + Default + clap::FromArgMatches + Send + Sync,
{
    let RunOptions { expect, .. } = value;
    is::<Vec<PathBuf>>(expect);
    let _: fn(&RunOptions, &Host) -> Result<Expectations> = RunOptions::expectations;
    let _: fn(&RunOptions, &Host) -> Result<RunFolder> = RunOptions::folder;
    let _: fn(&RunOptions, &Host, Option<&Path>) -> Result<RunFolder> =
        RunOptions::folder_that_may_hold;
    let _: fn(&RunOptions) -> Vec<OsString> = RunOptions::to_args;
}

fn observer<'a>(value: &'a mut dyn FnMut(&TestResult) -> Result<()>) -> Observer<'a> {
    value
}

fn suite_run<'a>(value: SuiteRun<'a>)
where
    SuiteRun<'static>: Send + Sync,
{
    let SuiteRun { kernel, machine, image, tests, rounds, expectations, folder } = value;
    is::<&'a Kernel>(kernel);
    is::<&'a MachineOptions>(machine);
    is::<&'a Image>(image);
    is::<&'a [Test]>(tests);
    is::<u32>(rounds);
    is::<&'a Expectations>(expectations);
    is::<&'a RunFolder>(folder);
    let _: fn(&SuiteRun<'a>, Observer<'_>) -> Result<KernelRun> = SuiteRun::run;
}

fn terminal_items() {
    let _: fn() -> Option<Streams> = terminal::mirror;
}

fn keyboard(value: Keyboard)
where
    Keyboard: Read + Send + Sync,
{
    let Keyboard = value;
}

fn raw_terminal()
where
    RawTerminal: Send + Sync,
{
    let _: fn() -> Result<RawTerminal> = RawTerminal::enter;
}
