//! The guest's file tree, written as an initramfs or unpacked into a folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cpio::NewcBuilder;
use perfsieve_agent::{SETTINGS_PATH, Settings};
use perfsieve_protocol::{PLAN_PATH, Plan};
use rustix::fs::FileType;

use super::binaries::Program;
use super::{Binaries, libraries};
use crate::host::Host;

pub const SUITE_PATH: &str = "/bin/suite";

#[derive(Debug, Clone)]
enum Node {
    Folder,
    File { source: PathBuf, mode: u32, size: u64 },
    Link(PathBuf),
}

/// Paths are relative to the guest's root. Their order puts each folder before its contents.
#[derive(Debug, Clone)]
pub struct Image {
    nodes: BTreeMap<PathBuf, Node>,
    pub(crate) settings: Settings,
}

impl Image {
    /// An image that holds only init, and the libraries that the suite needs.
    pub fn new(binaries: &Binaries) -> Result<Image> {
        let mut image = Image::around(&binaries.init)?;
        image.add_libraries(&binaries.suite.libraries)?;
        Ok(image)
    }

    /// An image that holds only init. It needs nothing of the harness.
    pub(crate) fn bare(host: &Host) -> Result<Image> {
        Image::around(&Program::init(host)?)
    }

    fn around(init: &Program) -> Result<Image> {
        let mut image = Image { nodes: BTreeMap::new(), settings: Settings::default() };
        for folder in ["bin", "dev", "perfsieve", "tmp"] {
            image.add_folder(Path::new(folder))?;
        }
        image.add_file(&init.path, Path::new("init"))?;
        image.add_libraries(&init.libraries)?;
        Ok(image)
    }

    /// Adds a file as `/bin/NAME`, with its shared libraries.
    pub fn add_program(&mut self, source: &Path, name: &str) -> Result<()> {
        self.add_file(source, &Path::new("/bin").join(name))?;
        self.add_libraries_of(source)
    }

    pub fn add_file(&mut self, source: &Path, guest: &Path) -> Result<()> {
        let metadata =
            fs::metadata(source).with_context(|| format!("cannot read {}", source.display()))?;
        ensure!(metadata.is_file(), "{} is not a regular file", source.display());
        File::open(source).with_context(|| format!("cannot read {}", source.display()))?;
        let (mode, size) = (metadata.permissions().mode() & 0o777, metadata.len());
        self.insert(guest, Node::File { source: source.to_owned(), mode, size })
    }

    pub fn add_folder(&mut self, guest: &Path) -> Result<()> {
        self.insert(guest, Node::Folder)
    }

    /// Adds a symbolic link, unless something is there already.
    pub fn add_link(&mut self, guest: &Path, target: &Path) -> Result<()> {
        match self.nodes.contains_key(&below_root(guest)) {
            true => Ok(()),
            false => self.insert(guest, Node::Link(target.to_owned())),
        }
    }

    /// Does nothing for a static program or a file that is no program.
    pub fn add_libraries_of(&mut self, program: &Path) -> Result<()> {
        self.add_libraries(&libraries::of(program)?)
    }

    fn add_libraries(&mut self, libraries: &[PathBuf]) -> Result<()> {
        for library in libraries {
            self.add_file(library, library)?;
            // The guest has no ld.so.cache, no LD_LIBRARY_PATH and perhaps another $ORIGIN.
            let (name, target) = (library.file_name().unwrap_or_default(), below_root(library));
            for folder in ["lib", "lib64"] {
                self.add_link(&Path::new(folder).join(name), &Path::new("/").join(&target))?;
            }
        }
        Ok(())
    }

    pub fn size(&self) -> u64 {
        self.nodes
            .values()
            .map(|node| if let Node::File { size, .. } = node { *size } else { 0 })
            .sum()
    }

    /// Uncompressed, since emulated decompression costs far more than copying does.
    pub fn write_initramfs(&self, plan: &Plan, path: &Path) -> Result<()> {
        let mut archive = BufWriter::new(File::create(path)?);
        let mut append =
            |name: &Path, kind: FileType, mode: u32, size: u64, data: &mut dyn Read| {
                let name =
                    name.to_str().with_context(|| format!("{} is not UTF-8", name.display()))?;
                let length =
                    u32::try_from(size).with_context(|| format!("{name} is 4 GiB or more"))?;
                let header = NewcBuilder::new(name).mode(kind.as_raw_mode() | mode);
                let mut entry = header.write(&mut archive, length);
                let copied = io::copy(&mut data.take(size), &mut entry)?;
                ensure!(copied == size, "{name} shrank while it was being copied");
                entry.finish()?;
                Ok(())
            };
        for (name, node) in &self.nodes {
            match node {
                Node::Folder => append(name, FileType::Directory, 0o755, 0, &mut io::empty())?,
                Node::File { source, mode, size } => {
                    append(name, FileType::RegularFile, *mode, *size, &mut File::open(source)?)?;
                }
                Node::Link(target) => {
                    let mut target = target.as_os_str().as_encoded_bytes();
                    append(name, FileType::Symlink, 0o777, target.len() as u64, &mut target)?;
                }
            }
        }
        for (name, json) in self.instructions(plan)? {
            append(Path::new(name), FileType::RegularFile, 0o644, json.len() as u64, &mut &*json)?;
        }
        Ok(cpio::newc::trailer(archive)?.flush()?)
    }

    pub fn unpack(&self, plan: &Plan, root: &Path) -> Result<()> {
        for (name, node) in &self.nodes {
            let path = root.join(name);
            match node {
                Node::Folder => fs::create_dir_all(path)?,
                Node::File { source, .. } => drop(fs::copy(source, path)?),
                Node::Link(target) => symlink(target, path)?,
            }
        }
        for (name, json) in self.instructions(plan)? {
            fs::write(root.join(name), json)?;
        }
        Ok(())
    }

    fn instructions(&self, plan: &Plan) -> Result<[(&str, Vec<u8>); 2]> {
        Ok([
            (PLAN_PATH, serde_json::to_vec(plan)?),
            (SETTINGS_PATH, serde_json::to_vec(&self.settings)?),
        ])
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

/// Resolves `.` and `..` without looking at the host, so no path leaves the guest's root.
pub(super) fn below_root(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => resolved.push(name),
            Component::ParentDir => drop(resolved.pop()),
            _ => {}
        }
    }
    resolved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_leaves_the_root() {
        assert_eq!(below_root(Path::new("/tmp/../../a/./b")), Path::new("a/b"));
    }
}
