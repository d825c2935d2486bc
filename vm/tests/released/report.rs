use std::fmt::Debug;

use anyhow::Result;
use perfsieve::report::{self, Format, json, junit, ktap, pretty};
use perfsieve::verdict::{KernelRun, Problem, TestResult, Verdict};

fn json_items() {
    let _: fn(&[KernelRun]) -> serde_json::Result<String> = json::render;
}

fn junit_items() {
    let _: fn(&[KernelRun]) -> Result<String> = junit::render;
}

fn ktap_items() {
    let _: fn(&[KernelRun]) -> String = ktap::render;
}

fn pretty_items() {
    let _: fn(&TestResult) -> String = pretty::line;
    let _: fn(&KernelRun) -> String = pretty::summary;
    let _: fn(&Problem) -> String = pretty::problem;
    let _: fn(&[KernelRun]) -> String = pretty::table;
}

fn report_items() {
    let _: fn(&[KernelRun]) -> Verdict = report::verdict;
}

fn format(value: Format)
where
    Format: Clone + Copy + Debug + Eq + PartialEq + clap::ValueEnum + Send + Sync,
{
    match value {
        Format::Pretty | Format::Ktap | Format::Json => {}
    }
}
