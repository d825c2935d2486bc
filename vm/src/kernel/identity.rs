//! How a guest proves that it runs the kernel that it was given.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Offsets and sizes of the x86 boot protocol.
const MAGIC_OFFSET: usize = 0x202;
const VERSION_POINTER_OFFSET: usize = 0x20e;
const SECTOR: usize = 0x200;
const SETUP_LIMIT: u64 = 0x1_0400;

/// The header and name of an `NT_GNU_BUILD_ID` note of 20 bytes, the size that Kbuild asks for.
const BUILD_ID_NOTE: &[u8] = b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0";
const BUILD_ID_SIZE: usize = 20;
const PT_NOTE: u64 = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// From the bzImage's header: `RELEASE (USER@HOST) #1 SMP DATE`.
    pub version: String,
    /// The GNU build id in hexadecimal. Known only for a kernel that was built here.
    pub build_id: Option<String>,
}

impl Identity {
    pub fn of_image(image: &Path) -> Result<Identity> {
        let mut setup = Vec::new();
        File::open(image)?.take(SETUP_LIMIT).read_to_end(&mut setup)?;
        ensure!(!setup.starts_with(b"\x7fELF"), "it is an ELF file; use arch/x86/boot/bzImage");
        let version = version_string(&setup).context("it is not an x86 bzImage")?;
        Ok(Identity { version, build_id: None })
    }

    pub fn release(&self) -> &str {
        self.version.split(' ').next().unwrap_or_default()
    }

    /// Checks a guest's `/proc/version` and `/sys/kernel/notes`.
    pub fn verify(&self, proc_version: &str, notes: &[u8]) -> Result<()> {
        // /proc/version has the compiler between the builder and the build number.
        let (builder, build) = self.version.split_once(" #").unwrap_or((&self.version, ""));
        let running = proc_version.trim();
        ensure!(
            running.contains(&format!(" version {builder}")) && running.ends_with(build.trim()),
            "the guest runs `{running}`, not `{}`",
            self.version
        );
        let Some(expected) = &self.build_id else { return Ok(()) };
        let found = build_id(notes).unwrap_or_else(|| "none".to_owned());
        ensure!(found == *expected, "the guest's kernel has build id {found}, not {expected}");
        Ok(())
    }
}

/// The build id of a 64-bit little-endian ELF file.
pub(super) fn build_id_of(vmlinux: &Path) -> Result<String> {
    let file = File::open(vmlinux)?;
    let field = |offset: u64, size: usize| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes[..size], offset).map(|()| u64::from_le_bytes(bytes))
    };
    let (table, entry_size, count) = (field(0x20, 8)?, field(0x36, 2)?, field(0x38, 2)?);
    let mut notes = Vec::new();
    for header in (0..count).map(|index| table + index * entry_size) {
        if field(header, 4)? == PT_NOTE {
            (&file).seek(SeekFrom::Start(field(header + 0x08, 8)?))?;
            (&file).take(field(header + 0x20, 8)?).read_to_end(&mut notes)?;
        }
    }
    build_id(&notes).context("it has no build id")
}

/// The build id among ELF notes.
fn build_id(notes: &[u8]) -> Option<String> {
    let mut notes = notes.windows(BUILD_ID_NOTE.len() + BUILD_ID_SIZE).step_by(4);
    let id = notes.find_map(|note| note.strip_prefix(BUILD_ID_NOTE))?;
    Some(id.iter().map(|byte| format!("{byte:02x}")).collect())
}

fn version_string(setup: &[u8]) -> Option<String> {
    setup.get(MAGIC_OFFSET..)?.strip_prefix(b"HdrS")?;
    let pointer = u16::from_le_bytes(*setup.get(VERSION_POINTER_OFFSET..)?.first_chunk()?);
    let text = setup.get(SECTOR + usize::from(pointer)..)?.split(|&byte| byte == 0).next()?;
    (pointer != 0 && !text.is_empty()).then(|| String::from_utf8_lossy(text).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_version_and_build_id_pass() {
        let identity = Identity {
            version: "6.1.9 (a@b) #1 SMP Thu Jan  1".to_owned(),
            build_id: Some("07".repeat(BUILD_ID_SIZE)),
        };
        let banner = "Linux version 6.1.9 (a@b) (gcc 12, GNU ld 2.40) #1 SMP Thu Jan  1\n";
        let notes = |byte| [&[0; 24], BUILD_ID_NOTE, &[byte; BUILD_ID_SIZE]].concat();

        identity.verify(banner, &notes(7)).unwrap();
        identity.verify(banner, &notes(8)).unwrap_err();
        identity.verify(banner, &[]).unwrap_err();
        identity.verify(&banner.replace("6.1.9", "6.1.90"), &notes(7)).unwrap_err();
        identity.verify(&banner.replace("#1", "#2"), &notes(7)).unwrap_err();
    }
}
