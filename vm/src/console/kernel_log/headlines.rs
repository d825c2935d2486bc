//! What the first line of each of the kernel's reports looks like.

use super::SplatKind::{self, Bug, Lockdep, Oops, Panic, Sanitizer, Stall, Warning};

/// The first pattern that starts a word of a line decides, so the particular precede the general.
/// A `*` stands for any text, and a `^` ties the pattern to the start of the line.
///
/// `WARNING: ` and `INFO: ` alone prove nothing: notices about mount options and CPU mitigations
/// start with them too.
const HEADLINES: &[(&str, SplatKind)] = &[
    (EARLY_EXCEPTION, Panic),
    ("Kernel panic - not syncing", Panic),
    ("PANIC: double fault", Bug),
    // Memory checkers.
    ("BUG: KASAN:", Sanitizer),
    ("BUG: KCSAN:", Sanitizer),
    ("BUG: KMSAN:", Sanitizer),
    ("BUG: KFENCE:", Sanitizer),
    ("UBSAN: ", Sanitizer),
    ("pagealloc: memory corruption", Bug),
    ("pagealloc: single bit error", Bug),
    ("Corrupted low memory at ", Bug),
    (LEAK, Bug),
    (LEAK_COUNT, Bug),
    // Something never ends.
    ("BUG: soft lockup", Stall),
    ("BUG: workqueue lockup", Stall),
    ("detected hard LOCKUP", Stall),
    ("INFO: rcu_", Stall),
    ("kthread starved for * jiffies", Stall),
    ("INFO: task * blocked*for more than", Stall),
    ("INFO: task * can't die for more than", Stall),
    ("csd: * non-responsive CSD lock", Stall),
    ("unregister_netdevice: waiting for", Stall),
    // Lockdep.
    ("INFO: trying to register non-static key", Lockdep),
    ("BUG: Invalid wait context", Lockdep),
    ("BUG: MAX_* too low!", Lockdep),
    ("BUG: key * has not been registered", Lockdep),
    ("BUG: looking up invalid subclass", Lockdep),
    ("WARNING: possible * detected", Lockdep),
    ("WARNING: * lock order detected", Lockdep),
    ("WARNING: * still has locks held", Lockdep),
    ("WARNING: inconsistent lock", Lockdep),
    ("WARNING: suspicious RCU", Lockdep),
    ("WARNING: bad unlock", Lockdep),
    ("WARNING: bad contention", Lockdep),
    ("WARNING: held lock", Lockdep),
    ("WARNING: lock held", Lockdep),
    ("WARNING: Nested lock was not taken", Lockdep),
    ("WARNING: chain_key collision", Lockdep),
    // WARN(), in its older and its newer form.
    ("WARNING: CPU: ", Warning),
    ("WARNING: *at *, CPU#", Warning),
    // The unwinders find a stack or their own tables corrupt.
    ("WARNING: kernel stack ", Warning),
    ("WARNING: stack recursion", Warning),
    ("WARNING: stack going in the wrong direction", Warning),
    ("WARNING: can't access *registers at", Warning),
    ("WARNING: bad lookup ", Warning),
    ("WARNING: *.orc_unwind table", Warning),
    // Misuse that the kernel survives.
    ("unchecked MSR access error", Warning),
    ("kobject*, something is seriously wrong", Warning),
    ("bad: scheduling from the idle thread", Bug),
    ("irq *: nobody cared", Warning),
    ("irq event *: bogus return value", Warning),
    ("softirq: huh, entered softirq", Bug),
    ("VFS: Close: file count is 0", Bug),
    ("VFS: Busy inodes after unmount", Bug),
    ("rcu: *Double-freed CB", Bug),
    ("mce: [Hardware Error]: CPU ", Bug),
    // arm64 says what was wrong, shows its registers, and only then dies.
    ("Unable to handle kernel ", Bug),
    ("Insufficient stack space to handle exception", Bug),
    ("Unhandled *-bit el1* exception on CPU", Bug),
    ("SError Interrupt on CPU", Bug),
    ("^Internal error: ", Oops),
    // Any other.
    ("kernel BUG at ", Bug),
    ("Kernel BUG at ", Bug),
    ("BUG: ", Bug),
    // SLUB's own checks: "BUG kmalloc-64 (Not tainted): Poison overwritten".
    ("^BUG ", Bug),
];

/// The kernel cannot reboot this early, and halts once it has shown its registers.
pub(super) const EARLY_EXCEPTION: &str = "PANIC: early exception";
pub(super) const LEAK: &str = "unreferenced object* 0x* (size ";
/// Ends each scan that found something, whether or not the objects were shown.
pub(super) const LEAK_COUNT: &str = "kmemleak: * new suspected memory leaks";

/// What precedes a stack that somebody asked for, or that only shows who ran out of memory.
const HARMLESS_STACKS: &[&str] = &[
    "invoked oom-killer",
    "page allocation failure",
    "vmalloc error: ",
    "allocation failed, size=",
    "FAULT_INJECTION: forcing a failure",
    "NMI backtrace for cpu",
    "^task:* state:",
    "^sysrq: Show",
    "^sysrq: CPU",
    "The following trace is a kernel self test",
];

pub(super) fn kind_of(line: &str) -> Option<SplatKind> {
    if line.starts_with("---[ end ") {
        return None;
    }
    let known = HEADLINES.iter().find(|(pattern, _)| matches(pattern, line));
    known.map(|(_, kind)| *kind).or_else(|| is_trap(line).then_some(Oops))
}

pub(super) fn announces_harmless_stack(line: &str) -> bool {
    HARMLESS_STACKS.iter().any(|pattern| matches(pattern, line))
}

pub(super) fn matches(pattern: &str, line: &str) -> bool {
    let (first, others) = pattern.split_once('*').unwrap_or((pattern, ""));
    let after_first = match first.strip_prefix('^') {
        Some(first) => line.strip_prefix(first),
        None if !line.contains(first) => None,
        None => line
            .match_indices(first)
            .find(|(at, _)| !line[..*at].ends_with(char::is_alphanumeric))
            .map(|(at, _)| &line[at + first.len()..]),
    };
    let rest_matches =
        |rest| others.split('*').try_fold(rest, |rest: &str, part| Some(rest.split_once(part)?.1));
    after_first.and_then(rest_matches).is_some()
}

/// Every fatal trap is announced as "NAME: ERROR_CODE [#COUNT]".
fn is_trap(line: &str) -> bool {
    let Some((before, after)) = line.split_once(" [#") else { return false };
    let is_count = after.split_once(']').is_some_and(|(count, _)| count.parse::<u32>().is_ok());
    let is_code = |code: &str| u64::from_str_radix(code, 16).is_ok();
    is_count && before.rsplit_once(": ").is_some_and(|(_, code)| is_code(code))
}
