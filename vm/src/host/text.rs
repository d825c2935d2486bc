//! Reads the text files that users save: fragments, expectation files and the like.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// A file's text, in UTF-8 or in the encoding that its byte order mark names.
pub fn read(path: &Path, limit_mib: u64) -> Result<String> {
    let mut bytes = Vec::new();
    decoded(File::open(path)?).take((limit_mib << 20) + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit_mib << 20, "it is larger than {limit_mib} MiB");
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// UTF-16 becomes UTF-8, a byte order mark goes, and all other bytes pass as they are.
pub fn decoded(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Each line, trimmed, with its `FILE:LINE`. Joined files have byte order marks in the middle.
pub fn lines<'a>(file: &'a str, text: &'a str) -> impl Iterator<Item = (String, &'a str)> {
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    let is_blank = |character: char| character.is_whitespace() || character == '\u{feff}';
    let numbered = (1..).zip(text.split(line_end));
    numbered.map(move |(number, line)| (format!("{file}:{number}"), line.trim_matches(is_blank)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_marked_encoding_gives_the_same_text() {
        let utf16 =
            |bytes: fn(u16) -> [u8; 2]| "\u{feff}é=y\n".encode_utf16().flat_map(bytes).collect();
        let forms: [Vec<u8>; 4] = [
            "é=y\n".into(),
            "\u{feff}é=y\n".into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        for bytes in forms {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(read(file.path(), 1).unwrap(), "é=y\n");
        }
    }

    #[test]
    fn an_endless_file_is_refused() {
        let error = read(Path::new("/dev/zero"), 1).unwrap_err();
        assert_eq!(error.to_string(), "it is larger than 1 MiB");
    }
}
