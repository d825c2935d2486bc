//! Says why Kconfig did not grant an option.
//!
//! Kconfig explains an unmet dependency only for an option that another one selects. So a scratch
//! configuration selects each refused option, and Kconfig's warnings are the explanation.

use std::fmt::Write;

use anyhow::{Result, ensure};

use super::values_in;

#[derive(Debug)]
pub(in crate::build::kernel) struct Refusal<'a> {
    pub name: &'a str,
    pub value: &'a str,
    pub origin: &'a str,
    pub is_wish: bool,
    pub found: Option<&'a str>,
}

/// What Kconfig made of the [`probe`](Self::probe).
#[derive(Debug, Default)]
pub(in crate::build::kernel) struct Diagnosis {
    pub warnings: String,
    pub dot_config: String,
}

/// Fails unless only wishes were refused.
pub(in crate::build::kernel) fn deny(
    refusals: &[Refusal<'_>],
    diagnosis: &Diagnosis,
) -> Result<()> {
    let required = refusals.iter().filter(|refusal| !refusal.is_wish);
    let lines: String = required.map(|it| format!("\n  {}", diagnosis.explain(it))).collect();
    ensure!(lines.is_empty(), "Kconfig did not grant every requested option{lines}");
    Ok(())
}

impl Diagnosis {
    /// An entry to append to the tree's top Kconfig file.
    pub fn probe(refusals: &[Refusal<'_>]) -> String {
        let mut entry = "\nconfig PERFSIEVE_PROBE\n\tdef_bool y\n".to_owned();
        for refusal in refusals.iter().filter(|refusal| refusal.is_dropped()) {
            let _ = writeln!(entry, "\tselect {}", refusal.symbol());
        }
        entry
    }

    pub fn explain(&self, refusal: &Refusal<'_>) -> String {
        let Refusal { name, value, origin, found, .. } = refusal;
        let is_known = || values_in(&self.dot_config).contains_key(name);
        let outcome = match (self.unmet_dependencies(refusal.symbol()), found) {
            (Some(unmet), _) => format!("needs {unmet}"),
            (None, Some(found)) => format!("became {found}"),
            (None, None) if self.dot_config.is_empty() || !refusal.is_dropped() => {
                "is unknown, or its dependencies are unmet".to_owned()
            }
            (None, None) if is_known() => {
                "needs another of the refused options, or one that selects it".to_owned()
            }
            (None, None) => "is not an option of this tree".to_owned(),
        };
        format!("{origin}: {name}={value} {outcome}")
    }

    /// Of `A [=y] && B [=n] && (C [=n] || D [=n])`, the terms that may be false.
    fn unmet_dependencies(&self, symbol: &str) -> Option<String> {
        let headline = format!("unmet direct dependencies detected for {symbol}");
        let mut lines = self.warnings.lines().skip_while(|line| !line.ends_with(&headline));
        let (_, expression) = lines.nth(1)?.split_once("]: ")?;
        let mut depth = 0;
        let mut terms = vec![String::new()];
        for word in expression.split(' ') {
            match (word, depth) {
                ("||", 0) => return Some(expression.to_owned()),
                ("&&", 0) => terms.push(String::new()),
                _ => terms.last_mut()?.extend([word, " "]),
            }
            depth = depth + word.matches('(').count() - word.matches(')').count();
        }
        let is_met = |term: &str| match term.split_once(' ') {
            Some((name, "[=y]")) => !name.starts_with('!'),
            Some((name, "[=n]")) => name.starts_with('!'),
            _ => false,
        };
        let unmet = terms.iter().map(|term| term.trim_end()).filter(|term| !is_met(term));
        Some(Vec::from_iter(unmet).join(" && "))
    }
}

impl Refusal<'_> {
    /// Whether an option of a whole `.config` is lost. Such a file also holds what Kconfig works
    /// out for itself: the options that others select, and the versions of the tools.
    pub fn is_loss(&self) -> bool {
        let is_tools = self.name.ends_with("_VERSION") || self.name.ends_with("_VERSION_TEXT");
        !matches!(self.value, "n" | "\"\"") && !is_tools
    }

    fn symbol(&self) -> &str {
        self.name.strip_prefix("CONFIG_").unwrap_or(self.name)
    }

    fn is_dropped(&self) -> bool {
        matches!(self.value, "y" | "m")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_only_the_dependencies_that_are_unmet() {
        let diagnosis = Diagnosis {
            warnings: "WARNING: unmet direct dependencies detected for AB\n  Depends on [n]: Z [=n]\n\
                 WARNING: unmet direct dependencies detected for A\n  \
                 Depends on [n]: B [=y] && C [=n] && !D [=n] && !E [=y] && (F [=n] || G [=y] && H [=n])\n"
                .to_owned(),
            dot_config: "CONFIG_A=y\nCONFIG_HIDDEN=y\n".to_owned(),
        };
        let explained = ["CONFIG_A", "CONFIG_HIDDEN", "CONFIG_TYPO"].map(|name| {
            diagnosis.explain(&Refusal {
                name,
                value: "y",
                origin: "f:1",
                is_wish: false,
                found: None,
            })
        });
        assert_eq!(
            explained,
            [
                "f:1: CONFIG_A=y needs C [=n] && !E [=y] && (F [=n] || G [=y] && H [=n])",
                "f:1: CONFIG_HIDDEN=y needs another of the refused options, or one that selects it",
                "f:1: CONFIG_TYPO=y is not an option of this tree",
            ]
        );
    }
}
