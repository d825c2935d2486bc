//! Each bad call has its error number, and changes nothing.

use anyhow::{Result, ensure};
use perfsieve_harness::probe::kernel_symbol;
use perfsieve_harness::uapi::{
    PERF_ATTACH_CGROUP_MAX, PERF_EVENT_IOC_ATTACH_CGROUP, PERF_EVENT_IOC_READ_CGROUP,
};
use perfsieve_harness::{
    Cgroup, Child, Errno, Event, FreshPages, PAGE_SIZE, Target, errno, pin_to_cpu, skip,
};
use rustix::mm::{MprotectFlags, mprotect};

use super::{ROOT, calls, mark, marks, on_cpu, share, total};

#[test]
fn a_bad_list_attaches_nothing() -> Result<()> {
    pin_to_cpu(0)?;
    let cgroup = Cgroup::create("kept")?;
    cgroup.enter()?;
    let event = share(marks(0)?, &[&cgroup])?;
    let unshared = marks(0)?.open()?;
    mark(3);

    let a_file_of_the_cgroup = cgroup.id() + 1;
    for (case, ids, expected) in [
        ("unknown id", vec![ROOT, cgroup.id(), u64::MAX], Errno::NOENT),
        ("id 0", vec![ROOT, 0], Errno::NOENT),
        ("id of a file", vec![ROOT, a_file_of_the_cgroup], Errno::NOENT),
        ("too many", vec![ROOT; PERF_ATTACH_CGROUP_MAX as usize + 1], Errno::TOOBIG),
        ("none", vec![], Errno::INVAL),
    ] {
        for event in [&event, &unshared] {
            assert_eq!(errno(event.attach_cgroups(&ids)), Some(expected), "{case}");
            assert_eq!(errno(event.read_cgroup(ROOT)), Some(Errno::NOENT), "{case}");
        }
    }
    mark(4);
    assert_eq!(total(&event, &cgroup)?, 7);
    assert_eq!(errno(event.read_cgroup(u64::MAX)), Some(Errno::NOENT));
    Ok(())
}

#[test]
fn a_bad_pointer_or_size_is_refused() -> Result<()> {
    let event = on_cpu(Event::page_faults(), 0).open()?;
    let pages = FreshPages::map(2)?;
    let forbidden = pages.address(1);
    // SAFETY: nothing refers to the page.
    unsafe { mprotect(forbidden as _, PAGE_SIZE, MprotectFlags::empty()) }?;
    // The array's first two words are the last that can be reached.
    let call = |request, words: [u64; 2]| {
        let array = forbidden - size_of_val(&words) as u64;
        // SAFETY: the words are in the first page, to which nothing else refers.
        errno(unsafe {
            (array as *mut [u64; 2]).write(words);
            event.raw_ioctl(request, array)
        })
    };

    for request in [PERF_EVENT_IOC_ATTACH_CGROUP, PERF_EVENT_IOC_READ_CGROUP] {
        // SAFETY: the kernel cannot write there.
        assert_eq!(errno(unsafe { event.raw_ioctl(request, forbidden) }), Some(Errno::FAULT));
    }
    assert_eq!(call(PERF_EVENT_IOC_ATTACH_CGROUP, [2, ROOT]), Some(Errno::FAULT));
    assert_eq!(call(PERF_EVENT_IOC_ATTACH_CGROUP, [1 << 61, ROOT]), Some(Errno::TOOBIG));
    assert_eq!(errno(event.read_cgroup(ROOT)), Some(Errno::NOENT), "half a list was attached");

    event.attach_cgroups(&[ROOT])?;
    assert_eq!(call(PERF_EVENT_IOC_READ_CGROUP, [24, ROOT]), Some(Errno::FAULT));
    for size in [0, 16, 23] {
        assert_eq!(call(PERF_EVENT_IOC_READ_CGROUP, [size, ROOT]), Some(Errno::NOSPC), "{size}");
    }
    assert_eq!(event.read_cgroup(ROOT)?, [0]);
    Ok(())
}

#[test]
fn only_a_per_cpu_counting_event_can_be_shared() -> Result<()> {
    let cgroup = Cgroup::create("ordinary")?;
    let faults = on_cpu(Event::page_faults(), 0);
    for (kind, event) in [
        ("per-task", Event::page_faults().counting().open()?),
        ("per-task on one CPU", faults.clone().target(Target::ThisThread).open()?),
        ("sampling", faults.clone().period(1).open()?),
        ("cgroup", faults.target(Target::Cgroup(&cgroup)).open()?),
    ] {
        assert_eq!(errno(event.attach_cgroups(&[ROOT])), Some(Errno::OPNOTSUPP), "{kind}");
        assert_eq!(errno(event.read_cgroup(ROOT)), Some(Errno::OPNOTSUPP), "{kind}");
        assert_eq!(errno(event.read_cgroups(&[ROOT], &mut [0])), Some(Errno::OPNOTSUPP), "{kind}");
        assert_eq!(errno(event.detach_cgroups(&[ROOT])), Some(Errno::OPNOTSUPP), "{kind}");
    }
    Ok(())
}

#[test]
fn attaching_takes_the_privilege_of_a_cgroup_event() -> Result<()> {
    const NOBODY: u32 = 65534;
    let cgroup = Cgroup::create("private")?;
    let faults = on_cpu(Event::page_faults(), 0);
    let event = share(faults.clone(), &[&cgroup])?;

    Child::run(|| {
        // SAFETY: setuid has no preconditions.
        ensure!(unsafe { libc::setuid(NOBODY) } == 0, "cannot drop privilege");
        assert_eq!(errno(faults.target(Target::Cgroup(&cgroup)).open()), Some(Errno::ACCESS));
        assert_eq!(errno(event.attach_cgroups(&[ROOT])), Some(Errno::ACCESS));
        assert_eq!(total(&event, &cgroup)?, 0, "reading takes only the descriptor");
        Ok(())
    })?;

    assert_eq!(errno(event.read_cgroup(ROOT)), Some(Errno::NOENT));
    Ok(())
}

#[test]
fn a_security_module_is_asked_whether_to_read_and_not_whether_to_write() -> Result<()> {
    const HOOKS: [&str; 2] = ["security_perf_event_read", "security_perf_event_write"];
    pin_to_cpu(0)?;
    let event = marks(0)?.open()?;
    event.attach_cgroups(&[ROOT])?;
    if kernel_symbol(HOOKS[0]).is_err() {
        skip("needs CONFIG_SECURITY, which the debug profile has");
    }
    let asked = |call: &dyn Fn() -> Result<()>| -> Result<Vec<u64>> {
        // Reading the probe's own count passes the first hook.
        HOOKS.iter().map(|hook| Ok(calls(hook, 0, call)? - calls(hook, 0, || Ok(()))?)).collect()
    };

    assert_eq!(asked(&|| event.read_cgroup(ROOT).map(drop))?, [1, 0]);
    assert_eq!(asked(&|| event.read_cgroups(&[ROOT], &mut [0]).map(drop))?, [1, 0]);
    assert_eq!(asked(&|| event.gate().map(drop))?, [1, 0]);
    assert_eq!(asked(&|| event.attach_cgroups(&[ROOT]))?, [0, 1]);
    Ok(())
}
