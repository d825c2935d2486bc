//! A program reads the sample through `bpf_cast_to_kern_ctx()`, and keeps or drops it.

mod attachment;
mod fields;
mod inheritance;
mod ring;
mod verifier;

use std::ops::Range;

use anyhow::Result;
use perfsieve_harness::{
    AddressFilter, Child, Event, EventBuilder, Fields, FreshPages, Target, online_cpus, pid,
    pin_to_cpu,
};
use rstest::rstest;

use crate::support::keep_events_apart;

/// What an [`AddressFilter`] reads.
const TID_AND_ADDR: Fields = Fields::TID.union(Fields::ADDR);

#[test]
fn smoke() -> Result<()> {
    let pages = FreshPages::map(10)?;
    let filter = AddressFilter::load(pages.span(3..7))?;
    filter.only_process(pid())?;
    let mut event = Event::page_faults().sample(TID_AND_ADDR).filter(&filter).open()?;

    let samples = event.record(|| pages.touch_all())?;

    assert_eq!(samples.addresses(), pages.addresses(3..7));
    Ok(())
}

#[rstest]
#[case::first_page(0..1)]
#[case::none(0..0)]
fn keeps_only_samples_in_the_address_range(#[case] wanted: Range<usize>) -> Result<()> {
    let pages = FreshPages::map(100)?;
    let filter = AddressFilter::load(pages.span(wanted.clone()))?;
    let mut event = Event::page_faults().sample(TID_AND_ADDR).filter(&filter).open()?;

    let samples = event.record(|| pages.touch_all())?;

    assert_eq!(samples.addresses(), pages.addresses(wanted.clone()));
    assert_eq!(filter.kept()?, wanted.len() as u64);
    assert_eq!(filter.kept()? + filter.dropped()?, event.count()?, "one verdict a fault");
    Ok(())
}

#[rstest]
#[case::per_cpu(Event::page_faults().target(Target::AllTasks))]
#[case::inherited(Event::page_faults().inherit())]
fn keeps_only_one_of_three_processes(#[case] source: EventBuilder<'static>) -> Result<()> {
    let cpu = online_cpus() - 1;
    pin_to_cpu(cpu)?;
    let _apart = keep_events_apart()?;
    let pages = FreshPages::map(20)?;
    let filter = AddressFilter::load(pages.span(5..15))?;
    let mut event = source.cpu(cpu).sample(TID_AND_ADDR).filter(&filter).open()?;
    let touch = || {
        pages.touch_all();
        Ok(())
    };
    let (wanted, other) = (Child::paused(touch)?, Child::paused(touch)?);
    let wanted_pid = wanted.pid();
    filter.only_process(wanted_pid)?;

    event.while_enabled(|| other.finish().and(wanted.finish()).and(touch()))??;

    let samples = event.samples()?;
    assert_eq!(samples.addresses(), pages.addresses(5..15));
    assert_eq!(samples.each(|sample| sample.pid), [wanted_pid; 10]);
    assert!(filter.dropped()? >= 50, "the program saw the faults of all three");
    Ok(())
}

#[test]
fn filters_another_task() -> Result<()> {
    let pages = FreshPages::map(20)?;
    let filter = AddressFilter::load(pages.span(5..15))?;
    let child = Child::paused(|| {
        pages.touch_all();
        Ok(())
    })?;
    filter.only_process(child.pid())?;
    let source = Event::page_faults().target(Target::Task(child.pid()));
    let mut event = source.sample(TID_AND_ADDR).filter(&filter).open()?;

    event.while_enabled(|| child.finish())??;

    assert_eq!(event.samples()?.addresses(), pages.addresses(5..15));
    Ok(())
}

#[test]
fn filters_breakpoints() -> Result<()> {
    let pages = FreshPages::map(2)?;
    let filter = AddressFilter::load(pages.span(1..2))?;
    let watch = |page| Event::breakpoint(pages.address(page)).sample(TID_AND_ADDR).filter(&filter);
    let (mut outside, mut inside) = (watch(0).open()?, watch(1).open()?);

    let touch = || (0..5).for_each(|_| pages.touch_all());

    assert_eq!(inside.record(touch)?.addresses(), [pages.address(1); 5]);
    assert_eq!(outside.record(touch)?.len(), 0);
    assert_eq!((filter.kept()?, filter.dropped()?), (5, 5));
    Ok(())
}
