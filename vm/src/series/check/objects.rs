//! Chooses the files to compile for a set of touched files.
//!
//! Kbuild compiles any object that it is asked for, even one that the configuration leaves out and
//! that then cannot compile. So its makefiles are asked first.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use walkdir::WalkDir;

use crate::process;
use crate::tree::WorkTree;

/// Prints the objects and folders that one Kbuild file selects, with the parts of composite ones.
const QUERY: &str = "query: ; @echo $(foreach o,$(obj-y) $(obj-m) $(lib-y),$(o) \
    $(foreach s,y m objs,$($(o:.o=-$(s)))))";

/// Where to look for a user of a header, after the header's own folder.
const CORE_FOLDERS: &[&str] = &["kernel", "mm", "lib", "net/core"];

pub struct Kbuild<'a> {
    tree: &'a WorkTree,
    build_folder: PathBuf,
    arch: &'a str,
    lists: HashMap<PathBuf, Vec<PathBuf>>,
}

#[derive(Default)]
pub struct Selection {
    pub files: BTreeSet<PathBuf>,
    /// The touched files that are among `files`, or that one of them includes.
    pub covered: BTreeSet<PathBuf>,
}

impl<'a> Kbuild<'a> {
    /// `build_folder` must be configured.
    pub fn new(tree: &'a WorkTree, build_folder: PathBuf, arch: &'a str) -> Kbuild<'a> {
        Kbuild { tree, build_folder, arch, lists: HashMap::new() }
    }

    /// The touched files that are built, and for each of the others one built file that includes it.
    pub fn select(&mut self, touched: &BTreeSet<PathBuf>) -> Result<Selection> {
        let mut selection = Selection::default();
        for file in touched {
            if self.builds(file)? {
                selection.files.insert(file.clone());
            }
        }
        selection.covered = selection.files.clone();
        for header in touched.difference(&selection.files.clone()) {
            // Its `<asm/x.h>` is not the one that this architecture's files get.
            if header.strip_prefix("arch").is_ok_and(|rest| !rest.starts_with(self.arch)) {
                continue;
            }
            let user = match self.first_user(header, selection.files.iter().cloned())? {
                None => self.first_user(header, self.candidates(header))?,
                found => found,
            };
            selection.covered.extend(user.is_some().then(|| header.clone()));
            selection.files.extend(user);
        }
        Ok(selection)
    }

    pub fn builds(&mut self, file: &Path) -> Result<bool> {
        let is_source = file.extension().is_some_and(|extension| extension != "h");
        Ok(is_source
            && self.tree.path().join(file).is_file()
            && self.reaches(&file.with_extension("o"))?)
    }

    /// Whether make gets to an object or a folder.
    fn reaches(&mut self, target: &Path) -> Result<bool> {
        // The top Makefile adds these itself.
        let libraries = [PathBuf::new(), "lib".into(), format!("arch/{}/lib", self.arch).into()];
        if libraries.iter().any(|folder| folder == target) {
            return Ok(true);
        }
        for folder in target.ancestors().skip(1) {
            // The makefile of a folder that is not built may not even parse.
            if self.reaches(folder)? && self.list(folder)?.iter().any(|item| item == target) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn list(&mut self, folder: &Path) -> Result<&[PathBuf]> {
        if !self.lists.contains_key(folder) {
            let words = self.query(folder)?;
            let items = words.split_whitespace().map(|word| folder.join(word)).collect();
            self.lists.insert(folder.to_owned(), items);
        }
        Ok(&self.lists[folder])
    }

    fn query(&self, folder: &Path) -> Result<String> {
        let top = self.tree.path();
        let makefiles = ["Kbuild", "Makefile"].map(|name| top.join(folder).join(name));
        let Some(makefile) = makefiles.iter().find(|path| path.is_file()) else {
            return Ok(String::new());
        };
        let mut make = self.tree.make_in("", None);
        make.current_dir(&self.build_folder)
            .args(["--silent", "--no-builtin-rules"])
            .arg(format!("--include-dir={}", top.display()))
            .args(["--file", "include/config/auto.conf", "--file"])
            .arg(makefile)
            .arg(format!("--eval={QUERY}"))
            .args(["src", "obj"].map(|name| format!("{name}=./{}", folder.display())))
            .args([format!("srctree={}", top.display()), format!("SRCARCH={}", self.arch)]);
        process::text(make.arg("query"))
    }

    fn first_user(
        &mut self,
        header: &Path,
        files: impl IntoIterator<Item = PathBuf>,
    ) -> Result<Option<PathBuf>> {
        for file in files {
            let text = fs::read(self.tree.path().join(&file)).unwrap_or_default();
            if includes(&file, &String::from_utf8_lossy(&text), header) && self.builds(&file)? {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// C files that may include `header`, the quickest to compile first.
    fn candidates(&self, header: &Path) -> Vec<PathBuf> {
        let top = self.tree.path();
        let is_public = header.iter().any(|part| part == "include");
        let folders =
            CORE_FOLDERS.iter().filter(|_| is_public).map(Path::new).chain(header.parent());
        let entries = folders.flat_map(|folder| WalkDir::new(top.join(folder)).max_depth(2));
        let describe = |entry: walkdir::DirEntry| {
            let path = entry.path().strip_prefix(top).ok()?.to_owned();
            (path.extension()? == "c").then_some((entry.metadata().ok()?.len(), path))
        };
        let by_size: BTreeSet<_> = entries.flatten().filter_map(describe).collect();
        by_size.into_iter().map(|(_, path)| path).collect()
    }
}

/// Whether `text`, the content of `file`, names `header` in an `#include`.
pub fn includes(file: &Path, text: &str, header: &Path) -> bool {
    static INCLUDE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"#[ \t]*include[ \t]*([<"])([^>"\n]+)"#).expect("valid"));
    INCLUDE.captures_iter(text).any(|found| match &found[1] {
        "<" => header.ends_with(&found[2]),
        _ => file.with_file_name(&found[2]) == header,
    })
}
