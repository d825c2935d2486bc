//! How files travel from the guest to the runner.
//!
//! Each piece is the payload of a `Frame::Stdin`, which a guest sends for no other purpose.

use std::io;

use serde::{Deserialize, Serialize};

/// The first byte of a piece that is a file's content. All others are JSON.
const DATA: u8 = 0;

/// A path is relative to what is being fetched, and so is empty for that itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Piece {
    /// What follows belongs to this one of the layout's fetches.
    Start(usize),
    Folder(Vec<u8>),
    Link {
        path: Vec<u8>,
        target: Vec<u8>,
    },
    /// Followed by its `Data`, and by `EndOfFile` unless it could not be read to its end.
    File {
        path: Vec<u8>,
        mode: u32,
    },
    Data(Vec<u8>),
    EndOfFile,
    /// Something that has no content to fetch, such as a socket.
    Special(Vec<u8>),
    /// The guest does not have what is being fetched. Another guest of the run may.
    Missing,
    Unreadable {
        path: Vec<u8>,
        cause: String,
    },
    End,
}

impl Piece {
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        match self {
            Piece::Data(bytes) => Ok([&[DATA], &bytes[..]].concat()),
            other => Ok(serde_json::to_vec(other)?),
        }
    }

    pub fn from_bytes(bytes: &[u8]) -> io::Result<Piece> {
        match bytes {
            [DATA, data @ ..] => Ok(Piece::Data(data.to_vec())),
            json => Ok(serde_json::from_slice(json)?),
        }
    }
}
