//! Where a command's results go.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::host::error::{OrUsage, Status};
use crate::verdict::Verdict;

/// A reader that has seen enough, such as `head`, changes no verdict.
pub(super) fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the results"),
    }
}

pub(super) fn create_report(path: &Path) -> Result<File> {
    let created =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path));
    created.or_usage(format!("cannot write {}", path.display()))
}

pub fn status(verdict: Verdict) -> Status {
    match verdict {
        Verdict::Pass => Status::Success,
        Verdict::Unknown => Status::NoVerdict,
        Verdict::Fail => Status::KernelBad,
    }
}
