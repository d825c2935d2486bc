//! `doctor`: what this host lacks.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::error::Status;
use crate::host::Host;
use crate::setup::{self, Need, Requirement};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Fail also for what only `make test` needs
    #[arg(long)]
    all: bool,
}

pub fn run(host: &Host, args: &Args) -> Result<ExitCode> {
    let out = &mut io::stdout();
    let missing: Vec<_> = setup::requirements().filter(|item| !item.is_met(&host.cache)).collect();
    for (need, title) in
        [(Need::Main, "vm-test"), (Need::Test, "make test"), (Need::Optional, "optional")]
    {
        let missing: Vec<_> = missing.iter().filter(|item| item.need == need).collect();
        report(out, title, &missing)?;
    }
    writeln!(out, "cache: {}", host.cache.root().display())?;
    writeln!(out, "patches: {}", host.assets.patches().display())?;

    let is_needed =
        |item: &Requirement| item.need == Need::Main || (args.all && item.need == Need::Test);
    Ok(if missing.iter().any(is_needed) { Status::NoVerdict } else { Status::Success }.into())
}

fn report(out: &mut impl Write, title: &str, missing: &[&Requirement]) -> io::Result<()> {
    if missing.is_empty() {
        return writeln!(out, "{title}: nothing is missing");
    }
    writeln!(out, "{title}: missing")?;
    for item in missing {
        writeln!(out, "  {:<28} {}", item.probe.to_string(), item.purpose)?;
    }
    let packages: Vec<_> = missing.iter().filter_map(|item| item.package).collect();
    if !packages.is_empty() {
        writeln!(out, "  On Debian 12: sudo apt-get install {}", packages.join(" "))?;
    }
    Ok(())
}
