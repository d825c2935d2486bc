//! Attaching, detaching, forking and closing while events fire on another CPU.
//!
//! Each test does a fixed number of rounds. The runner fails it if the kernel logs a problem,
//! which the debug profile makes likely for any race that is lost.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Context, Result};
use libbpf_rs::Program;
use perfsieve_harness::{Child, Event, EventBuilder, Fields, Record, Target, needs, pin_to_cpu};
use rstest::rstest;

use crate::support::{LOADABLE, Observer, Source, Trigger, eventually};

needs!(ParallelCpus);

const ROUNDS: usize = 40;
const WORKER_CPU: u32 = 1;

#[derive(Debug, Clone, Copy)]
enum Work {
    Hit,
    /// Each grandchild copies the event and its program, hits it and exits.
    Fork,
}

#[rstest]
#[case::page_faults_and_forks(Source::PageFault, Work::Fork)]
#[case::kprobes(Source::Kprobe, Work::Hit)]
fn attaching_and_detaching(#[case] source: Source, #[case] work: Work) -> Result<()> {
    let trigger = Trigger::new(source)?;
    let worker = start_worker(&trigger, work)?;

    toggle_a_link(trigger.event()?, worker)
}

#[test]
fn attaching_and_detaching_under_timer_interrupts() -> Result<()> {
    let worker = start_worker(&Trigger::new(Source::Syscall)?, Work::Hit)?;

    toggle_a_link(Event::cpu_clock(Duration::from_micros(500)), worker)
}

fn toggle_a_link(source: EventBuilder, worker: Child) -> Result<()> {
    let observer = Observer::load(LOADABLE)?;
    observer.keep_every(2)?;
    let mut event = on_worker(source, &worker).open()?;

    for round in 0..ROUNDS {
        let link = event.link(&observer)?;
        if round % 4 == 0 {
            wait_for_a_run(&observer)?;
        }
        drop(link);
        check_records(&mut event)?;
        observer.forget_views()?;
    }

    worker.kill()?;
    drop(event);
    assert_is_freed(observer)
}

#[rstest]
#[case::breakpoints(Source::Breakpoint, Work::Hit)]
#[case::tracepoints_and_forks(Source::Syscall, Work::Fork)]
fn closing(#[case] source: Source, #[case] work: Work) -> Result<()> {
    let trigger = Trigger::new(source)?;
    let worker = start_worker(&trigger, work)?;
    let observer = Observer::load(LOADABLE)?;
    // Closing the last event of a kind makes the kernel wait for a grace period.
    let _keep_the_source = trigger.event()?.counting().open()?;

    for round in 0..ROUNDS / 2 {
        let mut event = on_worker(trigger.event()?, &worker).open()?;
        // With a link, it is the link's descriptor that closes the event.
        let link = if round % 2 == 0 { Some(event.link(&observer)?) } else { None };
        if link.is_none() {
            event.attach(&observer)?;
        }
        wait_for_a_run(&observer)?;
        check_records(&mut event)?;
        drop(event);
        observer.forget_views()?;
    }

    worker.kill()?;
    assert_is_freed(observer)
}

/// Starts a process that works on [`WORKER_CPU`] until it is killed, and moves away from there.
fn start_worker(trigger: &Trigger, work: Work) -> Result<Child> {
    pin_to_cpu(WORKER_CPU)?;
    let (mut started, mut announcer) = io::pipe()?;
    let hit = || {
        trigger.hit(5);
        Ok(())
    };
    let mut worker = Child::paused(move || {
        announcer.write_all(&[0])?;
        loop {
            hit()?;
            if let Work::Fork = work {
                Child::run(hit)?;
            }
            // Under single-threaded emulation, the other CPU runs only when this one idles or
            // has used a long time slice.
            std::thread::sleep(Duration::from_micros(100));
        }
    })?;
    pin_to_cpu(0)?;
    worker.start()?;
    started.read_exact(&mut [0]).context("the worker did not start")?;
    Ok(worker)
}

/// The event starts enabled. Enabling it later can miss the copy that a fork is just making, and a
/// context switch may then leave the worker with that copy for good.
fn on_worker<'a>(source: EventBuilder<'a>, worker: &Child) -> EventBuilder<'a> {
    let fields = Fields::TID | Fields::TIME | Fields::ID | Fields::CALLCHAIN | Fields::RAW;
    let source = source.attr(|attr| attr.set_disabled(0));
    source.target(Target::Task(worker.pid())).cpu(WORKER_CPU).inherit().sample(fields).ring_pages(4)
}

fn wait_for_a_run(observer: &Observer) -> Result<()> {
    let before = observer.hits()?;
    eventually("the program to run", || Ok(observer.hits()? > before))
}

/// Reading the ring checks each record's length. Losing some is fine here.
fn check_records(event: &mut Event) -> Result<()> {
    let id = event.id()?;
    for record in event.records()? {
        if let Record::Sample(sample) = record {
            assert_eq!(sample.id, id);
            assert!(sample.time != 0 && !sample.callchain.is_empty(), "{sample:x?}");
        }
    }
    Ok(())
}

/// A reference that a race leaked would keep the program loaded.
fn assert_is_freed(observer: Observer) -> Result<()> {
    let id = Program::id_from_fd(observer.as_fd())?;
    drop(observer);
    eventually("the program to be freed", || Ok(Program::fd_from_id(id).is_err()))
}
