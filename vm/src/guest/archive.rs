//! Writes an image as an initramfs, or unpacks it into a folder.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cpio::NewcBuilder;
use perfsieve_protocol::SETTINGS_PATH;
use perfsieve_protocol::{PLAN_PATH, Plan};
use rustix::fs::FileType;

use super::Content;
use super::image::{Image, Node};

impl Image {
    /// Uncompressed, since emulated decompression costs far more than copying does.
    pub fn write_initramfs(&self, plan: &Plan, path: &Path) -> Result<()> {
        let mut archive = BufWriter::new(File::create(path)?);
        for (name, node) in self.nodes.iter().chain(&self.instructions(plan)?) {
            let name = name.to_str().with_context(|| format!("{} is not UTF-8", name.display()))?;
            let (kind, mode, data) = match node {
                Node::Folder => (FileType::Directory, 0o755, &Content::of_bytes(Vec::new())),
                Node::File(content) => (FileType::RegularFile, content.mode, content),
                Node::Link(target) => {
                    let target = target.as_os_str().as_encoded_bytes().to_vec();
                    (FileType::Symlink, 0o777, &Content::of_bytes(target))
                }
            };
            let length =
                u32::try_from(data.size).with_context(|| format!("{name} is 4 GiB or more"))?;
            let header = NewcBuilder::new(name).mode(kind.as_raw_mode() | mode);
            let mut entry = header.write(&mut archive, length);
            data.write_to(&mut entry)?;
            entry.finish()?;
        }
        Ok(cpio::newc::trailer(archive)?.flush()?)
    }

    pub fn unpack(&self, plan: &Plan, root: &Path) -> Result<()> {
        for (name, node) in self.nodes.iter().chain(&self.instructions(plan)?) {
            let path = root.join(name);
            match node {
                Node::Folder => fs::create_dir_all(path)?,
                Node::File(content) => {
                    let mut file = File::create(path)?;
                    content.write_to(&mut file)?;
                    file.set_permissions(Permissions::from_mode(content.mode))?;
                }
                Node::Link(target) => symlink(target, path)?,
            }
        }
        Ok(())
    }

    fn instructions(&self, plan: &Plan) -> Result<BTreeMap<PathBuf, Node>> {
        let files = [
            (PLAN_PATH, serde_json::to_vec(plan)?),
            (SETTINGS_PATH, serde_json::to_vec(&self.settings)?),
        ];
        Ok(files.map(|(path, json)| (path.into(), Node::File(Content::of_bytes(json)))).into())
    }
}
