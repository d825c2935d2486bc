//! How perf opens an event that has a filter. `-vv` shows each call.

use std::io::{self, BufRead, BufReader, Read};
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use perfsieve_harness::{Child, FreshPages, PAGE_SIZE, needs};
use rustix::pipe::fcntl_setpipe_size;

use super::perf_record;
use super::totals::totals;

/// Large PEBS hides samples from a filter, or delays them; the kernel uses it only without `wakeup_events`.
#[test]
fn a_precise_event_with_a_filter_rules_out_large_pebs() -> Result<()> {
    let perf = perf_record("-vv")?
        .event("page-faults:p", &["ip > 0"])
        .event("minor-faults:p", &[])
        .event("major-faults", &["ip > 0"]);

    perf.watch(|| Ok(()))?;

    let messages = perf.messages()?;
    let attributes = messages.split("perf_event_attr:").skip(1).take(3);
    let has_wakeups = Vec::from_iter(attributes.map(|text| text.contains("wakeup_events")));
    assert_eq!(has_wakeups, [true, false, false], "{messages}");
    Ok(())
}

needs!(a_process_may_exit_while_the_events_are_being_opened: ParallelCpus);

#[test]
fn a_process_may_exit_while_the_events_are_being_opened() -> Result<()> {
    let faulting = || loop {
        FreshPages::map(1)?.touch_all();
        sleep(Duration::from_millis(5));
    };
    let (leaving, mut staying) = (Child::paused(|| Ok(()))?, Child::paused(faulting)?);
    staying.start()?;
    let folder = tempfile::tempdir()?;
    // perf has more to say of these events than the pipe holds, so it waits for the reader.
    let (reader, writer) = io::pipe()?;
    fcntl_setpipe_size(&reader, PAGE_SIZE)?;
    let mut perf = Command::new("perf")
        .args("record -vv -B -N --no-bpf-event --synth=no -o perf.data".split(' '))
        // Upstream's perf refuses the brackets at once. It would take minutes to load 12 filters.
        .args(["-e", "page-faults", "--filter", "(ip == 0)"].repeat(12))
        .args(["-p", &format!("{},{}", leaving.pid(), staying.pid())])
        .args(["busybox", "sleep", "0.5"])
        .current_dir(&folder)
        .stderr(writer)
        .spawn()?;
    let mut reader = BufReader::with_capacity(64, reader);
    let mut messages = String::new();
    while !messages.contains(&format!("sys_perf_event_open: pid {} ", staying.pid())) {
        ensure!(reader.read_line(&mut messages)? > 0, "perf opened nothing:\n{messages}");
    }

    leaving.finish()?;

    reader.read_to_string(&mut messages)?;
    assert!(perf.wait()?.success(), "{messages}");
    assert!(messages.contains("Ignored open failure"), "{messages}");
    // The counts are still written, though the events have a slot too many.
    let line = messages.lines().find(|line| line.contains("Samples: ")).unwrap_or_default();
    assert!(matches!(totals(line)?, [0, filtered, 0] if filtered > 0), "{line}");
    Ok(())
}
