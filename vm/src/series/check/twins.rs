//! The files that two of our series both add, but store apart. The fewer, the less there is to keep.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::build::Base;
use crate::build::patches::{Series, series_file};
use crate::host::Host;
use crate::host::progress::note;

/// Lists them, if `series`, which was read from `path`, is one of ours.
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
    let sibling = Series::load(&other.series_folder(&host.assets))?;
    let (ours, theirs) = (series.added_files()?, sibling.added_files()?);
    let per_base = series.patches().iter().chain(sibling.patches()).filter(|it| !it.is_common());
    let stored_apart = BTreeSet::from_iter(per_base.flat_map(|patch| patch.diff.paths()));
    let (apart, once): (Vec<_>, Vec<_>) = (ours.keys())
        .filter(|path| theirs.contains_key(*path))
        .partition(|path| stored_apart.contains(path.as_path()));
    let mut text = format!(
        "files that {} adds too: {} stored once, {} for each base\n",
        other.name,
        once.len(),
        apart.len()
    );
    for path in apart {
        let likeness =
            if ours[path].digest() == theirs[path].digest() { "the same" } else { "differs" };
        text += &format!("     {likeness}: {}\n", path.display());
    }
    Ok(text)
}
