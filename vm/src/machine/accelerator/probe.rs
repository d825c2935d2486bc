//! Finds out whether guests run under KVM, with a guest that is known to be good.
//!
//! Some nested hosts offer a /dev/kvm under which no guest ever reaches user space. The kernel
//! under test cannot tell us that: it may be the one that hangs.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};

use crate::machine::plain_folder;
use crate::process::{EphemeralFolder, Group};
use crate::target::Arch;
use crate::verdict::capture::text;

/// It takes a fraction of a second.
const DEADLINE: Duration = Duration::from_secs(10);

const EXIT_PORT: u8 = 0xf4;
/// QEMU's status is then twice this, plus one.
const EXIT_VALUE: i32 = 42;

pub(super) enum Finding {
    Works,
    Hangs,
    Fails(String),
}

pub(super) fn run() -> Result<Finding> {
    let folder = EphemeralFolder::guard(plain_folder()?)?;
    let guest = folder.path().join("probe");
    fs::write(&guest, image()).with_context(|| format!("cannot write {}", guest.display()))?;

    let mut command = Command::new(Arch::X86_64.qemu);
    command.args(["-machine", Arch::X86_64.machine, "-accel", "kvm", "-cpu", "host", "-m", "16"]);
    command.args(["-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"]);
    command.args(["-device", &format!("isa-debug-exit,iobase={EXIT_PORT}"), "-kernel"]).arg(guest);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut qemu = Group::spawn(&mut command)?;
    let deadline = Instant::now() + DEADLINE;
    let status = loop {
        match qemu.try_wait()? {
            Some(status) => break status,
            None if Instant::now() > deadline => return Ok(Finding::Hangs),
            None => thread::sleep(Duration::from_millis(5)),
        }
    };
    if status.code() == Some(2 * EXIT_VALUE + 1) {
        return Ok(Finding::Works);
    }
    qemu.kill_all();
    let mut complaints = Vec::new();
    qemu.stderr.take().map(|mut pipe| pipe.read_to_end(&mut complaints)).transpose()?;
    let last = text(&complaints).lines().next_back().map(str::to_owned);
    Ok(Finding::Fails(last.unwrap_or_else(|| "it crashed".to_owned())))
}

#[cfg(target_arch = "x86_64")]
fn image() -> &'static [u8] {
    mod assembly {
        pub const SIZE: usize = 512;
        std::arch::global_asm!(
            include_str!("probe.s"),
            exit_port = const super::EXIT_PORT,
            exit_value = const super::EXIT_VALUE,
            size = const SIZE,
            options(att_syntax),
        );
    }
    // SAFETY: the assembly defines the symbol as exactly this many read-only bytes.
    unsafe extern "C" {
        safe static PERFSIEVE_KVM_PROBE: [u8; assembly::SIZE];
    }
    &PERFSIEVE_KVM_PROBE
}

/// Another host's processor shows neither vmx nor svm, so it never gets here.
#[cfg(not(target_arch = "x86_64"))]
fn image() -> &'static [u8] {
    &[]
}
