//! Works out what some of the tests need: BPF programs, helper programs and modules.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

/// How a source names a BPF program, or includes another source.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"([\w-]+)\.(?:(?:l|sub)?skel\.h|bpf\.o)|#\s*include "(?:[./\w]*/)?([\w-]+\.[ch])""#,
    )
    .expect("the pattern is valid")
});

/// The Makefile names the programs in these lists apart from its wildcards.
const NAMED_PROGRAMS: [&str; 4] = ["LSKELS", "LSKELS_EXTRA", "LSKELS_SIGNED", "LINKED_SKELS"];

/// Only for the tests that mention `libarena`.
const ARENA_LIBRARY: [&str; 2] = ["LIBARENA_SKEL", "LIBARENA_ASAN_SKEL"];

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Subset {
    /// Those in `prog_tests/` and `progs/`.
    pub sources: BTreeSet<String>,
    pub make_arguments: Vec<String>,
    pub needs_modules: bool,
}

impl Subset {
    /// `read` gives the text of one of the selftests' files, and nothing if there is none.
    pub fn choose(
        tests: &BTreeSet<String>,
        read: &dyn Fn(&str) -> Result<String>,
    ) -> Result<Subset> {
        let makefile = read("Makefile")?.replace("\\\n", " ");
        let mut subset = Subset::default();
        let (mut mentioned, mut all_text) = (BTreeSet::new(), String::new());
        // The runner's own link step reads this one.
        let mut queue =
            Vec::from_iter(tests.iter().cloned().chain(["progs/btf_data.c".to_owned()]));
        while let Some(file) = queue.pop() {
            if subset.sources.contains(&file) {
                continue;
            }
            let text = read(&file)?;
            if text.is_empty() {
                continue;
            }
            for found in REFERENCE.captures_iter(&text) {
                if let Some(program) = found.get(1).map(|name| name.as_str()) {
                    let linked = words(&makefile, &format!("{program}.skel.h-deps"));
                    let programs = linked.into_iter().map(stem).chain([program]);
                    queue.extend(programs.map(|name| format!("progs/{name}.c")));
                    mentioned.insert(program.to_owned());
                } else {
                    queue.extend(["progs", "prog_tests"].map(|it| format!("{it}/{}", &found[2])));
                }
            }
            all_text += &text;
            subset.sources.insert(file);
        }

        let mut limit = |variable: &str, is_needed: &dyn Fn(&str) -> bool| {
            let needed =
                Vec::from_iter(words(&makefile, variable).into_iter().filter(|it| is_needed(it)));
            subset.make_arguments.push(format!("{variable}={}", needed.join(" ")));
        };
        NAMED_PROGRAMS.iter().for_each(|list| limit(list, &|file| mentioned.contains(stem(file))));
        // `bpf_test_run_opts` is libbpf's, not a module.
        let names = all_text.replace("bpf_test_run", "");
        let needs_modules = ["testmod", "bpf_test_"].iter().any(|word| names.contains(word));
        limit("TRUNNER_EXTRA_FILES", &|file| match stem(file) {
            "bpf_testmod" | "$(TEST_KMOD_TARGETS)" => needs_modules,
            "liburandom_read" => all_text.contains("urandom_read"),
            "$(VERIFY_SIG_SETUP)" => all_text.contains("verify_sig_setup"),
            "$(wildcard" => true,
            _ if file.ends_with(')') => true,
            name => {
                all_text.contains(&format!("{name}\"")) || all_text.contains(&format!("/{name}"))
            }
        });
        if !all_text.contains("libarena") {
            ARENA_LIBRARY.iter().for_each(|list| limit(list, &|_| false));
        }
        if all_text.contains("btf_dump_test_case_") {
            let cases = all_text.split('"').filter(|word| word.starts_with("btf_dump_test_case_"));
            subset.sources.extend(cases.map(|name| format!("progs/{}.c", stem(name))));
        }
        Ok(Subset { needs_modules, ..subset })
    }
}

/// What the first `VARIABLE := …` of a Makefile with joined lines assigns.
fn words<'a>(makefile: &'a str, variable: &str) -> Vec<&'a str> {
    let value = |line: &'a str| line.strip_prefix(variable)?.trim_start().strip_prefix(":=");
    makefile.lines().find_map(value).unwrap_or_default().split_whitespace().collect()
}

fn stem(file: &str) -> &str {
    let name = file.rsplit('/').next().unwrap_or(file);
    name.split('.').next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_skeletons_objects_includes_and_links() {
        let read = |name: &str| {
            Ok(match name {
                "Makefile" => "LSKELS := light.c \\\n other.c\nLINKED_SKELS := both.skel.h\n\
                    both.skel.h-deps := one.bpf.o two.bpf.o\n\
                    TRUNNER_EXTRA_FILES := $(OUTPUT)/helper $(OUTPUT)/unused $(OUTPUT)/bpf_testmod.ko\n",
                "prog_tests/t.c" => r#"#include "light.lskel.h" "both.skel.h" "./raw.bpf.o" "./helper""#,
                "progs/raw.c" => "#include \"body.c\"\nbpf_testmod_kfunc();",
                "progs/light.c" | "progs/one.c" | "progs/two.c" | "progs/body.c" | "progs/other.c" => "x",
                _ => "",
            }
            .to_owned())
        };
        let subset = Subset::choose(&BTreeSet::from(["prog_tests/t.c".to_owned()]), &read).unwrap();
        assert_eq!(
            Vec::from_iter(subset.sources).join(" "),
            "prog_tests/t.c progs/body.c progs/light.c progs/one.c progs/raw.c progs/two.c"
        );
        assert_eq!(
            subset.make_arguments[..5],
            [
                "LSKELS=light.c",
                "LSKELS_EXTRA=",
                "LSKELS_SIGNED=",
                "LINKED_SKELS=both.skel.h",
                "TRUNNER_EXTRA_FILES=$(OUTPUT)/helper $(OUTPUT)/bpf_testmod.ko",
            ]
        );
        assert!(subset.needs_modules);
    }

    #[test]
    fn a_test_run_needs_no_module() {
        let read = |_: &str| Ok("LIBBPF_OPTS(bpf_test_run_opts, options);".to_owned());
        let subset = Subset::choose(&BTreeSet::from(["prog_tests/t.c".to_owned()]), &read).unwrap();
        assert!(!subset.needs_modules);
    }
}
