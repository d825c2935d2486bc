//! The files that two of our series both add whole. The more are the same, the less there is to keep.

use std::path::Path;

use anyhow::Result;

use crate::build::Base;
use crate::build::patches::{Series, series_file};
use crate::host::Host;
use crate::host::progress::note;

/// Lists those that differ, if `series`, which was read from `path`, is one of ours.
pub fn print(host: &Host, path: &Path, series: &Series) {
    let named = path.canonicalize().ok();
    let is_checked = |base: &&Base| {
        let folder = base.series_folder(&host.assets);
        [folder.join(series_file::NAME), folder].iter().any(|it| it.canonicalize().ok() == named)
    };
    let Some(own) = Base::ALL.iter().find(is_checked) else { return };
    for other in Base::ALL.iter().filter(|other| *other != own) {
        match compare(host, series, other) {
            Ok(text) => print!("{text}"),
            // A fault in the other series is no finding about this one.
            Err(error) => {
                note(format_args!("warning: no comparison with {}: {error:#}", other.name))
            }
        }
    }
}

fn compare(host: &Host, series: &Series, other: &Base) -> Result<String> {
    let ours = series.added_files()?;
    let theirs = Series::load(&other.series_folder(&host.assets))?.added_files()?;
    let shared = Vec::from_iter(ours.keys().filter(|path| theirs.contains_key(*path)));
    let differing = shared.iter().filter(|path| ours[**path].digest() != theirs[**path].digest());
    let lines = Vec::from_iter(differing.map(|path| format!("     differs: {}\n", path.display())));
    Ok(format!(
        "files that {} adds too: {} the same, {} different\n{}",
        other.name,
        shared.len() - lines.len(),
        lines.len(),
        lines.concat()
    ))
}
