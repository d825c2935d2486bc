//! The options that say how a run is judged and where it is kept.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::leaks::LeakOptions;
use crate::host::Host;
use crate::host::error::OrUsage;
use crate::host::progress::note;
use crate::host::run_folder::RunFolder;
use crate::host::text;
use crate::verdict::expectations::Expectations;

const EXPECTATIONS_LIMIT_MIB: u64 = 16;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct RunOptions {
    /// Known failures and skips, and allowed splats, with reasons; may be repeated
    #[arg(long, value_name = "FILE")]
    pub expect: Vec<PathBuf>,

    /// A new or empty folder for the console, config and versions [default: one in the cache]
    #[arg(long, value_name = "DIR")]
    pub run_dir: Option<PathBuf>,

    #[command(flatten)]
    pub leaks: LeakOptions,
}

impl RunOptions {
    pub fn expectations(&self, host: &Host) -> Result<Expectations> {
        let mut all = Expectations::default();
        for path in &self.expect {
            // An installed binary has no checkout, yet it carries the shipped files.
            let shipped = host.assets.root().join(path);
            let source = if !path.exists() && shipped.is_file() { &shipped } else { path };
            let name = path.display().to_string();
            let text = text::read(source, EXPECTATIONS_LIMIT_MIB)
                .or_usage(format!("cannot read {name}"))?;
            all.extend(Expectations::parse(&name, &text).or_usage("bad expectation")?);
        }
        all.warnings().iter().for_each(|warning| note(format_args!("warning: {warning}")));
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
}
