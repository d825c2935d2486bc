//! What every command starts from.

use anyhow::Result;

use crate::assets::Assets;
use crate::cache::Cache;

#[derive(Debug, Clone)]
pub struct Host {
    pub cache: Cache,
    pub assets: Assets,
}

impl Host {
    pub fn open() -> Result<Host> {
        Host::with(Cache::open()?)
    }

    pub fn with(cache: Cache) -> Result<Host> {
        let assets = Assets::locate(&cache)?;
        Ok(Host { cache, assets })
    }
}
