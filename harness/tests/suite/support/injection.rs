//! Makes the kernel's allocations and user copies fail, one at a time.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, ensure};
use perfsieve_harness::{Errno, errno, skip};

use super::Sysctl;

const CONTROLS: &str = "/sys/kernel/debug";

/// Runs `call` on a new `set_up()` with its first allocation or copy failing, then with its second,
/// and so on until none is left. `check` is told whether the call succeeded all the same.
///
/// Gives how many calls failed. That is now and then one more or less, because the slab allocator's
/// own bookkeeping counts as an allocation too.
pub fn with_each_fault<State, T>(
    mut set_up: impl FnMut() -> Result<State>,
    mut call: impl FnMut(&State) -> Result<T>,
    mut check: impl FnMut(State, Option<T>) -> Result<()>,
) -> Result<usize> {
    if !Path::new(CONTROLS).join("failslab").exists() {
        skip("needs fault injection: --config kernel-config/error-paths.config");
    }
    // A verbose fault dumps the stack, which the runner takes for the kernel's own complaint.
    let _settings = ["failslab/ignore-gfp-wait", "failslab/verbose", "fail_usercopy/verbose"]
        .map(|name| Sysctl::set(&format!("{CONTROLS}/{name}"), 0))
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    // The slab allocator tries for a large page now and then, and can do without. Counting those
    // tries would shift the others from call to call, so that some never fail.
    let min_order = format!("{CONTROLS}/fail_page_alloc/min-order");
    let _no_pages =
        Path::new(&min_order).exists().then(|| Sysctl::set(&min_order, u32::MAX)).transpose()?;
    let countdown = File::options().read(true).write(true).open("/proc/thread-self/fail-nth")?;
    let mut failures = 0;
    for nth in 1_u32.. {
        let state = set_up()?;
        countdown.write_at(nth.to_string().as_bytes(), 0)?;
        let result = call(&state);
        // A fault that is still to come may hit either of these.
        let mut first_digit = [0];
        let has_struck = countdown.read_at(&mut first_digit, 0).is_ok() && first_digit == *b"0";
        countdown.write_at(b"0", 0).or_else(|_| countdown.write_at(b"0", 0))?;

        match result {
            Ok(value) => check(state, Some(value))?,
            Err(error) if !has_struck => return Err(error),
            failed => {
                let cause = errno(failed);
                ensure!(
                    matches!(cause, Some(Errno::NOMEM | Errno::FAULT)),
                    "fault {nth} gave {cause:?}"
                );
                failures += 1;
                check(state, None)?;
            }
        }
        if !has_struck {
            break;
        }
    }
    Ok(failures)
}
