//! Has QEMU write out a running guest, and read one in.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, PipeWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use flate2::CrcWriter;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::pipe::{SpliceFlags, fcntl_setpipe_size, splice};
use serde_json::json;

use super::store::{Contents, Draft};
use super::{checksum, migration};
use crate::machine::monitor::{Monitor, TIMEOUT};

const CHUNK: usize = 256 << 10;
/// The most that Linux allows any user by default.
const PIPE_SIZE: usize = 1 << 20;

/// The guest runs on afterwards, whether this succeeds or not.
pub(super) fn save_and_go_on(monitor: &mut Monitor, draft: &Draft) -> Result<Contents> {
    let saved = save(monitor, draft);
    // This fails only if the guest is beyond help, which its boot then reports.
    let _ = await_end_of_migration(monitor).and_then(|_| monitor.ask("cont", json!({})));
    saved
}

pub(super) fn save(monitor: &mut Monitor, draft: &Draft) -> Result<Contents> {
    let (stream, qemus_end) = UnixStream::pair()?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    monitor.pass_on("snapshot", qemus_end.as_fd())?;
    drop(qemus_end);
    // The defaults are for a network, and for a guest that must not be seen to stop.
    let limits = json!({ "max-bandwidth": 1_u64 << 40, "downtime-limit": 60_000 });
    monitor.ask("migrate-set-parameters", limits)?;
    monitor.ask("migrate", json!({ "uri": "fd:snapshot" }))?;
    let contents = write(BufReader::with_capacity(CHUNK, stream), draft);
    let status = await_end_of_migration(monitor)?;
    match contents {
        Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(error.into()),
        Ok(contents) if status == "completed" => Ok(contents),
        _ => bail!("QEMU says that it has {status}"),
    }
}

fn write(mut stream: BufReader<UnixStream>, draft: &Draft) -> io::Result<Contents> {
    let file = CrcWriter::new(File::create(draft.state())?);
    let mut state = BufWriter::with_capacity(CHUNK, file);
    let memory = match draft.memory_to_map {
        Some(size) => {
            let file = File::create_new(draft.memory())?;
            let name = migration::split(stream, size, &mut state, &file)?;
            name.zip(Some(checksum::of_sparse(&file)?))
        }
        None => io::copy(&mut stream, &mut state).map(|_| None)?,
    };
    state.flush()?;
    Ok(Contents { state: state.get_ref().crc().sum(), memory })
}

fn await_end_of_migration(monitor: &mut Monitor) -> Result<String> {
    for _ in 0..TIMEOUT.as_millis() {
        match monitor.ask("query-migrate", json!({}))?["status"].as_str().unwrap_or("failed") {
            status @ ("completed" | "failed" | "cancelled") => return Ok(status.to_owned()),
            _ => thread::sleep(Duration::from_millis(1)),
        }
    }
    bail!("QEMU does not finish")
}

/// Sends a saved guest to the QEMU at the other end of `pipe`. The pages of the file are not
/// copied on the way. If QEMU does not get them all, the guest's boot says so.
pub(super) fn load(file: &File, pipe: PipeWriter) -> Result<()> {
    // With the usual size, the two sides would take turns.
    let _ = fcntl_setpipe_size(&pipe, PIPE_SIZE);
    let (timeout, mut offset) = (TIMEOUT.try_into()?, 0);
    let has_room = || poll(&mut [PollFd::new(&pipe, PollFlags::OUT)], Some(&timeout));
    let mut send =
        || splice(file, Some(&mut offset), &pipe, None, PIPE_SIZE, SpliceFlags::NONBLOCK);
    // QEMU hangs up once it has what it needs, which may be before the end.
    while retry_on_intr(has_room)? > 0 && matches!(retry_on_intr(&mut send), Ok(1..)) {}
    Ok(())
}
