//! The `[PATCH v2 3/7]` at the start of a mail's subject.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tag {
    pub version: usize,
    pub part: Option<Part>,
    pub is_reply: bool,
    pub label: Label,
}

/// What the words in a subject's brackets call the mail. A later one here outranks an earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    None,
    Patch,
    Resend,
    /// `[tip: perf/core]`, the notice that a patch was merged, with its diff.
    Merged,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    pub number: usize,
    pub total: usize,
}

impl Default for Tag {
    fn default() -> Tag {
        Tag { version: 1, part: None, is_reply: false, label: Label::None }
    }
}

impl Tag {
    /// Splits a subject into its tag and the rest.
    pub fn parse(subject: &str) -> (Tag, &str) {
        let mut tag = Tag::default();
        let mut rest = subject.trim();
        loop {
            if let Some((inside, after)) = rest.strip_prefix('[').and_then(|s| s.split_once(']')) {
                inside.split([' ', ',', '\t']).for_each(|word| tag.note(&word.to_lowercase()));
                rest = after.trim_start();
                continue;
            }
            let Some((word, after)) = rest.split_once(':') else { return (tag, rest) };
            // "sv:" could be a subsystem, but not before a tag.
            let precedes_tag = after.contains('[');
            match word.to_lowercase().trim_end() {
                "re" => tag.is_reply = true,
                "aw" | "sv" | "回复" | "答复" if precedes_tag => tag.is_reply = true,
                "fw" | "fwd" if precedes_tag => {}
                _ => return (tag, rest),
            }
            rest = after.trim_start();
        }
    }

    fn note(&mut self, word: &str) {
        self.label = self.label.max(match word {
            "resend" => Label::Resend,
            _ if word.starts_with("tip:") => Label::Merged,
            _ if word.starts_with("patch") => Label::Patch,
            _ => Label::None,
        });
        let word = word.trim_start_matches("patch").trim_start_matches(['-', '_']);
        if let Some(version) = word.strip_prefix('v').and_then(|digits| digits.parse().ok()) {
            self.version = version;
        } else if let Some((number, total)) = word.split_once('/')
            && let (Ok(number), Ok(total)) = (number.parse(), total.parse())
        {
            self.part = Some(Part { number, total });
        }
    }

    pub fn is_cover_letter(&self) -> bool {
        self.part.is_some_and(|part| part.number == 0)
    }
}
