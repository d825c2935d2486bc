//! The tests that a kselftest collection's Makefile leaves out, mostly for want of a library.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::Platform;
use crate::host::digest::{Digest, Key};

/// The variables that name what is run, or what a script runs.
const TEST_LISTS: [&str; 4] =
    ["TEST_PROGS", "TEST_GEN_PROGS", "TEST_GEN_PROGS_EXTENDED", "TEST_GEN_FILES"];

const SYSTEM_FOLDERS: [&str; 3] = ["usr", "usr/local", ""];
const SEARCH_PATHS: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "PKG_CONFIG_PATH"];

/// The programs that `makefile` lists under some condition, and that are not in `installed`.
pub fn left_out<'a>(makefile: &'a str, installed: &Path) -> BTreeSet<&'a str> {
    let (mut names, mut goes_on) = (BTreeSet::new(), false);
    for line in makefile.lines().map(|line| line.split('#').next().unwrap_or_default().trim()) {
        let assigned = line.split_once('=').and_then(|(name, words)| {
            TEST_LISTS.contains(&name.trim_end_matches(['+', ':', '?', ' ', '\t'])).then_some(words)
        });
        let words = if goes_on { Some(line) } else { assigned };
        goes_on = words.is_some() && line.ends_with('\\');
        // Only make can tell what its variables and functions stand for.
        let words = words.unwrap_or_default().split('$').next().unwrap_or_default();
        names.extend(words.split_whitespace().filter(|word| is_plain(word)));
    }
    let file_name = |name: &str| Path::new(name).file_name().map(|it| installed.join(it));
    names.retain(|name| {
        !installed.join(name).exists() && !file_name(name).is_some_and(|it| it.exists())
    });
    names
}

/// What the Makefiles themselves said of it, among the output of a build.
pub fn warnings(log: &str) -> BTreeSet<&str> {
    let is_warning = |line: &&str| {
        let line = line.to_lowercase();
        let is_makes =
            line.split_once(": ").is_some_and(|(place, _)| place.starts_with("makefile:"));
        line.starts_with("warning") || is_makes && !line.contains(" recipe for target ")
    };
    log.lines().map(str::trim).filter(is_warning).collect()
}

/// Changes when a header or a library is installed or removed, and so when a Makefile's probes may
/// come out otherwise.
pub fn installed_libraries(platform: &Platform) -> Digest {
    let root = platform.foreign_root().unwrap_or(Path::new("/"));
    let own = format!("lib/{}", platform.arch.cross_prefix.trim_end_matches('-'));
    let below = ["include", "lib", "lib32", "lib64", &own];
    let system = SYSTEM_FOLDERS.iter().flat_map(|top| below.map(|it| root.join(top).join(it)));
    let named = SEARCH_PATHS.iter().filter_map(env::var_os);
    names_in(system.chain(named.flat_map(|list| Vec::from_iter(env::split_paths(&list)))))
}

fn names_in(folders: impl Iterator<Item = PathBuf>) -> Digest {
    let entries = folders.flat_map(fs::read_dir).flatten().flatten();
    let paths = BTreeSet::from_iter(entries.map(|entry| entry.path().into_os_string()));
    Key::new().with_all(paths.iter().map(|path| path.as_encoded_bytes())).finish()
}

fn is_plain(word: &str) -> bool {
    word.ends_with(|it: char| it.is_ascii_alphanumeric())
        && word.chars().all(|it| it.is_ascii_alphanumeric() || "_-./".contains(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listed_program_that_was_not_installed_is_named() {
        let installed = tempfile::tempdir().unwrap();
        fs::write(installed.path().join("built"), "").unwrap();
        let makefile = "TEST_GEN_PROGS := sub/built # not this\nifeq ($(HAS_CAP),1)\n\
                        TEST_GEN_FILES += cap \\\n\tuid.sh $(filter a, b)\nendif\nCFLAGS = -g\n";
        assert_eq!(Vec::from_iter(left_out(makefile, installed.path())), ["cap", "uid.sh"]);
    }

    #[test]
    fn the_makefiles_warnings_are_told_from_the_compilers() {
        let log = "a.c:1:2: warning: unused\nWarning: no liburing\nMakefile:9: no libcap\n\
                   Makefile:3: warning: overriding recipe for target 'x'\n";
        assert_eq!(
            Vec::from_iter(warnings(log)),
            ["Makefile:9: no libcap", "Warning: no liburing"]
        );
    }

    #[test]
    fn a_new_header_changes_the_key() {
        let folder = tempfile::tempdir().unwrap();
        let key = || names_in([folder.path().to_owned(), "/missing".into()].into_iter());
        let before = key();
        assert_eq!(key(), before);
        fs::write(folder.path().join("liburing.h"), "").unwrap();
        assert_ne!(key(), before);
    }
}
