//! QEMU's command line.

use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use perfsieve_protocol::{Link, PORT_NAME, Plan};

use super::command_line::{arguments_for_init, kernel_arguments};
use super::debug::{self, Debugger};
use super::devices::Bus;
use super::lockstep::{Server, Start};
use super::monitor::Monitor;
use super::run_state::RunState;
use super::saved_memory::SavedMemory;
use super::{Machine, devices};
use crate::guest::{Attachments, Image};
use crate::host::process::{self, Group};

/// An emulator that has just been started, by either backend.
pub struct Started {
    pub group: Group,
    pub link: UnixStream,
    pub console: PipeReader,
    /// For a [`RunState`].
    pub monitor: UnixStream,
    pub description: String,
    /// For a backend that hides how QEMU ended: the file that only a killed QEMU leaves behind.
    pub pid_file: Option<PathBuf>,
    /// With either of these, the guest runs only once it has been started.
    pub server: Option<Server>,
    pub debugger: Option<Debugger>,
}

/// Where a guest comes from.
pub(super) enum Origin<'a> {
    /// A boot that goes straight to its jobs.
    Plan(&'a Plan),
    /// A boot that pauses. It gets the socket on which QEMU takes commands.
    Savable(&'a mut Option<UnixStream>),
    /// This stream, and the memory that was taken out of it.
    Saved(OwnedFd, Option<&'a SavedMemory>),
}

pub(super) fn start_from(
    machine: &Machine<'_>,
    origin: Origin<'_>,
    folder: &Path,
) -> Result<Started> {
    let mut command = hardware(machine, &machine.image.attachments, folder)?;
    let mut add_initramfs = |image: &Image, plan: &Plan| {
        let path = folder.join("initramfs");
        command.arg("-initrd").arg(&path);
        image
            .write_initramfs(plan, &path)
            .with_context(|| format!("cannot write {}", path.display()))
    };
    let start = match origin {
        Origin::Plan(_) => Start::Boot,
        Origin::Savable(_) => Start::ToBeSaved,
        Origin::Saved(..) => Start::Restored,
    };
    match origin {
        Origin::Plan(plan) => add_initramfs(&machine.image, plan)?,
        Origin::Savable(socket) => {
            let no_plan = Plan { nonce: 0, link: machine.link, jobs: Vec::new() };
            add_initramfs(&machine.image.pausing(), &no_plan)?;
            *socket = Some(Monitor::add_to(&mut command)?);
        }
        Origin::Saved(stream, memory) => {
            memory.map_or(Ok(()), |it| it.add_to(&mut command, machine.memory()))?;
            let address = format!("fd:{}", process::pass_on(&mut command, stream));
            command.args(["-incoming", &address]);
        }
    }
    let console = machine.hardware.arch.console;
    // A restored kernel has read its arguments, so the host's clock need not be measured for it.
    let arguments = if start == Start::Restored { arguments_for_init } else { kernel_arguments };
    command.arg("-append").arg(format!("console={console} {}", arguments(machine)));

    let (monitor, qemus_end) = UnixStream::pair()?;
    let address = format!("fd={}", process::pass_on(&mut command, qemus_end.into()));
    command.args(RunState::qemu_arguments(&address));
    let (link, guest_link) = UnixStream::pair()?;
    let (console, guest_console) = io::pipe()?;
    let mut server = None;
    if let Some(lockstep) = &machine.hardware.lockstep {
        let ends = (guest_link, guest_console);
        server = Some(Server::add_to(&mut command, lockstep, ends, start)?);
    } else {
        command.stdin(OwnedFd::from(guest_link)).stdout(guest_console);
    }
    let on_failure = machine.hardware.on_failure.as_ref();
    let debugger = (on_failure.filter(|it| it.wants_a_debugger() && start != Start::ToBeSaved))
        .map(|on_failure| Debugger::add_to(&mut command, on_failure, machine.folder.path()))
        .transpose()?;
    let group = Group::spawn(command.stderr(Stdio::piped()))?;
    let description = process::describe(&command);
    Ok(Started { group, link, console, monitor, description, pid_file: None, server, debugger })
}

/// All that a booted guest knows of its machine. It has not looked into any export yet.
pub(super) fn describe_hardware(machine: &Machine<'_>) -> Result<String> {
    let mut attachments = machine.image.attachments.clone();
    attachments.exports.iter_mut().for_each(|export| export.folder = "/".into());
    Ok(process::describe(&hardware(machine, &attachments, "".as_ref())?))
}

/// QEMU with the machine and its devices. Empty disks are made in `folder`.
fn hardware(machine: &Machine<'_>, attachments: &Attachments, folder: &Path) -> Result<Command> {
    // The small machine boots faster, but only a kernel that is known to support it may try.
    let has = |option| machine.config_value(option) == Some("y");
    let arch = machine.hardware.arch;
    let may_be_small = arch.is_the_hosts()
        && !machine.accelerator.is_kvm
        && !machine.accelerator.is_exact()
        && machine.link == Link::Virtio
        && devices::fit_the_small_machine(attachments)
        && ["CONFIG_VIRTIO_MMIO", "CONFIG_ACPI"].into_iter().all(has);
    let usual = if machine.accelerator.is_kvm { arch.kvm_machine } else { arch.machine };
    let small = arch.small_machine.filter(|_| may_be_small);
    let (model, bus) = small.map_or((usual, Bus::pci_for(machine)), |it| (it, Bus::Mmio));

    let mut command = Command::new(arch.qemu);
    command.args(["-machine", model]).args(machine.accelerator.qemu_arguments(arch));
    command.args(["-smp", &machine.cpus().to_string(), "-m", &machine.memory().to_string()]);
    command.args(["-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"]);
    command.arg("-kernel").arg(&machine.kernel.image);
    command.args(["-chardev", "file,id=console,path=/dev/stdout", "-serial", "chardev:console"]);
    command.args(link_arguments(machine.link, "fd=0", bus)).args(debugger_arguments(machine));
    command.args(devices::arguments(attachments, bus, folder)?);
    Ok(command)
}

pub(super) fn link_arguments(link: Link, socket: &str, bus: Bus) -> Vec<String> {
    let device = match link {
        Link::Serial => "-serial chardev:results".to_owned(),
        Link::Virtio | Link::Lockstep => format!(
            "-device {},id=perfsieve,max_ports=2 \
             -device virtserialport,bus=perfsieve.0,chardev=results,name={PORT_NAME}",
            bus.device("serial")
        ),
    };
    let chardev = ["-chardev".to_owned(), format!("socket,id=results,{socket}")];
    chardev.into_iter().chain(device.split(' ').map(String::from)).collect()
}

pub fn debugger_arguments(machine: &Machine<'_>) -> Vec<String> {
    machine.gdb_socket.iter().flat_map(|socket| debug::stub_arguments(socket)).collect()
}
