use std::ffi::OsString;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use anyhow::Result;
use perfsieve::guest::{self, Binaries, CopySpec, Image, Suite, Tool, Toolbox};
use perfsieve::host::Host;
use perfsieve::kernel::KernelOptions;
use perfsieve::patches::Series;
use perfsieve::source::Source;
use perfsieve::verdict::selection::Test;
use perfsieve_protocol::Plan;

fn items() {
    const _: &str = guest::SUITE_PATH;
}

fn binaries()
where
    Binaries: Clone + Debug + Send + Sync,
{
    let _: fn(&Host, Suite) -> Result<Binaries> = Binaries::build;
    let _: fn(&Binaries, &str) -> PathBuf = Binaries::program;
    let _: fn(&Binaries) -> PathBuf = Binaries::suite;
    let _: fn(&Binaries) -> Result<Vec<Test>> = Binaries::tests;
}

fn suite(value: Suite)
where
    Suite: Clone + Copy + Debug + Default + Eq + PartialEq + clap::ValueEnum + Send + Sync,
{
    match value {
        Suite::Main | Suite::Faults => {}
    }
}

fn copy_spec()
where
    CopySpec: Clone + Debug + Eq + From<OsString> + PartialEq + Send + Sync,
{
    let _: fn(&CopySpec) -> Result<()> = CopySpec::check;
    let _: fn(&CopySpec, &str) -> bool = CopySpec::provides;
    let _: fn(&CopySpec, &mut Image) -> Result<()> = CopySpec::add_to;
}

fn image()
where
    Image: Clone + Debug + Send + Sync,
{
    let _: fn(&Binaries) -> Result<Image> = Image::new;
    let _: fn(&mut Image, &Path, &str) -> Result<()> = Image::add_program;
    let _: fn(&mut Image, &Path, &Path) -> Result<()> = Image::add_file;
    let _: fn(&mut Image, &Path) -> Result<()> = Image::add_folder;
    let _: fn(&mut Image, &Path, &Path) -> Result<()> = Image::add_link;
    let _: fn(&mut Image, &Path) -> Result<()> = Image::add_libraries_of;
    let _: fn(&Image) -> u64 = Image::size;
    let _: fn(&Image, &Plan, &Path) -> Result<()> = Image::write_initramfs;
    let _: fn(&Image, &Plan, &Path) -> Result<()> = Image::unpack;
}

fn tool(value: Tool)
where
    Tool: Clone + Copy + Debug + Eq + Ord + PartialEq + PartialOrd + clap::ValueEnum + Send + Sync,
{
    match value {
        Tool::Busybox
        | Tool::Perf
        | Tool::UpstreamPerf
        | Tool::UpstreamFilterTest
        | Tool::TestProgs => {}
    }
    let _: fn(&Test) -> &'static [Tool] = Tool::needed_by;
}

fn toolbox<'a>()
where
    Toolbox<'static>: Send + Sync,
{
    let _: fn(&'a Host) -> Toolbox<'a> = Toolbox::new;
    let _: fn(&'a Host, &'a Source, &'a Series) -> Toolbox<'a> = Toolbox::from_tree;
    let _: fn(&Toolbox<'a>, &Binaries, &[Test]) -> Result<Image> = Toolbox::image_for;
    let _: fn(&Toolbox<'a>, Tool) -> Result<PathBuf> = Toolbox::provide;
}

fn toolbox_warn_if_unaffected_by<'a, 't>(
    options: &KernelOptions,
    tools: impl Iterator<Item = &'t Tool>,
) {
    Toolbox::warn_if_unaffected_by(options, tools)
}

fn toolbox_install<'a>(
    this: &Toolbox<'a>,
    tools: impl IntoIterator<Item = Tool>,
    image: &mut Image,
) -> Result<()> {
    Toolbox::install(this, tools, image)
}
