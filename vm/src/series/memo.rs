//! Small results, kept in the cache under a hash of all that made them.

use std::fs;
use std::marker::PhantomData;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::workspace::write_atomically;
use crate::build::patches::Series;
use crate::build::source::Source;
use crate::host::Host;
use crate::host::digest::Key;

pub struct Memo<T> {
    path: PathBuf,
    value: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Memo<T> {
    pub fn new(host: &Host, kind: &str, key: Key) -> Memo<T> {
        let key = key.with(env!("CARGO_PKG_VERSION")).finish();
        let path = host.cache.root().join(format!("series/{kind}/{}.json", key.short()));
        Memo { path, value: PhantomData }
    }

    /// For a result that holds for exactly this series on this source.
    pub fn of_series(host: &Host, kind: &str, series: &Series, source: &Source) -> Memo<T> {
        let key = series.patches().iter().fold(Key::new().with(source.digest()), |key, patch| {
            key.with(&patch.name).with(&patch.subject).with(patch.diff.text())
        });
        Memo::new(host, kind, key)
    }

    /// A result that cannot be read is made again.
    pub fn get(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(&self.path).ok()?).ok()
    }

    pub fn set(&self, value: &T) -> Result<()> {
        write_atomically(&self.path, &serde_json::to_vec(value)?)
    }
}
