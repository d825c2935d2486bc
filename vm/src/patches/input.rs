//! Reads input files within a size limit, and undoes what saving them may have done.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;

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
        let mut bytes = self.read_limited(File::open(path)?)?;
        if bytes.starts_with(b"\x1f\x8b") {
            bytes = self.read_limited(MultiGzDecoder::new(&bytes[..])).context("cannot gunzip")?;
        }
        self.bytes_read += bytes.len() as u64;
        let text = unix_newlines(decode(bytes)?);
        ensure!(!text.trim_ascii().is_empty(), "the file is empty");
        Ok(text)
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

fn decode(bytes: Vec<u8>) -> Result<Vec<u8>> {
    let utf16 = |text: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = text.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
        Ok(String::from_utf16(&units).context("the file is broken UTF-16")?.into_bytes())
    };
    match bytes.as_slice() {
        [0xef, 0xbb, 0xbf, text @ ..] => Ok(text.to_vec()),
        [0xff, 0xfe, text @ ..] => utf16(text, u16::from_le_bytes),
        [0xfe, 0xff, text @ ..] => utf16(text, u16::from_be_bytes),
        [0xfd, b'7', b'z', ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [b'B', b'Z', b'h', b'1'..=b'9', ..]
        | [b'P', b'K', 3, 4, ..] => bail!("the file is compressed, and not with gzip: unpack it"),
        _ => Ok(bytes),
    }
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
    text.split_inclusive(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line))
}
