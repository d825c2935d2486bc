//! The virtual machine: how it is chosen, how it boots and how long it may take.

mod accelerator;
mod boot;
mod capacity;
mod command_line;
mod complaints;
mod debug;
mod devices;
mod emulation;
mod guest;
mod hardware;
mod lockstep;
mod monitor;
mod qemu;
mod relay;
mod room;
mod run_state;
mod saved_memory;
mod snapshot;
pub mod virtme;

use std::fs;
use std::num::{NonZeroU8, NonZeroU64};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use memchr::memmem;
use perfsieve_protocol::Link;

pub use self::accelerator::Accelerator;
pub use self::capacity::Guests;
pub use self::debug::{Action, Gdb, OnFailure};
pub use self::emulation::Emulation;
pub use self::guest::{Guest, Sink};
pub use self::hardware::Hardware;
pub use self::hardware::{Accel, Backend};
pub use self::lockstep::{Lockstep, Purpose, Seed};
use crate::build::kernel::{Kernel, Profile};
use crate::guest::Image;
use crate::host::Arch;
use crate::host::cache::Cache;
use crate::host::error::usage;
use crate::host::process;
use crate::host::progress::note;
use crate::host::run_folder::RunFolder;
use crate::host::setup;

/// Deadlines for a boot or a test. They only have to tell slow from stuck, on a loaded host too.
const KVM_DEADLINE: Duration = Duration::from_secs(30);
const TCG_DEADLINE: Duration = Duration::from_secs(120);
const DEBUG_FACTOR: u32 = 4;
const LONG_JOB_FACTOR: u32 = 10;

/// Stands for no deadline, where a person is in charge.
pub const FOREVER: Duration = Duration::from_secs(u32::MAX as u64);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Clock {
    #[default]
    Real,
    /// A guest nanosecond is one instruction, on one emulated CPU.
    Instructions,
}

/// A kernel, an image and the hardware to boot them on, as often as needed.
pub struct Machine<'a> {
    kernel: &'a Kernel,
    pub hardware: Hardware,
    image: Image,
    folder: &'a RunFolder,
    /// The kernel's `.config`, or nothing if it is unknown.
    config: String,
    clock: Clock,
    link: Link,
    /// Whether a job starts without waiting for what the one before it has left behind.
    is_hurried: bool,
    /// Whether the kernel runs tests while it boots, which no snapshot may then skip.
    pub boot_is_the_test: bool,
    pub accelerator: Accelerator,
    pub gdb_socket: Option<PathBuf>,
    /// The guest's `/proc/version`, once it has booted.
    pub version: Option<String>,
}

impl<'a> Machine<'a> {
    pub fn assemble(
        kernel: &'a Kernel,
        hardware: Hardware,
        image: &'a Image,
        folder: &'a RunFolder,
        clock: Clock,
    ) -> Result<Machine<'a>> {
        let accelerator = match clock {
            Clock::Real => Accelerator::of(&hardware)?,
            Clock::Instructions if hardware.backend == Backend::Qemu => {
                Accelerator::tcg("counting instructions").emulating(Emulation::Exact)
            }
            Clock::Instructions => return Err(usage("counting instructions needs --backend qemu")),
        };
        let config = kernel.config.as_ref().map(fs::read_to_string).transpose();
        let config = config.context("cannot read the kernel's config")?.unwrap_or_default();
        let mut image = image.fitted_to(kernel, &config)?;
        // A seed's run must be the same with and without `--on-failure shell`.
        let wants_shell = hardware.on_failure.as_ref().is_some_and(|it| it.action == Action::Shell);
        if wants_shell || hardware.seed().is_some() {
            image.add_spare_shell()?;
        }
        let link = if hardware.lockstep.is_some() { Link::Lockstep } else { Link::Virtio };
        let (gdb_socket, version) = (None, None);
        let machine = Machine {
            kernel,
            hardware,
            image,
            folder,
            config,
            clock,
            link,
            is_hurried: false,
            boot_is_the_test: false,
            accelerator,
            gdb_socket,
            version,
        };
        machine.check_limits()?;
        Ok(machine)
    }

    /// Another of the same, which leaves its logs in `folder`.
    pub fn twin<'f>(&self, folder: &'f RunFolder) -> Machine<'f>
    where
        'a: 'f,
    {
        Machine {
            folder,
            hardware: self.hardware.clone(),
            image: self.image.clone(),
            config: self.config.clone(),
            accelerator: self.accelerator.clone(),
            gdb_socket: None,
            version: None,
            ..*self
        }
    }

    /// From the next boot on, waits for late faults only after the last job, and says if it does.
    /// A debug kernel is there to find them, so it is never hurried. Nor is a guest that must
    /// repeat itself or stop at its failure, since hurry runs tests again by the host's clock.
    pub fn hurry(&mut self, is_wanted: bool) -> bool {
        let Hardware { lockstep, on_failure, .. } = &self.hardware;
        self.is_hurried =
            is_wanted && !self.is_debug() && lockstep.is_none() && on_failure.is_none();
        self.is_hurried
    }

    /// Whether [`count_cycles_exactly`](Self::count_cycles_exactly) would change what a test of the
    /// PMU meets, and the user has not chosen otherwise.
    pub fn has_inexact_cycles(&self) -> bool {
        let Hardware { arch, accel, emulation, .. } = self.hardware;
        emulation.is_none() && self.accelerator.has_inexact_cycles(arch, accel)
    }

    /// From the next boot on.
    pub fn count_cycles_exactly(&mut self) {
        self.accelerator = self.accelerator.clone().with_exact_cycles();
    }

    /// From the next boot on.
    pub fn emulate(&mut self, emulation: Emulation) {
        self.accelerator = self.accelerator.clone().emulating(emulation);
    }

    pub fn test_deadline(&self) -> Duration {
        self.hardware.timeout.unwrap_or_else(|| self.scaled_deadline())
    }

    /// For a command, or a test that is an extra.
    pub fn long_deadline(&self) -> Duration {
        self.hardware.timeout.unwrap_or_else(|| self.scaled_deadline() * LONG_JOB_FACTOR)
    }

    /// The default grows with the files, which the kernel unpacks while it boots.
    pub fn boot_deadline(&self) -> Duration {
        let default = || self.scaled_deadline() * (1 + self.image_mebibytes() / 512) as u32;
        self.hardware.boot_timeout.unwrap_or_else(default)
    }

    pub fn versions_behind(backend: Backend, arch: &Arch) -> String {
        let version = |program: &&str| {
            let text = match *program == arch.qemu {
                true => emulation::version_line(arch),
                false => locate(program)
                    .and_then(|path| process::text(Command::new(path).arg("--version"))),
            };
            let text = text.unwrap_or_default();
            format!("{program}: {}\n", text.lines().next().unwrap_or("unknown"))
        };
        backend.programs(arch).iter().map(version).collect()
    }

    /// Past these limits the kernel would fail to boot, and be blamed for it.
    fn check_limits(&self) -> Result<()> {
        const MAX_APPENDED: usize = 1500;
        let kernel = if self.is_debug() { room::DEBUG_KERNEL } else { room::PLAIN_KERNEL };
        room::check(self.image.footprint(), kernel, Some(self.memory()))?;
        if self.hardware.append.join(" ").len() > MAX_APPENDED {
            return Err(usage(format!("--append has room for {MAX_APPENDED} bytes")));
        }
        let most = self.config_value("CONFIG_NR_CPUS").and_then(|most| most.parse::<u8>().ok());
        if let Some(most) = most.filter(|&most| self.hardware.cpus.is_some() && self.cpus() > most)
        {
            note(format_args!(
                "warning: with CONFIG_NR_CPUS={most}, the kernel uses only {most} CPUs"
            ));
        }
        Ok(())
    }

    fn scaled_deadline(&self) -> Duration {
        let base = if self.accelerator.is_kvm { KVM_DEADLINE } else { TCG_DEADLINE };
        base * if self.is_debug() { DEBUG_FACTOR } else { 1 }
    }

    fn is_debug(&self) -> bool {
        let has = |option| self.config_value(option).is_some();
        self.kernel.profile == Profile::Debug || has("CONFIG_KASAN") || has("CONFIG_PROVE_LOCKING")
    }

    fn cpus(&self) -> u8 {
        match self.clock {
            // A CPU that waits for another would be counted too.
            Clock::Real if self.counts_instructions() => {
                self.hardware.cpus.map_or(1, NonZeroU8::get)
            }
            Clock::Real => self.hardware.cpus.map_or(2, NonZeroU8::get),
            Clock::Instructions => 1,
        }
    }

    fn counts_instructions(&self) -> bool {
        self.hardware.lockstep.as_ref().is_some_and(|it| matches!(it.purpose, Purpose::Count(..)))
    }

    fn wants_a_debugger(&self) -> bool {
        self.hardware.on_failure.as_ref().is_some_and(|it| it.wants_a_debugger())
    }

    /// In MiB.
    fn memory(&self) -> u64 {
        let default = || if self.is_debug() { 1024 } else { 512 }.max(256 + self.image_mebibytes());
        self.hardware.memory.map_or_else(default, NonZeroU64::get)
    }

    fn image_mebibytes(&self) -> u64 {
        self.image.footprint().guest_mebibytes()
    }

    fn config_value(&self, option: &str) -> Option<&str> {
        let starts = memmem::find_iter(self.config.as_bytes(), option);
        let mut starts = starts.filter(|&at| at == 0 || self.config[..at].ends_with('\n'));
        starts.find_map(|at| self.config[at + option.len()..].lines().next()?.strip_prefix('='))
    }
}

fn locate(program: &str) -> Result<PathBuf> {
    let advice = "the `doctor` command names what is missing";
    setup::tool(&Cache::open()?, program)
        .with_context(|| format!("`{program}` is not installed; {advice}"))
}
