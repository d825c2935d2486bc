//! Has QEMU write out a running guest, and read one in.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use flate2::{CrcReader, CrcWriter};
use rustix::fs::sendfile;
use rustix::io::Errno;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde_json::{Value, json};

/// How long QEMU may be silent.
const TIMEOUT: Duration = Duration::from_secs(60);
const CHUNK: usize = 256 << 10;

/// Of a saved guest. QEMU itself would load memory with wrong bytes in it.
pub(super) type Checksum = u32;

/// The runner's end of QMP.
pub(super) struct Monitor(BufReader<UnixStream>);

impl Monitor {
    pub fn open(socket: UnixStream) -> Result<Monitor> {
        socket.set_read_timeout(Some(TIMEOUT))?;
        let mut monitor = Monitor(BufReader::new(socket));
        monitor.ask("qmp_capabilities", json!({}))?;
        Ok(monitor)
    }

    /// The guest runs on afterwards, whether this succeeds or not.
    pub fn save(&mut self, path: &Path) -> Result<Checksum> {
        let saved = self.migrate_to(path);
        // This fails only if the guest is beyond help, which its boot then reports.
        let _ = self.await_end_of_migration().and_then(|_| self.ask("cont", json!({})));
        saved
    }

    fn migrate_to(&mut self, path: &Path) -> Result<Checksum> {
        let mut file = CrcWriter::new(File::create(path)?);
        let (stream, qemus_end) = UnixStream::pair()?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        self.ask_with("getfd", json!({ "fdname": "snapshot" }), qemus_end.as_fd())?;
        drop(qemus_end);
        // The defaults are for a network, and for a guest that must not be seen to stop.
        let limits = json!({ "max-bandwidth": 1_u64 << 40, "downtime-limit": 60_000 });
        self.ask("migrate-set-parameters", limits)?;
        self.ask("migrate", json!({ "uri": "fd:snapshot" }))?;
        io::copy(&mut BufReader::with_capacity(CHUNK, stream), &mut file)?;
        let status = self.await_end_of_migration()?;
        ensure!(status == "completed", "QEMU says that it has {status}");
        Ok(file.crc().sum())
    }

    fn await_end_of_migration(&mut self) -> Result<String> {
        for _ in 0..TIMEOUT.as_millis() {
            match self.ask("query-migrate", json!({}))?["status"].as_str().unwrap_or("failed") {
                status @ ("completed" | "failed" | "cancelled") => return Ok(status.to_owned()),
                _ => thread::sleep(Duration::from_millis(1)),
            }
        }
        bail!("QEMU does not finish")
    }

    fn ask(&mut self, command: &str, arguments: Value) -> Result<Value> {
        self.0.get_mut().write_all(request(command, arguments).as_bytes())?;
        self.answer()
    }

    fn ask_with(&mut self, command: &str, arguments: Value, file: BorrowedFd<'_>) -> Result<Value> {
        let (files, mut space) =
            ([file], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        let text = request(command, arguments);
        sendmsg(
            self.0.get_ref(),
            &[IoSlice::new(text.as_bytes())],
            &mut control,
            SendFlags::empty(),
        )?;
        self.answer()
    }

    /// Passes over the greeting and events.
    fn answer(&mut self) -> Result<Value> {
        loop {
            let line = (&mut self.0).lines().next().context("QEMU has gone")??;
            let mut message: Value = serde_json::from_str(&line)?;
            if let Some(cause) = message["error"]["desc"].as_str() {
                bail!("{cause}");
            }
            if let Some(answer) = message.get_mut("return") {
                return Ok(answer.take());
            }
        }
    }
}

fn request(command: &str, arguments: Value) -> String {
    format!("{}\n", json!({ "execute": command, "arguments": arguments }))
}

pub(super) fn checksum_of(file: &File) -> io::Result<Checksum> {
    let mut file = BufReader::with_capacity(CHUNK, CrcReader::new(file));
    io::copy(&mut file, &mut io::sink())?;
    Ok(file.get_ref().crc().sum())
}

/// Sends a saved guest to the QEMU at the other end of `stream`. The pages of the file are not
/// copied on the way.
pub(super) fn load(file: &File, stream: UnixStream) -> io::Result<()> {
    stream.set_write_timeout(Some(TIMEOUT))?;
    let mut offset = 0;
    // QEMU hangs up once it has what it needs, which may be before the end.
    while let Ok(1..) | Err(Errno::INTR) = sendfile(&stream, file, Some(&mut offset), 1 << 30) {}
    Ok(())
}
