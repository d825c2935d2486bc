//! Has lcov's `genhtml` draw a report.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::report::Coverage;
use crate::error::OrUsage;
use crate::{files, process};

pub(crate) struct Html {
    genhtml: PathBuf,
    folder: PathBuf,
}

impl Html {
    /// Finds what would stop the drawing before a kernel is built for it, and removes the front
    /// page of an older report.
    pub fn prepare(folder: &Path) -> Result<Html> {
        let genhtml = process::which("genhtml");
        let genhtml = genhtml.context("--html needs `genhtml`; install the package lcov")?;
        fs::create_dir_all(folder).or_usage(format!("cannot create {}", folder.display()))?;
        files::remove(&folder.join("index.html"))?;
        Ok(Html { genhtml, folder: folder.canonicalize()? })
    }

    /// `sources` holds the files of the report. Only the added lines get a colour.
    pub fn draw(&self, coverage: &Coverage, sources: &Path) -> Result<()> {
        if coverage.total().executable == 0 {
            return files::replace(&self.folder.join("index.html"), "No added line has code.\n");
        }
        files::replace(&sources.join("added.info"), coverage.lcov())?;
        let mut genhtml = Command::new(&self.genhtml);
        genhtml.args(["--quiet", "--legend", "--no-function-coverage", "--title", "Added lines"]);
        genhtml.arg("--prefix").arg(sources).arg("--output-directory").arg(&self.folder);
        process::stdout(genhtml.arg("added.info").current_dir(sources)).map(drop)
    }
}
