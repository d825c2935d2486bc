//! What one line of TAP or KTAP says.

use crate::verdict::judge::Claim;

#[derive(Debug, PartialEq, Eq)]
pub(in crate::suite) enum Line<'a> {
    Version,
    Plan { count: usize, skip: Option<&'a str> },
    Result { number: Option<usize>, name: String, claim: Claim },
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
    pub fn parse(text: &str) -> Line<'_> {
        if let Some(rest) = after_word(text, "ok") {
            return result(true, rest);
        }
        if let Some(rest) = after_word(text, "not ok") {
            return result(false, rest);
        }
        if let Some(reason) = text.strip_prefix("Bail out!") {
            return Line::BailOut(reason.trim());
        }
        if text.starts_with("TAP version ") || text.starts_with("KTAP version ") {
            return Line::Version;
        }
        let (range, remark) = text.split_once('#').unwrap_or((text, ""));
        match range.trim_end().strip_prefix("1..") {
            Some(count) if is_number(count) => {
                let skip = directive(remark).map(|(_, reason)| reason);
                Line::Plan { count: count.parse().unwrap_or(usize::MAX), skip }
            }
            _ => Line::Other,
        }
    }
}

fn result(is_ok: bool, text: &str) -> Line<'_> {
    let (first, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    let (number, text) = match is_number(first) {
        true => (Some(first.parse().unwrap_or(usize::MAX)), rest.trim_start()),
        false => (None, text),
    };
    let text = after_word(text, "-").unwrap_or(text);
    let starts_remark = |at: &usize| *at == 0 || text[..*at].ends_with(char::is_whitespace);
    let marks = Vec::from_iter(text.match_indices('#').map(|(at, _)| at).filter(starts_remark));
    let at = marks.iter().find(|&&at| directive(&text[at + 1..]).is_some());
    // Without a directive, "issue #7" is part of a name and "# exit=1" is not.
    let at = at.or_else(|| marks.iter().find(|&&at| text[at..].starts_with("# ")));
    let (name, remark) = at.map_or((text, ""), |&at| (&text[..at], text[at + 1..].trim()));
    let claim = match (directive(remark), is_ok) {
        (Some((Directive::Skip, reason)), _) => Claim::Skip(reason.to_owned()),
        (Some((Directive::Xfail, reason)), _) | (Some((Directive::Todo, reason)), false) => {
            Claim::KnownFailure(if reason.is_empty() { remark } else { reason }.to_owned())
        }
        (_, true) => Claim::Pass,
        (_, false) if remark.is_empty() => Claim::Fail("not ok".to_owned()),
        (_, false) => Claim::Fail(format!("not ok: {remark}")),
    };
    Line::Result { number, name: name.trim().replace("\\#", "#"), claim }
}

#[derive(Clone, Copy)]
enum Directive {
    Skip,
    Todo,
    Xfail,
}

fn directive(remark: &str) -> Option<(Directive, &str)> {
    let (word, reason) = remark.trim().split_once([' ', '\t']).unwrap_or((remark.trim(), ""));
    let directive = match word.trim_end_matches(':').to_ascii_uppercase().as_str() {
        "SKIP" | "SKIPPED" => Directive::Skip,
        "TODO" => Directive::Todo,
        "XFAIL" => Directive::Xfail,
        _ => return None,
    };
    Some((directive, reason.trim()))
}

fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let rest = text.strip_prefix(word)?;
    (rest.is_empty() || rest.starts_with([' ', '\t'])).then_some(rest.trim_start())
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
