//! Where a guest's programs and libraries come from, and how more are compiled for it.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use object::elf::FileHeader64;
use object::read::elf::FileHeader;
use object::{Endianness, ReadCache};

use crate::host::Arch;
use crate::host::Host;
use crate::host::digest::Digest;
use crate::host::error::usage;
use crate::host::process;
use crate::host::setup;

#[derive(Debug, Clone)]
pub struct Platform {
    pub arch: &'static Arch,
    /// `None` if the host's own files serve.
    foreign: Option<Foreign>,
}

#[derive(Debug, Clone)]
struct Foreign {
    root: PathBuf,
    pkg_config: PathBuf,
}

impl Platform {
    /// Names all that the host lacks for it.
    pub fn open(host: &Host, arch: &'static Arch) -> Result<Platform> {
        if arch.is_the_hosts() {
            return Ok(Platform { arch, foreign: None });
        }
        setup::check_cross_guest(&host.cache, arch)?;
        let root = setup::foreign_root(&host.cache, arch);
        let root = root.with_context(|| format!("{arch} has no root folder"))?;
        // Its path goes into compiler flags, which make and the shell split and expand.
        if !root.to_string_lossy().chars().all(|it| it.is_alphanumeric() || "/._-+@~".contains(it))
        {
            let root = root.display();
            return Err(usage(format!(
                "make cannot work with {root}; give that root a plainer path"
            )));
        }
        let pkg_config = pkg_config_for(host, arch, &root)?;
        Ok(Platform { arch, foreign: Some(Foreign { root, pkg_config }) })
    }

    pub fn foreign_root(&self) -> Option<&Path> {
        self.foreign.as_ref().map(|foreign| foreign.root.as_path())
    }

    /// What its compiler and its programs read besides the system.
    pub fn folders(&self) -> Vec<PathBuf> {
        self.foreign.iter().flat_map(|it| [it.root.clone(), it.pkg_config.clone()]).collect()
    }

    /// The host's path of what a program of this platform opens as `path`.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let inside = self.foreign_root().zip(path.strip_prefix("/").ok());
        let inside = inside.map(|(root, relative)| root.join(relative));
        inside.filter(|inside| inside.exists()).unwrap_or_else(|| path.to_owned())
    }

    pub fn which(&self, program: &str) -> Option<PathBuf> {
        let Some(root) = self.foreign_root() else { return process::which(program) };
        let mut paths = ["usr/bin", "usr/sbin"].iter().map(|it| root.join(it).join(program));
        paths.find(|path| path.is_file())
    }

    /// The architecture of an ELF file that is for another guest than this one.
    pub fn stranger(&self, file: &Path) -> Option<&'static Arch> {
        let content = &ReadCache::new(File::open(file).ok()?);
        let header = FileHeader64::<Endianness>::parse(content).ok()?;
        let machine = header.e_machine(header.endian().ok()?);
        Arch::GUESTS.into_iter().find(|&arch| arch.elf_machine == machine && arch != self.arch)
    }

    /// Runs one of the guest's programs on the host, which is only for asking it to list something.
    pub fn command(&self, program: &Path) -> Command {
        let Some(root) = self.foreign_root() else { return Command::new(program) };
        let mut emulator = Command::new(format!("qemu-{}", self.arch.processor()));
        emulator.arg("-L").arg(root).arg(program);
        emulator
    }

    /// With its flags.
    pub fn compiler(&self) -> String {
        match self.foreign_root() {
            None => "gcc".to_owned(),
            Some(root) => format!("{}gcc --sysroot={}", self.arch.cross_prefix, root.display()),
        }
    }

    /// For the Makefiles below a kernel's `tools/`.
    pub fn make_arguments(&self) -> Vec<String> {
        let Some(Foreign { pkg_config, .. }) = &self.foreign else { return Vec::new() };
        vec![
            format!("ARCH={}", self.arch.kbuild),
            format!("CROSS_COMPILE={}", self.arch.cross_prefix),
            format!("CC={}", self.compiler()),
            format!("PKG_CONFIG={}", pkg_config.display()),
        ]
    }
}

/// perf wants `PKG_CONFIG` to be one word, and variables would reach the build's host tools too.
fn pkg_config_for(host: &Host, arch: &Arch, root: &Path) -> Result<PathBuf> {
    const NAME: &str = "pkg-config";
    let (root, triple) = (root.display(), arch.cross_prefix.trim_end_matches('-'));
    let script = format!(
        "#!/bin/sh\nexport PKG_CONFIG_SYSROOT_DIR={root} PKG_CONFIG_PATH=\n\
         export PKG_CONFIG_LIBDIR={root}/usr/lib/{triple}/pkgconfig:{root}/usr/lib/pkgconfig\n\
         exec {NAME} \"$@\"\n"
    );
    let entry = host.cache.entry("pkgconfig", &Digest::of(&script), |entry| {
        fs::write(entry.join(NAME), &script)?;
        Ok(fs::set_permissions(entry.join(NAME), Permissions::from_mode(0o755))?)
    })?;
    Ok(entry.join(NAME))
}
