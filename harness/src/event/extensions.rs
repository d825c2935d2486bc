//! The ioctls that `patches/gate` and `patches/cgroup` add.

use anyhow::{Context, Result};

use crate::{Event, uapi};

impl Event {
    /// The gate is closed while `value` is above 0.
    pub fn set_gate(&self, value: i32) -> Result<()> {
        let value = i64::from(value).cast_unsigned();
        self.ioctl(uapi::PERF_EVENT_IOC_SET_GATE, value).map(drop).context("cannot set the gate")
    }

    /// Starts a total for each of these cgroup ids.
    pub fn attach_cgroups(&self, ids: &[u64]) -> Result<()> {
        let words = [&[ids.len() as u64], ids].concat();
        let address = words.as_ptr().expose_provenance() as u64;
        // SAFETY: the kernel only reads the array.
        let status = unsafe { self.raw_ioctl(uapi::PERF_EVENT_IOC_ATTACH_CGROUP, address) };
        status.map(drop).context("cannot attach the cgroups")
    }

    /// A cgroup's total, laid out like [`Event::read`].
    pub fn read_cgroup(&self, id: u64) -> Result<Vec<u64>> {
        self.read_cgroup_with_room(id, 256)
    }

    /// Like [`Event::read_cgroup`], offering the kernel room for only so many words.
    pub fn read_cgroup_with_room(&self, id: u64, room: usize) -> Result<Vec<u64>> {
        let mut words = vec![0, id];
        words.resize(2 + room, 0);
        words[0] = size_of_val(&words[..]) as u64;
        let address = words.as_mut_ptr().expose_provenance() as u64;
        // SAFETY: the kernel writes no further than the size in the first word.
        let bytes = unsafe { self.raw_ioctl(uapi::PERF_EVENT_IOC_READ_CGROUP, address) }
            .with_context(|| format!("cannot read the total of cgroup {id}"))?;
        Ok(words[2..][..usize::try_from(bytes)? / size_of::<u64>()].to_vec())
    }
}
