//! After an edit of C files, `make` is spared some of its work, and misses nothing by it.

use std::fs;

use crate::toy::{Outcome, Toy, values, variable};

fn with_descent() -> Toy {
    let toy = Toy::new();
    let (start, _) = include_str!("toy.mk").split_once("$(O)/%.o:").unwrap();
    toy.write_source("Makefile", &[start, include_str!("descent.mk")].concat());
    for (file, name) in [("mm/c.c", "c"), ("virt/d.c", "d"), ("virt/lent.c", "lent")] {
        toy.write_source(file, &variable(name, name));
    }
    toy
}

#[test]
fn a_deleted_file_that_is_still_listed_fails_the_build_as_in_an_empty_cache() {
    let toy = with_descent();
    Outcome::of(&mut toy.build("none")).image();
    toy.in_tree("rm mm/c.c");
    Outcome::of(&mut toy.build("none")).expect(125).says("mm/c.o");
}

#[test]
fn only_the_folders_with_stale_objects_are_visited_unless_that_is_not_enough() {
    let toy = with_descent();
    let visits_after = |file: &str, value: &str| {
        toy.write_source(file, &variable(&file.replace(['/', '.'], "_"), value));
        let image = Outcome::of(&mut toy.build("none")).image();
        assert!(values(&image).iter().any(|it| it == value), "{value}");
        let visits =
            toy.actions().into_iter().filter_map(|it| Some(it.strip_prefix("visit ")?.to_owned()));
        Vec::from_iter(visits).join(" ")
    };
    let all = "kernel mm virt";

    assert_eq!(visits_after("kernel/a.c", "first"), all);
    assert_eq!(visits_after("mm/c.c", "second"), "mm");
    assert_eq!(visits_after("virt/lent.c", "third"), "virt kernel mm virt");
    toy.write_source("include/a.h", "");
    assert_eq!(visits_after("mm/c.c", "with a header"), all);

    toy.write_source("kernel/a.c", "mistake");
    Outcome::of(&mut toy.build("none")).expect(125);
    toy.actions();
    assert_eq!(visits_after("kernel/a.c", "after a failure"), all);
}

#[test]
fn perf_detects_the_hosts_features_again_only_if_more_than_code_has_changed() {
    let toy = Toy::new();
    toy.write_source("tools/perf/Makefile.perf", include_str!("perf.mk"));
    let detects_after = |file: &str, text: &str| {
        toy.write_source(file, text);
        let script = format!("$PERFSIEVE build perf --patches none --kernel-src '{}'", Toy::TREE);
        let perf = fs::read_to_string(toy.shell(&script).trim_end()).unwrap();
        let code = toy.in_tree("cat tools/perf/a.c");
        assert_eq!(perf, format!("1 1 1 0\n{code}"));
        toy.actions() == ["detect"]
    };

    assert!(detects_after("tools/perf/a.c", "first\n"));
    toy.write_source("Documentation/a.rst", "no part of perf\n");
    assert!(!detects_after("tools/perf/a.c", "second\n"));
    assert!(!detects_after("tools/perf/a.h", ""));
    assert!(detects_after("tools/perf/Makefile.config", ""));
    assert!(detects_after("tools/build/feature/test-rare.c", ""));
}
