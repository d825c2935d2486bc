//! Counting instructions by the guest's clock.

use anyhow::Result;
use perfsieve_harness::workload::now;

const ROUNDS: usize = 9;

/// The instructions that the whole guest runs during `work`.
pub fn instructions(work: impl FnOnce()) -> u64 {
    let start = now();
    work();
    now() - start
}

/// The median of several rounds, which leaves out warming up and stray timer interrupts.
pub fn median(mut round: impl FnMut() -> Result<u64>) -> Result<u64> {
    let mut results = (0..ROUNDS).map(|_| round()).collect::<Result<Vec<_>>>()?;
    results.sort_unstable();
    Ok(results[ROUNDS / 2])
}
