//! Kernel settings that a test changes, and that later tests need as they were.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Holds a setting at another value until it is dropped.
pub struct Sysctl {
    path: PathBuf,
    previous: Vec<u8>,
}

impl Sysctl {
    /// `name` is a path below `/proc/sys`, or a whole one.
    pub fn set(name: &str, value: u32) -> Result<Self> {
        let path = Path::new("/proc/sys").join(name);
        let previous = fs::read(&path).with_context(|| format!("cannot read {name}"))?;
        fs::write(&path, value.to_string()).with_context(|| format!("cannot set {name}"))?;
        Ok(Self { path, previous })
    }
}

impl Drop for Sysctl {
    fn drop(&mut self) {
        fs::write(&self.path, &self.previous).expect("the old value is valid");
    }
}
