//! A window on a user function changes nothing in the program, and ends however the function is left.
//!
//! `workloads/escapes.c` uses `longjmp()`, signal stacks, `pthread_exit()`, three kinds of coroutine
//! and tail calls. It fails if its cleanups, its data or `dlsym()` have been disturbed.

use std::fs;

use anyhow::Result;
use perfsieve_harness::PerfRecord;
use rstest::rstest;

use self::Block::*;
use super::assert_calls;
use crate::support::{Workload, assert_refused, perf_record, sampled_pages};

#[derive(Debug, Clone, Copy)]
enum Block {
    Nowhere,
    InWindow,
    InTailCall,
}

/// The faults in the window at which arm64's kernel cannot unwind: it follows no frame down from a
/// signal stack, and reads no page of a stack that a child has not touched since its fork.
const CUT_CALLCHAINS: &[u64] =
    if cfg!(target_arch = "aarch64") { &[4, 5, 6, 8, 12, 14] } else { &[] };

#[rstest]
#[case::inside("--inside", "", &[InWindow])]
#[case::outside("--outside", "", &[Nowhere, InTailCall])]
#[case::with_its_caller_in_the_callchain("--inside", "stack has visit", &[InWindow])]
fn a_call_that_does_not_return_is_sampled_exactly(
    #[case] side: &str,
    #[case] filter: &str,
    #[case] wanted: &[Block],
) -> Result<()> {
    let option = format!("{side} ./escapes:window");
    let perf = match filter {
        "" => escapes(&option)?,
        _ => escapes(&option)?.arguments(&["-g", "--filter", filter]),
    };

    perf.run(&["./escapes"])?;

    let unsure = if filter.is_empty() { &[] } else { CUT_CALLCHAINS };
    assert_sampled_but_for(&perf, wanted, unsure)?;
    // One of the coroutines yields by `longjmp()`.
    let line =
        format!("{option}: {} calls; 1 timing ended early, at a longjmp() ]", counts(&perf)?[3]);
    assert!(perf.messages()?.contains(&line), "no {line:?} in:\n{}", perf.messages()?);
    Ok(())
}

#[test]
fn a_call_ends_with_its_tail_call() -> Result<()> {
    let calls = [
        ("--inside ./escapes:tail_direct", 1),
        ("--inside ./escapes:tail_library", 1),
        ("--inside ./escapes:tail_pointer", 2),
        ("--inside ./escapes:tail_table", 7),
        ("--inside ./escapes:tail_empty", 1),
        ("--inside ./escapes:embeds_data", 1),
        ("--inside ./escapes:exchange", 4),
        ("--inside ./escapes:yield", 3),
        ("--inside libc.so.6:dlsym", 1),
    ];
    let perf = escapes(&calls.map(|(option, _)| option).join(" "))?;

    perf.run(&["./escapes"])?;

    assert_sampled(&perf, &[InTailCall])?;
    calls.into_iter().try_for_each(|(option, count)| assert_calls(&perf, option, count))
}

/// The workload's only fault in `memset()` is its second in a tail call. On arm64 that is refused,
/// because its versions call each other.
#[cfg(target_arch = "x86_64")]
#[test]
fn an_ifunc_is_the_version_that_was_chosen() -> Result<()> {
    let perf = escapes("--inside libc.so.6:memset")?;

    perf.run(&["./escapes"])?;

    assert_eq!(sampled_pages(&perf.recorded()?[0]), [(InTailCall as u64, 1)]);
    Ok(())
}

#[test]
fn a_function_whose_end_cannot_be_found_is_refused() -> Result<()> {
    let perf = escapes("--inside ./escapes:untraceable")?;
    assert_refused(&perf, "makes a tail call to unknown code", "perf.data")
}

#[test]
fn perf_fails_if_a_call_has_ended_unseen() -> Result<()> {
    let perf = escapes("--inside ./escapes:vanishes")?;

    let outcome = perf.run(&["./escapes"]);

    assert!(outcome.is_err());
    let messages = perf.messages()?;
    assert!(messages.contains("Error: 1 calls or returns were missed"), "{messages}");
    assert!(perf.file("done").exists() && perf.recorded().is_ok());
    Ok(())
}

pub fn escapes(options: &str) -> Result<PerfRecord> {
    let perf = perf_record(&format!("-d --sample-identifier -e page-faults {options}"))?;
    Workload::ESCAPES.install(&perf.file("escapes"))?;
    Ok(perf)
}

/// The faults of each block, and then the calls of `window()`.
fn counts(perf: &PerfRecord) -> Result<Vec<u64>> {
    Ok(fs::read_to_string(perf.file("done"))?.lines().map(str::parse).collect::<Result<_, _>>()?)
}

fn assert_sampled(perf: &PerfRecord, wanted: &[Block]) -> Result<()> {
    assert_sampled_but_for(perf, wanted, &[])
}

/// `unsure` has faults in the window that may be missing.
fn assert_sampled_but_for(perf: &PerfRecord, wanted: &[Block], unsure: &[u64]) -> Result<()> {
    let is_sure = |page: &(u64, u64)| page.0 != InWindow as u64 || !unsure.contains(&page.1);
    let counts = counts(perf)?;
    let pages_of = |&block| (0..counts[block as usize]).map(move |index| (block as u64, index));

    assert!(!counts.contains(&0), "the workload left a block out: {counts:?}");
    let expected = Vec::from_iter(wanted.iter().flat_map(pages_of).filter(is_sure));
    let sampled = sampled_pages(&perf.recorded()?[0]).into_iter().filter(is_sure);
    assert_eq!(Vec::from_iter(sampled), expected);
    Ok(())
}
