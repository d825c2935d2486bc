//! Flags with which a new compiler or C library still builds an old tree.
//!
//! None changes the code of a tree that builds without it, so none is part of a cache key.

use std::io::Write;
use std::process::Command;

use super::without_launchers;
use crate::host::process;

/// gcc 15 defaults to C23, and an old tree's boot code names no dialect:
/// "cannot use keyword 'false' as enumeration constant". A tree's own `-std` comes later, and wins.
pub fn dialect_flag(compiler: &str) -> Option<&'static str> {
    first_cure(compiler, "enum { false, true };\n", &["-std=gnu11"])
}

/// From glibc 2.43 on, `strchr()` keeps a `const`, and an old libbpf is built with `-Werror`:
/// "assignment discards 'const' qualifier from pointer target type".
pub fn libbpf_flag(compiler: &str) -> Option<&'static str> {
    let code = "#define _GNU_SOURCE\n#include <string.h>\n\
        char *find(const char *text) { return strchr(text, ':'); }\n";
    let gcc_and_clang = [
        "-Wno-error=discarded-qualifiers",
        "-Wno-error=incompatible-pointer-types-discards-qualifiers",
    ];
    first_cure(compiler, code, &gcc_and_clang)
}

/// `None` if `code` compiles as it is, or if no flag helps: the build then reports what is wrong.
fn first_cure(compiler: &str, code: &str, flags: &[&'static str]) -> Option<&'static str> {
    let mut file = tempfile::NamedTempFile::with_suffix(".c").ok()?;
    file.write_all(code.as_bytes()).ok()?;
    let compiles = |flag: Option<&str>| {
        let mut words = without_launchers(compiler);
        let mut command = Command::new(words.next().unwrap_or(compiler));
        command.args(words).args(flag).args(["-Werror", "-fsyntax-only"]).arg(file.path());
        process::stdout(&mut command).is_ok()
    };
    if compiles(None) { None } else { flags.iter().copied().find(|flag| compiles(Some(flag))) }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_dialect_is_named_only_for_a_compiler_that_has_false_as_a_keyword() {
        assert_eq!(dialect_flag("gcc -std=gnu17"), None);
        assert_eq!(dialect_flag("no-such-compiler"), None);

        let folder = tempfile::tempdir().unwrap();
        let c23 = folder.path().join("c23.h");
        fs::write(&c23, "#if __STDC_VERSION__ > 201112\n#define false 0\n#endif\n").unwrap();
        assert_eq!(
            dialect_flag(&format!("ccache gcc -include {}", c23.display())),
            Some("-std=gnu11")
        );
    }

    #[test]
    fn an_error_is_relaxed_only_for_a_library_whose_strchr_keeps_const() {
        let folder = tempfile::tempdir().unwrap();
        let flag_with = |result: &str| {
            let header = format!("{result} *find_in(const char *, int);\n#define strchr find_in\n");
            fs::write(folder.path().join("string.h"), header).unwrap();
            libbpf_flag(&format!("gcc -I{}", folder.path().display()))
        };
        assert_eq!(flag_with("char"), None);
        assert_eq!(flag_with("const char"), Some("-Wno-error=discarded-qualifiers"));
    }
}
