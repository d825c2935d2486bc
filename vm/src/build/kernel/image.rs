//! What a bootable image says of itself: x86's bzImage, and arm64's Image or Image.gz.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use regex::bytes::Regex;

use crate::host::Arch;

/// Offsets and sizes of the x86 boot protocol.
const SETUP_SECTORS_OFFSET: usize = 0x1f1;
const SYSTEM_SIZE_OFFSET: usize = 0x1f4;
const BOOT_FLAG_OFFSET: usize = 0x1fe;
const MAGIC_OFFSET: usize = 0x202;
const VERSION_POINTER_OFFSET: usize = 0x20e;
const SECTOR: usize = 0x200;
const PARAGRAPH: u64 = 16;
const SETUP_LIMIT: u64 = 0x1_0400;

const ARM64_MAGIC_OFFSET: usize = 0x38;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// QEMU unpacks no more.
const UNPACKED_LIMIT: u64 = 256 << 20;

/// Since 6.1 an image also holds a draft of this line, which has no build number.
const BANNER: &str = r"(?-u)Linux version ([!-~]+ \([ -~]*?\)) \([ -~]*\) (#[0-9][ -~]*)\n";

pub(super) fn arch_of(image: &Path) -> Result<&'static Arch> {
    let mut start = read_start(image)?;
    ensure!(!start.is_empty(), "it is empty");
    if start.get(MAGIC_OFFSET..).is_some_and(|rest| rest.starts_with(b"HdrS")) {
        return Ok(Arch::X86_64);
    }
    if start.starts_with(GZIP_MAGIC) {
        start = unpack(image, SETUP_LIMIT)?;
    }
    if start.get(ARM64_MAGIC_OFFSET..).is_some_and(|rest| rest.starts_with(b"ARM\x64")) {
        return Ok(Arch::ARM64);
    }
    let (x86, arm64) = (Arch::X86_64.image, Arch::ARM64.image);
    ensure!(!start.starts_with(b"\x7fELF"), "it is an ELF file; use {x86} or {arm64}");
    ensure!(!start.starts_with(b"MZ\0\0zimg"), "it is packed for EFI; use {arm64}");
    bail!("it is not an x86 bzImage or an arm64 Image")
}

/// As in `RELEASE (USER@HOST) #1 SMP DATE`.
pub(super) fn version_of(image: &Path) -> Result<String> {
    if arch_of(image)? == Arch::X86_64 {
        version_in_header(image)
    } else {
        version_in_banner(image)
    }
}

fn version_in_header(image: &Path) -> Result<String> {
    let setup = read_start(image)?;
    if let Some(promised) = promised_size(&setup) {
        let size = fs::metadata(image)?.len();
        ensure!(
            size.next_multiple_of(PARAGRAPH) >= promised,
            "it is truncated: it has {size} bytes of the {promised} that its header gives; \
             copy or build it again"
        );
    }
    version_string(&setup).context("its header names no version")
}

fn version_in_banner(image: &Path) -> Result<String> {
    let mut content = fs::read(image)?;
    if content.starts_with(GZIP_MAGIC) {
        content = unpack(image, UNPACKED_LIMIT)?;
    }
    let found = Regex::new(BANNER)?.captures(&content);
    let found =
        found.context("it names no version, so it may be truncated; copy or build it again")?;
    Ok(String::from_utf8_lossy(&[&found[1], &found[2]].join(&b' ')).into_owned())
}

fn read_start(image: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(image)?.take(SETUP_LIMIT).read_to_end(&mut start)?;
    Ok(start)
}

fn unpack(image: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    let unpacked = GzDecoder::new(File::open(image)?).take(limit).read_to_end(&mut content);
    unpacked.context("it cannot be unpacked; copy or build it again")?;
    Ok(content)
}

/// The size of the whole image, if it starts with a boot header. A signature comes on top of it.
fn promised_size(setup: &[u8]) -> Option<u64> {
    setup.get(BOOT_FLAG_OFFSET..)?.strip_prefix(b"\x55\xaa")?;
    let sectors = 1 + u64::from(setup[SETUP_SECTORS_OFFSET]);
    let paragraphs = u32::from_le_bytes(*setup[SYSTEM_SIZE_OFFSET..].first_chunk()?);
    Some(sectors * SECTOR as u64 + u64::from(paragraphs) * PARAGRAPH)
}

fn version_string(setup: &[u8]) -> Option<String> {
    let pointer = u16::from_le_bytes(*setup.get(VERSION_POINTER_OFFSET..)?.first_chunk()?);
    let text = setup.get(SECTOR + usize::from(pointer)..)?.split(|&byte| byte == 0).next()?;
    (pointer != 0 && !text.is_empty()).then(|| String::from_utf8_lossy(text).into_owned())
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;
    use tempfile::NamedTempFile;

    use super::*;

    fn saved(content: &[u8]) -> NamedTempFile {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, content).unwrap();
        file
    }

    fn arm64_image() -> Vec<u8> {
        let banner =
            |build| format!("Linux version 6.1.9 (a@b) (gcc (Debian 12) 12, ld) {build}\n\0");
        let text = ["Linux version %s (%s)\0".to_owned(), banner("# SMP "), banner("#1 SMP Thu")];
        [&[0xff; ARM64_MAGIC_OFFSET][..], b"ARM\x64", text.concat().as_bytes()].concat()
    }

    #[test]
    fn an_arm64_image_gives_its_final_banner_whether_packed_or_not() {
        let (plain, mut packed) = (arm64_image(), Vec::new());
        GzEncoder::new(&plain[..], Compression::fast()).read_to_end(&mut packed).unwrap();
        for file in [saved(&plain), saved(&packed)] {
            assert_eq!(arch_of(file.path()).unwrap(), Arch::ARM64);
            assert_eq!(version_of(file.path()).unwrap(), "6.1.9 (a@b) #1 SMP Thu");
        }
    }

    #[test]
    fn what_cannot_boot_is_named() {
        for (content, complaint) in [
            (&arm64_image()[..100], "it names no version"),
            (b"MZ\0\0zimg", "it is packed for EFI"),
            (b"\x1f\x8b\x08", "it cannot be unpacked"),
            (b"text", "it is not an x86 bzImage or an arm64 Image"),
        ] {
            let error = version_of(saved(content).path()).unwrap_err().to_string();
            assert!(error.starts_with(complaint), "{error}");
        }
    }

    /// Reads `size` bytes of an image of 4096: a boot sector, 3 setup sectors and 128 paragraphs.
    fn read_image_of(size: usize) -> Result<String> {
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
        version_of(saved(&image).path())
    }

    #[test]
    fn an_image_may_be_signed_or_end_inside_its_last_paragraph() {
        for size in [4081, 4096, 6000] {
            assert_eq!(read_image_of(size).unwrap(), "6.1.9 (a@b) #1");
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
}
