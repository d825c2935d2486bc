//! Finds splats, the kernel's reports of its own bugs, in console lines.

use std::mem;

use serde::Serialize;

use super::expectations::Expectations;

/// Bounds for a kernel that never stops reporting.
const MAX_SPLAT_BYTES: usize = 32 * 1024;
const MAX_SPLATS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SplatKind {
    Warning,
    Bug,
    Oops,
    Sanitizer,
    Lockdep,
    Stall,
    Panic,
}

impl SplatKind {
    pub fn turns_lockdep_off(self) -> bool {
        matches!(self, SplatKind::Lockdep | SplatKind::Sanitizer)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Splat {
    pub kind: SplatKind,
    pub headline: String,
    /// The whole report, without time stamps.
    pub text: String,
    /// The reason that an expectation file gives for allowing it.
    pub allowed: Option<String>,
}

/// The first phrase that starts a word of a line decides, so the particular precede the general.
const HEADLINES: [(&str, SplatKind); 22] = [
    ("PANIC: early exception", SplatKind::Panic),
    ("Kernel panic - not syncing", SplatKind::Panic),
    ("BUG: KASAN:", SplatKind::Sanitizer),
    ("BUG: KCSAN:", SplatKind::Sanitizer),
    ("BUG: KMSAN:", SplatKind::Sanitizer),
    ("BUG: KFENCE:", SplatKind::Sanitizer),
    ("UBSAN: ", SplatKind::Sanitizer),
    ("BUG: soft lockup", SplatKind::Stall),
    ("detected hard LOCKUP", SplatKind::Stall),
    ("INFO: rcu_", SplatKind::Stall),
    ("INFO: task ", SplatKind::Stall),
    ("INFO: trying to register non-static key", SplatKind::Lockdep),
    ("BUG: Invalid wait context", SplatKind::Lockdep),
    ("WARNING: possible ", SplatKind::Lockdep),
    ("WARNING: inconsistent lock", SplatKind::Lockdep),
    ("WARNING: suspicious RCU", SplatKind::Lockdep),
    ("WARNING: bad unlock", SplatKind::Lockdep),
    ("WARNING: held lock", SplatKind::Lockdep),
    ("WARNING: lock held", SplatKind::Lockdep),
    ("WARNING: CPU: ", SplatKind::Warning),
    ("kernel BUG at ", SplatKind::Bug),
    ("BUG: ", SplatKind::Bug),
];

pub struct Scanner<'a> {
    expectations: &'a Expectations,
    /// What has followed a "cut here" line: the message of a report whose headline is yet to come.
    preamble: Option<String>,
    open: Option<Splat>,
    found: Vec<Splat>,
}

impl<'a> Scanner<'a> {
    pub fn new(expectations: &'a Expectations) -> Self {
        Scanner { expectations, preamble: None, open: None, found: Vec::new() }
    }

    pub fn push(&mut self, line: &str) {
        let line = without_stamps(line);
        if line.contains("[ cut here ]") {
            self.close();
            self.preamble = Some(String::new());
        } else if let Some(kind) = headline_kind(line)
            && !self.continues_open_splat(kind)
        {
            self.close();
            let text = self.preamble.take().unwrap_or_default();
            self.open = Some(Splat { kind, headline: line.trim().to_owned(), text, allowed: None });
        }
        let text = self.open.as_mut().map(|splat| &mut splat.text).or(self.preamble.as_mut());
        if let Some(text) = text.filter(|text| text.len() < MAX_SPLAT_BYTES) {
            text.extend([line, "\n"]);
        }
        if line.starts_with("---[ end ") || line.starts_with(SANITIZER_RULE) {
            self.close();
        }
    }

    /// The splats since the last call.
    pub fn take(&mut self) -> Vec<Splat> {
        self.close();
        self.preamble = None;
        mem::take(&mut self.found)
    }

    /// An oops first says what was wrong ("BUG: ..."), then which trap that raised.
    fn continues_open_splat(&self, kind: SplatKind) -> bool {
        let awaits_trap =
            |open: &Splat| open.kind == SplatKind::Bug && !open.text.contains("RIP: ");
        kind == SplatKind::Oops && self.open.as_ref().is_some_and(awaits_trap)
    }

    fn close(&mut self) {
        let Some(mut splat) = self.open.take() else { return };
        if splat.kind != SplatKind::Panic {
            splat.allowed = self.expectations.allows(&splat.text).map(str::to_owned);
        }
        // Each class has its own bound, so that a flood of one cannot hide another.
        let class = |splat: &Splat| (splat.allowed.is_some(), splat.kind == SplatKind::Panic);
        if self.found.iter().filter(|other| class(other) == class(&splat)).count() < MAX_SPLATS {
            self.found.push(splat);
        }
    }
}

const SANITIZER_RULE: &str = "==================================================================";

fn headline_kind(line: &str) -> Option<SplatKind> {
    if line.starts_with("---[ end ") {
        return None;
    }
    let starts_a_word = |phrase: &str| {
        line.match_indices(phrase).any(|(at, _)| !line[..at].ends_with(char::is_alphanumeric))
    };
    match HEADLINES.iter().find(|(phrase, _)| line.contains(phrase) && starts_a_word(phrase)) {
        Some((_, kind)) => Some(*kind),
        None if is_trap(line) => Some(SplatKind::Oops),
        None if line.starts_with("WARNING: ") => Some(SplatKind::Warning),
        // SLUB's own checks: "BUG kmalloc-64 (Not tainted): Poison overwritten".
        None if line.starts_with("BUG ") => Some(SplatKind::Bug),
        None => None,
    }
}

/// Every fatal trap is announced as "NAME: ERROR_CODE [#COUNT]".
fn is_trap(line: &str) -> bool {
    let count = line.split_once(" [#").and_then(|(_, rest)| rest.split_once(']'));
    count.is_some_and(|(count, _)| count.parse::<u32>().is_ok())
}

/// Removes the time, `[    1.234567]`, and the caller, `[    T1]`.
fn without_stamps(line: &str) -> &str {
    let is_stamp =
        |stamp: &str| stamp.trim_start().trim_start_matches(['T', 'C']).parse::<f64>().is_ok();
    let mut rest = line;
    while let Some((stamp, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'))
        && is_stamp(stamp)
    {
        rest = after;
    }
    if rest.len() < line.len() { rest.strip_prefix(' ').unwrap_or(rest) } else { line }
}

#[cfg(test)]
mod tests {
    use super::SplatKind::*;
    use super::*;

    fn scan(log: &str, expectations: &str) -> Vec<Splat> {
        let expectations = Expectations::parse("test", expectations).unwrap();
        let mut scanner = Scanner::new(&expectations);
        log.lines().for_each(|line| scanner.push(line));
        scanner.take()
    }

    #[test]
    fn tells_reports_from_ordinary_lines() {
        for (line, kind) in [
            ("WARNING: CPU: 0 PID: 5 at a.c:1 f+0x1/0x2", Some(Warning)),
            ("half a line[    2.0] WARNING: CPU: 0 PID: 5 at a.c:1", Some(Warning)),
            ("WARNING: kernel/a.c:1 at f+0x1/0x2, CPU#0: t/5", Some(Warning)),
            ("WARNING: possible circular locking dependency detected", Some(Lockdep)),
            ("[ BUG: Invalid wait context ]", Some(Lockdep)),
            ("BUG: KASAN: use-after-free in f+0x1/0x2", Some(Sanitizer)),
            ("BUG: sleeping function called from invalid context at a.c:1", Some(Bug)),
            ("BUG kmalloc-64 (Not tainted): Poison overwritten", Some(Bug)),
            ("int3: 0000 [#1] SMP NOPTI", Some(Oops)),
            ("rcu: INFO: rcu_sched self-detected stall on CPU", Some(Stall)),
            ("watchdog: BUG: soft lockup - CPU#0 stuck for 22s!", Some(Stall)),
            ("INFO: task suite:30 blocked for more than 120 seconds.", Some(Stall)),
            ("Kernel panic - not syncing: sysrq triggered crash", Some(Panic)),
            ("driver: DEBUG: all is well", None),
            ("Spectre V2 : WARNING: Unprivileged eBPF is enabled", None),
            ("[Firmware Bug]: TSC doesn't count with P0 frequency!", None),
            ("INFO: NMI handler (perf_event_nmi_handler) took too long to run", None),
        ] {
            for stamp in ["", "[    1.500000] ", "[    1.500000][   T12] "] {
                let kinds: Vec<_> =
                    scan(&format!("{stamp}{line}"), "").iter().map(|s| s.kind).collect();
                assert_eq!(kinds, Vec::from_iter(kind), "{stamp}{line}");
            }
        }
    }

    #[test]
    fn an_oops_is_one_report_from_its_message_to_its_end() {
        let report = "---[ cut here ]---\nwhy\nkernel BUG at a.c:1!\ninvalid opcode: 0000 [#1] SMP\n\
                      RIP: 0010:f+0x1/0x2\n---[ end trace 0 ]---\n";
        let [splat] = &scan(&format!("before\n{report}after\n"), "")[..] else { panic!() };
        assert_eq!(
            (splat.headline.as_str(), splat.text.as_str()),
            ("kernel BUG at a.c:1!", report)
        );
    }

    #[test]
    fn a_flood_of_allowed_reports_hides_no_other_and_a_panic_is_never_allowed() {
        let log = "BUG: known\n".repeat(100) + "BUG: new\nKernel panic - not syncing: known\n";
        let splats = scan(&log, "splat: known # old");
        let refused: Vec<_> =
            splats.iter().filter(|s| s.allowed.is_none()).map(|s| s.kind).collect();
        assert_eq!((splats.len(), refused), (MAX_SPLATS + 2, vec![Bug, Panic]));
    }
}
