use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const LINES: [&str; 7] = [
    "# a comment",
    "gate::* # no gate",
    "pass: gate::refuses_* # any kernel does",
    "",
    "splat: ^BUG: soft lockup - CPU#0 # slow host",
    "kernel: 6.12.*",
    "crash: gate::race # upstream bug",
];

#[test]
fn the_shipped_files_parse_and_hold_for_their_release_alone() {
    let stock = include_str!("../../../../expectations/stock-6.1.txt");
    let upstream = include_str!("../../../../expectations/linux-6.12.txt");
    for (text, covered) in [(stock, [true, false]), (upstream, [false, true])] {
        let all = Expectations::parse("shipped", text).unwrap();
        let covers =
            |release| all.for_kernel(release, Arch::X86_64).of("sample_gate::any").is_some();
        assert_eq!(["6.1.195", "6.12.122"].map(covers), covered);
    }
}

#[test]
fn the_shipped_skips_depend_on_the_release_and_the_architecture() {
    let all = Expectations::parse("f", include_str!("../../../../expectations/skips.txt")).unwrap();
    let tests = [
        "hardware_pmu::nmi::any",
        "sample_traps::callchain::with_deferred_unwinding_any",
        "sample_gate::any",
    ];
    for (release, arch, may_skip) in [
        ("6.1.195", Arch::X86_64, [true, true, false]),
        ("7.3.8", Arch::X86_64, [true, false, false]),
        ("7.3.8", Arch::ARM64, [false, true, false]),
    ] {
        let lines = all.for_kernel(release, arch);
        assert_eq!(tests.map(|test| lines.line_on_skip(test).is_some()), may_skip);
    }
}

#[test]
fn the_shipped_files_tell_our_perf_from_a_trees_own() {
    for (text, release) in [
        (include_str!("../../../../expectations/stock-6.1.txt"), "6.1.195"),
        (include_str!("../../../../expectations/linux-6.12.txt"), "6.12.122"),
        (include_str!("../../../../expectations/upstream.txt"), "7.3.0-rc1"),
    ] {
        let mut all = Expectations::parse("shipped", text).unwrap();
        let test = "record_filter::bad_input::a_negated_option_is_refused";
        assert!(all.for_kernel(release, Arch::X86_64).of(test).is_none());
        all.use_the_trees_tools();
        assert!(all.for_kernel(release, Arch::X86_64).of(test).is_some());
    }
}

fn check(expectations: &Expectations) {
    let (old, new) = (
        expectations.for_kernel("6.1.9", Arch::X86_64),
        expectations.for_kernel("6.12.1", Arch::X86_64),
    );
    let race = old.of("gate::race").unwrap();
    assert_eq!((race.kind, &*race.reason, &*race.origin), (Expected::Fail, "no gate", "f:2"));
    assert_eq!(new.of("gate::race").unwrap().kind, Expected::Crash);
    assert!(old.of("gate::refuses_x").is_none() && old.of("other::gate::race").is_none());
    let [allowed] = &old.allowed_splats()[..] else { panic!("one splat is allowed") };
    assert_eq!(allowed.reason, "slow host");
    let texts = ["x\nBUG: soft lockup - CPU#0 stuck", "BUG: soft lockup - CPU#1 stuck"];
    assert_eq!(texts.map(|text| allowed.pattern.is_match(text)), [true, false]);
}

#[test]
fn lines_may_end_in_a_carriage_return_alone() {
    check(&Expectations::parse("f", &LINES.join("\r")).unwrap());
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (line, cause) in [
        ("a::b", "has no reason"),
        ("a::b #", "has no reason"),
        ("a::b a reason # x", "expected one glob"),
        ("a::[ # x", "not a valid glob"),
        ("xfail: a # x", "`xfail:` is none of"),
        ("splat: ( # x", "unclosed group"),
        ("splat: # x", "has no pattern"),
        ("kernel:", "expected one glob"),
        ("arch: riscv", "takes x86_64 or arm64, not `riscv`"),
        ("kernel: 6.12..6.3", "the range is empty"),
        ("a::b /open # x", "not a pattern between slashes"),
        ("a::b /(/ # x", "unclosed group"),
        ("pass: a::b /c/ # x", "takes no /PATTERN/"),
    ] {
        let error = format!("{:#}", Expectations::parse("f", &format!("\n{line}")).unwrap_err());
        assert!(error.starts_with("f:2: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_kernel_line_names_a_series_a_glob_or_a_range() {
    let releases = ["6.1.0-rc3", "6.1.195", "6.12.122+deb13", "7.3.8"];
    for (named, held) in [
        ("6.1.y", [1, 1, 0, 0]),
        ("6.1.x", [1, 1, 0, 0]),
        ("6.1", [1, 1, 0, 0]),
        ("6.y", [1, 1, 1, 0]),
        ("6.1.195", [0, 1, 0, 0]),
        ("6.1*", [1, 1, 1, 0]),
        ("*deb*", [0, 0, 1, 0]),
        ("6.3..", [0, 0, 1, 1]),
        ("6.3..6.12", [0, 0, 1, 0]),
    ] {
        let all = Expectations::parse("f", &format!("kernel: {named}\nt # why")).unwrap();
        let holds = |release| u8::from(all.for_kernel(release, Arch::X86_64).of("t").is_some());
        assert_eq!((releases.map(holds), all.warnings()), (held, &[][..]), "{named}");
    }
}

#[test]
fn an_arch_line_holds_up_to_the_next_arch_or_kernel_line() {
    let text = "arch::a # why\narch: aarch64\nb # why\narch:x86\nc # why\nkernel: 6.1\nd # why";
    let all = Expectations::parse("f", text).unwrap();
    let covered = |arch| {
        let rules = all.for_kernel("6.1.9", arch);
        Vec::from_iter(rules.tests().map(|it| it.tests.as_str())).join(" ")
    };
    assert_eq!(Arch::GUESTS.map(covered), ["arch::a c d", "arch::a b d"]);
}

#[test]
fn a_test_in_a_module_named_like_a_keyword_is_a_test() {
    for name in ["kernel::a", "arch::a", "tools::a", "splat::a", "pass::a"] {
        assert!(Expectations::parse("f", &format!("{name} # why")).unwrap().of(name).is_some());
    }
}

#[test]
fn a_kernel_line_that_no_release_can_match_is_warned_of() {
    for named in ["v6.1.*", "linux-6.1.y", ">=6.3", "6.1+", "6.1-rc3", "6.1.y-rt", "6", "6.1."] {
        let all = Expectations::parse("f", &format!("kernel: {named}")).unwrap();
        let start = format!("f:1: `kernel: {named}` matches no release");
        assert!(matches!(all.warnings(), [only] if only.starts_with(&start)), "{named}");
    }
}

#[test]
fn the_line_that_decides_gives_the_pattern_for_the_output() {
    let text = "fail: a::* /bad ioctl|^x/y$/ # why\na::b # why\nc /Error: c/ # why";
    let all = Expectations::parse("f", text).unwrap();
    let pattern = |test| all.of(test).and_then(|line| line.output.as_ref()).map(Regex::as_str);
    assert_eq!(
        ["a::a", "a::b", "c", "d"].map(pattern),
        [Some("bad ioctl|^x/y$"), None, Some("Error: c"), None]
    );
    assert!(all.of("a::a").unwrap().output.as_ref().unwrap().is_match("first\nx/y\nlast"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn line_ends_a_bom_and_stray_spaces_change_nothing(
        bom in "\u{feff}?",
        padding in prop::collection::vec(("[ \t]{0,3}", "[ \t]{0,3}\r?\n"), LINES.len()),
    ) {
        let lines = LINES.iter().zip(padding).map(|(line, (before, after))| before + line + &after);
        check(&Expectations::parse("f", &(bom + &lines.collect::<String>())).unwrap());
    }

    #[test]
    fn any_line_is_parsed_or_named(line in "(splat:|kernel:|pass:)?[ -~é\t]{0,30}") {
        if let Err(error) = Expectations::parse("f", &line) {
            prop_assert_eq!(error.to_string(), "f:1");
        }
    }
}
