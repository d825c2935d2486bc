//! The files that a config names and that Kbuild's records do not: the assembler's `.incbin` and
//! the scripts that read a whole folder leave no trace there.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::host::files;

const INITRAMFS: &str = "usr/initramfs_data.cpio";

/// Each option with what is made from its files.
const PRODUCTS: &[(&str, &str)] = &[
    ("CFG80211_EXTRA_REGDB_KEYDIR", "net/wireless/extra-certs.c"),
    ("EFI_SBAT_FILE", "arch/x86/boot/compressed/sbat.o"),
    ("EFI_SBAT_FILE", "arch/arm64/boot/zboot-header.o"),
    ("INITRAMFS_SOURCE", INITRAMFS),
    ("UNUSED_KSYMS_WHITELIST", "Module.symvers"),
];

/// Each path as make gets it in the build folder, with what is made from it there.
pub(super) fn files_named_by(config: &str, build_folder: &Path) -> Vec<(PathBuf, String)> {
    let words = |option: &str| {
        let start = format!("CONFIG_{option}=");
        let value = config.lines().rev().find_map(|line| line.strip_prefix(&start));
        value.unwrap_or_default().trim_matches('"').split_whitespace()
    };
    let mut named = Vec::new();
    for &(option, product) in PRODUCTS {
        named.extend(words(option).map(|path| (PathBuf::from(path), product.to_owned())));
    }
    for source in words("INITRAMFS_SOURCE").filter(|name| !name.contains(".cpio")) {
        named
            .extend(listed_in(&build_folder.join(source)).map(|path| (path, INITRAMFS.to_owned())));
    }
    let folder =
        Path::new("..").join(words("EXTRA_FIRMWARE_DIR").next().unwrap_or("/lib/firmware"));
    for name in words("EXTRA_FIRMWARE") {
        // A product may be removed, so it must be in the build folder whatever the name is.
        let object = files::below_root(Path::new(&format!("{name}.gen.o")));
        let product = format!("drivers/base/firmware_loader/builtin/{}", object.display());
        named.push((folder.join(name), product));
    }
    named
}

/// The files of a list for `gen_init_cpio`, whose lines are `file NAME LOCATION MODE UID GID`.
fn listed_in(list: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let file = list.is_file().then(|| File::open(list).ok()).flatten();
    let lines = file.into_iter().flat_map(|it| BufReader::new(it).lines().map_while(Result::ok));
    lines.filter_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
        ["file", _, location, ..] => Some(PathBuf::from(location)),
        _ => None,
    })
}
