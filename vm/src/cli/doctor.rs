//! `doctor`: what this host lacks, and the command that installs it.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::options::kernel::arch_parser;
use crate::host::Arch;
use crate::host::Host;
use crate::host::error::Status;
use crate::host::setup::{self, Level, Row, System};

const TITLES: &[(Level, &str)] = &[
    (Level::Main, "vm-test"),
    (Level::Test, "make test"),
    (Level::TestAll, "make test-all"),
    (Level::Optional, "optional"),
];

const UNTESTED_ON_ARM64: &str = "untested: perfsieve has never run on an arm64 host. That goes for\n  \
    set-up, native builds, KVM and its PMU, --backend virtme-ng, and x86_64 guests.";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Fail also for what only `make test` needs
    #[arg(long)]
    all: bool,

    /// The architecture of the guests that `vm-test` is to boot [default: the host's]
    #[arg(long, value_name = "ARCH", value_parser = arch_parser())]
    arch: Option<&'static Arch>,
}

pub fn run(host: &Host, args: &Args) -> Result<ExitCode> {
    let out = &mut io::stdout();
    let system = System::identify();
    let guest = args.arch.unwrap_or_else(Arch::default_guest);
    let missing = system.missing(&host.cache, guest);
    for &(level, title) in TITLES {
        writeln!(out, "{title}: {}", describe(&system, level, &missing))?;
    }
    if Arch::ARM64.is_the_hosts() {
        writeln!(out, "{UNTESTED_ON_ARM64}")?;
    }
    writeln!(out, "cache: {}", host.cache.root().display())?;
    writeln!(out, "patches: {}", host.assets.patches().display())?;

    // Unlike the lists above, this takes an alternative for what set-up would rather install.
    let needed = if args.all { Level::Test } else { Level::Main };
    let can_run = setup::rows(guest).all(|row| row.level > needed || row.is_met(&host.cache));
    Ok(if can_run { Status::Success } else { Status::NoVerdict }.into())
}

fn describe(system: &System, level: Level, missing: &[Row]) -> String {
    let line = |row: &Row| format!("\n  {:<28} {}", row.wanted().to_string(), row.purpose);
    let list: String = missing.iter().filter(|row| row.level == level).map(line).collect();
    if list.is_empty() {
        return "nothing is missing".to_owned();
    }
    if level == Level::Optional {
        return format!("missing{list}");
    }
    // As set-up does for this level, the command also installs what the ones before it lack.
    let so_far: Vec<_> = missing.iter().filter(|row| row.level <= level).collect();
    format!("missing{list}{}", system.remedy(&so_far))
}
