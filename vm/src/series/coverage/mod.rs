//! Which of the kernel lines that a series adds its tests have run.

pub(crate) mod added;
mod gcov;
mod html;
mod measure;
mod report;
mod units;

use std::path::{Component, Path, PathBuf};

pub(crate) use self::gcov::Gcov;
pub(crate) use self::html::Html;
pub(crate) use self::measure::Subjects;

/// Without `.` and `..`, whether or not its folders exist.
fn resolved(path: &Path) -> String {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            Component::CurDir => {}
            other => resolved.push(other),
        }
    }
    resolved.display().to_string()
}
