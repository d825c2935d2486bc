//! KVM or emulation, and why.

use std::fmt;
use std::fs::{self, File};

use anyhow::{Result, bail};

use super::Accel;
use crate::cache::Cache;
use crate::digest::{Digest, Key};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Accelerator {
    pub is_kvm: bool,
    reason: String,
}

impl Accelerator {
    /// A KVM that `auto` chose is still on trial until [`record_that_kvm_works`].
    pub fn choose(wanted: Accel) -> Result<Accelerator> {
        if wanted == Accel::Tcg {
            return Ok(Accelerator::tcg("--accel tcg"));
        }
        match (kvm_obstacle(), wanted) {
            (None, _) => Ok(Accelerator { is_kvm: true, reason: "/dev/kvm is usable".to_owned() }),
            (Some(obstacle), Accel::Kvm) => bail!("cannot use KVM: {obstacle}; try --accel tcg"),
            (Some(obstacle), _) => Ok(Accelerator::tcg(&obstacle)),
        }
    }

    pub fn tcg(reason: &str) -> Accelerator {
        Accelerator { is_kvm: false, reason: reason.to_owned() }
    }
}

impl fmt::Display for Accelerator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", if self.is_kvm { "KVM" } else { "TCG" }, self.reason)
    }
}

/// From now until the host reboots, a guest that hangs under KVM is its kernel's fault.
pub fn record_that_kvm_works() -> Result<()> {
    Cache::open()?.entry("kvm", &host_boot(), |_| Ok(())).map(drop)
}

pub fn kvm_is_known_to_work() -> Result<bool> {
    Ok(Cache::open()?.find("kvm", &host_boot())?.is_some())
}

fn host_boot() -> Digest {
    Key::new().with(fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()).finish()
}

/// Some nested hosts offer a /dev/kvm under which no guest ever reaches user space.
fn kvm_obstacle() -> Option<String> {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let flags = processors.lines().find(|line| line.starts_with("flags")).unwrap_or_default();
    if !flags.split(' ').any(|flag| flag == "vmx" || flag == "svm") {
        return Some("the CPU shows neither vmx nor svm".to_owned());
    }
    let opened = File::options().read(true).write(true).open("/dev/kvm");
    opened.err().map(|error| format!("cannot open /dev/kvm: {error}"))
}
