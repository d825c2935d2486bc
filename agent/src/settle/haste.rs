//! Shortens RCU's grace periods, for as long as no job runs.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// How many ticks a grace period waits before it notices that a CPU is idle.
const FIRST_SCAN_DELAY: &str = "/sys/module/rcutree/parameters/jiffies_till_first_fqs";

pub struct Haste(File);

impl Haste {
    /// A kernel for one CPU has a simpler RCU, without the setting.
    pub fn open() -> Option<Haste> {
        File::options().read(true).write(true).open(FIRST_SCAN_DELAY).ok().map(Haste)
    }

    /// Gives the setting to [`Self::end`] with.
    pub fn begin(&self) -> io::Result<Vec<u8>> {
        let mut usual = [0; 32];
        let length = self.0.read_at(&mut usual, 0)?;
        self.0.write_all_at(b"0", 0)?;
        Ok(usual[..length].to_vec())
    }

    pub fn end(&self, usual: &[u8]) -> io::Result<()> {
        self.0.write_all_at(usual, 0)
    }
}
