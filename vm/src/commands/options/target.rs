//! All the options that choose a kernel and its tools, and what they amount to.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::kernel::KernelOptions;
use crate::error::usage;
use crate::host::Host;
use crate::kernel::{BaseConfig, Blueprint, Config, Kernel, Subject, Target};
use crate::progress::note;
use crate::source::Source;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Kernel")]
pub(crate) struct TargetOptions {
    #[command(flatten)]
    pub kernel: KernelOptions,

    /// Start from this config instead of the profile's, and add only what the run needs
    #[arg(long, value_name = "defconfig|FILE", conflicts_with = "kernel_image")]
    pub base_config: Option<PathBuf>,

    /// Set one option, over the profile and the fragments; may be repeated
    #[arg(long, value_name = "CONFIG_X=VALUE", conflicts_with = "kernel_image")]
    pub set: Vec<String>,
}

impl From<KernelOptions> for TargetOptions {
    fn from(kernel: KernelOptions) -> TargetOptions {
        TargetOptions { kernel, ..TargetOptions::default() }
    }
}

impl TargetOptions {
    pub fn subject(&self, host: &Host) -> Result<Subject> {
        Ok(match &self.kernel.kernel_image[..] {
            [] => Subject::Tree(Box::new(self.blueprint(host)?)),
            images => Subject::Images(Kernel::all_prebuilt(images, self.kernel.profile)?),
        })
    }

    /// Reads every input, the small ones first, so that a wrong call fails at once.
    pub fn blueprint(&self, host: &Host) -> Result<Blueprint> {
        let options = &self.kernel;
        if !options.kernel_image.is_empty() {
            return Err(usage("this command needs kernel source, not --kernel-image"));
        }
        let target = self.target(host)?;
        let series = options.series(host)?;
        let source = match (&options.kernel_src, series.base()) {
            (None, Some(base)) => Source::near(host, base)?,
            (path, _) => Source::open(host, path.as_deref())?,
        };
        series.moved_base_note(source.release()).into_iter().for_each(note);
        Ok(Blueprint { source, series, target, jobs: options.jobs })
    }

    /// The arguments that choose the same kernel again.
    pub fn to_args(&self) -> Vec<OsString> {
        let mut args = self.kernel.to_args();
        args.extend(self.base_config.iter().flat_map(|it| ["--base-config".into(), it.into()]));
        args.extend(self.set.iter().flat_map(|it| ["--set".into(), it.into()]));
        args
    }

    fn target(&self, host: &Host) -> Result<Target> {
        let mut overrides = Config::read_all(&self.kernel.config)?;
        for setting in &self.set {
            overrides = overrides.merged(Config::of_setting("--set", setting)?);
        }
        let target = match &self.base_config {
            Some(start) => Target::over(host, self.kernel.profile, BaseConfig::named(start)?)?,
            None => Target::of_profile(host, self.kernel.profile)?,
        };
        Ok(Target { overrides, ..target })
    }
}
