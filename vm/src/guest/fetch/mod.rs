//! `--fetch GUEST[:HOST]`.

mod receiver;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use rustix::fs::Access;

pub use self::receiver::Receiver;
use super::copy::split_at_last_colon;
use crate::host::error::OrUsage;

#[derive(Debug, Clone)]
pub struct Fetch {
    /// Relative to where jobs start.
    pub(super) guest: PathBuf,
    host: PathBuf,
    /// Whether it is sent after each job too. Each boot then gets a folder of its own in `host`.
    pub(super) recurs: bool,
    /// Whether the last transfer to each destination was whole. Shared by all clones, so that the
    /// command learns what its boots achieved.
    arrived: Arc<Mutex<BTreeMap<PathBuf, bool>>>,
}

impl Fetch {
    pub fn parse(argument: &OsStr) -> Fetch {
        let (guest, host) = split_at_last_colon(argument);
        let name = guest.file_name().unwrap_or_default();
        let host = match host {
            None => name.into(),
            Some(folder) if folder.as_os_str().as_bytes().ends_with(b"/") => folder.join(name),
            Some(path) => path.to_owned(),
        };
        Fetch { guest: guest.to_owned(), host, recurs: false, arrived: Arc::default() }
    }

    /// For a folder of the kernel's counters, which a crash or a reboot would lose.
    pub fn recurring(guest: &Path, host: PathBuf) -> Fetch {
        Fetch { guest: guest.to_owned(), host, recurs: true, arrived: Arc::default() }
    }

    pub fn destination(&self) -> PathBuf {
        self.host.clone()
    }

    fn for_one_boot(mut self) -> Fetch {
        static BOOTS: AtomicUsize = AtomicUsize::new(1);
        self.host.extend(self.recurs.then(|| BOOTS.fetch_add(1, Ordering::Relaxed).to_string()));
        self
    }

    pub(super) fn check(&self) -> Result<()> {
        let check = || {
            ensure!(self.guest.to_str().is_some_and(|it| !it.is_empty()), "that is no UTF-8 path");
            ensure!(self.host != Path::new(""), "name its destination after a colon");
            let host = std::path::absolute(&self.host)?;
            let nearest = host.ancestors().find(|path| path.exists()).unwrap_or(&host);
            let is_replaced = nearest == host && host.is_file();
            ensure!(is_replaced || nearest.is_dir(), "{} is not a folder", nearest.display());
            let folder = nearest.parent().filter(|_| is_replaced).unwrap_or(nearest);
            rustix::fs::access(folder, Access::WRITE_OK)
                .with_context(|| format!("cannot write to {}", folder.display()))
        };
        check().or_usage(format!("cannot fetch {}", self.guest.display()))
    }

    pub(super) fn has_arrived(&self) -> bool {
        let is_begun = !self.arrived.lock().expect("no panic").is_empty();
        is_begun && !self.has_failed()
    }

    /// Whether a guest tried in vain, and did not make up for it.
    pub fn has_failed(&self) -> bool {
        self.arrived.lock().expect("no panic").values().any(|is_whole| !is_whole)
    }

    fn note_end(&self, is_whole: bool) {
        self.arrived.lock().expect("no panic").insert(self.host.clone(), is_whole);
    }
}
