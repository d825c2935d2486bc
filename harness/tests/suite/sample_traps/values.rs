//! Values that could change after the program saw them, or never be set.

use std::time::Duration;

use anyhow::{Result, bail};
use perfsieve_harness::workload::spin;
use perfsieve_harness::{Event, Fields, PAGE_SIZE, Record, Sample, pin_to_cpu};

use crate::support::{
    LOADABLE, Observer, Source, Trigger, eventually, keep_events_apart, monotonic_clock, only,
};

#[test]
fn a_lost_record_does_not_change_the_next_sample() -> Result<()> {
    let trigger = Trigger::new(Source::Breakpoint)?;
    let observer = Observer::load(LOADABLE)?;
    let source = trigger.event()?.attr(monotonic_clock).attr(|attr| attr.set_sample_id_all(1));
    let mut event = source.sample(LOADABLE).ring_pages(1).filter(&observer).open()?;
    event.record(|| trigger.hit(40))?;
    observer.take_views()?;

    event.while_enabled(|| trigger.hit(1))?;

    let records = event.records()?;
    let [Record::Lost { .. }, Record::Sample(sample)] = &records[..] else {
        bail!("expected LOST and a sample: {records:?}");
    };
    assert_eq!(observer.take_samples()?, [only(LOADABLE, sample)]);
    Ok(())
}

#[test]
fn a_lost_record_leaves_a_child_s_sample_its_stream_id() -> Result<()> {
    pin_to_cpu(0)?;
    let _apart = keep_events_apart()?;
    let trigger = Trigger::new(Source::Breakpoint)?;
    let source = trigger.event()?.inherit().cpu(0).attr(|attr| attr.set_sample_id_all(1));
    let mut event = source.sample(Fields::STREAM_ID).ring_pages(1).open()?;
    event.record(|| trigger.hit(300))?;

    event.while_enabled(|| trigger.in_child(2)?.finish())??;

    let records = event.records()?;
    let [Record::Lost { .. }, Record::Sample(first), Record::Sample(second)] = &records[..] else {
        bail!("expected LOST and two samples: {records:?}");
    };
    assert_ne!(second.stream_id, event.id()?, "the child has an event of its own");
    assert_eq!(first.stream_id, second.stream_id);
    Ok(())
}

#[test]
fn a_field_is_right_with_and_without_the_one_that_it_needs() -> Result<()> {
    let trigger = Trigger::new(Source::Breakpoint)?;
    let truth = Sample {
        ip: trigger.user_frames()[0],
        addr: trigger.page.address(0),
        phys_addr: trigger.page.physical_address(0)?,
        data_page_size: PAGE_SIZE as u64,
        code_page_size: PAGE_SIZE as u64,
        ..Sample::default()
    };
    let observers =
        Observer::load_each(&[Fields::CODE_PAGE_SIZE, Fields::PHYS_ADDR, Fields::DATA_PAGE_SIZE])?;
    for (observer, needed) in observers.into_iter().zip([Fields::IP, Fields::ADDR, Fields::ADDR]) {
        let field = observer.loads;
        for requested in [field, field | needed] {
            let mut event = trigger.event()?.sample(requested).filter(&observer).open()?;

            let samples = event.record(|| trigger.hit(1))?;

            assert_eq!(observer.take_samples()?, [only(field, &truth)], "{requested:?}");
            assert_eq!(*samples, [only(requested, &truth)], "{requested:?}");
        }
    }
    Ok(())
}

#[test]
fn an_implied_field_is_readable_but_not_recorded() -> Result<()> {
    let trigger = Trigger::new(Source::Breakpoint)?;
    let observer = Observer::load(Fields::IP | Fields::ID)?;
    let requested = Fields::CODE_PAGE_SIZE | Fields::IDENTIFIER;
    let mut event = trigger.event()?.sample(requested).filter(&observer).open()?;

    let samples = event.record(|| trigger.hit(1))?;

    let (view, id) = (&observer.take_views()?[0], event.id()?);
    assert_eq!((view.sample.ip, view.sample.id), (trigger.user_frames()[0], id));
    assert!(view.flags.contains(Fields::IP | Fields::IDENTIFIER), "{:?}", view.flags);
    let code_page_size = PAGE_SIZE as u64;
    assert_eq!(*samples, [Sample { identifier: id, code_page_size, ..Sample::default() }]);
    Ok(())
}

/// Only a hardware PMU lets an event ask for branches, so this is the reachable half.
#[test]
fn a_missing_branch_stack_is_null_and_not_flagged() -> Result<()> {
    let trigger = Trigger::new(Source::Breakpoint)?;
    let observer = Observer::load(Fields::BRANCH_STACK)?;
    let mut event = trigger.event()?.sample(LOADABLE).filter(&observer).open()?;

    assert_eq!(event.record(|| trigger.hit(1))?.len(), 1);

    let view = &observer.take_views()?[0];
    assert!(!view.has_branches && !view.flags.contains(Fields::BRANCH_STACK), "{view:?}");
    Ok(())
}

/// The neighbours fill every field of the shared structure, so that no zero is luck.
#[test]
fn unrequested_fields_read_as_zero() -> Result<()> {
    let trigger = Trigger::new(Source::PageFault)?;
    let supplied = Fields::ADDR | Fields::PERIOD;
    for observer in Observer::load_each(&[LOADABLE, LOADABLE - Fields::CALLCHAIN - Fields::RAW])? {
        let neighbour = trigger.event()?.sample(LOADABLE);
        let events =
            [neighbour.open()?, trigger.event()?.filter(&observer).open()?, neighbour.open()?];

        events.iter().try_for_each(Event::enable)?;
        trigger.hit(1);
        events.iter().try_for_each(Event::disable)?;

        let view = &observer.take_views()?[0];
        let addr = trigger.page.address(0);
        assert_eq!(view.flags, supplied);
        assert_eq!(view.sample, Sample { addr, period: 1, ..Sample::default() });
        assert_eq!(view.context_addr, addr);
    }
    Ok(())
}

#[test]
fn the_address_is_zero_when_the_source_has_none() -> Result<()> {
    for observer in Observer::load_each(&[Fields::ADDR, Fields::empty()])? {
        observer.keep_every(1)?;
        let event = Event::cpu_clock(Duration::from_millis(1)).filter(&observer).open()?;

        eventually("a timer interrupt", || {
            event.while_enabled(|| spin(Duration::from_millis(3)))?;
            Ok(observer.hits()? > 0)
        })?;

        for view in observer.take_views()? {
            assert_eq!((view.context_addr, view.sample.addr), (0, 0), "{observer:?}");
            assert!(!view.flags.contains(Fields::ADDR));
        }
    }
    Ok(())
}
