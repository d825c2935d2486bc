//! The instructions that a dropped cycle sample adds to the code that it interrupts.

use anyhow::{Result, ensure};
use perfsieve_harness::shared::sample_window;
use perfsieve_harness::{Bpf, Event, Fields, FreshPages, objects, pid};

use crate::Case;
use crate::measure::{average, instructions, median};

pub const CASES: &[Case] = &[("cycles/drop", dropped)];

const FRAMES: usize = 32;
/// A prime, so that the samples spread over the work.
const PERIOD: u64 = 50_021;

fn dropped() -> Result<u64> {
    let pages = FreshPages::map(1)?;
    // Each touch calls down to its depth and back, so a sample has half as many frames on average.
    let work = || instructions(|| (0..20_000).for_each(|_| pages.touch_at_depth(0..1, 2 * FRAMES)));
    let bare = median(|| Ok(work()))?;

    let bpf = Bpf::load(objects::SAMPLE_BENCH, &["test_pid_and_addr"])?;
    bpf.set("window", sample_window { pid: pid(), ..pages.span(0..0).into() })?;
    let fields = Fields::IP | Fields::TID | Fields::TIME | Fields::ADDR | Fields::CALLCHAIN;
    let source = Event::cycles(PERIOD).attr(|attr| attr.set_exclude_kernel(1));
    let mut event = source.sample(fields).filter(&bpf).open()?;
    median(|| {
        let before = event.count()?;
        let cost = event.while_enabled(work)?;
        let overflows = event.count()? / PERIOD - before / PERIOD;
        ensure!(event.samples()?.is_empty(), "samples were kept");
        ensure!(cost > bare, "sampling cost nothing: is the guest running under -icount?");
        Ok(average(cost - bare, overflows))
    })
}
