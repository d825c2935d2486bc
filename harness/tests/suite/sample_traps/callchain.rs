//! The callchain lives in a per-CPU buffer that helpers also use.

use anyhow::Result;
use perfsieve_harness::probe::kernel_symbol;
use perfsieve_harness::shared::{
    ACTION_GET_KERNEL_STACK, ACTION_GET_TASK_STACK, ACTION_GET_USER_STACK,
    ACTION_GET_USER_STACK_ID, ACTION_OUTPUT, ACTION_UNWIND_TWICE,
};
use perfsieve_harness::{Event, Fields, Sample, pin_to_cpu, skip, sys};

use crate::support::{
    Observer, Source, Sysctl, Trigger, eventually, for_each_case, only, with_each_fault,
};

#[test]
fn a_stack_helper_succeeds_and_leaves_the_record_whole() -> Result<()> {
    /// The helpers get room for four frames.
    const FULL: i64 = 32;
    let helpers = [
        (ACTION_GET_KERNEL_STACK, 0),
        (ACTION_GET_USER_STACK, FULL),
        (ACTION_GET_USER_STACK_ID, 0),
        (ACTION_GET_TASK_STACK, FULL),
    ];
    let plans = [Fields::CALLCHAIN, Fields::empty()].map(|loads| helpers.map(|it| (loads, it.0)));
    let observers = Observer::with_actions(plans.as_flattened())?;
    let trigger = Trigger::new(Source::Breakpoint)?;

    for_each_case(observers.iter().zip(helpers.iter().cycle()), |(observer, &(_, least))| {
        let mut event = trigger.event()?.sample(Fields::CALLCHAIN).filter(observer).open()?;

        let samples = event.record(|| trigger.hit(1));

        let (view, record) = (&observer.take_views()?[0], &samples?[0]);
        assert!(view.action_result >= least, "the helper returned {}", view.action_result);
        assert_eq!(record.user_frames(), trigger.user_frames());
        assert_eq!(view.sample, only(observer.loads, record), "program and record");
        Ok(())
    })
}

#[test]
fn a_program_that_never_casts_may_unwind_twice() -> Result<()> {
    let observer = Observer::with_actions(&[(Fields::empty(), ACTION_UNWIND_TWICE)])?.remove(0);
    let trigger = Trigger::new(Source::Breakpoint)?;
    let mut event = trigger.event()?.sample(Fields::CALLCHAIN).filter(&observer).open()?;

    let samples = event.record(|| trigger.hit(1))?;

    assert!(observer.take_views()?[0].action_result > 0, "the second helper failed");
    assert_eq!(samples[0].user_frames(), trigger.user_frames());
    Ok(())
}

#[test]
fn with_deferred_unwinding_the_program_gets_the_frames_and_the_record_a_cookie() -> Result<()> {
    /// `PERF_CONTEXT_USER_DEFERRED`, which the cookie follows.
    const DEFERRED: u64 = -640_i64 as u64;
    let has_cookie = |record: &Sample| matches!(record.callchain[..], [.., DEFERRED, _]);
    let trigger = Trigger::new(Source::Breakpoint)?;
    let source = trigger.event()?.sample(Fields::CALLCHAIN).attr(|it| it.set_defer_callchain(1));
    if kernel_symbol("unwind_deferred_request").is_err() {
        skip("needs CONFIG_UNWIND_USER");
    }
    let unfiltered = source.clone().open()?.record(|| trigger.hit(1))?;
    assert!(has_cookie(&unfiltered[0]), "without a program: {:x?}", unfiltered[0].callchain);
    let observer = Observer::load(Fields::CALLCHAIN)?;

    let samples = source.filter(&observer).open()?.record(|| trigger.hit(1))?;

    assert_eq!(observer.take_samples()?[0].user_frames(), trigger.user_frames());
    assert!(has_cookie(&samples[0]), "{:x?}", samples[0].callchain);
    assert_eq!(samples[0].callchain.len(), unfiltered[0].callchain.len());
    Ok(())
}

#[test]
fn writing_to_another_event_leaves_the_record_whole() -> Result<()> {
    pin_to_cpu(0)?;
    let trigger = Trigger::new(Source::Breakpoint)?;
    let observer = Observer::with_actions(&[(Fields::CALLCHAIN, ACTION_OUTPUT)])?.remove(0);
    let output = Event::software(sys::PERF_COUNT_SW_BPF_OUTPUT).cpu(0);
    let shallow = output.attr(|attr| attr.sample_max_stack = 2);
    let mut output = shallow.sample(Fields::CALLCHAIN | Fields::RAW).open()?;
    observer.bpf.set_slot("outputs", 0, &output)?;
    let mut event = trigger.event()?.sample(Fields::CALLCHAIN).filter(&observer).open()?;

    output.enable()?;
    let samples = event.record(|| trigger.hit(1))?;

    assert_eq!(output.samples()?[0].user_frames(), &trigger.user_frames()[..2], "the other event");
    assert_eq!(samples[0].user_frames(), trigger.user_frames());
    assert_eq!(observer.take_samples()?, *samples);
    Ok(())
}

/// One allocation could not hold a CPU's buffers and their copies.
#[test]
fn the_deepest_callchains_can_still_be_sampled() -> Result<()> {
    let _limit = Sysctl::set("kernel/perf_event_max_stack", u16::MAX.into())?;
    let trigger = Trigger::new(Source::Breakpoint)?;
    let mut event = trigger.event()?.sample(Fields::CALLCHAIN).open()?;

    let samples = event.record(|| trigger.hit(1))?;

    assert_eq!(samples[0].user_frames(), trigger.user_frames());
    Ok(())
}

/// The first event with callchains allocates the buffers, and with them those for the stash.
#[test]
fn a_shortage_of_memory_leaves_no_buffer_half_made() -> Result<()> {
    // The limit cannot be set while the buffers are held: by an earlier program with a stack
    // helper, or by a failed call that has kept its reference.
    let no_buffers = || {
        eventually("the buffers to be let go of", || {
            Ok(Sysctl::set("kernel/perf_event_max_stack", sys::PERF_MAX_STACK_DEPTH.into()).is_ok())
        })
    };
    let trigger = Trigger::new(Source::Breakpoint)?;
    let source = trigger.event()?.sample(Fields::CALLCHAIN);
    let failures = |fields| {
        with_each_fault(
            no_buffers,
            |()| Event::page_faults().sample(fields).counting().open().map(drop),
            |(), _| {
                let recorded = source.clone().open()?.record(|| trigger.hit(1))?;
                assert_eq!(recorded[0].user_frames(), trigger.user_frames());
                Ok(())
            },
        )
    };

    let (without, with) = (failures(Fields::IP)?, failures(Fields::CALLCHAIN)?);

    // By the table and two buffers for each CPU, give or take a refill of the allocator's.
    assert!(with > without, "{with} calls failed, and {without} without a callchain");
    let observer = Observer::load(Fields::CALLCHAIN)?;
    let recorded = source.filter(&observer).open()?.record(|| trigger.hit(1))?;
    assert_eq!(observer.take_samples()?, recorded.each(|it| only(Fields::CALLCHAIN, it)));
    Ok(())
}
