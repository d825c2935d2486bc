//! Copies a hunk, checking its lines against the counts in its first line.

use anyhow::{Context, Result, bail, ensure};

use super::cursor::Cursor;

pub const MANGLED: &str = "a mailer or an editor has probably mangled the patch's whitespace \
    or wrapped its lines";

/// Appends the hunk at the cursor to `text`, and returns the line at which it starts.
pub fn copy(cursor: &mut Cursor<'_>, text: &mut Vec<u8>) -> Result<usize> {
    let ranges = String::from_utf8_lossy(cursor.peek(0).unwrap_or_default());
    let [(old_start, mut old), (new_start, mut new)] =
        parse_ranges(&ranges).context("the hunk's line numbers are malformed")?;
    text.extend(format!("@@ -{old_start},{old} +{new_start},{new} @@\n").bytes());
    cursor.position += 1;
    while old > 0 || new > 0 {
        let line = cursor.peek(0).context("the patch is cut off in the middle of a hunk")?;
        // Mailers strip the lone space of an empty context line, which loses nothing.
        let line = if line.is_empty() { b" " } else { line };
        match line[0] {
            b' ' if old > 0 && new > 0 => (old, new) = (old - 1, new - 1),
            b'-' if old > 0 => old -= 1,
            b'+' if new > 0 => new -= 1,
            _ => bail!("the line {} does not fit its hunk; {MANGLED}", excerpt(line)),
        }
        text.extend_from_slice(line);
        text.push(b'\n');
        cursor.position += 1;
        if cursor.take("\\ ").is_some() {
            text.extend(b"\\ No newline at end of file\n");
        }
    }
    ensure!(!continues(cursor), "the hunk has more lines than its header says; {MANGLED}");
    Ok(old_start)
}

/// Appends the forward and reverse data of a binary diff, each of which ends at an empty line.
pub fn copy_binary(cursor: &mut Cursor<'_>, text: &mut Vec<u8>) {
    while ["GIT binary patch", "literal ", "delta "].iter().any(|start| cursor.sees(0, start)) {
        while let Some(line) = cursor.take("").filter(|line| !line.is_empty()) {
            text.extend(line.iter().chain(b"\n"));
        }
        text.push(b'\n');
    }
}

/// How many old and new lines a hunk has, if `line` starts one.
pub fn lengths(line: &str) -> Option<(usize, usize)> {
    parse_ranges(line).map(|[(_, old), (_, new)]| (old, new))
}

/// The start and length of both sides in `@@ -1,2 +3,4 @@`.
fn parse_ranges(line: &str) -> Option<[(usize, usize); 2]> {
    let parse = |range: &str| {
        let (start, length) = range.split_once(',').unwrap_or((range, "1"));
        Some((start.parse().ok()?, length.parse().ok()?))
    };
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    Some([parse(old)?, parse(new)?])
}

/// Whether the line after a hunk looks like more of it, rather than a signature or a header.
fn continues(cursor: &Cursor<'_>) -> bool {
    let line = cursor.peek(0).unwrap_or_default().trim_ascii_end();
    let is_rule = line.len() > 1 && line.iter().all(|byte| *byte == b'-');
    matches!(line.first(), Some(b' ' | b'+' | b'-')) && !is_rule && !cursor.sees(0, "--- ")
}

fn excerpt(line: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&line[..line.len().min(40)]))
}
