use std::fmt::Debug;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use perfsieve::cache::{Cache, Item, Lock, Scratch, WorkFolder};
use perfsieve::digest::Digest;

use crate::is;

fn item(value: Item)
where
    Item: Debug + Send + Sync,
{
    let Item { name, bytes, .. } = value;
    is::<String>(name);
    is::<u64>(bytes);
    let _: fn(&Item) -> String = Item::kind;
}

fn lock()
where
    Lock: Debug + Send + Sync,
{
    let _: fn(&Lock) -> io::Result<File> = Lock::share;
}

fn cache()
where
    Cache: Clone + Debug + Send + Sync,
{
    let _: fn(&Cache) = Cache::trim;
    let _: fn(&Cache) -> Result<Vec<Item>> = Cache::items;
    let _: fn(&Cache, &Item) -> Result<bool> = Cache::evict;
    let _: fn() -> Result<Cache> = Cache::open;
    let _: fn(&Path) -> Result<Cache> = Cache::at;
    let _: fn(&Cache) -> u64 = Cache::limit;
    let _: fn(&Cache) -> &Path = Cache::root;
    let _: fn(&Cache, &str, &Digest) -> Result<Option<PathBuf>> = Cache::find;
    let _: fn(&Cache, &Path) -> Result<bool> = Cache::pin;
    let _: fn(&Cache, &str) -> Result<WorkFolder> = Cache::work_folder;
    let _: fn(&Cache) -> Result<Scratch> = Cache::scratch;
    let _: fn(&Cache, &str) -> Result<Lock> = Cache::lock;
}

fn cache_entry(
    this: &Cache,
    kind: &str,
    key: &Digest,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    Cache::entry(this, kind, key, make)
}

fn work_folder()
where
    WorkFolder: Debug + Send + Sync,
{
    let _: fn(&WorkFolder) -> &Path = WorkFolder::path;
    let _: fn(&WorkFolder) -> &Lock = WorkFolder::lock;
}

fn scratch()
where
    Scratch: Debug + Send + Sync,
{
    let _: fn(&Scratch) -> &Path = Scratch::path;
}
