//! The options that choose tests.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::guest::GuestOptions;
use crate::error::usage;
use crate::run::programme::Programme;
use crate::suite::Spec;

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct SuiteOptions {
    /// Run the tests whose names contain FILTER or match it as a glob [default: all but
    /// kernel_selftest and upstream_perf, which need long builds]
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,

    /// kselftest:DIR[,DIR…], kunit[:GLOB], perf-test[:FILTER], bpf[:FILTER], or the path of a
    /// program, with a slash in it; may be repeated [default: main, perfsieve's own tests]
    #[arg(long, value_name = "SPEC")]
    suite: Vec<OsString>,

    /// For --suite kunit: a kunitconfig or its folder, here or in the tree; may be repeated
    #[arg(long, value_name = "PATH", conflicts_with = "kernel_image")]
    kunitconfig: Vec<PathBuf>,

    #[command(flatten)]
    pub guest: GuestOptions,
}

impl SuiteOptions {
    pub fn programme(&self) -> Result<Programme> {
        let specs = Spec::parse_all(&self.suite, &self.kunitconfig)?;
        if !self.kunitconfig.is_empty() && !specs.iter().any(|it| matches!(it, Spec::Kunit { .. }))
        {
            return Err(usage("--kunitconfig needs --suite kunit"));
        }
        Ok(Programme { specs, filters: self.filters.clone(), setup: self.guest.setup() })
    }

    /// The arguments, but for the filters, that choose the same suites and guest again.
    pub fn to_args(&self) -> Vec<OsString> {
        let suites = self.suite.iter().flat_map(|spec| ["--suite".into(), spec.clone()]);
        let configs = self.kunitconfig.iter().flat_map(|it| ["--kunitconfig".into(), it.into()]);
        suites.chain(configs).chain(self.guest.to_args()).collect()
    }
}
