//! How perf opens an event that has a filter. `-vv` shows each call.

use std::io::{self, BufRead, BufReader, Read};
use std::process::Command;

use anyhow::{Result, ensure};
use perfsieve_harness::{Child, PAGE_SIZE};
use rustix::pipe::fcntl_setpipe_size;

use super::perf_record;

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

#[test]
fn a_process_may_exit_while_the_events_are_being_opened() -> Result<()> {
    let (leaving, staying) = (Child::paused(|| Ok(()))?, Child::paused(|| Ok(()))?);
    let folder = tempfile::tempdir()?;
    // perf has more to say of these events than the pipe holds, so it waits for the reader.
    let (reader, writer) = io::pipe()?;
    fcntl_setpipe_size(&reader, PAGE_SIZE)?;
    let mut perf = Command::new("perf")
        .args("record -vv -B -N --no-bpf-event --synth=no -o perf.data".split(' '))
        // Upstream's perf refuses the brackets at once. It would take minutes to load 12 filters.
        .args(["-e", "page-faults", "--filter", "(ip > 0)"].repeat(12))
        .args(["-p", &format!("{},{}", leaving.pid(), staying.pid()), "busybox", "true"])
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
    Ok(())
}
