//! Sends files to the runner.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use perfsieve_protocol::file_transfer::Piece;
use perfsieve_protocol::layout::Layout;
use perfsieve_protocol::{Frame, MAX_PAYLOAD};
use rustix::fs::{Mode, OFlags};

use crate::link::Port;
use crate::system::start_folder;

pub fn send_all(layout: &Layout, port: &Port) -> Result<()> {
    (0..layout.fetches.len()).try_for_each(|index| send_one(layout, index, port))
}

pub fn send_one(layout: &Layout, index: usize, port: &Port) -> Result<()> {
    let path = start_folder(layout).join(&layout.fetches[index]);
    let sent = send(port, Piece::Start(index))
        // The link that the user names is followed. Those below it are not.
        .and_then(|()| match fs::metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => send(port, Piece::Missing),
            found => send_tree(port, &path, Path::new(""), found),
        })
        .and_then(|()| send(port, Piece::End));
    sent.with_context(|| format!("cannot send {}", path.display()))
}

/// Fails only if the port does.
fn send_tree(port: &Port, path: &Path, name: &Path, found: io::Result<Metadata>) -> io::Result<()> {
    let bytes = || name.as_os_str().as_bytes().to_vec();
    let sent = found.and_then(|metadata| {
        if metadata.is_dir() {
            send(port, Piece::Folder(bytes()))?;
            fs::read_dir(path)?.try_for_each(|entry| {
                let entry = entry?;
                send_tree(port, &entry.path(), &name.join(entry.file_name()), entry.metadata())
            })
        } else if metadata.is_symlink() {
            let target = fs::read_link(path)?.into_os_string().into_vec();
            send(port, Piece::Link { path: bytes(), target })
        } else if metadata.is_file() {
            send(port, Piece::File { path: bytes(), mode: metadata.permissions().mode() })?;
            send_content(port, path)
        } else {
            send(port, Piece::Special(bytes()))
        }
    });
    sent.or_else(|error| send(port, Piece::Unreadable { path: bytes(), cause: error.to_string() }))
}

fn send_content(port: &Port, path: &Path) -> io::Result<()> {
    // A file such as trace_pipe would wait for more for ever.
    let mut file = File::from(rustix::fs::open(path, OFlags::NONBLOCK, Mode::empty())?);
    let mut buffer = vec![0; MAX_PAYLOAD - 16];
    loop {
        match file.read(&mut buffer) {
            Ok(length @ 1..) => send(port, Piece::Data(buffer[..length].to_vec()))?,
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => return send(port, Piece::EndOfFile),
        }
    }
}

fn send(port: &Port, piece: Piece) -> io::Result<()> {
    port.send(&Frame::Stdin(piece.to_bytes()?))
}
