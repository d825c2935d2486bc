//! Finds the series of the other bases, with which a series shares its `common/` folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::build::patches::layout::COMMON;
use crate::build::patches::{Series, series_file};

pub struct Sibling {
    pub folder: PathBuf,
    /// The way to `folder` from the series whose sibling this is, such as `mainline` or `..`.
    pub relative: PathBuf,
    pub series: Series,
}

impl Sibling {
    /// Looks in the folder that really holds `common/`, and in the folders directly inside that.
    pub fn all_of(folder: &Path) -> Result<Vec<Sibling>> {
        let common_of = |folder: &Path| folder.join(COMMON).canonicalize().ok();
        let Some(common) = common_of(folder) else { return Ok(Vec::new()) };
        let (own, top) = (folder.canonicalize()?, common.parent().unwrap_or(&common));
        let entries = fs::read_dir(top)?.flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut folders = Vec::from_iter(inner.map(|entry| entry.path()).chain([top.to_owned()]));
        folders.retain(|other| {
            *other != own
                && common_of(other).as_ref() == Some(&common)
                && other.join(series_file::NAME).is_file()
        });
        folders.sort();
        let load = |folder: PathBuf| {
            let relative = match (folder.strip_prefix(&own), own.parent()) {
                (Ok(inside), _) => inside.to_owned(),
                (_, Some(parent)) => {
                    Path::new("..").join(folder.strip_prefix(parent).unwrap_or(&folder))
                }
                (_, None) => folder.clone(),
            };
            Ok(Sibling { series: Series::load(&folder)?, relative, folder })
        };
        folders.into_iter().map(load).collect()
    }

    /// For messages.
    pub fn title(&self) -> String {
        match self.series.base() {
            Some(release) => format!("the series for Linux {release}"),
            None => format!("the series in {}", self.folder.display()),
        }
    }
}
