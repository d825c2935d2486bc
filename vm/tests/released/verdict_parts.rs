use std::collections::HashMap;
use std::fmt::Debug;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Error, Result};
use glob::Pattern;
use perfsieve::verdict::Cause;
use perfsieve::verdict::capture::{self, Capture};
use perfsieve::verdict::expectations::{Expectation, Expectations, Expected};
use perfsieve::verdict::kernel_log::{Scanner, Splat, SplatKind};
use perfsieve::verdict::selection::{self, Shard, Test};
use perfsieve::verdict::session::{Ending, Session, Stage};
use perfsieve::verdict::trace::{self, Location, Symbols};
use perfsieve_protocol::{Event, Identity, Plan, Status};
use serde::Serialize;

use crate::is;

fn capture_items() {
    const _: usize = capture::OUTPUT_CAP;
    let _: fn(&[u8]) -> String = capture::text;
    let _: fn(&str, usize) -> String = capture::tail;
}

fn capture()
where
    Capture: Debug + Default + Send + Sync,
{
    let _: fn(&mut Capture, &[u8]) = Capture::push;
    let _: fn(Capture) -> Vec<u8> = Capture::into_bytes;
}

fn expected(value: Expected)
where
    Expected: Clone + Copy + Debug + Eq + PartialEq + Send + Sync,
{
    match value {
        Expected::Pass | Expected::Fail | Expected::Flaky | Expected::Crash => {}
    }
    let _: fn(Expected, Cause) -> bool = Expected::covers;
}

fn expectation(value: Expectation)
where
    Expectation: Clone + Debug + Send + Sync,
{
    let Expectation { kind, tests, reason, origin } = value;
    is::<Expected>(kind);
    is::<Pattern>(tests);
    is::<String>(reason);
    is::<String>(origin);
}

fn expectations()
where
    Expectations: Clone + Debug + Default + Send + Sync,
{
    let _: fn(&str, &str) -> Result<Expectations> = Expectations::parse;
    let _: fn(&mut Expectations, Expectations) = Expectations::extend;
    let _: fn(&Expectations, &str) -> Expectations = Expectations::for_release;
    let _: for<'s> fn(&'s Expectations, &str) -> Option<&'s Expectation> = Expectations::of;
    let _: for<'s> fn(&'s Expectations, &str) -> Option<&'s str> = Expectations::allows;
}

fn expectations_tests(this: &Expectations) -> impl DoubleEndedIterator<Item = &Expectation> {
    Expectations::tests(this)
}

fn splat_kind(value: SplatKind)
where
    SplatKind: Clone + Copy + Debug + Eq + PartialEq + Serialize + Send + Sync,
{
    match value {
        SplatKind::Warning
        | SplatKind::Bug
        | SplatKind::Oops
        | SplatKind::Sanitizer
        | SplatKind::Lockdep
        | SplatKind::Stall
        | SplatKind::Panic => {}
    }
    let _: fn(SplatKind) -> bool = SplatKind::turns_lockdep_off;
}

fn splat(value: Splat)
where
    Splat: Clone + Debug + Eq + PartialEq + Serialize + Send + Sync,
{
    let Splat { kind, headline, text, allowed } = value;
    is::<SplatKind>(kind);
    is::<String>(headline);
    is::<String>(text);
    is::<Option<String>>(allowed);
}

fn scanner<'a>()
where
    Scanner<'static>: Send + Sync,
{
    let _: fn(&'a Expectations) -> Scanner<'a> = Scanner::new;
    let _: fn(&mut Scanner<'a>, &str) = Scanner::push;
    let _: fn(&mut Scanner<'a>) -> Vec<Splat> = Scanner::take;
}

fn selection_items() {
    let _: fn(&str, &str) -> Vec<Test> = selection::parse_listing;
    let _: fn(&[Test], &[String]) -> Result<Vec<Test>> = selection::select;
}

fn test(value: Test)
where
    Test: Clone + Debug + Eq + PartialEq + Send + Sync,
{
    let Test { name, is_extra } = value;
    is::<String>(name);
    is::<bool>(is_extra);
}

fn shard()
where
    Shard: Clone + Copy + Debug + Eq + FromStr<Err = Error> + PartialEq + Send + Sync,
{
    let _: fn(Shard, Vec<Test>) -> Vec<Test> = Shard::take;
}

fn ending(value: Ending)
where
    Ending: Clone + Debug + Eq + PartialEq + Send + Sync,
{
    match value {
        Ending::Exited(field) => is::<Status>(field),
        Ending::Hang(field) => is::<Duration>(field),
        Ending::Truncated(field) => is::<String>(field),
        Ending::Lost(field) => is::<String>(field),
        Ending::Reached => {}
    }
}

fn stage(value: Stage)
where
    Stage: Clone + Debug + Eq + PartialEq + Send + Sync,
{
    let Stage { ending, output, splats, console_tail, elapsed } = value;
    is::<Ending>(ending);
    is::<Vec<u8>>(output);
    is::<Vec<Splat>>(splats);
    is::<String>(console_tail);
    is::<Duration>(elapsed);
    let _: fn(&Stage) -> bool = Stage::guest_is_alive;
}

fn session<'a>(value: Session<'a>)
where
    Session<'static>: Send + Sync,
{
    let Session { identity, lacks_link, .. } = value;
    is::<Option<Identity>>(identity);
    is::<bool>(lacks_link);
    let _: fn(&Plan, &'a Expectations) -> Session<'a> = Session::new;
    let _: fn(&mut Session<'a>, Event) -> std::result::Result<(), Ending> = Session::event;
    let _: fn(&mut Session<'a>, &[u8]) = Session::output;
    let _: fn(&mut Session<'a>, &[u8]) -> std::result::Result<(), Ending> = Session::console_line;
    let _: fn(&mut Session<'a>, Duration) -> Option<Stage> = Session::complete_stage;
    let _: fn(&mut Session<'a>, Ending, Duration) -> Stage = Session::abort;
}

fn trace_items() {
    let _: fn(&str) -> HashMap<u64, Vec<&str>> = trace::parse_source_lines;
}

fn location<'a>()
where
    Location<'static>: Clone + Copy + Debug + Eq + PartialEq + Send + Sync,
{
    let _: fn(&'a str) -> Option<Location<'a>> = Location::find;
}

fn symbols()
where
    Symbols: Send + Sync,
{
    let _: fn(&str) -> Symbols = Symbols::parse;
    let _: fn(&Symbols, &str) -> Option<u64> = Symbols::start_of;
    let _: fn(&Symbols, Location<'_>) -> Option<u64> = Symbols::address;
}

fn trace_annotate(trace: &str, source_of: impl Fn(Location<'_>) -> Option<String>) -> String {
    trace::annotate(trace, source_of)
}
