//! The commit that the patches go on top of, where that is known. A tarball does not say.

use std::fs;
use std::path::Path;

use crate::build::patches::git::Git;
use crate::build::patches::series_file::{self, base_commit_in};
use crate::build::patches::{Series, plain_text};
use crate::build::source::Source;
use crate::series::repository::Repository;

/// `folder` may hold the `series` file.
pub fn find(folder: &Path, series: &Series, source: &Source) -> Option<String> {
    let repository = Repository { top: source.dir().to_owned() };
    // The commits of a `series edit` tree exist nowhere else.
    if source.dir().join(".git").exists() && !repository.private_path("").exists() {
        return head_if_clean(source.dir(), series);
    }
    let list = plain_text(&fs::read(folder.join(series_file::NAME)).ok()?).ok()?;
    let recorded = list.lines().find_map(base_commit_in)?;
    (series.base() == Some(source.release())).then(|| recorded.to_owned())
}

fn head_if_clean(tree: &Path, series: &Series) -> Option<String> {
    let git = |arguments: &[&str]| {
        let git = Git::in_repository(tree).env("GIT_OPTIONAL_LOCKS", "0");
        git.args(["-c", "core.fsmonitor=false"]).args(arguments)
    };
    let changed = git(&["status", "--porcelain", "--untracked-files=no"]).text().ok()?;
    let untracked =
        git(&["ls-files", "--others", "--"]).args(series.touched_paths()).text().ok()?;
    let head = git(&["rev-parse", "--verify", "HEAD"]).text().ok()?;
    (changed.is_empty() && untracked.is_empty()).then_some(head)
}
