//! Checking a release against the signature of the maintainer who made it.
//!
//! The signature of `sha256sums.asc` would prove less: a server makes it, of whatever it holds.

use std::env;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::host::error::OrUsage;
use crate::host::files;
use crate::host::process;

/// docs/install.md lists their fingerprints, and says where they come from.
const MAINTAINERS_KEYS: &[u8] = include_bytes!("release-keys.gpg");

/// The keys that may sign a release, in gpg's binary form.
#[derive(Debug)]
pub enum Keyring {
    Maintainers,
    Users(Vec<u8>),
}

impl Keyring {
    pub fn from_environment() -> Result<Keyring> {
        let Some(path) = env::var_os("PERFSIEVE_KERNEL_KEYRING").filter(|path| !path.is_empty())
        else {
            return Ok(Keyring::Maintainers);
        };
        let unusable = format!("cannot read PERFSIEVE_KERNEL_KEYRING, {}", path.display());
        Ok(Keyring::Users(fs::read(path).or_usage(unusable)?))
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Keyring::Maintainers => MAINTAINERS_KEYS,
            Keyring::Users(bytes) => bytes,
        }
    }

    /// `signature` is of the tarball without its compression.
    pub fn verify(&self, tarball: &Path, signature: &Path, scratch: &Path) -> Result<()> {
        for program in ["xz", "gpgv"] {
            ensure!(
                process::which(program).is_some(),
                "`{program}` is not installed; the `doctor` command names what is missing"
            );
        }
        files::replace(&scratch.join("keys.gpg"), self.bytes())?;
        // If xz fails, gpgv reads less than was signed.
        let pipeline = r#"xz --decompress --format=xz --threads=0 <"$1" |
            gpgv --homedir . --keyring ./keys.gpg "$2" -"#;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", pipeline, "sh"]).args([tarball, signature]);
        let output = process::capture(shell.current_dir(scratch).env("LC_ALL", "C"))?;
        let said = String::from_utf8_lossy(&output.stderr);
        let quoted: String = said.lines().map(|line| format!("\n  {line}")).collect();
        ensure!(
            output.status.success(),
            "it has no good signature by a trusted key{quoted}\n  \
             To trust another key, name the output of `gpg --export` in PERFSIEVE_KERNEL_KEYRING."
        );
        Ok(())
    }
}
