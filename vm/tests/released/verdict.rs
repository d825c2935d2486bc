use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;

use anyhow::Error;
use perfsieve::verdict::expectations::Expectation;
use perfsieve::verdict::kernel_log::Splat;
use perfsieve::verdict::session::Stage;
use perfsieve::verdict::{self, Cause, Flaky, KernelRun, Outcome, Problem, TestResult, Verdict};
use serde::Serialize;

use crate::is;

fn items() {
    let _: fn(&str, u32, &Stage, Option<&Expectation>) -> TestResult = verdict::judge;
}

fn verdict(value: Verdict)
where
    Verdict: Clone + Copy + Debug + Eq + Ord + PartialEq + PartialOrd + Serialize + Send + Sync,
{
    match value {
        Verdict::Pass | Verdict::Unknown | Verdict::Fail => {}
    }
}

fn outcome(value: Outcome)
where
    Outcome: Clone + Copy + Debug + Eq + Ord + PartialEq + PartialOrd + Serialize + Send + Sync,
{
    match value {
        Outcome::Pass
        | Outcome::Skip
        | Outcome::ExpectedFailure
        | Outcome::Fail
        | Outcome::UnexpectedPass
        | Outcome::NoResult => {}
    }
    let _: fn(Outcome) -> Verdict = Outcome::verdict;
}

fn cause(value: Cause)
where
    Cause: Clone + Copy + Debug + Eq + PartialEq + Serialize + Send + Sync,
{
    match value {
        Cause::Test
        | Cause::Splat
        | Cause::Panic
        | Cause::Hang
        | Cause::Truncated
        | Cause::Machine => {}
    }
}

fn test_result(value: TestResult)
where
    TestResult: Clone + Debug + PartialEq + Serialize + Send + Sync,
{
    let TestResult { name, round, outcome, cause, reason, seconds, output, splats, reproduce } =
        value;
    is::<String>(name);
    is::<u32>(round);
    is::<Outcome>(outcome);
    is::<Option<Cause>>(cause);
    is::<Option<String>>(reason);
    is::<f64>(seconds);
    is::<String>(output);
    is::<Vec<Splat>>(splats);
    is::<Option<String>>(reproduce);
    let _: fn(&str, u32) -> TestResult = TestResult::not_run;
}

fn problem(value: Problem)
where
    Problem: Clone + Debug + PartialEq + Serialize + Send + Sync,
{
    let Problem { cause, reason, console, splats, reproduce } = value;
    is::<Cause>(cause);
    is::<String>(reason);
    is::<String>(console);
    is::<Vec<Splat>>(splats);
    is::<Option<String>>(reproduce);
    let _: fn(&Stage, &str) -> Option<Problem> = Problem::find;
    let _: fn(&Error) -> Problem = Problem::of_host;
    let _: fn(&Problem, &Problem) -> bool = Problem::repeats;
    let _: fn(&Problem) -> Verdict = Problem::verdict;
}

fn kernel_run(value: KernelRun)
where
    KernelRun: Clone + Debug + Default + PartialEq + Serialize + Send + Sync,
{
    let KernelRun {
        label,
        image,
        version,
        accelerator,
        folder,
        boots,
        seconds,
        problems,
        allowed_splats,
        tests,
    } = value;
    is::<String>(label);
    is::<PathBuf>(image);
    is::<Option<String>>(version);
    is::<String>(accelerator);
    is::<PathBuf>(folder);
    is::<u32>(boots);
    is::<f64>(seconds);
    is::<Vec<Problem>>(problems);
    is::<Vec<Splat>>(allowed_splats);
    is::<Vec<TestResult>>(tests);
    let _: fn(&KernelRun) -> Verdict = KernelRun::verdict;
    let _: fn(&KernelRun) -> BTreeMap<Outcome, usize> = KernelRun::counts;
    let _: fn(&KernelRun) -> Vec<Flaky<'_>> = KernelRun::flaky;
}

fn flaky<'a>(value: Flaky<'a>)
where
    Flaky<'static>: Clone + Debug + Eq + PartialEq + Serialize + Send + Sync,
{
    let Flaky { name, passed, failed } = value;
    is::<&'a str>(name);
    is::<usize>(passed);
    is::<usize>(failed);
}
