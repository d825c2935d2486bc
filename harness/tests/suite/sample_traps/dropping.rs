//! What a dropped sample does and does not cause. These programs never cast.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Result, ensure};
use libbpf_rs::{MapCore, MapFlags, MapHandle, MapType, libbpf_sys};
use perfsieve_harness::probe::Probe;
use perfsieve_harness::workload::spin;
use perfsieve_harness::{Event, Fields, Record, pid};

use crate::support::{Observer, Source, Trigger, eventually};

#[test]
fn only_a_kept_sample_raises_sigio() -> Result<()> {
    let trigger = Trigger::new(Source::Breakpoint)?;
    let event = trigger.event()?.open()?;
    let file = event.as_fd().as_raw_fd();
    // SAFETY: both commands take a number.
    let failed = unsafe {
        libc::fcntl(file, libc::F_SETOWN, pid()) | libc::fcntl(file, libc::F_SETFL, libc::O_ASYNC)
    };
    ensure!(failed == 0, io::Error::last_os_error());

    assert_only_kept_samples_raise(libc::SIGIO, &trigger, &event)
}

#[test]
fn only_a_kept_sample_raises_sigtrap() -> Result<()> {
    let trigger = Trigger::new(Source::Breakpoint)?;
    let trapping = trigger.event()?.attr(|attr| {
        attr.set_sigtrap(1);
        attr.set_remove_on_exec(1);
    });

    assert_only_kept_samples_raise(libc::SIGTRAP, &trigger, &trapping.open()?)
}

fn assert_only_kept_samples_raise(signal: i32, trigger: &Trigger, event: &Event) -> Result<()> {
    static RAISED: AtomicU64 = AtomicU64::new(0);
    extern "C" fn count(_: i32) {
        RAISED.fetch_add(1, Ordering::SeqCst);
    }
    // SAFETY: the handler only changes an atomic.
    unsafe { libc::signal(signal, count as *const () as libc::sighandler_t) };
    let observer = Observer::load(Fields::empty())?;
    event.attach(&observer)?;

    observer.drop_all()?;
    event.while_enabled(|| trigger.hit(10))?;
    // Another thread may be the one to handle a signal.
    std::thread::sleep(Duration::from_millis(20));
    assert_eq!(observer.hits()?, 10);
    assert_eq!(RAISED.load(Ordering::SeqCst), 0, "signals for dropped samples");

    observer.keep_every(1)?;
    event.while_enabled(|| trigger.hit(1))?;
    eventually("the kept sample's signal", || Ok(RAISED.load(Ordering::SeqCst) > 0))
}

#[test]
fn dropped_samples_count_but_leave_the_refresh_limit() -> Result<()> {
    let trigger = Trigger::new(Source::Breakpoint)?;
    let observer = Observer::load(Fields::empty())?;
    observer.keep_every(5)?;
    let mut event = trigger.event()?.sample(Fields::READ).filter(&observer).open()?;

    event.refresh(3)?;
    trigger.hit(30);

    assert_eq!(event.samples()?.each(|sample| sample.read[0]), [1, 6, 11], "counts when kept");
    assert_eq!(event.lost()?, 0, "a dropped sample is not a lost one");
    Ok(())
}

#[test]
fn dropped_samples_are_still_throttled() -> Result<()> {
    let observer = Observer::load(Fields::empty())?;
    observer.drop_all()?;
    let mut event = Event::cpu_clock(Duration::from_micros(200)).filter(&observer).open()?;
    let _limit = SampleRateLimit::set(100)?;

    eventually("a THROTTLE record", || {
        event.while_enabled(|| spin(Duration::from_millis(10)))?;
        let records = event.records()?;
        assert!(!records.iter().any(|record| matches!(record, Record::Sample(_))));
        Ok(records.contains(&Record::Throttle))
    })
}

/// Lowers the guest's limit on samples a second until it is dropped.
struct SampleRateLimit {
    previous: String,
}

impl SampleRateLimit {
    const PATH: &str = "/proc/sys/kernel/perf_event_max_sample_rate";

    fn set(limit: u32) -> Result<Self> {
        let previous = fs::read_to_string(Self::PATH)?;
        fs::write(Self::PATH, limit.to_string())?;
        Ok(Self { previous })
    }
}

impl Drop for SampleRateLimit {
    fn drop(&mut self) {
        fs::write(Self::PATH, &self.previous).expect("the old limit is valid");
    }
}

/// No program may run inside a map update, where the kernel sets `bpf_prog_active`.
#[test]
fn a_sample_that_the_program_cannot_judge_counts_as_lost() -> Result<()> {
    let observer = Observer::load(Fields::empty())?;
    let sz = size_of::<libbpf_sys::bpf_map_create_opts>() as u64;
    let options = libbpf_sys::bpf_map_create_opts { sz, ..Default::default() };
    let map = MapHandle::create(MapType::Array, Some("updated"), 4, 4, 1, &options)?;
    let inside_update = Probe::kernel_function("array_map_update_elem");
    let mut event = Event::probe(&inside_update)?.filter(&observer).open()?;

    event
        .while_enabled(|| (0..7).try_for_each(|_| map.update(&[0; 4], &[1; 4], MapFlags::ANY)))??;

    assert!(!event.records()?.iter().any(|record| matches!(record, Record::Sample(_))));
    assert_eq!((event.count()?, observer.hits()?, event.lost()?), (7, 0, 7));
    Ok(())
}
