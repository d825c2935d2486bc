use std::fmt::Debug;
use std::path::{Path, PathBuf};

use anyhow::Result;
use perfsieve::assets::Assets;
use perfsieve::cache::Cache;

fn assets()
where
    Assets: Clone + Debug + Send + Sync,
{
    let _: fn(&Cache) -> Result<Assets> = Assets::locate;
    let _: fn(&Assets) -> &Path = Assets::root;
    let _: fn(&Assets) -> Option<&Path> = Assets::checkout;
    let _: fn(&Assets) -> PathBuf = Assets::patches;
    let _: fn(&Assets) -> &'static str = Assets::program;
}
