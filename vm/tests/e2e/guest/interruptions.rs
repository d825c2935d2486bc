//! However a run ends, it leaves nothing behind and claims no pass.

use std::fs::File;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};

use super::Run;
use crate::toy::{Outcome, spawn, wait_until};

fn hanging(run: &Run) -> Child {
    // A background job inherits an ignored SIGINT.
    let mut runner =
        spawn(&mut through(&["env", "--default-signal"], &run.faults("hang::in_user_space")));
    wait_until("the test hangs", || {
        assert_eq!(runner.try_wait().unwrap(), None);
        run.read("run/console.log").contains("faults: hanging")
    });
    runner
}

fn through(wrapper: &[&str], inner: &Command) -> Command {
    let mut command = Command::new(wrapper[0]);
    command.args(&wrapper[1..]).arg(inner.get_program()).args(inner.get_args());
    command
}

pub fn send(process: Option<i32>, signal: Signal) {
    kill_process(process.and_then(Pid::from_raw).unwrap(), signal).unwrap();
}

#[test]
#[ignore = "boots a guest"]
fn no_signal_to_the_runner_leaves_qemu_running() {
    // All run at once, on one cache.
    let runs = [Signal::INT, Signal::TERM, Signal::KILL].map(|signal| {
        let run = Run::new();
        (hanging(&run), run, signal)
    });
    for (mut runner, run, signal) in runs {
        assert!(run.qemu().is_some());
        kill_process(Pid::from_child(&runner), signal).unwrap();
        assert!(!runner.wait().unwrap().success());
        wait_until("QEMU is gone", || run.qemu().is_none());
    }
}

#[test]
#[ignore = "boots a guest"]
fn a_killed_qemu_gives_no_verdict() {
    // After SIGTERM, QEMU exits with status 0.
    for signal in [Signal::TERM, Signal::KILL] {
        let run = Run::new();
        let runner = hanging(&run);
        send(run.qemu(), signal);
        Outcome::from(runner.wait_with_output().unwrap()).expect(125);
        assert_eq!(run.outcomes(), ["hang::in_user_space no_result machine"]);
    }
}

#[test]
#[ignore = "boots a guest"]
fn a_write_that_fails_gives_no_verdict() {
    let run = Run::new();
    let full = File::options().write(true).open("/dev/full").unwrap();
    Outcome::of(run.faults("survivor").stdout(full)).expect(125).says("No space left");
    wait_until("QEMU is gone", || run.qemu().is_none());

    // The limit on file size stands in for a disk that fills under the run folder.
    let run = Run::new();
    let limited = ["sh", "-c", r#"trap '' XFSZ; ulimit -f 500; exec "$@""#, "sh"];
    Outcome::of(&mut through(&limited, &run.faults("survivor"))).expect(125).says("cannot write");
}
