//! One JSON document for the whole run.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::guest::ToolsFrom;
use crate::verdict::{Flaky, KernelRun, Outcome, Verdict};

/// Rises when a field goes or changes its meaning, not when one is added.
const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools_from: Option<String>,
    kernels: Vec<Kernel<'a>>,
}

#[derive(Serialize)]
struct Kernel<'a> {
    verdict: Verdict,
    counts: BTreeMap<Outcome, usize>,
    flaky: Vec<Flaky<'a>>,
    #[serde(flatten)]
    run: &'a KernelRun,
}

pub fn render(runs: &[KernelRun]) -> serde_json::Result<String> {
    render_with(runs, None)
}

pub(crate) fn render_with(
    runs: &[KernelRun],
    tools: Option<ToolsFrom>,
) -> serde_json::Result<String> {
    let tools_from = tools.map(|origin| origin.to_string());
    let kernels = runs
        .iter()
        .map(|run| Kernel { verdict: run.verdict(), counts: run.counts(), flaky: run.flaky(), run })
        .collect();
    let document =
        Document { version: VERSION, verdict: super::verdict(runs), tools_from, kernels };
    Ok(serde_json::to_string_pretty(&document)? + "\n")
}
