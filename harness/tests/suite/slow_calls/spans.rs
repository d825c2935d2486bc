//! `--from` and `--to`.

use std::collections::BTreeSet;

use anyhow::Result;
use rstest::rstest;

use super::*;
use crate::support::record_running;

/// The workload reaches its probes only while their semaphores are raised.
#[rstest]
#[case::usdt_probes(PROBES)]
#[case::a_function_and_a_probe("--to usdt:./calls:calls:done --from ./calls:request")]
fn the_samples_between_two_places_are_kept(#[case] span: &str) -> Result<()> {
    let perf = page_faults(span)?;

    perf.run(A_FEW)?;

    let blocks = Vec::from_iter(pages(&perf)?.iter().map(|page| page.0));
    assert_eq!(blocks, [[IN_FAST; 90].as_slice(), &[IN_SLOW; 20]].concat());
    assert_says(&perf, ": 100 calls ]")
}

/// A slow call touches its second page after its sleep.
#[rstest]
#[case::system_calls("--from syscall:clock_nanosleep --to usdt:./calls:calls:done")]
#[case::tracepoints("--from syscalls:sys_exit_clock_nanosleep --to usdt:./calls:calls:done")]
#[case::kernel_functions("--from hrtimer_nanosleep --to usdt:./calls:calls:done")]
fn a_span_can_begin_in_the_kernel(#[case] span: &str) -> Result<()> {
    let perf = page_faults(span)?;

    perf.run(A_FEW)?;

    let second_pages = (0..SLOW_CALLS).map(|call| (IN_SLOW, 2 * call + 1));
    assert_eq!(pages(&perf)?, Vec::from_iter(second_pages));
    assert_says(&perf, ": 10 calls; 90 ends had no beginning ]")
}

#[test]
fn a_span_can_end_at_a_tracepoint() -> Result<()> {
    let perf = page_faults("--from usdt:./calls:calls:start --when arg0<0")?
        .arguments(&["--to", "tracepoint:syscalls:sys_enter_clock_nanosleep"]);

    perf.run(A_FEW)?;

    assert_eq!(pages(&perf)?, Vec::from_iter((0..SLOW_CALLS).map(|call| (IN_SLOW, 2 * call))));
    Ok(())
}

/// The beginning that had no end is a second old by the next one, and yet no slow call.
#[test]
fn ends_and_beginnings_without_a_partner_are_counted_and_ignored() -> Result<()> {
    let perf = page_faults(&format!("{PROBES} --slower-than 1s"))?;

    perf.run(&["./calls", "strays"])?;

    assert_eq!(pages(&perf)?, slow_pages(2));
    assert_says(&perf, ": 1 call; 2 ends had no beginning; 1 beginning had no end ]")
}

#[test]
fn one_place_can_both_end_a_span_and_begin_the_next() -> Result<()> {
    let perf = page_faults("--from ./calls:request --to ./calls:request")?;

    perf.run(A_FEW)?;

    assert_eq!(pages(&perf)?.len(), 90 + 20 + 100);
    assert_says(&perf, ": 100 calls ]")
}

#[test]
fn a_running_process_gets_its_semaphores_raised() -> Result<()> {
    let perf = record_running(page_faults(&format!("{PROBES} --slower-than 1s"))?, "calls")?;

    assert_eq!(pages(&perf)?, slow_pages(1));
    Ok(())
}

/// Each call touches its page inside, and then its goroutine, on any thread, touches one outside.
#[test]
#[ignore = "needs Go"]
fn a_span_in_go_follows_its_goroutine() -> Result<()> {
    let perf = perf_record("-d -m 4M -e page-faults --from ./requests:main.handle --when arg0==2")?
        .arguments(&["--to", "./requests:main.serve"]);
    Workload::REQUESTS_GO.install(&perf.file("requests"))?;

    perf.run(&["./requests", "100"])?;

    let sampled = BTreeSet::from_iter(perf.recorded()?[0].samples.addresses());
    let own = Vec::from_iter(sampled.range(0x20_0000_0000..0x22_0000_0000).copied());
    assert_eq!(own, [0x20_0000_2000, 0x21_0000_2000]);
    Ok(())
}
