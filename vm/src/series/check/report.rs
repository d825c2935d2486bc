//! What the checks say about one patch, or about the whole series.

#[derive(Default)]
pub struct Report {
    /// Each starts with the name of its check.
    pub findings: Vec<String>,
    /// What could not be checked.
    pub notes: Vec<String>,
}

impl Report {
    /// Returns the number of findings.
    pub fn print(&self, title: &str) -> usize {
        println!("{} {title}", if self.findings.is_empty() { "ok  " } else { "FAIL" });
        for finding in &self.findings {
            println!("     {finding}");
        }
        for note in &self.notes {
            println!("     note: {note}");
        }
        self.findings.len()
    }
}
