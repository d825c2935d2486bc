//! `--root host`: which of the host's files a guest gets, and how they get there.
//!
//! QEMU serves each folder of the view as an export of its own. So it serves nothing else, whatever
//! the guest's kernel asks for, and the host needs no namespace. 9p cannot serve a single file, so
//! those are copied.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use perfsieve_protocol::layout::{HostRoot, Mount};

use super::image::Node;
use super::{Access, Export, Image};
use crate::host::files::below_root;
use crate::host::outline::Outline;
use crate::host::progress::note_once;
use crate::host::view::{SYSTEM, View};

/// Follow the user's `PATH`, which often lacks the tools that only root can use.
const SYSTEM_FOLDERS: [&str; 6] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/// A command that names one of these means the guest's.
const GUESTS_OWN: [&str; 7] = ["/home", "/mnt", "/root", "/run", "/tmp", "/var", "/var/tmp"];

impl Image {
    /// Under the host's root, lets the guest see this file or folder too.
    pub fn show(&mut self, path: &Path) {
        self.attachments.shown.extend(std::path::absolute(path));
    }

    /// Shows each argument that is a path, alone or after an option's `=`.
    pub fn show_arguments(&mut self, argv: &[String]) -> Result<()> {
        let values = argv.iter().filter_map(|word| Some(word.split_once('=')?.1));
        for path in argv.iter().map(String::as_str).chain(values).map(Path::new) {
            if path.exists() && !GUESTS_OWN.iter().any(|own| path == Path::new(own)) {
                self.show(path);
            }
        }
        // A program outside the system may well have its libraries outside too.
        let program = argv.first().filter(|word| word.contains('/') && self.has_host_root());
        let is_the_users = |path: &&Path| {
            let is_inside = |real: PathBuf| SYSTEM.iter().any(|folder| real.starts_with(folder));
            path.is_file()
                && !path.canonicalize().is_ok_and(is_inside)
                && !self.holds(&self.resolve(path))
        };
        match program.map(Path::new).filter(is_the_users) {
            Some(program) => self.add_libraries_of(program),
            None => Ok(()),
        }
    }

    pub(super) fn use_host_root(&mut self) {
        // The user's own folders hold programs that only the host can run.
        let users = env::var_os("PATH").filter(|_| self.platform.foreign_root().is_none());
        let users = users.unwrap_or_default().to_string_lossy().into_owned();
        let mut folders = Vec::new();
        for folder in users.split(':').filter(|it| it.starts_with('/')).chain(SYSTEM_FOLDERS) {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        let home = env::var("HOME").ok().filter(|home| home.starts_with('/'));
        self.settings.layout.host_root = Some(HostRoot {
            search_path: folders.join(":"),
            home: home.unwrap_or_else(|| "/tmp".to_owned()),
            ..HostRoot::default()
        });
    }

    /// Under the host's root, drops the stand-ins and has init put the rest over the host's files.
    pub(super) fn leave_the_rest_to_the_host(&mut self) -> Result<()> {
        let Some(mut root) = self.settings.layout.host_root.clone() else { return Ok(()) };
        let outline = self.outline();
        self.drop_stand_ins();
        // The layout is text.
        let is_text = |path: &Path| path.to_str().is_some();
        for file in outline.files().filter(|file| is_text(file)) {
            if !self.is_asked_for(file) && !self.is_shared(file) {
                self.add_file(file, file)?;
            }
        }
        let links = outline.links().filter(|(link, target)| is_text(link) && is_text(target));
        root.links = links.map(|(link, target)| (link.into(), target.into())).collect();
        let foreign_usr = self.platform.foreign_root().map(|root| root.join("usr"));
        if foreign_usr.is_some() {
            // x86's loader is there. A host that has the folder has it as this link.
            root.links.push(("/lib64".into(), "usr/lib64".into()));
        }
        for target in outline.folders().filter(|folder| is_text(folder)) {
            let folder = foreign_usr.clone().filter(|_| target == Path::new("/usr"));
            let folder = folder.unwrap_or_else(|| target.to_owned());
            let tag = format!("perfsieve-host{}", root.folders.len());
            root.folders.push(Mount {
                tag: tag.clone(),
                target: target.into(),
                is_writable: false,
            });
            self.attachments.exports.push(Export { tag, folder, access: Access::ReadOnly });
        }
        root.placed = self.asked_for.iter().cloned().collect();
        self.settings.layout.host_root = Some(root);
        Ok(())
    }

    fn outline(&self) -> Outline {
        let mut view = View::from_environment();
        self.attachments.shown.iter().for_each(|path| view.add(path));
        for path in self.stand_in_files().filter(|_| self.platform.foreign_root().is_none()) {
            let is_installed = path.parent().is_some_and(|folder| folder.ends_with("bin"));
            if is_installed { view.add_program(&path) } else { view.add(&path) }
        }
        let mut outline = Outline::of(&view);
        if let Some(current) = &self.settings.layout.start_folder {
            // A view leaves /tmp out for its sockets, which a guest cannot reach.
            outline.add(current);
            if outline.holds_home(current) && !self.is_shared(current) {
                note_once(
                    "warning: the guest does not get the current folder, since all of your home \
                     folder is in it; change to another, or name what it needs with --share",
                );
            }
        }
        outline
    }

    /// The libraries and interpreters that the copied programs need.
    fn stand_in_files(&self) -> impl Iterator<Item = PathBuf> {
        let files = self.nodes.iter().filter(|(_, node)| matches!(node, Node::File { .. }));
        let files = files.filter(|(path, _)| !self.is_asked_for(path) && !self.is_inits(path));
        files.map(|(path, _)| Path::new("/").join(path))
    }

    fn is_asked_for(&self, guest: &Path) -> bool {
        self.asked_for.contains(&below_root(guest))
    }

    fn is_shared(&self, guest: &Path) -> bool {
        self.settings.layout.mounts.iter().any(|mount| guest.starts_with(&mount.target))
    }
}
