//! How a guest proves that it runs the kernel that it was given.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use object::{Endianness, ReadCache};

/// Offsets and sizes of the x86 boot protocol.
const SETUP_SECTORS_OFFSET: usize = 0x1f1;
const SYSTEM_SIZE_OFFSET: usize = 0x1f4;
const BOOT_FLAG_OFFSET: usize = 0x1fe;
const MAGIC_OFFSET: usize = 0x202;
const VERSION_POINTER_OFFSET: usize = 0x20e;
const SECTOR: usize = 0x200;
const PARAGRAPH: u64 = 16;
const SETUP_LIMIT: u64 = 0x1_0400;

/// The kernel aligns its notes so, even on 64-bit machines.
const NOTE_ALIGNMENT: u64 = 4;

type Elf = FileHeader64<Endianness>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// From the bzImage's header: `RELEASE (USER@HOST) #1 SMP DATE`.
    pub version: String,
    /// The GNU build id in hexadecimal. Known only for a kernel that was built here.
    pub build_id: Option<String>,
}

impl Identity {
    pub fn of_image(image: &Path) -> Result<Identity> {
        let (file, mut setup) = (File::open(image)?, Vec::new());
        (&file).take(SETUP_LIMIT).read_to_end(&mut setup)?;
        ensure!(!setup.is_empty(), "it is empty");
        ensure!(!setup.starts_with(b"\x7fELF"), "it is an ELF file; use arch/x86/boot/bzImage");
        if let Some(promised) = promised_size(&setup) {
            let size = file.metadata()?.len();
            ensure!(
                size.next_multiple_of(PARAGRAPH) >= promised,
                "it is truncated: it has {size} bytes of the {promised} that its header gives; \
                 copy or build it again"
            );
        }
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

/// The size of the whole image, if it starts with a boot header. A signature comes on top of it.
fn promised_size(setup: &[u8]) -> Option<u64> {
    setup.get(BOOT_FLAG_OFFSET..)?.strip_prefix(b"\x55\xaa")?;
    setup.get(MAGIC_OFFSET..)?.strip_prefix(b"HdrS")?;
    let sectors = 1 + u64::from(setup[SETUP_SECTORS_OFFSET]);
    let paragraphs = u32::from_le_bytes(*setup[SYSTEM_SIZE_OFFSET..].first_chunk()?);
    Some(sectors * SECTOR as u64 + u64::from(paragraphs) * PARAGRAPH)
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

    /// The header and name of an `NT_GNU_BUILD_ID` note of 20 bytes.
    const BUILD_ID_NOTE: &[u8] = b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0";
    const BUILD_ID_SIZE: usize = 20;
    /// Another owner's note of the same type.
    const XEN_NOTE: &[u8] = b"\x04\0\0\0\x04\0\0\0\x03\0\0\0Xen\0\0\0\0\0";

    /// Reads `size` bytes of an image of 4096: a boot sector, 3 setup sectors and 128 paragraphs.
    fn read_image_of(size: usize) -> Result<Identity> {
        let fields: [(usize, &[u8]); 5] = [
            (0x1f1, &[3]),
            (0x1f4, &[128]),
            (0x1fe, b"\x55\xaa\xeb\x6aHdrS"),
            (0x20e, &[0, 2]),
            (0x400, b"6.1.9 (a@b) #1"),
        ];
        let mut image = vec![0; 4096];
        for (offset, bytes) in fields {
            image[offset..][..bytes.len()].copy_from_slice(bytes);
        }
        image.resize(size, 0);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, image).unwrap();
        Identity::of_image(file.path())
    }

    #[test]
    fn an_image_may_be_signed_or_end_inside_its_last_paragraph() {
        for size in [4081, 4096, 6000] {
            assert_eq!(read_image_of(size).unwrap().release(), "6.1.9");
        }
    }

    #[test]
    fn an_image_that_is_cut_off_is_named_as_such() {
        for size in [0x206, 0x404, 2048, 4080] {
            let error = read_image_of(size).unwrap_err().to_string();
            let expected = format!("it is truncated: it has {size} bytes of the 4096 ");
            assert!(error.starts_with(&expected), "{error}");
        }
        assert_eq!(read_image_of(0).unwrap_err().to_string(), "it is empty");
    }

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
