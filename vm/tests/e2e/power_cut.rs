//! Files that have their names and sizes but not their content, as a power cut leaves them.

use std::fs;

use crate::toy::{Outcome, Toy, values, variable};

/// Spoils a file and keeps its size, its times and its headers.
fn spoil(toy: &Toy, file: &str, value: &str) {
    let zeros = "0".repeat(value.len());
    toy.shell(&format!(
        "touch -r {file} then; sed -i s/{value}/{zeros}/ {file}; touch -r then {file}"
    ));
}

#[test]
fn a_damaged_image_is_made_again() {
    let toy = Toy::new().packed();
    let image = Outcome::of(&mut toy.build("none")).image();
    let build = || Outcome::of(&mut toy.build("none")).says("bzImage is damaged").image();

    spoil(&toy, "cache/store/kernel-*/bzImage", "stock-a");
    assert_eq!(values(&build()), ["stock-a", "stock-b"]);
    fs::write(image, "").unwrap();
    assert_eq!(values(&build()), ["stock-a", "stock-b"]);
}

#[test]
fn after_a_restart_a_work_tree_keeps_only_what_was_flushed() {
    let toy = Toy::new();
    let build_with = |value| {
        toy.write_source("kernel/c.c", &variable("c", value));
        values(&Outcome::of(&mut toy.build("none")).image())
    };
    build_with("first");
    // A flush in an earlier boot, and a build after it.
    toy.shell("cd cache/work/kernel-*; sleep 0.05; echo earlier >flushed");
    toy.shell("cd cache/work/kernel-*/linux; touch kernel/b.c .build/kernel/b.o");
    spoil(&toy, "cache/work/kernel-*/linux/kernel/b.c", "stock-b");
    spoil(&toy, "cache/work/kernel-*/linux/.build/kernel/b.o", "stock-b");
    toy.actions();

    assert_eq!(build_with("second"), ["stock-a", "stock-b", "second"]);
    assert_eq!(toy.actions(), ["configure", "compile kernel/b.c", "compile kernel/c.c", "link"]);
}
