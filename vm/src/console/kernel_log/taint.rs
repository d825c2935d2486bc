//! The taint flags that mean a fault. They give away a report that nobody recognised.

use super::SplatKind::{self, Bug, Oops, Panic, Sanitizer, Stall, Warning};

pub(super) struct Fault {
    bit: u32,
    letter: char,
    meaning: &'static str,
    /// The kinds of report that set the flag. The first is its own.
    pub kinds: &'static [SplatKind],
}

/// The other flags tell of modules, tests, firmware and what a user did.
const FAULTS: [Fault; 5] = [
    Fault { bit: 4, letter: 'M', meaning: "a machine check", kinds: &[Bug, Panic] },
    Fault { bit: 5, letter: 'B', meaning: "a bad page or object", kinds: &[Bug, Sanitizer] },
    Fault { bit: 7, letter: 'D', meaning: "an oops", kinds: &[Oops, Bug, Panic] },
    Fault { bit: 9, letter: 'W', meaning: "a warning", kinds: &[Warning, Bug] },
    Fault { bit: 14, letter: 'L', meaning: "a soft lockup", kinds: &[Stall] },
];

impl Fault {
    /// Those among the bits of `/proc/sys/kernel/tainted`.
    pub fn all_in(flags: u64) -> impl Iterator<Item = &'static Fault> {
        FAULTS.iter().filter(move |fault| flags & (1 << fault.bit) != 0)
    }

    pub fn headline(&self) -> String {
        let Fault { letter, meaning, .. } = self;
        format!("the kernel set taint {letter} ({meaning}) without a report")
    }
}
