//! Takes the files that a guest sends out of its result stream.

use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::thread;

use perfsieve_protocol::Frame;

use crate::guest::{Fetch, Receiver};
use crate::host::progress::note;

/// A stream like `link` without the files. The guest sends them ahead of its last message, so they
/// are in place by the time that message comes out.
pub(super) fn without_files(link: UnixStream, fetches: &[Fetch]) -> io::Result<UnixStream> {
    if fetches.is_empty() {
        return Ok(link);
    }
    let (outer, inner) = UnixStream::pair()?;
    let (mut requests, mut guest) = (inner.try_clone()?, link.try_clone()?);
    thread::spawn(move || io::copy(&mut requests, &mut guest));
    let receiver = Receiver::new(fetches.to_vec());
    thread::spawn(move || {
        // Whoever reads the other end finds out why the stream ended.
        let _ = sift(link, &inner, receiver);
        inner.shutdown(Shutdown::Both)
    });
    Ok(outer)
}

fn sift(link: UnixStream, mut rest: &UnixStream, mut receiver: Receiver) -> io::Result<()> {
    let mut link = Recorded { source: BufReader::new(link), bytes: Vec::new() };
    loop {
        link.bytes.clear();
        match Frame::read(&mut link) {
            Ok(Some(Frame::Stdin(piece))) => receiver.take(&piece).into_iter().for_each(note),
            Ok(Some(_)) => rest.write_all(&link.bytes)?,
            Ok(None) | Err(_) => return rest.write_all(&link.bytes),
        }
    }
}

/// Lets a corrupt frame be passed on as it came.
struct Recorded<R> {
    source: R,
    bytes: Vec<u8>,
}

impl<R: Read> Read for Recorded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.bytes.extend_from_slice(&buffer[..length]);
        Ok(length)
    }
}
