//! `vm-test`: builds what is stale, boots, runs the selected tests and reports.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use super::options::target::TargetOptions;
use crate::error::{OrUsage, Status};
use crate::guest::{Binaries, Suite, Tool, Toolbox};
use crate::host::Host;
use crate::kernel::Kernel;
use crate::machine::MachineOptions;
use crate::process::describe;
use crate::progress::note;
use crate::report::{self, Format, json, junit, ktap, pretty};
use crate::run::options::RunOptions;
use crate::run::suite::SuiteRun;
use crate::run_folder::RunFolder;
use crate::tree::Toolchain;
use crate::verdict::expectations::Expectations;
use crate::verdict::selection::{Shard, Test, select};
use crate::verdict::{KernelRun, Verdict};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Run the tests whose names contain FILTER or match it as a glob [default: all but
    /// kernel_selftest and upstream_perf, which need long builds]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,

    /// Print the names of the selected tests and stop
    #[arg(long)]
    list: bool,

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

    #[arg(long, value_enum, default_value_t, hide = true)]
    suite: Suite,

    #[command(flatten)]
    run: RunOptions,

    #[command(flatten)]
    target: TargetOptions,

    #[command(flatten)]
    machine: MachineOptions,
}

pub fn run(host: &Host, args: &Args) -> Result<ExitCode> {
    if args.list {
        let tests = args.select(&Binaries::build(host, args.suite)?.tests()?)?;
        print(&String::from_iter(tests.iter().map(|test| format!("{}\n", test.name))))?;
        return Ok(ExitCode::SUCCESS);
    }
    // Emptied first, so that no old report outlives a run that gives none.
    let junit_file = args.junit.as_deref().map(create_report).transpose()?;

    // Each input is read before the first long build that does not have to precede it.
    let expectations = args.run.expectations(host)?;
    let subject = args.target.subject(host)?;
    args.machine.hardware().check()?;
    let binaries = Binaries::build(host, args.suite)?;
    let suite = binaries.tests()?;
    let tests = args.select(&suite)?;
    warn_of_stale_lines(&expectations, &suite);
    let folder = args.run.folder_that_may_hold(host, args.junit.as_deref())?;
    let kernels = subject.kernels(host)?;
    Toolbox::warn_if_unaffected_by(&args.target.kernel, tests.iter().flat_map(Tool::needed_by));
    let image = Toolbox::new(host).image_for(&binaries, &tests)?;

    let mut runs = Vec::new();
    for (index, kernel) in kernels.iter().enumerate() {
        let name = format!("{}-{}", index + 1, kernel.release);
        let subfolder = (kernels.len() > 1).then(|| folder.subfolder(&name)).transpose()?;
        let suite_run = SuiteRun {
            kernel,
            machine: &args.machine,
            image: &image,
            tests: &tests,
            rounds: args.repeat,
            expectations: &expectations,
            folder: subfolder.as_ref().unwrap_or(&folder),
        };
        let mut run = suite_run.run(&mut |test| args.show(&pretty::line(test)))?;
        args.add_reproduce_commands(host, kernel, &mut run);
        args.show(&pretty::summary(&run))?;
        runs.push(run);
    }
    args.report(&runs, &folder, junit_file)?;
    Ok(status(report::verdict(&runs)).into())
}

pub fn status(verdict: Verdict) -> Status {
    match verdict {
        Verdict::Pass => Status::Success,
        Verdict::Unknown => Status::NoVerdict,
        Verdict::Fail => Status::KernelBad,
    }
}

impl Args {
    fn select(&self, suite: &[Test]) -> Result<Vec<Test>> {
        let tests = select(suite, &self.filters).or_usage("cannot select tests")?;
        Ok(self.shard.into_iter().fold(tests, |tests, shard| shard.take(tests)))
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
        folder: &RunFolder,
        junit_file: Option<File>,
    ) -> Result<()> {
        if runs.len() > 1 {
            self.show(&pretty::table(runs))?;
        }
        if let Some(mut file) = junit_file {
            file.write_all(junit::render(runs)?.as_bytes())
                .context("cannot write the JUnit report")?;
        }
        let document = json::render(runs)?;
        folder.write("results.json", &document)?;
        note(format_args!("Run folder: {}", folder.path().display()));
        match self.format {
            Format::Pretty => Ok(()),
            Format::Ktap => print(&ktap::render(runs)),
            Format::Json => print(&document),
        }
    }

    fn add_reproduce_commands(&self, host: &Host, kernel: &Kernel, run: &mut KernelRun) {
        let mut kernel_options = self.target.clone();
        if kernel_options.kernel.kernel_image.len() > 1 {
            kernel_options.kernel.kernel_image = vec![kernel.image.clone()];
        }
        let mut options =
            [kernel_options.to_args(), self.machine.to_args(), self.run.to_args()].concat();
        if self.repeat > 1 {
            options.extend(["--repeat".into(), OsString::from(self.repeat.to_string())]);
        }
        if self.suite == Suite::Faults {
            options.extend(["--suite", "faults"].map(OsString::from));
        }
        let settings = Vec::from_iter(Toolchain::from_environment().make_arguments());
        let mut program = host.assets.program().to_string();
        if self.target.kernel.kernel_image.is_empty() && !settings.is_empty() {
            program = format!("{} {program}", describe(Command::new("env").args(settings)));
        }
        let command = |test: &str| {
            let arguments = describe(Command::new("vm-test").args(&options).arg(test));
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

/// A reader that has seen enough, such as `head`, changes no verdict.
fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the results"),
    }
}

fn create_report(path: &Path) -> Result<File> {
    let created =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path));
    created.or_usage(format!("cannot write {}", path.display()))
}

fn warn_of_stale_lines(expectations: &Expectations, suite: &[Test]) {
    for line in expectations.tests() {
        if !suite.iter().any(|test| line.tests.matches(&test.name)) {
            note(format_args!("warning: {}: no test matches `{}`", line.origin, line.tests));
        }
    }
}
