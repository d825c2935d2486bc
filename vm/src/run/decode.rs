//! Adds file and line to stack traces, with binutils and the kernel's vmlinux.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::build::kernel::Kernel;
use crate::console::kernel_log::Splat;
use crate::console::trace::{Location, Symbols, annotate, parse_source_lines};
use crate::host::Arch;
use crate::host::process;
use crate::host::progress::note;
use crate::machine::Hardware;

/// Decodes all at once, since reading the debug information is the slow part. A failure here
/// changes no verdict.
pub fn decode<'a>(
    kernel: &Kernel,
    hardware: &Hardware,
    splats: impl Iterator<Item = &'a mut Splat>,
) {
    let mut splats = Vec::from_iter(splats.filter(|splat| splat.allowed.is_none()));
    if splats.is_empty() {
        return;
    }
    let vmlinux = hardware.vmlinux.as_ref().or(kernel.vmlinux.as_ref());
    let vmlinux = vmlinux.context("the image came without its vmlinux; name that with --vmlinux");
    if let Err(error) = vmlinux.and_then(|vmlinux| decode_with(vmlinux, hardware.arch, &mut splats))
    {
        note(format_args!("Traces are not decoded: {error:#}"));
    }
}

fn decode_with(vmlinux: &Path, arch: &Arch, splats: &mut [&mut Splat]) -> Result<()> {
    // The host's own nm would list arm64's mapping symbols, `$x` and `$d`, as if they were functions.
    let prefix = if arch.is_the_hosts() { "" } else { arch.cross_prefix };
    let symbols =
        Symbols::parse(&process::text(Command::new(format!("{prefix}nm")).arg("-n").arg(vmlinux))?);
    let landmark = symbols.start_of("start_kernel").context("the vmlinux has no symbols")?;
    let locations = splats.iter().flat_map(|splat| Location::find_all(&splat.text)).flatten();
    let addresses = locations.filter_map(|location| symbols.address(location)).chain([landmark]);

    // LLVM's is many times faster.
    let program =
        process::which("llvm-addr2line").unwrap_or_else(|| format!("{prefix}addr2line").into());
    let mut addr2line = Command::new(program);
    addr2line.args(["-a", "-i", "-e"]).arg(vmlinux);
    addr2line.args(BTreeSet::from_iter(addresses).iter().map(|address| format!("{address:#x}")));
    let output = process::text(&mut addr2line)?;
    let lines = parse_source_lines(&output);

    // Where a known file lies shows what to strip to get paths relative to the tree.
    let known = lines.get(&landmark).and_then(|lines| lines.last()?.rsplit_once("init/main.c:"));
    let (tree, _) = known.context("the vmlinux has no debug information")?;
    let shorten =
        |line: &&str| line.strip_prefix(tree).unwrap_or(line).trim_start_matches("./").to_owned();
    for splat in splats {
        splat.text = annotate(&splat.text, |location| {
            Some(
                Vec::from_iter(lines.get(&symbols.address(location)?)?.iter().map(shorten))
                    .join(" "),
            )
        });
    }
    Ok(())
}
