//! File names as diffs spell them, and the rule that they stay inside the tree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail, ensure};

/// A name that starts with one of these has no `a/` or `linux.orig/` to strip.
const KERNEL_FOLDERS: &str = "Documentation LICENSES arch block certs crypto drivers fs include \
    init io_uring ipc kernel lib mm net rust samples scripts security sound tools usr virt";

/// The path in the tree for a name from a diff's header. `strip` is patch's `-p`; without it the
/// name decides between 0 and 1.
pub fn in_tree(name: &[u8], strip: Option<usize>) -> Result<PathBuf> {
    let whole = Path::new(OsStr::from_bytes(name));
    let leaves = |part: Component<'_>| matches!(part, Component::RootDir | Component::ParentDir);
    ensure!(!whole.components().any(leaves), "the path {whole:?} leaves the tree");
    let strip = strip.unwrap_or_else(|| {
        let top = whole.iter().next().unwrap_or_default();
        let has_no_prefix = whole.components().count() == 1
            || KERNEL_FOLDERS.split_ascii_whitespace().any(|folder| top == folder);
        usize::from(!has_no_prefix)
    });
    let path: PathBuf =
        whole.components().skip(strip).filter(|part| *part != Component::CurDir).collect();
    ensure!(path.file_name().is_some(), "{whole:?} names no file");
    if path.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
        bail!("the path {whole:?} leaves the tree for git's own folder");
    }
    Ok(path)
}

/// Refuses a symbolic link at `link` that points out of the tree.
pub fn check_link(link: &Path, target: &[u8]) -> Result<()> {
    let target = Path::new(OsStr::from_bytes(target));
    let climbs = target.components().filter(|part| *part == Component::ParentDir).count();
    if target.is_absolute() || climbs >= link.components().count() {
        bail!("the symbolic link {link:?} to {target:?} leaves the tree");
    }
    Ok(())
}

/// Undoes git's C-style quoting. An unquoted name ends at a tab, where a timestamp may follow.
pub fn unquote(field: &[u8]) -> Vec<u8> {
    let Some(quoted) = field.strip_prefix(b"\"") else {
        let name = field.split(|byte| *byte == b'\t').next().unwrap_or_default();
        return name.trim_ascii_end().to_vec();
    };
    let mut bytes = quoted.iter().copied();
    let mut name = Vec::new();
    while let Some(byte) = bytes.next().filter(|byte| *byte != b'"') {
        name.push(if byte == b'\\' { unescape(&mut bytes) } else { byte });
    }
    name
}

fn unescape(bytes: &mut impl Iterator<Item = u8>) -> u8 {
    match bytes.next().unwrap_or(b'\\') {
        first @ b'0'..=b'3' => bytes.take(2).fold(first & 3, |sum, digit| sum << 3 | digit & 7),
        letter => match b"abtnvfr".iter().position(|known| *known == letter) {
            Some(offset) => 7 + offset as u8,
            None => letter,
        },
    }
}

/// `prefix` and `path` as git reads them in a header.
pub fn quote(prefix: &str, path: &Path) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let bytes = path.as_os_str().as_bytes();
    if bytes.iter().all(is_plain) {
        return format!("{prefix}{}", path.display());
    }
    let escape = |byte: &u8| {
        if is_plain(byte) { char::from(*byte).to_string() } else { format!("\\{byte:03o}") }
    };
    format!("\"{prefix}{}\"", bytes.iter().map(escape).collect::<String>())
}
