//! perf's build tries each missing feature of the host again, which takes longer than the rest of
//! a small rebuild. After an edit of code, it is told what the last build found.

use std::fs;

use anyhow::Result;

use crate::build::tree::WorkTree;
use crate::host::files;

/// The argument for `make`, unless `changed` could have a bearing on the features.
pub(super) fn reuse(tree: &WorkTree, changed: &[String]) -> Result<Option<String>> {
    let is_code = |name: &String| {
        (name.ends_with(".c") || name.ends_with(".h")) && !name.starts_with("tools/build/")
    };
    let dump = files::read_or_empty(&tree.build_folder().join("FEATURE-DUMP"))?;
    let trials = tree.build_folder().join("feature");
    if !changed.iter().all(is_code) || dump.is_empty() || !trials.is_dir() {
        return Ok(None);
    }
    // The dump lacks the features that are tried only on demand. Its own lines come last, and win.
    let mut findings = String::new();
    for entry in fs::read_dir(&trials)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let trial = name.strip_suffix(".make.output").or(name.strip_suffix(".bin"));
        let feature = trial.and_then(|it| it.strip_prefix("test-"));
        findings.extend(feature.map(|feature| {
            let is_there = trials.join(format!("test-{feature}.bin")).exists();
            format!("feature-{feature}={}\n", u8::from(is_there))
        }));
    }
    let path = tree.beside("features");
    files::replace(&path, findings + &dump)?;
    Ok(Some(format!("FEATURES_DUMP={}", path.display())))
}
