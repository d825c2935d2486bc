//! Making a build folder trustworthy after a build that was killed or ran out of space.
//!
//! Such a build can leave a truncated file that is newer than its sources, which `make` would
//! keep. Kbuild writes `.NAME.cmd` once it has finished `NAME`, so a whole and no older `.cmd`
//! file vouches for its target, and the work that was completed is not lost.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use walkdir::WalkDir;

use crate::host::files;

/// `marker` is made before a build and removed after its success.
pub fn after_interruption(build_folder: &Path, marker: &Path) -> Result<()> {
    let Some(started) = modified(marker) else { return Ok(()) };
    let mut doubtful = Vec::new();
    for entry in WalkDir::new(build_folder).into_iter().filter(|_| build_folder.exists()) {
        let entry = entry?;
        let is_recent = entry.file_type().is_file() && modified(entry.path()) >= Some(started);
        if is_recent && !is_whole(entry.path(), entry.path().strip_prefix(build_folder)?) {
            doubtful.push(entry.into_path());
        }
    }
    doubtful.iter().try_for_each(|path| files::remove(path))?;
    files::remove(marker)
}

fn is_whole(path: &Path, relative: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name.ends_with(".cmd") {
        return is_whole_record(path);
    }
    let record = path.with_file_name(format!(".{name}.cmd"));
    if record.exists() {
        return modified(&record) >= modified(path) && is_whole_record(&record);
    }
    // Kconfig and `filechk` rename these into place, and every object depends on them.
    ["include/config", "include/generated"].iter().any(|folder| relative.starts_with(folder))
}

/// `fixdep` follows a list of dependencies with the rule `$(deps_NAME):`.
fn is_whole_record(path: &Path) -> bool {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.ends_with('\n') && (!text.contains("\nsource_") || text.contains("\n$(deps_"))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn keeps_finished_work_and_drops_the_rest() {
        const WHOLE: &str = "cmd_a := cc\n\nsource_a := a.c\n\n$(deps_a):\n\na: objtool\n";
        const CUT: &str = "cmd_a := cc\n\nsource_a := a.c\n";
        let files = [
            ("building", 5, "", false),
            ("old-tool", 1, "", true),
            ("new-tool", 6, "", false),
            ("include/generated/autoconf.h", 6, "", true),
            ("done.o", 6, "", true),
            (".done.o.cmd", 7, WHOLE, true),
            ("half.o", 6, "", false),
            (".half.o.cmd", 1, WHOLE, true),
            ("cut.o", 6, "", false),
            (".cut.o.cmd", 7, CUT, false),
        ];
        let folder = tempfile::tempdir().unwrap();
        for (name, second, text, _) in files {
            let path = folder.path().join(name);
            files::Content::Plain(text.into()).write(&path).unwrap();
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(second);
            fs::File::open(path).unwrap().set_modified(time).unwrap();
        }

        after_interruption(folder.path(), &folder.path().join("building")).unwrap();

        for (name, _, _, is_kept) in files {
            assert_eq!(folder.path().join(name).exists(), is_kept, "{name}");
        }
    }
}
