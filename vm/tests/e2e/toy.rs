//! A kernel tree that builds in a moment, with a cache of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub struct Toy {
    folder: TempDir,
}

/// A finished command.
#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A build that has stopped with an object half written.
pub struct Stalled {
    pub runner: Child,
    pub compiler: u32,
    flag: PathBuf,
}

impl Toy {
    pub const TREE: &str = "my linux, v2";

    pub fn new() -> Toy {
        let toy = Toy { folder: tempfile::tempdir().unwrap() };
        toy.write_source("Makefile", include_str!("toy.mk"));
        toy.write_source(".gitignore", "*.o\n.config\n/include/config/\n/*\n!/debian/\n");
        toy.write_source("kernel/a.c", &variable("a", "stock-a"));
        toy.write_source("kernel/b.c", &variable("b", "stock-b"));
        toy.write_source("Documentation/a.rst", "stock\n");
        toy.write_source("tools/perf/a.c", "stock\n");
        toy
    }

    /// Without the `/*` that Debian adds to `.gitignore`.
    pub fn upstream() -> Toy {
        let toy = Toy::new();
        toy.write_source(".gitignore", "*.o\n.config\n/include/config/\n");
        toy
    }

    /// Makes the toy's folder a checkout. Each base's series sets `a` to the base's name, and the
    /// sources of both are installed. The tree stays 6.1.7.
    pub fn checkout(self) -> Toy {
        self.write("vm/build.rs", "");
        self.shell(concat!("cp -r '", env!("CARGO_MANIFEST_DIR"), "/../kernel-config' ."));
        for (name, folder, branch, release) in
            [("mainline", "patches/mainline", "7.3", "7.3.8"), ("lts", "patches", "6.1", "6.1.7")]
        {
            self.write(
                &format!("{folder}/series"),
                &format!("# base: {release}\nsample/a.patch\n"),
            );
            let (old, new) = (variable("a", "stock-a"), variable("a", name));
            self.write_patch(&format!("{folder}/sample/a.patch"), "kernel/a.c", &old, &new);
            self.set_release(release);
            self.shell(&format!(
                "mkdir -p packages; tar cJf packages/linux-source-{branch}.tar.xz '{}'",
                Toy::TREE
            ));
        }
        self
    }

    pub fn set_release(&self, release: &str) {
        for (name, number) in ["VERSION", "PATCHLEVEL", "SUBLEVEL"].iter().zip(release.split('.')) {
            self.in_tree(&format!("sed -i 's/^{name} =.*/{name} = {number}/' Makefile"));
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn write_source(&self, name: &str, text: &str) {
        self.write(&format!("{}/{name}", Toy::TREE), text);
    }

    /// A user's own test, which passes on our kernel and fails on the stock one.
    pub fn write_script_that_needs_the_series(&self) -> PathBuf {
        const NAME: &str = "needs-the-series.sh";
        self.write(NAME, "#!/bin/sh\ngrep -q bpf_cast_to_kern_ctx /proc/kallsyms\n");
        self.shell(&format!("chmod +x {NAME}"));
        self.path(NAME)
    }

    /// Saves a patch that replaces the only line of a file.
    pub fn write_patch(&self, patch: &str, file: &str, old: &str, new: &str) {
        self.write(patch, &format!("--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-{old}+{new}"));
    }

    /// Packs the tree as `linux.tar.gz`.
    pub fn packed(self) -> Toy {
        self.shell(&format!("tar czf linux.tar.gz '{}'", Toy::TREE));
        self
    }

    pub fn shell(&self, script: &str) -> String {
        Outcome::of(self.command("sh").args(["-ec", script])).expect(0).stdout
    }

    pub fn in_tree(&self, script: &str) -> String {
        self.shell(&format!("cd '{}'; {script}", Toy::TREE))
    }

    /// A program in the toy's folder, untouched by the user's toolchain and git settings.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.folder.path());
        command.env("PERFSIEVE_CACHE", self.path("cache")).env("TOY_JOURNAL", self.path("journal"));
        command.env("PERFSIEVE", env!("CARGO_BIN_EXE_perfsieve"));
        // The journal is outside the work tree. sandbox.rs has the tests that do without it.
        command.env("PERFSIEVE_SANDBOX", "off");
        // No test may fall back on the host's source or on the real mirror.
        command.env("PERFSIEVE_SOURCE_PACKAGES", self.path("packages"));
        command.env("PERFSIEVE_KERNEL_MIRROR", format!("file://{}", self.path("mirror").display()));
        command
    }

    pub fn perfsieve(&self, arguments: &[&str]) -> Command {
        // If the tests are a script's background job, they inherit an ignored SIGINT.
        let mut command = self.command("/usr/bin/env");
        command.args(["--default-signal=INT", env!("CARGO_BIN_EXE_perfsieve")]).args(arguments);
        command
    }

    /// `build kernel`, from the tarball if there is one and otherwise from the tree.
    pub fn build(&self, patches: &str) -> Command {
        let source = if self.path("linux.tar.gz").exists() { "linux.tar.gz" } else { Toy::TREE };
        self.perfsieve(&["build", "kernel", "-j1", "--kernel-src", source, "--patches", patches])
    }

    pub fn stalled_build(&self, patches: &str) -> Stalled {
        let flag = self.path("stall");
        let mut runner = spawn(self.build(patches).env("TOY_STALL", &flag));
        wait_until("the build stalls", || flag.exists() || runner.try_wait().unwrap().is_some());
        let compiler = fs::read_to_string(&flag).unwrap().trim().parse().unwrap();
        Stalled { runner, compiler, flag }
    }

    /// What the Makefile has done since the last call.
    pub fn actions(&self) -> Vec<String> {
        let journal = fs::read_to_string(self.path("journal")).unwrap_or_default();
        self.write("journal", "");
        journal.lines().map(str::to_owned).collect()
    }
}

impl Stalled {
    pub fn resume(self) -> Outcome {
        // Each object stalls in turn.
        let mut runner = self.runner;
        wait_until("the build ends", || {
            let _ = fs::remove_file(&self.flag);
            runner.try_wait().unwrap().is_some()
        });
        runner.wait_with_output().unwrap().into()
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Outcome {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn expect(self, status: i32) -> Outcome {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Outcome {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    /// The path that a successful `build` printed, alone.
    #[track_caller]
    pub fn image(self) -> PathBuf {
        let path = PathBuf::from(self.expect(0).stdout.strip_suffix('\n').unwrap());
        assert!(path.is_file(), "{}", path.display());
        path
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Outcome {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

pub fn spawn(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// A C file whose `value` ends up in the image.
pub fn variable(name: &str, value: &str) -> String {
    format!("char {name}[] = \"<<{value}>>\";\n")
}

/// The values of an image's variables.
pub fn values(image: &Path) -> Vec<String> {
    let text = String::from_utf8_lossy(&fs::read(image).unwrap()).into_owned();
    text.split("<<").skip(1).filter_map(|rest| Some(rest.split_once(">>")?.0.to_owned())).collect()
}

#[track_caller]
pub fn wait_until(what: &str, mut is_true: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_true() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
