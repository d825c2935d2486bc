//! QEMU's command line, and the kernel's.

use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use perfsieve_protocol::{Link, PORT_NAME, Plan};

use super::{Clock, Machine};
use crate::process::{self, Group};

pub const PROGRAM: &str = "qemu-system-x86_64";

/// With a thread for each CPU, QEMU 7.2 crashes guests that patch their own text, as attaching a
/// probe does ("int3: 0000", or an RCU stall). So CPUs take turns.
pub const TCG: &str = "tcg,thread=single";

/// An emulator that has just been started, by either backend.
pub struct Started {
    pub group: Group,
    pub link: UnixStream,
    pub console: PipeReader,
    pub description: String,
    /// For a backend that hides how QEMU ended: the file that only a killed QEMU leaves behind.
    pub pid_file: Option<PathBuf>,
}

pub fn start(machine: &Machine<'_>, plan: &Plan, folder: &Path) -> Result<Started> {
    let initramfs = folder.join("initramfs");
    let written = machine.image.write_initramfs(plan, &initramfs);
    written.with_context(|| format!("cannot write {}", initramfs.display()))?;

    // The small machine boots faster, but only a kernel that is known to support it may try.
    let has = |option| machine.config_value(option) == Some("y");
    let is_micro = cfg!(target_arch = "x86_64")
        && !machine.accelerator.is_kvm
        && machine.clock == Clock::Real
        && machine.link == Link::Virtio
        && ["CONFIG_VIRTIO_MMIO", "CONFIG_ACPI"].into_iter().all(has);
    let (model, bus) = if is_micro { ("microvm", "device") } else { ("pc", "pci") };
    let (accel, cpu) = if machine.accelerator.is_kvm { ("kvm", "host") } else { (TCG, "max") };

    let mut command = Command::new(PROGRAM);
    command.args(["-machine", model, "-accel", accel, "-cpu", cpu]);
    command.args(["-smp", &machine.cpus().to_string(), "-m", &machine.memory().to_string()]);
    command.args(["-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"]);
    if machine.clock == Clock::Instructions {
        command.args(["-icount", "shift=0,sleep=off"]);
    }
    command.arg("-kernel").arg(&machine.kernel.image).arg("-initrd").arg(initramfs);
    command.arg("-append").arg(format!("console=ttyS0 {}", kernel_arguments(machine)));
    command.args(["-chardev", "file,id=console,path=/dev/stdout", "-serial", "chardev:console"]);
    command.args(link_arguments(machine.link, "fd=0", bus)).args(debugger_arguments(machine));

    let (link, guest_link) = UnixStream::pair()?;
    let (console, guest_console) = io::pipe()?;
    command.stdin(OwnedFd::from(guest_link)).stdout(guest_console).stderr(Stdio::piped());
    let group = Group::spawn(&mut command)?;
    Ok(Started { group, link, console, description: process::describe(&command), pid_file: None })
}

pub fn link_arguments(link: Link, socket: &str, bus: &str) -> Vec<String> {
    let device = match link {
        Link::Serial => "-serial chardev:results".to_owned(),
        Link::Virtio => format!(
            "-device virtio-serial-{bus},id=perfsieve,max_ports=2 \
             -device virtserialport,bus=perfsieve.0,chardev=results,name={PORT_NAME}"
        ),
    };
    let chardev = ["-chardev".to_owned(), format!("socket,id=results,{socket}")];
    chardev.into_iter().chain(device.split(' ').map(String::from)).collect()
}

pub fn debugger_arguments(machine: &Machine<'_>) -> Vec<String> {
    let Some(socket) = &machine.gdb_socket else { return Vec::new() };
    let socket = format!("socket,id=gdb,server=on,wait=off,path={}", socket.display());
    ["-chardev", &socket, "-gdb", "chardev:gdb"].map(String::from).into()
}

pub fn kernel_arguments(machine: &Machine<'_>) -> String {
    // Nothing that a test does to the log level may hide a splat or drop a checkpoint.
    let mut line = "ignore_loglevel printk.devkmsg=on panic=-1 reboot=t mitigations=off".to_owned();
    // An oops kills one thread, and the rest of its process would wait for it until the deadline.
    line += " oops=panic";
    // Or a crash ahead of console_init() would leave no word.
    line += " earlyprintk=serial";
    if machine.is_debug() {
        // Or an allowed report would be KASAN's last.
        line += " kasan_multi_shot";
    }
    if !machine.accelerator.is_kvm {
        // On a busy host, an emulated guest that checks or calibrates its timers hangs, or quietly
        // loses its high-resolution ones.
        line += " tsc=reliable no_timer_check";
        let rate =
            if machine.clock == Clock::Instructions { Some(1_000_000) } else { *HOST_TSC_KHZ };
        let ticks = machine.config_value("CONFIG_HZ").and_then(|value| value.parse::<u64>().ok());
        line.extend(rate.map(|khz| format!(" tsc_early_khz={khz}")));
        line.extend(rate.zip(ticks).map(|(khz, hz)| format!(" lpj={}", khz * 1000 / hz.max(1))));
    }
    if machine.gdb_socket.is_some() {
        line += " nokaslr";
    }
    machine.options.append.iter().fold(line, |line, more| line + " " + more)
}

/// An emulated guest reads the host's time stamp counter.
static HOST_TSC_KHZ: LazyLock<Option<u64>> = LazyLock::new(measure_tsc_khz);

#[cfg(target_arch = "x86_64")]
fn measure_tsc_khz() -> Option<u64> {
    use std::time::{Duration, Instant};

    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    let counter = || unsafe { std::arch::x86_64::_rdtsc() };
    // Of several readings, the quickest was not preempted.
    let reading = || {
        let readings = (0..16).map(|_| (counter(), Instant::now(), counter()));
        readings.min_by_key(|(before, _, after)| after.wrapping_sub(*before))
    };
    let (first, start, _) = reading()?;
    std::thread::sleep(Duration::from_millis(4));
    let (last, end, _) = reading()?;
    u64::try_from(u128::from(last.checked_sub(first)?) * 1_000_000 / (end - start).as_nanos()).ok()
}

#[cfg(not(target_arch = "x86_64"))]
fn measure_tsc_khz() -> Option<u64> {
    None
}
