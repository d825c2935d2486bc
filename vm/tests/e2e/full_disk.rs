//! A cache on a file system that is really full: a small tmpfs, in a namespace of the test's own.

use std::fs;

use crate::namespace::{self, UNSHARE};
use crate::toy::{Outcome, Toy, values, variable};

const PAGE_KIB: usize = 4;

#[test]
fn a_tarball_builds_once_there_is_room_in_a_namespace() {
    fill_at_each_stage("linux.tar.gz", &["tar failed", "cannot build Linux", "cannot copy"]);
}

#[test]
fn a_developers_tree_builds_once_there_is_room_in_a_namespace() {
    fill_at_each_stage(Toy::TREE, &["/linux/kernel/a.c", "cannot build Linux", "cannot copy"]);
}

/// Gives the build one more page each time, until that is enough. Each of `stages` must be in the
/// message of some failure.
fn fill_at_each_stage(source: &str, stages: &[&str]) {
    namespace::require();
    let toy = Toy::new().packed();
    toy.write_patch("a.patch", "kernel/a.c", &variable("a", "stock-a"), &variable("a", "new-a"));
    toy.shell("mkdir cache");
    let build =
        format!("\"$PERFSIEVE\" build kernel -j1 --patches a.patch --kernel-src '{source}'");
    let script = format!(
        "status=0; {build} || status=$?
         mount -o remount,size=16m cache
         rm -f image; cp \"$({build} 2>retry.log)\" image
         exit $status"
    );

    let mut failures = String::new();
    for kib in (PAGE_KIB..1024).step_by(PAGE_KIB) {
        let outcome = on_tmpfs(&toy, kib, &script);
        let retry = fs::read_to_string(toy.path("retry.log")).unwrap();
        assert!(toy.path("image").exists(), "after {kib} KiB:\n{}\n{retry}", outcome.stderr);
        assert_eq!(values(&toy.path("image")), ["new-a", "stock-b"], "after {kib} KiB");
        if outcome.status == Some(0) {
            stages
                .iter()
                .for_each(|stage| assert!(failures.contains(stage), "{stage}: {failures}"));
            return;
        }
        let stderr = outcome.expect(125).stderr;
        let error = stderr.split_once("error: ").unwrap().1;
        let error = error.split("warning: cannot trim").next().unwrap();
        assert!(error.contains("No space left on device"), "with {kib} KiB: {stderr}");
        failures += error;
    }
    panic!("no size was enough:\n{failures}");
}

fn on_tmpfs(toy: &Toy, kib: usize, script: &str) -> Outcome {
    let script = format!("mount -t tmpfs -o size={kib}k tmpfs cache\n{script}");
    Outcome::of(toy.command("env").args(UNSHARE).args(["sh", "-ec", &script]))
}
