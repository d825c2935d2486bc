//! Builds the harness for the guest, and keeps the result under a hash of its sources.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use serde::Deserialize;
use walkdir::WalkDir;

use crate::digest::Key;
use crate::host::Host;
use crate::process::{self, Log};
use crate::progress::Step;
use crate::verdict::selection::{Test, parse_listing};

/// What cargo reads. It wants each member's manifest, the runner's included.
const SOURCES: [&str; 6] =
    ["Cargo.lock", "Cargo.toml", "bpf-progs", "harness", "protocol", "vm/Cargo.toml"];
const CARGO_ARGUMENTS: &str = "build --locked --package perfsieve-harness --profile guest \
    --target x86_64-unknown-linux-gnu --bins";
const RUSTFLAGS: &str = "-C target-feature=+crt-static";

/// These are meant for the kernel or for the runner itself.
const FOREIGN_VARIABLES: [&str; 5] =
    ["CARGO_ENCODED_RUSTFLAGS", "CARGO_MAKEFLAGS", "CC", "CFLAGS", "MAKEFLAGS"];

/// A libtest binary of the harness.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Suite {
    #[default]
    Main,
    /// Tests that misbehave on purpose, for testing the runner
    Faults,
}

impl Suite {
    fn target(self) -> &'static str {
        match self {
            Suite::Main => "suite",
            Suite::Faults => "faults",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Binaries {
    folder: PathBuf,
    suite: Suite,
}

impl Binaries {
    /// Starts cargo only if the cache has nothing for these sources.
    pub fn build(host: &Host, suite: Suite) -> Result<Binaries> {
        let sources = read_sources(host.assets.root())?;
        let key = Key::new().with(CARGO_ARGUMENTS).with(RUSTFLAGS).with(suite.target());
        // Asking the compilers for their versions would slow every run, for programs that do the same.
        let key = key.with_all(env::var("CLANG"));
        let key = sources.iter().fold(key, |key, (path, bytes)| {
            key.with(path.as_os_str().as_encoded_bytes()).with(bytes)
        });
        let make = |entry: &Path| compile(host, &sources, suite, entry);
        let folder = host.cache.entry("guest", &key.finish(), make)?;
        Ok(Binaries { folder, suite })
    }

    /// One of the harness's programs, such as `init` or `bench`.
    pub fn program(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn suite(&self) -> PathBuf {
        self.program(self.suite.target())
    }

    pub fn tests(&self) -> Result<Vec<Test>> {
        let read = |name| fs::read_to_string(self.folder.join(name)).context("cannot list tests");
        Ok(parse_listing(&read("all.list")?, &read("ignored.list")?))
    }
}

type Sources = BTreeMap<PathBuf, Vec<u8>>;

fn read_sources(root: &Path) -> Result<Sources> {
    let mut sources = Sources::from([("vm/src/lib.rs".into(), Vec::new())]);
    // Editors keep their swap and lock files beside the sources.
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.') && !name.ends_with('~') && name != "target"
    };
    for top in SOURCES.iter().map(|name| root.join(name)).filter(|top| top.exists()) {
        for entry in WalkDir::new(top).into_iter().filter_entry(is_wanted) {
            let path = entry?.into_path();
            if path.is_file() {
                let bytes =
                    fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
                sources.insert(path.strip_prefix(root)?.to_owned(), bytes);
            }
        }
    }
    Ok(sources)
}

/// Builds from a copy: cargo trusts time stamps, which mean nothing between two checkouts, and an
/// edit during the build must not be stored under the hash of what came before it.
fn compile(host: &Host, sources: &Sources, suite: Suite, entry: &Path) -> Result<()> {
    let work = host.cache.work_folder("guest")?;
    let step = Step::start("Building the guest's programs");
    let copy = work.path().join("source");
    synchronise(sources, &copy).with_context(|| format!("cannot write to {}", copy.display()))?;

    let cargo = || {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.args(CARGO_ARGUMENTS.split(' ')).args(["--test", suite.target(), "--color", "never"]);
        cargo.arg("--target-dir").arg(work.path().join("target"));
        cargo.current_dir(&copy).env("RUSTFLAGS", RUSTFLAGS);
        FOREIGN_VARIABLES.iter().fold(&mut cargo, Command::env_remove);
        cargo
    };
    let mut log = Log::create(&work.path().join("build.log"))?.holding(work.lock());
    log.run(cargo(), &step).context("cannot build the harness")?;

    for line in process::text(cargo().arg("--message-format=json"))?.lines() {
        if let Ok(Artifact { target, executable }) = serde_json::from_str(line) {
            fs::copy(&executable, entry.join(target.name))
                .with_context(|| format!("cannot store {}", executable.display()))?;
        }
    }
    // Listing runs no test, so it is safe on the host.
    for (file, flags) in [("all.list", None), ("ignored.list", Some("--ignored"))] {
        let mut list = Command::new(entry.join(suite.target()));
        let listing = process::stdout(list.args(["--list", "--format", "terse"]).args(flags))?;
        fs::write(entry.join(file), listing).context("cannot store the list of tests")?;
    }
    step.finish();
    Ok(())
}

/// Rewrites only what differs, so that cargo rebuilds only that.
fn synchronise(sources: &Sources, copy: &Path) -> Result<()> {
    fs::create_dir_all(copy)?;
    for entry in WalkDir::new(copy).min_depth(1).contents_first(true) {
        let entry = entry?;
        let relative = entry.path().strip_prefix(copy)?;
        if entry.file_type().is_dir() {
            if fs::read_dir(entry.path())?.next().is_none() {
                fs::remove_dir(entry.path())?;
            }
        } else if !sources.contains_key(relative) {
            fs::remove_file(entry.path())?;
        }
    }
    for (relative, bytes) in sources {
        let path = copy.join(relative);
        if fs::read(&path).ok().as_ref() != Some(bytes) {
            fs::create_dir_all(path.parent().unwrap_or(copy))?;
            fs::write(&path, bytes)?;
        }
    }
    Ok(())
}

/// The part of cargo's JSON message that locates a program.
#[derive(Deserialize)]
struct Artifact {
    target: Target,
    executable: PathBuf,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}
