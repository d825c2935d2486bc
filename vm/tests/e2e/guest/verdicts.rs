//! Whatever a test or a kernel does, the verdict is right and it arrives.

use std::fs;

use super::{Run, SERIES_KERNEL, assert_holds};
use crate::toy::{Outcome, spawn, wait_until};

#[test]
#[ignore = "boots a guest"]
fn only_a_process_that_reports_success_passes() {
    let run = Run::new();
    Outcome::of(&mut run.faults("process_that survivor")).expect(1);
    assert_eq!(
        run.outcomes(),
        [
            "process_that::aborts fail test",
            "process_that::exits_without_reporting fail test",
            "process_that::fails fail test",
            "process_that::leaves_a_daemon pass",
            "process_that::passes_every_other_time pass",
            "process_that::prints_noise fail test",
            "process_that::skips skip",
            "survivor pass",
        ]
    );
    assert_eq!(run.results()["boots"], 1);
    assert_eq!(run.results()["tests"][6]["reason"], "no such hardware");
}

#[test]
#[ignore = "boots a guest"]
fn a_splat_fails_its_test_with_a_decoded_trace_and_the_rest_still_run() {
    let run = Run::new();
    Outcome::of(&mut run.faults("kernel_that::* survivor")).expect(1);
    assert_eq!(
        run.outcomes(),
        [
            "kernel_that::hits_a_bug fail panic",
            "kernel_that::oopses fail panic",
            "kernel_that::panics fail panic",
            "kernel_that::warns fail splat",
            "survivor pass",
        ]
    );
    assert_eq!(run.results()["boots"], 5);
    for (test, start) in
        ["kernel BUG at", "BUG: kernel NULL", "Kernel panic", "WARNING: "].iter().enumerate()
    {
        assert_holds(run.results()["tests"][test]["reason"].as_str().unwrap(), start);
        assert_holds(&run.first_splat(test), "(fs/read_write.c:");
    }
}

#[test]
#[ignore = "boots a guest"]
fn a_hang_is_blamed_on_its_test_and_keeps_its_output() {
    let run = Run::new();
    Outcome::of(&mut run.faults("--timeout 10 hang::in_user_space survivor")).expect(1);
    assert_eq!(run.outcomes(), ["hang::in_user_space fail hang", "survivor pass"]);
    assert_holds(&run.read("run/tests/hang.in_user_space.log"), "last words");
}

#[test]
#[ignore = "boots a guest"]
fn an_rcu_stall_is_shown_with_the_hang_that_it_is_part_of() {
    let run = Run::new();
    Outcome::of(&mut run.faults("--timeout 15 hang::stalling_rcu survivor")).expect(1);
    assert_eq!(run.outcomes(), ["hang::stalling_rcu fail hang", "survivor pass"]);
    assert_holds(&run.first_splat(0), "rcu: INFO: rcu_");
}

#[test]
#[ignore = "boots a guest"]
fn a_truncated_or_corrupt_result_stream_cannot_pass() {
    let run = Run::new();
    Outcome::of(&mut run.faults("stream_that")).expect(1);
    assert_eq!(
        run.outcomes(),
        [
            "stream_that::ends_inside_a_frame fail truncated",
            "stream_that::is_corrupt fail truncated"
        ]
    );
}

#[test]
#[ignore = "boots a guest"]
fn trouble_during_boot_fails_the_run() {
    for (fault, options, outcome, reason) in [
        ("WARNING", "", "survivor pass", "during boot: WARNING: "),
        ("PANIC", "", "survivor no_result", "during boot: Kernel panic"),
        ("LOOP", "--boot-timeout 2", "survivor no_result", "during boot: timed out after 2 s"),
    ] {
        let run = Run::new();
        let provoke =
            format!("--append lkdtm.cpoint_name=DIRECT --append lkdtm.cpoint_type={fault}");
        let finished = Outcome::of(&mut run.faults(&format!("{provoke} {options} survivor")));
        assert_holds(&finished.expect(1).stdout, reason);
        assert_eq!(run.outcomes(), [outcome]);
    }
}

#[test]
#[ignore = "boots a guest"]
fn a_crash_before_the_console_exists_is_still_shown() {
    let run = Run::new();
    let finished = Outcome::of(&mut run.faults("--append memmap=exactmap survivor"));
    assert_holds(&finished.expect(1).stdout, "Kernel panic - not syncing: Invalid user");
    assert!(!run.read("run/console.log").contains("console [ttyS0] enabled"));
}

#[test]
#[ignore = "boots a guest"]
fn an_allowed_splat_during_boot_is_reported() {
    let run = Run::new();
    fs::write(run.path("known.txt"), "splat: lkdtm_WARNING # on purpose").unwrap();
    let provoke = "--append lkdtm.cpoint_name=DIRECT --append lkdtm.cpoint_type=WARNING";
    let finished = Outcome::of(&mut run.faults(&format!("{provoke} --expect known.txt survivor")));
    assert_holds(&finished.expect(0).stdout, "allowed splat: on purpose");
    assert_eq!(run.results()["allowed_splats"][0]["kind"], "warning");
}

#[test]
#[ignore = "boots a guest"]
fn expected_failures_and_allowed_splats_pass_but_an_unexpected_pass_does_not() {
    let known =
        "*::fails # on purpose\r\nsplat: lkdtm_WARNING # on purpose\r\nsurvivor # wrong\r\n";
    for (tests, status, outcomes) in [
        (
            "::fails ::warns",
            0,
            &["kernel_that::warns pass", "process_that::fails expected_failure test"][..],
        ),
        ("survivor", 1, &["survivor unexpected_pass"]),
    ] {
        let run = Run::new();
        fs::write(run.path("known.txt"), known).unwrap();
        Outcome::of(run.faults(tests).args(["--expect", "known.txt"])).expect(status);
        assert_eq!(run.outcomes(), outcomes);
    }
}

#[test]
#[ignore = "boots a guest"]
fn a_flood_is_capped_and_does_not_grow_the_runner() {
    let run = Run::new();
    let mut runner = spawn(&mut run.faults("floods_its_output floods_the_console"));
    let (status_file, output) =
        (format!("/proc/{}/status", runner.id()), runner.stdout.take().unwrap());
    std::thread::spawn(move || std::io::read_to_string(output));
    let mut peak_kib = 0;
    wait_until("the flood ends", || {
        let status = fs::read_to_string(&status_file).unwrap_or_default();
        let peak = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
        peak_kib = peak.map_or(peak_kib, |peak| peak.parse().unwrap());
        runner.try_wait().unwrap().is_some()
    });
    assert!((1..100 * 1024).contains(&peak_kib), "the runner grew to {peak_kib} KiB");
    assert_eq!(run.outcomes(), ["floods_its_output fail test", "floods_the_console fail splat"]);
    let kept = run.read("run/tests/floods_its_output.log");
    assert!(kept.len() < 5 << 20 && kept.starts_with("\nrunning 1 test\n\\xff"));
    assert!(kept.contains(" bytes omitted]\n") && kept.contains("after the flood"));
}

#[test]
#[ignore = "boots a guest"]
fn a_kernel_without_a_virtio_console_reports_over_a_serial_port() {
    let run = Run::new();
    let mut command = run.faults("--append initcall_blacklist=virtio_console_init survivor");
    Outcome::of(&mut command).expect(0).says("serial port");
}

#[test]
#[ignore = "boots a guest"]
fn a_guest_that_is_not_the_kernel_in_the_image_s_header_gives_no_verdict() {
    let run = Run::new();
    let mut image = fs::read(&*SERIES_KERNEL).unwrap();
    let version = 0x200 + usize::from(u16::from_le_bytes([image[0x20e], image[0x20f]]));
    image[version] = b'9';
    fs::write(run.path("other"), image).unwrap();
    let mut command = run.faults("survivor --kernel-image other");
    Outcome::of(&mut command).expect(125).says("the guest runs");
    assert_eq!(run.outcomes(), ["survivor pass"], "the first kernel's results are kept");
}

#[test]
#[ignore = "boots a guest"]
fn virtme_ng_gives_the_same_verdicts() {
    let run = Run::new();
    let tests = "::warns ::panics ::leaves_a_daemon stream_that";
    let mut command = run.faults(&format!("--backend virtme-ng --boot-timeout 600 {tests}"));
    Outcome::of(&mut command).expect(1);
    assert_eq!(
        run.outcomes(),
        [
            "kernel_that::panics fail panic",
            "kernel_that::warns fail splat",
            "process_that::leaves_a_daemon pass",
            "stream_that::ends_inside_a_frame fail truncated",
            "stream_that::is_corrupt fail truncated",
        ]
    );
    assert_holds(&run.read("run/console.log"), "virtme");
}

#[test]
#[ignore = "boots a guest"]
fn output_from_just_before_an_oops_arrives() {
    let script = "echo one; echo BUG >/sys/kernel/debug/provoke-crash/DIRECT";
    for cpus in ["1", "2"] {
        let run = Run::new();
        Outcome::of(run.scripts(&[("oops", script)]).args(["--repeat", "3", "--cpus", cpus]))
            .expect(1);
        let outputs = run.results()["tests"].as_array().unwrap().clone();
        assert_eq!(Vec::from_iter(outputs.iter().map(|test| &test["output"])), ["one\n"; 3]);
    }
}

#[test]
#[ignore = "boots a guest"]
fn an_oom_kill_is_told_and_changes_no_status() {
    let run = Run::new();
    let mut command = run.command("vm-run");
    command.args(["--memory", "128M", "sh", "-c", "tail /dev/zero; true"]);
    Outcome::of(&mut command).expect(0).says("(tail); give it more with --memory");
}

#[test]
#[ignore = "boots a guest"]
fn a_halt_ends_the_test_without_waiting_for_its_deadline() {
    let run = Run::new();
    Outcome::of(&mut run.scripts(&[("halts", "halt -f")])).expect(1);
    assert_eq!(run.outcomes(), ["halts fail truncated"]);
    assert_eq!(run.results()["tests"][0]["reason"], "the kernel has halted");
}

#[test]
#[ignore = "boots a guest"]
fn kmemleak_is_refused_on_a_kernel_without_it_whether_or_not_its_config_is_known() {
    let needs = "--kmemleak needs a kernel with CONFIG_DEBUG_KMEMLEAK";
    Outcome::of(&mut Run::new().faults("--kmemleak survivor")).expect(2).says(needs);

    let run = Run::new();
    fs::copy(&*SERIES_KERNEL, run.path("bare")).unwrap();
    let mut command = super::perfsieve();
    command.args(["vm-run", "--kmemleak", "--kernel-image"]).arg(run.path("bare")).arg("true");
    Outcome::of(&mut command).expect(125).says(needs);
}
