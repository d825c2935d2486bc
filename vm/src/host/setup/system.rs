//! Which distribution this is, and the command that installs something on it.

use std::{env, fmt, fs};

use super::table::{Build, Distribution, Level, Requirement, distributions, requirements};
use crate::host::Arch;
use crate::host::cache::Cache;

#[derive(Debug)]
pub struct System {
    name: String,
    codename: String,
    distribution: Option<Distribution>,
}

/// Where a system gets something that it lacks.
#[derive(Debug)]
pub enum Provider {
    Packages(Vec<&'static str>),
    /// A source package that this release of Debian does not have.
    OtherSuite {
        package: &'static str,
        suite: &'static str,
    },
    /// No distribution has a package. Set-up has an installer of its own for most of these.
    Unpackaged,
    /// Other distributions have a package, but this one has none or is unknown.
    User,
}

/// What to do about some missing things, as lines of text. There are none if no package helps.
#[derive(Debug)]
pub struct InstallAdvice(Vec<String>);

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
    pub fn missing(&self, cache: &Cache, guest: &Arch, level: Level) -> Vec<Requirement> {
        let needed = requirements(guest).filter(|it| it.level <= level);
        let preferred = needed.map(|it| match self.distribution {
            Some(distribution) => it.preferred_on(distribution),
            None => it,
        });
        preferred.filter(|it| !it.probe.is_met(cache)).collect()
    }

    pub fn provider(&self, requirement: &Requirement) -> Provider {
        let Some(column) = self.distribution.and_then(|it| requirement.packages_on(it)) else {
            let is_packaged = distributions().any(|it| requirement.packages_on(it).is_some());
            return if is_packaged { Provider::User } else { Provider::Unpackaged };
        };
        match column.split_once('@') {
            None => Provider::Packages(column.split(',').collect()),
            Some((package, suites)) if suites.split('+').any(|suite| suite == self.codename) => {
                Provider::Packages(vec![package])
            }
            Some((package, suites)) => {
                Provider::OtherSuite { package, suite: suites.split('+').next().unwrap_or(suites) }
            }
        }
    }

    pub fn install_advice(&self, missing: &[&Requirement]) -> InstallAdvice {
        let Some(distribution) = self.distribution else {
            return InstallAdvice(vec![format!(
                "Install those yourself: perfsieve knows the packages of Debian, Ubuntu, Fedora, \
                 Arch and their derivatives, but not of {}.",
                self.name
            )]);
        };
        let (mut packages, mut unpacked) = (Vec::new(), Vec::new());
        for requirement in missing {
            match self.provider(requirement) {
                Provider::Packages(names) => {
                    for name in names {
                        if !packages.contains(&name) {
                            packages.push(name);
                        }
                    }
                }
                Provider::OtherSuite { package, suite } => unpacked.push(format!(
                    "In a checkout, set-up unpacks {package} from Debian's {suite}."
                )),
                Provider::Unpackaged | Provider::User => {}
            }
        }
        let sudo = if rustix::process::geteuid().is_root() { "" } else { "sudo " };
        let refresh = distribution.refresh.map(|command| format!("{sudo}{command} && "));
        let install = format!("{sudo}{} {}", distribution.install, packages.join(" "));
        let command = format!("On {}: {}{install}", self.name, refresh.unwrap_or_default());

        let cross = missing.iter().find_map(|it| match it.checked_by {
            Some(Build::CrossGuest(arch)) => {
                Some(format!("In a checkout, `make ARCH={arch}` sets up all that {arch} needs."))
            }
            _ => None,
        });
        let command = (!packages.is_empty()).then_some(command);
        InstallAdvice(command.into_iter().chain(unpacked).chain(cross).collect())
    }
}

/// Each line comes after a line break and an indent, to follow a list of what is missing.
impl fmt::Display for InstallAdvice {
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
