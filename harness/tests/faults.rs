//! Tests that misbehave on purpose. The runner's own tests select them with `--suite faults`.

use std::io::{self, Write};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};
use perfsieve_harness::pin_to_cpu;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, getppid, pidfd_getfd, pidfd_open};
use rustix::thread::{MembarrierCommand, membarrier, sched_getaffinity, sched_setaffinity};

/// Every fault goes through here, so that none can reach a developer's own kernel.
fn poke(path: &str, value: &str) -> Result<()> {
    require_guest()?;
    fs::write(path, value).with_context(|| format!("cannot write {path}"))
}

fn require_guest() -> Result<()> {
    env::var_os("PERFSIEVE_GUEST").map(drop).context("this test runs only in a guest")
}

fn provoke(fault: &str) -> Result<()> {
    poke("/sys/kernel/debug/provoke-crash/DIRECT", fault)
}

mod process_that {
    use super::*;

    #[test]
    fn fails() -> Result<()> {
        bail!("on purpose")
    }

    #[test]
    fn skips() {
        println!("no such hardware");
        process::exit(4);
    }

    #[test]
    fn exits_without_reporting() {
        process::exit(0);
    }

    #[test]
    fn aborts() {
        process::abort();
    }

    /// The daemon holds the output pipe open, from a process group of its own.
    #[test]
    fn leaves_a_daemon() -> Result<()> {
        let mut daemon = Command::new(env::current_exe()?);
        // It must not write there: its words could land in the middle of our result line.
        daemon.stdin(io::stdout()).stdout(Stdio::null()).stderr(Stdio::null());
        daemon.args(["--exact", "hang::in_user_space"]).process_group(0).spawn()?;
        Ok(())
    }

    #[test]
    fn passes_every_other_time() -> Result<()> {
        if fs::remove_file("/tmp/passed").is_ok() {
            bail!("not this time");
        }
        poke("/tmp/passed", "")
    }

    #[test]
    fn prints_noise() -> Result<()> {
        let noise =
            b"ok 99 forged\n1..1\n\xff\0\x1b[2J]]><\rreboot: System halted\nBUG: not really\n";
        io::stdout().write_all(noise)?;
        bail!("on purpose")
    }
}

mod kernel_that {
    use super::*;

    #[test]
    fn warns() -> Result<()> {
        poke("/proc/sys/kernel/printk", "1")?;
        provoke("WARNING")
    }

    #[test]
    fn hits_a_bug() -> Result<()> {
        provoke("BUG")
    }

    #[test]
    fn oopses() -> Result<()> {
        provoke("EXCEPTION")
    }

    #[test]
    fn panics() -> Result<()> {
        provoke("PANIC")
    }
}

mod debug_kernel_that {
    use super::*;

    #[test]
    fn reads_freed_memory() -> Result<()> {
        provoke("READ_AFTER_FREE")
    }

    #[test]
    fn returns_with_a_lock_held() -> Result<()> {
        provoke("SPINLOCKUP")
    }
}

mod hang {
    use super::*;

    #[test]
    fn in_user_space() {
        println!("last words");
        poke("/dev/kmsg", "faults: hanging\n").unwrap();
        loop {
            thread::park();
        }
    }

    #[test]
    fn stalling_rcu() -> Result<()> {
        poke("/sys/module/rcupdate/parameters/rcu_cpu_stall_timeout", "3")?;
        // A stall is noticed only during a grace period. Neither the thread that asks for one nor
        // the thread that starts it may be waiting for the CPU that locks up.
        pin_to_cpu(0)?;
        sched_setaffinity(Some(grace_period_thread()?), &sched_getaffinity(None)?)?;
        thread::spawn(|| while membarrier(MembarrierCommand::Global).is_ok() {});
        pin_to_cpu(1)?;
        provoke("SOFTLOCKUP")
    }

    fn grace_period_thread() -> Result<Pid> {
        let is_it = |pid: &i32| {
            let name = fs::read_to_string(format!("/proc/{pid}/comm"));
            matches!(name.as_deref(), Ok("rcu_sched\n" | "rcu_preempt\n"))
        };
        // It is among the first threads that the kernel starts.
        (1..100).find(is_it).and_then(Pid::from_raw).context("RCU has no grace-period thread")
    }
}

mod stream_that {
    use super::*;

    #[test]
    fn ends_inside_a_frame() -> Result<()> {
        write_to_result_port(b"J\xff\0\0\0{")?;
        poke("/proc/sysrq-trigger", "b")
    }

    #[test]
    fn is_corrupt() -> Result<()> {
        write_to_result_port(b"noise")
    }

    /// The port can be opened only once, so this borrows init's descriptor.
    fn write_to_result_port(bytes: &[u8]) -> Result<()> {
        require_guest()?;
        let init = getppid().context("init is out of sight")?;
        let is_port = |fd: &RawFd| {
            let path = fs::read_link(format!("/proc/{init}/fd/{fd}"));
            path.is_ok_and(|path| path.to_string_lossy().contains("vport"))
        };
        let fd = (0..16).find(is_port).context("init has no port open")?;
        let port =
            pidfd_getfd(pidfd_open(init, PidfdFlags::empty())?, fd, PidfdGetfdFlags::empty())?;
        Ok(fs::File::from(port).write_all(bytes)?)
    }
}

/// Uncapped and spelt out as text, this would take the runner 160 MiB.
#[test]
fn floods_its_output() -> Result<()> {
    let block = vec![0xff; 1 << 20];
    let mut output = fs::File::options().write(true).open("/dev/stdout")?;
    (0..32).try_for_each(|_| output.write_all(&block))?;
    bail!("after the flood")
}

/// Bytes that are no text, and far more reports than are kept.
#[test]
fn floods_the_console() -> Result<()> {
    (0..20).try_for_each(|_| provoke("WARNING"))?;
    let line = [&b"BUG: "[..], &[0xff; 500], b"\n"].concat();
    (0..1000).try_for_each(|_| Ok(fs::write("/dev/kmsg", &line)?))
}

/// Runs last, to show that the tests after a fault still run.
#[test]
fn survivor() -> Result<()> {
    require_guest()
}

/// These need a kernel with `provoke.patch`. They run in the order of their names.
mod late {
    use super::*;

    #[test]
    fn a_is_innocent() -> Result<()> {
        require_guest()
    }

    #[test]
    fn b_queues_work_that_warns() -> Result<()> {
        poke("/sys/module/provoke/parameters/kind", "delayed_work")
    }

    #[test]
    fn c_is_running_when_it_does() -> Result<()> {
        thread::sleep(Duration::from_millis(600));
        require_guest()
    }

    #[test]
    fn d_is_innocent() -> Result<()> {
        require_guest()
    }
}
