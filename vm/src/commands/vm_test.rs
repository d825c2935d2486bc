//! `vm-test`: builds what is stale, boots, runs the selected tests and reports.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use super::options::fleet::FleetOptions;
use super::options::machine::HardwareOptions;
use super::options::run::RunOptions;
use super::options::suite::SuiteOptions;
use super::options::target::TargetOptions;
use super::options::tools::ToolOptions;
use super::output::{create_report, print};
use crate::error::Status;
use crate::guest::{Tool, Toolbox, ToolsFrom};
use crate::host::Host;
use crate::kernel::{Kernel, Subject};
use crate::process::describe;
use crate::progress::note;
use crate::report::{self, Format, Setting, json, junit, ktap, pretty};
use crate::run::history::History;
use crate::run::programme::{Programme, Selection, all_tests, keep_shard, put_failed_first};
use crate::run::suite::TestRun;
use crate::run_folder::RunFolder;
use crate::suite::{Spec, Workshop};
use crate::target::Base;
use crate::tree::Toolchain;
use crate::verdict::expectations::Expectations;
use crate::verdict::selection::{Shard, Test};
use crate::verdict::{KernelRun, Verdict};
use crate::watch::{self, Inputs};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print the names of the selected tests and stop
    #[arg(long)]
    list: bool,

    /// Run again whenever the kernel's tree, the patches, a config or the tests are saved, with
    /// the tests that failed first
    #[arg(long, conflicts_with_all = ["list", "run_dir"])]
    watch: bool,

    /// Run each test N times, and report those whose rounds disagree
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repeat: u32,

    /// Run only the Ith of N parts of the selection, counting from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    /// What to write to standard output
    #[arg(long, value_enum, default_value_t = Format::Pretty)]
    format: Format,

    /// Also write the results to FILE as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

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

pub fn run(host: &Host, args: &Args) -> Result<ExitCode> {
    let programme = args.suites.programme()?;
    if args.list {
        return args.print_names(host, &programme);
    }
    if args.watch && !watch::is_one_round() {
        return watch::run(host, &args.inputs(host, &programme)?);
    }
    // Emptied first, so that no old report outlives a run that gives none.
    let junit_file = args.junit.as_deref().map(create_report).transpose()?;

    // Each input is read before the first long build that does not have to precede it.
    let guests = args.fleet.guests(&programme.setup)?;
    let expectations = &mut args.run.expectations(host)?;
    let subject = &args.subject(host, &programme)?;
    let hardware = &args.run.leaks.added_to(args.machine.hardware(subject.arch()));
    hardware.check()?;
    let tools = args.tools.choice(host, &args.target.kernel, subject)?;
    if tools == ToolsFrom::Tree {
        expectations.use_the_trees_tools();
    }
    let toolbox = &Toolbox::of(host, tools, subject);
    let tree = &|| args.tools.tree_for_suites(host, subject);
    let mut selections =
        args.select(&programme, &Workshop { host, subject, hardware, toolbox, tree })?;
    let history = &History::load(&host.cache, subject.arch());
    if args.watch {
        put_failed_first(&mut selections, history);
    }
    warn_of_stale_lines(expectations, &programme, &all_tests(&selections));
    let folder = args.run.folder_that_may_hold(host, args.junit.as_deref())?;
    let kernels = subject.kernels(host)?;
    let legs = &programme.legs(host, subject.arch(), &selections)?;

    let mut used = selections.iter().flat_map(|it| &it.tests).flat_map(Tool::needed_by);
    let tools = match used.any(|tool| tool.is_from_a_tree()) {
        true => Some(tools),
        false if programme.specs.iter().any(Spec::is_from_a_tree) => {
            Some(args.tools.origin_of_suites(subject))
        }
        false => None,
    };
    tools.map_or(Ok(()), |origin| args.show(&pretty::tools(origin)))?;
    let mut runs = Vec::new();
    for (index, kernel) in kernels.iter().enumerate() {
        let name = format!("{}-{}", index + 1, kernel.release);
        let subfolder = (kernels.len() > 1).then(|| folder.subfolder(&name)).transpose()?;
        let folder = subfolder.as_ref().unwrap_or(&folder);
        let test_run = TestRun {
            kernel,
            hardware,
            legs,
            rounds: args.repeat,
            guests,
            history,
            expectations,
            folder,
        };
        let mut run = test_run.run(&mut |test| args.show(&pretty::line(test)))?;
        let tests = legs.iter().flat_map(|leg| leg.tests);
        if let Err(error) = History::record(&host.cache, subject.arch(), tests, &run) {
            note(format_args!("warning: {error:#}"));
        }
        args.add_reproduce_commands(host, kernel, &mut run);
        args.show(&pretty::machine(subject.arch(), &run))?;
        args.show(&pretty::summary(&run))?;
        runs.push(run);
    }
    args.report(&runs, Setting { arch: Some(subject.arch()), tools }, &folder, junit_file)?;
    let unfetched = programme.setup.unfetched();
    unfetched.iter().for_each(|path| note(format_args!("{} was not fetched", path.display())));
    let fetching = if unfetched.is_empty() { Verdict::Pass } else { Verdict::Unknown };
    Ok(status(report::verdict(&runs).max(fetching)).into())
}

pub fn status(verdict: Verdict) -> Status {
    match verdict {
        Verdict::Pass => Status::Success,
        Verdict::Unknown => Status::NoVerdict,
        Verdict::Fail => Status::KernelBad,
    }
}

impl Args {
    /// What a developer edits between two runs.
    fn inputs(&self, host: &Host, programme: &Programme) -> Result<Inputs> {
        let kernel = &self.target.kernel;
        let mut paths = [&kernel.config[..], &kernel.kernel_image, &self.run.expect].concat();
        paths.extend(self.target.base_config.clone());
        if kernel.kernel_image.is_empty() {
            paths.extend(self.target.patches_path(host)?);
        }
        paths.extend(programme.sources(host));
        let fetched = programme.setup.fetches.iter().map(|fetch| fetch.destination());
        let outputs = self.junit.clone().into_iter().chain(fetched).collect();
        Ok(Inputs { tree: kernel.kernel_src.clone(), paths, outputs })
    }

    fn subject(&self, host: &Host, programme: &Programme) -> Result<Subject> {
        let mut subject = self.target.subject(host)?;
        programme.fit(host, &mut subject, &|subject| self.tools.tree_for_suites(host, subject))?;
        subject.require(self.machine.hardware(subject.arch()).kernel_needs(host)?);
        self.run.leaks.fit(host, &mut subject)?;
        Ok(subject)
    }

    fn select<'a>(
        &self,
        programme: &'a Programme,
        workshop: &Workshop<'a>,
    ) -> Result<Vec<Selection<'a>>> {
        let mut selections = programme.select(workshop)?;
        self.shard.into_iter().for_each(|shard| keep_shard(&mut selections, shard));
        Ok(selections)
    }

    fn print_names(&self, host: &Host, programme: &Programme) -> Result<ExitCode> {
        let needs_no_source = |spec: &Spec| matches!(spec, Spec::Own(_) | Spec::Program { .. });
        let subject = &match programme.specs.iter().all(needs_no_source) {
            true => Subject::Images(Vec::new(), Base::DEFAULT, self.target.arch()?),
            false => self.subject(host, programme)?,
        };
        let (hardware, toolbox) = (&self.machine.hardware(subject.arch()), &Toolbox::new(host));
        let tree = &|| self.tools.tree_for_suites(host, subject);
        let selections =
            self.select(programme, &Workshop { host, subject, hardware, toolbox, tree })?;
        let tests = selections.iter().flat_map(|selection| &selection.tests);
        print(&String::from_iter(tests.map(|test| format!("{}\n", test.name))))?;
        Ok(ExitCode::SUCCESS)
    }

    /// The pretty report is the result, or else the progress that leads up to one.
    fn show(&self, text: &str) -> Result<()> {
        if self.format == Format::Pretty {
            return print(text);
        }
        note(text.trim_end());
        Ok(())
    }

    fn report(
        &self,
        runs: &[KernelRun],
        setting: Setting,
        folder: &RunFolder,
        junit_file: Option<File>,
    ) -> Result<()> {
        if runs.len() > 1 {
            self.show(&pretty::table(runs))?;
        }
        if let Some(mut file) = junit_file {
            file.write_all(junit::render_with(runs, setting)?.as_bytes())
                .context("cannot write the JUnit report")?;
        }
        let document = json::render_with(runs, setting)?;
        folder.write("results.json", &document)?;
        note(format_args!("Run folder: {}", folder.path().display()));
        match self.format {
            Format::Pretty => Ok(()),
            Format::Ktap => print(&ktap::render_with(runs, setting)),
            Format::Json => print(&document),
        }
    }

    fn add_reproduce_commands(&self, host: &Host, kernel: &Kernel, run: &mut KernelRun) {
        let mut kernel_options = self.target.clone();
        if kernel_options.kernel.kernel_image.len() > 1 {
            kernel_options.kernel.kernel_image = vec![kernel.image.clone()];
        }
        let mut options = [
            kernel_options.to_args(),
            self.tools.to_args(),
            self.machine.to_args(),
            self.run.to_args(),
            self.suites.to_args(),
        ]
        .concat();
        if self.repeat > 1 {
            options.extend(["--repeat".into(), OsString::from(self.repeat.to_string())]);
        }
        let settings = Vec::from_iter(Toolchain::from_environment().variables());
        let mut program = host.assets.program().to_string();
        if self.target.kernel.kernel_image.is_empty() && !settings.is_empty() {
            program = format!("{} {program}", describe(Command::new("env").args(settings)));
        }
        let command = |test: &str| {
            let arguments = describe(
                Command::new("vm-test")
                    .args(&options)
                    .args(test.starts_with('-').then_some("--"))
                    .arg(test),
            );
            Some(format!("{program} {arguments}"))
        };
        for test in run.tests.iter_mut().filter(|test| test.outcome.verdict() != Verdict::Pass) {
            test.reproduce = command(&test.name);
        }
        // Any test brings on a boot, and what follows the last is likeliest to be its doing.
        for problem in &mut run.problems {
            problem.reproduce = run.tests.last().and_then(|test| command(&test.name));
        }
    }
}

/// Other suites are built in part, and their nested results have no names until they run.
fn warn_of_stale_lines(expectations: &Expectations, programme: &Programme, suite: &[Test]) {
    if !programme.specs.iter().all(|spec| matches!(spec, Spec::Own(_))) {
        return;
    }
    for line in expectations.tests() {
        if !suite.iter().any(|test| line.tests.matches(&test.name)) {
            note(format_args!("warning: {}: no test matches `{}`", line.origin, line.tests));
        }
    }
}
