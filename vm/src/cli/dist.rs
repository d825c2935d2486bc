//! `dist`: a tarball with a binary that needs no checkout.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use crate::host::Host;
use crate::host::error::usage;
use crate::host::files;
use crate::host::process::{self, Log};
use crate::host::progress::Step;

pub fn run(host: &Host) -> Result<ExitCode> {
    let checkout =
        host.assets.checkout().ok_or_else(|| usage("`dist` works only in a checkout"))?;
    let target = target_folder(checkout)?;
    let output = target.join("dist");
    fs::create_dir_all(&output).with_context(|| format!("cannot create {}", output.display()))?;

    let step = Step::start("Building the release");
    let mut cargo = Command::new("cargo");
    cargo.current_dir(checkout).args(["build", "--release", "--locked", "--package", "perfsieve"]);
    Log::create(&output.join("build.log"))?.run(cargo, &step)?;
    step.finish();

    let name = format!("perfsieve-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let (tarball, partial) = (output.join(format!("{name}.tar.gz")), output.join("partial"));
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--force-local", "--sort=name", "--owner=0", "--group=0"]);
    tar.arg(format!("--transform=s,^,{name}/,")).arg("--file").arg(&partial);
    tar.arg("--directory").arg(target.join("release")).arg("perfsieve");
    tar.arg("--directory").arg(checkout).args([
        "CHANGELOG.md",
        "CONTRIBUTING.md",
        "LICENSE",
        "README.md",
        "docs",
    ]);
    if let Err(error) = process::stdout(&mut tar) {
        files::remove(&partial)?;
        return Err(error);
    }
    fs::rename(partial, &tarball)?;
    writeln!(io::stdout(), "{}", tarball.display())?;
    Ok(ExitCode::SUCCESS)
}

/// The user's settings may move it out of the checkout.
fn target_folder(checkout: &Path) -> Result<PathBuf> {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(checkout).args(["metadata", "--format-version=1", "--no-deps"]);
    let metadata: serde_json::Value = serde_json::from_slice(&process::stdout(&mut cargo)?)?;
    metadata["target_directory"].as_str().map(PathBuf::from).context("cargo names no target folder")
}
