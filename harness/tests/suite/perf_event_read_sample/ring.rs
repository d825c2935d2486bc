//! Filtered samples in a ring that is too small for them.

use anyhow::{Result, bail};
use perfsieve_harness::{AddressFilter, Event, FreshPages, PAGE_SIZE, Record};

use super::TID_AND_ADDR;

/// A header, the ids and the address. It does not divide a page, so records straddle the end.
const RECORD_SIZE: usize = 24;

#[test]
fn records_survive_wrapping_around() -> Result<()> {
    let pages = FreshPages::map(600)?;
    let filter = AddressFilter::load(pages.span_all())?;
    let mut event =
        Event::page_faults().sample(TID_AND_ADDR).ring_pages(1).filter(&filter).open()?;

    for start in pages.all().step_by(100) {
        let samples = event.record(|| pages.touch(start..start + 100))?;
        assert_eq!(samples.addresses(), pages.addresses(start..start + 100));
    }
    Ok(())
}

#[test]
fn only_kept_samples_count_as_lost() -> Result<()> {
    let pages = FreshPages::map(400)?;
    let filter = AddressFilter::load(pages.span(100..400))?;
    let source = Event::page_faults().sample(TID_AND_ADDR).ring_pages(1);
    let mut event = source.filter(&filter).open()?;
    let room = PAGE_SIZE / RECORD_SIZE;

    let written = event.record(|| pages.touch(0..399))?;
    event.while_enabled(|| pages.touch(399..400))?;

    assert_eq!(written.addresses(), pages.addresses(100..100 + room));
    let records = event.records()?;
    let [Record::Lost { id, count }, Record::Sample(last)] = &records[..] else {
        bail!("expected LOST and a sample: {records:?}");
    };
    assert_eq!((*id, *count), (event.id()?, (299 - room) as u64));
    assert_eq!(event.lost()?, *count);
    assert_eq!(last.addr, pages.address(399));
    Ok(())
}
