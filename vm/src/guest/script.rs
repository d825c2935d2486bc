//! Programs and scripts, with all that it takes to start them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use object::Endianness;
use object::elf::{ELFMAG, FileHeader64};
use object::read::elf::FileHeader;

use super::{Content, Image};
use crate::host::process;

/// The kernel reads no more of a script's first line, and follows no more interpreters.
const LINE_LIMIT: u64 = 256;
const DEPTH_LIMIT: usize = 4;

const BUSYBOX: &str = "/bin/busybox";

/// Refuses a file that no kernel would execute.
pub fn check_executable(content: &Content) -> Result<()> {
    let start = content.start(LINE_LIMIT)?;
    if start.starts_with(&ELFMAG) {
        return Ok(());
    }
    let is_marked =
        [&b"\xef\xbb\xbf"[..], b"\xff\xfe", b"\xfe\xff"].map(|it| start.starts_with(it));
    ensure!(
        !is_marked.contains(&true),
        "it starts with a byte order mark; save it as UTF-8 without one"
    );
    ensure!(
        !interpreters_in(&String::from_utf8_lossy(&start))?.is_empty(),
        "it is no ELF program, and its first line names no interpreter, as #!/bin/sh does"
    );
    Ok(())
}

impl Image {
    /// Adds a program of the user's with its libraries, or a script with its interpreter and busybox.
    pub fn add_executable(&mut self, source: &Path, guest: &Path) -> Result<()> {
        let (content, arch) = (Content::of_users_file(source)?, self.platform.arch);
        // Whether a 32-bit program runs is up to the kernel.
        if let Ok(header) = FileHeader64::<Endianness>::parse(&*content.start(LINE_LIMIT)?) {
            ensure!(
                header.e_machine(header.endian()?) == arch.elf_machine,
                "it is a program for another architecture, and the guest runs {arch}"
            );
        }
        self.add_content(content.clone(), guest)?;
        self.add_libraries_for(&content, source)?;
        self.add_interpreters(&content, DEPTH_LIMIT)
    }

    /// Adds nothing for a file that is no script, but refuses a program that only the host can run.
    pub(super) fn add_interpreter_of(&mut self, content: &Content, source: &Path) -> Result<()> {
        if let Some(arch) = self.platform.stranger(source).filter(|arch| arch.is_the_hosts()) {
            bail!("it is a program for {arch}, and the guest runs {}", self.platform.arch);
        }
        self.add_interpreters(content, DEPTH_LIMIT)
    }

    /// Stands in for the host's tools, under each name in `/bin` that is still free.
    pub fn add_busybox(&mut self) -> Result<()> {
        if self.has_host_root() || self.holds(Path::new(BUSYBOX)) {
            return Ok(());
        }
        self.add_stand_in(&self.busybox()?, Path::new(BUSYBOX)).map(drop)
    }

    pub(super) fn add_applet(&mut self, guest: &Path) -> Result<()> {
        self.add_busybox()?;
        self.add_stand_in_link(guest, Path::new(BUSYBOX))
    }

    fn add_interpreters(&mut self, script: &Content, depth: usize) -> Result<()> {
        let start = script.start(LINE_LIMIT)?;
        let interpreters = interpreters_in(&String::from_utf8_lossy(&start))?;
        ensure!(depth > 0 || interpreters.is_empty(), "its interpreters are scripts without end");
        for interpreter in interpreters {
            self.add_busybox()?;
            let is_searched = !interpreter.as_os_str().as_encoded_bytes().contains(&b'/');
            let guest = Path::new("/bin").join(&interpreter);
            let name = interpreter.file_name().unwrap_or_default();
            let source = if is_searched {
                name.to_str().and_then(|name| self.platform.which(name))
            } else {
                Some(self.platform.locate(&interpreter))
                    .filter(|path| path.is_file() && self.platform.stranger(path).is_none())
            };
            match source {
                // Busybox's `env` cannot split its argument, as `env -S` does.
                _ if self.holds(&guest) && name != "env" => {}
                _ if name == "sh" => self.add_applet(&guest)?,
                Some(source) => {
                    let content = self.add_stand_in(&source, &guest)?;
                    self.add_stand_in_link(&Path::new("/bin").join(name), &guest)?;
                    self.add_interpreters(&content, depth - 1)?;
                }
                None if !self.has_host_root() && self.is_applet(name)? => {
                    self.add_applet(&guest)?
                }
                None => {
                    let place =
                        self.platform.foreign_root().map(|root| format!(" in {}", root.display()));
                    let (name, place) = (interpreter.display(), place.unwrap_or_default());
                    bail!("its interpreter {name} is not installed{place}");
                }
            }
        }
        Ok(())
    }

    fn busybox(&self) -> Result<PathBuf> {
        super::tools::busybox(&self.platform).context("the guest needs busybox")
    }

    fn is_applet(&self, name: &OsStr) -> Result<bool> {
        let applets = process::text(self.platform.command(&self.busybox()?).arg("--list"))?;
        Ok(applets.lines().any(|applet| applet == name))
    }
}

/// The program on the `#!` line and, if that is `env`, the one that it runs.
fn interpreters_in(start: &str) -> Result<Vec<PathBuf>> {
    let Some(rest) = start.strip_prefix("#!") else { return Ok(Vec::new()) };
    let line = rest.split('\n').next().unwrap_or_default();
    ensure!(
        !line.ends_with('\r'),
        "its #! line ends in a carriage return; save it with Unix line ends"
    );
    let mut words = line.split_ascii_whitespace();
    let mut interpreters = Vec::from_iter(words.next().map(PathBuf::from));
    if interpreters.first().is_some_and(|first| first.ends_with("env")) {
        while let Some(word) = words.next().map(|word| word.strip_prefix("-S").unwrap_or(word)) {
            if ["-u", "-C"].contains(&word) {
                words.next();
            } else if !word.is_empty() && !word.starts_with('-') && !word.contains('=') {
                interpreters.push(word.into());
                break;
            }
        }
    }
    Ok(interpreters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_names_the_interpreters() {
        for (start, expected) in [
            ("#!/bin/bash -e\necho", &["/bin/bash"][..]),
            ("#! /usr/bin/env bash", &["/usr/bin/env", "bash"]),
            ("#!/usr/bin/env -S -u A B=c awk -f\n", &["/usr/bin/env", "awk"]),
            ("#!\n/bin/sh", &[]),
            ("\x7fELF", &[]),
        ] {
            assert_eq!(
                interpreters_in(start).unwrap(),
                Vec::from_iter(expected.iter().map(Path::new))
            );
        }
        let error = interpreters_in("#!/bin/bash\r\n").unwrap_err();
        assert!(error.to_string().contains("carriage return"));
    }
}
