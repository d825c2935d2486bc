//! A place among the lines of a text.

pub struct Cursor<'a> {
    pub lines: Vec<&'a [u8]>,
    pub position: usize,
}

impl<'a> Cursor<'a> {
    pub fn peek(&self, ahead: usize) -> Option<&'a [u8]> {
        self.lines.get(self.position + ahead).copied()
    }

    pub fn sees(&self, ahead: usize, prefix: &str) -> bool {
        self.peek(ahead).is_some_and(|line| line.starts_with(prefix.as_bytes()))
    }

    /// Consumes the next line if it starts with `prefix`, and returns the rest of it.
    pub fn take(&mut self, prefix: &str) -> Option<&'a [u8]> {
        let rest = self.peek(0)?.strip_prefix(prefix.as_bytes())?;
        self.position += 1;
        Some(rest)
    }
}
