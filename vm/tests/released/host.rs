use std::fmt::Debug;

use anyhow::Result;
use perfsieve::assets::Assets;
use perfsieve::cache::Cache;
use perfsieve::host::Host;

use crate::is;

fn host(value: Host)
where
    Host: Clone + Debug + Send + Sync,
{
    let Host { cache, assets } = value;
    is::<Cache>(cache);
    is::<Assets>(assets);
    let _: fn() -> Result<Host> = Host::open;
    let _: fn(Cache) -> Result<Host> = Host::with;
}
