//! One small series, spelt in many ways.

mod forms;
mod message;
mod numbers;
mod properties;
mod quotes;
mod refusals;
mod warnings;

use std::fs;
use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use super::Series;

const CORE: &str = "int core(void)\n{\n\tint a = 1;\n\n\treturn a;\n}\n";
const PATCHED_CORE: &str = "int core(void)\n{\n\tint a = 3;\n\n\treturn a;\n}\n";

/// The first patch of the series, or with `step` 2 the second, which needs the first.
fn diff(step: usize) -> String {
    format!(
        "diff --git a/kernel/core.c b/kernel/core.c\nindex 1111111..2222222 100644\n\
         --- a/kernel/core.c\n+++ b/kernel/core.c\n@@ -1,6 +1,6 @@ function\n int core(void)\n {{\n\
         -\tint a = {step};\n+\tint a = {};\n \n \treturn a;\n }}\n",
        step + 1
    )
}

fn mail(subject: &str, body: &str) -> String {
    encoded_mail(subject, "", &format!("Why.\n---\n{body}-- \n2.39.2\n"))
}

fn encoded_mail(subject: &str, headers: &str, body: &str) -> String {
    format!(
        "From 0 Mon Sep 17 00:00:00 2001\nFrom: A Tester <tester@example.org>\n\
         Date: Mon, 1 Jan 2024 10:00:00 +0000\nSubject: {subject}\n{headers}\n{body}\n"
    )
}

fn part(number: usize) -> String {
    mail(&format!("[PATCH v2 {number}/2] core: Step {number}"), &diff(number))
}

fn folder(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

fn load_file(content: impl AsRef<[u8]>) -> Result<Series> {
    Series::load(&folder(&[("input", content)]).path().join("input"))
}

fn load_folder(files: &[(&str, String)]) -> Result<Series> {
    Series::load(folder(files).path())
}

/// Applies a series to a tree whose only file has the content `core`.
fn apply(series: &Series, core: &str) -> Result<TempDir> {
    let pristine = folder(&[("kernel/core.c", core)]);
    let result = series.apply_to_copy(pristine.path(), "6.1.2");
    assert_eq!(read(pristine.path(), "kernel/core.c"), core);
    result
}

fn read(tree: &Path, name: &str) -> String {
    fs::read_to_string(tree.join(name)).unwrap()
}
