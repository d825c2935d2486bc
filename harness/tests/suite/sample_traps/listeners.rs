//! The kernel hands one sample structure to every listener of a hit, and to each overflow.

use std::io;

use anyhow::{Result, ensure};
use perfsieve_harness::workload::now;
use perfsieve_harness::{Child, Event, EventBuilder, Fields, pin_to_cpu, sys};
use rstest::rstest;

use crate::support::{LOADABLE, Observer, Source, Trigger, eventually, monotonic_clock, only};

const SAMPLED: Fields =
    Fields::ID.union(Fields::STREAM_ID).union(Fields::TIME).union(Fields::CALLCHAIN);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Filter {
    None,
    Keeps,
    Drops,
}

#[rstest]
#[case::page_fault_without_programs(Source::PageFault, Filter::None)]
#[case::page_fault_with_keeping_program(Source::PageFault, Filter::Keeps)]
#[case::page_fault_with_dropping_program(Source::PageFault, Filter::Drops)]
#[case::tracepoint_without_programs(Source::Tracepoint, Filter::None)]
#[case::tracepoint_with_keeping_program(Source::Tracepoint, Filter::Keeps)]
fn each_listener_gets_its_own_values(#[case] source: Source, #[case] filter: Filter) -> Result<()> {
    let trigger = Trigger::new(source)?;
    let mut listeners = Listeners::open(&trigger.event()?, filter)?;

    listeners.check(&trigger)
}

/// Three events that differ in callchain length. The middle one may have a program, so a
/// neighbour follows it in whichever order the kernel goes.
struct Listeners {
    events: Vec<Event>,
    observer: Option<Observer>,
    filter: Filter,
}

impl Listeners {
    fn open(source: &EventBuilder, filter: Filter) -> Result<Self> {
        let open = |depth| {
            let limited = source.clone().attr(|attr| attr.sample_max_stack = depth);
            limited.sample(SAMPLED).attr(monotonic_clock).open()
        };
        let events = (1..=3).map(open).collect::<Result<Vec<_>>>()?;
        let observer = (filter != Filter::None).then(|| Observer::load(SAMPLED)).transpose()?;
        if let Some(observer) = &observer {
            observer.keep_every((filter == Filter::Keeps).into())?;
            events[1].attach(observer)?;
        }
        Ok(Self { events, observer, filter })
    }

    fn check(&mut self, trigger: &Trigger) -> Result<()> {
        self.events.iter().try_for_each(Event::enable)?;
        trigger.hit(1);
        self.events.iter().try_for_each(Event::disable)?;

        let mut times = Vec::new();
        for (index, event) in self.events.iter_mut().enumerate() {
            let samples = event.samples()?;
            if let (1, Some(observer)) = (index, &self.observer) {
                assert_eq!(observer.take_samples()?, *samples, "program and record");
                if self.filter == Filter::Drops {
                    assert_eq!((observer.hits()?, samples.len()), (1, 0), "hits and samples");
                    continue;
                }
            }
            ensure!(!samples.is_empty(), "listener {index} got no sample");
            let (sample, id) = (&samples[0], event.id()?);
            assert_eq!((sample.id, sample.stream_id), (id, id), "ids of listener {index}");
            let frames = sample.callchain.iter().filter(|&&entry| entry < sys::PERF_CONTEXT_MAX);
            assert_eq!(frames.count(), index + 1, "frames of listener {index}");
            assert!(!times.contains(&sample.time), "listener {index} got another's time");
            times.push(sample.time);
        }
        Ok(())
    }
}

/// An event reports pids as its creator's namespace numbers them.
#[test]
fn each_listener_gets_pids_of_its_own_namespace() -> Result<()> {
    pin_to_cpu(0)?;
    let trigger = Trigger::new(Source::PageFault)?;
    let (outer, inner) = (Observer::load(Fields::TID)?, Observer::load(Fields::TID)?);
    let fields = Fields::TID | Fields::ADDR;
    let source = trigger.event()?.sample(fields);
    let mut outside = source.clone().inherit().cpu(0).filter(&outer).open()?;
    outer.drop_all()?;

    outside.enable()?;
    Child::run(|| {
        // SAFETY: a new pid namespace affects only later children.
        ensure!(unsafe { libc::unshare(libc::CLONE_NEWPID) } == 0, io::Error::last_os_error());
        Child::run(|| first_process_of_a_namespace(&trigger, &source, &outer, &inner)).map(drop)
    })?;
    outside.disable()?;

    let samples = outside.samples()?.within(trigger.page.span_all());
    assert_eq!(samples.len(), 1);
    assert!(samples[0].pid > perfsieve_harness::pid(), "outside, the pid is {}", samples[0].pid);
    Ok(())
}

fn first_process_of_a_namespace(
    trigger: &Trigger,
    source: &EventBuilder,
    outer: &Observer,
    inner: &Observer,
) -> Result<()> {
    let mut inside = source.clone().filter(inner).open()?;
    outer.keep_every(1)?;
    let samples = inside.record(|| trigger.hit(1))?.within(trigger.page.span_all());
    outer.drop_all()?;
    assert_eq!(samples.each(|sample| (sample.pid, sample.tid)), [(1, 1)]);
    assert!(inner.take_samples()?.iter().all(|seen| seen.pid == 1), "the program's pid");
    Ok(())
}

/// `sched_stat_runtime` counts nanoseconds, so one hit can be worth several periods.
#[rstest]
#[case::without_programs(false)]
#[case::with_keeping_program(true)]
fn each_overflow_of_one_hit_gets_its_own_time(#[case] observed: bool) -> Result<()> {
    let fields = Fields::TIME | Fields::RAW;
    let source = Event::tracepoint("sched/sched_stat_runtime")?.period(200_000).ring_pages(256);
    let mut event = source.sample(fields).attr(monotonic_clock).open()?;
    let observer = observed.then(|| Observer::load(fields)).transpose()?;
    observer.iter().try_for_each(|observer| event.attach(observer))?;

    eventually("a hit with several overflows", || {
        let end = now() + 10_000_000;
        let samples = event.record(|| while now() < end {})?;

        assert!(samples.is_sorted_by(|a, b| a.time < b.time), "two overflows share a time");
        if let Some(observer) = &observer {
            assert_eq!(observer.take_samples()?, samples.each(|sample| only(LOADABLE, sample)));
        }
        Ok(samples.windows(2).any(|pair| pair[0].raw == pair[1].raw))
    })
}
