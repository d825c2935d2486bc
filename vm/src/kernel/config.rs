//! Config fragments, and the check that Kconfig granted what they ask for.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Profile;
use crate::error::{OrUsage, usage};
use crate::host::Host;
use crate::progress::note;

const SIZE_LIMIT: u64 = 4 << 20;

/// The options that were asked for, in order. Each is there once, with its last value.
#[derive(Debug, Clone, Default)]
pub struct Config {
    options: Vec<Request>,
}

#[derive(Debug, Clone)]
struct Request {
    /// With its `CONFIG_`.
    name: String,
    /// `n` for "is not set".
    value: String,
    /// `FILE:LINE`.
    origin: String,
}

impl Config {
    pub fn load(host: &Host, profile: Profile, fragments: &[PathBuf]) -> Result<Config> {
        let own: &[&str] = match profile {
            Profile::Default => &["default.config"],
            Profile::Debug => &["default.config", "debug.config"],
        };
        let own = own.iter().map(|name| host.assets.root().join("kernel-config").join(name));
        own.chain(fragments.iter().cloned())
            .try_fold(Config::default(), |config, path| Ok(config.merged(Config::read(&path)?)))
    }

    fn read(path: &Path) -> Result<Config> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes))
            .or_usage(format_args!("cannot read {}", path.display()))?;
        if bytes.len() as u64 > SIZE_LIMIT {
            return Err(usage(format!("{} is over 4 MiB, too large for a config", path.display())));
        }
        Config::parse(&path.display().to_string(), &String::from_utf8_lossy(&bytes))
    }

    pub fn parse(file: &str, text: &str) -> Result<Config> {
        let mut options = Vec::new();
        let line_end = if text.contains('\n') { '\n' } else { '\r' };
        for (index, line) in text.split(line_end).enumerate() {
            let origin = format!("{file}:{}", index + 1);
            // Concatenated fragments have their byte order marks in the middle.
            let line = line.trim_start_matches('\u{feff}').trim();
            let parsed = parse_line(line).map_err(|problem| {
                let shown: String = line.chars().take(80).collect();
                usage(format!("{origin}: {problem}: {shown:?}"))
            })?;
            if parsed.is_none() && starts_like_unsetting(line) {
                note(format_args!(
                    "warning: {origin} is only a comment; to unset the option, put `#` before \
                     the words after \"is not set\""
                ));
            }
            options.extend(parsed.map(|(name, value)| Request {
                name: name.to_owned(),
                value: value.to_owned(),
                origin,
            }));
        }
        Ok(Config::default().merged(Config { options }))
    }

    /// This config with `later` applied over it.
    #[must_use]
    pub fn merged(self, later: Config) -> Config {
        let mut seen = std::collections::HashSet::new();
        let newest_first = self.options.into_iter().chain(later.options).rev();
        let mut options: Vec<_> = newest_first.filter(|o| seen.insert(o.name.clone())).collect();
        options.reverse();
        Config { options }
    }

    /// In the form that Kconfig reads.
    pub fn to_text(&self) -> String {
        let line = |Request { name, value, .. }: &Request| match value.as_str() {
            "n" => format!("# {name} is not set\n"),
            _ => format!("{name}={value}\n"),
        };
        self.options.iter().map(line).collect()
    }

    /// Kconfig drops an option whose dependencies are unmet without a word. This does not.
    pub fn check(&self, dot_config: &str) -> Result<()> {
        let granted: std::collections::HashMap<_, _> =
            dot_config.lines().filter_map(|line| parse_line(line).ok().flatten()).collect();
        let mut refused = String::new();
        for Request { name, value, origin } in &self.options {
            let outcome = match granted.get(name.as_str()) {
                Some(found) if found == value => continue,
                None if value == "n" => continue,
                Some(found) => format!("became {found}"),
                None => "is unknown, or its dependencies are unmet".to_owned(),
            };
            refused += &format!("\n  {origin}: {name}={value} {outcome}");
        }
        ensure!(refused.is_empty(), "Kconfig did not grant every requested option{refused}");
        Ok(())
    }
}

fn parse_line(line: &str) -> Result<Option<(&str, &str)>, &'static str> {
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
fn starts_like_unsetting(line: &str) -> bool {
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::error::Status;

    #[test]
    fn a_later_fragment_wins() {
        let first = Config::parse("a", "CONFIG_A=y\nCONFIG_B=y\n").unwrap();
        let second = Config::parse("b", "CONFIG_A=n\n").unwrap();
        assert_eq!(first.merged(second).to_text(), "CONFIG_B=y\n# CONFIG_A is not set\n");
    }

    #[test]
    fn a_remark_may_follow_is_not_set() {
        let text =
            "# CONFIG_A is not set # why\n# CONFIG_B is not set#why\n## CONFIG_C is not set\n";
        let expected = "# CONFIG_A is not set\n# CONFIG_B is not set\n";
        assert_eq!(Config::parse("f", text).unwrap().to_text(), expected);
        assert!(starts_like_unsetting("# CONFIG_A is not set (why)"));
        assert!(!starts_like_unsetting("# Slow if CONFIG_A is not set"));
    }

    #[test]
    fn lines_may_end_in_a_carriage_return_alone() {
        assert_eq!(Config::parse("f", "# Why\rCONFIG_A=y\r").unwrap().to_text(), "CONFIG_A=y\n");
    }

    #[test]
    fn names_each_option_that_kconfig_changed_and_where_it_was_asked_for() {
        let text = "CONFIG_KEPT=8\nCONFIG_GONE=y\nCONFIG_FORCED=n\nCONFIG_ABSENT=n\n";
        let error = Config::parse("f", text).unwrap().check("CONFIG_KEPT=8\nCONFIG_FORCED=y\n");
        assert_eq!(
            error.unwrap_err().to_string(),
            "Kconfig did not grant every requested option\n  \
             f:2: CONFIG_GONE=y is unknown, or its dependencies are unmet\n  \
             f:3: CONFIG_FORCED=n became y"
        );
    }

    /// A line as somebody might save it, and as Kconfig wants it.
    fn line(index: usize) -> impl Strategy<Value = (String, String)> {
        let value = r#"y|m|n|-?[0-9]{1,4}|0x[0-9a-f]{1,4}|"([a-z #=é]|\\"|\\\\){0,6}""#;
        let noise = ("[ \t]{0,2}", "( # why)?", "\r?\n(# a note\n|\r\n)?", any::<bool>());
        (value, noise).prop_map(move |(value, (gap, remark, end, as_comment))| {
            let name = format!("CONFIG_OPTION_{index}");
            let assignment = format!("{gap}{name}{gap}={gap}{value}{remark}{gap}{end}");
            match (value.as_str(), format!("# {name} is not set\n")) {
                ("n", clean) if as_comment => {
                    (format!("{gap}#{gap}{name} {gap}is not set{end}"), clean)
                }
                ("n", clean) => (assignment, clean),
                _ => (assignment, format!("{name}={value}\n")),
            }
        })
    }

    fn fragment() -> impl Strategy<Value = (String, String)> {
        ("\u{feff}?", (0..4).map(line).collect::<Vec<_>>()).prop_map(|(mark, lines)| {
            let (messy, clean): (String, String) = lines.into_iter().unzip();
            (mark + &messy, clean)
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 128,
            rng_seed: RngSeed::Fixed(61),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn spacing_and_line_ends_change_nothing((messy, clean) in fragment()) {
            let config = Config::parse("f", &messy).unwrap();
            prop_assert_eq!(config.to_text(), &*clean);
            prop_assert!(config.check(&clean).is_ok());
        }

        #[test]
        fn a_real_error_is_a_wrong_call_that_names_its_line(
            (messy, _) in fragment(),
            bad in r#"CONFIG_A|A=y|CONFIG_=y|CONFIG_A=|CONFIG_A=yes|CONFIG_A=y y|CONFIG_A="é\\""#,
        ) {
            let error = Config::parse("f", &format!("{messy}{bad}\nCONFIG_B=y\n")).unwrap_err();
            let place = format!("f:{}: ", messy.lines().count() + 1);
            prop_assert!(error.to_string().starts_with(&place), "{}", error);
            prop_assert_eq!(Status::of(&error), Status::Usage);
        }
    }
}
