//! `series export`.

use std::process::ExitCode;

use anyhow::Result;

use crate::cli::options::kernel::KernelOptions;
use crate::host::Host;
use crate::series::export;
use std::num::NonZeroU32;
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for the mails; it must hold no patches yet
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Export only this topic, which is a folder of the series
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Give each topic a folder and a cover letter, and address its mails to the maintainers
    /// [default with --base mainline]
    #[arg(long)]
    for_upstream: bool,
    /// Add your Signed-off-by, from git's user.name and user.email
    #[arg(long)]
    signoff: bool,
    /// Mark the mails as version N of the series
    #[arg(long, value_name = "N")]
    reroll: Option<NonZeroU32>,
    #[command(flatten)]
    kernel: KernelOptions,
}

pub fn run(host: &Host, args: &Args) -> Result<ExitCode> {
    let Args { folder, topic, for_upstream, signoff, reroll, kernel } = args;
    let request = export::ExportRequest {
        folder: folder.clone(),
        patches: kernel.patches_path(host)?.unwrap_or_default(),
        topic: topic.clone(),
        is_for_upstream: *for_upstream || kernel.base(host)?.is_upstream,
        signoff: *signoff,
        reroll: *reroll,
    };
    export::run(host, &request, || super::applicable(host, kernel))
}
