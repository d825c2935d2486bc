//! Takes a console line apart: who wrote it, and what it says.
//!
//! With `console_msg_format=syslog`, each line of a log record starts with `<PRIORITY>`. Only the
//! kernel's own records have facility 0, and so a priority below 8.

use std::borrow::Cow;
use std::ops::Range;

const FIRST_USER_PRIORITY: u16 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    Kernel,
    /// A program, through `/dev/kmsg`.
    User,
    /// The line has no priority. A program wrote it straight to the console, or the kernel had yet
    /// to read its command line.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line<'a> {
    pub writer: Writer,
    /// The time, `[    1.234567]`, and the caller, `[    T1]`, if the kernel prints them.
    pub stamps: &'a str,
    pub message: &'a str,
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a str) -> Line<'a> {
        let (writer, record) = match find_priority(line.as_bytes()) {
            Some((place, ..FIRST_USER_PRIORITY)) => (Writer::Kernel, &line[place.end..]),
            Some((place, _)) => (Writer::User, &line[place.end..]),
            None => (Writer::Unknown, line),
        };
        let (stamps, rest) = record.split_at(stamps_length(record.as_bytes()));
        let message = rest.strip_prefix(' ').filter(|_| !stamps.is_empty()).unwrap_or(rest);
        Line { writer, stamps, message }
    }

    /// The line as a console shows it by default.
    pub fn without_priority(line: &[u8]) -> Cow<'_, [u8]> {
        match find_priority(line) {
            Some((place, _)) => [&line[..place.start], &line[place.end..]].concat().into(),
            None => line.into(),
        }
    }
}

/// A record may follow a line that a program left unfinished. There, its time stamp proves it.
fn find_priority(line: &[u8]) -> Option<(Range<usize>, u16)> {
    (0..line.len()).filter(|&at| line[at] == b'<').find_map(|start| {
        let digits = &line[start + 1..];
        let length = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let priority = str::from_utf8(&digits[..length]).ok()?.parse().ok()?;
        let rest = digits[length..].strip_prefix(b">")?;
        (start == 0 || stamps_length(rest) > 0).then(|| (start..line.len() - rest.len(), priority))
    })
}

fn stamps_length(record: &[u8]) -> usize {
    let is_of_stamp = |byte: &&u8| byte.is_ascii_digit() || b" .TC".contains(byte);
    let mut rest = record;
    while let Some(inside) = rest.strip_prefix(b"[") {
        let (stamp, after) = inside.split_at(inside.iter().take_while(is_of_stamp).count());
        match after.strip_prefix(b"]") {
            Some(after) if stamp.last().is_some_and(u8::is_ascii_digit) => rest = after,
            _ => break,
        }
    }
    record.len() - rest.len()
}

#[cfg(test)]
mod tests {
    use super::Writer::*;
    use super::*;

    #[test]
    fn tells_who_wrote_a_line() {
        for (line, writer, message, shown) in [
            ("<4>[    1.5]   a", Kernel, "  a", "[    1.5]   a"),
            ("<0>[ 1.5][  T12] a", Kernel, "a", "[ 1.5][  T12] a"),
            ("<7>a", Kernel, "a", "a"),
            ("<12>[ 1.5] a", User, "a", "[ 1.5] a"),
            ("<12>[ 1.5] <4>[ 1.0] a", User, "<4>[ 1.0] a", "[ 1.5] <4>[ 1.0] a"),
            ("half <b> é<4>[ 1.5] a", Kernel, "a", "half <b> é[ 1.5] a"),
            ("[ 0.0] a", Unknown, "a", "[ 0.0] a"),
            ("if a<4>b", Unknown, "if a<4>b", "if a<4>b"),
            ("[ BUG: a ]", Unknown, "[ BUG: a ]", "[ BUG: a ]"),
        ] {
            let parsed = Line::parse(line);
            assert_eq!((parsed.writer, parsed.message), (writer, message), "{line}");
            assert_eq!(Line::without_priority(line.as_bytes()), shown.as_bytes());
        }
    }
}
