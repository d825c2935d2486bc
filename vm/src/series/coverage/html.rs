//! Has lcov's `genhtml` draw a report.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::report::Coverage;
use crate::host::error::{OrUsage, usage};
use crate::host::files;
use crate::host::process;

/// How `genhtml` begins the title of each of our pages.
const MARK: &str = "<title>LCOV - Added lines";
/// What `genhtml` puts beside the pages.
const PICTURES: [&str; 6] = ["amber", "emerald", "glass", "ruby", "snow", "updown"];

pub struct Html {
    genhtml: PathBuf,
    folder: PathBuf,
}

impl Html {
    /// Finds what would stop the drawing before a kernel is built for it, and removes the pages
    /// of an older report.
    pub fn prepare(folder: &Path) -> Result<Html> {
        let genhtml = process::which("genhtml");
        let genhtml = genhtml.context("--html needs `genhtml`; install the package lcov")?;
        fs::create_dir_all(folder).or_usage(format!("cannot create {}", folder.display()))?;
        let front = folder.join("index.html");
        if is_ours(&front) {
            let entries = WalkDir::new(folder).into_iter().flatten().map(|it| it.into_path());
            entries.filter(|path| is_ours(path)).try_for_each(|page| files::remove(&page))?;
        } else if front.exists() {
            return Err(usage(format!(
                "--html would replace {}, which is no page of an earlier report",
                front.display()
            )));
        }
        Ok(Html { genhtml, folder: folder.canonicalize()? })
    }

    /// Whether a report may write to this path, which is relative to its folder.
    pub fn writes(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_page = name.starts_with("index") || name.contains(".gcov.");
        let is_picture = name.strip_suffix(".png").is_some_and(|it| PICTURES.contains(&it));
        is_page && name.ends_with(".html") || is_picture || name == "gcov.css"
    }

    /// `sources` holds the files of the report. Only the added lines get a colour.
    pub fn draw(&self, coverage: &Coverage, sources: &Path) -> Result<()> {
        if coverage.total().executable == 0 {
            let page = format!("{MARK}</title>\nNo added line has code.\n");
            return files::replace(&self.folder.join("index.html"), page);
        }
        files::replace(&sources.join("added.info"), coverage.lcov())?;
        let mut genhtml = Command::new(&self.genhtml);
        genhtml.args(["--quiet", "--legend", "--no-function-coverage", "--title", "Added lines"]);
        genhtml.arg("--prefix").arg(sources).arg("--output-directory").arg(&self.folder);
        process::stdout(genhtml.arg("added.info").current_dir(sources)).map(drop)
    }
}

fn is_ours(page: &Path) -> bool {
    page.extension().is_some_and(|it| it == "html")
        && files::read_or_empty(page).is_ok_and(|text| text.contains(MARK))
}
