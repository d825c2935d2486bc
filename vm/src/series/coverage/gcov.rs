//! Has the compiler's own gcov read the kernel's counters.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use regex::Regex;

use crate::build::tree::Toolchain;
use crate::host::files;
use crate::host::process;

/// How often each line that has code ran, by file.
pub(super) type Counts = BTreeMap<String, BTreeMap<u32, u64>>;

pub struct Gcov {
    /// The program, and its first arguments.
    words: Vec<String>,
}

impl Gcov {
    /// `GCOV`, or else the one beside the compiler. It must be of the compiler's version.
    pub fn find(toolchain: &Toolchain) -> Result<Gcov> {
        let compiler = toolchain.compiler();
        let chosen = env::var("GCOV").ok().filter(|it| !it.trim().is_empty());
        let gcov = chosen.unwrap_or_else(|| beside(&compiler));
        let wanted = Toolchain::version_of(&compiler)?;
        let advice = format!("set GCOV to the gcov of `{compiler}`");
        let found = Toolchain::version_of(&gcov).context(advice.clone())?;
        let (wanted, found) = (family_and_version(&wanted), family_and_version(&found));
        ensure!(wanted == found, "`{gcov}` is of {found}, but the compiler is {wanted}; {advice}");
        Ok(Gcov { words: gcov.split_whitespace().map(String::from).collect() })
    }

    /// Adds the counts of the objects whose notes are at `notes`, with any data beside them.
    /// `build_folder` is directly inside a tree that has the files of interest.
    pub(super) fn read(
        &self,
        build_folder: &Path,
        notes: &[PathBuf],
        counts: &mut Counts,
    ) -> Result<()> {
        let tree = build_folder.parent().context("the build folder is in no tree")?;
        for notes in notes {
            let mut listing = self.list(build_folder, notes)?;
            // gcov opens a source by the compiler's path, as in `../arch/x86/kvm/../../../virt/a.c`,
            // and lists no line of one that it cannot open.
            let is_out_of_reach = |path: &&Path| {
                tree.join(in_tree(path)).is_file() && !build_folder.join(path).exists()
            };
            let detours =
                Vec::from_iter(listing.lines().filter_map(source).filter(is_out_of_reach));
            for folder in detours.iter().filter_map(|path| path.parent()) {
                fs::create_dir_all(build_folder.join(folder))?;
            }
            if !detours.is_empty() {
                listing = self.list(build_folder, notes)?;
            }
            add_listing(&listing, counts);
        }
        Ok(())
    }

    fn list(&self, build_folder: &Path, notes: &Path) -> Result<String> {
        let mut gcov = Command::new(&self.words[0]);
        gcov.args(&self.words[1..]).arg("--stdout").arg(notes).current_dir(build_folder);
        let output = process::capture(gcov.env("LC_ALL", "C"))?;
        let complaints = String::from_utf8_lossy(&output.stderr);
        let complaint = complaints.lines().find(|line| !is_harmless(line));
        ensure!(
            output.status.success() && complaint.is_none(),
            "`{}` cannot read the counters: {}",
            self.words.join(" "),
            complaint.unwrap_or("it failed")
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// Most headers are not laid out, a module that was never loaded has no data, and a table no code.
fn is_harmless(complaint: &str) -> bool {
    [
        "Cannot open source file",
        "No such file",
        "no functions found",
        "assuming not executed",
        "newer than notes file",
        "only displayed once",
    ]
    .iter()
    .any(|text| complaint.contains(text))
}

fn beside(compiler: &str) -> String {
    let program =
        compiler.split_whitespace().rfind(|word| !word.starts_with('-')).unwrap_or_default();
    match (program.rsplit_once("clang"), program.rsplit_once("gcc")) {
        (Some((before, after)), _) if !after.contains('/') => {
            format!("{before}llvm-cov{after} gcov")
        }
        (_, Some((before, after))) if !after.contains('/') => format!("{before}gcov{after}"),
        _ => "gcov".to_owned(),
    }
}

/// As in `gcc 12.2`. The files' format changes with the second number.
fn family_and_version(answer: &str) -> String {
    let is_llvm = answer.contains("clang") || answer.contains("LLVM");
    let plain = Regex::new(r"\([^)]*\)").expect("valid").replace_all(answer, "");
    let version =
        Regex::new(r"\s(\d+\.\d+)").expect("valid").captures(&plain).map(|it| it[1].to_owned());
    format!("{} {}", if is_llvm { "LLVM" } else { "gcc" }, version.as_deref().unwrap_or("?"))
}

/// Each line is `COUNT:NUMBER:TEXT`. Functions that share lines are listed again after their sum.
fn add_listing(listing: &str, counts: &mut Counts) {
    let (mut file, mut last) = (String::new(), 0);
    for line in listing.lines() {
        let [count, number, _] = Vec::from_iter(line.splitn(3, ':'))[..] else { continue };
        let Ok(number) = number.trim().parse::<u32>() else { continue };
        if let Some(path) = source(line) {
            (file, last) = (in_tree(path), 0);
        } else if number > last {
            last = number;
            let count = match count.trim().trim_end_matches('*') {
                "#####" | "=====" => Some(0),
                digits => digits.parse::<u64>().ok(),
            };
            if let Some(count) = count {
                let total = counts.entry(file.clone()).or_default().entry(number).or_default();
                *total = total.saturating_add(count);
            }
        }
    }
}

/// The file whose listing this line begins.
fn source(line: &str) -> Option<&Path> {
    let number = line.trim_start().strip_prefix("-:")?.trim_start();
    number.strip_prefix("0:Source:").map(Path::new)
}

/// `path` starts in the build folder.
fn in_tree(path: &Path) -> String {
    files::below_root(&Path::new("build folder").join(path)).display().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_adds_each_line_once_whatever_the_source_says() {
        let listing = "        -:    0:Source:../kernel/a/../b.c
        -:    1:Source:c.c
       3*:    2:DEFINE(x: 9:y)
------------------
first:
        2:    2:DEFINE(x: 9:y)
------------------
    #####:    3:	return;
        -:    0:Source:./../include/c.h
        4:    1:f();
";
        let mut counts = Counts::new();
        add_listing(listing, &mut counts);
        add_listing(listing, &mut counts);
        assert_eq!(format!("{counts:?}"), r#"{"include/c.h": {1: 8}, "kernel/b.c": {2: 6, 3: 0}}"#);
    }

    /// `script` starts in the build folder, and leaves `a.gcno` there.
    fn counts_after(script: &str) -> String {
        let tree = tempfile::tempdir().unwrap();
        let script = format!("mkdir -p .build virt; cd .build; {script}");
        let status = Command::new("sh").args(["-ec", &script]).current_dir(&tree).status();
        assert!(status.unwrap().success());
        let (gcov, mut counts) = (Gcov { words: vec!["gcov".to_owned()] }, Counts::new());
        gcov.read(&tree.path().join(".build"), &["a.gcno".into()], &mut counts).unwrap();
        format!("{counts:?}")
    }

    #[test]
    fn a_source_is_read_though_it_was_compiled_through_a_folder_that_is_not_laid_out() {
        let script = r"printf 'int main(void)\n{\nreturn 0;\n}\n' >../virt/a.c; mkdir -p ../arch/kvm
            gcc --coverage -c ../arch/kvm/../../virt/a.c; gcc --coverage a.o; ./a.out
            rm -r ../arch";
        assert_eq!(counts_after(script), r#"{"virt/a.c": {1: 1, 3: 1}}"#);
    }

    #[test]
    fn a_file_without_functions_has_no_lines_and_is_no_error() {
        assert_eq!(counts_after("echo 'int a;' >../virt/a.c; gcc --coverage -c ../virt/a.c"), "{}");
    }

    #[test]
    fn gcov_is_found_beside_the_compiler() {
        let compilers =
            ["ccache gcc-13 -m64", "/opt/gcc/bin/aarch64-linux-gcc", "clang-19", "/opt/gcc/cc"];
        let expected = ["gcov-13", "/opt/gcc/bin/aarch64-linux-gcov", "llvm-cov-19 gcov", "gcov"];
        assert_eq!(compilers.map(beside), expected);
    }

    #[test]
    fn versions_are_compared_without_the_packagers_part() {
        let answers = [
            "gcov (Debian 12.2.0-14) 12.2.0\n",
            "gcc (x 1.2) 15.1.1 2025",
            "Debian LLVM version 19.1.7",
        ];
        assert_eq!(answers.map(family_and_version), ["gcc 12.2", "gcc 15.1", "LLVM 19.1"]);
    }
}
