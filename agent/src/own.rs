//! Init's own way into the kernel's file systems, which nothing that a job mounts or unmounts bars.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::OnceLock;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::mount::{OpenTreeFlags, open_tree};

pub static PROC: FileSystem = FileSystem::at("/proc");
pub static SYS: FileSystem = FileSystem::at("/sys");
pub static TRACING: FileSystem = FileSystem::at("/sys/kernel/tracing");
pub static DEBUG: FileSystem = FileSystem::at("/sys/kernel/debug");

/// A second mount that is attached nowhere. Files that are open in it do not keep the first busy.
pub struct FileSystem {
    path: &'static str,
    root: OnceLock<OwnedFd>,
}

/// Once they are mounted, and before any job runs.
pub fn take_hold() {
    for FileSystem { path, root } in [&PROC, &SYS, &TRACING, &DEBUG] {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        // A kernel before 5.2 cannot clone a mount.
        let plain = |_| rustix::fs::open(*path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        if let Ok(held) = open_tree(CWD, *path, flags).or_else(plain) {
            root.get_or_init(|| held);
        }
    }
}

impl FileSystem {
    const fn at(path: &'static str) -> FileSystem {
        FileSystem { path, root: OnceLock::new() }
    }

    pub fn open(&self, name: &str, flags: OFlags) -> io::Result<File> {
        let root = self.root.get().ok_or(io::ErrorKind::NotFound)?;
        Ok(rustix::fs::openat(root, name, flags | OFlags::CLOEXEC, Mode::empty())?.into())
    }

    pub fn read(&self, name: &str) -> io::Result<File> {
        self.open(name, OFlags::RDONLY)
    }

    pub fn write(&self, name: &str, text: &str) -> io::Result<()> {
        io::Write::write_all(&mut self.open(name, OFlags::WRONLY)?, text.as_bytes())
    }
}
