//! Times this program against its peers. The two sides take turns, so that they meet the same load.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result, ensure};
use perfsieve_protocol::Settling;

use super::Testbed;
use super::targets::Figure;
use crate::build::userspace::kselftest;
use crate::console::capture::{tail, text};
use crate::host::Arch;
use crate::host::process::{self, Group};
use crate::host::progress::Step;
use crate::machine::{Accelerator, virtme};

pub const TEST: &str = "perf_event_read_sample::smoke";
const VIRTME_NG_DEADLINE: Duration = Duration::from_secs(120);

pub type Pair = [(Figure, u64); 2];

pub fn unchanged(bench: &Testbed<'_>) -> Result<Pair> {
    let (ours, theirs) = against_virtme_ng(bench, bench.vm_test()?.arg(TEST), Path::new("true"))?;
    Ok([(Figure::UnchangedVerdict, ours), (Figure::VirtmeNgTrue, theirs)])
}

pub fn architectures(bench: &Testbed<'_>) -> Result<Pair> {
    let smoke = |arch| time(bench.vm_test_for(arch, bench.kernel_src.as_deref())?.arg(TEST));
    let step = Step::start("Timing one test on each architecture");
    smoke(Arch::X86_64)?;
    let (arm64, x86) = medians(7, || smoke(Arch::ARM64), || smoke(Arch::X86_64))?;
    step.finish();
    Ok([(Figure::VerdictOnArm64, arm64), (Figure::VerdictOnX86, x86)])
}

pub fn kselftest(bench: &Testbed<'_>) -> Result<Pair> {
    let program =
        kselftest::install(bench.host, &bench.kernel_spec, &["size"])?.join("size/get_size");
    let mut vm_test = bench.vm_test()?;
    let (ours, theirs) =
        against_virtme_ng(bench, vm_test.args(["--suite", "kselftest:size"]), &program)?;
    Ok([(Figure::KselftestVerdict, ours), (Figure::VirtmeNgKselftest, theirs)])
}

pub fn settling(bench: &Testbed<'_>) -> Result<Pair> {
    let (mut settled, mut unsettled) = (bench.vm_test()?, bench.vm_test()?);
    unsettled.args(["--append", &Settling::Off.argument()]);
    let step = Step::start("Timing the suite with and without waiting for late faults");
    let (with, without) = medians(3, || time(&mut settled), || time(&mut unsettled))?;
    step.finish();
    Ok([(Figure::SettledSuite, with), (Figure::UnsettledSuite, without)])
}

/// The untimed first run also tells the runner how long each test takes.
pub fn guests(bench: &Testbed<'_>) -> Result<Pair> {
    let (mut two, mut one) = (bench.vm_test()?, bench.vm_test()?);
    two.args(["--guests", "2"]);
    let step = Step::start("Timing the suite with two guests and with one");
    let (two, one) = medians(3, || time(&mut two), || time(&mut one))?;
    step.finish();
    Ok([(Figure::SuiteOnTwoGuests, two), (Figure::SuiteOnOneGuest, one)])
}

fn against_virtme_ng(
    bench: &Testbed<'_>,
    ours: &mut Command,
    program: &Path,
) -> Result<(u64, u64)> {
    let kernel = bench.kernel_spec.build(bench.host)?;
    let mut virtme_ng = virtme_ng(bench, &kernel.image, program)?;

    let step = Step::start("Timing one test against virtme-ng");
    let medians = medians(21, || time(ours), || time_virtme_ng(&mut virtme_ng))?;
    step.finish();
    Ok(medians)
}

pub fn virtme_ng(bench: &Testbed<'_>, image: &Path, program: &Path) -> Result<Command> {
    let mut virtme_ng = virtme::command()?;
    virtme_ng.arg("--run").arg(image).args(["--force-9p", "--cpus", "1"]);
    if !Accelerator::choose(bench.hardware.accel)?.is_kvm {
        virtme_ng.arg("--disable-kvm");
    }
    virtme_ng.args(["--verbose", "--exec"]).arg(program);
    Ok(virtme_ng)
}

/// In milliseconds. `ours` first runs once untimed, to build whatever is stale.
pub fn medians(
    rounds: usize,
    mut ours: impl FnMut() -> Result<Duration>,
    mut theirs: impl FnMut() -> Result<Duration>,
) -> Result<(u64, u64)> {
    ours()?;
    let rounds = (0..rounds).map(|_| Ok((ours()?, theirs()?)));
    let (ours, theirs) = rounds.collect::<Result<(Vec<_>, Vec<_>)>>()?;
    let median = |mut times: Vec<Duration>| {
        times.sort();
        times[times.len() / 2].as_millis() as u64
    };
    Ok((median(ours), median(theirs)))
}

pub fn time(command: &mut Command) -> Result<Duration> {
    let start = Instant::now();
    process::stdout(command)?;
    Ok(start.elapsed())
}

/// Its exit status says nothing: without udev on the host, it is 255 after a good run.
pub fn time_virtme_ng(command: &mut Command) -> Result<Duration> {
    let start = Instant::now();
    let (mut reader, writer) = io::pipe()?;
    command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
    let group = Group::spawn(command)?;
    command.stdout(Stdio::null()).stderr(Stdio::null());

    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut console = Vec::new();
        sender.send(reader.read_to_end(&mut console).map(|_| console))
    });
    let console = receiver.recv_timeout(VIRTME_NG_DEADLINE).context("virtme-ng hangs")??;
    let elapsed = start.elapsed();
    drop(group);
    let console = text(&console);
    ensure!(console.contains("reboot: Power down"), "virtme-ng failed\n{}", tail(&console, 2000));
    Ok(elapsed)
}
