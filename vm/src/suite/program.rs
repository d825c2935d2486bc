//! The user's own program or script, as one test.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::tap::Tap;
use super::{Execution, Processes, Reader, Suite, Timeout};
use crate::guest::{Content, Image, check_executable};
use crate::host::digest::Digest;
use crate::host::error::{OrUsage, usage};
use crate::host::files::below_root;
use crate::suite::selection::Test;
use crate::verdict::judge::level_name;

pub(super) struct Program {
    path: PathBuf,
    content: Content,
    tests: [Test; 1],
}

impl Program {
    pub fn at(path: &Path, test: &str) -> Result<Program> {
        let name = path.display();
        let metadata = fs::metadata(path).or_usage(format!("cannot run {name}"))?;
        if !metadata.is_file() {
            return Err(usage(format!("cannot run {name}: it is not a file")));
        }
        if metadata.permissions().mode() & 0o111 == 0 {
            return Err(usage(format!("cannot run {name}: make it executable with chmod +x")));
        }
        // The folder is resolved and the name is not: a program may act on the name of its link.
        let file_name = path.file_name().unwrap_or_default();
        let folder = path.parent().unwrap_or(path).canonicalize()?;
        let (path, tests) = (folder.join(file_name), [Test::named(level_name(test))]);
        let content = Content::of_users_file(&path)
            .and_then(|content| check_executable(&content).map(|()| content))
            .or_usage(format!("cannot run {name}"))?;
        Ok(Program { path, content, tests })
    }

    pub fn digest(&self) -> Result<Digest> {
        self.content.digest()
    }

    /// The same as on the host, unless one of the guest's own mounts would hide it there.
    fn path_in_guest(&self) -> PathBuf {
        match ["/dev", "/proc", "/sys"].iter().any(|mount| self.path.starts_with(mount)) {
            true => Path::new("/tmp").join(below_root(&self.path)),
            false => self.path.clone(),
        }
    }
}

impl Suite for Program {
    fn tests(&self) -> &[Test] {
        &self.tests
    }

    fn equip(&self, _: &[Test], image: &mut Image) -> Result<()> {
        image.add_busybox()?;
        image
            .add_executable(&self.path, &self.path_in_guest())
            .or_usage(format!("cannot run {}", self.path.display()))
    }

    fn fingerprint(&self, _: &Test) -> Result<Digest> {
        self.digest()
    }

    fn execution(&self) -> Execution<'_> {
        Execution::Processes(self)
    }
}

impl Processes for Program {
    fn argv(&self, _: &Test) -> Vec<String> {
        vec![self.path_in_guest().display().to_string()]
    }

    fn timeout(&self, _: &Test) -> Timeout {
        Timeout::Long
    }

    fn reader(&self, _: &Test) -> Box<dyn Reader> {
        Box::new(Tap::of_any_program())
    }
}
