//! The user's own program or script, as one test.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::tap::Tap;
use super::{Execution, Processes, Reader, Suite, Timeout};
use crate::guest::Image;
use crate::host::digest::Digest;
use crate::host::error::{OrUsage, usage};
use crate::suite::selection::Test;
use crate::verdict::judge::level_name;

pub(super) struct Program {
    /// The same on the host and in the guest.
    path: PathBuf,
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
        let tests = [Test::named(level_name(test))];
        Ok(Program { path: folder.join(file_name), tests })
    }
}

impl Suite for Program {
    fn tests(&self) -> &[Test] {
        &self.tests
    }

    fn equip(&self, _: &[Test], image: &mut Image) -> Result<()> {
        image.add_busybox()?;
        image
            .add_executable(&self.path, &self.path)
            .or_usage(format!("cannot run {}", self.path.display()))
    }

    fn fingerprint(&self, _: &Test) -> Result<Digest> {
        Digest::of_file(&self.path)
    }

    fn execution(&self) -> Execution<'_> {
        Execution::Processes(self)
    }
}

impl Processes for Program {
    fn argv(&self, _: &Test) -> Vec<String> {
        vec![self.path.display().to_string()]
    }

    fn timeout(&self, _: &Test) -> Timeout {
        Timeout::Long
    }

    fn reader(&self, _: &Test) -> Box<dyn Reader> {
        Box::<Tap>::default()
    }
}
