//! The kernels that perfsieve carries a series for.

use std::path::PathBuf;

use crate::assets::Assets;

/// The `# base:` line of the series file gives the release, since `series refresh` moves it. The
/// source is the distribution's package for that release's branch, or else the release itself.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Base {
    pub name: &'static str,
    /// Holds the `series` file. It is relative to the assets.
    series_folder: &'static str,
}

const BASES: &[Base] = &[Base { name: "lts", series_folder: "patches" }];

impl Base {
    pub const DEFAULT: &Base = &BASES[0];

    pub fn series_folder(&self, assets: &Assets) -> PathBuf {
        assets.root().join(self.series_folder)
    }
}
