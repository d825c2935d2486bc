//! `--when` chooses calls by their arguments and their return value.

use std::fs::File;
use std::io::Read;

use anyhow::Result;
use perfsieve_harness::FreshPages;
use rstest::rstest;

use super::*;

/// `request(index, wait)` returns its index, or the `int` -2 if it is slow. Those are the calls
/// 0, 11, 22 and so on.
#[rstest]
#[case::an_argument(REQUEST, "arg0 < 10", 9, 1)]
#[case::a_negative_int(REQUEST, "retval == -2", 0, 10)]
#[case::a_positive_one(REQUEST, "retval > 90", 8, 0)]
#[case::a_stated_type(REQUEST, "retval:u32 > 2G", 0, 10)]
#[case::both(REQUEST, "arg0 >= 50, retval < 0", 0, 5)]
#[case::either(REQUEST, "!(arg0 != 1 && retval >= 0)", 1, 10)]
#[case::of_a_probe(PROBES, "arg0 == -2 || arg0 & 0x40", 32, 10)]
fn calls_of_user_code_are_chosen(
    #[case] window: &str,
    #[case] condition: &str,
    #[case] fast: usize,
    #[case] slow: usize,
) -> Result<()> {
    let perf = page_faults(window)?.arguments(&["--when", condition]);

    perf.run(A_FEW)?;

    let blocks = Vec::from_iter(pages(&perf)?.iter().map(|page| page.0));
    assert_eq!(blocks, [vec![IN_FAST; fast], vec![IN_SLOW; 2 * slow]].concat());
    assert_eq!(first_row(&perf.messages()?)?.calls as usize, fast + slow);
    Ok(())
}

/// The second slow call is left by `longjmp()`.
#[test]
fn a_call_without_a_return_value_is_not_chosen_by_one() -> Result<()> {
    let perf = page_faults(REQUEST)?.arguments(&["--when", "retval != 1 && retval != 3"]);

    perf.run(&["./calls", "coroutines"])?;

    assert_eq!(pages(&perf)?, slow_pages(2));
    Ok(())
}

/// The nth read takes n + 1 bytes, and so faults on the nth page.
#[rstest]
#[case::a_system_call("syscall:read", "arg2 >= 3 && arg2 < 1K", 2..6)]
#[case::its_result("syscall:read", "retval == 2", 1..2)]
#[case::a_kernel_function("vfs_read", "arg2 > 1, retval <= 4", 1..4)]
fn calls_in_the_kernel_are_chosen(
    #[case] window: &str,
    #[case] condition: &str,
    #[case] wanted: std::ops::Range<usize>,
) -> Result<()> {
    let (pages, mut zeroes) = (FreshPages::map(6)?, File::open("/dev/zero")?);
    let perf =
        perf_record("-d -e page-faults")?.arguments(&["--inside", window, "--when", condition]);

    perf.watch(|| {
        (0..6).try_for_each(|index| {
            // SAFETY: the page is mapped, and nothing else refers to it.
            let buffer = unsafe {
                std::slice::from_raw_parts_mut(pages.address(index) as *mut u8, index + 1)
            };
            Ok(zeroes.read_exact(buffer)?)
        })
    })?;

    let mut sampled = perf.recorded()?[0].samples.addresses();
    sampled.retain(|address| (pages.address(0)..=pages.address(5)).contains(address));
    sampled.sort_unstable();
    assert_eq!(sampled, pages.addresses(wanted));
    Ok(())
}

/// The C library leaves the upper half of the descriptor's register clear.
#[test]
fn a_failed_system_call_is_chosen_by_its_error() -> Result<()> {
    let perf = perf_record("-e page-faults --inside syscall:openat")?
        .arguments(&["--when", "retval == -2 && arg0 == -100"]);

    perf.watch(|| {
        assert!(File::open("/no such file").is_err() && File::open("/dev/zero").is_ok());
        assert!(File::open("/dev/zero/file").is_err() && File::open("/none").is_err());
        Ok(())
    })?;

    assert_eq!(first_row(&perf.messages()?)?.calls, 2);
    Ok(())
}
