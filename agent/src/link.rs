//! The guest's end of the port that carries results.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use perfsieve_protocol::{Event, Frame, Link, PORT_NAME};
use rustix::fs::{Mode, OFlags};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

const SECOND_SERIAL_PORT: &str =
    if cfg!(target_arch = "aarch64") { "/dev/ttyAMA1" } else { "/dev/ttyS1" };

#[derive(Clone)]
pub struct Port {
    device: Arc<File>,
    /// Keeps the frames of several threads whole.
    writing: Arc<Mutex<()>>,
}

impl Port {
    /// Opens the port, or gives `None` if the kernel cannot drive it.
    pub fn open(link: Link) -> Result<Option<Port>> {
        let path = match link {
            Link::Virtio => wait_for_virtio_port(),
            Link::Serial => Some(PathBuf::from(SECOND_SERIAL_PORT)).filter(|path| path.exists()),
        };
        let Some(path) = path else { return Ok(None) };
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device = rustix::fs::open(&path, flags, Mode::empty())
            .with_context(|| format!("cannot open {}", path.display()))?;
        if link == Link::Serial {
            let mut settings = tcgetattr(&device)?;
            settings.make_raw();
            tcsetattr(&device, OptionalActions::Now, &settings)?;
        }
        Ok(Some(Port { device: Arc::new(device.into()), writing: Arc::default() }))
    }

    /// For what is not a frame.
    pub fn device(&self) -> &File {
        &self.device
    }

    pub fn wait_to_proceed(&self) -> Result<()> {
        let frame = Frame::read(&mut &*self.device).context("cannot read the result port")?;
        ensure!(frame == Some(Frame::Proceed), "the runner sent {frame:?} between two jobs");
        Ok(())
    }

    pub fn report(&self, event: Event) -> Result<()> {
        self.send(&Frame::Event(event)).context("cannot write to the result port")
    }

    pub fn send(&self, frame: &Frame) -> io::Result<()> {
        let _writing = self.writing.lock();
        frame.write(&mut &*self.device)
    }

    /// Feeds `sink` until the runner ends the input or the job stops reading.
    pub fn forward_input(&self, mut sink: File) {
        while let Ok(Some(Frame::Stdin(bytes))) = Frame::read(&mut &*self.device) {
            if bytes.is_empty() || sink.write_all(&bytes).is_err() {
                return;
            }
        }
    }
}

/// The driver learns of ports and their names some time after it has probed the device.
fn wait_for_virtio_port() -> Option<PathBuf> {
    let has_device = fs::read_dir("/sys/bus/virtio/devices").ok()?.next().is_some();
    for _ in 0..if has_device { 10_000 } else { 0 } {
        for port in fs::read_dir("/sys/class/virtio-ports").ok()?.flatten() {
            let name = fs::read_to_string(port.path().join("name")).unwrap_or_default();
            if name.trim_end() == PORT_NAME {
                return Some(Path::new("/dev").join(port.file_name()));
            }
        }
        thread::sleep(Duration::from_millis(1));
    }
    None
}
