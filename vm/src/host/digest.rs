//! SHA-256 digests of content and of the inputs that made an artefact, and CRCs that show damage.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use flate2::CrcReader;
use sha2::{Digest as _, Sha256};

/// A CRC takes a millisecond for a kernel image, where SHA-256 may take thirty.
pub fn crc_of(file: &File) -> io::Result<u32> {
    let mut file = BufReader::with_capacity(256 << 10, CrcReader::new(file));
    io::copy(&mut file, &mut io::sink())?;
    Ok(file.get_ref().crc().sum())
}

/// Kept in hexadecimal, the form in which manifests hold many thousands of them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest([u8; 64]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Digest {
        Digest::finish(Sha256::new_with_prefix(bytes))
    }

    pub fn of_file(path: &Path) -> Result<Digest> {
        let mut hasher = Sha256::new();
        File::open(path)
            .and_then(|mut file| io::copy(&mut file, &mut hasher))
            .with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Digest::finish(hasher))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("a digest is ASCII")
    }

    /// Enough digits for a file name.
    pub fn short(&self) -> &str {
        &self.as_str()[..20]
    }

    fn finish(hasher: Sha256) -> Digest {
        let hex = format!("{:x}", hasher.finalize());
        Digest(hex.as_bytes().try_into().expect("SHA-256 has 64 digits"))
    }
}

impl FromStr for Digest {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Digest> {
        ensure!(text.len() == 64 && text.is_ascii(), "`{text}` is not a SHA-256 digest");
        Ok(Digest(text.as_bytes().try_into()?))
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.short())
    }
}

/// Digests a sequence of inputs, keeping the boundaries between them.
#[derive(Clone, Default)]
pub struct Key(Sha256);

impl Key {
    pub fn new() -> Key {
        Key::default()
    }

    #[must_use]
    pub fn with(mut self, input: impl AsRef<[u8]>) -> Key {
        let input = input.as_ref();
        self.0.update((input.len() as u64).to_le_bytes());
        self.0.update(input);
        self
    }

    /// Like [`with`](Self::with), for `length` bytes that also go to `copy` as they are read.
    pub fn with_stream(
        mut self,
        input: impl Read,
        length: u64,
        mut copy: impl Write,
    ) -> io::Result<Key> {
        self.0.update(length.to_le_bytes());
        let mut input = BufReader::with_capacity(64 << 10, input.take(length));
        while let chunk @ [_, ..] = input.fill_buf()? {
            self.0.update(chunk);
            copy.write_all(chunk)?;
            let used = chunk.len();
            input.consume(used);
        }
        Ok(self)
    }

    #[must_use]
    pub fn with_all(self, inputs: impl IntoIterator<Item: AsRef<[u8]>>) -> Key {
        let list = inputs.into_iter().fold(Key::new(), Key::with);
        self.with(list.finish())
    }

    pub fn finish(self) -> Digest {
        Digest::finish(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_published_test_vector() {
        let expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(Digest::of("abc"), expected.parse().unwrap());
    }

    #[test]
    fn moving_a_boundary_changes_the_key() {
        let key =
            |first: &[&str], second: &[&str]| Key::new().with_all(first).with_all(second).finish();
        assert_ne!(key(&["ab", "c"], &[]), key(&["a", "bc"], &[]));
        assert_ne!(key(&["a"], &["b"]), key(&["a", "b"], &[]));
    }
}
