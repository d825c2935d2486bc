//! Keeps a bounded part of a guest's output, and turns it into text that is safe anywhere.

use std::collections::VecDeque;
use std::fmt::Write;

/// How much of a job's output is kept: its first half and its last half of this.
pub const OUTPUT_CAP: usize = 1024 * 1024;

#[derive(Debug, Default)]
pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: usize,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(OUTPUT_CAP / 2 - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(OUTPUT_CAP / 2);
        self.tail.drain(..excess);
        self.omitted += excess;
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        if self.omitted > 0 {
            self.head.extend(format!("\n[{} bytes omitted]\n", self.omitted).bytes());
        }
        self.head.append(&mut self.tail.into());
        self.head
    }
}

/// Spells out, as `\xNN`, all that a terminal, an XML parser or a line-based reader would act on:
/// invalid UTF-8, control characters but for tab and newline, and Unicode's other line breaks.
pub fn text(bytes: &[u8]) -> String {
    let is_unsafe = |character: char| match character {
        '\n' | '\t' => false,
        '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}' => true,
        _ => character.is_control(),
    };
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if is_unsafe(character) {
                escape(character.encode_utf8(&mut [0; 4]).as_bytes(), &mut text);
            } else {
                text.push(character);
            }
        }
        escape(chunk.invalid(), &mut text);
    }
    text
}

fn escape(bytes: &[u8], text: &mut String) {
    for byte in bytes {
        write!(text, "\\x{byte:02x}").expect("a string accepts any write");
    }
}

/// The last `limit` bytes of `text` at most, with a note if that is not all.
pub fn tail(text: &str, limit: usize) -> String {
    match text.ceil_char_boundary(text.len().saturating_sub(limit)) {
        0 => text.to_owned(),
        start => format!("[{start} bytes omitted]\n{}", &text[start..]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(input: &[u8]) -> Vec<u8> {
        let mut capture = Capture::default();
        input.chunks(30_000).for_each(|chunk| capture.push(chunk));
        capture.into_bytes()
    }

    #[test]
    fn keeps_all_up_to_the_cap_and_both_ends_beyond_it() {
        let input: Vec<u8> = (0..OUTPUT_CAP + 5).map(|index| (index % 251) as u8).collect();
        assert!(kept(&input[..OUTPUT_CAP]) == input[..OUTPUT_CAP]);
        let (head, rest) = input.split_at(OUTPUT_CAP / 2);
        assert!(kept(&input) == [head, b"\n[5 bytes omitted]\n", &rest[5..]].concat());
    }

    #[test]
    fn text_holds_nothing_that_a_reader_would_act_on() {
        let bytes = b"\xc3\xa9\t\x1b[2J\r\0\xff\xe2\x80\xa8\n";
        assert_eq!(text(bytes), "é\t\\x1b[2J\\x0d\\x00\\xff\\xe2\\x80\\xa8\n");
    }

    #[test]
    fn tail_cuts_between_characters() {
        assert_eq!(tail("aéb", 2), "[3 bytes omitted]\nb");
        assert_eq!(tail("aéb", 4), "aéb");
    }
}
