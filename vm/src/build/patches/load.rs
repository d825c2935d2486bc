//! Chooses the reader for what `--patches` names.

use std::path::Path;

use anyhow::Result;

use super::series::Series;
use super::{folder, git, input, series_file};
use crate::host::error::OrUsage;
use crate::host::progress::note;

impl Series {
    /// Reads a folder, a `series` file, a patch or a mailbox.
    pub fn load(path: &Path) -> Result<Series> {
        let mut reader = input::Reader::default();
        let series = Series::read(path, &mut reader);
        reader.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
        match series {
            Err(error) if error.is::<git::CannotRun>() => Err(error),
            other => other.or_usage(format!("cannot read the patches in {}", path.display())),
        }
    }

    pub(super) fn read(path: &Path, reader: &mut input::Reader) -> Result<Series> {
        if path.is_dir() {
            folder::load(path, reader)
        } else if path.file_name().is_some_and(|name| name == series_file::NAME) {
            folder::load_listed(path, reader)
        } else {
            folder::load_file(path, reader)
        }
    }
}
