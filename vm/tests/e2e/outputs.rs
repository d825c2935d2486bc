//! No output overwrites an input or another output, and no copy is too large to refuse at once.

use rstest::rstest;

use crate::toy::{Outcome, Toy};

const CHECKSUMS: &str = "find . -path ./cache -prune -o -type f -exec cksum {} + | sort";

fn toy() -> Toy {
    let toy = Toy::new();
    for name in ["file", "old.xml", "folder/file", "folder/gcov.css", "p/series", "p/a.patch"] {
        toy.write(name, "precious\n");
    }
    toy.shell("ln -s file link; ln file hard; ln -s new dangling; ln -s . here; ln -s ../file p/b");
    toy
}

fn run(toy: &Toy, line: &str) -> Outcome {
    Outcome::of(toy.command("sh").args(["-c", &format!("\"$PERFSIEVE\" {line}")]))
}

#[rstest]
#[case("vm-test --junit file --suite ./file", "the suite's ./file")]
#[case("vm-test --junit link --expect file", "--expect file")]
#[case("vm-test --junit hard --config link", "--config link")]
#[case("vm-test --junit here/absent/../file --base-config file", "--base-config file")]
#[case("vm-test --junit file --kernel-image file", "--kernel-image file")]
#[case("vm-test --junit file --vmlinux file", "--vmlinux file")]
#[case("vm-test --junit file --disk file", "--disk file")]
#[case("vm-test --junit file --patches file", "--patches file")]
#[case("vm-test --junit file --patches p", "--patches p/b")]
#[case("vm-test --junit p/a.patch --patches p/series", "a.patch, which is part of --patches")]
#[case("vm-test --junit folder/file --copy folder", "file, which is part of --copy folder")]
#[case("vm-test --junit my*/Makefile --kernel-src my*", "Makefile, which is part of --kernel-src")]
#[case("vm-test --junit file >>file", "the file of standard output")]
#[case("vm-test --junit new --fetch a:dangling", "--fetch a to dangling")]
#[case("vm-test --junit run/results.json --run-dir run", "--junit run/results.json")]
#[case("vm-test --junit old.xml --fetch a:file --suite ./file", "the suite's ./file")]
#[case("vm-test --watch --junit file --copy file", "--copy file")]
#[case("vm-run --fetch a/log:folder/ --fetch b/log:here/folder/ true", "--fetch b/log to")]
#[case("vm-run --fetch file --copy file true", "--copy file")]
#[case("vm-run --fetch console.log:run/ --run-dir run true", "--fetch console.log to")]
#[case("vm-run --disk file,rw --kernel-image link true", "--kernel-image link")]
#[case("vm-shell --disk file,rw --disk hard,rw", "--disk hard")]
#[case("series prove --fetch file --expect file", "--expect file")]
#[case("series coverage --lcov file --patches file", "--patches file")]
#[case("series coverage --lcov out/index.html --html out", "--lcov out/index.html")]
#[case("series coverage --lcov old.xml --html folder --copy folder/gcov.css", "--copy folder/")]
fn an_overlap_is_refused_before_anything_is_written(#[case] line: &str, #[case] victim: &str) {
    let toy = toy();
    let before = toy.shell(CHECKSUMS);

    run(&toy, line).expect(2).says(" would overwrite ").says(victim);

    assert_eq!(toy.shell(CHECKSUMS), before);
}

#[test]
fn a_report_replaces_an_earlier_one_among_the_inputs_and_spares_other_hard_links() {
    let toy = toy();
    toy.write("folder/r.xml", "<?xml version=\"1.0\"?>\n<testsuites name=\"perfsieve\"/>\n");
    toy.shell("ln folder/file other");

    for report in ["folder/r.xml", "other", "/dev/null"] {
        let line = format!("vm-test --junit {report} --copy folder --expect absent");
        run(&toy, &line).expect(2).says("cannot read absent");
    }

    assert_eq!(toy.shell("cat folder/r.xml other folder/file"), "precious\n");
}

#[rstest]
#[case::one_large_file("truncate -s 2G big", "vm-run --copy big true")]
#[case::two("truncate -s 1G a b", "vm-test --copy a --copy b --kernel-src my* --patches none")]
#[case::many("mkdir d; cd d; seq 8000 | xargs touch", "vm-run --copy d --memory 128M true")]
fn copies_that_cannot_fit_are_refused_before_a_build(#[case] make: &str, #[case] line: &str) {
    let toy = Toy::new();
    toy.shell(make);
    run(&toy, line).expect(2).says("--share");
    assert_eq!(toy.actions(), [""; 0]);
}
