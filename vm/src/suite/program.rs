//! The user's own program or script, as one test.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::tap::Tap;
use super::{Patience, Processes, Reader, Style, Suite};
use crate::digest::Digest;
use crate::error::{OrUsage, usage};
use crate::guest::Image;
use crate::verdict::judge::level_name;
use crate::verdict::selection::Test;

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
        let tests = [super::test(level_name(test))];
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

    fn style(&self) -> Style<'_> {
        Style::Processes(self)
    }
}

impl Processes for Program {
    fn argv(&self, _: &Test) -> Vec<String> {
        vec![self.path.display().to_string()]
    }

    fn patience(&self, _: &Test) -> Patience {
        Patience::Long
    }

    fn reader(&self, _: &Test) -> Box<dyn Reader> {
        Box::<Tap>::default()
    }
}
