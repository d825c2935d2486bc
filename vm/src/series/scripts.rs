//! The Perl scripts that a kernel tree carries.

use std::path::Path;
use std::process::Command;

use crate::host::process;

/// The scripts read settings from `home`, so it should not be the user's.
pub fn perl(tree: &Path, script: &str, home: &Path) -> Command {
    let mut command = Command::new("perl");
    command.arg(tree.join("scripts").join(script)).env("HOME", home);
    process::leave_repository(&mut command);
    command
}
