//! Downloading a release from kernel.org or a mirror of it.

use std::env;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;

use super::signature::Keyring;
use crate::host::cache::Cache;
use crate::host::digest::{Digest, Key};
use crate::host::files;
use crate::host::process::Group;
use crate::host::progress::{self, Step};

const DEFAULT_MIRROR: &str = "https://cdn.kernel.org/pub/linux/kernel";
const LIST: &str = "sha256sums.asc";

/// What becomes of a release for which a mirror of the user's choice has no signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfUnsigned {
    Refuse,
    Warn,
}

/// The release's tarball, checked against the mirror's list of digests and against its signature.
pub fn release(cache: &Cache, release: &str, if_unsigned: IfUnsigned) -> Result<PathBuf> {
    let (folder, name) = location(release)?;
    let mirror = users_mirror();
    let mirror = mirror.as_deref().unwrap_or(DEFAULT_MIRROR).trim_end_matches('/');
    let keyring = Keyring::from_environment()?;
    let may_be_unsigned = if_unsigned == IfUnsigned::Warn
        && mirror != DEFAULT_MIRROR
        && matches!(keyring, Keyring::Maintainers);

    let key = Key::new().with(&name).with(keyring.bytes()).finish();
    let entry = cache.entry("download", &key, |entry| {
        let (url, tarball) = (format!("{mirror}/{folder}/{name}"), entry.join(&name));
        let step = Step::start(format!("Fetching {url}"));

        let (list_url, list) = (format!("{mirror}/{folder}/{LIST}"), entry.join(LIST));
        download(&list_url, &list, &step)?;
        let expected = published_digest(&files::read_or_empty(&list)?, &name)
            .with_context(|| format!("{list_url} does not list {name}"))?;

        download(&url, &tarball, &step)?;
        let found = Digest::of_file(&tarball)?;
        ensure!(found == expected, "{url} has SHA-256 {found}, but {expected} is published");

        let signature = tarball.with_extension("sign");
        match download(&format!("{}sign", url.trim_end_matches("xz")), &signature, &step) {
            Ok(()) => keyring
                .verify(&tarball, &signature, cache.scratch()?.path())
                .with_context(|| format!("{url} is refused"))?,
            Err(error) if may_be_unsigned => progress::note(format_args!(
                "warning: only the mirror vouches for {name}, as it gives no signature: {error}"
            )),
            Err(error) => return Err(error.context("the mirror must also have its signature")),
        }
        step.finish();
        Ok(())
    })?;
    Ok(entry.join(name))
}

pub fn users_mirror() -> Option<String> {
    env::var("PERFSIEVE_KERNEL_MIRROR").ok().filter(|url| !url.is_empty())
}

/// The folder and name of a release on the mirror. The first of a branch has no `.0`.
fn location(release: &str) -> Result<(String, String)> {
    let numbers: Vec<u32> = release
        .split('.')
        .map(str::parse)
        .collect::<Result<_, _>>()
        .ok()
        .with_context(|| format!("only final releases are published with a signature. Get {release} with git or as a \
             tarball, and name it with --kernel-src"))?;
    let version = if numbers.len() == 3 { release.strip_suffix(".0") } else { None };
    Ok((format!("v{}.x", numbers[0]), format!("linux-{}.tar.xz", version.unwrap_or(release))))
}

fn published_digest(list: &str, name: &str) -> Option<Digest> {
    let mut rows = list.lines().filter_map(|line| line.split_once(' '));
    rows.find(|(_, file)| file.trim() == name)?.0.parse().ok()
}

fn download(url: &str, destination: &Path, step: &Step) -> Result<()> {
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--silent", "--show-error", "--location", "--globoff"]);
    // A stalled transfer is an error, not a hang.
    curl.args(["--connect-timeout", "30", "--speed-limit", "1024", "--speed-time", "60"]);
    curl.arg("--output").arg(destination).args(["--url", url]);
    let mut curl = Group::spawn(curl.stdin(Stdio::null()).stderr(Stdio::piped()))?;
    let status = loop {
        if let Some(status) = curl.try_wait()? {
            break status;
        }
        step.update(HumanBytes(destination.metadata().map_or(0, |file| file.len())));
        thread::sleep(Duration::from_millis(100));
    };
    let mut reason = String::new();
    curl.stderr.take().expect("piped").read_to_string(&mut reason)?;
    ensure!(status.success(), "cannot download {url}: {}", reason.trim());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_releases_as_the_mirror_does() {
        assert_eq!(location("6.1.190").unwrap(), ("v6.x".into(), "linux-6.1.190.tar.xz".into()));
        assert_eq!(location("6.12.0").unwrap().1, "linux-6.12.tar.xz");
        assert_eq!(location("6.0").unwrap().1, "linux-6.0.tar.xz");
        location("6.13.0-rc2").unwrap_err();
    }
}
