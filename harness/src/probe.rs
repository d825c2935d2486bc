//! Places for kprobes and uprobes, to pass to [`crate::Event::probe`].

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, bail};

#[derive(Debug, Clone)]
#[must_use]
pub struct Probe {
    pmu: &'static str,
    /// A kernel function or the path of a binary. Without one, `offset` is a kernel address.
    pub(crate) name: Option<OsString>,
    pub(crate) offset: u64,
    on_return: bool,
}

impl Probe {
    pub fn kernel_function(name: &str) -> Self {
        Self { pmu: "kprobe", name: Some(name.into()), offset: 0, on_return: false }
    }

    pub fn kernel_address(address: u64) -> Self {
        Self { pmu: "kprobe", name: None, offset: address, on_return: false }
    }

    /// The instruction `offset` bytes into a file.
    pub fn binary(path: impl AsRef<Path>, offset: u64) -> Self {
        let name = Some(path.as_ref().into());
        Self { pmu: "uprobe", name, offset, on_return: false }
    }

    /// The instruction of this executable that is mapped at `address`.
    pub fn own_code(address: u64) -> Result<Self> {
        Ok(Self::binary(std::env::current_exe()?, file_offset(address)?))
    }

    /// Moves the probe `bytes` further.
    pub fn offset(self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    /// Fires when the function returns.
    pub fn on_return(self) -> Self {
        Self { on_return: true, ..self }
    }

    pub(crate) fn pmu_type(&self) -> Result<u32> {
        read_number(&self.sysfs("type"))
    }

    pub(crate) fn config(&self) -> Result<u64> {
        if !self.on_return {
            return Ok(0);
        }
        let path = self.sysfs("format/retprobe");
        let format = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
        let bit = format.trim().strip_prefix("config:").and_then(|bit| bit.parse::<u32>().ok());
        Ok(1 << bit.with_context(|| format!("{path} names no bit of config: {format}"))?)
    }

    fn sysfs(&self, file: &str) -> String {
        format!("/sys/bus/event_source/devices/{}/{file}", self.pmu)
    }
}

/// Looks a symbol up in `/proc/kallsyms`.
pub fn kernel_symbol(name: &str) -> Result<u64> {
    let ending = format!(" {name}");
    for line in BufReader::new(File::open("/proc/kallsyms")?).lines() {
        let line = line?;
        if line.ends_with(&ending) {
            return hex(line.split(' ').next().unwrap_or_default());
        }
    }
    bail!("{name} is not in /proc/kallsyms")
}

/// Where the byte mapped at `address` is in its file.
pub fn file_offset(address: u64) -> Result<u64> {
    for line in fs::read_to_string("/proc/self/maps")?.lines() {
        let columns: Vec<_> = line.splitn(5, [' ', '-']).collect();
        let (start, end) = (hex(columns[0])?, hex(columns[1])?);
        if (start..end).contains(&address) {
            let offset = line.split(' ').nth(2).context("/proc/self/maps has no offsets")?;
            return Ok(address - start + hex(offset)?);
        }
    }
    bail!("nothing is mapped at {address:#x}")
}

pub(crate) fn read_number(path: &str) -> Result<u32> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    text.trim().parse().with_context(|| format!("{path} holds no number"))
}

fn hex(digits: &str) -> Result<u64> {
    u64::from_str_radix(digits, 16).with_context(|| format!("{digits:?} is not hexadecimal"))
}
