//! `vm-test --watch`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};
use std::thread;
use std::time::Duration;

use super::{Run, perfsieve};
use crate::toy::{Outcome, Toy, variable, wait_until};

const WAITING: &str = "Waiting for a change";

/// Writes to a file, and is killed however the test ends.
struct Watching(Child, std::path::PathBuf);

impl Watching {
    fn start(command: &mut Command, log: std::path::PathBuf) -> Watching {
        let file = File::create(&log).unwrap();
        Watching(command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), log)
    }

    /// What that round printed, counting from 0.
    fn round(&self, index: usize) -> String {
        wait_until("the round ends", || self.log().matches(WAITING).count() > index);
        self.log().split(WAITING).nth(index).unwrap().to_owned()
    }

    /// Waits for the end of a round that prints `text`.
    fn shows(&self, text: &str) {
        wait_until(text, || self.log().split_once(text).is_some_and(|it| it.1.contains(WAITING)));
    }

    fn log(&self) -> String {
        fs::read_to_string(&self.1).unwrap()
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "boots a guest"]
fn a_saved_test_runs_again_and_what_failed_comes_first() {
    let run = Run::new();
    // As an editor does it.
    let save = |name: &str, body: &str| {
        fs::write(run.path(".new"), format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(run.path(".new"), Permissions::from_mode(0o755)).unwrap();
        fs::rename(run.path(".new"), run.path(name)).unwrap();
    };
    let mut command = perfsieve();
    command.current_dir(run.path("")).args([
        "vm-test",
        "--watch",
        "--junit",
        "a.xml",
        "--kernel-image",
    ]);
    command.arg(run.kernel).args(["--suite", "./watched-a", "--suite", "./watched-b"]);
    save("watched-a", "true");
    save("watched-b", "true");
    let watching = Watching::start(&mut command, run.path("log"));
    let results = |round| {
        let text = watching.round(round);
        let lines = text.lines().filter(|line| line.contains("  watched-")).take(2);
        Vec::from_iter(lines.map(|line| Vec::from_iter(line.split_whitespace().take(2)).join(" ")))
    };
    watching.round(0);

    save("watched-b", "false");
    assert_eq!(results(1), ["ok watched-a", "FAIL watched-b"]);
    save("watched-b", "true");
    assert_eq!(results(2), ["ok watched-b", "ok watched-a"]);
}

/// A toy kernel cannot boot, but each round builds it.
#[test]
fn a_saved_source_file_is_built_and_a_slip_does_not_end_the_watch() {
    let toy = Toy::new();
    let script = toy.write_script_that_needs_the_series();
    let mut command =
        toy.perfsieve(&["vm-test", "--watch", "--patches", "none", "--kernel-src", Toy::TREE]);
    // The toy's home has no Rust, with which the guest's init would be built after the kernel.
    command.arg("--suite").arg(script).env("CARGO", "false");
    let watching = Watching::start(&mut command, toy.path("log"));
    watching.round(0);
    toy.actions();

    toy.write_source("kernel/a.o", "a build in the tree is no save");
    toy.write_source("kernel/b.c", "int b = mistake;\n");
    assert!(watching.round(1).contains("mistake"));
    toy.actions();
    toy.write_source("kernel/b.c", &variable("b", "mended"));
    watching.round(2);
    assert!(toy.actions().ends_with(&["compile kernel/b.c".to_owned(), "link".to_owned()]));
}

/// No round gets further than the guest's programs.
fn watching_patches(toy: &Toy, more: &[&str], log: &str) -> Watching {
    toy.write_patch("out/p/first.patch", "kernel/a.c", "old\n", "new\n");
    let mut command = toy.perfsieve(&["vm-test", "--watch", "--kernel-src", Toy::TREE]);
    command.args(["--patches", "out/p"]).args(more).env("CARGO", "false");
    Watching::start(&mut command, toy.path(log))
}

/// A round names it in its error.
fn save_bad_patch(toy: &Toy, name: &str) {
    toy.write(&format!("out/p/{name}.patch"), "no patch\n");
}

#[test]
fn a_folder_is_still_watched_after_it_was_removed_or_replaced() {
    let toy = Toy::new();
    let watching = watching_patches(&toy, &[], "log");
    watching.round(0);

    toy.shell("mv out gone; rm -r gone");
    watching.round(1);
    save_bad_patch(&toy, "second");
    watching.shows("second.patch");
    toy.shell("rm -r out/p; mkdir out/p; echo no patch >out/p/third.patch");
    watching.shows("third.patch");
    save_bad_patch(&toy, "a-fourth");
    toy.shell("rm out/p/third.patch");
    watching.shows("a-fourth.patch");
}

#[test]
fn a_common_patch_is_watched_through_its_link() {
    let toy = Toy::new();
    toy.write_patch("common/topic/a.patch", "kernel/a.c", "old\n", "new\n");
    toy.write("out/p/series", "common/topic/a.patch\n");
    toy.shell("ln -s ../../common out/p/common");
    let watching = watching_patches(&toy, &[], "log");
    watching.round(0);
    toy.write("common/topic/a.patch", "no patch\n");
    watching.shows("no unified diff");
}

#[test]
fn what_a_round_writes_is_no_save_and_a_dot_file_is_one() {
    let toy = Toy::new();
    toy.write("d/.env", "old");
    let report = format!("{}/kernel/r.xml", Toy::TREE);
    let shipped = ["--base-config", "defconfig", "--expect", "expectations/stock-6.1.txt"];
    let own = ["--copy", "d", "--fetch", "/f:d/f", "--junit", &report];
    let watching = watching_patches(&toy, &[&own[..], &shipped].concat(), "d/log");
    watching.round(0);

    ["d/f", "d/.env.swp", &report].iter().for_each(|name| toy.write(name, "written"));
    // Only time shows that nothing happens. A slow host can hide a fault here, but not make one.
    thread::sleep(Duration::from_secs(1));
    assert_eq!(watching.log().matches(WAITING).count(), 1);
    toy.write("d/.env", "and new");
    watching.round(1);
}

#[test]
fn a_change_of_mode_is_a_save() {
    let toy = Toy::new();
    toy.write("script", "#!/bin/sh\n");
    let watching = watching_patches(&toy, &["--copy", "script"], "log");
    watching.round(0);

    toy.shell("chmod +x script");

    watching.round(1);
}

#[test]
fn a_wrong_call_ends_the_watch() {
    let toy = Toy::new();
    let arguments = ["vm-test", "--watch", "--patches", "none", "--suite", "./missing"];
    let mut command = toy.perfsieve(&arguments);
    Outcome::of(command.args(["--kernel-src", Toy::TREE])).expect(2).says("./missing");
}
