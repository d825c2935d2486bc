//! `--share HOST[:GUEST]`.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::Image;
use super::copy::host_and_guest;
use crate::host::error::OrUsage;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Share {
    pub(super) host: PathBuf,
    guest: Option<PathBuf>,
}

impl Share {
    pub fn parse(argument: &OsStr) -> Share {
        let (host, guest) = host_and_guest(argument);
        Share { host: host.to_owned(), guest: guest.map(Path::to_owned) }
    }

    pub(super) fn check(&self) -> Result<()> {
        fs::read_dir(&self.host).map(drop).or_usage(self.complaint())
    }

    pub(super) fn add_to(&self, image: &mut Image) -> Result<()> {
        self.mount(image).or_usage(self.complaint())
    }

    fn mount(&self, image: &mut Image) -> Result<()> {
        let host = self.host.canonicalize()?;
        let same = if image.has_host_root() { &host } else { &self.host };
        let guest = image.resolve(self.guest.as_ref().unwrap_or(same));
        ensure!(guest.to_str().is_some(), "its name in the guest is not UTF-8");
        let is_reserved = guest.parent().is_none()
            || guest == Path::new("dev")
            || ["perfsieve", "proc", "sys"].iter().any(|reserved| guest.starts_with(reserved));
        ensure!(!is_reserved, "the guest needs /{} for itself", guest.display());
        if let Some(hidden) = image.file_below(&guest) {
            bail!(
                "it would hide /{} in the guest; name another place after a colon",
                hidden.display()
            );
        }
        image.mount(host, &guest, super::Access::ReadWrite)
    }

    fn complaint(&self) -> String {
        format!("cannot share {}", self.host.display())
    }
}
