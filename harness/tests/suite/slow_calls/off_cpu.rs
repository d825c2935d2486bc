//! With a window, `--off-cpu` gives a sample for each wait, whose period is how long that took.

use anyhow::Result;
use perfsieve_harness::Sample;
use rstest::rstest;

use super::*;

const SECOND: u64 = 1_000_000_000;

fn waits(perf: &PerfRecord) -> Result<Vec<Sample>> {
    Ok(perf.recorded()?[1].samples.iter().cloned().collect())
}

/// The timer is set a moment before the task is switched out.
fn is_the_sleep(wait: &Sample) -> bool {
    wait.period > SECOND / 2
}

#[rstest]
#[case::of_slow_calls("--slower-than 1s")]
#[case::of_all_calls("")]
fn a_sleep_is_sampled_with_its_length_and_its_stack(#[case] options: &str) -> Result<()> {
    let perf = page_faults(&format!("{REQUEST} --off-cpu {options}"))?;

    perf.run(&["./calls", "many", "100", "0", "0", "1000"])?;

    let (waits, timed) = (waits(&perf)?, timed_calls(&perf)?);
    for call in timed.iter().filter(|call| call.is_meant_to_be_slow) {
        let is_own = |wait: &&Sample| {
            u64::from(wait.tid) == call.tid && (call.start..call.end).contains(&wait.time)
        };
        let own = Vec::from_iter(waits.iter().filter(is_own));
        assert!(own.iter().map(|wait| wait.period).sum::<u64>() < call.end - call.start, "{own:?}");
        let sleep = own.iter().find(|wait| is_the_sleep(wait)).context("a sleep is missing")?;
        assert!(sleep.callchain.len() > sleep.user_frames().len() + 3, "{sleep:?}");
        assert!(!sleep.user_frames().is_empty(), "{sleep:?}");
    }
    let leader = waits.iter().find(|wait| wait.tid == wait.pid);
    assert_eq!(leader, None, "the first thread waits only outside");
    Ok(())
}

/// Eight threads take turns on one CPU, and never block.
#[test]
fn the_wait_for_a_cpu_is_sampled() -> Result<()> {
    let perf = page_faults("--inside ./calls:spin --off-cpu")?;

    perf.run(&["busybox", "taskset", "1", "./calls", "many", "100", "1000000", "0", "0"])?;

    let waits = waits(&perf)?;
    assert!(!waits.is_empty() && waits.iter().all(|wait| wait.period > 1), "{waits:?}");
    Ok(())
}

#[test]
fn a_wait_that_has_not_ended_counts_until_the_end() -> Result<()> {
    let perf = page_faults("--inside syscall:ppoll --off-cpu")?;

    let script = "./calls hang & until busybox grep -qs 'State:.S' /proc/$!/status && [ -e done ]; do :; done
        busybox sleep 1";
    perf.run(&["busybox", "sh", "-c", &script])?;

    assert_eq!(waits(&perf)?.iter().filter(|wait| is_the_sleep(wait)).count(), 1);
    assert_eq!(first_row(&perf.messages()?)?.calls, 1);
    Ok(())
}

#[test]
fn a_filter_that_chooses_tasks_chooses_their_waits() -> Result<()> {
    let perf = page_faults("--filter comm==calls -a --outside ./calls:spin --off-cpu")?;

    perf.run(A_FEW)?;

    let processes = std::collections::BTreeSet::from_iter(waits(&perf)?.iter().map(|it| it.pid));
    assert_eq!(processes.len(), 1, "{processes:?}");
    Ok(())
}
