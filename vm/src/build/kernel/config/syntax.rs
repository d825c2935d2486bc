//! One line of a fragment or of a `.config`.

use anyhow::Result;

use crate::build::Versions;
use crate::host::Arch;

/// An option's name and value, or `None` for a comment.
pub(super) fn parse_line(line: &str) -> Result<Option<(&str, &str)>, &'static str> {
    if let Some(comment) = line.strip_prefix('#') {
        let mut words = comment.split('#').next().unwrap_or_default().split_whitespace();
        let name = words.next().filter(|name| is_option_name(name));
        return Ok(name.filter(|_| words.eq(["is", "not", "set"])).map(|name| (name, "n")));
    }
    if line.is_empty() {
        return Ok(None);
    }
    let (name, value) = line.split_once('=').ok_or("expected CONFIG_NAME=VALUE")?;
    if !is_option_name(name.trim()) {
        return Err("an option's name is CONFIG_ and then letters, digits or underscores");
    }
    Ok(Some((name.trim(), parse_value(value.trim())?)))
}

/// Kconfig would obey `# CONFIG_A is not set by default`, which may well be prose.
pub(super) fn starts_like_unsetting(line: &str) -> bool {
    let start = line.find(" is not set").map(|at| format!("{} is not set", &line[..at]));
    start.is_some_and(|start| matches!(parse_line(&start), Ok(Some(_))))
}

fn parse_value(text: &str) -> Result<&str, &'static str> {
    let length = match text.strip_prefix('"') {
        Some(quoted) => closing_quote(quoted).ok_or("the string has no closing quote")? + 2,
        None => text.find([' ', '\t', '#']).unwrap_or(text.len()),
    };
    let (value, rest) = text.split_at(length);
    let is_valid = matches!(value, "y" | "m" | "n") || value.starts_with('"') || is_number(value);
    let is_alone = rest.is_empty() || rest.trim_start().starts_with('#');
    (is_valid && is_alone).then_some(value).ok_or("a value is y, m, n, a number or a quoted string")
}

fn closing_quote(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    text.bytes().position(|byte| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    })
}

/// Kconfig takes a hexadecimal option with or without `0x`.
fn is_number(text: &str) -> bool {
    let digits = ["-", "0x", "0X"].iter().find_map(|prefix| text.strip_prefix(prefix));
    let digits = digits.unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_option_name(word: &str) -> bool {
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    word.strip_prefix("CONFIG_")
        .is_some_and(|name| !name.is_empty() && name.bytes().all(is_name_byte))
}

/// The architecture in a remark such as `# arch: arm64`, which may precede one with a range.
pub(super) fn arch_in(line: &str) -> Option<&'static Arch> {
    let mut remarks = line.split('#').skip(1);
    remarks.find_map(|remark| Arch::named(remark.trim().strip_prefix("arch:")?.trim()))
}

/// The range in a remark such as `# linux: 6.3..`. Any other remark is prose.
pub(super) fn versions_in(line: &str) -> Result<Versions> {
    let remark = line.rsplit_once('#').map(|(_, remark)| remark.trim_start());
    let range = remark.and_then(|remark| remark.strip_prefix("linux:"));
    let is_range = |range: &&str| range.contains("..") && !range.contains(char::is_alphabetic);
    range.filter(is_range).map_or(Ok(Versions::default()), str::parse)
}
