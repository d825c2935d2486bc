//! `--arch`, on an x86-64 host, as far as it goes without a guest.

#![cfg(target_arch = "x86_64")]

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::toy::{Outcome, Toy, values};

fn build(toy: &Toy, arch: &str) -> Command {
    let mut command = toy.build("none");
    command.args(["--arch", arch]);
    command
}

fn image(toy: &Toy, arch: &str) -> PathBuf {
    Outcome::of(&mut build(toy, arch)).image()
}

#[test]
fn an_arm64_kernel_is_cross_compiled_with_its_own_options() {
    let toy = Toy::new();
    toy.write_source("kernel/b.c", "#ifdef __aarch64__\nchar b[] = \"<<cross>>\";\n#endif\n");

    let built = Outcome::of(&mut build(&toy, "arm64")).says("6.1.7 (arm64)").image();

    assert!(built.ends_with("Image"));
    assert_eq!(values(&built), ["stock-a", "cross"]);
    assert_eq!(toy.actions().last().unwrap(), "link arm64");
    let config = fs::read_to_string(built.with_file_name("config")).unwrap();
    assert!(config.contains("CONFIG_ARM64_PSEUDO_NMI=y") && !config.contains("X86"), "{config}");
    assert_eq!(image(&toy, "aarch64"), built);
}

#[test]
fn the_hosts_kernel_and_work_tree_are_untouched() {
    let toy = Toy::new();
    let own = Outcome::of(toy.build("none").env("ARCH", "arm64")).image();
    assert!(!fs::read_to_string(own.with_file_name("config")).unwrap().contains("ARM"));
    image(&toy, "arm64");
    toy.actions();

    assert_eq!(image(&toy, "x86_64"), own);
    toy.write_source("kernel/b.c", "int b;\n");
    image(&toy, "x86_64");

    assert_eq!(toy.actions(), ["compile kernel/b.c", "link"]);
}

#[test]
fn an_unknown_architecture_is_named_with_the_known_ones() {
    let toy = Toy::new();
    for command in ["vm-test", "vm-shell", "bench", "doctor", "build perf", "series check"] {
        let arguments = Vec::from_iter(command.split(' ').chain(["--arch", "riscv"]));
        Outcome::of(&mut toy.perfsieve(&arguments)).expect(2).says("'riscv'").says("x86_64, arm64");
    }
}

#[test]
fn a_missing_or_wrong_compiler_is_named_before_any_build() {
    let toy = Toy::new();
    toy.shell("mkdir bin; for name in gcc git ld make; do ln -s $(command -v $name) bin/; done");

    Outcome::of(build(&toy, "arm64").env("PATH", toy.path("bin")))
        .expect(125)
        .says("aarch64-linux-gnu-gcc, which compiles for arm64")
        .says("`make ARCH=arm64`");
    Outcome::of(build(&toy, "arm64").env("CC", "gcc"))
        .expect(125)
        .says("`gcc` compiles for x86_64");

    assert_eq!(toy.actions(), [""; 0]);
}

#[test]
fn what_a_guest_lacks_is_named_before_its_kernel_is_built() {
    let toy = Toy::new();
    let run = |more: &[&str]| {
        let arguments =
            ["vm-run", "--arch", "arm64", "--kernel-src", Toy::TREE, "--patches", "none"];
        Outcome::of(toy.perfsieve(&arguments).args(more).arg("true"))
    };

    run(&[]).expect(125).says("a root folder for arm64").says("PERFSIEVE_ROOT_ARM64");
    run(&["--backend", "virtme-ng"]).expect(2).says("arm64 needs --backend qemu");

    assert_eq!(toy.actions(), [""; 0]);
}

#[test]
fn an_image_tells_its_architecture_and_goes_with_no_other() {
    let toy = Toy::new();
    let [x86, arm64] = ["x86_64", "arm64"].map(|arch| image(&toy, arch).display().to_string());
    let run = |arguments: &[&str]| Outcome::of(toy.perfsieve(&["vm-test"]).args(arguments));

    run(&["--kernel-image", &arm64]).expect(125).says("a guest for arm64 needs");
    run(&["--kernel-image", &x86, "--arch", "arm64"])
        .expect(2)
        .says("bzImage is a kernel for x86_64, but --arch is arm64");
    run(&["--kernel-image", &x86, "--kernel-image", &arm64])
        .expect(2)
        .says("/Image is a kernel for arm64, but ")
        .says("bzImage is for x86_64");
}

#[test]
fn make_takes_the_architecture_only_from_its_command_line() {
    let toy = Toy::new();
    let plan = |arguments: &[&str]| {
        let mut make = toy.command("make");
        make.args(["--dry-run", "--silent", "-C", concat!(env!("CARGO_MANIFEST_DIR"), "/..")]);
        Outcome::of(make.env("ARCH", "arm64").args(arguments)).expect(0).stdout
    };
    let main = plan(&["ARCH=arm64"]);
    let start = "scripts/set-up main arm64\ncargo xtask vm-test --arch arm64 --";
    assert!(main.starts_with(start), "{main}");
    assert!(!plan(&["all", "test"]).contains("arm64"));
}
