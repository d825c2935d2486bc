//! The signature of a fetched release, on a mirror in a folder and with keys made for the test.

use std::path::Path;

use crate::toy::{Outcome, Toy, values, variable};

/// Leaves `NAME.gpg` and `NAME.sign`, the key and its signature of `linux.tar`.
fn sign_as(toy: &Toy, name: &str) {
    toy.shell(&format!(
        "mkdir -m 700 {name}; export GNUPGHOME=$PWD/{name}; trap 'gpgconf --kill gpg-agent' EXIT
         gpg --batch --passphrase '' --quick-generate-key {name} ed25519 sign never
         gpg --export >{name}.gpg; gpg --armor --detach-sign --output {name}.sign linux.tar"
    ));
}

/// Publishes the toy tree as `release`, with a digest that matches.
fn publish(toy: &Toy, release: &str) {
    toy.write("series/series", &format!("# base: {release}\na.patch\n"));
    toy.write_patch("series/a.patch", "Documentation/a.rst", "stock\n", "new\n");
    toy.shell(&format!(
        "tar cf linux.tar '{}'; mkdir -p mirror/v6.x; cd mirror/v6.x
         xz <../../linux.tar >linux-{release}.tar.xz; sha256sum *.xz >sha256sums.asc",
        Toy::TREE
    ));
}

fn build(toy: &Toy, keyring: &str) -> Outcome {
    let mut build = toy.perfsieve(&["build", "kernel", "--patches", "series"]);
    Outcome::of(build.env("PERFSIEVE_KERNEL_KEYRING", keyring))
}

#[test]
fn only_what_a_trusted_key_signed_is_used() {
    let toy = Toy::new();
    publish(&toy, "6.1.7");
    sign_as(&toy, "trusted");
    sign_as(&toy, "stranger");
    let offer = |name| toy.shell(&format!("cp {name}.sign mirror/v6.x/linux-6.1.7.tar.sign"));

    build(&toy, "absent.gpg").expect(2).says("PERFSIEVE_KERNEL_KEYRING, absent.gpg");
    build(&toy, "trusted.gpg").expect(125).says("must also have its signature");
    offer("stranger");
    build(&toy, "trusted.gpg").expect(125).says("No public key");
    build(&toy, "").expect(125).says("no good signature");
    offer("trusted");
    toy.write_source("kernel/a.c", &variable("a", "altered"));
    toy.shell("cp -a mirror genuine");
    publish(&toy, "6.1.7");
    build(&toy, "trusted.gpg").expect(125).says("BAD signature");
    assert_eq!(toy.actions(), [""; 0]);

    toy.shell("cp -a genuine/. mirror");
    assert_eq!(values(&build(&toy, "trusted.gpg").image()), ["stock-a", "stock-b"]);
}

#[test]
fn a_signed_release_does_not_pass_for_another() {
    let toy = Toy::new();
    publish(&toy, "6.1.8");
    sign_as(&toy, "trusted");
    toy.shell("cp trusted.sign mirror/v6.x/linux-6.1.8.tar.sign");
    build(&toy, "trusted.gpg").expect(125).says("the mirror gave Linux 6.1.7 instead");
}

#[test]
fn the_base_of_our_own_series_is_never_taken_unsigned() {
    let mut series = include_str!("../../../patches/series").lines();
    let base = series.find_map(|line| line.strip_prefix("# base: ")).unwrap();
    let toy = Toy::new();
    publish(&toy, base);
    build(&toy, "").expect(125).says("must also have its signature");
}

#[test]
fn the_keys_that_are_trusted_are_those_that_the_manual_lists() {
    let keys = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/build/source/release-keys.gpg");
    let toy = Toy::new();
    let mut gpg = toy.command("gpg");
    gpg.args(["--no-autostart", "--show-keys", "--with-colons"]).arg(keys);
    let listing = Outcome::of(&mut gpg).expect(0).stdout;
    let primary_keys = listing.split("pub:").skip(1);
    let carried: Vec<_> =
        primary_keys.map(|key| &key.split_once("fpr:::::::::").unwrap().1[..40]).collect();

    let fingerprint = regex::Regex::new("[0-9A-F]{40}").unwrap();
    let listed = fingerprint.find_iter(include_str!("../../../docs/install.md"));
    assert_eq!(carried, listed.map(|found| found.as_str()).collect::<Vec<_>>());
}
