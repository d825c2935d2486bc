//! No stale kernel: what a build reads besides the kernel's own sources.

use rstest::rstest;

use crate::toy::{Outcome, Toy, values, variable};

pub fn with_inputs() -> Toy {
    let toy = Toy::new();
    let (start, _) = include_str!("toy.mk").split_once("$(O)/%.o:").unwrap();
    toy.write_source("Makefile", &[start, include_str!("inputs.mk")].concat());
    toy
}

/// `@` in the text stands for the toy's folder.
fn write(toy: &Toy, name: &str, text: &str) {
    toy.write(name, &text.replace('@', &toy.path("").display().to_string()));
}

fn install(toy: &Toy, tool: &str, version: &str) {
    toy.write(&format!("bin/{tool}"), &format!("#!/bin/sh\n{version}\n"));
    toy.shell("chmod +x bin/*");
}

fn path_with_bin(toy: &Toy) -> String {
    format!("{}:{}", toy.path("bin").display(), std::env::var("PATH").unwrap())
}

#[rstest]
#[case::firmware(
    "CONFIG_EXTRA_FIRMWARE=\"blob\"\nCONFIG_EXTRA_FIRMWARE_DIR=\"@fw\"",
    "",
    "fw/blob"
)]
#[case::initramfs_folder("CONFIG_INITRAMFS_SOURCE=\"@root\"", "", "root/init")]
#[case::initramfs_list("CONFIG_INITRAMFS_SOURCE=\"@list\"", "", "root/init")]
#[case::signing_key("CONFIG_MODULE_SIG_KEY=\"@key.pem\"", "", "key.pem")]
#[case::outside_header("", "@x.h", "x.h")]
#[case::selftest_header("", "../tools/testing/x.h", "my linux, v2/tools/testing/x.h")]
#[case::tool_without_records("CONFIG_BOOT_CONFIG=y", "", "my linux, v2/tools/bootconfig/main.c")]
fn a_change_builds_a_new_kernel_and_its_reversal_finds_the_old(
    #[case] config: &str,
    #[case] header: &str,
    #[case] input: &str,
) {
    let toy = with_inputs();
    write(&toy, "my.config", &format!("CONFIG_X=y\n{config}\n"));
    write(&toy, "list", "file /init @root/init 755 0 0\n");
    if !header.is_empty() {
        write(&toy, &format!("{}/kernel/c.c", Toy::TREE), &format!("#include \"{header}\"\n"));
    }
    let build_with = |value| {
        toy.write(input, &variable("c", value));
        let image = Outcome::of(toy.build("none").args(["--config", "my.config"])).image();
        assert_eq!(values(&image), ["stock-a", "stock-b", value]);
        toy.actions()
    };

    build_with("first");
    let actions = build_with("other");

    assert!(!actions.contains(&"compile kernel/a.c".to_owned()), "{actions:?}");
    assert_eq!([build_with("other"), build_with("first")], [[""; 0]; 2]);
}

#[test]
fn a_patch_to_tools_builds_a_kernel_only_if_the_kernel_reads_that_file() {
    let toy = with_inputs();
    toy.write_source("tools/testing/x.h", &variable("a", "old"));
    toy.write_source("tools/testing/y.h", "old\n");
    toy.write_source("kernel/a.c", "#include \"../tools/testing/x.h\"\n");
    let toy = toy.packed();
    toy.write_patch("x.patch", "tools/testing/x.h", &variable("a", "old"), &variable("a", "new"));
    toy.write_patch("y.patch", "tools/testing/y.h", "old\n", "new\n");
    let build = |patches| Outcome::of(&mut toy.build(patches)).image();

    assert_eq!(build("none"), build("y.patch"));
    assert_eq!(values(&build("x.patch")), ["new", "stock-b"]);
}

#[test]
fn a_file_that_is_added_or_is_saved_during_the_build_is_not_missed() {
    let toy = with_inputs();
    write(&toy, "my.config", "CONFIG_INITRAMFS_SOURCE=\"@root\"\n");
    toy.write("root/a", "<<first>>");
    let build = |meanwhile: &str| {
        let mut build = toy.build("none");
        build.args(["--config", "my.config"]).env("TOY_MEANWHILE", meanwhile);
        values(&Outcome::of(&mut build).image()).split_off(2)
    };

    assert_eq!(build("echo '<<saved>>' >$(HOME)/root/a"), ["first"]);
    assert_eq!(build(""), ["saved"]);
    toy.write("root/b", "<<added>>");
    assert_eq!(build(""), ["saved", "added"]);
}

#[test]
fn rusts_tools_and_flags_count_only_for_a_kernel_that_wants_rust() {
    let toy = with_inputs();
    toy.write("my.config", "CONFIG_RUST=y\n");
    install(&toy, "rustc", "echo r1");
    install(&toy, "bindgen", "exit 127");
    let build = |arguments: &[&str], flags| {
        let mut build = toy.build("none");
        build.args(arguments).env("PATH", path_with_bin(&toy)).env("KRUSTFLAGS", flags);
        Outcome::of(&mut build)
    };
    let with_rust = |flags| build(&["--base-config", "my.config"], flags);
    let rust_of = |outcome: Outcome| values(&outcome.image())[2..].concat();
    let without_rust = build(&[], "").image();

    assert_eq!(rust_of(with_rust("").says("--base-config: CONFIG_RUST=y")), "");
    install(&toy, "bindgen", "echo b1");
    assert_eq!(rust_of(with_rust("")), "r1 b1");
    install(&toy, "rustc", "echo r2");
    assert_eq!(rust_of(with_rust("")), "r2 b1");
    assert_eq!(rust_of(with_rust("-O")), "r2 b1-O");
    assert_eq!(build(&[], "-O").image(), without_rust);
}

#[test]
fn each_option_that_a_base_config_loses_is_named_at_each_use() {
    let toy = with_inputs();
    let lost = "CONFIG_UNMET_A=m\nCONFIG_UNMET_B=\"b\"\nCONFIG_NODES=999\n";
    let others = "CONFIG_KEPT=y\n# CONFIG_UNMET_C is not set\nCONFIG_GCC_VERSION=1\nCONFIG_SET=y\n";
    toy.write("my.config", &[lost, others].concat());

    for _ in ["built", "found"] {
        let mut build = toy.build("none");
        build.args(["--base-config", "my.config", "--set", "CONFIG_SET=n"]);
        let said = Outcome::of(&mut build).expect(0).says("CONFIG_NODES=999 became 64").stderr;

        let named = said.lines().filter_map(|it| it.strip_prefix("warning: --base-config: "));
        assert!(named.flat_map(|line| line.split(' ').next()).eq(lost.lines()), "{said}");
    }
}
