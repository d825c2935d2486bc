//! The options that say how a run is judged and where it is kept.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::folder::RunFolder;
use crate::error::OrUsage;
use crate::host::Host;
use crate::verdict::expectations::Expectations;

const MAX_EXPECTATION_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct RunOptions {
    /// Known failures and allowed splats, with reasons; may be repeated
    #[arg(long, value_name = "FILE")]
    pub expect: Vec<PathBuf>,

    /// A new or empty folder for the console, config and versions [default: one in the cache]
    #[arg(long, value_name = "DIR")]
    run_dir: Option<PathBuf>,
}

impl RunOptions {
    pub fn expectations(&self, host: &Host) -> Result<Expectations> {
        let mut all = Expectations::default();
        for path in &self.expect {
            // An installed binary has no checkout, yet it carries the shipped files.
            let shipped = host.assets.root().join(path);
            let source = if !path.exists() && shipped.is_file() { &shipped } else { path };
            let name = path.display().to_string();
            let text = read(source).or_usage(format!("cannot read {name}"))?;
            all.extend(Expectations::parse(&name, &text).or_usage("bad expectation")?);
        }
        Ok(all)
    }

    pub fn folder(&self, host: &Host) -> Result<RunFolder> {
        self.folder_that_may_hold(host, None)
    }

    pub fn folder_that_may_hold(&self, host: &Host, report: Option<&Path>) -> Result<RunFolder> {
        match &self.run_dir {
            Some(path) => RunFolder::around(path, report),
            None => RunFolder::create(host),
        }
    }

    /// The arguments that judge another run in the same way.
    pub fn to_args(&self) -> Vec<OsString> {
        self.expect.iter().flat_map(|path| ["--expect".into(), path.into()]).collect()
    }
}

fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let size = File::open(path)?.take(MAX_EXPECTATION_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(size as u64 <= MAX_EXPECTATION_BYTES, "it is larger than 1 MiB");
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
