//! Boots through virtme-ng, whose init then starts ours from the host's file system.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use perfsieve_protocol::Plan;

use super::command_line::kernel_arguments;
use super::qemu::{self, Started};
use super::{Machine, devices, locate};
use crate::console::capture::{tail, text};
use crate::host::process::{self, Group};

pub const PROGRAM: &str = "vng";

/// Its exit status however QEMU ended, unless the guest's command finished first.
pub const UNFINISHED: i32 = 255;

/// virtme-ng passes paths through a shell unquoted, so `folder` must have a plain name.
pub fn start(machine: &Machine<'_>, plan: &Plan, folder: &Path) -> Result<Started> {
    let arch = machine.hardware.arch;
    let (root, kernel, socket) =
        (folder.join("root"), folder.join(arch.image_name()), folder.join("link"));
    let prepare = || {
        machine.image.unpack(plan, &root)?;
        fs::copy(&machine.kernel.image, &kernel)?;
        anyhow::Ok(UnixListener::bind(&socket)?)
    };
    let listener = prepare().with_context(|| format!("cannot write to {}", folder.display()))?;

    let mut command = command()?;
    // It is always killed, and would leave its temporary files behind.
    command.arg("--run").arg(&kernel).current_dir(folder).env("TMPDIR", folder);
    command.args(["--verbose", "--force-9p", "--disable-microvm", "--user", "root"]);
    command.args(["--cpus", &machine.cpus().to_string()]);
    command.args(["--memory", &format!("{}M", machine.memory())]);
    command.args(["--append", &kernel_arguments(machine)]);
    let mut options =
        qemu::link_arguments(machine.link, &format!("path={}", socket.display()), "pci");
    options.extend(qemu::debugger_arguments(machine));
    let pid_file = folder.join("pid");
    options.extend(["-pidfile".to_owned(), pid_file.display().to_string()]);
    // Left to itself, it asks for `kvm:tcg`, and QEMU falls back without a word.
    command.arg("--disable-kvm");
    options.extend(machine.accelerator.qemu_arguments(arch));
    let mut line = format!("--qemu-opts={}", options.join(" ")).into_bytes();
    for argument in devices::arguments(&machine.image.attachments, "pci", folder)? {
        line.push(b' ');
        line.extend(shlex::bytes::try_quote(argument.as_bytes())?.iter());
    }
    command.arg(OsStr::from_bytes(&line));
    command.arg("--exec").arg(format!("{0}/init --enter {0}", root.display()));

    // It reopens its standard streams by name, which works for pipes. The console is its stderr.
    let (mut console, writer) = io::pipe()?;
    command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
    let mut group = Group::spawn(&mut command)?;
    let description = process::describe(&command);
    drop(command);

    listener.set_nonblocking(true)?;
    let deadline = Instant::now() + machine.boot_deadline();
    loop {
        match listener.accept() {
            Ok((link, _)) => {
                return Ok(Started { group, link, console, description, pid_file: Some(pid_file) });
            }
            Err(error) => ensure!(error.kind() == ErrorKind::WouldBlock, error),
        }
        if group.try_wait()?.is_some() || Instant::now() > deadline {
            group.kill_all();
            let mut output = Vec::new();
            console.read_to_end(&mut output)?;
            bail!("virtme-ng did not start QEMU\n{}", tail(&text(&output), 2000));
        }
        thread::sleep(Duration::from_millis(10));
    }
}

/// virtme-ng without arguments, wherever it is installed.
pub fn command() -> Result<Command> {
    // It looks for its own helper, virtme-run, on the path.
    let program = locate(PROGRAM)?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = program.parent().map(Path::to_owned).into_iter().chain(env::split_paths(&inherited));
    let mut command = Command::new(&program);
    command.env("PATH", env::join_paths(path)?);
    Ok(command)
}
