//! `series coverage`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::commands::options::fleet::FleetOptions;
use crate::commands::options::kernel::Patches;
use crate::commands::options::machine::HardwareOptions;
use crate::commands::options::run::RunOptions;
use crate::commands::options::suite::SuiteOptions;
use crate::commands::options::target::TargetOptions;
use crate::commands::options::tools::ToolOptions;
use crate::commands::output::{create_report, print};
use crate::commands::vm_test::status;
use crate::error::{Status, usage};
use crate::guest::{self, Fetch, Toolbox};
use crate::host::Host;
use crate::kernel::{Blueprint, Config, Kernel, Subject};
use crate::progress::note;
use crate::report::{Setting, json, pretty};
use crate::run::history::History;
use crate::run::programme::Programme;
use crate::run::suite::TestRun;
use crate::run_folder::RunFolder;
use crate::series::coverage::added::{self, Change};
use crate::series::coverage::{Gcov, Html, Subjects};
use crate::suite::{Spec, Workshop};
use crate::verdict::{Cause, KernelRun, Outcome, Verdict};

const GUESTS_COUNTERS: &str = "/sys/kernel/debug/gcov";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Measure the commits since REV and the uncommitted edits of --kernel-src, not patches
    #[arg(long, value_name = "REV", requires = "kernel_src", conflicts_with = "patches")]
    since: Option<String>,

    /// What to write to standard output
    #[arg(long, value_enum, default_value_t = Format::Pretty)]
    format: Format,

    /// Also write the added lines' counts to FILE, as an lcov tracefile
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,

    /// Also draw the sources in DIR, with the added lines coloured
    #[arg(long, value_name = "DIR")]
    html: Option<PathBuf>,

    /// Exit with 1 if less than this share of the added lines ran
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_under: Option<f64>,

    /// Give counters to an untouched C file that uses a touched header; may be repeated
    #[arg(long, value_name = "PATH")]
    instrument: Vec<String>,

    #[command(flatten)]
    run: RunOptions,
    #[command(flatten)]
    suites: SuiteOptions,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    tools: ToolOptions,
    #[command(flatten)]
    machine: HardwareOptions,
    #[command(flatten)]
    fleet: FleetOptions,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Pretty,
    Json,
}

pub fn run(host: &Host, args: &Args) -> Result<ExitCode> {
    let mut programme = args.suites.programme()?;
    // Emptied first, so that no old report outlives a run that gives none.
    let lcov = args.lcov.as_deref().map(create_report).transpose()?;
    let html = args.html.as_deref().map(Html::prepare).transpose()?;
    let (blueprint, changes) = args.changes(host)?;
    let tree = blueprint.patched(host)?;
    for name in &args.instrument {
        if !name.ends_with(".c") || name.contains("..") || tree.file(name)?.is_none() {
            return Err(usage(format!("--instrument: the tree has no C file {name}")));
        }
    }
    let subjects = Subjects::of(&changes, &tree, &args.instrument, blueprint.target.arch)?;
    let sources = host.cache.scratch()?;
    subjects.lay_out(&tree, sources.path())?;

    let (coverage, verdict) = if subjects.is_empty() {
        note("No line is added to the kernel's code, so nothing is built or run");
        (subjects.unmeasured(&changes), Verdict::Pass)
    } else if subjects.to_instrument().is_empty() {
        note(
            "No C file has added lines, so nothing is built or run. To measure a header, give --instrument a C file that uses it",
        );
        (subjects.unmeasured(&changes), Verdict::Pass)
    } else {
        let gcov = Gcov::find(&blueprint.target.toolchain)?;
        let mut blueprint = blueprint.clone();
        blueprint.target.instrument(host, subjects.to_instrument())?;
        let folder = args.run.folder_that_may_hold(host, args.lcov.as_deref())?;
        let harvest = folder.path().join("counters");
        let counters = Fetch::recurring(GUESTS_COUNTERS.as_ref(), harvest.clone());
        programme.setup.fetches.push(counters.clone());
        let (kernel, run) = args.test(host, blueprint, programme, &folder)?;
        let measured = check_that_it_ended(&run, &counters)
            .and_then(|()| subjects.measure(&changes, (&kernel, &gcov), &harvest, sources.path()));
        match measured {
            Ok(coverage) => (coverage, run.verdict()),
            Err(error) => {
                note(format_args!("error: there is no percentage: {error:#}"));
                return Ok(status(run.verdict().max(Verdict::Unknown)).into());
            }
        }
    };

    print(&if args.format == Format::Json { coverage.json() } else { coverage.table() })?;
    if let Some(mut file) = lcov {
        file.write_all(coverage.lcov().as_bytes()).context("cannot write the lcov file")?;
    }
    html.map_or(Ok(()), |html| html.draw(&coverage, sources.path()))?;
    if let Some(least) = args.fail_under.filter(|&least| !coverage.reaches(least)) {
        match coverage.total().executable {
            0 => note(format_args!("No added line could be measured, so {least}% is not reached")),
            _ => note(format_args!("Less than {least}% of the added lines ran")),
        }
        return Ok(Status::KernelBad.into());
    }
    Ok(status(verdict).into())
}

impl Args {
    fn changes(&self, host: &Host) -> Result<(Blueprint, Vec<Change>)> {
        let Some(revision) = &self.since else {
            let blueprint = super::applicable(host, &self.target)?;
            let changes = added::by_patches(&blueprint.source, &blueprint.series)?;
            return Ok((blueprint, changes));
        };
        let mut target = self.target.clone();
        target.kernel.patches = Some(Patches::None);
        let blueprint = target.blueprint(host)?;
        let changes = added::since(&blueprint.source, revision)?;
        Ok((blueprint, changes))
    }

    /// The tests' results are progress here.
    fn test(
        &self,
        host: &Host,
        mut blueprint: Blueprint,
        programme: Programme,
        folder: &RunFolder,
    ) -> Result<(Kernel, KernelRun)> {
        let (arch, guests) = (blueprint.target.arch, self.fleet.guests(&programme.setup)?);
        let expectations = &self.run.expectations(host)?;
        let hardware = &self.run.leaks.added_to(self.machine.hardware(arch));
        hardware.check()?;
        if programme.specs.contains(&Spec::Own(guest::Suite::Main)) {
            blueprint.target.require(Config::shipped(host, &["error-paths"])?);
        }
        let mut subject = Subject::Tree(Box::new(blueprint));
        programme.fit(host, &mut subject, &|it| self.tools.tree_for_suites(host, it))?;
        subject.require(hardware.kernel_needs(host)?);
        self.run.leaks.fit(host, &mut subject)?;

        let subject = &subject;
        let tools = self.tools.choice(host, &self.target.kernel, subject)?;
        let toolbox = &Toolbox::of(host, tools, subject);
        let tree = &|| self.tools.tree_for_suites(host, subject);
        let selections = programme.select(&Workshop { host, subject, hardware, toolbox, tree })?;
        let (kernel, legs) = (subject.kernel(host)?, &programme.legs(host, arch, &selections)?);
        let history = &History::load(&host.cache, arch);
        let tests = TestRun {
            kernel: &kernel,
            hardware,
            legs,
            rounds: 1,
            guests,
            history,
            expectations,
            folder,
        };
        let run = tests.run(&mut |test| {
            note(pretty::line(test).trim_end());
            Ok(())
        })?;
        note(pretty::summary(&run).trim_end());
        let setting = Setting { arch: Some(arch), tools: None };
        folder.write("results.json", json::render_with(std::slice::from_ref(&run), setting)?)?;
        note(format_args!("Run folder: {}", folder.path().display()));
        Ok((kernel, run))
    }
}

fn check_that_it_ended(run: &KernelRun, counters: &Fetch) -> Result<()> {
    let lost = run.tests.iter().filter(|test| test.outcome == Outcome::NoResult).count();
    ensure!(lost == 0, "the run ended early, with {lost} of its tests not run");
    ensure!(run.problems.iter().all(|it| it.verdict() != Verdict::Unknown), "the run ended early");
    ensure!(!counters.has_failed(), "a guest could not send its counters from {GUESTS_COUNTERS}");
    for test in &run.tests {
        if matches!(test.cause, Some(Cause::Panic | Cause::Hang | Cause::Truncated)) {
            note(format_args!(
                "warning: {} ended its guest, so its lines are not counted",
                test.name
            ));
        }
    }
    Ok(())
}

fn parse_percent(text: &str) -> Result<f64> {
    let percent = text.strip_suffix('%').unwrap_or(text).parse().ok();
    percent.filter(|it| (0.0..=100.0).contains(it)).context("expected a number from 0 to 100")
}
