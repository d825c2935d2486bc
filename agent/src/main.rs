//! The guest's first process: sets the system up, runs the plan's jobs and reports to the runner.
//!
//! It judges nothing and keeps no deadline. The runner does both, since a guest that hangs cannot.

mod checkpoint;
mod condition;
mod fetch;
mod job;
mod kernel_log;
mod kmemleak;
mod link;
mod output;
mod own;
mod resume;
mod root;
mod settle;
mod system;
mod warm_up;
mod workplace;

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, panic, process, thread};

use anyhow::{Context, Result};
use perfsieve_protocol::handover::Handover;
use perfsieve_protocol::layout::Layout;
use perfsieve_protocol::{
    Event, Frame, INIT_FAILED, Identity, Job, Link, NO_LINK, PLAN_PATH, Plan,
};
use perfsieve_protocol::{SETTINGS_PATH, Settings};
use serde::de::DeserializeOwned;

use crate::checkpoint::{FaultChecks, Stages};
use crate::condition::Condition;
use crate::kernel_log::log;
use crate::link::{Order, Port};
use crate::workplace::Workplace;

const LONGEST_TICK_NANOSECONDS: u64 = 10_000_000;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let entered = match arguments.as_slice() {
        _ if process::id() == 1 => root::enter_initramfs(),
        [flag] if flag == warm_up::DO_NOTHING => return ExitCode::SUCCESS,
        [flag] if flag == warm_up::STAND_BY => return warm_up::stand_by(),
        // Under virtme-ng, another init has booted the guest.
        [flag, image] if flag == "--enter" && root::is_virtme_guest() => {
            root::enter_image(Path::new(image))
        }
        _ => {
            eprintln!("This is the init of perfsieve's guests. Run `cargo xtask vm-test`.");
            return ExitCode::FAILURE;
        }
    };
    // If init ended, the kernel would panic, and be blamed for it.
    panic::set_hook(Box::new(|cause| give_up(&cause.to_string().replace('\n', " "))));
    if let Err(error) = entered.and_then(|()| run()) {
        give_up(&format!("{error:#}"));
    }
    await_the_end()
}

fn give_up(cause: &str) -> ! {
    let message = format!("{INIT_FAILED}{cause}");
    kernel_log::unsilence();
    if log(&message).is_err() {
        eprintln!("{message}");
    }
    await_the_end()
}

/// The runner stops the machine once it has read everything, so no last byte is lost.
fn await_the_end() -> ! {
    loop {
        thread::park();
    }
}

fn run() -> Result<()> {
    let (mut plan, Settings { mut layout, pauses }): (Plan, _) =
        (read(PLAN_PATH)?, read(SETTINGS_PATH)?);
    system::start(&layout.drivers)?;
    let Some(port) = Port::open(plan.link)? else { return log(NO_LINK) };
    let mut checks = FaultChecks::start()?;
    let hello = Event::Hello(identity()?);
    if pauses {
        Handover { plan, layout, settling: checks.settling, .. } =
            warm_up::during_handover(&port, &mut checks)?;
    } else {
        resume::date_files()?;
    }
    system::lay_out(&layout)?;

    let mut stages = Stages::after_boot(&plan, checks)?;
    let condition = (plan.jobs.len() > 1).then(|| Condition::note(&layout));
    port.report(hello)?;
    let mut workplace = Workplace::default();
    for (index, job) in plan.jobs.iter().enumerate() {
        if let Order::Shell(shell) = port.await_order(&stages.last_checkpoint())? {
            return run_shell(&shell, &layout, &port);
        }
        workplace.prepare(job, &layout)?;
        if plan.link == Link::Lockstep {
            // Each seed has the kernel's tick fall on other instructions.
            thread::sleep(Duration::from_nanos(plan.nonce % LONGEST_TICK_NANOSECONDS));
        }
        port.report(Event::Started { job: index })?;
        stages.before_job()?;
        let ended = job::run(job, &layout, &port)?;
        stages.after_job(job, condition.as_ref().and_then(Condition::spoilt_place))?;
        layout.recurring_fetch.map_or(Ok(()), |it| fetch::send_one(&layout, it, &port))?;
        port.report(match ended {
            Ok(status) => Event::Exited { job: index, status },
            Err(cause) => Event::NotStarted { job: index, cause },
        })?;
    }
    fetch::send_all(&layout, &port)?;
    stages.before_done()?;
    port.report(Event::Done)?;
    match port.await_order(&stages.last_checkpoint()) {
        Ok(Order::Shell(shell)) => run_shell(&shell, &layout, &port),
        _ => Ok(()),
    }
}

fn run_shell(shell: &Job, layout: &Layout, port: &Port) -> Result<()> {
    if let Err(cause) = job::run(shell, layout, port)? {
        port.send(&Frame::Stdout(format!("{cause}\r\n").into()))?;
    }
    port.report(Event::ShellClosed)
}

fn read<T: DeserializeOwned>(path: &str) -> Result<T> {
    let json =
        fs::read(Path::new("/").join(path)).with_context(|| format!("cannot read {path}"))?;
    serde_json::from_slice(&json).with_context(|| format!("cannot parse {path}"))
}

fn identity() -> Result<Identity> {
    Ok(Identity {
        version: fs::read_to_string("/proc/version").context("cannot read /proc/version")?,
        notes: fs::read("/sys/kernel/notes").unwrap_or_default(),
    })
}
