//! Reading and detaching a list of cgroups in one call.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use perfsieve_harness::uapi::{
    PERF_ATTACH_CGROUP_MAX, PERF_EVENT_IOC_DETACH_CGROUPS, PERF_EVENT_IOC_READ_CGROUPS,
    perf_event_cgroups,
};
use perfsieve_harness::{Cgroup, Child, Errno, ReadFormat, errno, needs, pin_to_cpu};

use super::{ROOT, calls, mark, marks, share, total};
use crate::support::eventually;

const MOST: usize = PERF_ATTACH_CGROUP_MAX as usize;

#[test]
fn one_call_gives_what_single_reads_give_with_one_interrupt() -> Result<()> {
    pin_to_cpu(0)?;
    let cgroups = [Cgroup::create("a")?, Cgroup::create("b")?, Cgroup::create("c")?];
    let leader = share(marks(0)?.read_format(ReadFormat::all()), &cgroups.each_ref())?;
    let _sibling = marks(0)?.group(&leader).open()?;
    for (times, cgroup) in (1..).zip(&cgroups) {
        cgroup.enter()?;
        mark(times);
    }
    leader.disable()?;
    pin_to_cpu(1)?;
    let ids = [2, 0, 1, 0].map(|index| cgroups[index].id());
    let singly = ids.iter().map(|&id| leader.read_cgroup(id)).collect::<Result<Vec<_>>>()?;
    let mut values = vec![0; singly.concat().len()];

    let interrupts = calls("__shared_call", 0, || {
        assert_eq!(leader.read_cgroups(&ids, &mut values)?, singly[0].len());
        Ok(())
    })?;

    assert_eq!(values, singly.concat());
    assert_eq!(Vec::from_iter(singly.iter().map(|result| result[3])), [3, 1, 2, 1], "counts");
    assert_eq!(interrupts, 1);
    Ok(())
}

needs!(all_results_are_of_one_instant_while_the_total_grows: ParallelCpus);

#[test]
fn all_results_are_of_one_instant_while_the_total_grows() -> Result<()> {
    pin_to_cpu(0)?;
    let cgroup = Cgroup::create("busy")?;
    let event = share(marks(0)?, &[&cgroup])?;
    let mut worker = Child::paused(|| {
        loop {
            mark(1);
            thread::sleep(Duration::from_micros(50));
        }
    })?;
    cgroup.add(worker.pid())?;
    worker.start()?;
    let (ids, mut values) = (vec![cgroup.id(); MOST], vec![0; MOST]);

    let mut overtaken = 0;
    eventually("the total to grow during ten reads", || {
        event.read_cgroups(&ids, &mut values)?;
        assert!(values.iter().all(|&value| value == values[0]), "the results differ");
        overtaken += u32::from(total(&event, &cgroup)? > values[0] + 1);
        Ok(overtaken == 10)
    })
}

#[test]
fn a_detached_cgroup_is_gone_from_the_whole_group_and_starts_again_at_zero() -> Result<()> {
    pin_to_cpu(0)?;
    let outer = Cgroup::create("outer")?;
    let inner = outer.child("inner")?;
    let leader = share(marks(0)?, &[&outer, &inner])?;
    let sibling = marks(0)?.group(&leader).open()?;
    inner.enter()?;
    mark(1);

    leader.detach_cgroups(&[inner.id(), inner.id()])?;
    mark(2);
    for event in [&leader, &sibling] {
        assert_eq!(errno(total(event, &inner)), Some(Errno::NOENT));
        assert_eq!(total(event, &outer)?, 3);
    }

    leader.attach_cgroups(&[inner.id()])?;
    mark(4);
    assert_eq!((total(&sibling, &inner)?, total(&sibling, &outer)?), (4, 7));
    Ok(())
}

#[test]
fn an_event_that_loses_its_last_cgroup_is_an_ordinary_one() -> Result<()> {
    pin_to_cpu(0)?;
    let (removed, kept) = (Cgroup::create("removed")?, Cgroup::create("kept")?);
    let event = share(marks(0)?, &[&removed, &kept])?;
    let ids = [removed.id(), kept.id()];
    removed.remove()?;

    event.detach_cgroups(&ids)?;

    assert_eq!(calls("perf_event_snapshot", 0, || kept.enter())?, 0, "reads at a switch");
    mark(1);
    drop(marks(0)?.period(1).group(&event).open()?);
    event.attach_cgroups(&[kept.id()])?;
    mark(2);
    assert_eq!((total(&event, &kept)?, event.count()?), (2, 3));
    Ok(())
}

#[test]
fn a_bad_list_names_its_fault_and_detaches_nothing() -> Result<()> {
    let event = marks(0)?.open()?;
    event.attach_cgroups(&[ROOT])?;
    let mut values = vec![0; MOST + 1];

    for (ids, expected, message) in [
        (vec![ROOT, 77, 78], Errno::NOENT, "cgroup 77 is not attached"),
        (vec![ROOT; MOST + 1], Errno::TOOBIG, ""),
        (vec![], Errno::INVAL, ""),
    ] {
        for outcome in [event.read_cgroups(&ids, &mut values).map(drop), event.detach_cgroups(&ids)]
        {
            assert!(format!("{outcome:?}").contains(message), "{outcome:?}");
            assert_eq!(errno(outcome), Some(expected));
        }
    }
    assert_eq!(errno(event.read_cgroups(&[ROOT; 2], &mut [0])), Some(Errno::NOSPC));
    assert_eq!(event.read_cgroup(ROOT)?, [0]);
    Ok(())
}

#[test]
fn a_list_may_be_longer_than_the_kernel_knows_if_the_rest_is_zero() -> Result<()> {
    #[repr(C)]
    struct Longer(perf_event_cgroups, u64);
    let event = marks(0)?.open()?;
    event.attach_cgroups(&[ROOT])?;
    let ids = [ROOT];
    let list = perf_event_cgroups {
        size: size_of::<Longer>() as u32,
        nr: 1,
        ids: ids.as_ptr().expose_provenance() as u64,
        ..Default::default()
    };
    let call = |request, list, rest| {
        let mut longer = Longer(list, rest);
        // SAFETY: the kernel can write to `longer`, and to no address that a case gives it.
        errno(unsafe { event.raw_ioctl(request, (&raw mut longer).expose_provenance() as u64) })
    };
    let (read, detach) = (PERF_EVENT_IOC_READ_CGROUPS, PERF_EVENT_IOC_DETACH_CGROUPS);
    let bad_values = perf_event_cgroups { values: 8, values_size: 8, ..list };

    assert_eq!(call(read, bad_values, 0), Some(Errno::FAULT));
    assert_eq!(call(detach, bad_values, 0), Some(Errno::INVAL));
    assert_eq!(call(detach, perf_event_cgroups { ids: 8, ..list }, 0), Some(Errno::FAULT));
    assert_eq!(call(detach, perf_event_cgroups { size: 24, ..list }, 0), Some(Errno::INVAL));
    assert_eq!(call(detach, perf_event_cgroups { size: 1 << 20, ..list }, 0), Some(Errno::TOOBIG));
    // SAFETY: nothing is mapped at that address.
    assert_eq!(errno(unsafe { event.raw_ioctl(detach, 8) }), Some(Errno::FAULT));
    assert_eq!(call(detach, list, 1), Some(Errno::TOOBIG));
    assert_eq!(call(detach, list, 0), None);
    assert_eq!(errno(event.read_cgroup(ROOT)), Some(Errno::NOENT));
    Ok(())
}
