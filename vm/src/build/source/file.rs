//! A file as git sees it, hashed and copied without being held in memory.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::host::digest::{Digest, Key};
use crate::host::files::{self, Content};

#[derive(Debug)]
pub struct SourceFile {
    form: Form,
    digest: Digest,
}

#[derive(Debug)]
enum Form {
    /// Where the bytes are.
    File(PathBuf),
    /// The text of a symbolic link.
    Link(PathBuf),
}

impl SourceFile {
    /// `None` if there is no such file, or only a folder or a device.
    pub fn read(path: &Path) -> Result<Option<SourceFile>> {
        let read = || {
            let metadata = fs::symlink_metadata(path)?;
            Ok(if metadata.is_file() {
                let digest = stream(File::open(path)?, &metadata, io::sink())?;
                Some(SourceFile { form: Form::File(path.to_owned()), digest })
            } else if metadata.is_symlink() {
                Some(SourceFile::link(fs::read_link(path)?))
            } else {
                None
            })
        };
        let content = files::unless_missing(read()).map(Option::flatten);
        content.with_context(|| format!("cannot read {}", path.display()))
    }

    /// A file that had `digest` earlier in this run. Its bytes are checked only as they are used.
    pub(super) fn expected(path: &Path, digest: Digest) -> Result<SourceFile> {
        if path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Ok(SourceFile { form: Form::File(path.to_owned()), digest });
        }
        let content = SourceFile::read(path)?.filter(|content| content.digest == digest);
        content.with_context(|| changed(path))
    }

    pub(super) fn link(text: PathBuf) -> SourceFile {
        let digest = Content::Link(text.clone()).digest();
        SourceFile { form: Form::Link(text), digest }
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn is_link(&self) -> bool {
        matches!(self.form, Form::Link(_))
    }

    /// Reads it into memory. Fails if the file no longer has this content.
    pub fn load(self) -> Result<Content> {
        match self.form {
            Form::Link(text) => Ok(Content::Link(text)),
            Form::File(path) => {
                let content = Content::read(&path)?.filter(|now| now.digest() == self.digest);
                content.with_context(|| changed(&path))
            }
        }
    }

    /// Makes a new file, so that other hard links to the old one keep their content.
    pub fn write(&self, path: &Path) -> Result<()> {
        let cannot_write = || format!("cannot write {}", path.display());
        files::remove(path)?;
        path.parent().map_or(Ok(()), fs::create_dir_all).with_context(cannot_write)?;
        match &self.form {
            Form::Link(text) => symlink(text, path).with_context(cannot_write),
            Form::File(from) => {
                let copied = copy(from, path).with_context(|| {
                    format!("cannot copy {} to {}", from.display(), path.display())
                })?;
                ensure!(copied == self.digest, changed(from));
                Ok(())
            }
        }
    }
}

/// The digest of what was copied.
fn copy(from: &Path, to: &Path) -> io::Result<Digest> {
    let (original, copy) = (File::open(from)?, File::create(to)?);
    let metadata = original.metadata()?;
    if is_executable(&metadata) {
        copy.set_permissions(Permissions::from_mode(0o755))?;
    }
    stream(original, &metadata, copy)
}

fn stream(file: File, metadata: &Metadata, copy: impl Write) -> io::Result<Digest> {
    let kind = if is_executable(metadata) { "executable" } else { "plain" };
    Ok(Key::new().with(kind).with_stream(file, metadata.len(), copy)?.finish())
}

fn is_executable(metadata: &Metadata) -> bool {
    metadata.permissions().mode() & 0o100 != 0
}

fn changed(path: &Path) -> String {
    format!("{} changed while this run was reading it; run again", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changed_after_it_was_hashed_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let (path, copy) = (folder.path().join("file"), folder.path().join("copy"));
        fs::write(&path, "old").unwrap();
        let content = SourceFile::read(&path).unwrap().unwrap();
        assert_eq!(content.digest(), Content::Plain(b"old".into()).digest());
        content.write(&copy).unwrap();

        for text in ["new", "older", "ol"] {
            fs::write(&path, text).unwrap();
            let expected = SourceFile::expected(&path, content.digest()).unwrap();
            assert_eq!(expected.load().unwrap_err().to_string(), changed(&path));
            assert_eq!(content.write(&copy).unwrap_err().to_string(), changed(&path));
        }
    }
}
