//! Windows that nest, overlap, sleep and migrate.

use anyhow::Result;
use perfsieve_harness::uapi::{PERF_GATE_ALL_SLOTS, PERF_GATE_CURRENT_CPU};
use perfsieve_harness::workload::{MARKED_SYSCALL_TRACEPOINT, marked_syscall};
use perfsieve_harness::{Child, Event, FreshPages, pin_to_cpu};

use super::{Remote, is_open, page_faults, page_faults_on_cpu, touch};

#[test]
fn windows_nest_and_overlap_in_both_directions() -> Result<()> {
    const ENTER: i32 = 1;
    const EXIT: i32 = -1;
    let mut only_inside = page_faults().open()?;
    let mut only_outside = page_faults().open()?;
    only_inside.set_gate(1)?;
    let remote = Remote::holding(&[&only_inside, &only_outside])?;

    let mut depth = 0;
    for step in [ENTER, ENTER, EXIT, ENTER, ENTER, EXIT, EXIT, EXIT, ENTER, EXIT] {
        remote.add(0, -step)?;
        remote.add(1, step)?;
        depth += step;
        assert_eq!(is_open(&mut only_inside)?, depth > 0, "depth {depth}");
        assert_eq!(is_open(&mut only_outside)?, depth == 0, "depth {depth}");
    }
    Ok(())
}

#[test]
fn the_counter_is_not_clamped_and_does_not_wrap_at_32_bits() -> Result<()> {
    let mut event = page_faults().open()?;
    let remote = Remote::holding(&[&event])?;

    let mut gate = 0;
    for delta in [-5, 5, 1, i32::MAX, i32::MAX, i32::MIN, i32::MIN, i32::MIN, -1, i32::MAX, 4] {
        remote.add(0, delta)?;
        gate += i64::from(delta);
        assert_eq!(is_open(&mut event)?, gate <= 0, "gate {gate}");
    }
    Ok(())
}

#[test]
fn a_task_that_sleeps_leaves_its_window_open_for_the_cpu() -> Result<()> {
    pin_to_cpu(0)?;
    let pages = FreshPages::map(10)?;
    let mut per_cpu = page_faults_on_cpu(0)?;
    let mut per_task = page_faults().open()?;
    let remote = Remote::holding(&[&per_cpu, &per_task])?;
    let sleep_while_another_touches = |range| Child::run(|| touch(&pages, range));
    remote.add(PERF_GATE_ALL_SLOTS, 1)?;
    per_cpu.enable()?;
    per_task.enable()?;

    remote.add(PERF_GATE_ALL_SLOTS, -1)?;
    sleep_while_another_touches(0..4)?;
    pages.touch(4..6);
    remote.add(PERF_GATE_ALL_SLOTS, 1)?;
    sleep_while_another_touches(6..10)?;

    assert_eq!(per_cpu.samples()?.within(pages.span_all()).addresses(), pages.addresses(0..6));
    assert_eq!(per_task.samples()?.within(pages.span_all()).addresses(), pages.addresses(4..6));
    Ok(())
}

#[test]
fn migrating_unbalances_the_current_cpu_but_not_all_slots() -> Result<()> {
    pin_to_cpu(1)?;
    let mut events = [page_faults_on_cpu(0)?, page_faults_on_cpu(1)?];
    let remote = Remote::holding(&[&events[0], &events[1]])?;
    let enter_on_0_and_exit_on_1 = |index| {
        pin_to_cpu(0)?;
        remote.add(index, 1)?;
        pin_to_cpu(1)?;
        remote.add(index, -1)
    };

    enter_on_0_and_exit_on_1(PERF_GATE_CURRENT_CPU)?;
    assert_eq!(open_cpus(&mut events)?, [false, true], "gates at 1 and -1");
    remote.add(PERF_GATE_ALL_SLOTS, 1)?;
    assert_eq!(open_cpus(&mut events)?, [false, true], "gates at 2 and 0");

    events.iter().try_for_each(|event| event.set_gate(0))?;
    enter_on_0_and_exit_on_1(PERF_GATE_ALL_SLOTS)?;
    assert_eq!(open_cpus(&mut events)?, [true, true], "both gates at 0");
    remote.add(PERF_GATE_ALL_SLOTS, 1)?;
    assert_eq!(open_cpus(&mut events)?, [false, false], "both gates at 1");
    Ok(())
}

fn open_cpus(events: &mut [Event]) -> Result<Vec<bool>> {
    (0..).zip(events).map(|(cpu, event)| pin_to_cpu(cpu).and_then(|()| is_open(event))).collect()
}

#[test]
fn other_listeners_see_the_hits_of_a_gate_program_and_of_a_closed_event() -> Result<()> {
    let hits = || Event::tracepoint(MARKED_SYSCALL_TRACEPOINT)?.open();
    let (mut gated, mut other) = (hits()?, hits()?);
    let remote = Remote::holding(&[&gated])?;
    remote.add(0, 1)?;
    remote.bpf.set("delta", 0)?;

    gated.enable()?;
    let samples = other.record(|| (0..5).for_each(marked_syscall))?;

    assert_eq!(samples.len(), 5);
    assert_eq!((gated.samples()?.len(), gated.count()?), (0, 5));
    Ok(())
}
