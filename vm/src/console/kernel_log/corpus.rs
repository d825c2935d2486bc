//! Runs the scanner over what real guests printed. Each log under `corpus/` is named after the
//! kernel and after the LKDTM type, or the kind in the end-to-end tests' `provoke.patch`.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::tests::scan;

#[test]
fn real_logs_give_their_reports_and_no_others() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/console/kernel_log/corpus");
    let mut findings = String::new();
    for entry in WalkDir::new(&corpus).min_depth(2).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        let name = path.strip_prefix(&corpus).unwrap().display().to_string();
        let splats = scan(&fs::read_to_string(&path).unwrap(), "");
        assert_eq!(splats.is_empty(), name.contains("harmless"), "{name}");
        writeln!(findings, "{name}").unwrap();
        for splat in splats {
            let lines = splat.text.lines().count();
            writeln!(findings, "  {:?}, {lines} lines: {}", splat.kind, splat.headline).unwrap();
        }
    }
    insta::assert_snapshot!(findings);
}
