//! Which work folder a source is built in.
//!
//! A developer's tree that has none yet moves in with the tarball of its release, if that has been
//! built. A copy of the folder would not do: Kbuild's own tools record their paths, and every
//! object depends on them.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::build::source::Source;
use crate::host::cache::{Cache, WorkFolder};
use crate::host::files;

/// In a tarball's folder: the release that was last built there.
const VACANCY: &str = "vacancy";

pub(super) fn open(cache: &Cache, source: &Source, purpose: &str) -> Result<WorkFolder> {
    let lineage = source.lineage();
    let own = format!("{purpose}-{}", lineage.short());
    let lodger = format!("lodger-{}", lineage.short());
    let mut name = &own;
    let others = cache.work_folders(purpose)?;
    if source.manifest().is_some() && !others.iter().any(|(other, _)| *other == own) {
        let suits = |folder: &Path| {
            fs::read_to_string(folder.join(VACANCY)).is_ok_and(|it| it == source.release())
        };
        let known = others.iter().find(|(_, folder)| folder.join(&lodger).exists());
        name = known
            .or_else(|| others.iter().find(|(_, folder)| suits(folder)))
            .map_or(name, |it| &it.0);
    }

    let folder = cache.work_folder(name)?;
    if *name != own {
        files::replace(&folder.path().join(lodger), "")?;
    }
    if source.manifest().is_none() || *name != own {
        files::replace(&folder.path().join(VACANCY), source.release())?;
    }
    Ok(folder)
}
