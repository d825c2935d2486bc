//! Reads input files within a size limit, and undoes what saving them may have done.

use std::fs::File;
use std::io::Read;
use std::mem;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;

use crate::host::text;

/// The most that all the files of one series may hold, once unpacked.
pub const LIMIT_MIB: u64 = 64;

#[derive(Default)]
pub struct Reader {
    bytes_read: u64,
    /// Signs that the input has lost a patch, where it may also be meant as it is.
    pub warnings: Vec<String>,
}

impl Reader {
    /// The file's text: unpacked, without a byte order mark, with Unix line endings.
    pub fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        let text = self.decode(File::open(path)?)?;
        ensure!(!text.trim_ascii().is_empty(), "the file is empty");
        Ok(text)
    }

    /// Like [`Reader::read`], but the text may be empty. Bytes that are not UTF-8 stay as they are.
    pub fn decode(&mut self, source: impl Read) -> Result<Vec<u8>> {
        let mut bytes = self.read_limited(source)?;
        if bytes.starts_with(b"\x1f\x8b") {
            bytes = self.read_limited(MultiGzDecoder::new(&bytes[..])).context("cannot gunzip")?;
        }
        self.bytes_read += bytes.len() as u64;
        ensure!(!is_compressed(&bytes), "the file is compressed, and not with gzip: unpack it");
        let mut text = Vec::with_capacity(bytes.len());
        text::decoded(&bytes[..]).read_to_end(&mut text)?;
        Ok(unix_newlines(text))
    }

    fn read_limited(&self, source: impl Read) -> Result<Vec<u8>> {
        let room = (LIMIT_MIB << 20) - self.bytes_read;
        let mut bytes = Vec::new();
        source.take(room + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= room,
            "the input is larger than the limit of {LIMIT_MIB} MiB"
        );
        Ok(bytes)
    }
}

/// The text of a file that goes with a series, however it was saved.
pub fn plain_text(file: &[u8]) -> Result<String> {
    Ok(String::from_utf8_lossy(&Reader::default().decode(file)?).into_owned())
}

/// Whether `bytes` start like xz, zstd, bzip2 or zip.
fn is_compressed(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0xfd, b'7', b'z', ..]
            | [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', ..]
            | [b'P', b'K', 3, 4, ..]
    )
}

/// Converts CRLF or CR, if the first line ends in it. Otherwise any CR is part of a patched file,
/// and stays.
pub fn unix_newlines(text: Vec<u8>) -> Vec<u8> {
    if !text.contains(&b'\n') {
        return text.into_iter().map(|byte| if byte == b'\r' { b'\n' } else { byte }).collect();
    }
    if !lines(&text).next().is_some_and(|line| line.ends_with(b"\r")) {
        return text;
    }
    let mut converted = Vec::with_capacity(text.len());
    for line in lines(&text) {
        converted.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
        converted.push(b'\n');
    }
    converted
}

/// The lines of `text`, without their newlines.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let unfinished = text.last().is_some_and(|&byte| byte != b'\n').then_some(text.len());
    let ends = memchr::memchr_iter(b'\n', text).chain(unfinished);
    ends.scan(0, |start, end| Some(&text[mem::replace(start, end + 1)..end]))
}
