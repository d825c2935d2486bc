//! Takes the files that a guest sends out of its result stream.

use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{mem, thread};

use perfsieve_protocol::Frame;

use crate::console::session::Ending;
use crate::guest::{Fetch, Receiver};
use crate::host::progress::note_once;

/// Times a guest's transfers, which are no part of the stage that they fall in.
#[derive(Default)]
pub(super) struct FetchClock {
    /// Counts their starts and ends, so it is odd during one.
    edges: Arc<AtomicUsize>,
    edges_seen: usize,
    limit: Duration,
    spent: Duration,
}

impl FetchClock {
    pub fn allowing(limit: Duration) -> FetchClock {
        FetchClock { limit, ..FetchClock::default() }
    }

    /// Gives the part of `elapsed` that counts against the stage. How long a transfer takes
    /// depends on the files and on the host, so one that takes too long is not the kernel's fault.
    pub fn charge(&mut self, elapsed: Duration) -> Result<Duration, Ending> {
        let edges = self.edges.load(Ordering::Relaxed);
        if mem::replace(&mut self.edges_seen, edges) != edges {
            self.spent = Duration::ZERO;
        } else if edges.is_multiple_of(2) {
            return Ok(elapsed);
        } else {
            self.spent += elapsed;
        }
        if self.spent > self.limit {
            return Err(Ending::Lost(format!(
                "a fetch did not end within {} s; raise --boot-timeout, or write to a --share",
                self.limit.as_secs_f64()
            )));
        }
        Ok(Duration::ZERO)
    }
}

/// A stream like `link` without the files. The guest sends them ahead of its last message, so they
/// are in place by the time that message comes out.
pub(super) fn without_files(
    link: UnixStream,
    fetches: &[Fetch],
    clock: &FetchClock,
) -> io::Result<UnixStream> {
    if fetches.is_empty() {
        return Ok(link);
    }
    let (outer, inner) = UnixStream::pair()?;
    let (mut requests, mut guest) = (inner.try_clone()?, link.try_clone()?);
    thread::spawn(move || io::copy(&mut requests, &mut guest));
    let (receiver, edges) = (Receiver::new(fetches.to_vec()), clock.edges.clone());
    thread::spawn(move || {
        // Whoever reads the other end finds out why the stream ended.
        let _ = sift(link, &inner, receiver, &edges);
        inner.shutdown(Shutdown::Both)
    });
    Ok(outer)
}

fn sift(
    link: UnixStream,
    mut rest: &UnixStream,
    mut receiver: Receiver,
    edges: &AtomicUsize,
) -> io::Result<()> {
    let mut link = Recorded { source: BufReader::new(link), bytes: Vec::new() };
    loop {
        link.bytes.clear();
        match Frame::read(&mut link) {
            Ok(Some(Frame::Stdin(piece))) => {
                let before = receiver.is_in_a_transfer();
                receiver.take(&piece).iter().for_each(|message| note_once(message));
                edges.fetch_add((before != receiver.is_in_a_transfer()).into(), Ordering::Relaxed);
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_transfer_has_a_deadline_of_its_own_and_takes_nothing_of_the_stage_s() {
        let second = Duration::from_secs(1);
        let mut clock = FetchClock::allowing(2 * second);
        let mut charge = |edges| {
            clock.edges.store(edges, Ordering::Relaxed);
            clock.charge(second).map(|own| own.as_secs())
        };
        let edges = [0, 1, 1, 1, 2, 2, 3, 3, 3];
        assert_eq!(edges.map(&mut charge), [1, 0, 0, 0, 0, 1, 0, 0, 0].map(Ok));
        assert!(matches!(charge(3), Err(Ending::Lost(_))));
    }
}
