use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::io::Read;
use std::num::{NonZeroU8, NonZeroU64};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use perfsieve::guest::Image;
use perfsieve::kernel::Kernel;
use perfsieve::machine::{
    self, Accel, Accelerator, Backend, Clock, Guest, Machine, MachineOptions, Sink, virtme,
};
use perfsieve::run::folder::RunFolder;
use perfsieve::verdict::expectations::Expectations;
use perfsieve::verdict::session::{Session, Stage};
use perfsieve_protocol::{Frame, Job, Plan};
use tempfile::TempDir;

use crate::is;

fn virtme_items() {
    const _: &str = virtme::PROGRAM;
    const _: i32 = virtme::UNFINISHED;
    let _: fn(&Machine<'_>, &Plan, &Path) -> Result<_> = virtme::start;
    let _: fn() -> Result<Command> = virtme::command;
}

fn machine_items() {
    const _: Duration = machine::FOREVER;
    let _: fn() -> Result<TempDir> = machine::plain_folder;
}

fn accelerator(value: Accelerator)
where
    Accelerator: Clone + Debug + Display + Eq + PartialEq + Send + Sync,
{
    let Accelerator { is_kvm, .. } = value;
    is::<bool>(is_kvm);
    let _: fn(Accel) -> Result<Accelerator> = Accelerator::choose;
    let _: fn(&str) -> Accelerator = Accelerator::tcg;
}

fn guest<'a>(value: Guest<'a>)
where
    Guest<'static>: Send,
{
    let Guest { session, .. } = value;
    is::<Session<'a>>(session);
    let _: fn(&mut Guest<'a>) = Guest::proceed;
    let _: fn(&mut Guest<'a>, Duration, Sink<'_>) -> Result<Stage> = Guest::finish_stage;
}

fn guest_feed<'a>(this: &Guest<'a>, source: impl Read + Send + 'static) -> Result<()> {
    Guest::feed(this, source)
}

fn sink<'a>(value: &'a mut dyn FnMut(&Frame) -> Result<()>) -> Sink<'a> {
    value
}

fn accel(value: Accel)
where
    Accel: Clone + Copy + Debug + Default + Eq + PartialEq + clap::ValueEnum + Send + Sync,
{
    match value {
        Accel::Auto | Accel::Kvm | Accel::Tcg => {}
    }
}

fn backend(value: Backend)
where
    Backend: Clone + Copy + Debug + Default + Eq + PartialEq + clap::ValueEnum + Send + Sync,
{
    match value {
        Backend::Qemu | Backend::VirtmeNg => {}
    }
}

fn machine_options(value: MachineOptions)
where
    MachineOptions: clap::Args + Clone + Debug + Default + clap::FromArgMatches + Send + Sync,
{
    let MachineOptions { backend, accel, cpus, memory, timeout, boot_timeout, append, vmlinux } =
        value;
    is::<Backend>(backend);
    is::<Accel>(accel);
    is::<Option<NonZeroU8>>(cpus);
    is::<Option<NonZeroU64>>(memory);
    is::<Option<Duration>>(timeout);
    is::<Option<Duration>>(boot_timeout);
    is::<Vec<String>>(append);
    is::<Option<PathBuf>>(vmlinux);
    let _: fn(&MachineOptions) -> Result<()> = MachineOptions::check;
    let _: fn(&MachineOptions) -> Vec<OsString> = MachineOptions::to_args;
}

fn clock(value: Clock)
where
    Clock: Clone + Copy + Debug + Default + Eq + PartialEq + Send + Sync,
{
    match value {
        Clock::Real | Clock::Instructions => {}
    }
}

fn machine<'a, 'e>(value: Machine<'a>)
where
    Machine<'static>: Send + Sync,
{
    let Machine { accelerator, gdb_socket, version, .. } = value;
    is::<Accelerator>(accelerator);
    is::<Option<PathBuf>>(gdb_socket);
    is::<Option<String>>(version);
    let _: fn(
        &'a Kernel,
        &'a MachineOptions,
        &'a Image,
        &'a RunFolder,
        Clock,
    ) -> Result<Machine<'a>> = Machine::new;
    let _: fn(&mut Machine<'a>, Vec<Job>, &'e Expectations) -> Result<(Guest<'e>, Stage)> =
        Machine::boot;
    let _: fn(&Machine<'a>) -> Duration = Machine::test_deadline;
    let _: fn(&Machine<'a>) -> Duration = Machine::long_deadline;
    let _: fn(&Machine<'a>) -> Duration = Machine::boot_deadline;
    let _: fn(Backend) -> String = Machine::backend_versions;
}

/// Its type was never nameable.
fn started(machine: &Machine<'_>, plan: &Plan, folder: &Path) {
    let started = virtme::start(machine, plan, folder).unwrap();
    is::<perfsieve::process::Group>(started.group);
    is::<std::os::unix::net::UnixStream>(started.link);
    is::<std::io::PipeReader>(started.console);
    is::<String>(started.description);
    is::<Option<PathBuf>>(started.pid_file);
}
