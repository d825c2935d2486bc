//! The program's value of each field equals the record's, and the truth.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;
use perfsieve_harness::workload::{HUGE_PAGE_SIZE, now, spin};
use perfsieve_harness::{
    Cgroup, Event, Fields, FreshPages, PAGE_SIZE, Sample, online_cpus, pid, pin_to_cpu, sys, tid,
};

use crate::support::{
    LOADABLE, Observer, Source, Trigger, eventually, for_each_case, monotonic_clock, only,
};

/// Each program loads one field, so nothing else can cause it to be prepared.
#[test]
fn program_record_and_truth_agree_on_each_field() -> Result<()> {
    pin_to_cpu(online_cpus() - 1)?;
    let cgroup = Cgroup::create("fields")?;
    cgroup.enter()?;
    let fields: Vec<_> = (LOADABLE - Fields::RAW).iter().collect();
    let observers = Observer::load_each(&fields)?;

    for_each_case([Source::PageFault, Source::Breakpoint], |source| {
        let trigger = Trigger::new(source)?;
        let mut event = trigger.event()?.sample(LOADABLE).attr(monotonic_clock).open()?;
        for_each_case(&observers, |observer| {
            let _link = event.link(observer)?;

            let start = now();
            let samples = event.record(|| trigger.hit(1))?;

            let views = observer.take_views()?;
            assert_eq!((views.len(), samples.len()), (1, 1), "views and records");
            assert!(views[0].flags.contains(observer.loads), "{:?}", views[0].flags);
            assert_eq!(views[0].sample, only(observer.loads, &samples[0]), "program and record");
            let truth = Truth { source, trigger: &trigger, event: &event, cgroup: &cgroup };
            truth.check(&samples[0], start..=now())
        })
    })
}

/// What is known about a sample without asking perf for one.
struct Truth<'a> {
    source: Source,
    trigger: &'a Trigger,
    event: &'a Event,
    cgroup: &'a Cgroup,
}

impl Truth<'_> {
    fn check(&self, record: &Sample, during: RangeInclusive<u64>) -> Result<()> {
        const MEM_OP: u64 = 0x1f;
        assert!(during.contains(&record.time), "time {} is not in {during:?}", record.time);
        assert_eq!(record.data_src & MEM_OP, u64::from(sys::PERF_MEM_OP_NA), "data_src");

        let frames = self.trigger.user_frames();
        // A fault is sampled before there is a page.
        let mapped = self.source != Source::PageFault;
        let expected = Sample {
            ip: frames[0],
            pid: pid(),
            tid: tid(),
            time: record.time,
            addr: self.trigger.page.address(0),
            id: self.event.id()?,
            stream_id: self.event.id()?,
            cpu: online_cpus() - 1,
            period: 1,
            callchain: [vec![sys::PERF_CONTEXT_USER], frames].concat(),
            data_src: record.data_src,
            phys_addr: if mapped { self.trigger.page.physical_address(0)? } else { 0 },
            cgroup: self.cgroup.id(),
            data_page_size: if mapped { PAGE_SIZE as u64 } else { 0 },
            code_page_size: PAGE_SIZE as u64,
            ..Sample::default()
        };
        assert_eq!(only(LOADABLE, record), expected, "record and truth");
        Ok(())
    }
}

#[test]
fn sees_the_size_of_a_huge_page() -> Result<()> {
    let page = FreshPages::map_huge(1)?;
    let observer = Observer::load(Fields::DATA_PAGE_SIZE)?;
    let source = Event::breakpoint(page.address(0)).sample(Fields::DATA_PAGE_SIZE);
    let mut event = source.filter(&observer).open()?;

    let samples = event.record(|| page.touch_all())?;

    assert_eq!(samples.each(|sample| sample.data_page_size), [HUGE_PAGE_SIZE as u64]);
    assert_eq!(observer.take_samples()?, *samples);
    Ok(())
}

#[test]
fn program_and_record_agree_in_a_timer_interrupt() -> Result<()> {
    let period = Duration::from_millis(1);
    let observer = Observer::load(LOADABLE)?;
    observer.keep_every(2)?;
    let mut event = Event::cpu_clock(period).sample(LOADABLE).filter(&observer).open()?;

    eventually("ten timer interrupts", || {
        event.while_enabled(|| spin(5 * period))?;
        Ok(observer.hits()? >= 10)
    })?;

    let samples = event.samples()?;
    assert_eq!(samples.len() as u64, observer.hits()?.div_ceil(2), "every other sample is kept");
    assert_eq!(observer.take_samples()?, samples.each(|sample| only(LOADABLE, sample)));
    for sample in samples.iter() {
        assert_eq!((sample.tid, u128::from(sample.period)), (tid(), period.as_nanos()));
    }
    Ok(())
}

#[test]
fn only_requested_and_supplied_fields_are_flagged() -> Result<()> {
    let trigger = Trigger::new(Source::Breakpoint)?;
    let observer = Observer::load(LOADABLE)?;
    let supplied = Fields::ADDR | Fields::PERIOD;
    for requested in [Fields::empty(), Fields::IP | Fields::CPU, Fields::TID | Fields::CALLCHAIN] {
        let mut event = trigger.event()?.sample(requested).filter(&observer).open()?;

        event.record(|| trigger.hit(1))?;

        let view = &observer.take_views()?[0];
        assert_eq!(view.flags, requested | supplied);
        assert_eq!((view.sample.addr, view.sample.period), (trigger.page.address(0), 1));
    }
    Ok(())
}
