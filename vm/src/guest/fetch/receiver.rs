//! Writes what a guest sends, and trusts none of its names.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use perfsieve_protocol::file_transfer::Piece;
use tempfile::NamedTempFile;

use super::Fetch;
use crate::host::files;

pub struct Receiver {
    fetches: Vec<Fetch>,
    transfer: Option<Transfer>,
}

struct Transfer {
    fetch: Fetch,
    /// The name in the guest of what is arriving, for messages.
    current: PathBuf,
    /// It takes its name only once it is whole, so an older file is never lost to a part.
    file: Option<(NamedTempFile, PathBuf)>,
    is_whole: bool,
}

impl Receiver {
    pub fn new(fetches: Vec<Fetch>) -> Receiver {
        Receiver { fetches: fetches.into_iter().map(Fetch::for_one_boot).collect(), transfer: None }
    }

    /// Gives what the user should be told. One file's trouble does not stop the others.
    pub fn take(&mut self, bytes: &[u8]) -> Option<String> {
        let piece = Piece::from_bytes(bytes);
        if let Ok(Piece::Start(index)) = piece {
            self.transfer = self.fetches.get(index).cloned().map(|fetch| Transfer {
                current: fetch.guest.clone(),
                fetch,
                file: None,
                is_whole: true,
            });
            return None;
        }
        let transfer = self.transfer.as_mut()?;
        let taken = piece.map_err(Into::into).and_then(|piece| transfer.take(piece));
        match taken {
            Ok(None) => None,
            Ok(Some(why)) => Some(format!("warning: left out {:?}: {why}", transfer.current)),
            Err(error) => {
                (transfer.file, transfer.is_whole) = (None, false);
                let cause = format!("{error:#}").replace(char::is_control, " ");
                Some(format!("cannot fetch {:?}: {cause}", transfer.current))
            }
        }
    }
}

impl Transfer {
    /// Gives the reason if the piece is left out on purpose.
    fn take(&mut self, piece: Piece) -> Result<Option<&'static str>> {
        match piece {
            Piece::Folder(path) => {
                let path = self.destination(&path)?;
                fs::create_dir_all(&path).with_context(|| cannot_write(&path))?;
            }
            Piece::File { path, mode } => self.start_file(&path, mode)?,
            Piece::Data(bytes) => {
                if let Some((file, path)) = &mut self.file {
                    file.write_all(&bytes).with_context(|| cannot_write(path))?;
                }
            }
            Piece::EndOfFile => {
                if let Some((file, path)) = self.file.take() {
                    file.persist(&path)
                        .map_err(|it| it.error)
                        .with_context(|| cannot_write(&path))?;
                }
            }
            Piece::Link { .. } if self.fetch.recurs => {}
            Piece::Link { path, target } => {
                let link = self.destination(&path)?;
                if !stays_inside(as_path(&path), as_path(&target)) {
                    return Ok(Some("it is a link that leads out of the folder"));
                }
                ensure!(link.is_symlink() || !link.is_dir(), "{} is a folder", link.display());
                files::remove(&link)?;
                symlink(as_path(&target), &link).with_context(|| cannot_write(&link))?;
            }
            Piece::Special(path) => {
                const WHY: &str = "it is neither a file nor a folder";
                self.destination(&path)?;
                ensure!(!path.is_empty(), WHY);
                return Ok(Some(WHY));
            }
            Piece::Unreadable { path, cause } => {
                self.destination(&path)?;
                bail!(cause);
            }
            Piece::Missing => bail!("No such file or directory"),
            Piece::Start(_) => {}
            Piece::End => self.fetch.note_end(self.is_whole),
        }
        Ok(None)
    }

    fn start_file(&mut self, name: &[u8], mode: u32) -> Result<()> {
        let mut path = self.destination(name)?;
        if name.is_empty() && path.is_dir() {
            path.extend(self.fetch.guest.file_name());
        }
        let folder = path.parent().context("it has no name")?;
        let permissions = Permissions::from_mode(mode & 0o777 | 0o600);
        let file = fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().permissions(permissions).tempfile_in(folder));
        self.file = Some((file.with_context(|| cannot_write(&path))?, path));
        Ok(())
    }

    /// The user's own path may lead through links. Nothing below it may.
    fn destination(&mut self, name: &[u8]) -> Result<PathBuf> {
        let (name, guest) = (as_path(name), &self.fetch.guest);
        self.current = guest.components().chain(name.components()).collect();
        let host = &self.fetch.host;
        let mut path = host.canonicalize().or_else(|_| std::path::absolute(host))?;
        for component in name.components() {
            ensure!(matches!(component, Component::Normal(_)), "its name leads out of the folder");
            ensure!(!path.is_symlink(), "{} is a link", path.display());
            path.push(component);
        }
        Ok(path)
    }
}

/// A `..` after a name is refused, since that name may be a link itself.
fn stays_inside(link: &Path, target: &Path) -> bool {
    let mut steps = target.components().filter(|it| *it != Component::CurDir).peekable();
    let ups = std::iter::from_fn(|| steps.next_if_eq(&Component::ParentDir)).count();
    ups < link.components().count() && steps.all(|it| matches!(it, Component::Normal(_)))
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
