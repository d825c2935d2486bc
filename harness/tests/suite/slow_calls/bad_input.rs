//! What is refused before the workload starts.

use std::process::Command;

use anyhow::Result;
use rstest::rstest;

use super::*;
use crate::support::{assert_refused, for_each_case};

#[rstest]
#[case::options(&[
    ("--inside vfs_read --slower-than 5", "expected a time with a unit"),
    ("--inside vfs_read --slower-than=-5ms", "invalid --slower-than '-5ms'"),
    ("--slower-than 5ms", "--slower-than needs a window"),
    ("--outside vfs_read --slower-than 5ms", "--slower-than needs a window"),
    ("--when arg0==1", "--when needs a window"),
    ("--when arg0==1 --inside vfs_read --inside vfs_write", "must follow its own"),
    ("--from vfs_read", "--from 'vfs_read' needs a --to"),
    ("--to vfs_read", "--to 'vfs_read' needs a --from"),
])]
#[case::places(&[
    ("--from usdt:./calls:calls:nö --to vfs_read", "unknown USDT probe 'calls:nö' in './calls'"),
    ("--from vfs_read --to usdt:calls:done", "--to at column 6: expected usdt:PATH:PROVIDER:NAME"),
    ("--from usdt:./none:a:b --to vfs_read", "cannot read './none'"),
    ("--from tracepoint:sched:none --to vfs_read", "unknown tracepoint 'sched:none'"),
    ("--inside usdt:./calls:calls:start", "give it to --from or --to"),
])]
#[case::conditions(&[
    ("--inside syscall:read --when arg3==1", "column 1: 'syscall:read' has no arg3"),
    ("--inside vfs_read --when arg0==1||arg4==1", "column 10: 'vfs_read' has no arg4"),
    ("--inside do_exit --when retval==1", "'do_exit' has no return value"),
    ("--inside syscall:read --when arg0>8G", "the arg0 has 32 bits"),
    ("--inside syscall:read --when pid==1", "expected retval, or arg0 to arg11"),
    ("--inside vfs_statfs --when arg0==1", "a copy of it with other arguments"),
    ("--from usdt:./calls:calls:start --to vfs_read --when arg1==1", "has no arg1"),
    ("--from vfs_read --to vfs_write --when retval==1", "has no retval"),
    ("--outside vfs_read --when retval==1", "can go only by arguments"),
])]
#[case::modes(&[
    ("--inside vfs_read --slower-than 1ms --overwrite", "cannot be used with --overwrite"),
    ("--inside vfs_read --slower-than 1ms --switch-output", "used with --switch-output"),
    ("--inside vfs_read --when retval==1 --threads", "cannot be used with --threads"),
    ("--inside vfs_read --off-cpu -k realtime", "a --clockid other than monotonic"),
    ("--filter pid==1,addr==0 --inside vfs_read --off-cpu", "about both tasks and samples"),
])]
fn wrong_options_are_named(#[case] cases: &[(&str, &str)]) -> Result<()> {
    for_each_case(cases, |(options, message)| {
        assert_refused(&page_faults(options)?, message, "perf.data")
    })
}

#[test]
fn a_pipe_cannot_take_the_list_of_calls() -> Result<()> {
    let options = "record -e page-faults --inside vfs_read --slower-than 1ms -o - busybox true";

    let output = Command::new("perf").args(options.split(' ')).output()?;

    let messages = String::from_utf8(output.stderr)?;
    assert!(!output.status.success() && messages.contains("cannot write to a pipe"), "{messages}");
    Ok(())
}

#[test]
fn a_recording_without_a_list_says_so() -> Result<()> {
    let perf = page_faults(REQUEST)?;
    perf.run(A_FEW)?;

    let error = listed_calls(&perf).expect_err("it has no list");

    assert!(format!("{error:#}").contains("this recording lists no calls"), "{error:#}");
    Ok(())
}
