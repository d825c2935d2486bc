//! The splats that the user has allowed.

use regex::Regex;

#[derive(Debug, Clone)]
pub struct AllowedSplat {
    pub pattern: Regex,
    pub reason: String,
}

/// The reason why a splat with this text is allowed.
pub(super) fn reason_for<'a>(allowed: &'a [AllowedSplat], text: &str) -> Option<&'a str> {
    allowed.iter().find(|it| it.pattern.is_match(text)).map(|it| it.reason.as_str())
}
