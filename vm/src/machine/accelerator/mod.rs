//! KVM or emulation, and why.

mod probe;

use std::fmt;
use std::fs::{self, File};

use anyhow::{Result, bail};

use self::probe::Finding;
use super::Accel;
use crate::cache::Cache;
use crate::digest::{Digest, Key};

/// Kinds of cache entry.
const WORKS: &str = "kvm";
const HANGS: &str = "kvmhang";

const HANGING: &str = "a test guest hangs under KVM";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Accelerator {
    pub is_kvm: bool,
    reason: String,
}

impl Accelerator {
    /// The kernel under test has no say in this, so if it hangs under KVM, that is its own fault.
    pub fn choose(wanted: Accel) -> Result<Accelerator> {
        if wanted == Accel::Tcg {
            return Ok(Accelerator::tcg("--accel tcg"));
        }
        match (kvm_obstacle(wanted)?, wanted) {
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

fn kvm_obstacle(wanted: Accel) -> Result<Option<String>> {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let flags = processors.lines().find(|line| line.starts_with("flags")).unwrap_or_default();
    if !flags.split(' ').any(|flag| flag == "vmx" || flag == "svm") {
        return Ok(Some("the CPU shows neither vmx nor svm".to_owned()));
    }
    if let Err(error) = File::options().read(true).write(true).open("/dev/kvm") {
        return Ok(Some(format!("cannot open /dev/kvm: {error}")));
    }
    let is_known = |finding| anyhow::Ok(Cache::open()?.find(finding, &host_boot())?.is_some());
    if is_known(WORKS)? {
        Ok(None)
    } else if wanted == Accel::Auto && is_known(HANGS)? {
        Ok(Some(HANGING.to_owned()))
    } else {
        probe_kvm()
    }
}

/// What keeps a known good guest from running under KVM now, if anything does. A failure is quick
/// and may pass, so only the other findings are kept, until the host reboots.
pub(super) fn probe_kvm() -> Result<Option<String>> {
    let (finding, obstacle) = match probe::run()? {
        Finding::Works => (WORKS, None),
        Finding::Hangs => (HANGS, Some(HANGING.to_owned())),
        Finding::Fails(why) => return Ok(Some(format!("a test guest failed under KVM: {why}"))),
    };
    Cache::open()?.entry(finding, &host_boot(), |_| Ok(()))?;
    Ok(obstacle)
}

fn host_boot() -> Digest {
    Key::new().with(fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()).finish()
}
