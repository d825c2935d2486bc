//! Linux 6.12's perf: its own test of `perf record --filter`, and its recordings.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use perfsieve_harness::needs;
use rstest::rstest;

needs!(Perf, UpstreamPerf, UpstreamFilterTest, Busybox);

/// The script also exits with 0 when it skips one of these.
const PARTS: [&str; 5] = ["Basic", "Failing", "Group", "Multiple", "Cgroup"];

/// The script's template has five Xs, for which busybox says "mktemp: (null): Invalid argument".
const RUN_SCRIPT: &str = r#"mktemp() { command mktemp "$1X"; }; eval "$(sed "$1" "$0")""#;

/// The script wants a term to be refused if its field is not sampled. Our perf turns the field on,
/// so those commands must succeed.
const EXPECT_NO_REFUSAL: &str = "s/ 2>&1 | grep -q PERF_SAMPLE_.*//";

#[rstest]
#[case::our_perf("perf", EXPECT_NO_REFUSAL)]
#[case::unmodified_perf("perf-upstream", "")]
#[ignore = "needs the source and perf of Linux 6.12"]
fn passes_the_upstream_shell_test(#[case] perf: &str, #[case] edit: &str) -> Result<()> {
    let tools = tempfile::tempdir()?;
    let installed =
        Command::new(find("busybox")?).args(["--install", "-s"]).arg(tools.path()).status()?;
    ensure!(installed.success(), "busybox --install ended with {installed}");
    symlink(find(perf)?, tools.path().join("perf"))?;

    let output = Command::new(tools.path().join("sh"))
        .args(["-c", RUN_SCRIPT])
        .arg(find("record_bpf_filter.sh")?)
        .arg(edit)
        .env("PATH", tools.path())
        .stderr(io::stderr())
        .output()?;

    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "the script ended with {}:\n{report}", output.status);
    for part in PARTS {
        let line = format!("{part} bpf-filter test [Success]");
        assert!(report.contains(&line), "no {line:?} in:\n{report}");
    }
    Ok(())
}

#[rstest]
#[case::file("perf.data")]
#[case::pipe("-")]
#[ignore = "needs the source and perf of Linux 6.12"]
fn our_perf_opens_its_recording(#[case] output: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let recording = folder.path().join(output.replace('-', "piped"));
    let status = Command::new("perf-upstream")
        .args(["record", "-c1", "-e", "page-faults", "-o", output, "busybox", "true"])
        .current_dir(&folder)
        .stdout(File::create(folder.path().join("piped"))?)
        .status()?;
    ensure!(status.success(), "6.12's perf ended with {status}");
    let samples = |perf: &str| -> Result<String> {
        let mut script = Command::new(perf);
        script.args(["script", "-F", "comm,tid,time,ip", "-i"]).arg(&recording);
        Ok(String::from_utf8(script.stderr(io::stderr()).output()?.stdout)?)
    };

    let (ours, theirs) = (samples("perf")?, samples("perf-upstream")?);

    assert!(theirs.contains("busybox"), "{theirs}");
    assert_eq!(Vec::from_iter(ours.split_whitespace()), Vec::from_iter(theirs.split_whitespace()));
    Ok(())
}

fn find(name: &str) -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.exists());
    found.with_context(|| format!("{name} is not on the PATH"))
}
