//! The guest's file tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use perfsieve_protocol::Settings;

use super::binaries::Program;
use super::{Attachments, Binaries, Content, Footprint, libraries};
use crate::build::userspace::Platform;
use crate::host::Arch;
use crate::host::Host;
use crate::host::files::below_root;

pub const SUITE_PATH: &str = "/bin/suite";

/// Where the host's loader finds libraries without help.
const SYSTEM_LIBRARIES: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
/// Where files change only when a package is installed.
const SYSTEM: [&str; 5] = ["/bin", "/lib", "/lib64", "/sbin", "/usr"];

#[derive(Debug, Clone)]
pub(super) enum Node {
    Folder,
    File(Content),
    Link(PathBuf),
}

/// Paths are relative to the guest's root. Their order puts each folder before its contents.
///
/// A node that is neither init's nor asked for is a stand-in for something of the host's, such as a
/// library or an interpreter.
#[derive(Debug, Clone)]
pub struct Image {
    pub(super) nodes: BTreeMap<PathBuf, Node>,
    pub(super) platform: Platform,
    for_init: BTreeSet<PathBuf>,
    pub(super) asked_for: BTreeSet<PathBuf>,
    pub settings: Settings,
    pub attachments: Attachments,
}

impl Image {
    /// An image that holds only init. It needs nothing of the harness.
    pub fn bare(host: &Host, arch: &'static Arch) -> Result<Image> {
        let platform = Platform::open(host, arch)?;
        let init = Program::init(host, &platform)?;
        let mut image = Image {
            // Each kernel's own initramfs has /root, so an update of a snapshot must not touch it.
            nodes: ["bin", "dev", "perfsieve", "root", "tmp"]
                .map(|it| (it.into(), Node::Folder))
                .into(),
            platform,
            for_init: BTreeSet::new(),
            asked_for: BTreeSet::new(),
            settings: Settings::default(),
            attachments: Attachments::default(),
        };
        image.insert(Path::new("init"), Node::File(Content::of_installed_file(&init.path)?))?;
        image.add_libraries(&init.libraries)?;
        image.for_init = image.nodes.keys().cloned().collect();
        Ok(image)
    }

    pub fn add_suite(&mut self, binaries: &Binaries) -> Result<()> {
        self.add_file(&binaries.suite.path, Path::new(SUITE_PATH))?;
        self.add_libraries(&binaries.suite.libraries)
    }

    /// Adds a file as `/bin/NAME`, with its shared libraries.
    pub fn add_program(&mut self, source: &Path, name: &str) -> Result<()> {
        self.add_file(source, &Path::new("/bin").join(name))?;
        self.add_libraries_of(source)
    }

    /// For a file that nobody edits, such as one in the cache.
    pub fn add_file(&mut self, source: &Path, guest: &Path) -> Result<()> {
        self.add_content(Content::of_installed_file(source)?, guest)
    }

    pub(super) fn add_content(&mut self, content: Content, guest: &Path) -> Result<()> {
        self.add(guest, Node::File(content))
    }

    pub fn add_folder(&mut self, guest: &Path) -> Result<()> {
        self.add(guest, Node::Folder)
    }

    /// Adds a symbolic link, unless something is there already.
    pub fn add_link(&mut self, guest: &Path, target: &Path) -> Result<()> {
        if self.holds(guest) { Ok(()) } else { self.add(guest, Node::Link(target.to_owned())) }
    }

    /// Does nothing for a static program or a file that is no program.
    pub fn add_libraries_of(&mut self, program: &Path) -> Result<()> {
        self.add_libraries(&libraries::of(&self.platform, program)?)
    }

    /// Like [`add_libraries_of`](Self::add_libraries_of), for a program that may have been saved
    /// since `content` was read.
    pub(super) fn add_libraries_for(&mut self, content: &Content, program: &Path) -> Result<()> {
        self.add_libraries(&content.libraries(|| libraries::of(&self.platform, program))?)
    }

    pub fn footprint(&self) -> Footprint {
        self.nodes
            .iter()
            .fold(Footprint::default(), |all, (path, node)| all.with(path, node.size()))
    }

    /// Whether init needs it, or something in it, to start.
    pub(super) fn is_inits(&self, path: &Path) -> bool {
        self.for_init.iter().any(|needed| needed.starts_with(path))
    }

    pub(super) fn add_for_init(&mut self, content: Vec<u8>, guest: &Path) -> Result<()> {
        self.for_init.insert(below_root(guest));
        self.insert(guest, Node::File(Content::of_bytes(content)))
    }

    pub(super) fn add_stand_in(&mut self, program: &Path, guest: &Path) -> Result<Content> {
        let content = self.content_of(program)?;
        self.insert(guest, Node::File(content.clone()))?;
        self.add_libraries_for(&content, program).map(|()| content)
    }

    pub(super) fn add_stand_in_link(&mut self, guest: &Path, target: &Path) -> Result<()> {
        if self.holds(guest) { Ok(()) } else { self.insert(guest, Node::Link(target.to_owned())) }
    }

    pub(super) fn holds(&self, guest: &Path) -> bool {
        self.nodes.contains_key(&below_root(guest))
    }

    pub(super) fn has_host_root(&self) -> bool {
        self.settings.layout.host_root.is_some()
    }

    /// The path below the root that a job means by `guest`.
    pub(super) fn resolve(&self, guest: &Path) -> PathBuf {
        let start = self.settings.layout.start_folder.as_deref();
        below_root(&start.unwrap_or(Path::new("/tmp")).join(guest))
    }

    /// One of the files that jobs are to find in that folder.
    pub(super) fn file_below(&self, folder: &Path) -> Option<&Path> {
        let is_seen = |path: &Path| !self.has_host_root() || self.asked_for.contains(path);
        let files = self.nodes.iter().filter(|(_, node)| !matches!(node, Node::Folder));
        files.map(|(path, _)| path.as_path()).find(|path| path.starts_with(folder) && is_seen(path))
    }

    pub(super) fn drop_stand_ins(&mut self) {
        let kept = self.for_init.iter().chain(&self.asked_for).flat_map(|path| path.ancestors());
        let kept = BTreeSet::from_iter(kept);
        self.nodes.retain(|path, _| kept.contains(path.as_path()));
    }

    fn add_libraries(&mut self, libraries: &[PathBuf]) -> Result<()> {
        for library in libraries {
            let is_system = SYSTEM_LIBRARIES.iter().any(|folder| library.starts_with(folder));
            let node = Node::File(self.content_of(&self.platform.locate(library))?);
            // Even under the host's root, the user's own library must stay as it is now.
            if is_system { self.insert(library, node) } else { self.add(library, node) }?;
            // The guest has no ld.so.cache, no LD_LIBRARY_PATH and perhaps another $ORIGIN.
            let add = if is_system { Image::add_stand_in_link } else { Image::add_link };
            let (name, target) = (library.file_name().unwrap_or_default(), below_root(library));
            for folder in ["lib", "lib64"] {
                add(self, &Path::new(folder).join(name), &Path::new("/").join(&target))?;
            }
        }
        Ok(())
    }

    /// For a library or an interpreter, which may be the system's or of the user's own making.
    fn content_of(&self, path: &Path) -> Result<Content> {
        let mut installed = SYSTEM.iter().map(Path::new).chain(self.platform.foreign_root());
        match installed.any(|folder| path.starts_with(folder)) {
            true => Content::of_installed_file(path),
            false => Content::of_users_file(path),
        }
    }

    fn add(&mut self, guest: &Path, node: Node) -> Result<()> {
        self.insert(guest, node)?;
        self.asked_for.insert(below_root(guest));
        Ok(())
    }

    fn insert(&mut self, guest: &Path, node: Node) -> Result<()> {
        let path = below_root(guest);
        let is_folder = |node: &Node| matches!(node, Node::Folder);
        for parent in path.ancestors().skip(1).filter(|parent| *parent != Path::new("")) {
            let parent_node = self.nodes.entry(parent.to_owned()).or_insert(Node::Folder);
            ensure!(is_folder(parent_node), "/{} is not a folder in the guest", parent.display());
        }
        let is_root = path == Path::new("");
        if !is_folder(&node) && (is_root || self.nodes.get(&path).is_some_and(is_folder)) {
            bail!("/{} is a folder in the guest; end the path with a slash", path.display());
        }
        if !is_root {
            self.nodes.insert(path, node);
        }
        Ok(())
    }
}

impl Node {
    pub fn size(&self) -> u64 {
        match self {
            Node::File(content) => content.size,
            Node::Folder | Node::Link(_) => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_leaves_the_root() {
        assert_eq!(below_root(Path::new("/tmp/../../a/./b")), Path::new("a/b"));
    }
}
