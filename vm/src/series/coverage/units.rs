//! The C files through which Kbuild compiles a source file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use crate::build::tree::PatchedTree;
use crate::host::files;

/// The file that is named like the kernel's object for this code of a host tool, if there is one.
pub(super) fn borrower_of(name: &str) -> Option<String> {
    match name.rsplit_once('/')? {
        ("tools/lib/bpf", file @ ("relo_core.c" | "btf_iter.c" | "btf_relocate.c")) => {
            Some(format!("kernel/bpf/{file}"))
        }
        ("scripts/dtc/libfdt", file) if file.ends_with(".c") => Some(format!("lib/{file}")),
        _ => None,
    }
}

/// A C file comes first among its own units. Then come those that include it from its folder or
/// one above, as the scheduler's files do. Any other file has none.
pub(super) fn units_of(
    names: &BTreeSet<&String>,
    tree: &PatchedTree<'_>,
) -> Result<BTreeMap<String, Vec<String>>> {
    let is_c = |name: &str| name.ends_with(".c");
    let above = names
        .iter()
        .filter(|name| is_c(name))
        .flat_map(|name| name.match_indices('/').map(|(slash, _)| &name[..slash]));
    let mut texts = Vec::new();
    for folder in BTreeSet::from_iter(above) {
        for name in tree.names_in(folder)? {
            if is_c(&name) && Path::new(&name).parent() == Some(Path::new(folder)) {
                texts.push((tree.text(&name)?, name));
            }
        }
    }
    let includes = Vec::from_iter(texts.iter().flat_map(|(text, name)| includes(name, text)));
    let units = |name: &str| if is_c(name) { through(name, &includes) } else { Vec::new() };
    Ok(names.iter().map(|&name| (name.clone(), units(name))).collect())
}

struct Include<'a> {
    by: &'a str,
    of: String,
}

fn includes<'a>(by: &'a str, text: &'a str) -> impl Iterator<Item = Include<'a>> {
    text.lines().filter_map(move |line| {
        let argument = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
        let path = argument.split('"').nth(1).filter(|path| path.ends_with(".c"))?;
        let of = files::below_root(&Path::new(by).with_file_name(path));
        Some(Include { by, of: of.display().to_string() })
    })
}

fn through(name: &str, includes: &[Include<'_>]) -> Vec<String> {
    let (mut units, mut done) = (vec![borrower_of(name).unwrap_or_else(|| name.to_owned())], 0);
    while let Some(unit) = units.get(done).cloned() {
        for Include { by, .. } in includes.iter().filter(|include| include.of == unit) {
            if !units.iter().any(|known| known == by) {
                units.push((*by).to_owned());
            }
        }
        done += 1;
    }
    units
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_compiled_through_whatever_includes_it() {
        let files = [
            ("sched/policy.c", "#ifdef EXT\n# include \"ext/ext.c\" /* big */\n#endif"),
            ("sched/ext/ext.c", "#include \"../ext/idle.c\"\n#include \"ext.c\""),
            ("sched/other.c", "#include \"idle.c\"\n// #include \"ext/idle.c\""),
        ];
        let all = Vec::from_iter(files.iter().flat_map(|(name, text)| includes(name, text)));
        let expected = ["sched/ext/idle.c", "sched/ext/ext.c", "sched/policy.c"];
        assert_eq!(through("sched/ext/idle.c", &all), expected);
        assert_eq!(through("tools/lib/bpf/relo_core.c", &all), ["kernel/bpf/relo_core.c"]);
    }
}
