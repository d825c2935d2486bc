//! What `series coverage` says before it builds anything.

use crate::toy::{Outcome, Toy, variable};

const COMMIT: &str = "git -c user.name=a -c user.email=a@b commit -qam";

fn coverage(toy: &Toy, arguments: &[&str]) -> std::process::Command {
    let mut command = toy.perfsieve(&["series", "coverage", "--kernel-src", Toy::TREE]);
    command.args(arguments);
    command
}

#[test]
fn a_patch_with_no_kernel_lines_says_so_and_leaves_no_old_report() {
    let toy = Toy::new();
    toy.write_patch("perf.patch", "tools/perf/a.c", "stock\n", "new\n");
    toy.write("out.info", "SF:old\n");
    let arguments = ["--patches", "perf.patch", "--fail-under", "90", "--lcov", "out.info"];

    let outcome = Outcome::of(&mut coverage(&toy, &arguments)).expect(0).says("No line is added");

    assert!(outcome.stdout.contains("no kernel lines  perf.patch\n"), "{}", outcome.stdout);
    assert_eq!((toy.actions().len(), toy.shell("cat out.info").as_str()), (0, ""));
}

#[test]
fn a_gcov_of_another_version_is_named_before_the_build() {
    let toy = Toy::new();
    toy.write_patch("a.patch", "kernel/a.c", &variable("a", "stock-a"), &variable("a", "new"));
    toy.write("old-gcov", "#!/bin/sh\necho 'gcov (GCC) 4.8.5'\n");
    toy.shell("chmod +x old-gcov");
    let mut command = coverage(&toy, &["--patches", "a.patch"]);

    Outcome::of(command.env("GCOV", "./old-gcov"))
        .expect(125)
        .says("`./old-gcov` is of gcc 4.8, but the compiler is gcc");
    Outcome::of(command.env("GCOV", "no-gcov")).expect(125).says("`no-gcov` is not installed");
    assert_eq!(toy.actions().len(), 0);
}

#[test]
fn since_lists_commits_needs_a_known_one_and_never_writes_to_the_tree() {
    let toy = Toy::new();
    Outcome::of(&mut coverage(&toy, &["--since", "HEAD"])).expect(2).says("top of a git tree");
    toy.in_tree(&format!(
        "git init -q; git add -Af; {COMMIT} base; echo a >>tools/perf/a.c; {COMMIT} 'perf: a'"
    ));
    toy.in_tree("touch kernel/a.c");
    let listing = || toy.in_tree("find . -printf '%p %C@\\n' | sort");
    let before = listing();

    let report = Outcome::of(&mut coverage(&toy, &["--since", "HEAD~"])).expect(0).stdout;

    assert!(report.contains(" perf: a\n") && !report.contains("base"), "{report}");
    assert_eq!(listing(), before);
    for (arguments, complaint) in [
        (&["--since=--all"][..], "`--all` is no commit"),
        (&["--since", "HEAD", "--patches", "none"], "cannot be used with"),
        (&["--since", "HEAD", "--fail-under", "101"], "from 0 to 100"),
        (&["--since", "HEAD", "--instrument", "kernel/z.c"], "no C file kernel/z.c"),
    ] {
        Outcome::of(&mut coverage(&toy, arguments)).expect(2).says(complaint);
    }
}

#[test]
fn a_header_alone_builds_nothing_and_reaches_no_threshold() {
    let toy = Toy::new();
    toy.write_source("kernel/a.h", "old\n");
    toy.write_patch("a.patch", "kernel/a.h", "old\n", "new\n");
    let mut command = coverage(&toy, &["--patches", "a.patch", "--fail-under", "1"]);

    let outcome = Outcome::of(&mut command).expect(1).says("give --instrument");

    let report = outcome.says("No added line could be measured").stdout;
    assert!(report.contains("kernel/a.h: no code in the instrumented files"), "{report}");
    assert_eq!(toy.actions().len(), 0);
}

#[test]
fn since_counts_neither_commits_that_both_sides_merged_nor_a_linked_folder() {
    let toy = Toy::new();
    toy.write("outside/b.h", "old\n");
    toy.in_tree(&format!(
        "git init -qb mine; git config user.name a; git config user.email a@b
        ln -s '{}' kernel/linked; git add -Af; {COMMIT} base; git branch theirs
        add() {{ echo new >kernel/$1.h; git add -Af; {COMMIT} \"add $1\"; }}
        for topic in one two; do git checkout -qb $topic theirs; add $topic; done
        for side in theirs mine; do git checkout -q $side; git merge -q --no-ff -m $side one two; done
        add own; git config blame.ignoreRevsFile missing",
        toy.path("outside").display()
    ));

    let report = Outcome::of(&mut coverage(&toy, &["--since", "theirs"])).expect(0).stdout;

    let files = report.lines().filter_map(|line| line.trim().split_once(": no code"));
    assert_eq!(Vec::from_iter(files.map(|(file, _)| file)), ["kernel/own.h"], "{report}");
}

#[test]
fn html_replaces_only_the_pages_of_an_earlier_report() {
    let toy = Toy::new();
    toy.write_patch("perf.patch", "tools/perf/a.c", "stock\n", "new\n");
    let draw =
        |folder| Outcome::of(&mut coverage(&toy, &["--patches", "perf.patch", "--html", folder]));
    toy.write("site/index.html", "mine\n");
    draw("site").expect(2).says("site/index.html, which is no page of an earlier report");

    draw("out").expect(0);
    toy.shell("mkdir out/kernel; cp out/index.html out/kernel/a.c.gcov.html; cp site/* out/kernel");
    draw("out").expect(0);

    assert_eq!(toy.shell("ls out/kernel; cat site/* out/kernel/*"), "index.html\nmine\nmine\n");
}
