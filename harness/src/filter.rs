//! The filter that most tests need.

use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::Result;

use crate::shared::sample_window;
use crate::{Bpf, objects};

/// Keeps the samples whose address is in a range. The event must sample `TID` and `ADDR`.
pub struct AddressFilter(Bpf);

impl AddressFilter {
    pub fn load(addresses: Range<u64>) -> Result<Self> {
        let bpf = Bpf::load(objects::ADDRESS_FILTER, &["keep_window"])?;
        bpf.set("window", sample_window::from(addresses))?;
        Ok(Self(bpf))
    }

    /// From now on, also drops the samples of every other process.
    pub fn only_process(&self, pid: u32) -> Result<()> {
        self.0.set("window", sample_window { pid, ..self.0.get("window")? })
    }

    pub fn kept(&self) -> Result<u64> {
        self.0.get("kept")
    }

    pub fn dropped(&self) -> Result<u64> {
        self.0.get("dropped")
    }
}

impl AsFd for AddressFilter {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<Range<u64>> for sample_window {
    fn from(addresses: Range<u64>) -> Self {
        Self { start: addresses.start, end: addresses.end, pid: 0 }
    }
}
