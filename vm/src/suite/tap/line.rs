//! What one line of TAP or KTAP says.

use crate::verdict::judge::Claim;

/// Whose rules a stream is read by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Dialect {
    /// TAP 12 and 13, as Perl's `prove` reads them.
    Tap13,
    Tap14,
    /// As `kunit.py parse` reads it.
    Ktap,
    /// It calls itself TAP 13, but its own runner goes by the exit status, so few keep to that.
    #[default]
    Kselftest,
}

impl Dialect {
    pub fn named_by(version_line: &str) -> Option<Dialect> {
        let (name, number) = version_line.split_once(" version ")?;
        match (name, number.parse::<u32>().ok()?) {
            ("KTAP", _) => Some(Dialect::Ktap),
            ("TAP", ..14) => Some(Dialect::Tap13),
            ("TAP", _) => Some(Dialect::Tap14),
            _ => None,
        }
    }

    /// These need no plan, and put diagnostics before their result.
    pub fn is_the_kernels(self) -> bool {
        matches!(self, Dialect::Ktap | Dialect::Kselftest)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(in crate::suite) enum Line<'a> {
    Version,
    Plan {
        count: usize,
        skip: Option<&'a str>,
    },
    Result {
        number: Option<usize>,
        name: String,
        claim: Claim,
        /// A script that prints no TAP may well say "ok" too.
        may_be_prose: bool,
    },
    BailOut(&'a str),
    Other,
}

/// Splits off what shows a line's nesting: KTAP indents, and kselftest's runner puts `# ` first.
pub(in crate::suite) fn margin(line: &str) -> (&str, &str) {
    let mut rest = line;
    while let Some(shorter) = rest.strip_prefix([' ', '\t']).or_else(|| rest.strip_prefix("# ")) {
        rest = shorter;
    }
    line.split_at(line.len() - rest.len())
}

impl Line<'_> {
    /// For a line of the kernel's log.
    pub fn parse(text: &str) -> Line<'_> {
        Line::parse_as(text, Dialect::Ktap)
    }

    pub(super) fn parse_as(text: &str, dialect: Dialect) -> Line<'_> {
        let ends_word = |rest: &str| match dialect {
            Dialect::Tap13 => !rest.starts_with(is_word_character),
            _ => rest.is_empty() || rest.starts_with([' ', '\t']),
        };
        for (status, is_ok) in [("ok", true), ("not ok", false)] {
            if let Some(rest) = text.strip_prefix(status).filter(|rest| ends_word(rest)) {
                return result(is_ok, rest.trim_start(), dialect);
            }
        }
        let bail_out = match dialect {
            Dialect::Tap14 => strip_any_case(text, "Bail out!"),
            _ => text.strip_prefix("Bail out!"),
        };
        if let Some(reason) = bail_out {
            return Line::BailOut(reason.trim());
        }
        if Dialect::named_by(text).is_some() {
            return Line::Version;
        }
        let (range, remark) = text.split_once('#').map_or((text, None), |(a, b)| (a, Some(b)));
        match range.trim_end().strip_prefix("1..") {
            Some(count) if is_number(count) => {
                let skip = remark.map(|it| directive(it, dialect).map_or(it.trim(), |it| it.1));
                Line::Plan { count: count.parse().unwrap_or(usize::MAX), skip }
            }
            _ => Line::Other,
        }
    }
}

fn result(is_ok: bool, text: &str, dialect: Dialect) -> Line<'_> {
    let (first, rest) = text.split_at(text.find([' ', '\t', '#']).unwrap_or(text.len()));
    let (number, text) = match is_number(first) {
        true => (Some(first.parse().unwrap_or(usize::MAX)), rest.trim_start()),
        false => (None, text),
    };
    let after_dash = text.strip_prefix('-').filter(|it| it.is_empty() || it.starts_with(' '));
    let (name, remark) = split_remark(after_dash.unwrap_or(text).trim_start(), is_ok, dialect);
    let claim = match (directive(remark, dialect), is_ok) {
        (Some((Directive::Skip, reason)), _) if is_ok || dialect != Dialect::Tap13 => {
            Claim::Skip(reason.to_owned())
        }
        (Some((Directive::Xfail, reason)), _) | (Some((Directive::Todo, reason)), false) => {
            Claim::KnownFailure(if reason.is_empty() { remark } else { reason }.to_owned())
        }
        (_, true) => Claim::Pass,
        (_, false) if remark.is_empty() => Claim::Fail("not ok".to_owned()),
        (_, false) => Claim::Fail(format!("not ok: {remark}")),
    };
    let may_be_prose = number.is_none() && after_dash.is_none() && claim == Claim::Pass;
    let name = name.trim().replace("\\#", "#");
    let name = if dialect == Dialect::Tap14 { name.replace("\\\\", "\\") } else { name };
    Line::Result { number, name, claim, may_be_prose }
}

/// The description, and what follows the `#` that ends it.
fn split_remark(text: &str, is_ok: bool, dialect: Dialect) -> (&str, &str) {
    let is_unescaped = |at: &usize| {
        text[..*at].bytes().rev().take_while(|&byte| byte == b'\\').count().is_multiple_of(2)
    };
    let marks = text.match_indices('#').map(|(at, _)| at).filter(is_unescaped);
    let first = marks.clone().next();
    let spaced = marks.filter(|&at| at == 0 || text[..at].ends_with(char::is_whitespace));
    // Without a directive, "issue #7" is part of a name and "# exit=1" is not.
    let delimiter = spaced.clone().find(|&at| text[at..].starts_with("# "));
    // TAP is strict about which `#` may excuse a failure.
    let last_allowed = match dialect {
        Dialect::Tap13 if !is_ok => first,
        Dialect::Tap14 if !is_ok => delimiter,
        _ => None,
    };
    let allowed = spaced.filter(|&at| last_allowed.is_none_or(|last| at <= last));
    let mut candidates = first.filter(|_| dialect == Dialect::Tap13).into_iter().chain(allowed);
    let found = candidates.find(|&at| directive(&text[at + 1..], dialect).is_some());
    let unexcused = delimiter.filter(|&at| directive(&text[at + 1..], dialect).is_none());
    found.or(unexcused).map_or((text, ""), |at| (&text[..at], text[at + 1..].trim()))
}

#[derive(Clone, Copy)]
enum Directive {
    Skip,
    Todo,
    Xfail,
}

fn directive(remark: &str, dialect: Dialect) -> Option<(Directive, &str)> {
    let (word, reason) = remark.trim().split_once([' ', '\t']).unwrap_or((remark.trim(), ""));
    let is = |name| strip_any_case(word, name).is_some_and(|it| !it.starts_with(is_word_character));
    let is_stem = |name| dialect == Dialect::Tap14 && strip_any_case(word, name).is_some();
    let directive = match () {
        () if is("SKIP") || is("SKIPPED") || is_stem("SKIP") => Directive::Skip,
        () if is("TODO") || is_stem("TODO") => Directive::Todo,
        () if is("XFAIL") => Directive::Xfail,
        () => return None,
    };
    Some((directive, reason.trim()))
}

fn strip_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
