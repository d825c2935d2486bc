//! `series coverage` on a real kernel, which `make test` does not build.

mod long {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;
    use std::process::Command;

    use serde_json::{Value, json};

    use crate::guest::{assert_holds, perfsieve};
    use crate::toy::Outcome;

    /// Writing 1, 2 or 3 to the parameter runs line 8, 10 or 12. No test runs line 14.
    const KNOB: &str = r#"#include <linux/moduleparam.h>
#include <linux/printk.h>

static int set_knob(const char *text, const struct kernel_param *unused)
{
	switch (*text) {
	case '1':
		return pr_info("one\n") * 0;
	case '2':
		return pr_info("two\n") * 0;
	case '3':
		return pr_info("three\n") * 0;
	}
	return 0;
}
static const struct kernel_param_ops ops = { .set = set_knob };
module_param_cb(turn, &ops, NULL, 0200);
"#;

    fn new_file(path: &str, text: &str) -> String {
        let lines = String::from_iter(text.lines().map(|line| format!("+{line}\n")));
        format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{} @@\n{lines}", text.lines().count())
    }

    /// The second test crashes the guest. With perfsieve's own suite the config is that of
    /// `make coverage`, so this is a small build.
    fn coverage(folder: &Path) -> Command {
        let mut command = perfsieve();
        command
            .current_dir(folder)
            .args(["series", "coverage", "--format", "json", "--suite", "main"]);
        for (name, body) in [
            ("turn-1", "echo 1 >/sys/module/knob/parameters/turn"),
            ("turn-over", "echo c >/proc/sysrq-trigger"),
            ("unmount", "umount /sys/kernel/debug"),
            ("turn-2", "echo 2 >/sys/module/knob/parameters/turn"),
        ] {
            fs::write(folder.join(name), format!("#!/bin/sh\n{body}\n")).unwrap();
            fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o755)).unwrap();
            command.args(["--suite", &format!("./{name}")]);
        }
        command
    }

    /// `[path, state, missed]` for each file of a patch.
    fn files(report: &str, patch: usize) -> Value {
        let report: Value = serde_json::from_str(report).unwrap();
        let files = report["patches"][patch]["files"].as_array().unwrap().iter();
        files.map(|file| json!([file["path"], file["state"], file["missed"]])).collect()
    }

    fn shell(folder: &Path, script: &str) {
        Outcome::of(Command::new("sh").args(["-ec", script]).current_dir(folder)).expect(0);
    }

    const LISTED: &str = "obj-y += ../knob.o\n";

    #[test]
    #[ignore = "builds a kernel"]
    fn a_users_patches_are_measured_across_a_crash_and_not_after_an_early_end() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let listed = format!(
            "--- a/kernel/events/Makefile\n+++ b/kernel/events/Makefile\n@@ -6 +6,2 @@\n \
             obj-$(CONFIG_UPROBES) += uprobes.o\n+{LISTED}"
        );
        fs::create_dir(folder.join("p")).unwrap();
        fs::write(folder.join("p/1.patch"), new_file("kernel/knob.c", KNOB) + &listed).unwrap();
        fs::write(folder.join("p/2.patch"), new_file("kernel/unlisted.c", KNOB)).unwrap();
        let run = |arguments: &str| {
            Outcome::of(coverage(folder).args(["--patches", "p"]).args(arguments.split(' ')))
        };

        let report = run("turn- --lcov a.info --html html")
            .expect(1)
            .says("turn-over ended its guest")
            .stdout;
        assert_eq!(files(&report, 0), json!([["kernel/knob.c", "measured", [11, 12, 14]]]));
        assert_eq!(files(&report, 1), json!([["kernel/unlisted.c", "not_compiled", []]]));
        let read = |name| fs::read_to_string(folder.join(name)).unwrap();
        assert_holds(&read("a.info"), "DA:8,1\nDA:9,1\nDA:10,1\nDA:11,0\n");
        assert_holds(&read("html/kernel/knob.c.gcov.html"), "three");

        run("turn-1 turn-2 --guests 2 --fail-under 60").expect(0);
        run("turn-1 --fail-under 60").expect(1).says("Less than 60%");
        run("unmount").expect(125).says("no percentage: a guest could not send its counters");
        let early = run("turn-1 --lcov a.info --html html --qemu-arg -nonsense");
        let early = early.expect(125).says("no percentage");
        assert!(!folder.join("html/kernel/knob.c.gcov.html").exists());
        assert_eq!((early.stdout, read("a.info")), (String::new(), String::new()));
    }

    #[test]
    #[ignore = "builds a kernel"]
    fn commits_and_uncommitted_edits_each_get_their_own_lines() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, tree) = (folder.path(), &folder.path().join("linux"));
        let tarball = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/source-tarball");
        shell(
            folder,
            &format!("mkdir linux; tar xf \"$('{tarball}' 6.1)\" -C linux --strip-components 1"),
        );
        let commit = "git add -Af; git -c user.name=a -c user.email=a@b -c gc.auto=0 commit -qm";
        shell(tree, &format!("git init -q; git config core.compression 0; {commit} base"));
        fs::write(tree.join("kernel/knob.c"), KNOB).unwrap();
        shell(tree, &format!("printf '{LISTED}' >>kernel/events/Makefile; {commit} knob"));
        fs::write(tree.join("kernel/knob.c"), KNOB.replace("three", "3")).unwrap();
        fs::write(tree.join("kernel/unlisted.c"), KNOB).unwrap();
        // One has no function, one is also libbpf's, and one is compiled through a folder above.
        shell(
            tree,
            r#"echo 'int knob_table[2];' >>lib/ctype.c
            spare='int spare_%s(void);\nint spare_%s(void) { return 1; }\n'
            printf "$spare" a a >kernel/events/spare.c
            echo '#include "events/spare.c"' >>kernel/range.c
            printf "$spare" b b >>tools/lib/bpf/relo_core.c"#,
        );
        let last =
            fs::read_to_string(tree.join("tools/lib/bpf/relo_core.c")).unwrap().lines().count();

        let mut command = coverage(folder);
        command.args(["--kernel-src", "linux", "--since", "HEAD~", "turn-1", "turn-2"]);
        let report = Outcome::of(&mut command).expect(0).stdout;

        assert_eq!(files(&report, 0), json!([["kernel/knob.c", "measured", [11, 14]]]));
        let edits = json!([
            ["kernel/events/spare.c", "measured", [2]],
            ["kernel/knob.c", "measured", [12]],
            ["kernel/range.c", "measured", []],
            ["kernel/unlisted.c", "not_compiled", []],
            ["lib/ctype.c", "measured", []],
            ["tools/lib/bpf/relo_core.c", "measured", [last]],
        ]);
        assert_eq!(files(&report, 1), edits);
    }
}
