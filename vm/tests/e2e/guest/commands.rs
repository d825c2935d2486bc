//! `vm-run` and `vm-shell`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};

use rustix::process::Signal;

use super::interruptions::send;
use super::{Run, assert_holds, perfsieve, shell_line};
use crate::toy::{Outcome, spawn, wait_until};

#[test]
#[ignore = "boots a guest"]
fn a_command_s_streams_status_and_copied_files_pass_unchanged() {
    let run = Run::new();
    let input: Vec<u8> = (0..200_000_u32).map(|index| (index % 251) as u8).collect();
    fs::write(run.path("input"), &input).unwrap();
    fs::create_dir(run.path("data")).unwrap();
    fs::write(run.path("data/a b"), "copied\n").unwrap();

    let mut command = run.command("vm-run");
    command.args(["--copy", "/bin/bash:/opt/", "--copy", "data", "--"]);
    command.args(["bash", "-c", r#"cat; cat "$0" >&2; exit 7"#, "data/a b"]);
    let output = command.stdin(File::open(run.path("input")).unwrap()).output().unwrap();

    assert!(output.stdout == input, "{}", String::from_utf8_lossy(&output.stderr));
    Outcome::from(output).expect(7).says("copied\n");
}

#[test]
#[ignore = "boots a guest"]
fn a_splat_outweighs_a_command_s_success() {
    let warn = "echo WARNING >/sys/kernel/debug/provoke-crash/DIRECT";
    let run = Run::new();
    Outcome::of(run.command("vm-run").args(["sh", "-c", warn])).expect(1).says("lkdtm/bugs.c:");
}

#[test]
#[ignore = "needs a kernel and the guest's programs"]
fn a_copy_that_cannot_work_is_a_wrong_call() {
    for (copy, complaint) in [
        ("missing", "cannot copy missing"),
        ("/bin/bash:/init", "needs /init for itself"),
        ("/bin/bash:/bin", "/bin is a folder"),
        ("/dev/null:null", "not a regular file"),
    ] {
        let run = Run::new();
        Outcome::of(run.command("vm-run").args(["--copy", copy, "true"])).expect(2).says(complaint);
    }
}

#[test]
#[ignore = "boots a guest"]
fn the_shell_has_a_terminal_and_restores_ours_even_after_sigkill() {
    use_the_shell("tty\n", "/dev/pts/0", |run, _| send(run.process("perfsieve"), Signal::KILL));
}

#[test]
#[ignore = "boots a guest"]
fn the_shell_has_our_perf_and_an_escape_key() {
    let command = "perf record -e cs --filter 'hue > 1' true\n";
    use_the_shell(command, "unknown term", |_, keyboard| keyboard.write_all(b"\x1d").unwrap());
}

/// Types `command`, waits for `answer`, and checks that `leave` leaves all as it was.
fn use_the_shell(command: &str, answer: &str, leave: impl FnOnce(&Run, &mut ChildStdin)) {
    let run = Run::new();
    let shell = shell_line(&run.command("vm-shell"));
    let script = format!(
        r#"before=$(stty -g); {shell}
        for _ in $(seq 600); do [ "$(stty -g)" = "$before" ] && exit 0; sleep 0.1; done; exit 1"#
    );
    Outcome::of(perfsieve().args(["build", "perf"])).expect(0);
    let mut terminal = Command::new("script");
    terminal
        .args(["--quiet", "--return", "--flush", "--command", &script])
        .arg(run.path("typescript"))
        .current_dir(run.path(""));
    let mut terminal = spawn(terminal.env("SHELL", "/bin/sh").stdin(Stdio::piped()));
    let mut keyboard = terminal.stdin.take().unwrap();

    wait_until("the shell prompts", || run.read("typescript").contains("# "));
    keyboard.write_all(command.as_bytes()).unwrap();
    wait_until("the shell answers", || run.read("typescript").contains(answer));
    assert!(run.qemu().is_some());
    leave(&run, &mut keyboard);

    Outcome::from(terminal.wait_with_output().unwrap()).expect(0);
    wait_until("QEMU is gone", || run.qemu().is_none());
}

#[test]
#[ignore = "boots a guest"]
fn gdb_attaches_with_the_printed_command() {
    let run = Run::new();
    let mut shell =
        spawn(run.command("vm-shell").args(["--gdb", "--no-perf"]).stdin(Stdio::piped()));
    let mut notes = BufReader::new(shell.stderr.take().unwrap()).lines().map(Result::unwrap);
    let attach =
        notes.find_map(|line| Some(line.strip_prefix("Attach with: ")?.to_owned())).unwrap();
    wait_until("the guest boots", || run.read("run/console.log").contains(") booted"));

    let gdb = format!("{attach} --batch --readnever -ex 'x/s &linux_banner' -ex detach");
    assert_holds(
        &Outcome::of(Command::new("sh").args(["-c", &gdb])).expect(0).stdout,
        "Linux version",
    );

    shell.stdin.take().unwrap().write_all(b"exit 3\n").unwrap();
    assert_eq!(shell.wait().unwrap().code(), Some(3));
}
