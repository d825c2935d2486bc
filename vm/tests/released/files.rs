use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use perfsieve::digest::Digest;
use perfsieve::files::{self, Content};

use crate::is;

fn items() {
    let _: fn(&Path) -> Result<String> = files::read_or_empty;
    let _: fn(&Path, &Path) -> Result<()> = files::copy;
    let _: fn(&Path) -> Result<()> = files::remove;
}

fn content(value: Content)
where
    Content: Debug + Eq + PartialEq + Send + Sync,
{
    match value {
        Content::Plain(field) => is::<Vec<u8>>(field),
        Content::Executable(field) => is::<Vec<u8>>(field),
        Content::Link(field) => is::<PathBuf>(field),
    }
    let _: fn(&Path) -> Result<Option<Content>> = Content::read;
    let _: fn(&Content, &Path) -> Result<()> = Content::write;
    let _: fn(&Content) -> Digest = Content::digest;
}

fn files_replace(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    files::replace(path, bytes)
}

fn files_unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    files::unless_missing::<T>(result)
}
