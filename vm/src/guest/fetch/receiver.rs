//! Writes what a guest sends, and trusts none of its names.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, mem};

use anyhow::{Context, Error, Result, bail, ensure};
use perfsieve_protocol::file_transfer::Piece;

use super::destinations::move_to;
use super::staging::{Draft, Staging};
use super::{Arrival, Fetch};
use crate::host::files::real_path;

pub struct Receiver {
    fetches: Vec<Fetch>,
    transfer: Option<Transfer>,
}

/// Nothing reaches the destination before the transfer's end.
struct Transfer {
    fetch: Fetch,
    /// The user's own path may lead through links. Nothing below it may.
    destination: PathBuf,
    /// The name of what is arriving, below what is being fetched.
    current: PathBuf,
    draft: Option<Draft>,
    staging: Staging,
    entries: Vec<(PathBuf, Entry)>,
    arrival: Arrival,
    messages: Vec<String>,
}

enum Entry {
    Folder,
    /// Where a file or a link waits.
    Staged(PathBuf),
}

impl Receiver {
    pub fn new(fetches: Vec<Fetch>) -> Receiver {
        Receiver { fetches: fetches.into_iter().map(Fetch::for_one_boot).collect(), transfer: None }
    }

    pub fn is_in_a_transfer(&self) -> bool {
        self.transfer.is_some()
    }

    /// Gives what the user should be told. One file's trouble does not stop the others.
    pub fn take(&mut self, bytes: &[u8]) -> Vec<String> {
        match (Piece::from_bytes(bytes), &mut self.transfer) {
            (Ok(Piece::Start(index)), transfer) => {
                *transfer = self.fetches.get(index).cloned().map(Transfer::new);
                Vec::new()
            }
            (Ok(Piece::End), transfer) => transfer.take().map(Transfer::finish).unwrap_or_default(),
            (piece, Some(transfer)) => {
                if let Err(error) = piece.map_err(Into::into).and_then(|it| transfer.take(it)) {
                    transfer.fail(&error);
                }
                mem::take(&mut transfer.messages)
            }
            (_, None) => Vec::new(),
        }
    }
}

impl Transfer {
    fn new(fetch: Fetch) -> Transfer {
        let destination = real_path(&fetch.host);
        Transfer {
            fetch,
            staging: Staging::near(&destination),
            destination,
            current: PathBuf::new(),
            draft: None,
            entries: Vec::new(),
            arrival: Arrival::Whole,
            messages: Vec::new(),
        }
    }

    fn take(&mut self, piece: Piece) -> Result<()> {
        let cannot_write = || format!("cannot write {}", self.fetch.host.display());
        match piece {
            Piece::Folder(path) => {
                self.current = checked(&path)?;
                self.entries.push((self.current.clone(), Entry::Folder));
            }
            Piece::File { path, mode } => {
                self.current = checked(&path)?;
                let draft = self.staging.start_file(mode & 0o777 | 0o600);
                self.draft = Some(draft.with_context(cannot_write)?);
            }
            Piece::Data(bytes) => {
                if let Some(draft) = &mut self.draft {
                    draft.file.write_all(&bytes).with_context(cannot_write)?;
                }
            }
            Piece::EndOfFile => {
                if let Some(draft) = self.draft.take() {
                    let staged = self.staging.finish_file(draft).with_context(cannot_write)?;
                    self.entries.push((self.current.clone(), Entry::Staged(staged)));
                }
            }
            Piece::Link { .. } if self.fetch.recurs => {}
            Piece::Link { path, target } => {
                self.current = checked(&path)?;
                if stays_inside(&self.current, as_path(&target)) {
                    let staged =
                        self.staging.add_link(as_path(&target)).with_context(cannot_write)?;
                    self.entries.push((self.current.clone(), Entry::Staged(staged)));
                } else {
                    self.leave_out("it is a link that leads out of the folder");
                }
            }
            Piece::Special(path) => {
                const WHY: &str = "it is neither a file nor a folder";
                self.current = checked(&path)?;
                ensure!(!path.is_empty(), WHY);
                self.leave_out(WHY);
            }
            Piece::Missing => self.arrival = Arrival::Missing,
            Piece::Unreadable { path, cause } => {
                self.current = checked(&path)?;
                bail!(cause);
            }
            Piece::Start(_) | Piece::End => {}
        }
        Ok(())
    }

    fn finish(mut self) -> Vec<String> {
        for (name, entry) in mem::take(&mut self.entries) {
            self.current = name;
            if let Err(error) = self.put_in_place(entry) {
                self.fail(&error);
            }
        }
        self.fetch.note_end(self.arrival);
        self.messages
    }

    fn put_in_place(&mut self, entry: Entry) -> Result<()> {
        let mut path = self.destination.clone();
        for component in &self.current {
            ensure!(!path.is_symlink(), "{} is a link", path.display());
            path.push(component);
        }
        let Entry::Staged(staged) = entry else {
            let created = fs::create_dir_all(&path);
            return created.with_context(|| format!("cannot write {}", path.display()));
        };
        if path == self.destination && path.is_dir() {
            path.extend(self.fetch.guest.file_name());
        }
        if self.fetch.recurs {
            return move_to(&staged, &path);
        }
        if let Some(other) = self.fetch.destinations.place(&staged, &path)? {
            let name = self.name_in_guest();
            self.messages.push(format!(
                "warning: this run has already fetched {path:?}, so {name:?} is saved as {other:?}"
            ));
        }
        Ok(())
    }

    fn leave_out(&mut self, why: &str) {
        self.messages.push(format!("warning: left out {:?}: {why}", self.name_in_guest()));
    }

    fn fail(&mut self, error: &Error) {
        let cause = format!("{error:#}").replace(char::is_control, " ");
        let message = format!("cannot fetch {:?}: {cause}", self.name_in_guest());
        self.draft = None;
        if !matches!(self.arrival, Arrival::Failed(_)) {
            self.arrival = Arrival::Failed(message.clone());
        }
        self.messages.push(message);
    }

    fn name_in_guest(&self) -> PathBuf {
        self.fetch.guest.components().chain(self.current.components()).collect()
    }
}

fn checked(name: &[u8]) -> Result<PathBuf> {
    let name = as_path(name);
    let is_plain = name.components().all(|it| matches!(it, Component::Normal(_)));
    ensure!(is_plain, "the name {name:?} leads out of the folder");
    Ok(name.to_owned())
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
