use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use perfsieve::digest::Digest;
use perfsieve::host::Host;
use perfsieve::kernel::{Config, Identity, Kernel, KernelOptions, Patches, Profile, Recipe};
use perfsieve::patches::Series;
use perfsieve::source::Source;
use perfsieve::tree::WorkTree;

use crate::is;

fn config()
where
    Config: Clone + Debug + Default + Send + Sync,
{
    let _: fn(&Host, Profile, &[PathBuf]) -> Result<Config> = Config::load;
    let _: fn(&str, &str) -> Result<Config> = Config::parse;
    let _: fn(Config, Config) -> Config = Config::merged;
    let _: fn(&Config) -> String = Config::to_text;
    let _: fn(&Config, &str) -> Result<()> = Config::check;
}

fn identity(value: Identity)
where
    Identity: Clone + Debug + Eq + PartialEq + Send + Sync,
{
    let Identity { version, build_id } = value;
    is::<String>(version);
    is::<Option<String>>(build_id);
    let _: fn(&Path) -> Result<Identity> = Identity::of_image;
    let _: fn(&Identity) -> &str = Identity::release;
    let _: fn(&Identity, &str, &[u8]) -> Result<()> = Identity::verify;
}

fn kernel_options(value: KernelOptions)
where
    KernelOptions: clap::Args + Clone + Debug + Default + clap::FromArgMatches + Send + Sync,
{
    let KernelOptions { kernel_src, patches, kernel_image, profile, config, jobs } = value;
    is::<Option<PathBuf>>(kernel_src);
    is::<Option<Patches>>(patches);
    is::<Vec<PathBuf>>(kernel_image);
    is::<Profile>(profile);
    is::<Vec<PathBuf>>(config);
    is::<Option<NonZeroUsize>>(jobs);
    let _: fn(&KernelOptions, &Host) -> Result<Vec<Kernel>> = KernelOptions::kernels;
    let _: fn(&KernelOptions, &Host) -> Result<Recipe> = KernelOptions::recipe;
    let _: fn(&KernelOptions, &Host) -> Result<Series> = KernelOptions::series;
    let _: fn(&KernelOptions, &Host) -> Option<PathBuf> = KernelOptions::patches_path;
    let _: fn(&KernelOptions, &Host) -> Result<Kernel> = KernelOptions::kernel;
    let _: fn(&KernelOptions) -> Vec<OsString> = KernelOptions::to_args;
}

fn patches(value: Patches)
where
    Patches: Clone + Debug + Eq + From<OsString> + PartialEq + Send + Sync,
{
    match value {
        Patches::Path(field) => is::<PathBuf>(field),
        Patches::None => {}
    }
}

fn recipe(value: Recipe)
where
    Recipe: Clone + Debug + Send + Sync,
{
    let Recipe { source, series, profile, config, jobs } = value;
    is::<Source>(source);
    is::<Series>(series);
    is::<Profile>(profile);
    is::<Config>(config);
    is::<Option<NonZeroUsize>>(jobs);
    let _: fn(&Recipe, &Host) -> Result<Kernel> = Recipe::build;
    let _: fn(&Recipe, &Host, Digest) -> Result<WorkTree> = Recipe::work_tree;
}

fn kernel(value: Kernel)
where
    Kernel: Clone + Debug + Send + Sync,
{
    let Kernel { label, image, vmlinux, config, release, profile, identity } = value;
    is::<String>(label);
    is::<PathBuf>(image);
    is::<Option<PathBuf>>(vmlinux);
    is::<Option<PathBuf>>(config);
    is::<String>(release);
    is::<Profile>(profile);
    is::<Identity>(identity);
    let _: fn(&Path, Profile) -> Result<Kernel> = Kernel::prebuilt;
}

fn profile(value: Profile)
where
    Profile:
        Clone + Copy + Debug + Default + Display + Eq + PartialEq + clap::ValueEnum + Send + Sync,
{
    match value {
        Profile::Default | Profile::Debug => {}
    }
}
