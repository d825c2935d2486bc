use super::SplatKind::*;
use super::*;
use crate::verdict::expectations::Expectations;

pub(super) fn scan(log: &str, expectations: &str) -> Vec<Splat> {
    let expectations = Expectations::parse("test", expectations).unwrap().allowed_splats();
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
        ("half a lineé WARNING: kernel/a.c:1 at f+0x1/0x2, CPU#0: t/5", Some(Warning)),
        ("WARNING: at f+0x1/0x2, CPU#0: t/5", Some(Warning)),
        ("WARNING: HARDIRQ-safe -> HARDIRQ-unsafe lock order detected", Some(Lockdep)),
        ("WARNING: kernel stack frame pointer at 0 in sh:1 has bad value 0", Some(Warning)),
        ("INFO: task sh:30 blocked in I/O wait for more than 50 seconds.", Some(Stall)),
        ("kmemleak: 2 new suspected memory leaks (see /sys/kernel/debug/kmemleak)", Some(Bug)),
        ("Internal error: Oops: 0000000096000045 [#1] SMP", Some(Oops)),
        ("INFO: task sh:30 is blocked on a mutex likely owned by task sh:29.", None),
        ("WARNING: The mand mount option has been deprecated and", None),
        ("WARNING: polling idle and HT enabled, performance may degrade", None),
        ("    ok 3 parses [#1]", None),
        ("driver: DEBUG: all is well", None),
        ("Spectre V2 : WARNING: Unprivileged eBPF is enabled", None),
        ("[Firmware Bug]: TSC doesn't count with P0 frequency!", None),
        ("INFO: NMI handler (perf_event_nmi_handler) took too long to run", None),
    ] {
        for stamp in ["", "<4>[    1.500000] ", "[    1.500000] ", "[    1.500000][   T12] "] {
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
    assert_eq!((splat.headline.as_str(), splat.text.as_str()), ("kernel BUG at a.c:1!", report));
}

#[test]
fn a_flood_of_allowed_reports_hides_no_other_and_a_panic_is_never_allowed() {
    let log = "BUG: known\n".repeat(100) + "BUG: new\nKernel panic - not syncing: known\n";
    let splats = scan(&log, "splat: known # old");
    let refused: Vec<_> = splats.iter().filter(|s| s.allowed.is_none()).map(|s| s.kind).collect();
    assert_eq!((splats.len(), refused), (MAX_SPLATS + 2, vec![Bug, Panic]));
}

const STACK: &str = "CPU: 0 PID: 5 Comm: sh\nCall Trace:\n <TASK>\n f+0x1/0x2\n </TASK>\n";

fn refused(splats: &[Splat]) -> Vec<&str> {
    splats.iter().filter(|it| it.allowed.is_none()).map(|it| it.headline.as_str()).collect()
}

#[test]
fn a_stack_alone_is_a_report_unless_somebody_asked_for_it() {
    for (before, headlines) in [
        ("older\nthis is odd\n", &["stack dump after: this is odd"][..]),
        ("", &["stack dump without a message"]),
        ("tail invoked oom-killer: gfp_mask=0x0\n", &[]),
        ("FAULT_INJECTION: forcing a failure.\nname failslab\n", &[]),
    ] {
        assert_eq!(refused(&scan(&format!("{before}{STACK}"), "")), headlines);
    }
}

#[test]
fn neither_an_allowed_report_nor_a_harmless_stack_hides_the_next_stack() {
    for first in ["BUG: known", "NMI backtrace for cpu 0"] {
        let splats = scan(&format!("{first}\n{STACK}odd\n{STACK}"), "splat: known # old");
        assert_eq!(refused(&splats), ["stack dump after: odd"]);
    }
}

#[test]
fn what_follows_a_report_cannot_get_it_allowed() {
    let splats = scan(&format!("BUG: new\n{STACK}known\n"), "splat: known # old");
    assert_eq!(refused(&splats), ["BUG: new"]);
}

#[test]
fn a_new_fault_taint_is_a_splat_unless_a_report_accounts_for_it() {
    const BAD_PAGE: u64 = 1 << 5;
    const WARNED: u64 = 1 << 9;
    let silent = ["the kernel set taint B (a bad page or object) without a report"];
    let warning = "WARNING: CPU: 0 PID: 5 at known.c:1";
    let expectations =
        Expectations::parse("f", "splat: known|taint L # old").unwrap().allowed_splats();
    let stage = |scanner: &mut Scanner, line, flags| {
        scanner.push(line);
        scanner.check_taint(flags);
        scanner.take()
    };
    for (line, flags, headlines) in [
        ("", BAD_PAGE, &silent[..]),
        (warning, WARNED, &[]),
        (warning, WARNED | BAD_PAGE, &silent),
        ("", 1 << 14, &[]),
        ("", !(1 << 4 | BAD_PAGE | 1 << 7 | WARNED | 1 << 14), &[]),
    ] {
        let scanner = &mut Scanner::new(&expectations);
        assert_eq!(refused(&stage(scanner, line, flags)), headlines, "{line} {flags:#x}");
        assert_eq!(stage(scanner, "", flags), [], "an old flag is no news");
    }

    let scanner = &mut Scanner::new(&expectations);
    stage(scanner, warning, 0);
    assert_eq!(stage(scanner, "", WARNED), [], "the flag came just after the checkpoint");
}

#[test]
fn a_part_of_the_log_takes_only_its_own_splats() {
    let dump = "sysfs: a duplicate\nCPU: 0 PID: 9\nCall Trace:\n <TASK>\n f+0x1/0x2\n </TASK>\n";
    let mut scanner = Scanner::new(&[]);
    dump.repeat(2).lines().for_each(|line| scanner.push(line));
    let mut splats = scanner.take();

    let counts = ["ok 1 quiet\n", dump, dump, dump].map(|log| take_shown(&mut splats, log).len());

    assert_eq!(counts, [0, 1, 1, 0]);
}

#[test]
fn on_arm64_a_report_ends_with_its_last_frame() {
    let log = "BUG: scheduling while atomic\nCall trace:\n f+0x4/0x8\nmy_driver: ready\n\
               Call trace:\n g+0x4/0x8\n";
    let [first, second] = scan(log, "splat: my_driver # known").try_into().unwrap();
    assert!(first.text.ends_with(" f+0x4/0x8\n") && first.allowed.is_none(), "{first:?}");
    assert_eq!(second.headline, "stack dump after: my_driver: ready");
}
