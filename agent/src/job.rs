//! Runs one job and clears up after it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use perfsieve_protocol::layout::Layout;
use perfsieve_protocol::lockstep::Request;
use perfsieve_protocol::{Job, Status, Streams};
use rustix::fs::Dir;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::link::Port;
use crate::output::Forwarders;
use crate::{own, system};

/// The inner error says why the job's program could not be executed.
pub fn run(job: &Job, layout: &Layout, port: &Port) -> Result<Result<Status, String>> {
    let (program, arguments) = job.argv.split_first().context("a job has no program")?;
    let mut command = Command::new(program);
    system::prepare(command.args(arguments), layout);
    let ends = connect(&mut command, job.streams).context("cannot set up a job's streams")?;
    let forwarders = Forwarders::start(ends.output, ends.errors, port)?;
    port.request(Request::JobStarts)?;
    let spawned = command.spawn();
    // The command holds the job's ends of the pipes, which would keep them open.
    drop(command);
    let pid = match spawned {
        Ok(child) => Pid::from_child(&child),
        Err(error) => return forwarders.finish().map(|()| Err(why_not_started(program, &error))),
    };

    if let Some(input) = ends.input {
        let port = port.clone();
        thread::spawn(move || port.forward_input(input));
    }

    let status = wait_for(pid)?;
    port.request(Request::JobHasEnded)?;
    kill_leftovers()?;
    if layout.keeps_disks {
        rustix::fs::sync();
    }
    forwarders.finish()?;
    Ok(Ok(status))
}

fn why_not_started(program: &str, error: &io::Error) -> String {
    let exists = program.contains('/') && fs::metadata(program).is_ok();
    match error.kind() {
        ErrorKind::NotFound if exists => {
            format!("cannot run {program:.1000}: the guest lacks its interpreter or its ELF loader")
        }
        _ => format!("cannot run {program:.1000}: {error}"),
    }
}

/// Init's ends of a job's standard streams.
struct Ends {
    input: Option<File>,
    output: File,
    errors: Option<File>,
}

fn connect(command: &mut Command, streams: Streams) -> io::Result<Ends> {
    match streams {
        Streams::Merged => {
            let (output, writer) = pipe()?;
            command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
            command.process_group(0);
            Ok(Ends { input: None, output, errors: None })
        }
        Streams::Separate => {
            let ((stdin, input), (output, stdout), (errors, stderr)) = (pipe()?, pipe()?, pipe()?);
            command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0);
            Ok(Ends { input: Some(input), output, errors: Some(errors) })
        }
        Streams::Terminal { rows, columns } => {
            let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
            let master = connect_terminal(command, size)?;
            Ok(Ends { input: Some(master.try_clone()?), output: master, errors: None })
        }
    }
}

fn pipe() -> io::Result<(File, File)> {
    let (reader, writer) = io::pipe()?;
    Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
}

fn connect_terminal(command: &mut Command, size: Winsize) -> io::Result<File> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = pty::openpt(flags)?;
    pty::unlockpt(&master)?;
    tcsetwinsize(&master, size)?;
    let slave = pty::ioctl_tiocgptpeer(&master, flags)?;
    command.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave).env("TERM", "xterm");
    let take_terminal = || {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(take_terminal) };
    Ok(master.into())
}

/// Waits for the job, and meanwhile reaps the orphans that come to init.
fn wait_for(job: Pid) -> Result<Status> {
    loop {
        if let Some((pid, status)) = wait(WaitOptions::empty())?
            && pid == job
        {
            let signal = status.terminating_signal().map(Status::Signal);
            return status.exit_status().map(Status::Code).or(signal).context("the job stopped");
        }
    }
}

/// Every survivor becomes init's child once its parent is dead, so this reaches them all.
fn kill_leftovers() -> Result<()> {
    loop {
        match wait(WaitOptions::NOHANG) {
            Err(Errno::CHILD) => return Ok(()),
            Err(error) => return Err(error).context("cannot reap a job's children"),
            Ok(Some(_)) => {}
            Ok(None) => {
                for child in children()? {
                    kill_process(child, Signal::KILL)?;
                }
                thread::sleep(Duration::from_millis(1));
            }
        }
    }
}

fn children() -> io::Result<impl Iterator<Item = Pid>> {
    Ok(Dir::new(own::PROC.read(".")?)?.flatten().filter_map(|entry| {
        let name = entry.file_name().to_str().ok()?;
        let (pid, mut stat) = (Pid::from_raw(name.parse().ok()?)?, Vec::new());
        own::PROC.read(&format!("{name}/stat")).ok()?.read_to_end(&mut stat).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        (Pid::from_raw(parent)? == getpid()).then_some(pid)
    }))
}
