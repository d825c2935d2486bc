//! Which distribution this is, and the command that installs something on it.

use std::{env, fmt, fs};

use super::table::{BuildNeed, Distribution, Row, distributions, rows};
use crate::host::Arch;
use crate::host::cache::Cache;

#[derive(Debug)]
pub struct System {
    name: String,
    codename: String,
    distribution: Option<Distribution>,
}

/// What to do about some missing things, as lines of text. There are none if no package helps.
#[derive(Debug)]
pub struct Remedy(Vec<String>);

impl System {
    pub fn identify() -> System {
        let text = match env::var_os("PERFSIEVE_OS_RELEASE").filter(|path| !path.is_empty()) {
            Some(path) => fs::read(path),
            None => fs::read("/etc/os-release").or_else(|_| fs::read("/usr/lib/os-release")),
        };
        System::described_by(&String::from_utf8_lossy(&text.unwrap_or_default()))
    }

    fn described_by(os_release: &str) -> System {
        let assignments = shlex::split(os_release).unwrap_or_default();
        let field = |name: &str| {
            assignments.iter().rev().find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
        };
        let mut ids =
            ["ID", "ID_LIKE"].into_iter().filter_map(field).flat_map(|ids| ids.split(' '));
        System {
            name: field("PRETTY_NAME").unwrap_or("this system").to_owned(),
            codename: field("VERSION_CODENAME").unwrap_or_default().to_owned(),
            distribution: ids.find_map(|id| distributions().find(|known| known.id == id)),
        }
    }

    /// What set-up would get here. That may be more than a run needs: see `A|B` in packages.txt.
    pub fn missing(&self, cache: &Cache, guest: &Arch) -> Vec<Row> {
        let wanted = rows(guest).map(|row| match self.distribution {
            Some(distribution) => row.narrowed_for(distribution),
            None => row,
        });
        wanted.filter(|row| !row.is_met(cache)).collect()
    }

    pub fn remedy(&self, missing: &[&Row]) -> Remedy {
        let Some(distribution) = self.distribution else {
            return Remedy(vec![format!(
                "Install those yourself: perfsieve knows the packages of Debian, Ubuntu, Fedora, \
                 Arch and their derivatives, but not of {}.",
                self.name
            )]);
        };
        let mut packages = Vec::new();
        for package in missing.iter().flat_map(|row| self.packages_for(row)) {
            if !packages.contains(&package) {
                packages.push(package);
            }
        }
        let sudo = if rustix::process::geteuid().is_root() { "" } else { "sudo " };
        let refresh = distribution.refresh.map(|command| format!("{sudo}{command} && "));
        let install = format!("{sudo}{} {}", distribution.install, packages.join(" "));
        let command = format!("On {}: {}{install}", self.name, refresh.unwrap_or_default());

        let elsewhere = missing.iter().filter(|row| self.packages_for(row).is_empty());
        let unpacked = elsewhere.filter_map(|row| {
            let (package, suites) = row.cell(distribution)?.split_once('@')?;
            let suite = suites.split('+').next()?;
            Some(format!("In a checkout, set-up unpacks {package} from Debian's {suite}."))
        });
        let cross = missing.iter().find_map(|row| match row.build_need {
            BuildNeed::Cross(arch) => {
                Some(format!("In a checkout, `make ARCH={arch}` sets up all that {arch} needs."))
            }
            _ => None,
        });
        let command = (!packages.is_empty()).then_some(command);
        Remedy(command.into_iter().chain(unpacked).chain(cross).collect())
    }

    pub(super) fn packages_for(&self, row: &Row) -> Vec<&'static str> {
        let Some(cell) = self.distribution.and_then(|known| row.cell(known)) else {
            return Vec::new();
        };
        match cell.split_once('@') {
            None => cell.split(',').collect(),
            Some((package, suites)) => {
                suites.split('+').filter(|suite| *suite == self.codename).map(|_| package).collect()
            }
        }
    }
}

/// Each line comes after a line break and an indent, to follow a list of what is missing.
impl fmt::Display for Remedy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|line| write!(formatter, "\n  {line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_derivative_gets_the_packages_of_its_closest_relative() {
        let id = |os_release| System::described_by(os_release).distribution.map(|known| known.id);
        assert_eq!(id("ID=ubuntu\nID_LIKE=debian\n"), Some("ubuntu"));
        assert_eq!(id("# Mint's\nID_LIKE=\"ubuntu debian\"\nID=linuxmint\n"), Some("ubuntu"));
        assert_eq!(id("ID='rocky'\nID_LIKE='rhel centos fedora'"), Some("fedora"));
        assert_eq!(id("VARIANT_ID=debian\nID=manjaro\nID_LIKE=arch\n"), Some("arch"));
        assert_eq!(id("ID=\"opensuse-leap\"\nID_LIKE=\"suse opensuse\"\n"), None);
        assert_eq!(id(""), None);
    }
}
