//! Sampling only inside `write()`, or never inside it.

use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::time::Duration;

use anyhow::Result;
use libbpf_rs::Link;
use perfsieve_harness::workload::spin;
use perfsieve_harness::{
    Bpf, Event, Fields, FreshPages, Target, objects, online_cpus, pid, pin_to_cpu,
};
use rstest::rstest;

use super::page_faults;

#[derive(Clone, Copy)]
enum Keep {
    Inside,
    Outside,
}

#[rstest]
#[case::inside(Keep::Inside, &[1, 4, 7])]
#[case::outside(Keep::Outside, &[0, 2, 3, 5, 6, 8])]
fn samples_exactly_the_faults(#[case] keep: Keep, #[case] expected: &[usize]) -> Result<()> {
    pin_to_cpu(0)?;
    let pages = FreshPages::map(9)?;
    let (_reader, pipe) = io::pipe()?;
    let mut event = page_faults().open()?;
    let _gate = gate_to_write(std::slice::from_ref(&event), keep, Some(pid()))?;

    let samples = event.record(|| {
        for page in [1, 4, 7] {
            pages.touch(page - 1..page);
            // SAFETY: the byte is mapped. It is the kernel that first reads it, and faults.
            let written = unsafe { libc::write(pipe.as_raw_fd(), pages.address(page) as _, 1) };
            assert_eq!(written, 1);
            pages.touch(page + 1..page + 2);
        }
    })?;

    let expected = pages.addresses(expected.iter().copied());
    assert_eq!(samples.within(pages.span_all()).addresses(), expected);
    Ok(())
}

/// The example of docs/sample-gate.md.
#[test]
fn a_system_wide_profile_shrinks_to_write() -> Result<()> {
    let (mut plain, mut gated) = (profile_each_cpu()?, profile_each_cpu()?);
    let _gate = gate_to_write(&gated, Keep::Inside, None)?;
    let (mut file, data) = (tempfile::tempfile()?, vec![1; 64 << 10]);
    let (mut all, mut in_write) = (Profile::default(), Profile::default());

    plain.iter().chain(&gated).try_for_each(Event::enable)?;
    while in_write.samples < 20 {
        spin(Duration::from_millis(2));
        file.rewind()?;
        file.write_all(&data)?;
        all.collect(&mut plain)?;
        in_write.collect(&mut gated)?;
    }

    println!("without a gate: {all:?}\ngated to write(): {in_write:?}");
    assert!(all.in_own_user_code > 0);
    assert_eq!(in_write.in_own_user_code, 0);
    assert!(in_write.samples < all.samples);
    Ok(())
}

/// Slot N of the gate's array gets `events[N]`.
fn gate_to_write(events: &[Event], keep: Keep, writer: Option<u32>) -> Result<(Bpf, [Link; 2])> {
    let (start, enter_delta) = match keep {
        Keep::Inside => (1, -1),
        Keep::Outside => (0, 1),
    };
    let bpf = Bpf::load(objects::GATE_WRITE, &["enter_write", "leave_write"])?;
    bpf.set("enter_delta", enter_delta)?;
    bpf.set("writer", writer.unwrap_or(0))?;
    for (slot, event) in (0..).zip(events) {
        event.set_gate(start)?;
        bpf.set_slot("events", slot, event)?;
    }
    // The exit goes first, so that no enter is left without one.
    let links = [bpf.attach("leave_write")?, bpf.attach("enter_write")?];
    Ok((bpf, links))
}

fn profile_each_cpu() -> Result<Vec<Event>> {
    let clock = Event::cpu_clock(Duration::from_millis(1)).sample(Fields::IP | Fields::TID);
    (0..online_cpus()).map(|cpu| clock.clone().target(Target::AllTasks).cpu(cpu).open()).collect()
}

#[derive(Debug, Default)]
struct Profile {
    samples: usize,
    in_own_user_code: usize,
}

impl Profile {
    fn collect(&mut self, events: &mut [Event]) -> Result<()> {
        const KERNEL_START: u64 = 1 << 63;
        for event in events {
            for sample in event.samples()?.iter() {
                self.samples += 1;
                self.in_own_user_code +=
                    usize::from(sample.pid == pid() && sample.ip < KERNEL_START);
            }
        }
        Ok(())
    }
}
