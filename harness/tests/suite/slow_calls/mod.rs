//! `--slower-than`, `--off-cpu` with windows, `--from` and `--to`, `--when`, and windows in
//! `perf stat` and `perf top`.
//!
//! In `workloads/calls.c`, each slow call touches one page of its own as it starts and one as it
//! ends. The fast calls, and the code between calls, touch pages of other blocks.

mod bad_input;
mod counting;
mod off_cpu;
mod spans;
mod threshold;
mod when;

use std::fs;

use anyhow::{Context, Result};
use perfsieve_harness::{PerfRecord, needs};

use crate::support::{Workload, perf_record, sampled_pages};

needs!(Perf, Busybox);

// As in calls.c.
const IN_FAST: u64 = 1;
const IN_SLOW: u64 = 2;
const SLOW_CALLS: u64 = 10;

const REQUEST: &str = "--inside ./calls:request";
const PROBES: &str = "--from usdt:./calls:calls:start --to usdt:./calls:calls:done";
/// 100 calls, of which the slow ones sleep for a millisecond.
const A_FEW: &[&str] = &["./calls", "many", "100", "0", "0", "1"];

fn page_faults(options: &str) -> Result<PerfRecord> {
    let perf = perf_record(&format!("-d --sample-identifier -e page-faults {options}"))?;
    Workload::CALLS.install(&perf.file("calls"))?;
    Ok(perf)
}

fn pages(perf: &PerfRecord) -> Result<Vec<(u64, u64)>> {
    Ok(sampled_pages(&perf.recorded()?[0]))
}

/// The first `count` pages of the slow calls.
fn slow_pages(count: u64) -> Vec<(u64, u64)> {
    (0..count).map(|index| (IN_SLOW, index)).collect()
}

fn assert_says(perf: &PerfRecord, text: &str) -> Result<()> {
    let messages = perf.messages()?;
    assert!(messages.contains(text), "no {text:?} in:\n{messages}");
    Ok(())
}

/// A call as the workload timed it, from just before to just after.
#[derive(Debug)]
struct Timed {
    is_meant_to_be_slow: bool,
    tid: u64,
    start: u64,
    end: u64,
}

/// The slow calls, and any other that took as long as those sleep.
fn timed_calls(perf: &PerfRecord) -> Result<Vec<Timed>> {
    let parse = |line: &str| {
        let numbers = line.split(' ').map(str::parse).collect::<Result<Vec<u64>, _>>()?;
        let [slow, tid, start, end] = numbers[..].try_into()?;
        Ok(Timed { is_meant_to_be_slow: slow == 1, tid, start, end })
    };
    fs::read_to_string(perf.file("done"))?.lines().map(parse).collect()
}

/// A line of `perf report --calls`.
#[derive(Debug)]
struct Listed {
    tid: u64,
    start: u64,
    duration: u64,
    samples: u64,
    rest: String,
}

fn listed_calls(perf: &PerfRecord) -> Result<Vec<Listed>> {
    let parse = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        Ok(Listed {
            tid: words[1].parse()?,
            start: words[2].replace('.', "").parse()?,
            duration: nanoseconds(words[3])?,
            samples: words[4].parse()?,
            rest: words[5..].join(" "),
        })
    };
    perf.read_with(&["report", "--calls"])?.lines().skip(1).map(parse).collect()
}

/// A row of the table with which perf ends.
#[derive(Debug)]
struct Row {
    calls: u64,
    median: u64,
    percentile_99: u64,
    maximum: u64,
    kept: u64,
}

fn first_row(messages: &str) -> Result<Row> {
    let mut lines = messages.lines().skip_while(|line| !line.ends_with("kept  window"));
    let row = lines.nth(1).with_context(|| format!("no table in:\n{messages}"))?;
    let words = Vec::from_iter(row.split_whitespace());
    Ok(Row {
        calls: words[0].parse()?,
        median: nanoseconds(words[1])?,
        percentile_99: nanoseconds(words[2])?,
        maximum: nanoseconds(words[3])?,
        kept: words[4].parse()?,
    })
}

fn nanoseconds(text: &str) -> Result<u64> {
    let units = [("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9)];
    let found = units.iter().find_map(|(unit, scale)| Some((text.strip_suffix(unit)?, scale)));
    let (number, scale) = found.with_context(|| format!("{text} has no unit"))?;
    Ok((number.parse::<f64>()? * scale).round() as u64)
}
