//! The guest's file tree, written as an initramfs or unpacked into a folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use cpio::NewcBuilder;
use perfsieve_protocol::{PLAN_PATH, Plan};
use rustix::fs::FileType;

use super::Binaries;
use crate::process;

pub const SUITE_PATH: &str = "/bin/suite";

#[derive(Debug, Clone)]
enum Node {
    Folder,
    File { source: PathBuf, mode: u32, size: u64 },
    Link(PathBuf),
}

/// Paths are relative to the guest's root. Their order puts each folder before its contents.
#[derive(Debug, Clone)]
pub struct Image(BTreeMap<PathBuf, Node>);

impl Image {
    /// An image that holds only init.
    pub fn new(binaries: &Binaries) -> Result<Image> {
        let mut image = Image(BTreeMap::new());
        for folder in ["bin", "dev", "perfsieve", "tmp"] {
            image.add_folder(Path::new(folder))?;
        }
        image.add_file(&binaries.program("init"), Path::new("init"))?;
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
        match self.0.contains_key(&below_root(guest)) {
            true => Ok(()),
            false => self.insert(guest, Node::Link(target.to_owned())),
        }
    }

    /// Does nothing for a static program or a file that is no program.
    pub fn add_libraries_of(&mut self, program: &Path) -> Result<()> {
        let mut magic = Vec::new();
        File::open(program)?.take(4).read_to_end(&mut magic)?;
        if magic != b"\x7fELF" {
            return Ok(());
        }
        let listing = process::capture(Command::new("ldd").arg(std::path::absolute(program)?))?;
        for library in parse_ldd(&String::from_utf8_lossy(&listing.stdout))
            .with_context(|| format!("cannot copy the libraries of {}", program.display()))?
        {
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
        self.0.values().map(|node| if let Node::File { size, .. } = node { *size } else { 0 }).sum()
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
        for (name, node) in &self.0 {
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
        let plan = serde_json::to_vec(plan)?;
        append(Path::new(PLAN_PATH), FileType::RegularFile, 0o644, plan.len() as u64, &mut &*plan)?;
        Ok(cpio::newc::trailer(archive)?.flush()?)
    }

    pub fn unpack(&self, plan: &Plan, root: &Path) -> Result<()> {
        for (name, node) in &self.0 {
            let path = root.join(name);
            match node {
                Node::Folder => fs::create_dir_all(path)?,
                Node::File { source, .. } => drop(fs::copy(source, path)?),
                Node::Link(target) => symlink(target, path)?,
            }
        }
        Ok(fs::write(root.join(PLAN_PATH), serde_json::to_vec(plan)?)?)
    }

    fn insert(&mut self, guest: &Path, node: Node) -> Result<()> {
        let path = below_root(guest);
        let is_folder = |node: &Node| matches!(node, Node::Folder);
        for parent in path.ancestors().skip(1).filter(|parent| *parent != Path::new("")) {
            let parent_node = self.0.entry(parent.to_owned()).or_insert(Node::Folder);
            ensure!(is_folder(parent_node), "/{} is not a folder in the guest", parent.display());
        }
        let is_root = path == Path::new("");
        if !is_folder(&node) && (is_root || self.0.get(&path).is_some_and(is_folder)) {
            bail!("/{} is a folder in the guest; end the path with a slash", path.display());
        }
        if !is_root {
            self.0.insert(path, node);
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

fn parse_ldd(listing: &str) -> Result<Vec<&Path>> {
    let mut libraries = Vec::new();
    for line in listing.lines().map(str::trim) {
        if let Some(name) = line.strip_suffix(" => not found") {
            bail!("{name} is not installed");
        }
        let path = line.split_once(" => ").map_or(line, |(_, path)| path);
        if let Some((path, _address)) = path.rsplit_once(" (0x").filter(|_| path.contains('/')) {
            libraries.push(Path::new(path));
        }
    }
    Ok(libraries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_ldd_and_names_a_missing_library() {
        let listing =
            "\tlinux-vdso.so.1 (0x7f)\n\tlibc.so.6 => /a b/libc.so.6 (0x7f)\n\t/lib64/ld.so (0x7f)";
        assert_eq!(parse_ldd(listing).unwrap(), ["/a b/libc.so.6", "/lib64/ld.so"].map(Path::new));
        assert!(parse_ldd("\tstatically linked").unwrap().is_empty());
        let error = parse_ldd("\tlibx.so => not found").unwrap_err();
        assert_eq!(error.to_string(), "libx.so is not installed");
    }

    #[test]
    fn no_path_leaves_the_root() {
        assert_eq!(below_root(Path::new("/tmp/../../a/./b")), Path::new("a/b"));
    }
}
