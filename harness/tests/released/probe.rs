use std::fmt::Debug;
use std::path::Path;

use anyhow::Result;
use perfsieve_harness::probe::{self, Probe};

fn items() {
    let _: fn(&str) -> Result<u64> = probe::kernel_symbol;
    let _: fn(u64) -> Result<u64> = probe::file_offset;
}

fn probe()
where
    Probe: Clone + Debug + Send + Sync,
{
    let _: fn(&str) -> Probe = Probe::kernel_function;
    let _: fn(u64) -> Probe = Probe::kernel_address;
    let _: fn(u64) -> Result<Probe> = Probe::own_code;
    let _: fn(Probe, u64) -> Probe = Probe::offset;
    let _: fn(Probe) -> Probe = Probe::on_return;
}

fn probe_binary(path: impl AsRef<Path>, offset: u64) -> Probe {
    Probe::binary(path, offset)
}
