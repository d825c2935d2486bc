//! The words on the kernel's command line that say how hard init looks for faults. They depend on
//! the kernel and the machine, not on the image, and `--append` can overrule them.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

/// Makes init scan for leaks after the boot and after each job.
pub const KMEMLEAK_ARGUMENT: &str = "perfsieve.kmemleak";

const SETTLE_ARGUMENT: &str = "perfsieve.settle=";

/// How long init waits for the kernel's deferred work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Settling {
    Off,
    /// As `Brief`, but only after the last job. The runner finds out which job a fault was due to.
    Last,
    /// After each job, for all but long delays.
    Brief,
    /// As `Brief`, and for longer delays after the last job.
    Thorough,
}

impl Settling {
    pub fn argument(self) -> String {
        let name = match self {
            Settling::Off => "off",
            Settling::Last => "last",
            Settling::Brief => "brief",
            Settling::Thorough => "thorough",
        };
        format!("{SETTLE_ARGUMENT}{name}")
    }

    /// The last word decides.
    pub fn on_command_line(line: &str) -> Result<Settling> {
        let word = line.split_whitespace().rfind(|word| word.starts_with(SETTLE_ARGUMENT));
        let Some(word) = word else { return Ok(Settling::Brief) };
        let mut all =
            [Settling::Off, Settling::Last, Settling::Brief, Settling::Thorough].into_iter();
        all.find(|settling| settling.argument() == word)
            .with_context(|| format!("`{word}` is none of off, last, brief and thorough"))
    }
}
