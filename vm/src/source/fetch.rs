//! Downloading a release from kernel.org or a mirror of it.

use std::env;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;

use crate::cache::Cache;
use crate::digest::Digest;
use crate::files;
use crate::process::Group;
use crate::progress::Step;

const DEFAULT_MIRROR: &str = "https://cdn.kernel.org/pub/linux/kernel";

/// The release's tarball, checked against the mirror's list of SHA-256 digests.
pub fn release(cache: &Cache, release: &str) -> Result<PathBuf> {
    let (folder, name) = location(release)?;
    let entry = cache.entry("download", &Digest::of(&name), |entry| {
        let mirror = env::var("PERFSIEVE_KERNEL_MIRROR").ok().filter(|url| !url.is_empty());
        let mirror = mirror.as_deref().unwrap_or(DEFAULT_MIRROR).trim_end_matches('/');
        let (url, list_url) =
            (format!("{mirror}/{folder}/{name}"), format!("{mirror}/{folder}/sha256sums.asc"));
        let step = Step::start(format!("Fetching {url}"));

        let list = entry.join("sha256sums.asc");
        download(&list_url, &list, &step)?;
        let expected = published_digest(&files::read_or_empty(&list)?, &name)
            .with_context(|| format!("{list_url} does not list {name}"))?;

        download(&url, &entry.join(&name), &step)?;
        let found = Digest::of_file(&entry.join(&name))?;
        ensure!(found == expected, "{url} has SHA-256 {found}, but {expected} is published");
        step.finish();
        Ok(())
    })?;
    Ok(entry.join(name))
}

/// The folder and name of a release on the mirror. The first of a branch has no `.0`.
fn location(release: &str) -> Result<(String, String)> {
    let numbers: Vec<u32> = release
        .split('.')
        .map(str::parse)
        .collect::<Result<_, _>>()
        .ok()
        .with_context(|| format!("`{release}` is not a stable release; use --kernel-src"))?;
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
