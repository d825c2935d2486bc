use std::fmt::Debug;
use std::path::{Path, PathBuf};

use anyhow::Result;
use perfsieve::digest::Digest;
use perfsieve::files::Content;
use perfsieve::host::Host;
use perfsieve::source::{self, Manifest, Scope, Source, SourceFile};

fn items() {
    let _: fn(&str) -> PathBuf = source::packaged_tarball;
}

fn source_file()
where
    SourceFile: Debug + Send + Sync,
{
    let _: fn(&Path) -> Result<Option<SourceFile>> = SourceFile::read;
    let _: fn(&SourceFile) -> Digest = SourceFile::digest;
    let _: fn(&SourceFile) -> bool = SourceFile::is_link;
    let _: fn(SourceFile) -> Result<Content> = SourceFile::load;
    let _: fn(&SourceFile, &Path) -> Result<()> = SourceFile::write;
}

fn manifest()
where
    Manifest: Debug + Default + Eq + FromIterator<(String, Digest)> + PartialEq + Send + Sync,
{
    let _: fn(&Path) -> Result<Manifest> = Manifest::load;
    let _: fn(&Manifest, &Path) -> Result<()> = Manifest::save;
    let _: for<'s> fn(&'s Manifest, &str) -> Option<&'s Digest> = Manifest::get;
    let _: fn(&Manifest, Scope) -> Digest = Manifest::digest_of;
    let _: for<'a> fn(&'a Manifest, &'a Manifest) -> Vec<&'a str> = Manifest::differences;
}

fn manifest_names(this: &Manifest) -> impl Iterator<Item = &str> {
    Manifest::names(this)
}

fn scope(value: fn(&str) -> bool) -> Scope {
    value
}

fn source()
where
    Source: Clone + Debug + Send + Sync,
{
    let _: fn(&Host, Option<&Path>) -> Result<Source> = Source::open;
    let _: fn(&Host, &str) -> Result<Source> = Source::near;
    let _: fn(&Source) -> &Path = Source::dir;
    let _: fn(&Source) -> &str = Source::release;
    let _: fn(&Source) -> Digest = Source::digest;
    let _: fn(&Source, Scope) -> Digest = Source::digest_of;
    let _: fn(&Source) -> Digest = Source::lineage;
    let _: fn(&Source) -> Option<&Manifest> = Source::manifest;
    let _: fn(&Source, &str) -> Result<Option<Content>> = Source::read;
    let _: fn(&Source, &str) -> Result<Option<SourceFile>> = Source::file;
    let _: fn(&Source, &Path) -> Result<()> = Source::copy_to;
}
