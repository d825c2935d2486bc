//! The cache under signals, failed writes, other runs and its size limit.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::toy::{Outcome, Toy, spawn, values, variable, wait_until};

fn is_running(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn with_patch(toy: Toy) -> Toy {
    toy.write_patch("a.patch", "kernel/a.c", &variable("a", "stock-a"), &variable("a", "new-a"));
    toy
}

#[test]
fn a_signal_leaves_no_compiler_and_no_half_written_object() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let toy = with_patch(Toy::new().packed());
        Outcome::of(&mut toy.build("none")).image();
        let mut stalled = toy.stalled_build("a.patch");

        kill_process(Pid::from_child(&stalled.runner), signal).unwrap();

        assert_eq!(stalled.runner.wait().unwrap().signal(), Some(signal.as_raw()));
        wait_until("the compiler is gone", || !is_running(stalled.compiler));
        toy.actions();
        assert_eq!(values(&Outcome::of(&mut toy.build("a.patch")).image()), ["new-a", "stock-b"]);
        assert_eq!(toy.actions(), ["compile kernel/a.c", "link"]);
        assert_eq!(toy.shell("ls cache/tmp"), "");
    }
}

/// A limit on file size fails writes as a full disk does, and needs no mount. As it grows, the
/// failure moves from the first record to the last copy.
#[test]
fn failed_writes_poison_nothing() {
    for source in ["linux.tar.gz", Toy::TREE] {
        let toy = with_patch(Toy::new().packed());
        let build =
            format!("\"$PERFSIEVE\" build kernel --patches a.patch --kernel-src '{source}'");
        for blocks in [0, 1, 2, 3, 6] {
            let limited = format!("trap '' XFSZ; ulimit -f {blocks}; {build}");
            Outcome::of(toy.command("sh").args(["-c", &limited])).expect(125);
        }
        let image = Outcome::of(toy.command("sh").args(["-c", &build])).image();
        assert_eq!(values(&image), ["new-a", "stock-b"]);
    }
}

#[test]
fn runs_at_once_wait_for_each_other_and_survive_clean() {
    let toy = with_patch(Toy::new().packed());
    let first = toy.stalled_build("none");
    let waiting = ["none", "a.patch"].map(|patches| {
        let mut run = spawn(&mut toy.build(patches));
        let mut lines = BufReader::new(run.stderr.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().starts_with("Waiting for another run")));
        run
    });

    let report = Outcome::of(&mut toy.perfsieve(&["clean"])).expect(0).stdout;
    assert!(report.contains("that a running command uses"), "{report}");

    let stock = first.resume().image();
    let [same, patched] = waiting.map(|run| Outcome::from(run.wait_with_output().unwrap()).image());
    assert_eq!(same, stock);
    assert_eq!(values(&stock), ["stock-a", "stock-b"]);
    assert_eq!(values(&patched), ["new-a", "stock-b"]);
    assert_eq!(toy.actions().iter().filter(|action| *action == "link").count(), 2);
}

#[test]
fn clean_reports_and_frees_all_but_unsaved_work() {
    let toy = Toy::new().packed();
    let image = Outcome::of(&mut toy.build("none")).image();
    toy.write("cache/edit/tree/file.c", "unsaved\n");

    let report = Outcome::of(&mut toy.perfsieve(&["clean", "--dry-run"])).expect(0).stdout;
    assert!(report.contains("store/kernel") && image.exists(), "{report}");

    Outcome::of(&mut toy.perfsieve(&["clean"])).expect(0);
    assert_eq!(toy.shell("cd cache; find store work tmp edit -type f"), "edit/tree/file.c\n");
    assert_eq!(Outcome::of(&mut toy.build("none")).image(), image);
}

#[test]
fn over_the_limit_the_least_recently_used_goes_first() {
    let toy = Toy::new();
    let build = |value: &str| {
        // Each kernel's entry holds this twice, in the image and in vmlinux.
        toy.write_source("kernel/a.c", &format!("char a[1 << 20] = \"{value}\";\n"));
        Outcome::of(toy.build("none").env("PERFSIEVE_CACHE_LIMIT", "8M")).image()
    };
    let (first, second) = (build("first"), build("second"));
    toy.write("cache/edit/tree/file.c", "unsaved\n");
    build("first");

    let third = build("third");

    assert_eq!([first, second, third].map(|image| image.exists()), [true, false, true]);
    assert!(toy.path("cache/edit/tree/file.c").exists());
}

#[test]
fn a_folder_of_somebodys_own_files_is_refused_as_a_cache() {
    let toy = Toy::new();
    toy.write("cache/work/thesis/draft", "mine\n");

    Outcome::of(&mut toy.perfsieve(&["clean"])).expect(2).says("is not a cache");

    assert!(toy.path("cache/work/thesis/draft").exists());
}
