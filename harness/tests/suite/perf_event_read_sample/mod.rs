//! A program reads the sample through `bpf_cast_to_kern_ctx()`, and keeps or drops it.

use anyhow::Result;
use perfsieve_harness::{AddressFilter, Event, Fields, FreshPages, pid};

#[test]
fn smoke() -> Result<()> {
    let pages = FreshPages::map(10)?;
    let filter = AddressFilter::load(pages.span(3..7))?;
    filter.only_process(pid())?;
    let mut event =
        Event::page_faults().sample(Fields::TID | Fields::ADDR).filter(&filter).open()?;

    let samples = event.record(|| pages.touch_all())?;

    assert_eq!(samples.addresses(), pages.addresses(3..7));
    Ok(())
}
