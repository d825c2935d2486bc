//! What QEMU writes to its standard error.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use crate::console::capture::text;

/// In the run folder, if QEMU had anything to say.
pub(super) const LOG: &str = "qemu.log";

/// A guest can make QEMU complain without end.
const MAX_LOGGED_LINES: usize = 10_000;
/// How many of the first lines, and of the last, a reason quotes. A KVM error names its cause
/// first and then dumps the registers, while other errors are QEMU's last words.
const QUOTED_LINES: usize = 2;

/// Adds all of it to `log`, and gives its start and its end as one line.
pub(super) fn read(pipe: impl Read, log: &Path) -> String {
    let (mut file, mut quoted) = (None, Vec::new());
    for (index, line) in BufReader::new(pipe).split(b'\n').map_while(Result::ok).enumerate() {
        let line = text(&line);
        if index == 0 {
            // On a full disk, the quoted lines still reach the user.
            file = File::options().create(true).append(true).open(log).ok();
        }
        if let Some(file) = file.as_mut().filter(|_| index < MAX_LOGGED_LINES) {
            let _ = file.write_all(format!("{line}\n").as_bytes());
        }
        if !line.contains("warning: ") {
            if quoted.len() == 2 * QUOTED_LINES {
                quoted.remove(QUOTED_LINES);
            }
            quoted.push(line);
        }
    }
    quoted.join("; ")
}

/// Under virtme-ng, QEMU's errors are among the console's lines. So is the end of virtme-ng's
/// script, which is our init and never ends by itself.
pub(super) fn error_on_console(line: &str) -> Option<String> {
    if let Some((_, status)) = line.split_once("virtme-ng-init: script exited with code ") {
        return Some(format!("our init was killed (status {})", status.trim_end()));
    }
    let (_, rest) = line.split_once("qemu-system-")?;
    let (_, message) =
        rest.split_once(": ").filter(|(_, message)| !message.contains("warning: "))?;
    Some(format!("QEMU stopped: {}", message.trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_is_kept_and_the_cause_of_a_long_report_is_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let (log, said) = (folder.path().join(LOG), "qemu: warning: w\nKVM error\n1\n2\n3\n4\n");
        assert_eq!(read(said.as_bytes(), &log), "KVM error; 1; 3; 4");
        assert_eq!(std::fs::read_to_string(log).unwrap(), said);
    }
}
