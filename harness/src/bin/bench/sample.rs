//! The instructions that a sampling event adds to a page fault.

use anyhow::{Result, ensure};
use perfsieve_harness::shared::sample_window;
use perfsieve_harness::{Bpf, Event, Fields, FreshPages, objects, pid};

use crate::Case;
use crate::measure::{average, instructions, median};

pub const CASES: &[Case] = &[
    ("sample/no-program", || added_per_fault(Judge::Nobody, Verdict::Keep)),
    ("sample/no-cast-drop", || added_per_fault(Judge::Program("drop_without_cast"), Verdict::Drop)),
    ("sample/drop", || added_per_fault(Judge::Program("test_pid_and_addr"), Verdict::Drop)),
    ("sample/keep", || added_per_fault(Judge::Program("test_pid_and_addr"), Verdict::Keep)),
    ("sample/tail-call", || added_per_fault(Judge::TailCallTo("drop_without_cast"), Verdict::Drop)),
    ("gate/closed", || added_per_fault(Judge::ClosedGate, Verdict::Drop)),
];

pub const FAULTS: usize = 256;
const FRAMES: usize = 32;

/// What decides about each sample.
enum Judge {
    Nobody,
    Program(&'static str),
    TailCallTo(&'static str),
    ClosedGate,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Drop,
    Keep,
}

fn added_per_fault(judge: Judge, verdict: Verdict) -> Result<u64> {
    let pages = pages_to_fault()?;
    let kept = if verdict == Verdict::Keep { FAULTS } else { 0 };
    let bare = median(|| fault_all(&pages))?;

    let fields = Fields::IP | Fields::TID | Fields::TIME | Fields::ADDR | Fields::CALLCHAIN;
    let mut event = Event::page_faults().sample(fields).ring_pages(256).open()?;
    // A program array is emptied when its last descriptor is closed.
    let _programs = match judge {
        Judge::Nobody => None,
        Judge::ClosedGate => event.set_gate(1).map(|()| None)?,
        Judge::TailCallTo(program) => {
            let bpf = Bpf::load(objects::SAMPLE_BENCH, &["tail_call", program])?;
            bpf.set_slot("next", 0, bpf.program(program)?)?;
            event.attach(&bpf)?;
            Some(bpf)
        }
        Judge::Program(program) => {
            let bpf = Bpf::load(objects::SAMPLE_BENCH, &[program])?;
            // The pid matches either way, so that the program always goes on to the address.
            bpf.set("window", sample_window { pid: pid(), ..pages.span(0..kept).into() })?;
            event.attach(&bpf)?;
            Some(bpf)
        }
    };
    let sampled = median(|| {
        let cost = event.while_enabled(|| fault_all(&pages))??;
        let samples = event.samples()?.within(pages.span_all());
        ensure!(samples.len() == kept, "{} samples were kept, not {kept}", samples.len());
        let deep = samples.iter().all(|sample| sample.user_frames().len() == FRAMES);
        ensure!(deep, "a callchain does not have {FRAMES} user frames");
        Ok(cost)
    })?;
    ensure!(sampled > bare, "sampling cost nothing: is the guest running under -icount?");
    Ok(average(sampled - bare, FAULTS as u64))
}

/// The pages for [`fault_all`]. Among the other mappings, the cost of finding theirs would change
/// by dozens of instructions whenever a ring or a BPF map is mapped.
pub fn pages_to_fault() -> Result<FreshPages> {
    FreshPages::map_lowest(FAULTS)
}

/// It reads, because a write allocates a page. That costs over 100 instructions more on average
/// while the allocator's per-CPU list is short, which depends on all that ran before.
pub fn fault_all(pages: &FreshPages) -> Result<u64> {
    pages.discard()?;
    Ok(instructions(|| pages.read_at_depth(pages.all(), FRAMES)))
}
