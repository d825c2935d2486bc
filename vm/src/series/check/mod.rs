//! `series check`: what a maintainer's bot would say about each patch, and only what is new.

mod build;
mod changes;
mod compile;
mod diagnostics;
mod objects;
mod report;
mod style;
mod twins;
mod variant;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use self::compile::Compiler;
use self::report::Report;
use crate::build::kernel::KernelSpec;
use crate::host::Host;
use crate::host::error::Status;

/// How the series is compiled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Steps {
    PatchByPatch,
    AllAtOnce,
}

/// `path` is what `--patches` names.
pub fn run(host: &Host, kernel_spec: &KernelSpec, path: &Path, steps: Steps) -> Result<ExitCode> {
    let is_quick = steps == Steps::AllAtOnce;
    let mut compiler = Compiler::new(host, kernel_spec)?;
    let patches = kernel_spec.series.patches();
    let mut count = 0;
    for (index, (patch, findings)) in
        patches.iter().zip(style::check(host, kernel_spec)?).enumerate()
    {
        let mut report =
            if is_quick { Report::default() } else { compiler.check(index..index + 1)? };
        report.findings.splice(..0, findings);
        count += report.print(&patch.name);
    }
    if is_quick {
        count += compiler.check(0..patches.len())?.print("the whole series, compiled");
    }
    twins::print(host, path, &kernel_spec.series);
    println!("{count} new finding{}", if count == 1 { "" } else { "s" });
    Ok(if count == 0 { Status::Success } else { Status::KernelBad }.into())
}
