//! How a guest proves that it runs the kernel that it was given.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use object::{Endianness, ReadCache};

use super::image;

/// The kernel aligns its notes so, even on 64-bit machines.
const NOTE_ALIGNMENT: u64 = 4;

type Elf = FileHeader64<Endianness>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// From the image: `RELEASE (USER@HOST) #1 SMP DATE`.
    pub version: String,
    /// The GNU build id in hexadecimal. Known only for a kernel that was built here.
    pub build_id: Option<String>,
}

impl Identity {
    pub fn of_image(image: &Path) -> Result<Identity> {
        Ok(Identity { version: image::version_of(image)?, build_id: None })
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
        let notes = NoteIterator::new(Endianness::Little, NOTE_ALIGNMENT, notes)?;
        let found = build_id(notes, Endianness::Little).unwrap_or_else(|| "none".to_owned());
        ensure!(found == *expected, "the guest's kernel has build id {found}, not {expected}");
        Ok(())
    }
}

/// The build id of a 64-bit ELF file, of which only the headers and the notes are read.
pub(super) fn build_id_of(vmlinux: &Path) -> Result<String> {
    let file = &ReadCache::new(File::open(vmlinux)?);
    let header = Elf::parse(file)?;
    let endian = header.endian()?;
    let mut segments = header.program_headers(endian, file)?.iter();
    let id = segments.find_map(|segment| build_id(segment.notes(endian, file).ok()??, endian));
    id.context("it has no build id")
}

fn build_id(notes: NoteIterator<'_, Elf>, endian: Endianness) -> Option<String> {
    let mut notes = notes.map_while(Result::ok);
    let id =
        notes.find(|note| note.name() == ELF_NOTE_GNU && note.n_type(endian) == NT_GNU_BUILD_ID)?;
    Some(id.desc().iter().map(|byte| format!("{byte:02x}")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The header and name of an `NT_GNU_BUILD_ID` note of 20 bytes.
    const BUILD_ID_NOTE: &[u8] = b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0";
    const BUILD_ID_SIZE: usize = 20;
    /// Another owner's note of the same type.
    const XEN_NOTE: &[u8] = b"\x04\0\0\0\x04\0\0\0\x03\0\0\0Xen\0\0\0\0\0";

    #[test]
    fn only_the_same_version_and_build_id_pass() {
        let identity = Identity {
            version: "6.1.9 (a@b) #1 SMP Thu Jan  1".to_owned(),
            build_id: Some("07".repeat(BUILD_ID_SIZE)),
        };
        let banner = "Linux version 6.1.9 (a@b) (gcc 12, GNU ld 2.40) #1 SMP Thu Jan  1\n";
        let notes = |byte| [XEN_NOTE, BUILD_ID_NOTE, &[byte; BUILD_ID_SIZE]].concat();

        identity.verify(banner, &notes(7)).unwrap();
        identity.verify(banner, &notes(8)).unwrap_err();
        identity.verify(banner, &[]).unwrap_err();
        identity.verify(&banner.replace("6.1.9", "6.1.90"), &notes(7)).unwrap_err();
        identity.verify(&banner.replace("#1", "#2"), &notes(7)).unwrap_err();
    }
}
