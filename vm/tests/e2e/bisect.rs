//! The `git bisect run` recipe of docs/ci.md.

use std::path::Path;
use std::process::Command;

use rstest::rstest;

use crate::toy::{Outcome, Toy};

const RECIPE: &str = r#"git bisect run perfsieve vm-test --kernel-src . --patches none "$test""#;

/// Its "build" hands over a real kernel, so that each step boots without compiling one.
const MAKEFILE: &str = "\
VERSION = 6\nPATCHLEVEL = 1\nSUBLEVEL = 7
allnoconfig: ; cp $(KCONFIG_ALLCONFIG) $(O)/.config
prepare: ;
bzImage:
\tmkdir -p $(O)/arch/x86/boot
\tcp \"$$(cat Kbuild)/bzImage\" $(O)/arch/x86/boot/
\techo nop | as -o $(O)/empty.o
\tld $(O)/empty.o -e 0 -o $(O)/vmlinux --build-id=0x$$(cat \"$$(cat Kbuild)/build-id\")
";

#[rstest]
#[case::our_suite("perf_event_read_sample::smoke")]
#[case::a_script("--suite=../needs-the-series.sh")]
#[ignore = "boots a guest"]
fn the_documented_recipe_skips_a_broken_build_and_finds_the_culprit(#[case] test: &str) {
    assert!(include_str!("../../../docs/ci.md").contains(RECIPE));
    let binary = Path::new(env!("CARGO_BIN_EXE_perfsieve"));
    let kernel = |arguments: &[&str]| {
        let image =
            Outcome::of(Command::new(binary).args(["build", "kernel"]).args(arguments)).image();
        image.parent().unwrap().display().to_string()
    };
    let (good, bad) = (kernel(&[]), kernel(&["--patches", "none"]));

    let toy = Toy::new();
    toy.write("linux/Makefile", MAKEFILE);
    toy.write_script_that_needs_the_series();
    toy.shell(
        "git init -q linux; git config --global user.name a; git config --global user.email a@b",
    );
    let history = [
        ("first", &*good),
        ("fine", &good),
        ("broken", "missing"),
        ("mended", &good),
        ("culprit", &bad),
        ("last", &bad),
    ];
    for (subject, kernel) in history {
        toy.write("linux/Kbuild", kernel);
        toy.shell(&format!("cd linux; git add -A; git commit -q --allow-empty -m {subject}"));
    }
    toy.shell("cd linux; git bisect start HEAD HEAD~5; git checkout -q ':/broken'");

    // The real cache, which has the guest's programs.
    let mut bisect = Command::new("sh");
    bisect.args(["-c", &format!("PATH=$0:$PATH; {RECIPE}")]).arg(binary.parent().unwrap());
    bisect.env("test", test);
    // A git hook may be running this test.
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("GIT_"))
    {
        bisect.env_remove(name);
    }
    Outcome::of(bisect.current_dir(toy.path("linux"))).expect(0);

    let log = toy.shell("cd linux; git bisect log");
    let has = |start: &str, end: &str| {
        log.lines().any(|line| line.starts_with(start) && line.ends_with(end))
    };
    assert!(has("# skip: ", " broken") && has("# good: ", " mended"), "{log}");
    assert!(has("# first bad commit: ", " culprit"), "{log}");
}
