use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use perfsieve::host::Host;
use perfsieve::patches::Series;
use perfsieve::source::Source;
use perfsieve::userspace;

fn items() {
    let _: fn(&Host, &Source, &Series) -> Result<PathBuf> = userspace::perf;
    let _: fn(&Host, &Source, &Series, Option<NonZeroUsize>) -> Result<PathBuf> =
        userspace::perf_with_jobs;
    let _: fn(&Host) -> Result<PathBuf> = userspace::upstream_filter_test;
    let _: fn(&Host) -> Result<PathBuf> = userspace::upstream_perf;
    let _: fn(&Host) -> Result<Source> = userspace::upstream_source;
    let _: fn(&Host, &Source, &Series) -> Result<PathBuf> = userspace::test_progs;
}
