//! Writes an image as an initramfs, or unpacks it into a folder.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cpio::NewcBuilder;
use perfsieve_protocol::SETTINGS_PATH;
use perfsieve_protocol::{PLAN_PATH, Plan};
use rustix::fs::FileType;

use super::image::{Image, Node};

impl Image {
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
                Node::Bytes(bytes) => {
                    append(
                        name,
                        FileType::RegularFile,
                        0o644,
                        bytes.len() as u64,
                        &mut &bytes[..],
                    )?;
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
                Node::Bytes(bytes) => fs::write(path, bytes)?,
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
}
